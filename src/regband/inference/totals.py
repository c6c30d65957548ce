"""The sum of some new rows. They share the error of the line, and under clusters or time part of their own."""

from dataclasses import replace
from typing import Any

import numpy as np

from regband.arrays import Array
from regband.covariance.base import Student
from regband.errors import RegbandError, listing
from regband.frozen import frozen
from regband.inference.averages import Averages, Multiplied
from regband.inference.linked import Linked
from regband.inference.new import NewRows
from regband.inference.outlook import FORECAST, Outlook, Prospect
from regband.inference.prediction import Prediction
from regband.inference.predictor import Encoded
from regband.predictive.base import Distribution, Placed
from regband.predictive.scales import IDENTITY, undoing
from regband.predictive.sums import FEW, Parts, Piled, convolved, from_moments
from regband.predictive.ties import Tied
from regband.predictive.wander import Original
from regband.results import Notes, Result, stacked

_MANY = 20  # rows, of which one should not be most of the total


def total(question: Prediction, new: NewRows) -> Result:
    return stacked(question.tables(*summed(question.prospect, new), median=False))


def summed(prospect: Prospect, new: NewRows) -> tuple[Outlook, Array, Notes]:
    """The outlook of the total; NaN if nothing can be said of the actual one, and otherwise 0; and its notes."""
    rows, notes = prospect.screened(new.whole(prospect.predictor)), Notes(1)
    if not len(rows.cases):
        raise RegbandError("There are no rows to sum.")
    if len(rows.cases) == 1 and not (isinstance(prospect, Linked) and prospect.counts_trials):
        return prospect.outlook(rows), 0 * rows.centre, rows.notes
    if len(lacking := np.flatnonzero(np.isnan(rows.centre))):
        named = listing([*(rows.batch.place.name(row) for row in lacking[:4]), *["others"] * (len(lacking) > 4)])
        notes.add(True, f"A total needs every one of its rows, and lacks {named}.")
    notes.add(True, _summing_row(prospect, rows))
    notes.add(True, _towering_row(prospect, rows))
    if prospect.scale is IDENTITY and (scale := undoing(spec := prospect.regression.estimate.design.spec)):
        notes.add(True, f"This adds up {spec.response.name}. For the total of {scale.name}, use back_transform=True.")
    notes.include(rows.notes)
    later, limits = prospect.later(rows), prospect.limits(rows)
    notes.add(later.any(), FORECAST)
    if later.all() or not later.any():
        outlook = _forecast(prospect, rows) if later.all() else _on_line(prospect, rows, notes)
    else:
        past, future = (prospect.predictor.encode(rows.batch[np.flatnonzero(some)]) for some in (~later, later))
        outlook = _added(_on_line(prospect, past, notes), _forecast(prospect, future))
    outlook = prospect.possible(
        outlook, limits and (limits[0].sum(keepdims=True), limits[1].sum(keepdims=True)), bool(later.all())
    )
    return outlook, 0 * rows.centre.sum(keepdims=True), notes


def _summing_row(prospect: Prospect, rows: Encoded) -> str | None:
    """A plan often ends in a row of its own totals. Nothing is left out on a guess, but the reader is told."""
    for use in prospect.regression.estimate.design.spec.predictors if len(rows.cases) > 3 else ():
        values = rows.batch.values[use]
        if use not in rows.batch.labels and (values > 0).all() and np.isclose(2 * values[-1], values.sum(), rtol=1e-6):
            return (
                f"In {rows.batch.place.name(len(values) - 1)}, {use.name} is the sum of the rows above it. "
                "If that is a row of totals, take it out: it is counted here as one more case."
            )
    return None


def _towering_row(prospect: Prospect, rows: Encoded) -> str | None:
    """On a log scale, one wrong value of a predictor can outweigh all the other rows."""
    if len(rows.cases) < _MANY or not (isinstance(prospect, Linked) or prospect.scale.logarithm):
        return None
    estimates = replace(prospect, actual=False).outlook(replace(rows, notes=Notes(len(rows.cases)))).estimate
    sizes = np.nan_to_num(np.abs(estimates))
    if not sizes.max() > sizes.sum() / 2:
        return None
    return f"Most of this total comes from {rows.batch.place.name(sizes.argmax())}. Check its values."


def _on_line(prospect: Prospect, rows: Encoded, notes: Notes) -> Outlook:
    if isinstance(prospect, Linked):
        return prospect.total_on_line(rows, notes)
    mean = prospect.averages(rows)
    line, estimate = mean.summed(), mean.at().sum(keepdims=True)
    slope = np.sum(mean.slope * np.ones(len(rows.cases)))

    def expected(probability: float) -> Array:
        """As if every row were off by as much as moves the total to its bound."""
        result: Array = mean.at(line.offset(probability) / slope).sum(keepdims=True)
        return result

    return Outlook(estimate, line.std_error + 0 * estimate, expected, _actual(prospect, mean, line.student, notes))


def _actual(prospect: Prospect, mean: Averages, line: Student, notes: Notes) -> Distribution:
    cases, errors, scale = mean.rows.cases, prospect.predictor.errors, prospect.scale
    (points, weights, _), means = errors.scatter(cases), np.nan_to_num(mean.at())
    outcomes = scale.inverse(cases.centre + points)
    if isinstance(mean, Multiplied):  # exp would make a guessed tail all of the variance, and squeeze the rest
        outcomes = np.minimum(outcomes, mean.mean.reach.held(scale, np.array(np.inf), cases.centre) + scale.floor)
    offsets = outcomes - weights @ outcomes
    variances = weights @ offsets**2
    if isinstance(mean, Multiplied):  # the errors give only the shape
        offsets *= np.nan_to_num(mean.slope) / np.maximum(weights @ outcomes - scale.floor, 1e-300)
        variances = np.nan_to_num(mean.variances)
    shared = errors.sum(cases, np.sqrt(variances), np.nan_to_num(mean.slope))
    notes.add(True, shared.note)
    parts = Parts(shared.noise, shared.df, line.std_error**2 / line.bias, line.df)
    floor = None if scale.floor is None else scale.floor * len(cases)
    exact = (
        scale is IDENTITY and errors.kind.normal
    ) or mean.predictor.estimate.exact  # then the moments are all there is to know
    if len(cases) <= FEW and not exact and shared.noise > 0:
        total = convolved(offsets + means, weights, parts, floor)
        if isinstance(each := errors.model.actual(cases), Tied) and each.ties.floored:
            pile = np.full(len(cases), each.ties.gaps[0, 1])
            return Piled(total, scale.inverse(pile).sum(), each.at_most(pile).prod())
        return total
    return from_moments(means.sum(), (weights @ (offsets**2 * offsets)).sum(), parts, floor)


def _forecast(prospect: Prospect, rows: Encoded) -> Outlook:
    if isinstance(prospect, Linked):
        return prospect.total_forecast(rows)
    wander, ahead, scale = prospect.regression.wander, prospect.ahead(rows), prospect.scale
    if scale is IDENTITY:
        found, line = wander.total(ahead), rows.estimate.sum(keepdims=True)
        actual = Placed(found.actual, np.nan_to_num(line))
        return Outlook(line + found.estimate, found.std_error + 0 * line, Placed(found.expected, line).quantile, actual)
    undone, blank = Original(wander, scale.inverse, scale.slope).total(ahead, rows.cases.centre), 0 * rows.centre.sum()
    return Outlook(
        undone.estimate + blank, undone.std_error + blank, lambda p: undone.expected.quantile(p) + blank, undone.actual
    )


@frozen
class _Added(Distribution):
    """Two unrelated parts, whose distances from their medians add as squares."""

    first: Any
    second: Any

    def quantile(self, probability: Any) -> Array:
        one, other = self.first(0.5), self.second(0.5)
        distance = np.hypot(self.first(probability) - one, self.second(probability) - other)
        result: Array = one + other + np.sign(probability - 0.5) * distance
        return result


def _added(past: Outlook, future: Outlook) -> Outlook:
    assert past.actual is not None and future.actual is not None
    return Outlook(
        past.estimate + future.estimate, np.hypot(past.std_error, future.std_error),
        _Added(past.expected, future.expected).quantile, _Added(past.actual.quantile, future.actual.quantile),
    )  # fmt: skip
