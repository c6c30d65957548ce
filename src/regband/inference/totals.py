"""The sum of some new rows. They share the error of the line, and under clusters or time part of their own."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from regband.arrays import Array
from regband.covariance.base import Sampling
from regband.errors import RegbandError
from regband.inference.confidence import Confidence
from regband.inference.new import NewRows
from regband.inference.original import IDENTITY, Scale, Smearing, widened
from regband.inference.prediction import FORECAST, Prediction, actual_bounds
from regband.inference.predictor import Encoded, Predictor
from regband.predictive.base import Distribution
from regband.predictive.sums import FEW, Parts, convolved, from_moments
from regband.results import Notes, Result, stacked


@dataclass(frozen=True)
class Total:
    """Of at least two rows; one row is a prediction."""

    predictor: Predictor
    scale: Scale
    rows: Encoded

    def __post_init__(self) -> None:
        if not len(self.rows.cases):
            raise RegbandError("There are no rows to sum.")

    @cached_property
    def notes(self) -> Notes:
        notes = Notes(1)
        notes.add(np.isnan(self.rows.centre).any(), "A total needs every one of its rows.")
        notes.include(self.rows.notes)
        return notes

    @cached_property
    def _smearing(self) -> Smearing:
        line = self.rows.estimate if self.scale is IDENTITY else self.rows.centre
        return Smearing.of(self.scale, self.predictor.errors, self.rows.cases, line)

    @cached_property
    def _line(self) -> Sampling:
        """Of the total's mean."""
        cases = self.rows.cases
        if self.scale is IDENTITY:
            return self.predictor.covariance.sampling(cases.directions.sum(axis=1, keepdims=True))
        slopes, extra = (
            np.nan_to_num(self._smearing.slope),
            np.nan_to_num(self._smearing.slope) * np.sqrt(self._smearing.excess),
        )
        line = self.predictor.covariance.sampling((cases.directions @ slopes)[:, None]).student
        local = (cases.directions @ (extra * cases.roots))[:, None]
        return widened(line, self.predictor, extra.sum(keepdims=True) ** 2, local)

    def _mean(self, offset: Array) -> Array:
        """The mean total, if the line were off by as much in every row as moves the total by `offset`."""
        total = np.full(1, self.rows.estimate.sum()) + offset
        if self.scale is not IDENTITY:
            total[:] = self._smearing.mean(offset / self._smearing.slope.sum()).sum()
        result: Array = total
        return result

    @cached_property
    def distribution(self) -> Distribution:
        """Of the actual total, about 0."""
        cases, predictive = self.rows.cases, self.predictor.errors
        smearing = Smearing(
            self.scale, self.rows.centre + predictive.carried(cases), predictive.scatter(cases, foretold=True)
        )
        means, weights = smearing.mean(), smearing.scatter.weights
        errors = smearing.outcomes() - means
        shared = predictive.sum(cases, np.sqrt(weights @ errors**2), smearing.slope)
        self.notes.add(predictive.future(cases) is not None, FORECAST)
        self.notes.add(True, shared.note)
        line, line_df = self._line.student.std_error**2 / self._line.student.bias, self._line.student.df
        if shared.parameters is not None:
            line, line_df = np.array([shared.parameters]), shared.df
        parts, floor = Parts(shared.noise, shared.df, line, line_df), None
        if self.scale.floor is not None:
            floor = self.scale.floor * len(cases)
        normal = self.scale is IDENTITY and predictive.kind.normal  # then the moments are exact
        if len(cases) <= FEW and not normal and shared.noise > 0:
            return convolved(errors + means, weights, parts, floor)
        return from_moments(means.sum(), (weights @ (errors**2 * errors)).sum(), parts, floor)

    def table(self, levels: Confidence) -> Result:
        zero, distribution = np.zeros(1), self.distribution
        estimate = self._mean(zero)

        def table(level: float) -> Result:
            low, high = levels.bounds(zero, self._line.offset, levels.tail(level))
            pred_low, pred_high = actual_bounds(distribution, 0 * self.rows.centre.sum(keepdims=True), levels, level)
            columns = {"estimate": estimate, "std_error": self._line.std_error + 0 * estimate}
            bounds = {
                "conf_low": self._mean(low),
                "conf_high": self._mean(high),
                "pred_low": pred_low,
                "pred_high": pred_high,
            }
            return Result(columns | bounds | {"note": self.notes})

        return stacked(levels.each(table))


def total(question: Prediction, new: NewRows) -> Result:
    """The total of one row is that row's prediction."""
    rows = new.whole(question.predictor)
    if len(rows.cases) != 1:
        return Total(question.predictor, question.scale, rows).table(question.levels)
    return Result({name: column for name, column in stacked(question(rows)).columns.items() if name != "median"})
