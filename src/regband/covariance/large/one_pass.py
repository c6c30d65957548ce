"""Where most rows would have to be kept for the df, those of the coefficients alone are summed in the pass."""

from functools import partial

import numpy as np

from regband.arrays import Array, column_dots, gram
from regband.covariance import hc, sandwich
from regband.covariance.base import Coefficients, Student
from regband.covariance.large import light
from regband.engine.merge import Largest
from regband.fitting.passes import Passes
from regband.fitting.working import Working

_INFLATION = 1e6  # the largest VIF, at which (X'X)⁻¹ still gives the leverages ten digits
_RANGE = 1e50  # of a variance, whose square is taken


def _sums(shift: Array | None, variance: float, block: Working) -> tuple[Array, Array, Array, Array, Largest]:
    """The meat and the fourth powers; for each coefficient, tr K − c'c and an upper bound of ‖K‖²; the top leverage.

    In place of q, the block holds each row's pull on the coefficients, (X'X)⁻¹x. That spares a matrix product.
    """
    leverage = column_dots(block.q, block.matrix[:-1])
    if block.root_weights is not None:
        leverage *= block.root_weights
    inflated, shares = sandwich.inflation(leverage, 1), block.q * block.q
    if shift is not None:
        shares[0] = (block.q[0] - np.dot(shift, block.q)) ** 2
    excess = np.dot(shares, inflated - 1)
    shares *= shares
    squares = np.dot(shares, inflated**2 * inflated)
    del shares  # so that the moves take its place in the cache
    meat, fourth = gram(sandwich.row_moves(block, inflated)), sandwich.fourth_powers(block, inflated, variance)
    return meat, fourth, excess, squares, Largest(leverage.max())


def default_coefficients(passes: Passes) -> Coefficients | None:
    """None where this would not pay, or would be too rough."""
    estimate = passes.estimate
    too_many = light.memory_floor(estimate.nobs, estimate.nobs, estimate.rank) > light.LIGHT  # to keep them
    if estimate.effects:
        return None
    if estimate.nobs <= light.EXACT_UNITS or not (too_many or 0.6 * light.LIGHT < estimate.rank / estimate.nobs < 0.05):
        return None
    design, directions, inverse = estimate.design, estimate.coefficient_directions, gram(estimate.whitening.T)
    length = column_dots(directions, directions)
    length[length == 0] = 1
    inflation = (inverse.diagonal() * estimate.lengths[:-1] ** 2).max()
    if inflation > _INFLATION or max(length.max(), 1 / length.min()) > _RANGE:
        return None
    kernel = partial(_sums, design.shift[:-1] if design.spec.intercept else None, estimate.variance)
    pulls, fourth, excess, squares, largest = passes.scan(kernel, "Jackknife", basis=inverse)
    upper, kept = estimate.triangle[:-1, :-1], estimate.kept
    meat, squares = upper @ pulls[kept][:, kept] @ upper.T, squares / length**2
    bias, kurtosis = 1 + excess / length, sandwich.excess_kurtosis(fourth)
    rough = largest.value * (squares / bias**2).max() > light.SLACK / light.strictness(kurtosis)
    if largest.value >= sandwich.SINGULAR or (rough and not too_many):
        return None
    df = sandwich.with_tails((bias**2 / np.maximum(squares, 1e-300)).clip(1, estimate.df_resid), kurtosis)
    std_error = np.sqrt(np.maximum(column_dots(meat @ directions, directions), 0))
    return Coefficients(Student(std_error, df, bias), meat, hc.WITH_TAILS, ())
