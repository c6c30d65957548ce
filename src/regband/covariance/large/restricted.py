"""‖K‖² for directions among the terms, where Q has further columns for absorbed effects."""

import numpy as np

from regband.arrays import Array, gram, paired
from regband.covariance.adjusted import Squares
from regband.covariance.large.quartic import WIDEST, Bound, Quartic, two_sided
from regband.covariance.large.squares import ShortCuts
from regband.frozen import frozen, lazy


@frozen
class Restricted:
    whole: ShortCuts
    rank: int  # of the terms, whose columns come first

    @classmethod
    def of(cls, whole: Squares, rank: int) -> "Restricted":
        assert isinstance(whole, ShortCuts)
        return cls(whole, rank)

    def padded(self, directions: Array) -> Array:
        return np.pad(directions, ((0, len(self.whole.axes.vectors) - self.rank), (0, 0)))

    def __call__(self, directions: Array, length: Array, rows: int) -> Array:
        if rows > 8 * self.rank**2 and self.rank <= WIDEST and self.whole.axes.leverage.max(initial=0) < 1 - 1e-4:
            return self._quartic(directions, length, rows)
        return self.whole(self.padded(directions), length, 0)

    def summed(self, basis: Array) -> float:
        return self.whole.summed(self.padded(basis))

    def without_rows(self) -> Quartic | Bound:
        if self.rank <= WIDEST:
            return self._quartic.without_rows()
        return Bound(self.whole.bound().form[: self.rank, : self.rank])

    @lazy
    def _quartic(self) -> Quartic:
        """Σ K[g, g]² + ‖Σ bb'‖² − Σ (b'b)², where b = Bc for each cluster."""
        axes, light, rank = self.whole.axes, self.whole.light, self.rank
        form = np.zeros((rank * (rank + 1) // 2,) * 2)
        if light is not None:
            form += two_sided(gram(paired(light[None, :rank, :rank]).T))
        if not axes.vectors.size:
            return Quartic.of(form, self.whole.slack)
        u = axes.u(self.padded(np.eye(rank)))
        for sign, share in ((1, 1 - axes.leverage), (-1, axes.leverage)):
            forms = np.array([axes.by_cluster(u * (row * share)) for row in u])
            form += sign * two_sided(gram(paired(forms.transpose(2, 0, 1)).T))
        by_direction = [each for _, some in self.whole.each_b(u) for each in some]
        b = np.stack(by_direction, axis=1)  # [column, direction, cluster]
        for column in b:
            form += gram(paired(np.dot(b.reshape(-1, b.shape[2]), column.T).reshape(-1, rank, rank)).T)
        return Quartic.of(form, self.whole.slack)
