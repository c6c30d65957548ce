"""Where most rows would have to be kept for the df, the coefficients alone get their errors and df in the pass."""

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


def _sums(shift: Array | None, variance: float, block: Working) -> tuple[Array, Array, Array, Largest]:
    """For each coefficient, its variance, tr K − c'c and a bound on ‖K‖². Then the fourth powers and top leverage.

    In place of q, the block holds each row's pull on the coefficients, (X'X)⁻¹x. That spares two matrix products.
    """
    leverage = column_dots(block.q, block.matrix[:-1])
    if block.root_weights is not None:
        leverage *= block.root_weights
    inflated, shares = sandwich.inflation(leverage, 1), block.q * block.q
    if shift is not None:
        shares[0] = (block.q[0] - np.dot(shift, block.q)) ** 2
    sums = np.array([np.dot(shares, (block.residuals * inflated) ** 2), np.dot(shares, inflated - 1)])
    shares *= shares
    squares = np.dot(shares, inflated**2 * inflated)
    return sums, squares, sandwich.fourth_powers(block, inflated, variance), Largest(leverage.max())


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
    (variance, excess), squares, fourth, largest = passes.scan(kernel, "Jackknife", basis=inverse)
    squares = squares / length**2
    bias, kurtosis = 1 + excess / length, sandwich.excess_kurtosis(fourth)
    rough = largest.value * (squares / bias**2).max() > light.SLACK / light.strictness(kurtosis)
    if largest.value >= sandwich.SINGULAR or (rough and not too_many):
        return None
    df = sandwich.with_tails((bias**2 / np.maximum(squares, 1e-300)).clip(1, estimate.df_resid), kurtosis)
    return Coefficients(Student(np.sqrt(variance), df, bias), hc.WITH_TAILS, ())
