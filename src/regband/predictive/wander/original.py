"""Forecasts in the units of the response, where the formula takes its logarithm or root."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from regband.arrays import Array
from regband.frozen import frozen
from regband.predictive.base import Distribution
from regband.predictive.wander.forecast import Ahead, Forecast, Wander

Function = Callable[[Array], Array]  # which never decreases

_HIGHEST = ndtri(0.9)
_SCORES = np.linspace(-7, 7, 21)
_WEIGHTS = np.exp(-(_SCORES**2) / 2) / np.exp(-(_SCORES**2) / 2).sum()


def _smeared(function: Function, centre: Array, spread: Any) -> Array:
    """The mean over normal errors, since exp has none over a t.

    It stops at the 90th percentile, where a spread of 2.6 in the logarithm puts it. Past that it is all guessed tail.
    """
    mean = _WEIGHTS @ function(centre + spread * _SCORES[:, None])
    result: Array = np.minimum(mean, function(centre + spread * _HIGHEST))
    return result


@frozen
class _Undone(Distribution):
    """The rows move by `shared` times one t, and what is left of their spread is averaged over."""

    inverse: Function
    centre: Array
    shared: Array
    left: Any
    df: Array
    summed: bool = False

    def quantile(self, probability: Any) -> Array:
        each = _smeared(self.inverse, self.centre + self.shared * stdtrit(self.df, probability), self.left)
        return each.sum(keepdims=True) if self.summed else each


@frozen
class _Within(Distribution):
    """An expected value, kept between its estimate and the actual value's quantile, which a vast spread can pass."""

    expected: Distribution
    actual: Distribution
    estimate: Array

    def quantile(self, probability: Any) -> Array:
        ends = self.actual.quantile(probability), self.estimate
        return np.clip(self.expected.quantile(probability), np.minimum(*ends), np.maximum(*ends))


class InUnits(NamedTuple):
    """Values in the original units, and not offsets."""

    estimate: Array  # the mean
    std_error: Array
    df: Array
    expected: Distribution
    actual: Distribution


@frozen
class Original:
    wander: Wander
    inverse: Function
    slope: Function  # of the inverse

    def rows(self, ahead: Ahead, line: Array) -> InUnits:
        """`line` holds the least-squares line at the rows, on the scale of the formula."""
        each, centre, shocks = self._each(ahead, line)
        estimate, slopes = _smeared(self.inverse, centre, shocks), _smeared(self.slope, centre, shocks)
        expected = _Undone(self.inverse, centre, each.std_error, shocks, each.df)
        actual = _Undone(self.inverse, centre, each.scale, 0.0, each.df)
        return InUnits(estimate, slopes * each.std_error, each.df, _Within(expected, actual, estimate), actual)

    def total(self, ahead: Ahead, line: Array) -> InUnits:
        """Every row moves with one t, by the share of its spread that gives the total the variance it should have.

        That is exact for one row and for rows that move as one, and tends to the normal for many that do not.
        """
        each, centre, shocks = self._each(ahead, line)
        means, slopes = _smeared(self.inverse, centre, shocks), _smeared(self.slope, centre, shocks)
        slopes, estimate = np.maximum(slopes, 1e-100), means.sum(keepdims=True)
        unit = slopes.max()
        slopes = slopes / unit
        linear = self.wander.total(ahead, slopes)
        known = each.std_error * linear.std_error / (slopes @ each.std_error)
        expected = _Undone(self.inverse, centre, known, shocks, linear.df, summed=True)

        # Each row's curve adds to its own variance, which counts as far as the rows do not move together.
        outcomes = self.inverse(centre + np.minimum(shocks, 2 * _HIGHEST) * _SCORES[:, None]) / unit
        curved = _WEIGHTS @ (outcomes - _WEIGHTS @ outcomes) ** 2 - (_WEIGHTS * _SCORES @ outcomes) ** 2
        together, apart = np.array([linear.scale[0] ** 2, max(curved.sum(), 0)]) / (slopes @ each.scale) ** 2
        share = np.clip(together + (1 - together) * apart, 0, 1)
        actual = _Undone(
            self.inverse, centre, each.scale * np.sqrt(share), each.scale * np.sqrt(1 - share), linear.df, summed=True
        )
        return InUnits(estimate, unit * linear.std_error, linear.df, _Within(expected, actual, estimate), actual)

    def _each(self, ahead: Ahead, line: Array) -> tuple[Forecast, Array, Array]:
        """The rows on the scale of the formula, their centres, and the spread of the shocks to come."""
        each = self.wander.rows(ahead)
        return each, line + each.estimate, np.sqrt(np.maximum(each.scale**2 - each.std_error**2, 0))
