"""What the bootstrap resamples: rows, or groups of rows, in the coordinates of Q.

Both answer the same questions for a whole batch of resamples, with matrix products. Arrays have one resample in
each row.
"""

from collections.abc import Callable

import numpy as np

from regband.arrays import Array, pair_positions, pair_products, slices
from regband.covariance.sandwich import inflation
from regband.frozen import frozen, lazy

TILE_VALUES = 2**17
PAIRED_COLUMNS = 64  # past this, the products of all pairs of columns would cost more than they save


@frozen
class RowUnits:
    q: Array  # one row of the data in each column
    residuals: Array

    def __len__(self) -> int:
        return len(self.residuals)

    @lazy
    def inflation(self) -> Array:
        return inflation((self.q**2).sum(axis=0), 1)

    @lazy
    def scores(self) -> Array:
        result: Array = (self.q * self.residuals).T
        return result

    @lazy
    def shifts(self) -> Array:
        """How the fit moves when each unit is left out."""
        result: Array = self.scores * self.inflation[:, None]
        return result

    def _tiles(self, batch: int) -> list[slice]:
        """Stretches of the rows, over which the work on a batch stays in the cache."""
        return slices(len(self), max(TILE_VALUES // max(batch, len(self.q) ** 2 // 4, 1), 512))

    def summed(self, weights: Array, vectors: Array) -> Array:
        return np.asarray(
            sum(np.dot(weights[:, some].astype(float), vectors[some]) for some in self._tiles(len(weights)))
        )

    def _products(self, batch: int, weights: Callable[[slice], Array]) -> Array:
        """Σ weight·qq', from the weights of each tile."""
        q, tiles = self.q, self._tiles(batch)
        if len(q) > PAIRED_COLUMNS:
            return np.asarray(sum(np.array([np.dot(q[:, s] * row, q[:, s].T) for row in weights(s)]) for s in tiles))
        pairs = np.asarray(sum(np.dot(weights(some), pair_products(q[:, some]).T) for some in tiles))
        return np.asarray(pairs.take(self._positions, axis=1) / np.where(np.eye(len(q)), 1, np.sqrt(2)))

    @lazy
    def _positions(self) -> Array:
        return pair_positions(len(self.q))

    def products(self, weights: Array) -> Array:
        return self._products(len(weights), lambda some: weights[:, some].astype(float))

    def wild_meat(self, signs: Array, moves: Array) -> Array:
        """The jackknife's Σ of outer products in each wild resample."""

        def squares(some: slice) -> Array:
            inflated = self.inflation[some]
            errors = np.dot(moves, self.q[:, some] * inflated)
            errors -= signs[:, some] * (self.residuals[some] * inflated**2)
            return np.asarray(np.square(errors, out=errors))

        return self._products(len(signs), squares)

    def pairs_meat(self, counts: Array, moves: Array) -> Array:
        return self._products(
            len(counts), lambda some: counts[:, some] * (self.residuals[some] - np.dot(moves, self.q[:, some])) ** 2
        )


@frozen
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

    @lazy
    def shifts(self) -> Array:
        return self.adjust(self.scores)

    @lazy
    def _wild(self) -> tuple[Array, Array]:
        return self.adjust(self.shifts), self.inverses @ self.blocks

    def summed(self, weights: Array, vectors: Array) -> Array:
        return np.asarray(np.dot(weights, vectors))

    def products(self, weights: Array) -> Array:
        return np.tensordot(weights, self.blocks, 1)

    def wild_meat(self, signs: Array, moves: Array) -> Array:
        shifts, blocks = self._wild
        scores = signs[..., None] * shifts - np.tensordot(moves, blocks, (1, 2))
        result: Array = scores.mT @ scores
        return result

    def pairs_meat(self, counts: Array, moves: Array) -> Array:
        scores = (self.scores - np.tensordot(moves, self.blocks, (1, 2))) * np.sqrt(counts, dtype=float)[..., None]
        result: Array = scores.mT @ scores
        return result
