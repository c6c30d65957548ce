"""The default error model: learnt curves, with a chance for each value that many rows share.

Where rows pile up at the least value, as spending does at 0, the others are a population of their own. One law for both
would be far too wide for them, so they get their own line and curves, as in a hurdle model (Cragg, 1971).
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from regband.arrays import Array
from regband.fitting.subsample import represented
from regband.predictive.base import Cases, Distribution, ErrorModel, Placed
from regband.predictive.curves import Curves, learn_curves
from regband.predictive.mean import LearntMean, learn_mean
from regband.predictive.scales import undoing
from regband.predictive.ties import Tied, Ties, learn_ties
from regband.predictive.training import Residuals, Training

_FEWEST_ABOVE = 8  # rows above the pile, for curves of their own


@dataclass(frozen=True)
class Above:
    """The rows above the pile."""

    line: tuple[float, float]  # of their residuals on the fitted value
    line_share: float  # their line's variance over that of all rows
    curves: Curves

    def actual(self, cases: Cases, line_variance: Array) -> Distribution:
        precision, centre = (
            self.curves.precision(cases.roots),
            cases.centre + self.line[0] + self.line[1] * cases.fitted,
        )
        offsets = self.curves.offsets(self.curves.at(cases).curves, self.line_share * line_variance * precision**2)
        return Placed(offsets, centre, 1 / precision)


@dataclass(frozen=True)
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

    def actual(self, cases: Cases, smooth: bool = False) -> Distribution:
        if self.ties is None or smooth:
            return super().actual(cases)
        seen, precision, variance = self.curves.at(cases, True), self.precision(cases), self.line_variance(cases.line)
        features = np.vstack([seen.summary, cases.centre - cases.fitted])
        if self.above is not None:
            return Tied(self.above.actual(cases, variance), self.ties, features, hurdle=True)
        offsets = self.curves.offsets(seen.curves, variance * precision**2)
        return Tied(Placed(offsets, cases.centre, 1 / precision), self.ties, features)

    def deviation(self, cases: Cases) -> Array:
        return self.curves.deviation(self.curves.at(cases).curves, cases.roots)


def learn(training: Training) -> Adaptive:
    residuals, estimate = training.residuals, training.passes.estimate
    rows, scale = residuals.rows, undoing(estimate.design.spec)
    curves, seen = learn_curves(residuals, np.sqrt(estimate.variance))
    features, zero = np.vstack([seen.summary, rows.centre - rows.fitted]), scale.to_line(np.zeros(1))[0] if scale else 0
    ties, above, mean = learn_ties(rows.response, features, curves.sigma / curves.typical_root, zero), None, None
    if ties is not None and ties.floored:
        above = _above(residuals.among(rows.response > ties.gaps[0, 1], training.passes), curves)
    if scale:
        weights = (rows.roots / curves.typical_root) ** 2 * represented(rows, estimate)
        mean = learn_mean(scale, residuals, curves.deviation(seen.curves, rows.roots), weights, residuals.independent)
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
