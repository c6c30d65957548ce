"""Four parametric distributions of errors with mean 0, fitted by likelihood.

Scale and shape are not fixed at their maximum. The prediction averages over them, each pair weighted by its
likelihood, which carries their uncertainty into the interval.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from regband.arrays import Array
from regband.frozen import frozen
from regband.predictive.base import Cases, Distribution, ErrorModel, WithLine
from regband.predictive.training import Training


class Density(NamedTuple):
    log_density: Callable[[Array, float], Array]  # at scale 1, up to a constant
    below: Callable[[Array, float], Array]
    shapes: tuple[float, float] = (0.0, 0.0)


def _student_log_density(x: Array, tail: float) -> Array:
    """The shape is 1/ν."""
    result: Array = np.log(tail) / 2 - special.betaln(0.5 / tail, 0.5) - (1 / tail + 1) / 2 * np.log1p(tail * x * x)
    return result


def _skew_normal(x: Array, delta: float) -> tuple[Array, float, float]:
    """Azzalini's variable and slant for errors of mean 0 and variance 1, and the change of scale."""
    mean = delta * np.sqrt(2 / np.pi)
    deviation = np.sqrt(1 - mean**2)
    return mean + deviation * x, delta / np.sqrt(1 - delta**2), deviation


def _skew_log_density(x: Array, delta: float) -> Array:
    z, slant, deviation = _skew_normal(x, delta)
    result: Array = special.log_ndtr(slant * z) - z * z / 2 + np.log(deviation)
    return result


def _skew_below(x: Array, delta: float) -> Array:
    z, slant, _ = _skew_normal(x, delta)
    result: Array = special.ndtr(z) - 2 * special.owens_t(z, slant)
    return result


DENSITIES = {
    "student-t": Density(_student_log_density, lambda x, tail: special.stdtr(1 / tail, x), (0.002, 0.6)),
    "laplace": Density(lambda x, _: -np.abs(x), lambda x, _: 0.5 - np.sign(x) * np.expm1(-np.abs(x)) / 2),
    "logistic": Density(lambda x, _: -np.abs(x) - 2 * np.log1p(np.exp(-np.abs(x))), lambda x, _: special.expit(x)),
    "skew-normal": Density(_skew_log_density, _skew_below, (-0.995, 0.995)),
}


@frozen
class Tabulated(ErrorModel):
    """Quantiles about the median, against normal scores."""

    scores: Array
    values: Array
    median: float
    df: float

    def quantile(self, probability: Array, student: Array) -> Array:
        result: Array = np.interp(special.ndtri(probability), self.scores, self.values)
        return result

    def at(self, cases: Cases, line_variance: Array) -> Distribution:
        return WithLine(self, self.median, (1.0, 1.0), line_variance)


def learn(kind: Density, training: Training) -> Tabulated:
    (errors, counts), df = _binned(training.residuals.errors), training.residuals.df
    worth = min(df / counts.sum(), 1)
    centre = np.log(np.average(np.abs(errors), weights=counts))
    scale_range, shape_range = (centre - 4, centre + 3), kind.shapes
    for size in (15, 11, 11, 13):  # close in on where the likelihood is not negligible
        log_scales, shapes = np.linspace(*scale_range, size), np.unique(np.linspace(*shape_range, size))
        scaled = errors / np.exp(log_scales)[:, None]
        sums = np.array([kind.log_density(scaled, shape) @ counts for shape in shapes])
        likelihood = worth * (sums - counts.sum() * log_scales)
        likelihood -= likelihood.max()
        scale_range, shape_range = _span(log_scales, likelihood.max(axis=0)), _span(shapes, likelihood.max(axis=1))
    weights = np.exp(likelihood) / np.exp(likelihood).sum()
    scales = np.exp(log_scales)
    typical, grid = weights.sum(axis=0) @ scales, np.sinh(12 * np.sinh(np.linspace(-2, 2, 601)) / np.sinh(2))
    values, below = typical * grid, np.zeros(len(grid))
    for row, shape in zip(weights, shapes):  # a scale only stretches the curve, so each shape is computed once
        curve = special.ndtri(np.clip(kind.below(grid, shape), 1e-16, 1 - 1e-16))
        below += row @ special.ndtr(np.interp(values / scales[:, None], grid, curve))
    scores, first = np.unique(special.ndtri(np.clip(below, 1e-14, 1 - 1e-14)), return_index=True)
    scores, values = scores[1:-1], values[first][1:-1]
    median = float(np.interp(0, scores, values))
    return Tabulated(scores, values - median, median, df)


def _binned(errors: Array) -> tuple[Array, Array]:
    """The means and counts of errors that lie within about a fiftieth of their typical size of one another."""
    typical = np.median(np.abs(errors)) + np.abs(errors).mean() / 10
    bins = np.unique(np.rint(50 * np.arcsinh(errors / typical)), return_inverse=True)[1]
    return np.bincount(bins, errors) / np.bincount(bins), np.bincount(bins)


def _span(grid: Array, likelihood: Array) -> tuple[float, float]:
    likely = np.flatnonzero(likelihood > -9)
    return grid[max(likely[0] - 1, 0)], grid[min(likely[-1] + 1, len(grid) - 1)]
