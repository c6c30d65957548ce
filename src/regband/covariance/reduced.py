"""CR2, the bias-reduced sandwich of Bell and McCaffrey (2002), with its tests as R's clubSandwich gives them."""

from dataclasses import replace

import numpy as np

from regband.arrays import Array
from regband.covariance.base import Along, Joint, Student, wald
from regband.covariance.large.restricted import Restricted
from regband.covariance.large.squares import ShortCuts
from regband.covariance.large.stretched import Stretched
from regband.covariance.sandwich import Sandwich
from regband.errors import RegbandError
from regband.frozen import frozen_by_name


@frozen_by_name
class BiasReduced(Sandwich):
    def student(self, along: Along, length: Array, squares: Array, terms: int = 1) -> Student:
        return replace(super().student(along, length, squares, terms), bias=1.0)

    def test(self, basis: Array, values: Array) -> Joint:
        """HTZ (Pustejovsky and Tipton, 2018): Hotelling's T², with df that match the total variance of V."""
        count = len(values)
        if count == 1 or np.any(self.sampling(basis).pooled):
            return super().test(basis, values)
        if isinstance(self.squares, Restricted | Stretched):
            squares, directions = self.squares.whole, self.squares.padded(basis)
        elif isinstance(self.squares, ShortCuts):
            squares, directions = self.squares, basis
        else:
            raise RegbandError("A joint test under 'cr2' needs the rows, which a saved model does not hold.")
        stretch = self.squares.stretch if isinstance(self.squares, Stretched) else 1
        df = count * (count + 1) * stretch**2 / _total_variance(squares, directions)
        left = df - count + 1 if df > count - 1 else np.nan
        return Joint.of(wald(basis.T @ self.matrix @ basis, values) * left / df, count, left)


def _total_variance(squares: ShortCuts, basis: Array) -> float:
    """Σ (tr K[g, f])² + tr(K[g, f]²) over all pairs of clusters. K[g, f] has an entry for each pair of directions."""
    axes, total = squares.axes, 0.0
    if squares.light is not None:
        light = basis.T @ squares.light @ basis
        total += np.trace(light) ** 2 + (light**2).sum()
    if axes.vectors.size:
        u = axes.u(basis)
        b, w = axes.b(u), (u * u).sum(axis=0)
        total += (axes.diagonal(w) ** 2 - axes.by_cluster(w * axes.leverage) ** 2).sum()
        for own, row in zip(b, u):
            outer = own @ b.mT
            total += (outer * (outer + outer.mT)).sum()
            total += (axes.diagonal(row * u) ** 2 - np.einsum("mg,tmg->tg", own, b) ** 2).sum()
    return float(total)
