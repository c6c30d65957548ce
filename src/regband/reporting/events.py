"""An event study: chosen coefficients in their natural order, each measured from a reference."""

from typing import Any, NamedTuple

import numpy as np

from regband.errors import RegbandError, choose, listing, quote, suggest
from regband.formula.design import Design, Term
from regband.inference.confidence import Confidence
from regband.inference.intervals import as_factors, linear, together
from regband.inference.names import REFERENCE, find_column, find_term
from regband.inference.prediction import Prediction
from regband.inference.together import ALONE
from regband.present.plots.contents import Axis, Estimates
from regband.reporting.estimates import TOGETHER, differences, each_level, listed
from regband.reporting.order import natural
from regband.results import Notes, Result


class _Periods(NamedTuple):
    name: str
    labels: list[str]
    columns: list[int]  # REFERENCE for a base level
    reference: str | None = None  # the one that the formula names


def _of_term(design: Design, term: Term) -> _Periods:
    """The periods are the levels of the term's longest category."""
    factor = max(term.factors, key=lambda factor: len(design.labels(factor) or ()))
    labels, names = design.labels(factor), design.names[term.columns]
    if labels is None or factor.levels is None or len(factor.levels) != len(names):
        raise RegbandError(
            f"The term {quote(term.name)} does not have one coefficient for each level of a category. "
            f"List the coefficients to show in terms=, such as {quote(names[0])}."
        )
    columns, order = dict(zip(factor.levels.tolist(), range(term.columns.start, term.columns.stop))), natural(labels)
    named = labels[factor.levels[0]] if factor.variable.reference and len(columns) == len(labels) else None
    name = factor.variable.name if factor.variable.derived else factor.variable.uses[0].name
    return _Periods(name, [labels[i] for i in order], [columns.get(i, REFERENCE) for i in order], named)


def _periods(design: Design, terms: list[Any]) -> _Periods:
    if not terms:
        choices = [term.name for term in design.terms if any(each.levels is not None for each in term.factors)]
        raise RegbandError(f"Name the term of the periods, or list its coefficients, in terms=. {suggest('', choices)}")
    if len(terms) == 1 and (term := find_term(design, terms[0])):
        return _of_term(design, term)
    return _Periods("", list(map(str, terms)), [find_column(design, str(text)) for text in terms])


def event(question: Prediction, terms: Any, to: object) -> Estimates:
    regression, fitted = question.regression, question.regression.estimate
    name, labels, columns, named = _periods(fitted.design, listed(terms))
    contrasts = 1.0 * (
        np.arange(len(fitted.design.names))[:, None] == np.where(np.isin(columns, fitted.kept), columns, -1)
    )
    # A dropped column is a reference if the other periods have taken in its effect. Otherwise nothing is known of it.
    unknown = np.array(
        [column in fitted.takers and not np.isin(fitted.takers[column], columns).any() for column in columns]
    )
    if to is None and (~contrasts.any(axis=0) & ~unknown).any():
        to = named  # the fit drops the last column of a dependency, whichever the formula named
    if to is not None:
        base = labels.index(choose("to", str(to).removesuffix(".0") if not isinstance(to, str) else to, labels))
        if unknown[base]:
            raise RegbandError(f"{quote(to)} has no estimate, so it cannot be the reference. Choose another with to=.")
        contrasts = contrasts - contrasts[:, [base]]
    references, directions = ~contrasts.any(axis=0) & ~unknown, fitted.directions(contrasts)
    estimate = np.where(unknown, np.nan, fitted.coefficients @ contrasts)
    directions[:, unknown] = 0
    sampling = regression.covariance.sampling(directions)

    def table(level: Confidence) -> Result:
        family = together(regression, directions, level) if question.simultaneous else ALONE
        (found,) = linear(fitted, labels, estimate, sampling, Notes(len(labels)), level, family)
        return as_factors(regression, found) if question.scale.logarithm else found

    remarks = [TOGETHER] * question.simultaneous + ["A gap has no estimate."] * bool(unknown.any())
    others = [
        i for i, weights in fitted.aliases.items() if i not in columns and np.abs(weights @ contrasts).max() > 1e-7
    ]
    if others:
        remarks.append(f"They have taken in the effect of {listing((fitted.design.names[i] for i in others), 2)}.")
    title, axis = (
        f"Event study of {listed(terms)[0]}" if name else "Event study",
        Axis(name, np.arange(len(labels)), labels=labels),
    )
    return Estimates(
        title, differences(question), axis, each_level(question, table), " ".join(remarks), None, references
    )
