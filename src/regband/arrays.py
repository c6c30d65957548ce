"""Array helpers that every layer shares."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

# Matrices hold one variable in each row and one observation in each column, so that a variable is contiguous.
Array: TypeAlias = NDArray[Any]
Whole: TypeAlias = NDArray[np.int64]  # a saved model must tell these two from other arrays
Flags: TypeAlias = NDArray[np.bool_]
FEW_PRODUCTS, _PIECE = 400, 512


def cross(left: Array, right: Array) -> Array:
    """Each row of one matrix times each row of another. On a few long rows, BLAS is far quicker in short pieces."""
    if not _in_pieces(left, right):
        return np.asarray(np.dot(left, right.T))  # it releases the GIL, which `@` holds when the result is small
    whole = left.shape[1] // _PIECE * _PIECE
    first, second = (side[:, :whole].reshape(len(side), -1, _PIECE).transpose(1, 0, 2) for side in (left, right))
    return np.asarray(np.add.reduce(first @ second.mT) + np.dot(left[:, whole:], right[:, whole:].T))


def _in_pieces(left: Array, right: Array) -> bool:
    few = left.shape[1] >= 8 * _PIECE and 1 < len(left) * len(right) <= FEW_PRODUCTS
    return few and left.flags.c_contiguous and right.flags.c_contiguous


def gram(matrix: Array) -> Array:
    """Cross-products of the rows."""
    products: Array
    if matrix.ndim > 2 or not _in_pieces(matrix, matrix):
        products = matrix.dot(matrix.T) if matrix.ndim == 2 else matrix @ matrix.mT
        return products
    products = np.empty((len(matrix),) * 2)
    products[:-1] = cross(matrix[:-1], matrix)  # with equal sides, NumPy would take BLAS's slower symmetric product
    products[-1, :-1], products[-1, -1] = products[:-1, -1], np.dot(matrix[-1], matrix[-1])
    return (products + products.T) / 2


def column_dots(left: Array, right: Array) -> Array:
    """The dot product of each column of one matrix with the same column of another."""
    few = left.size < _PIECE  # einsum is slow to start, and vecdot slow to cross long rows
    result: Array = np.vecdot(left.mT, right.mT) if few else np.einsum("...ij,...ij->...j", left, right)
    return result


def quadratic(form: Array, columns: Array) -> Array:
    """c'Fc for each column c."""
    return column_dots(form @ columns, columns)


def pair_products(matrix: Array) -> Array:
    """Products of all pairs of rows, scaled so that the dot product of two columns comes out squared."""
    size = len(matrix)
    products, start = np.empty((size * (size + 1) // 2, *matrix.shape[1:])), 0
    for i, row in enumerate(matrix):
        np.multiply(row, row, out=products[start])
        np.multiply(row * np.sqrt(2), matrix[i + 1 :], out=products[start + 1 : start + size - i])
        start += size - i
    return products


def pair_positions(size: int) -> Array:
    """A symmetric table of the row that each pair has in `pair_products`."""
    first, second = np.triu_indices(size)
    positions = np.zeros((size, size), int)
    positions[first, second] = positions[second, first] = np.arange(len(first))
    return positions


def paired(forms: Array) -> Array:
    """A stack of quadratic forms as rows, such that `paired(forms) @ pair_products(c)` is c'Fc."""
    first, second = np.triu_indices(forms.shape[1])
    result: Array = (forms[:, first, second] + forms[:, second, first]) * np.where(first == second, 0.5, np.sqrt(0.5))
    return result


def slices(count: int, size: int) -> list[slice]:
    """Cut `range(count)` into consecutive pieces of at most `size`."""
    size = max(size, 1)
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def triangle(matrix: Array) -> Array:
    """The square triangular factor R with R'R = gram(matrix), by Householder QR of cache-sized pieces."""
    size, count = matrix.shape
    piece = max(256, 8 * size)
    tall = matrix.T
    if count >= 2 * piece:
        whole = count // piece * piece
        stacked = np.asarray(np.linalg.qr(tall[:whole].reshape(-1, piece, size), mode="r"))
        tall = np.concatenate([stacked.reshape(-1, size), tall[whole:]])
    result = np.zeros((size, size))
    result[: min(size, len(tall))] = np.linalg.qr(tall, mode="r")
    return result


def roots(function: Callable[[Array, Array], Array], low: Array, high: Array, within: float = 1e-300) -> Array:
    """A root in each bracket. The function is given trial values and the positions of the brackets they are for."""
    from scipy.optimize.elementwise import find_root

    if not len(low):
        return low
    with np.errstate(all="ignore"):
        found = find_root(
            lambda x, which: function(x, which.astype(int)), (low, high), args=(np.arange(len(low)),),
            tolerances={"xrtol": 1e-12, "xatol": within}, maxiter=200,
        )  # fmt: skip
    # Rounding can put a root that lies on the edge of its bracket just outside.
    edge = np.where(np.abs(found.f_bracket[0]) < np.abs(found.f_bracket[1]), *found.bracket)
    result: Array = np.where(np.isnan(found.x), edge, found.x)
    return result
