"""The settings of the model that are tried.

A setting gives the variances of the parts up to a common factor, the autocorrelation, and the power of the series'
recent size that multiplies every shock.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from regband.arrays import Array
from regband.predictive.wander.parts import NOISE, SEASON, SLOPE

POWERS = np.array([0, 0.5, 1])

# The prior was chosen on 450 series of the M3 and Tourism competitions, which benchmarks/forecast.py leaves out.
_EXPONENTS = np.array([[-2, 0], [-5, 0.5], [-7, -0.5], [-5, -0.3], [-2, 0]])  # the range of each part's log₁₀ variance
_CORRELATIONS = [0, 0.1, 1], [-0.9, 0.2, 0.95]  # probabilities, and the quantiles of ρ at them
# A rank-1 lattice, built component by component for its evenness, with a multiplier for each variance, ρ and the power
_POINTS, _MULTIPLIERS = 59, [27, 18, 1, 12, 7, 8, 21]


@dataclass(frozen=True)
class Settings:
    """One in each row."""

    variances: Array  # of each part: in all for the noise and the AR(1), and of one step's shock for the walks
    correlations: Array
    powers: Array  # positions in POWERS

    def __len__(self) -> int:
        return len(self.powers)

    def __getitem__(self, which: Any) -> "Settings":
        return Settings(self.variances[which], self.correlations[which], self.powers[which])


@cache
def prior(period: int, sized: bool) -> Settings:
    """Settings of equal prior weight. Unless the series is `sized`, its shocks do not follow its size."""
    points = (np.outer(np.arange(_POINTS), _MULTIPLIERS) % _POINTS + 0.5) / _POINTS
    low, high = _EXPONENTS.T
    variances = 10 ** (low + (high - low) * points[:, :-2])
    variances[:, SLOPE] /= np.sqrt(period)
    variances[:, SEASON] *= (period > 1) / period
    return Settings(variances, np.interp(points[:, -2], *_CORRELATIONS), (points[:, -1] * 3).astype(int) * sized)


def bred(best: Settings, kept: int, count: int) -> Settings:
    """The first `kept` of these settings, and `count` more near the first few, by differential evolution."""
    logs = np.log(np.maximum(best.variances / best.variances.sum(axis=1, keepdims=True), 1e-30))
    points, each = np.column_stack([logs, np.arctanh(best.correlations)]), np.arange(count)
    parent, towards, away = np.array([each % 4, each * 5, each * 7 + 1 + each // 8]) % len(best)
    points = points[parent] + (points[towards] - points[away]) / 2
    variances = np.exp(points[:, :-1])
    variances /= variances.sum(axis=1, keepdims=True)
    variances[:, NOISE] = np.maximum(variances[:, NOISE], 1e-4)  # which keeps the filter well conditioned
    return Settings(
        np.concatenate([best.variances[:kept], variances]),
        np.concatenate([best.correlations[:kept], np.tanh(np.clip(points[:, -1], -4, 4))]),
        np.concatenate([best.powers[:kept], best.powers[towards]]),
    )
