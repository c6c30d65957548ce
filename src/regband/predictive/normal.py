"""The textbook: estimate ± t(n − k)·√(V(ŷ) + s²/w)."""

from typing import Any

import numpy as np
from scipy.special import stdtr, stdtrit

from regband.arrays import Array
from regband.covariance.base import Sampling
from regband.frozen import frozen
from regband.predictive.base import Cases, Distribution, ErrorModel
from regband.predictive.training import Training


@frozen
class ScaledT(Distribution):
    scale: Array
    df: float

    def quantile(self, probability: Any) -> Array:
        result: Array = stdtrit(self.df, probability) * self.scale
        return result

    def below(self, values: Array) -> Array:
        with np.errstate(divide="ignore", invalid="ignore"):  # a perfect fit has no scale
            result: Array = stdtr(self.df, values / self.scale)
        return result


@frozen
class Normal(ErrorModel):
    variance: float
    df: float

    def at(self, cases: Cases, line_variance: Array) -> Distribution:
        return ScaledT(np.sqrt(line_variance + self.variance), self.df)

    def line_variance(self, line: Sampling) -> Array:
        return line.std_error**2

    def nodes(self) -> tuple[Array, Array]:
        scores = np.linspace(-7, 7, 29)  # the trapezoid rule is exact to rounding for a normal curve
        weights = np.exp(-(scores**2) / 2)
        return stdtr(self.df, scores), weights / weights.sum()


def learn(training: Training) -> Normal:
    return Normal(*training.variance)
