"""The model: an error is the sum of five independent parts. Time is in steps, and need not be whole.

They are white noise, an AR(1) process, a level that follows a random walk, a slope that wanders and slowly returns to
the formula's, and a random walk for each season. The state is the AR(1) part, the level, the slope and the seasons.
"""

from typing import Any

import numpy as np

from regband.arrays import Array

AR, LEVEL, SLOPE, SEASON, NOISE = range(5)  # positions among the variances, and but for the noise in the state too

_DAMPING = 0.1  # of the slope in one cycle. On the series that chose the prior, it cut the score and error by 3 to 5%.


def state_size(period: int) -> int:
    return SEASON + (period if period > 1 else 0)


def season(times: Array, period: int) -> Array:
    result: Array = (np.rint(times) % period).astype(int)
    return result


def loadings(times: Array, elapsed: Array, period: int) -> Array:
    """How the rows at these times load on the walks of a state that is `elapsed` steps old."""
    result = np.zeros((len(times), state_size(period)))
    result[:, LEVEL], result[:, SLOPE] = 1, climb(elapsed, period)
    if period > 1:
        result[np.arange(len(times)), SEASON + season(times, period)] = 1
    return result


def decay(correlations: Array, first: Any, second: Any) -> Array:
    """The correlation of an AR(1) process between these times, for each ρ.

    A negative ρ is |ρ| with every other whole step turned over, which also serves times between the steps.
    """
    lags, odd = np.abs(first - second), (np.rint(first) % 2) != (np.rint(second) % 2)
    distinct, places = np.unique(np.where(odd, -lags, lags), return_inverse=True)  # a block repeats its lags
    rho = correlations[:, None]
    table = np.exp(np.log(np.maximum(np.abs(rho), 1e-300)) * np.abs(distinct))
    return np.where((rho < 0) & (distinct < 0), -table, table).take(places, axis=1)


def damping(period: int) -> float:
    """The rate at which the slope returns, for each step."""
    return _DAMPING / period


def climb(lags: Array, period: int) -> Array:
    """How far a slope of 1 moves the level in these times."""
    result: Array = -np.expm1(-damping(period) * lags) / damping(period)
    return result


def drift(lags: Array, period: int) -> tuple[Array, Array, Array]:
    """The variance that the slope's shocks give the level in these times, its covariance with the slope, and the slope's.

    They are those of an integrated Ornstein–Uhlenbeck process.
    """
    rate, moved = damping(period), climb(lags, period)
    return np.maximum(lags - moved - rate * moved**2 / 2, 0) / rate**2, moved**2 / 2, moved - rate * moved**2 / 2
