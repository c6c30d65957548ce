"""The bias and df of a jackknife variance (Hansen, "Jackknife standard errors for clustered regression").

A cluster is given by the principal axes of its block of Q: vectors q with leverage h = q'q. A row is a cluster with
one axis. For a direction c, each axis has u = q'c/(1 − h)^power, and under independent errors of equal variance
the estimate is a quadratic form with the matrix

    K[g, g] = Σ u²(1 − h),    K[g, f] = −b_g'b_f,    b_g = Σ u·q,    the sums running over the axes of g.

Then bias = tr K / c'c and df = (tr K)² / ‖K‖².
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from regband.arrays import Array, gram, pair_positions, pair_products, paired, quadratic, slices

_WORK = 2**19  # values in one temporary array
_EXACT_WORK = 2**25  # multiplications for one contrast
_EXTREME = 0.9  # above this leverage, a cluster's own term is kept out of sums that it would swamp
SLACK = 3e-4  # the error allowed in 1/df on large data; it moves a 95% half-width by 0.04%


@dataclass(frozen=True)
class Moments:
    axes: Array  # one in each column, cluster by cluster
    leverage: Array
    starts: Array | None  # where each cluster's axes start; None for rows
    power: float
    exact: bool

    @cached_property
    def _inflation(self) -> Array:
        result: Array = (1 - self.leverage) ** -self.power
        return result

    @cached_property
    def trace_form(self) -> Array:
        """tr K = c'Fc."""
        return gram(self.axes * (self._inflation * np.sqrt(1 - self.leverage)))

    def squares(self, directions: Array, length: Array, rows: int) -> Array:
        """‖K‖² for each direction, whose c'c is `length`."""
        size, count = self.axes.shape
        if not count or not len(length):
            return np.zeros(len(length))
        pairs = size * (size + 1) // 2
        # The quartic form loses digits where leverage is close to 1. It is exact on small data, and so is used there
        # only when it pays; on large data it is used for any number of rows, so that this changes no result.
        pays = rows * count * size > pairs**2 * (count / 30 + pairs / 6) + 1e5 or (
            rows and not self.exact and size <= 32
        )
        if not (pays and size <= 64 and self._largest < 1 - 1e-4):
            return np.concatenate(
                [
                    self._direct(directions[:, some])
                    for some in slices(len(length), max(_WORK // 4 // count, size // 16))
                ]
            )
        form, values, forms = self._quartic
        result: Array = length * quadratic(form, directions)
        if len(values) <= 3:
            for value, each in zip(values, forms):
                result += value * quadratic(each, directions) ** 2
        else:
            vectors = paired(forms)
            for some in slices(len(length), max(_WORK // pairs, 512)):
                result[some] += values @ (vectors @ pair_products(directions[:, some])) ** 2
        return result

    @cached_property
    def _largest(self) -> float:
        return float(self.leverage.max())

    def _by_cluster(self, values: Array, axis: int = -1) -> Array:
        return values if self.starts is None else np.add.reduceat(values, self.starts, axis=axis)

    def _direct(self, directions: Array) -> Array:
        u = np.dot(directions.T, self.axes) * self._inflation
        w, h = u * u, self.leverage
        diagonal = self._by_cluster(w * (1 - h))
        squares: Array = np.einsum("ij,ij->i", diagonal, diagonal)
        matter, (size, count) = np.arange(len(u)), self.axes.shape
        coupled = self.starts is None and count <= min(max(size**2, 300), 4_000)
        groups = diagonal.shape[1]
        costly = not coupled and groups * size * min(groups, size) > _EXACT_WORK * (4 if self.exact else 1)
        if costly or not self.exact:
            # What lies off the diagonal is at most this, which is tiny for low leverage. Dummies attain the bound,
            # and they are what makes a design wide, so it stands in where the sum would cost too much.
            bound = np.einsum("ij,ij->i", self._by_cluster(w), self._by_cluster(w * (h * (1 - h))))
            if costly:
                result: Array = squares + np.asarray(bound)
                return result
            matter = np.flatnonzero(bound > SLACK * np.maximum(diagonal.sum(axis=1), (directions**2).sum(axis=0)) ** 2)
        if coupled and len(matter):
            squares[matter] += np.einsum("ij,ij->i", np.dot(w[matter], self._coupling), w[matter])
        else:
            for some in slices(len(matter), _WORK // self.axes.size):
                squares[matter[some]] += self._off_diagonal(u[matter[some]])
        return squares

    @cached_property
    def _coupling(self) -> Array:
        """For few rows: the squared entries of the hat matrix off its diagonal."""
        coupling = gram(self.axes.T) ** 2
        np.fill_diagonal(coupling, 0)
        return coupling

    def _off_diagonal(self, u: Array) -> Array:
        """Σ (b_g'b_f)² over g ≠ f. A k × k sum serves all but the clusters whose own term would swamp it."""
        b = self._by_cluster(u[:, None, :] * self.axes)
        extreme = (self._by_cluster(self.leverage > _EXTREME) > 0) | (b.shape[2] <= b.shape[1])
        high, low = (b[..., extreme], b[..., ~extreme]) if extreme.any() else (b[..., :0], b)
        among = high.mT @ high * (1 - np.eye(high.shape[2]))
        result: Array = (among**2).sum(axis=(1, 2))
        if low.size:
            outer = low @ low.mT
            own = np.einsum("ckg,ckg->cg", low, low)
            result += (outer**2).sum(axis=(1, 2)) - (own**2).sum(axis=1) + 2 * (outer @ high * high).sum(axis=(1, 2))
        return result

    @cached_property
    def _quartic(self) -> tuple[Array, Array, Array]:
        """‖K‖² as a quadratic form in the products c_i·c_j, whose cost does not grow with the data.

        On large data nearly all of it is c'c·c'Fc. Of the rest, only eigenvalues beyond the slack are kept.
        """
        size, count = self.axes.shape
        first, second = np.triu_indices(size)
        pairs, weight, pair = len(first), np.where(first == second, 1, np.sqrt(2)), pair_positions(size)
        starts = np.arange(count) if self.starts is None else self.starts
        owner = np.searchsorted(starts, np.arange(count), side="right") - 1

        def parts(clusters: Array) -> tuple[Array, Array, Array]:
            """The forms of Σ K[g, g]² and of Σ (b'b)², and the map from cc' to Σ bb'."""
            axes = np.flatnonzero(np.isin(owner, clusters))
            products, inflation, h = pair_products(self.axes[:, axes]), self._inflation[axes], self.leverage[axes]
            begins = np.flatnonzero(np.diff(owner[axes], prepend=-1))
            diagonal, own, crossed = (
                gram(products * factor if self.starts is None else np.add.reduceat(products * factor, begins, axis=1))
                for factor in (inflation**2 * (1 - h), inflation**2 * h, inflation)
            )
            crossed /= weight * weight[:, None]  # with b = Ac, it holds Σ A[i, m]·A[j, n]
            i, j = first[:, None], second[:, None]
            outer = crossed[pair[i, first], pair[j, second]] + crossed[pair[i, second], pair[j, first]]
            return diagonal, own, outer * weight * weight[:, None] / 2

        extreme = self._by_cluster(self.leverage > _EXTREME) > 0
        usual, sums = np.flatnonzero(~extreme), np.zeros((3, pairs, pairs))
        for some in slices(len(usual), 4 * _WORK * len(starts) // (count * pairs)):
            sums += parts(usual[some])
        form, outer = sums[0] - sums[1] + gram(sums[2]), sums[2]
        for cluster in np.argwhere(extreme):
            diagonal, _, own = parts(cluster)
            form, outer = form + diagonal + own @ outer + outer @ own, outer + own
        unit = (first == second) / np.sqrt(size)  # its product with the pairs is c'c/√k
        level = 0.0 if self.exact else (np.trace(form) - unit @ form @ unit) / max(pairs - 1, 1)
        form -= level * np.eye(pairs)  # the pairs have the squared length (c'c)²
        mixed = form @ unit - unit * (unit @ form @ unit) / 2
        values, vectors = np.linalg.eigh(form - np.outer(unit, mixed) - np.outer(mixed, unit))
        kept = np.abs(values) > (0 if self.exact else SLACK)
        return (
            level * np.eye(size) + (2 * mixed / weight)[pair] / np.sqrt(size),
            values[kept],
            (vectors.T[kept] / weight)[:, pair],
        )
