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


def _sums(directions: Array, variance: float, block: Working) -> tuple[Array, Array, Array, Array, Largest]:
    """The meat and the fourth powers; for each direction, tr K − 1 and an upper bound of ‖K‖²; the top leverage."""
    inflated, shares = sandwich.inflation(block.leverage, 1), directions.T @ block.q
    shares *= shares
    excess = shares @ (inflated - 1)
    shares *= shares
    squares = shares @ (inflated**2 * inflated)
    del shares  # so that the moves take its place in the cache
    meat, fourth = gram(sandwich.row_moves(block, inflated)), sandwich.fourth_powers(block, inflated, variance)
    return meat, fourth, excess, squares, Largest(block.leverage.max())


def default_coefficients(passes: Passes) -> Coefficients | None:
    """None where this would not pay, or would be too rough."""
    estimate = passes.estimate
    too_many = light.memory_floor(estimate.nobs, estimate.nobs, estimate.rank) > light.LIGHT  # to keep them
    if estimate.effects:
        return None
    if estimate.nobs <= light.EXACT_UNITS or not (too_many or 0.6 * light.LIGHT < estimate.rank / estimate.nobs < 0.05):
        return None
    directions = estimate.coefficient_directions
    scaled = directions / np.maximum(np.sqrt(column_dots(directions, directions)), 1e-300)
    meat, fourth, excess, squares, largest = passes.scan(partial(_sums, scaled, estimate.variance), "Jackknife")
    bias, kurtosis = 1 + excess, sandwich.excess_kurtosis(fourth)
    rough = largest.value * (squares / bias**2).max() > light.SLACK / light.strictness(kurtosis)
    if largest.value >= sandwich.SINGULAR or (rough and not too_many):
        return None
    df = sandwich.with_tails(np.clip(bias**2 / np.maximum(squares, 1e-300), 1, estimate.df_resid), kurtosis)
    std_error = np.sqrt(np.maximum(column_dots(meat @ directions, directions), 0))
    return Coefficients(Student(std_error, df, bias), meat, hc.WITH_TAILS, ())
