"""The distribution of a sum or mean of errors, from its first three moments."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtrit

from regband.arrays import Array
from regband.predictive.base import Distribution


@dataclass(frozen=True)
class Skewed(Distribution):
    """A shifted lognormal with this mean, deviation and skewness, read at t in place of the normal score."""

    mean: Any
    deviation: Array
    skewness: Array
    df: Any

    def quantile(self, probability: Any) -> Array:
        variation = 2 * np.sinh(np.arcsinh(self.skewness / 2) / 3)  # solves v³ + 3v = skewness
        variation = np.where(np.abs(variation) < 1e-12, 1e-12, variation)
        bend = np.sign(variation) * np.sqrt(np.log1p(variation**2))
        exponent = np.minimum(bend * stdtrit(self.df, probability) - bend**2 / 2, 300)
        result: Array = self.mean + self.deviation * np.expm1(exponent) / variation
        return result


def combined(
    mean: Any, noise: Any, third: Any, noise_df: float, line: Any, line_df: Any, least_skew: Any = None
) -> Skewed:
    """Add the variance of the errors and that of the line. Both come from the same residuals, so 1/df averages."""
    variance = np.maximum(np.atleast_1d(noise + line), 1e-200)
    share = noise / variance
    skewness = third / variance**1.5
    skewness = skewness if least_skew is None else np.maximum(skewness, least_skew)
    return Skewed(mean, np.sqrt(variance), skewness, 1 / (share / noise_df + (1 - share) / line_df))
