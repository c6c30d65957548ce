"""‖K‖² of the sandwich by whichever route is cheapest, since its definition takes a matrix of clusters by clusters."""

from collections.abc import Iterator
from functools import reduce

import numpy as np

from regband.arrays import Array, column_dots, gram, pair_products, paired, quadratic, slices
from regband.covariance.large.quartic import WIDEST, WORK, Bound, Quartic, two_sided
from regband.covariance.sandwich import Axes
from regband.frozen import frozen, lazy

FEW_UNITS = 64  # up to this many clusters, and some multiple in rows, the definition itself is quickest
LARGE_CLUSTER = 2_000  # multiplications
_EXACT_WORK = 2**25  # multiplications for one contrast
_EXTREME = 0.9  # above this leverage, a cluster's own term is kept out of sums that it would swamp


def off_diagonal(b: Array, outer: Array) -> Array:
    """Σ (b_g'b_f)² over g ≠ f, from Σ b_g·b_g'."""
    own = column_dots(b, b)
    result: Array = (outer**2).sum(axis=(-2, -1)) - np.vecdot(own, own)
    return result


@frozen
class ShortCuts:
    axes: Axes
    slack: float  # the error allowed in 1/df
    light: Array | None = None  # the light rows or clusters add (c'Fc)²

    def __call__(self, directions: Array, length: Array, rows: int) -> Array:
        size, count = self.axes.vectors.shape
        pairs = size * (size + 1) // 2
        # The polynomial loses digits where leverage is close to 1. It is exact on small data, and so is used there
        # only when it pays; on large data it is used for any number of rows, so that this changes no result.
        pays = rows * count * size > pairs**2 * (count / 30 + pairs / 6) + 1e5 or (rows and self.slack and size <= 32)
        if count and pays and size <= WIDEST and self._largest < 1 - 1e-4:
            return self._quartic(directions, length, rows)
        squares = np.zeros(len(length)) if self.light is None else quadratic(self.light, directions) ** 2
        if self.axes.starts is None:
            few = count <= min(max(size**2, 4 * FEW_UNITS), 60 * FEW_UNITS)
            step = WORK // 4 // (count + 1) if few else max(WORK // 4 // count, size // 16)
        else:
            few = self._units <= FEW_UNITS and count * size <= WORK // 16
            step = WORK // (count * size + self._units**2 + 1) if few else max(WORK // 4 // count, size // 8)
        for some in slices(len(length) if count else 0, step):
            squares[some] += (self.axes.squares if few else self._many)(directions[:, some])
        return squares

    def summed(self, basis: Array) -> float:
        """Satterthwaite's variance of the sum: the squares of K[g, f], with an entry for each pair of directions."""
        axes, h = self.axes, self.axes.leverage
        total = 0.0 if self.light is None else ((basis.T @ self.light @ basis) ** 2).sum()
        if not axes.vectors.size:
            return float(total)
        u = axes.u(basis)
        if axes.starts is None:
            w = column_dots(u, u)
            outer, own, diagonal = gram(axes.vectors * np.sqrt(w)), ((w * h) ** 2).sum(), (axes.diagonal(w) ** 2).sum()
        else:
            outer = reduce(np.add, (gram(b.mT.reshape(-1, b.shape[1]).T) for _, b in self.each_b(u)))
            own, diagonal = (
                sum((gram(part.T) ** 2).sum() for part in np.split(u * np.sqrt(share), axes.starts[1:], axis=1))
                for share in (h, 1 - h)
            )
        return float(total + diagonal + max((outer**2).sum() - own, 0))

    def without_rows(self) -> Quartic | Bound:
        return self._quartic.without_rows() if len(self.axes.vectors) <= WIDEST else self.bound()

    def bound(self) -> Bound:
        axes = self.axes
        # ‖K‖² is at most the sum over the clusters of K[g, g]·Σ u², and no Σ u² passes c'c times this.
        w = np.maximum.reduceat(axes.inflation**2 * axes.leverage, self._starts) if self._units else axes.leverage
        each = np.repeat(w, np.diff(np.r_[self._starts, len(axes.leverage)]))
        form = gram(axes.vectors * (axes.inflation * np.sqrt(each * (1 - axes.leverage))))
        return Bound(form if self.light is None else form + self.light * np.linalg.eigvalsh(self.light)[-1])

    @lazy
    def _starts(self) -> Array:
        return np.arange(len(self.axes.leverage)) if self.axes.starts is None else self.axes.starts

    @property
    def _units(self) -> int:
        return len(self.axes.leverage if self.axes.starts is None else self.axes.starts)

    @lazy
    def _largest(self) -> float:
        return float(self.axes.leverage.max())

    def _many(self, directions: Array) -> Array:
        axes, u = self.axes, self.axes.u(directions)
        w, h = u * u, axes.leverage
        diagonal = axes.diagonal(w)
        squares: Array = np.einsum("ij,ij->i", diagonal, diagonal)
        matter, size = np.arange(len(u)), len(axes.vectors)
        work = self._units * size * min(self._units, size)
        costly = work > _EXACT_WORK * (1 if self.slack else 4)
        if costly or self.slack:
            # What lies off the diagonal is at most this, which is tiny for low leverage. Dummies attain the bound,
            # and they are what makes a design wide, so it stands in where the sum would cost too much.
            bound = np.einsum("ij,ij->i", axes.by_cluster(w), axes.by_cluster(w * (h * (1 - h))))
            if costly:
                result: Array = squares + np.asarray(bound)
                return result
            trace = np.maximum(diagonal.sum(axis=1), (directions**2).sum(axis=0))
            matter = np.flatnonzero(bound > self.slack * trace**2)
        for some, b in self.each_b(u[matter]):
            squares[matter[some]] += self._off_diagonal(b)
        return squares

    def each_b(self, u: Array) -> Iterator[tuple[slice, Array]]:
        """b for some directions at a time. A cluster of many axes gets a matrix product of its own."""
        axes, (size, count) = self.axes, self.axes.vectors.shape
        if axes.starts is None or size * count * min(len(u), 16) < LARGE_CLUSTER * self._units:
            yield from ((some, axes.b(u[some])) for some in slices(len(u), WORK // (size * count)))
            return
        for some in slices(len(u), 16 * WORK // (size * self._units)):
            b = np.empty((some.stop - some.start, self._units, size))
            for cluster, own in enumerate(map(slice, axes.starts, [*axes.starts[1:], count])):
                np.matmul(u[some, own], axes.vectors[:, own].T, out=b[:, cluster])
            yield some, b.mT

    @lazy
    def _extreme(self) -> Array:
        return self.axes.by_cluster(self.axes.leverage > _EXTREME) > 0

    def _off_diagonal(self, b: Array) -> Array:
        """Σ (b_g'b_f)² over g ≠ f. A k × k sum serves all but the clusters whose own term would swamp it."""
        extreme = self._extreme | (b.shape[2] <= b.shape[1])
        high, low = (b[..., extreme], b[..., ~extreme]) if extreme.any() else (b[..., :0], b)
        among = high.mT @ high * (1 - np.eye(high.shape[2]))
        result: Array = (among**2).sum(axis=(1, 2))
        if low.size:
            result += off_diagonal(low, outer := gram(low)) + 2 * (outer @ high * high).sum(axis=(1, 2))
        return result

    @lazy
    def _quartic(self) -> Quartic:
        (size, count), starts = self.axes.vectors.shape, self._starts
        pairs = size * (size + 1) // 2
        owner = np.searchsorted(starts, np.arange(count), side="right") - 1

        def parts(clusters: Array) -> tuple[Array, Array, Array]:
            """The forms of Σ K[g, g]² and of Σ (b'b)², and the map from cc' to Σ bb'."""
            axes, some = self.axes, np.flatnonzero(np.isin(owner, clusters))
            products, inflation, h = pair_products(axes.vectors[:, some]), axes.inflation[some], axes.leverage[some]
            begins = np.flatnonzero(np.diff(owner[some], prepend=-1))
            diagonal, own, crossed = (
                gram(products * factor if axes.starts is None else np.add.reduceat(products * factor, begins, axis=1))
                for factor in (inflation**2 * (1 - h), inflation**2 * h, inflation)
            )
            return two_sided(diagonal), two_sided(own), two_sided(crossed)

        extreme = self._extreme if count else np.zeros(0, bool)
        usual, sums = np.flatnonzero(~extreme), np.zeros((3, pairs, pairs))
        for some in slices(len(usual), 4 * WORK * len(starts) // max(count * pairs, 1)):
            sums += parts(usual[some])
        form, outer = sums[0] - sums[1] + gram(sums[2]), sums[2]
        for cluster in np.argwhere(extreme):
            diagonal, _, own = parts(cluster)
            form, outer = form + diagonal + own @ outer + outer @ own, outer + own
        if self.light is not None:
            form += two_sided(gram(paired(self.light[None]).T))
        return Quartic.of(form, self.slack)
