"""Bootstrap prediction: a resampled error of the line plus a resampled residual."""

from typing import Any

import numpy as np

from regband.arrays import Array
from regband.covariance.bootstrap.intervals import order_statistic, position, require_resamples
from regband.frozen import frozen
from regband.predictive.base import Cases, Distribution, ErrorModel
from regband.predictive.training import Training

RESAMPLES = 4_999  # enough for 99.9%


@frozen
class Drawn(Distribution):
    ordered: Array

    def quantile(self, probability: Any) -> Array:
        return order_statistic(self.ordered, probability)

    def bounds(self, tail: float) -> tuple[Array, Array]:
        require_resamples(RESAMPLES, tail, "Use another errors model for it.")
        return super().bounds(tail)

    def below(self, values: Array) -> Array:
        return position(self.ordered, values)


@frozen
class Resampling(ErrorModel):
    moves: Array
    errors: Array
    df: float

    @property
    def block_rows(self) -> int:
        return 100

    def at(self, cases: Cases, line_variance: Array) -> Distribution:
        # The draws give the line's error its shape, and the fit's method gives it its size.
        variance = ((np.atleast_2d(np.cov(self.moves.T)) @ cases.directions) * cases.directions).sum(axis=0)
        scale = np.sqrt(np.divide(line_variance, variance, out=np.zeros(len(cases)), where=variance > 0))
        draws = np.dot(-(cases.directions * scale).T, self.moves.T) + self.errors
        draws.sort(axis=1)
        return Drawn(draws)


def learn(training: Training) -> Resampling:
    residuals = training.residuals
    pool = np.sort(residuals.errors - residuals.errors.mean())
    balanced = pool[((np.arange(RESAMPLES) + 0.5) / RESAMPLES * len(pool)).astype(int)]  # each about equally often
    moves = training.wild_moves
    return Resampling(moves[np.arange(RESAMPLES) % len(moves)], balanced, residuals.df)
