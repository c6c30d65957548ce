"""The model: an error is the sum of five independent parts. Time is in steps, and need not be whole.

They are white noise, an AR(1) process, a level that follows a random walk, a slope that wanders and slowly returns to
the formula's, and a random walk for each season. The state is the AR(1) part, the level, the slope and the seasons.
"""

from typing import Any

import numpy as np

from regband.arrays import Array

AR, LEVEL, SLOPE, SEASON, NOISE = range(5)  # positions among the variances, and but for the noise in the state too


def state_size(period: int) -> int:
    return SEASON + (period if period > 1 else 0)


def season(times: Array, period: int) -> Array:
    result: Array = (np.rint(times) % period).astype(int)
    return result


def loadings(times: Array, elapsed: Array, period: int, rate: float) -> Array:
    """How the rows at these times load on the walks of a state that is `elapsed` steps old."""
    result = np.zeros((len(times), state_size(period)))
    result[:, LEVEL], result[:, SLOPE] = 1, climb(elapsed, rate)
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
    result: Array = np.where((rho < 0) & (distinct < 0), -table, table).take(places, axis=1)
    return result


def damping(rows: int) -> float:
    """The rate at which the slope returns, for each step: it lasts about as long as the series has.

    That beat a slope that never returns on the series that chose the prior. Any slower, and `drift` loses its digits.
    """
    return max(1 / rows, 1e-5)


def climb(lags: Array, rate: float) -> Array:
    """How far a slope of 1 moves the level in these times."""
    result: Array = -np.expm1(-rate * lags) / rate
    return result


def drift(lags: Array, rate: float) -> tuple[Array, Array, Array]:
    """What the slope's shocks build up in these times: the level's variance, the covariance and the slope's variance.

    They are those of an integrated Ornstein–Uhlenbeck process.
    """
    moved = climb(lags, rate)
    return np.maximum(lags - moved - rate * moved**2 / 2, 0) / rate**2, moved**2 / 2, moved - rate * moved**2 / 2
