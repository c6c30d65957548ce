"""Jackknife+ (Barber, Candès, Ramdas and Tibshirani, 2021), without refits.

Leaving out row i gives the residual r = e/(1 − h), and moves the prediction at x by −x'(X'X)⁻¹xᵢ·r. The bounds are
order statistics of those predictions ± |r|. One-sided bounds and probabilities use the signed residuals.
"""

import math
from typing import Any

import numpy as np

from regband.arrays import Array
from regband.errors import RegbandError, percent
from regband.frozen import frozen
from regband.predictive.base import Cases, Distribution, ErrorModel
from regband.predictive.training import Training


@frozen
class PlusMinus(Distribution):
    predictions: Array  # new rows by left-out rows, as offsets from the line
    residuals: Array

    def _rank(self, miss: float) -> int:
        count = len(self.residuals)
        rank = math.floor(miss * (count + 1) + 1e-9)
        if rank < 1:
            raise RegbandError(
                f"Jackknife+ needs at least {math.ceil(1 / miss - 1 - 1e-9):,} rows for a level of "
                f"{percent(1 - miss)}, "
                f"and has {count:,}. Lower the level, or use errors='adaptive'."
            )
        return rank

    def quantile(self, probability: Any) -> Array:
        rank = self._rank(min(probability, 1 - probability))
        return _smallest(self.predictions + self.residuals, rank - 1 if probability < 0.5 else -rank)

    def bounds(self, tail: float) -> tuple[Array, Array]:
        rank, sizes = self._rank(2 * tail), np.abs(self.residuals)
        return _smallest(self.predictions - sizes, rank - 1), _smallest(self.predictions + sizes, -rank)

    def below(self, values: Array) -> Array:
        result: Array = ((self.predictions + self.residuals < values[:, None]).sum(axis=1) + 0.5) / (
            len(self.residuals) + 1
        )
        return result


def _smallest(values: Array, place: int) -> Array:
    values.partition(place, axis=1)
    return values[:, place].copy()


@frozen
class JackknifePlus(ErrorModel):
    moves: Array
    residuals: Array
    df: float

    @property
    def block_rows(self) -> int:
        return max(2**17 // len(self.residuals), 16)

    def at(self, cases: Cases, line_variance: Array) -> Distribution:
        return PlusMinus(np.dot((cases.directions * cases.roots).T, self.moves), self.residuals)

    def nodes(self) -> tuple[Array, Array]:
        raise RegbandError(
            "Jackknife+ speaks of one new row at a time, and not of sums, means or shares. Use errors='adaptive'."
        )


def learn(training: Training) -> JackknifePlus:
    training.require_exchangeable("Jackknife+")
    rows = training.residuals
    left_out = rows.values[rows.usable] / (1 - rows.leverage[rows.usable])
    return JackknifePlus(-rows.rows.q[:, rows.usable] * left_out, left_out, rows.df)
