"""Is the variance constant? Two regressions of the squared residuals, each tested by n·R².

Koenker's form of the Breusch-Pagan test uses the terms. It misses a variance that is high at both ends, which harms
the textbook most, so White's test in a short form uses the leverage and the fitted value with its square.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import chdtrc

from regband import verdicts
from regband.arrays import Array, cross, gram
from regband.checks import base
from regband.checks.base import NO_NUMBERS, Assumption, Numbers, Setting, Verdict
from regband.covariance.sandwich import inflation
from regband.fitting.estimate import Estimate
from regband.fitting.working import Working

_MATTERS = 0.15  # the variation of the variance over the rows, relative to its mean


def _kernel(estimate: Estimate) -> Callable[[Working], tuple[Array, Array]]:
    variance, spread = estimate.variance, np.sqrt(estimate.total_squares / estimate.total_weight)

    def kernel(block: Working) -> tuple[Array, Array]:
        columns = np.empty((6, len(block)))
        columns[0], columns[1], columns[2] = block.residuals**2 / variance, 1, block.leverage
        np.square(np.divide(block.fitted, spread, out=columns[3]), out=columns[4])
        np.multiply(columns[0], inflation(block.leverage, 1), out=columns[5])
        if block.root_weights is not None:
            return gram(np.vstack([columns[1], block.unweighted_q, columns[0]])), gram(columns)
        return cross(block.q, columns[:2]), gram(columns)

    return kernel


def _test(products: Array) -> tuple[Numbers, float]:
    """From the cross-products of 1, the regressors and the squares: the test, and the size of the departure."""
    count = products[0, 0]
    means, lengths = products[0, 1:] / count, np.sqrt(products.diagonal()[1:]) + 1e-300
    centred = (products[1:, 1:] - count * np.outer(means, means)) / lengths / lengths[:, None]
    values, vectors = np.linalg.eigh(centred[:-1, :-1])
    real = values > 1e-11
    if not real.any() or centred[-1, -1] < 1e-11:
        return NO_NUMBERS, 0.0
    statistic = count * ((centred[-1, :-1] @ vectors[:, real]) ** 2 / values[real]).sum() / centred[-1, -1]
    size = np.sqrt(max(statistic - real.sum(), 0) * centred[-1, -1]) * lengths[-1] / count / means[-1]
    return (statistic, chdtrc(real.sum(), statistic)), size


def _bordered(along: Array, short: Array) -> Array:
    """With no weights the terms are orthonormal, so the pass needs only their products with the squares and with 1."""
    products = np.eye(len(along) + 2)
    products[1:-1, [-1, 0]], products[[-1, 0], 1:-1] = along, along.T
    products[[[-1], [0]], [-1, 0]] = short[:2, :2]
    return products


def _judge(setting: Setting, products: tuple[Array, Array]) -> tuple[Verdict, list[Numbers]]:
    terms, short = products
    weighted = setting.estimate.design.spec.weights
    tests = [_test(terms if weighted else _bordered(terms, short)), _test(short[1:, 1:])]
    numbers = [test for test, _ in tests]
    if np.isnan(numbers).all():
        return Verdict(verdicts.NOT_APPLICABLE, "There is no predictor for the variance to follow."), numbers
    sizes = [size for (_, p_value), size in tests if p_value < base.ALARM]
    if max(sizes, default=0) < _MATTERS:
        return setting.quiet("unequal variance", slight=bool(sizes)), numbers
    means, predictions = not setting.method.unequal_variance, not setting.errors.adapts
    if not (means or predictions):
        return Verdict(verdicts.HANDLED, "The variance is unequal, and the intervals in use allow for that."), numbers
    # The default method brings the default errors with it.
    fixes = ['method="robust"'] * means + ['errors="adaptive"'] * (predictions and not setting.method.textbook)
    advice = f"The variance is unequal, and these intervals assume that it is not. Use {' and '.join(fixes)}."
    return Verdict(verdicts.UNRELIABLE, advice, base.MEANS * means + base.PREDICTIONS * predictions), numbers


ASSUMPTION = Assumption(
    "constant variance", "unequal variance", ("breusch-pagan", "white"), _judge, _kernel, families=False
)
