"""Forecasts of future rows and of their sum, from what was learnt of a series."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from regband.arrays import Array, column_dots
from regband.frozen import frozen
from regband.predictive.base import Distribution
from regband.predictive.wander import parts
from regband.predictive.wander.parts import AR, LEVEL, NOISE, SEASON, SLOPE


class Ahead(NamedTuple):
    """Future rows, one in each column. Those at one horizon share all of their error but the white noise."""

    directions: Array  # unweighted
    horizons: Array  # in steps after the last row
    roots: Any = 1.0  # of the weights
    effects_error: Any = 0.0  # the standard error of absorbed effects, which the directions leave out


@frozen
class ShiftedT(Distribution):
    centre: Array
    scale: Array
    df: Array

    def quantile(self, probability: Any) -> Array:
        result: Array = self.centre + self.scale * stdtrit(self.df, probability)
        return result

    def below(self, values: Array) -> Array:
        with np.errstate(over="ignore"):
            result: Array = stdtr(self.df, (values - self.centre) / self.scale)
        return result


class Forecast(NamedTuple):
    """The expected value averages over the shocks to come, so it is uncertain only through the history."""

    estimate: Array
    std_error: Array  # of the expected value
    scale: Array  # the same for the actual value
    df: Array  # of both

    @property
    def expected(self) -> Distribution:
        return ShiftedT(self.estimate, self.std_error, self.df)

    @property
    def actual(self) -> Distribution:
        return ShiftedT(self.estimate, self.scale, self.df)


@frozen
class Wander:
    period: int
    damping: float
    df: int
    typical_root: float  # of the weight that the variances of the noise and the AR(1) part are for
    weights: Array  # of the settings, of which the next three have one in each row
    variances: Array  # of the parts, at the series' last size
    correlations: Array
    means: Array  # of the change from the least-squares coefficients, and of the state at the last row
    root: Array  # R, where R'R is the covariance about those means, averaged over the settings
    when_positive: float | None = None  # the mean of the values above 0, in a series that is often 0

    def rows(self, ahead: Ahead) -> Forecast:
        """Of each row, as an offset from the least-squares line."""
        (loads, fading, noise), variances, horizons = self._loadings(ahead), self.variances.T[..., None], ahead.horizons
        shocks = (variances[NOISE] + variances[AR] * (1 - fading**2)) * noise**2
        shocks += (variances[LEVEL] + variances[SEASON]) * horizons
        shocks += variances[SLOPE] * parts.drift(horizons, self.damping)[0]
        return self._averaged(loads, fading * noise, shocks, ahead.effects_error)

    def total(self, ahead: Ahead, multiples: Any = 1.0) -> Forecast:
        """Of the sum of the rows, each times its multiple, as an offset from that of the line."""
        (loads, fading, noise), order = self._loadings(ahead), np.argsort(ahead.horizons)
        multiples, noise = multiples * np.ones(len(order)), multiples * noise
        effects_error = np.sum(multiples * ahead.effects_error)  # at most, where all rows share their levels
        loads, carried = loads @ multiples, fading @ noise
        times, multiples, noise = ahead.horizons[order], multiples[order], noise[order]
        seasons, rate = parts.season(times, self.period), self.damping
        level, both, _ = parts.drift(times, rate)

        # Two rows share the shocks up to the earlier of them.
        sums = np.empty_like(self.variances)
        sums[:, NOISE] = noise @ noise
        sums[:, AR] = fading_pairs(noise, 1 - fading[:, order] ** 2, self.correlations, times)
        sums[:, LEVEL] = _pairs(multiples, times)
        sums[:, SLOPE] = _pairs(multiples, level + both / rate)
        sums[:, SLOPE] -= fading_pairs(multiples, both[None] / rate, np.exp([-rate]), times)
        sums[:, SEASON] = sum(_pairs(multiples[seasons == each], times[seasons == each]) for each in np.unique(seasons))
        shocks = (sums * self.variances).sum(axis=1, keepdims=True)
        return self._averaged(loads[:, None], carried[:, None], shocks, effects_error)

    def _loadings(self, ahead: Ahead) -> tuple[Array, Array, Array]:
        """On the coefficients and the walks; what is left of the AR(1) part in each setting; the size of the noise."""
        directions, horizons, roots, _ = ahead
        loads = np.concatenate([directions, parts.loadings(horizons, horizons, self.period, self.damping).T])
        return loads, parts.decay(self.correlations, horizons, 0), self.typical_root / roots * np.ones(len(horizons))

    def _averaged(self, loads: Array, carried: Array, shocks: Array, effects_error: Any) -> Forecast:
        """One t for the mixture of the settings, from the mean and the variance of the logarithm of their variance.

        A variance estimated on ν degrees of freedom has a logarithm whose variance is about 2/ν.
        """
        ar = len(loads) - parts.state_size(self.period) + AR
        means = self.means @ loads + self.means[:, ar, None] * carried
        mean, typical = self.weights @ means, self.weights @ carried
        spread = self.root @ loads + self.root[:, ar, None] * typical
        between = (means - mean) ** 2 + self.root[:, ar] @ self.root[:, ar] * (carried - typical) ** 2
        known = np.maximum(column_dots(spread, spread) + self.weights @ between + effects_error**2, 1e-300)
        logs = np.log1p(shocks / known)
        middle = self.weights @ logs
        df = 1 / (1 / self.df + self.weights @ (logs - middle) ** 2 / 2)
        return Forecast(mean, np.sqrt(known), np.sqrt(known) * np.exp(middle / 2), df)


def _pairs(multiples: Array, shared: Array) -> float:
    """Σ multipleᵢ·multipleⱼ·shared[min(i, j)]."""
    own = multiples * shared
    return float((2 * own.cumsum() - own) @ multiples)


def fading_pairs(multiples: Array, shared: Array, correlations: Array, times: Array) -> Array:
    """The same, with each pair times ρ^|timeᵢ − timeⱼ| for each ρ, by a recursion that doubles its reach each round."""
    links, own = parts.decay(correlations, times, np.concatenate([times[:1], times[:-1]])), multiples * shared
    earlier, reach = own.copy(), 1
    while reach < len(times):
        earlier[:, reach:] += links[:, reach:] * earlier[:, :-reach]
        links[:, reach:] *= links[:, :-reach].copy()
        reach *= 2
    result: Array = (2 * earlier - own) @ multiples
    return result
