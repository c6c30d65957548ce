"""Many small least-squares fits at once, with one on each leading axis and rows of zeros to make their sizes agree.

The formulas are those of one fit, in sandwich.py. A fit that needs more care than they give is left to be made alone.
"""

from typing import Any, NamedTuple

import numpy as np

from regband.arrays import Array, Flags, column_dots, gram
from regband.covariance import sandwich
from regband.covariance.base import Student, each
from regband.covariance.large.squares import off_diagonal
from regband.covariance.sandwich import Axes, Sandwich

WIDEST = 24  # coefficients, past which one fit is enough work to hide Python's overhead
_RIDGE, _INFLATION = 1e-14, 1e5  # so that every factor exists, and one that is kept has nine digits


class _Rows(NamedTuple):
    q: Array  # [fit, column, row]
    residuals: Array  # [fit, 1, row]
    means: None = None


class Stack(NamedTuple):
    """[fit, coefficient], but for the first."""

    plain: Flags  # which fits these numbers are right for
    estimate: Array
    std_error: Array
    df: Array
    bias: Array


def solve_stack(matrix: Array, weights: Array, intercept: bool, textbook: bool, tails: bool) -> Stack:
    """From [fit, column, row], with the response last, and weights as [fit, 1, row] that are 0 for the padding."""
    count, size = np.count_nonzero(weights, axis=-1), matrix.shape[1] - 1
    shift = matrix @ weights.mT / weights.sum(axis=-1, keepdims=True) * intercept
    shift[:, 0] = 0
    matrix -= shift
    matrix *= np.sqrt(weights)
    products = gram(matrix)
    lengths = np.sqrt(products.diagonal(axis1=1, axis2=2))[..., None]
    plain = ((lengths > 1e-7 * np.abs(shift) * lengths[:, :1] + 1e-50) & (lengths < 1e50)).all(axis=(1, 2))
    scaled = np.where(plain[:, None, None], products / lengths / lengths.mT, 0)
    scaled[:, range(size + 1), range(size + 1)] = 1 + _RIDGE * (size + 1)
    inverse = np.linalg.inv(np.linalg.cholesky(scaled))
    plain &= (column_dots(inverse, inverse) < _INFLATION).all(axis=1) & (count[:, 0] > size)
    inverse /= lengths.mT
    inverse[:, -1] /= inverse[:, -1, -1:]  # its rows now give those of Q, and the residuals
    estimate, directions = -inverse[:, -1, :-1], inverse[:, :-1, :-1].copy()
    if intercept:
        estimate[:, 0] += shift[:, -1, 0] - np.vecdot(estimate, shift[:, :-1, 0])
        directions[:, :, :1] -= directions @ shift[:, :-1]
    projected = inverse @ matrix
    rows, df = _Rows(projected[:, :-1], projected[:, -1:]), np.maximum(count - size, 1)
    variance, length = np.vecdot(rows.residuals, rows.residuals) / df, column_dots(directions, directions)
    if textbook:
        return Stack(plain, estimate, np.sqrt(variance * length), df + 0 * length, 1 + 0 * length)
    leverage = column_dots(rows.q, rows.q)[:, None]
    plain &= leverage.max(axis=(1, 2)) < 0.99
    for array in (projected, leverage):
        array[~plain] = 0
    student = _jackknife(rows, Axes(rows.q, leverage, None, 1), weights > 0, variance, df, directions, tails)
    return Stack(plain, estimate, student.std_error, student.df, student.bias)


def _jackknife(
    rows: _Rows, axes: Axes, real: Flags, variance: Array, df: Any, directions: Array, tails: bool
) -> Student:
    inflated = axes.inflation * real
    fourth = sandwich.fourth_powers(rows, inflated, variance[..., None])
    kurtosis = sandwich.excess_kurtosis(np.where(fourth > 0, fourth, 1)) * tails
    u = axes.u(directions)
    diagonal = axes.diagonal(u * u)
    covariance = Sandwich(
        matrix=gram(sandwich.row_moves(rows, inflated)), df=df, description="", trace_form=axes.trace_form(),
        squares=None, kurtosis=kurtosis,  # type: ignore[arg-type]
    )  # fmt: skip
    squares = np.vecdot(diagonal, diagonal) + off_diagonal(b := axes.b(u), gram(b))
    return covariance.student(each(directions), column_dots(directions, directions), squares)
