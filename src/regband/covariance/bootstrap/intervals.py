"""Intervals from bootstrap draws: studentized, percentile and BCa (Davison and Hinkley, 1997)."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from regband.arrays import Array, pair_products, paired, slices
from regband.covariance.base import Covariance, Joint, Sampling, Student, wald
from regband.covariance.bootstrap.schemes import Draws
from regband.errors import RegbandError
from regband.frozen import frozen, frozen_by_name, lazy

_MORE = "Ask for more with --resamples (in Python, rb.Bootstrap(resamples=...))."


def require_resamples(count: int, probability: float, fix: str = _MORE) -> None:
    """A bound must have some resamples beyond it."""
    needed = math.ceil(2.5 / min(probability, 1 - probability) - 1 - 1e-6)
    if count < needed:
        raise RegbandError(f"{count:,} resamples are too few for this level, which needs at least {needed:,}. {fix}")


def order_statistic(ordered: Array, probability: Any) -> Array:
    """The (B + 1)p-th smallest of each sorted row, interpolated."""
    count = ordered.shape[1]
    place = np.clip(np.broadcast_to(probability, len(ordered)) * (count + 1) - 1, 0, count - 1)
    below, rows = np.minimum(place.astype(int), count - 2), np.arange(len(ordered))
    result: Array = ordered[rows, below] + (place - below) * (ordered[rows, below + 1] - ordered[rows, below])
    return result


def position(ordered: Array, value: Array) -> Array:
    """The inverse of `order_statistic`."""
    count, rows = ordered.shape[1], np.arange(len(ordered))
    below = np.clip((ordered < value[:, None]).sum(axis=1) - 1, 0, count - 2)
    gap = ordered[rows, below + 1] - ordered[rows, below]
    step = np.divide(value - ordered[rows, below], gap, out=np.zeros(len(gap)), where=gap > 0)
    result: Array = (below + 1 + np.clip(step, 0, 1)) / (count + 1)
    return result


@frozen
class Empirical:
    std_error: Array
    student: Student  # the default's distribution, which also serves contrasts that lean on one unit alone
    offsets: Array  # sorted, one contrast in each row
    median_bias: Any = 0.0  # BCa's two constants
    acceleration: Any = 0.0

    def offset(self, probability: float) -> Array:
        require_resamples(self.offsets.shape[1], probability)
        z = self.median_bias + ndtri(probability)
        adjusted = ndtr(self.median_bias + z / np.maximum(1 - self.acceleration * z, 1e-9))
        return self._or_pooled(order_statistic(self.offsets, adjusted), self.student.offset(probability))

    def statistic(self, estimate: Array) -> Array:
        return Student(self.std_error, np.nan).statistic(estimate)

    def tails(self, estimate: Array) -> tuple[Array, Array]:
        z = ndtri(position(self.offsets, -estimate)) - self.median_bias
        z = np.where(self.std_error > 0, z / np.maximum(1 + self.acceleration * z, 1e-9) - self.median_bias, np.nan)
        above, below = self.student.tails(estimate)
        return self._or_pooled(ndtr(z), above), self._or_pooled(ndtr(-z), below)

    def _or_pooled(self, resampled: Array, pooled: Array) -> Array:
        return resampled if self.student.pooled is None else np.where(self.student.pooled, pooled, resampled)


@frozen_by_name
class Resampled(Covariance):
    default: Covariance
    draws: Draws
    studentizer: Array  # the estimate on the data that each resample repeats
    influence: Array | None  # of each unit, for BCa

    @lazy
    def _forms(self) -> Array:
        assert self.draws.covariances is not None
        return paired(self.draws.covariances).T

    @property
    def block_rows(self) -> int:
        return max(2**19 // len(self.draws.moves), 8)

    def sampling(self, directions: Array, rows: int = 0) -> Empirical:
        student = self.default.sampling(directions, rows).student
        offsets = np.dot(directions.T, self.draws.moves.T)
        constants = []
        if self.draws.covariances is not None:
            products = pair_products(directions).T
            own = np.maximum(products @ paired(self.studentizer[None]).T, 0)
            offsets *= -np.sqrt(own / np.maximum(np.dot(products, self._forms), 1e-24 * own + 1e-300))
        elif self.influence is not None:
            squares, cubes = np.zeros((2, len(offsets)))
            for some in slices(len(self.influence), 2**20 // len(offsets)):
                values = np.dot(self.influence[some], directions)
                squares, cubes = squares + (values**2).sum(axis=0), cubes + (values**2 * values).sum(axis=0)
            below = np.clip((offsets < 0).sum(axis=1), 0.5, offsets.shape[1] - 0.5) / offsets.shape[1]
            constants = [ndtri(below), cubes / (6 * np.maximum(squares, 1e-200) ** 1.5)]
        offsets.sort(axis=1)
        return Empirical(self.std_error(directions), student, offsets, *constants)

    def test(self, basis: Array, values: Array) -> Joint:
        if np.any(self.default.sampling(basis).student.pooled):
            return self.default.test(basis, values)
        statistic = wald(basis.T @ self.matrix @ basis, values)
        return Joint(statistic, len(values), np.nan, 1 - position(self._walds(basis), np.array([statistic]))[0])

    def band(self, line: Sampling, level: float) -> Array:
        if self.default.pooled is not None or self.absorbed:
            return replace(self.default, absorbed=self.absorbed).band(line.student, level)
        require_resamples(len(self.draws.moves), level)
        return np.full(len(line.std_error), np.sqrt(len(self.matrix) * order_statistic(self._whole, level)[0]))

    def without_rows(self) -> Covariance:
        raise RegbandError(
            "A bootstrap cannot be saved: its draws are sums of the rows, from which the rows can be worked out. "
            'Fit with method="robust" to save the model.'
        )

    @lazy
    def _whole(self) -> Array:
        return self._walds(np.eye(len(self.matrix)))

    def _walds(self, basis: Array) -> Array:
        """Sorted, in one row. Studentized draws give the distribution of the statistic under their own covariance."""
        moves, own = self.draws.moves @ basis, basis.T @ self.matrix @ basis
        each, scale = own[None], 1.0
        if self.draws.covariances is not None:
            each = basis.T @ self.draws.covariances @ basis
            scale = np.trace(np.linalg.pinv(own) @ basis.T @ self.studentizer @ basis) / len(own)
        walds = (moves[:, None] @ np.linalg.pinv(each, hermitian=True) @ moves[..., None]).ravel()
        return np.sort(walds * scale / len(own))[None]
