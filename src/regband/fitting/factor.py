"""Factorise the design as accurately as its conditioning calls for, and no more."""

from typing import NamedTuple

import numpy as np

from regband import limits
from regband.arrays import Array, triangle

# Cross-products lose about as many digits as the largest variance inflation factor has. On few rows, QR is
# cheap enough to be stricter.
_WELL_CONDITIONED = 1e4
_DEPENDENT = 1e-11  # a column with less than this share of its length outside the earlier ones is aliased
ROUNDING = 4e-15  # the relative error of numbers that were saved with 15 digits


class Factorisation(NamedTuple):
    """R of the kept columns followed by the response, and how each aliased column depends on the kept ones."""

    triangle: Array
    kept: Array
    aliases: dict[int, Array]
    exact: bool = False  # the residuals are rounding error
    inverse: Array | None = None  # R⁻ᵀ, where it is at hand and all columns are kept


def from_cross_products(products: Array, lengths: Array, offsets: Array, rows: int) -> Factorisation | None:
    """Cholesky's factor, or None where it would not be accurate. The response counts: a close fit cancels."""
    if np.count_nonzero(lengths > 1e-11 * offsets + 1 / limits.LARGEST) < len(lengths):
        return None
    try:
        upper = np.linalg.cholesky(products).T
    except np.linalg.LinAlgError:
        return None
    inverse = np.linalg.inv(upper)  # by back substitution, which like Cholesky's method needs no scaling
    scaled = inverse * lengths[:, None]
    if not max(np.vecdot(scaled, scaled).tolist()) <= _WELL_CONDITIONED / (1 if rows > 2_000 else 100):
        return None
    return Factorisation(upper, np.arange(len(products) - 1), {}, False, inverse.T[:-1, :-1].copy())


def from_triangle(full: Array, offsets: Array) -> Factorisation:
    """Drop, as R does, each column that the earlier ones explain. `offsets` are the lengths shifted away."""
    size = len(full)
    lengths = np.hypot.reduce(full, axis=0)
    noise = ROUNDING * (lengths + offsets)
    work, kept, aliases, exact = full.copy(), list[int](), {}, False
    for column in range(size):
        rank = len(kept)
        rest = work[rank : column + 1, column]
        outside = np.hypot.reduce(np.abs(rest))
        if outside <= 1e-6 * (lengths[column] + offsets[column]):
            from scipy.linalg import solve_triangular

            weights = solve_triangular(work[:rank, kept], work[:rank, column]) if rank else np.zeros(0)
            floor = noise[column] + np.abs(weights) @ noise[kept]
            if column == size - 1:
                exact = bool(outside <= floor)
            elif outside <= max(floor, _DEPENDENT * lengths[column]):
                matters = np.abs(weights) * lengths[kept] > 1e-8 * lengths[column]
                aliases[column] = np.zeros(size - 1)
                aliases[column][kept] = weights * matters
                continue
        if len(rest) > 1 and outside > 0:  # a Householder reflection closes the gap that dropped columns left
            mirror = rest / outside
            mirror[0] += np.copysign(1, mirror[0])
            later = work[rank : column + 1, column:]
            later -= np.outer(mirror / abs(mirror[0]), mirror @ later)
        kept.append(column)
    return Factorisation(np.triu(work[: len(kept), kept]), np.array(kept[:-1], int), aliases, exact)


def dropping(full: Array, offsets: Array, dropped: list[int]) -> Factorisation | None:
    """The same fit without these columns, or None if rounding leaves in doubt that the others explain them."""
    size = len(full) - 1
    order = np.array([*sorted(set(range(size)) - set(dropped)), *sorted(dropped), size])
    moved = from_triangle(triangle(full[:, order].T), offsets[order])
    aliases = {int(order[column]): weights[np.argsort(order[:-1])] for column, weights in moved.aliases.items()}
    return moved._replace(kept=order[moved.kept], aliases=aliases) if sorted(aliases) == sorted(dropped) else None


def precise_product(matrix: Array, vector: Array) -> tuple[Array, Array]:
    """matrix @ vector as an exact part and a small remainder, for entries of the matrix within ±1.

    The leading bits of both sides lie on a grid coarse enough that BLAS multiplies and adds them without rounding
    (Ozaki, Ogita, Oishi and Rump, 2012).
    """
    bits = (52 - len(vector).bit_length()) // 2
    unit = np.ldexp(1.0, np.frexp(np.abs(vector).max(initial=0))[1] - bits)
    coarse_vector = np.rint(vector / unit) * unit
    pivot = 1.5 * 2.0 ** (52 - bits)
    coarse = matrix + pivot
    coarse -= pivot
    exact, remainder = np.dot(coarse, coarse_vector), np.dot(coarse, vector - coarse_vector)
    return exact, remainder + np.dot(np.subtract(matrix, coarse, out=coarse), vector)
