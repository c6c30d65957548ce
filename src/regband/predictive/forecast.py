"""Forecasts: rows after the last fitted time, under AR(1) errors.

For a given ρ, generalised least squares gives the mean and variance of the error h steps ahead in closed form.
These are averaged over ρ, weighted by its restricted likelihood, so that its uncertainty counts too. The error
model, learnt on the innovations, gives the shape.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from regband.arrays import Array, quadratic
from regband.fitting.series import Generalised
from regband.predictive.base import Cases, Distribution, ErrorModel
from regband.predictive.scatter import NewErrors, Sum, weighted


@dataclass(frozen=True)
class Ahead(Distribution):
    """One innovation, stretched to the variance of several. Their sum is more symmetric than each."""

    innovation: Distribution
    shift: Any
    stretch: Array
    skew: Array  # the share of the innovation's asymmetry that is left
    df: float

    @cached_property
    def _scale(self) -> Array:
        result: Array = (self.innovation.quantile(0.975) - self.innovation.quantile(0.025)) / (
            2 * stdtrit(self.df, 0.975)
        )
        return result

    def quantile(self, probability: Any) -> Array:
        symmetric = self._scale * stdtrit(self.df, probability)
        shape = self.skew * self.innovation.quantile(probability) + (1 - self.skew) * symmetric
        result: Array = self.shift + self.stretch * shape
        return result


@dataclass(frozen=True)
class Either(Distribution):
    chosen: Array
    first: Distribution
    second: Distribution

    def quantile(self, probability: Any) -> Array:
        return np.where(self.chosen, self.first.quantile(probability), self.second.quantile(probability))


class Posterior(NamedTuple):
    fits: Generalised
    weights: Array
    covariances: Array


@dataclass(frozen=True)
class SerialErrors(NewErrors):
    innovations: ErrorModel
    innovation_variance: float
    posterior: Posterior
    correlation: float
    state: Array  # the error at the last time, as a function of the coefficients
    end: float
    step: float
    length: int

    def future(self, cases: Cases) -> Array | None:
        future = None if cases.times is None else cases.times > self.end
        return future if future is not None and future.any() else None

    def _steps(self, cases: Cases) -> Array:
        assert cases.times is not None
        result: Array = np.clip(np.rint(np.nan_to_num(cases.times - self.end) / self.step), 1, 1e15)
        return result

    def _decay(self, steps: Array) -> Array:
        """ρ^h, for each ρ and row."""
        result: Array = self.posterior.fits.correlations[:, None] ** steps
        return result

    def _from_parameters(self, directions: Array, decay: Array) -> tuple[Array, Array]:
        """The mean and variance that the coefficients and ρ give to c'(β − b) + decay·(the last error)."""
        (fits, weights, covariances), last = self.posterior, self.state
        means, variance = np.empty_like(decay), np.zeros(decay.shape[1])
        for i, weight in enumerate(weights):
            moved = directions - last[:-1, None] * decay[i]
            means[i] = fits.change[i] @ moved + decay[i] * last[-1]
            variance += weight * quadratic(covariances[i], moved)
        mean = weights @ means
        return mean, variance + weights @ (means - mean) ** 2

    def _noise(self, decay: Array) -> Array:
        fits, weights, _ = self.posterior
        result: Array = (weights * fits.variance / (1 - fits.correlations**2)) @ (1 - decay**2)
        return result

    def _forecast(self, cases: Cases, certain: bool) -> Distribution:
        steps, model = self._steps(cases), self.innovations
        decay, rho = self._decay(steps), self.correlation
        shift, variance = (
            (0.0, np.zeros(len(cases))) if certain else self._from_parameters(cases.directions, decay / cases.roots)
        )
        stretch = np.sqrt(self._noise(decay) / self.innovation_variance)
        second, third = ((1 - rho ** (power * steps)) / (1 - rho**power) for power in (2, 3))
        return Ahead(weighted(model, cases, variance / stretch**2), shift, stretch, third / second**1.5, model.df)

    def _choose(self, cases: Cases, certain: bool) -> Distribution:
        future, usual = self.future(cases), super().alone if certain else super().at
        if future is None or not self.state[-1]:
            return usual(cases)
        forecast = self._forecast(cases, certain)
        return forecast if future.all() else Either(future, forecast, usual(cases))

    def at(self, cases: Cases) -> Distribution:
        return self._choose(cases, certain=False)

    def alone(self, cases: Cases) -> Distribution:
        return self._choose(cases, certain=True)

    def carried(self, cases: Cases) -> Any:
        future = self.future(cases)
        if future is None:
            return 0.0
        return future * self._from_parameters(cases.directions, self._decay(self._steps(cases)) / cases.roots)[0]

    def sum(self, cases: Cases, deviations: Array, slopes: Array) -> Sum:
        (fits, weights, _), future = self.posterior, self.future(cases)
        if future is None or not future.all() or not self.state[-1]:
            dated = cases.times is not None and not np.isnan(cases.times).any()
            steps = np.rint((np.asarray(cases.times) - self.end) / self.step) if dated else np.arange(len(cases))
            note = None if dated else "The rows do not all have a time, so they are taken to follow one another."
            df = min(self.model.df, max(self.length / self.replicates(len(cases)) / len(cases), 2))
            return Sum(float(weights @ _stationary(fits.correlations, steps, deviations)), df, note)
        steps = self._steps(cases)
        decay = self._decay(steps)
        sizes = deviations / np.sqrt(self._noise(decay))
        noise = (_stationary(fits.correlations, steps, sizes) - (decay @ sizes) ** 2) / (1 - fits.correlations**2)
        parameters = self._from_parameters(
            (cases.directions @ slopes)[:, None], (decay @ (slopes / cases.roots))[:, None]
        )
        return Sum(weights @ (fits.variance * noise), self.model.df, None, parameters[1][0])

    def replicates(self, count: int) -> float:
        lags = np.arange(1, count)
        return float(count + 2 * (count - lags) @ self.correlation**lags) / count**2


def _stationary(correlations: Array, steps: Array, sizes: Array) -> Array:
    """Σ sizeᵢ·sizeⱼ·ρ^|stepᵢ − stepⱼ| for each ρ, by a recursion that doubles its reach each round."""
    order = np.argsort(steps)
    steps, sizes = steps[order], sizes[order]
    links = correlations[:, None] ** np.diff(steps, prepend=steps[0])
    earlier, reach = np.tile(sizes, (len(correlations), 1)), 1
    while reach < len(sizes):
        earlier[:, reach:] += links[:, reach:] * earlier[:, :-reach]
        links[:, reach:] *= links[:, :-reach].copy()
        reach *= 2
    result: Array = 2 * earlier @ sizes - sizes @ sizes
    return result
