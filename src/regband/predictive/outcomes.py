"""Distributions of counts, amounts and shares with a given mean and variance."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import betainc, betaln, gammainc, gammaincinv, gammaln, ndtr, ndtri, stdtr, stdtrit, xlogy

from regband.arrays import Array
from regband.frozen import frozen
from regband.predictive.base import Distribution
from regband.predictive.law import EmpiricalLaw

_FINE = 2.0**24  # the steps in which a share without trials is found
_HAIR = 1e-9  # by which a value may miss a step and still count as on it
_SCORES = np.linspace(-7, 7, 561)


def _least_whole(at_most: Callable[[Array, Array], Array], probability: Any, mean: Array, variance: Array) -> Array:
    """The least whole number that reaches the probability, by halving the range that Cantelli's inequality leaves."""
    wanted = probability * np.ones(len(mean))
    low = np.maximum(np.floor(mean - np.sqrt(variance * (1 - wanted) / np.maximum(wanted, 1e-300))) - 2, -1)
    high = np.ceil(mean + np.sqrt(variance * wanted / (1 - wanted))) + 1
    while len(rows := np.flatnonzero(high - low > 1 + 1e-14 * high)):
        middle = (low[rows] + high[rows]) // 2
        reached = at_most(middle, rows) >= wanted[rows]
        high[rows[reached]], low[rows[~reached]] = middle[reached], middle[~reached]
    result: Array = high
    return result


@frozen
class Count(Distribution):
    """The negative binomial, which is Poisson's where the variance is no more than the mean."""

    mean: Array
    variance: Array

    def _parameters(self, rows: Any = slice(None)) -> tuple[Array, Array]:
        excess = np.maximum(self.variance[rows] / self.mean[rows] - 1, 1e-7)
        return self.mean[rows] / excess, 1 / (1 + excess)

    def _up_to(self, counts: Array, rows: Any = slice(None)) -> Array:
        size, chance = self._parameters(rows)
        return np.where(counts < 0, 0, betainc(size, np.maximum(counts, 0) + 1, chance))

    def quantile(self, probability: Any) -> Array:
        return _least_whole(self._up_to, probability, self.mean, np.maximum(self.variance, 1.001 * self.mean))

    def at_most(self, values: Array) -> Array:
        return self._up_to(np.floor(values + _HAIR))

    def below(self, values: Array) -> Array:
        return self._up_to(np.ceil(values - _HAIR) - 1)

    def log_density(self, values: Array) -> Array:
        size, chance = self._parameters()
        result: Array = (
            size * np.log(chance) + values * np.log1p(-chance) - betaln(size, values + 1) - np.log(size + values)
        )
        return result


@frozen
class Amount(Distribution):
    """The gamma distribution."""

    mean: Array
    variance: Array

    @property
    def _parameters(self) -> tuple[Array, Array]:
        shape = np.clip(self.mean**2 / np.maximum(self.variance, 1e-300), 1e-3, 1e14)
        return shape, self.mean / shape

    def quantile(self, probability: Any) -> Array:
        shape, scale = self._parameters
        result: Array = scale * gammaincinv(shape, probability)
        return result

    def below(self, values: Array) -> Array:
        shape, scale = self._parameters
        result: Array = gammainc(shape, np.maximum(values, 0) / scale)
        return result

    def log_density(self, values: Array) -> Array:
        shape, scale = self._parameters
        return np.where(
            values > 0, xlogy(shape - 1, values / scale) - values / scale - gammaln(shape) - np.log(scale), -np.inf
        )


@frozen
class Share(Distribution):
    """A binomial share of as many trials as give the variance, rounded to the real ones. Exact where they agree."""

    mean: Array
    variance: Array
    trials: Array  # infinite for a share that is not of trials
    unit: Any = 1.0  # what a share of 1 stands for

    @property
    def _steps(self) -> Array:
        return np.where(np.isinf(self.trials), _FINE, np.maximum(np.rint(self.trials), 1))

    def _up_to(self, counts: Array, rows: Any = slice(None)) -> Array:
        mean, steps = self.mean[rows], self._steps[rows]
        size = np.maximum(mean * (1 - mean) / np.maximum(self.variance[rows], 1e-300), 1)
        size = np.where(steps == 1, 1, size.clip(max=1e14))
        reached = (counts.clip(0, steps - 1) + 0.5) / steps * size
        return np.where(
            counts < 0, 0, np.where(counts >= steps, 1, betainc(size - reached + 0.5, reached + 0.5, 1 - mean))
        )

    def quantile(self, probability: Any) -> Array:
        steps = self._steps
        counts = _least_whole(self._up_to, probability, self.mean * steps, 2 * self.variance * steps**2)
        result: Array = np.minimum(counts, steps) * self.unit / steps
        return result

    def at_most(self, values: Array) -> Array:
        return self._up_to(np.floor(values * self._steps / self.unit + 1e-6))

    def below(self, values: Array) -> Array:
        return self._up_to(np.ceil(values * self._steps / self.unit - 1e-6) - 1)


@frozen
class WithZeros(Distribution):
    """0 with some chance, and otherwise as `inner`."""

    inner: Count | Amount
    chance: Array

    def quantile(self, probability: Any) -> Array:
        left = (probability - self.chance) / (1 - self.chance)
        return np.where(left > 0, self.inner.quantile(np.clip(left, 1e-12, 1 - 1e-13)), 0)

    def at_most(self, values: Array) -> Array:
        result: Array = self.chance * (values >= 0) + (1 - self.chance) * self.inner.at_most(values)
        return result

    def below(self, values: Array) -> Array:
        result: Array = self.chance * (values > 0) + (1 - self.chance) * self.inner.below(values)
        return result

    def log_density(self, values: Array) -> Array:
        others = np.log1p(-self.chance) + self.inner.log_density(values)
        return np.where(values == 0, np.logaddexp(np.log(self.chance), others), others)


@frozen
class Rate(Distribution):
    counts: Distribution
    exposure: Any

    def quantile(self, probability: Any) -> Array:
        result: Array = self.counts.quantile(probability) / self.exposure
        return result

    def at_most(self, values: Array) -> Array:
        return self.counts.at_most(values * self.exposure)

    def below(self, values: Array) -> Array:
        return self.counts.below(values * self.exposure)


@frozen
class Scores:
    """The normal score at which to read a distribution for each probability: Student's t, or as the rows showed."""

    df: Any  # without a law, it can be one for each row
    law: EmpiricalLaw | None = None
    centre: float = 0.0
    spread: float = 1.0

    def score(self, probability: Any) -> Any:
        student = stdtrit(self.df, probability)
        return self.centre + self.spread * (
            self.law.quantile(np.asarray(probability), student) if self.law else student
        )

    def probability(self, scores: Array) -> Any:
        if self.law is None:
            return stdtr(self.df, (scores - self.centre) / self.spread)
        return ndtr(np.interp(scores, self.score(ndtr(_SCORES)), _SCORES))


@frozen
class Calibrated(Distribution):
    inner: Distribution
    calibration: Scores

    def quantile(self, probability: Any) -> Array:
        return self.inner.quantile(ndtr(np.clip(self.calibration.score(probability), -7, 7)))

    def _back(self, probabilities: Array) -> Array:
        read = self.calibration.probability(ndtri(probabilities).clip(-7, 7))
        return np.where((probabilities <= 0) | (probabilities >= 1), probabilities, read)

    def at_most(self, values: Array) -> Array:
        return self._back(self.inner.at_most(values))

    def below(self, values: Array) -> Array:
        return self._back(self.inner.below(values))
