"""The bootstrap's schemes. Each turns uniform numbers into choices, and those into the moves of the coefficients."""

from typing import NamedTuple

import numpy as np

from regband.arrays import Array, gram
from regband.covariance.bootstrap.units import GroupUnits, RowUnits
from regband.frozen import frozen, lazy

FEW_UNITS = 30  # below this, two signs give too few distinct resamples
_WEBB = np.sqrt([1.5, 1, 0.5, 0.5, 1, 1.5]) * [-1, -1, -1, 1, 1, 1]


class Draws(NamedTuple):
    moves: Array  # each resample's coefficients less the fit's
    covariances: Array | None  # each resample's own estimate, for studentizing


@frozen
class _OfUnits:
    units: RowUnits | GroupUnits

    @property
    def width(self) -> int:
        """The uniform numbers that one resample takes."""
        return len(self.units)


class Wild(_OfUnits):
    """Multiply each unit's leave-out residuals by a random sign, or by one of Webb's six weights."""

    @property
    def covariance(self) -> Array:
        """The estimate on the data that `draw` repeats on each resample."""
        return gram(self.units.shifts.T)

    def choose(self, uniform: Array) -> Array:
        if len(self.units) < FEW_UNITS:
            return _WEBB[(6 * uniform).astype(np.intp)]
        return np.asarray(2 * (uniform >= 0.5).view(np.int8) - 1)

    def draw(self, signs: Array, studentize: bool) -> Draws:
        moves = self.units.summed(signs, self.units.shifts)
        return Draws(moves, self.units.wild_meat(signs, moves) if studentize else None)


class Pairs(_OfUnits):
    """Draw whole units with replacement. A resample that cannot estimate every term is left out."""

    @property
    def covariance(self) -> Array:
        return gram(self.units.scores.T)

    def choose(self, uniform: Array) -> Array:
        """How often each unit is drawn."""
        batch, count = uniform.shape
        uniform *= count
        picks = uniform.astype(np.intp)
        picks += count * np.arange(batch)[:, None]
        return np.bincount(picks.ravel(), minlength=batch * count).reshape(batch, count).astype(np.uint16)

    def draw(self, counts: Array, studentize: bool) -> Draws:
        products = self.units.products(counts)
        # The small ridge lets Cholesky finish on a singular resample, which then shows a tiny pivot.
        pivots = np.linalg.cholesky(products + 1e-12 * np.eye(products.shape[1])).diagonal(axis1=1, axis2=2)
        if (doubtful := pivots.min(axis=1) < 0.05).any():
            doubtful[doubtful] = np.linalg.eigvalsh(products[doubtful])[:, 0] < 1e-9
            counts, products = counts[~doubtful], products[~doubtful]
        moves = np.linalg.solve(products, self.units.summed(counts, self.units.scores)[..., None])[..., 0]
        if not studentize:
            return Draws(moves, None)
        bread = np.linalg.inv(products)
        return Draws(moves, bread @ self.units.pairs_meat(counts, moves) @ bread)


@frozen
class Residual:
    """Draw residuals with replacement: singly, or under time in runs that wrap around the end."""

    rows: RowUnits
    stretches: tuple[GroupUnits, Array] | None = None  # under time, the groups and where each starts

    @property
    def run(self) -> int:
        return 1 if self.stretches is None else len(self.rows) // len(self.stretches[1])

    @property
    def width(self) -> int:
        return -(-len(self.rows) // self.run)

    @property
    def covariance(self) -> Array:
        result: Array = self._covariances(self.rows.residuals[None])[0]
        return result

    def _covariances(self, residuals: Array) -> Array:
        q = self.rows.q
        if self.stretches is None:
            result: Array = (residuals**2).sum(axis=1)[:, None, None] / (q.shape[1] - len(q)) * np.eye(len(q))
            return result
        groups, starts = self.stretches
        shifts = groups.adjust(np.add.reduceat(residuals[..., None] * q.T, starts, axis=1))
        result = shifts.mT @ shifts
        return result

    @lazy
    def _pool(self) -> Array:
        pool = (self.rows.residuals * np.sqrt(self.rows.inflation))[self.rows.inflation > 0]
        return np.asarray(pool - pool.mean())

    def choose(self, uniform: Array) -> Array:
        picks = (uniform * len(self._pool)).astype(np.intp)
        picks = picks if self.run == 1 else (picks[..., None] + np.arange(self.run)).reshape(len(uniform), -1)
        return np.asarray(self._pool.take(picks[:, : len(self.rows)], mode="wrap"))

    def draw(self, errors: Array, studentize: bool) -> Draws:
        moves = np.dot(errors, self.rows.q.T)
        return Draws(moves, self._covariances(errors - np.dot(moves, self.rows.q)) if studentize else None)
