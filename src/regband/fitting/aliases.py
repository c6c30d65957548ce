"""Which columns to drop where some are combinations of others.

Every choice gives the same fitted values, but not the same meaning to the coefficients. R drops the last column
of each dependency. Beside the dummies of a category, that keeps a term which the category explains, and gives it
the effect of one arbitrary level.
"""

from collections.abc import Mapping
from itertools import product

import numpy as np

from regband.arrays import Array
from regband.formula.design import Design, Term

_ZERO = 1e-7  # of a dependency among columns of length 1, whose largest weight is 1


def choose_dropped(design: Design, aliases: Mapping[int, Array], lengths: Array) -> list[int]:
    """Whole terms, the narrowest and latest first; then the reference level of an interaction; then the last column."""
    dependencies = np.array(list(aliases.values()))
    dependencies[range(len(aliases)), list(aliases)] = -1
    dependencies *= np.where(lengths > 0, lengths, 1)
    dependencies /= np.abs(dependencies).max(axis=1, keepdims=True)
    dropped: list[int] = []
    for term in sorted(design.terms, key=lambda term: (len(_columns(term)), -term.columns.start)):
        if not (np.abs(dependencies[:, term.columns]) > _ZERO).any():
            continue
        left = dependencies
        for wider in containing(design, term):  # an interaction does not push out its own main effect
            for column in _columns(wider):
                left = _without(left, column)
        if len(left) and np.linalg.matrix_rank(left[:, term.columns], tol=_ZERO) == len(_columns(term)):
            dropped += _columns(term)
            for column in _columns(term):
                dependencies = _without(dependencies, column)
    owners = [term for term in design.terms if any(column in aliases for column in _columns(term))]
    references = [column for term in reversed(owners) for column in reference_columns(design, term)]
    for column in [*references, *reversed(range(len(lengths)))]:
        if len(left := _without(dependencies, column)) < len(dependencies):
            dependencies, dropped = left, [*dropped, column]
    return dropped


def containing(design: Design, term: Term) -> list[Term]:
    """The interactions that this term is a part of."""
    own = {factor.variable for factor in term.factors}
    return [other for other in design.terms if own < {factor.variable for factor in other.factors}]


def _columns(term: Term) -> range:
    return range(term.columns.start, term.columns.stop)


def _without(dependencies: Array, column: int) -> Array:
    """The dependencies that do not involve this column, by one step of Gauss's elimination."""
    weights = dependencies[:, column]
    if not (np.abs(weights) > _ZERO).any():
        return dependencies
    pivot = np.abs(weights).argmax()
    result: Array = np.delete(dependencies - np.outer(weights / weights[pivot], dependencies[pivot]), pivot, axis=0)
    return result


def reference_columns(design: Design, term: Term) -> list[int]:
    """The term's columns that belong to the reference level of a category which kept all its levels."""
    firsts = [
        [False] * max(factor.variable.width, 1)
        if factor.levels is None
        else [i == 0 and len(factor.levels) == len(design.labels(factor) or ()) for i in range(len(factor.levels))]
        for factor in term.factors
    ]
    return [column for column, cell in zip(_columns(term), product(*reversed(firsts))) if any(cell)]
