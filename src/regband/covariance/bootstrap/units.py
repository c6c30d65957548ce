"""What the bootstrap resamples: rows, or groups of rows, in the coordinates of Q.

Both answer the same questions for a whole batch of resamples, with matrix products. Arrays have one resample in
each row.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from regband.arrays import Array, pair_positions, pair_products
from regband.covariance.sandwich import inflation

_PAIR_VALUES = 2**24


@dataclass(frozen=True)
class RowUnits:
    q: Array  # one row of the data in each column
    residuals: Array

    def __len__(self) -> int:
        return len(self.residuals)

    @cached_property
    def inflation(self) -> Array:
        return inflation((self.q**2).sum(axis=0), 1)

    @cached_property
    def scores(self) -> Array:
        result: Array = (self.q * self.residuals).T
        return result

    @cached_property
    def shifts(self) -> Array:
        """How the fit moves when each unit is left out."""
        result: Array = self.scores * self.inflation[:, None]
        return result

    @cached_property
    def _pairs(self) -> tuple[Array, Array]:
        first, second = np.triu_indices(len(self.q))
        return pair_products(self.q).T / np.where(first == second, 1, np.sqrt(2)), pair_positions(len(self.q))

    def products(self, weights: Array) -> Array:
        """Σ weight·qq'."""
        if self.q.size * len(self.q) > 2 * _PAIR_VALUES:
            return np.array([np.dot(self.q * row, self.q.T) for row in weights])
        pairs, position = self._pairs
        result: Array = np.dot(weights, pairs).take(position, axis=1)
        return result

    def wild_meat(self, signs: Array, moves: Array) -> Array:
        """The jackknife's Σ of outer products in each wild resample."""
        return self.products(
            ((signs * (self.residuals * self.inflation) - np.dot(moves, self.q)) * self.inflation) ** 2
        )

    def pairs_meat(self, counts: Array, moves: Array) -> Array:
        return self.products(counts * (self.residuals - np.dot(moves, self.q)) ** 2)


@dataclass(frozen=True)
class GroupUnits:
    """Clusters, or stretches of time (MacKinnon, Nielsen and Webb, 2023)."""

    blocks: Array  # Q'Q of each group
    scores: Array  # Q'e
    inverses: Array  # (I − Q'Q)⁻¹

    @classmethod
    def of(cls, blocks: Array, scores: Array) -> "GroupUnits":
        leverage, vectors = np.linalg.eigh(blocks)
        return cls(blocks, scores, vectors * inflation(leverage, 1)[:, None] @ vectors.mT)

    def __len__(self) -> int:
        return len(self.scores)

    def adjust(self, scores: Array) -> Array:
        result: Array = np.einsum("gij,...gj->...gi", self.inverses, scores)
        return result

    @cached_property
    def shifts(self) -> Array:
        return self.adjust(self.scores)

    @cached_property
    def _wild(self) -> tuple[Array, Array]:
        return self.adjust(self.shifts), self.inverses @ self.blocks

    def products(self, weights: Array) -> Array:
        return np.tensordot(weights, self.blocks, 1)

    def wild_meat(self, signs: Array, moves: Array) -> Array:
        shifts, blocks = self._wild
        scores = signs[..., None] * shifts - np.tensordot(moves, blocks, (1, 2))
        result: Array = scores.mT @ scores
        return result

    def pairs_meat(self, counts: Array, moves: Array) -> Array:
        scores = (self.scores - np.tensordot(moves, self.blocks, (1, 2))) * np.sqrt(counts)[..., None]
        result: Array = scores.mT @ scores
        return result
