"""An event study: chosen coefficients in their natural order, each measured from a reference."""

import re
from typing import Any, NamedTuple

import numpy as np

from regband.arrays import Array, Flags
from regband.errors import RegbandError, choose, listed, listing, quote, suggest
from regband.fitting.estimate import Estimate
from regband.formula.design import Design, Term
from regband.inference.confidence import Confidence
from regband.inference.intervals import in_factors, linear, together
from regband.inference.names import REFERENCE, find_column, find_term
from regband.inference.prediction import Prediction
from regband.inference.regression import Fitted
from regband.inference.together import ALONE
from regband.present.plots.contents import Axis, Estimates
from regband.reporting.estimates import differences, each_level
from regband.reporting.order import natural
from regband.reporting.steps import switched_on
from regband.reporting.summary import TOGETHER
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


def _chosen(design: Design, terms: list[Any]) -> list[Any]:
    """In a panel, a term need not be named if no other has levels."""
    choices = [term.name for term in design.terms if any(each.levels is not None for each in term.factors)]
    if not terms and not (design.spec.effects and len(choices) == 1):
        raise RegbandError(f"Name the term of the periods, or list its coefficients, in terms=. {suggest('', choices)}")
    return terms or choices


def _periods(design: Design, terms: list[Any]) -> _Periods:
    if len(terms) == 1 and (term := find_term(design, terms[0])):
        return _of_term(design, term)
    return _Periods("", list(map(str, terms)), [find_column(design, str(text)) for text in terms])


def _contrasts(fitted: Estimate, periods: _Periods, to: object) -> tuple[Array, Flags]:
    """Each period less the reference, as a column, and the periods of which nothing is known."""
    columns, takers = periods.columns, fitted.takers
    contrasts = 1.0 * (np.arange(len(fitted.coefficients))[:, None] == columns)
    contrasts[list(takers)] = 0
    # A dropped column is a reference only if other periods have taken in its effect.
    unknown = np.array([column in takers and not np.isin(takers[column], columns).any() for column in columns])
    if to is None and not (contrasts.any(axis=0) | unknown).all():
        to = periods.reference  # the fit may have dropped another column than the formula named
    if to is not None:
        label = to if isinstance(to, str) else str(to).removesuffix(".0")
        base = periods.labels.index(choose("to", label, periods.labels))
        if unknown[base]:
            raise RegbandError(f"{quote(to)} has no estimate, so it cannot be the reference. Choose another with to=.")
        contrasts = contrasts - contrasts[:, [base]]
    return contrasts * ~unknown, unknown


def studied(regression: Fitted) -> Term | None:
    """In a panel, a term with a coefficient for each numbered or dated period: of the treated, or from a reference."""
    design = regression.estimate.design
    for term in design.terms if design.spec.effects else ():
        factor, *others = sorted(term.factors, key=lambda factor: -len(design.labels(factor) or ()))
        labels, width = design.labels(factor) or (), term.columns.stop - term.columns.start
        periods = len(labels) > 2 and all(re.fullmatch(r"[-+]?\d[-\d./Q]*", label) for label in labels)
        if periods and factor.levels is not None and len(factor.levels) == width:
            absorbed = any((use,) in map(tuple, design.spec.effects) for use in factor.variable.uses)
            if len(others) == 1 and absorbed and switched_on(regression, others[0]):
                return term
            if not others and factor.variable.reference and any(label[0] == "-" for label in labels):
                return term
    return None


def event(question: Prediction, terms: Any, to: object, factors: bool) -> Estimates:
    regression, fitted = question.regression, question.regression.estimate
    periods = _periods(fitted.design, terms := _chosen(fitted.design, listed(terms)))
    contrasts, unknown = _contrasts(fitted, periods, to)
    estimate, directions = np.where(unknown, np.nan, fitted.coefficients @ contrasts), fitted.directions(contrasts)
    sampling, labels = regression.covariance.sampling(directions), periods.labels

    def table(level: Confidence) -> Result:
        family = together(regression, directions, level) if question.simultaneous else ALONE
        (found,) = linear(fitted, labels, estimate, sampling, Notes(len(labels)), level, family)
        return in_factors(regression.estimate.design.spec, found) if factors else found

    remarks = [TOGETHER] * question.simultaneous + ["A gap has no estimate."] * bool(unknown.any())
    others = {fitted.design.names[i]: weights for i, weights in fitted.aliases.items() if i not in periods.columns}
    if taken := [name for name, weights in others.items() if np.abs(weights @ contrasts).max() > 1e-7]:
        remarks.append(f"They have taken in the effect of {listing(taken, 2)}.")
    title = f"Event study of {terms[0]}" if periods.name else "Event study"
    axis, references = Axis(periods.name, np.arange(len(labels)), labels=labels), ~(contrasts.any(axis=0) | unknown)
    tables = each_level(question, table)
    return Estimates(title, differences(question, factors), axis, tables, " ".join(remarks), references=references)
