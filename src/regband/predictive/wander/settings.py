"""The settings of the model that are tried.

A setting gives the variances of the parts up to a common factor, the autocorrelation, and the power of the series'
recent size that multiplies every shock.
"""

from functools import cache
from typing import Any

import numpy as np

from regband.arrays import Array
from regband.frozen import frozen
from regband.predictive.wander.parts import AR, NOISE, SEASON, SLOPE

POWERS = np.array([0, 0.5, 1])

# The prior was chosen on 450 series of the M3 and Tourism competitions, which benchmarks/forecast.py leaves out.
_EXPONENTS = np.array([[-2, 0], [-5, 0.5], [-7, -0.5], [-5, -0.3], [-2, 0]])  # the range of each part's log₁₀ variance
_CORRELATIONS = [0, 0.1, 1], [-0.9, 0.2, 0.95]  # probabilities, and the quantiles of ρ at them
_ALTERNATING = 3  # the AR(1) part's variance where ρ < 0. Those settings are too few to spend any on a faint one.
# A rank-1 lattice, built component by component for its evenness, with a multiplier for each variance, ρ and the power
_POINTS, _MULTIPLIERS = 59, [27, 18, 1, 12, 7, 8, 21]


@frozen
class Settings:
    """One in each row."""

    variances: Array  # of each part: in all for the noise and the AR(1), and of one step's shock for the walks
    correlations: Array
    powers: Array  # positions in POWERS

    def __len__(self) -> int:
        return len(self.powers)

    def __getitem__(self, which: Any) -> "Settings":
        return Settings(self.variances[which], self.correlations[which], self.powers[which])

    def joined(self, other: "Settings") -> "Settings":
        return Settings(*(np.concatenate(both) for both in zip(vars(self).values(), vars(other).values())))

    def moved(self, moves: Array) -> "Settings":
        """A single setting, after each of these changes to its log variances and to arctanh ρ."""
        variances = self.variances * np.exp(moves[:, :-1])
        variances /= variances.sum(axis=1, keepdims=True)
        variances[:, NOISE] = np.maximum(variances[:, NOISE], 1e-6)  # which keeps the filter well conditioned
        correlations = np.tanh(np.clip(np.arctanh(self.correlations) + moves[:, -1], -4, 4))
        return Settings(variances, correlations, self.powers.repeat(len(moves)))


def lattice() -> Array:
    """Points spread evenly over the unit cube, one in each row."""
    return (np.outer(np.arange(_POINTS), _MULTIPLIERS) % _POINTS + 0.5) / _POINTS


@cache
def prior(period: int, sized: bool) -> Settings:
    """Settings of equal prior weight. Unless the series is `sized`, its shocks do not follow its size."""
    points = lattice()
    low, high = _EXPONENTS.T
    variances = 10 ** (low + (high - low) * points[:, :-2])
    variances[:, SLOPE] /= np.sqrt(period)
    variances[:, SEASON] *= (period > 1) / period
    correlations = np.interp(points[:, -2], *_CORRELATIONS)
    variances[correlations < 0, AR] = _ALTERNATING
    return Settings(variances, correlations, (points[:, -1] * 3).astype(int) * sized)
