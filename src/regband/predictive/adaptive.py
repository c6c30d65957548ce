"""The default error model: learnt curves, with a chance for each value that many rows share.

Where rows pile up at the least value, as spending does at 0, the others are a population of their own. One law for both
would be far too wide for them, so they get their own line and curves, as in a hurdle model.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from regband.arrays import Array, column_dots
from regband.fitting.subsample import represented
from regband.frozen import frozen
from regband.predictive.base import Cases, Distribution, ErrorModel, Placed
from regband.predictive.curves import Curves, Rows, Seen, learn_curves
from regband.predictive.mean import Guess, LearntMean, learn_mean
from regband.predictive.scales import Scale, undoing
from regband.predictive.ties import Tied, Ties, learn_ties
from regband.predictive.training import Residuals, Training

_FEWEST_ABOVE = 8  # rows above the pile, for curves of their own


@frozen
class Above:
    """The rows above the pile."""

    line: tuple[float, float]  # of their residuals on the fitted value
    line_share: float  # their line's variance over that of all rows
    curves: Curves

    def _centre(self, rows: Rows) -> Array:
        return rows.centre + self.line[0] + self.line[1] * rows.fitted

    def actual(self, cases: Cases, line_variance: Array) -> Distribution:
        precision = self.curves.precision(cases.roots)
        offsets = self.curves.offsets(self.curves.at(cases).curves, self.line_share * line_variance * precision**2)
        return Placed(offsets, self._centre(cases), 1 / precision)

    def guesses(self, scale: Scale, rows: Rows, ties: Ties, chances: Array, stretches: Sequence[float]) -> list[Guess]:
        """Of the mean of all rows, those in the pile too, for each multiple of the spread."""
        curves, pile = self.curves.at(rows).curves, ties.gaps[0, 1]
        centre = self._centre(rows) + self.curves.sigma * curves[0] / self.curves.precision(rows.roots)
        centre, deviation = np.maximum(centre, ties.gaps[1, 1]), self.curves.deviation(curves, rows.roots)
        mixing = chances[2], scale.inverse(pile) - scale.floor, centre - pile
        return [Guess.of(scale, centre, stretch * deviation).with_pile(*mixing) for stretch in stretches]


@frozen
class Adaptive(ErrorModel):
    curves: Curves
    df: float
    ties: Ties | None
    above: Above | None
    mean: LearntMean | None  # in the original units of a logarithm or root

    def precision(self, cases: Cases) -> Any:
        return self.curves.precision(cases.roots)

    def at(self, cases: Cases, line_variance: Array) -> Distribution:
        return self.curves.offsets(self.curves.at(cases).curves, line_variance)

    def alone(self, cases: Cases) -> Distribution:
        if self.above is None:
            return super().alone(cases)
        return Placed(self._tied(cases, np.zeros(len(cases))), -cases.centre)

    def actual(self, cases: Cases, smooth: bool = False) -> Distribution:
        return (
            super().actual(cases) if self.ties is None or smooth else self._tied(cases, self.line_variance(cases.line))
        )

    def _tied(self, cases: Cases, variance: Array) -> Tied:
        assert self.ties is not None
        seen, precision = self.curves.at(cases, summary=True), self.precision(cases)
        if self.above is not None:
            return Tied(self.above.actual(cases, variance), self.ties, _chances(self.ties, seen, cases), hurdle=True)
        offsets = self.curves.offsets(seen.curves, variance * precision**2)
        return Tied(Placed(offsets, cases.centre, 1 / precision), self.ties, _chances(self.ties, seen, cases))

    def guesses(self, scale: Scale, cases: Cases, stretches: Sequence[float]) -> list[Guess]:
        """A first guess at the mean in the original units, for each multiple of the spread."""
        seen = self.curves.at(cases, self.above is not None)
        if self.above is None or self.ties is None:
            deviation = self.curves.deviation(seen.curves, cases.roots)
            return [Guess.of(scale, cases.centre, stretch * deviation) for stretch in stretches]
        return self.above.guesses(scale, cases, self.ties, _chances(self.ties, seen, cases), stretches)


def _tie_features(seen: Seen, rows: Rows) -> Array:
    return np.vstack([seen.summary, rows.centre - rows.fitted])


def _chances(ties: Ties, seen: Seen, cases: Cases) -> Array:
    return ties.chances(_tie_features(seen, cases), column_dots(cases.directions, cases.directions) * cases.roots**2)


def learn(training: Training) -> Adaptive:
    residuals, estimate = training.residuals, training.passes.estimate
    rows, scale = residuals.rows, undoing(estimate.design.spec)
    curves, seen = learn_curves(residuals, np.sqrt(estimate.variance))
    features, zero = _tie_features(seen, rows), scale.to_line(np.zeros(1))[0] if scale else 0
    ties, above, mean = learn_ties(rows.response, features, curves.sigma / curves.typical_root, zero), None, None
    if ties is not None and ties.floored:
        above = _above(residuals.among(rows.response > ties.gaps[0, 1], training.passes), curves)
    if scale:
        weights = (rows.roots / curves.typical_root) ** 2 * represented(rows, estimate)
        if ties is not None and above is not None:
            (guess,) = above.guesses(scale, rows, ties, ties.chances(features, rows.leverage), [1])
        else:  # from where the line would be if the errors were of full size
            errors = residuals.values / rows.roots / np.sqrt(1 - np.minimum(residuals.leverage, 0.9))
            guess = Guess.of(scale, rows.response - errors, curves.deviation(seen.curves, rows.roots))
        mean = learn_mean(scale, residuals, guess, weights, piled=above is not None)
    return Adaptive(curves, residuals.df, ties, above, mean)


def _above(residuals: Residuals, whole: Curves) -> Above | None:
    rows = residuals.rows
    if np.count_nonzero(residuals.usable) < _FEWEST_ABOVE or len(np.unique(rows.response)) < 3:
        return None
    design = np.array([rows.roots, rows.roots * rows.fitted])
    inverse = np.linalg.pinv(design.T, 1e-8)
    line = inverse @ residuals.values
    values = residuals.values - line @ design
    unit = float(np.sqrt(values @ values / (len(values) - 2)))
    if not unit > 1e-8 * np.abs(residuals.values).max():
        return None
    curves = learn_curves(replace(residuals, values=values), unit)[0]
    return Above((line[0], line[1]), (curves.sigma / whole.sigma) ** 2, curves)
