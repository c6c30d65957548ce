"""The default method for rows and clusters, exactly as docs/mathematics.md defines it.

It is the method of Hansen, "Jackknife standard errors for clustered regression", with two additions of our own: an
allowance for heavy tails, and a pooled variance at leverage 1. hc.py and clusters.py only feed it the rows.

Work in the coordinates of Q. A cluster is given by the principal axes of its block of Q: vectors q with the leverage
h = q'q. A row is a cluster with one axis. With power = 1 this is the jackknife; with ½ it is HC2 and CR2.
"""

from typing import Any

import numpy as np

from regband.arrays import Array, gram
from regband.covariance.adjusted import Adjusted
from regband.covariance.base import Along, Student
from regband.frozen import frozen, frozen_by_name, lazy

Rows = Any  # a working block, or a stack of them with one fit on each leading axis: see stacked.py
SINGULAR = 1 - 1e-7  # above this leverage, a residual is rounding error


def inflation(leverage: Array, power: float) -> Array:
    """(1 − h)^−power, and 0 where the leverage is 1."""
    if not np.count_nonzero(leverage >= SINGULAR):
        result: Array = np.reciprocal(1.0 - leverage) if power == 1 else (1.0 - leverage) ** -power
        return result
    return np.where(leverage < SINGULAR, np.maximum(1 - leverage, 1e-30) ** -power, 0)


# 1. The covariance is the sum of the outer products of the moves that the fit makes when a cluster is left out.


def row_moves(block: Rows, inflated: Array) -> Array:
    result: Array = block.q * (block.residuals * inflated)
    return result


def cluster_moves(axes: Array, leverage: Array, scores: Array, power: float) -> Array:
    """(I − Q'Q)^−power·Q'e for each cluster, from its axes as [cluster, axis, column]."""
    small = leverage < 1e-8
    factor = np.where(small, power, (inflation(leverage, power) - 1) / np.where(small, 1, leverage))
    result: Array = scores + np.einsum("ga,gak->gk", factor * np.einsum("gak,gk->ga", axes, scores), axes)
    return result


# 2. Under independent errors of equal variance, a contrast's variance estimate is a quadratic form in them.


@frozen
class Axes:
    """For a direction c, each axis has u = q'c/(1 − h)^power. With sums over the axes of cluster g, that form is

    K[g, g] = Σ u²(1 − h),    K[g, f] = −b_g'b_f,    b_g = Σ u·q.
    """

    vectors: Array  # one in each column, cluster by cluster
    leverage: Array
    starts: Array | None  # where each cluster's axes start; None for rows
    power: float

    @lazy
    def rest(self) -> Array:
        return 1.0 - self.leverage

    @lazy
    def inflation(self) -> Array:
        result: Array = self.rest**-self.power
        return result

    def by_cluster(self, values: Array) -> Array:
        return values if self.starts is None else np.add.reduceat(values, self.starts, axis=-1)

    def u(self, directions: Array) -> Array:
        result: Array = directions.mT @ self.vectors * self.inflation
        return result

    def b(self, u: Array) -> Array:
        """[direction, column, cluster]."""
        return self.by_cluster(u[..., None, :] * self.vectors[..., None, :, :])

    def diagonal(self, squared_u: Array) -> Array:
        return self.by_cluster(squared_u * self.rest)

    def trace_form(self) -> Array:
        """tr K = c'Fc."""
        return gram(self.vectors * (self.inflation * np.sqrt(self.rest)))

    @lazy
    def coupling(self) -> Array:
        """For rows: the squared entries of I less the hat matrix."""
        coupling: Array = self.vectors.T.dot(self.vectors.copy())  # with equal sides, half would be mirrored slowly
        coupling.ravel()[:: len(coupling) + 1] = self.rest
        coupling *= coupling
        return coupling

    def squares(self, directions: Array) -> Array:
        """‖K‖² for each direction."""
        u = self.u(directions)
        if self.starts is None:  # K[g, f] is then −u_g·u_f·q_g'q_f
            u *= u
            return np.asarray(np.vecdot(u.dot(self.coupling), u))
        b = self.b(u)
        form, own = b.mT @ b, range(b.shape[2])
        form[:, own, own] = self.diagonal(u * u)
        result: Array = np.einsum("cgf,cgf->c", form, form)
        return result


# 3. Its mean gives the bias, and its variance the degrees of freedom.


def fourth_powers(block: Rows, inflated: Array, variance: Any) -> Array:
    """Σ (e / s√(1 − h))⁴ and the rows that have a residual, then Σ (e / s√(1 − h))² and the same.

    In a working regression a large residual comes with a small weight and moves nothing, so rows count by their weight.
    """
    squares = block.residuals * block.residuals * inflated / (variance + (variance == 0))
    if block.means is None:
        rows = np.count_nonzero(inflated > 0.0, axis=-1 if inflated.ndim > 1 else None)
        return np.array([np.vecdot(squares, squares), rows, rows, rows])
    counts = block.roots**2 * (inflated > 0)
    squares *= counts
    return np.array([squares @ squares, counts @ counts, squares.sum(), counts.sum()])


def excess_kurtosis(fourth: Array) -> Any:
    if np.count_nonzero(fourth) < fourth.size:
        return 0.0
    return np.maximum(fourth[0] / fourth[1] * (fourth[3] / fourth[2]) ** 2 - 3, 0)


def with_tails(df: Array, kurtosis: Any) -> Array:
    """The df assume normal errors. A squared error with the excess kurtosis κ varies 1 + κ/2 times as much."""
    result: Array = np.maximum(df / (1 + kurtosis / 2), np.minimum(df, 2.0))
    return result


@frozen_by_name
class Sandwich(Adjusted):
    kurtosis: float = 0.0

    def student(self, along: Along, length: Array, squares: Array, terms: int = 1) -> Student:
        variance, trace = np.maximum(along(self.matrix), 0.0), along(self.trace_form)
        true, pooled = length, None
        if np.count_nonzero(unknown := (trace <= 1e-12 * length) | (squares <= 0.0)):
            trace, true = np.where(unknown, 1, trace), np.where(unknown, 1, length)
            squares = np.where(unknown, 1 / self.df, squares)
        df, bias = np.minimum(np.maximum(trace * trace / squares, 1.0), terms * self.df), trace / true
        if self.pooled is not None:
            pooled = self.pooled.affects(along, length)
            share = np.clip(along(self.pooled.matrix) / np.maximum(variance, 1e-300), 0, 1)
            mixed = 1 / (share / self.pooled.df + (1 - share) / df)  # both parts use the same residuals
            df, bias = np.where(pooled, mixed, df), np.where(pooled, 1, bias)
        # A wild row throws off one direction, which is only a share of a joint test.
        return Student(np.sqrt(variance), with_tails(df, self.kurtosis / terms**2), bias, pooled)
