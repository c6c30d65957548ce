"""From a fitted series to the settings that explain it, and what each says of the coefficients and the last state."""

from dataclasses import replace

import numpy as np

from regband.arrays import Array, triangle
from regband.errors import RegbandError
from regband.predictive.wander.forecast import Wander
from regband.predictive.wander.kalman import Filtered, History
from regband.predictive.wander.parts import SLOPE, damping
from regband.predictive.wander.search import search
from regband.predictive.wander.settings import prior

_SWINGING, _BRIEF, _CLEARLY = 0.02, 1.0, 3  # the slope's variance; its rate of return; a gain in the log likelihood


def learn(q: Array, residuals: Array, response: Array | None, roots: Array | None, steps: Array, period: int) -> Wander:
    """From the rows of Q and the residuals of a weighted least-squares fit, in the order of their `steps`.

    Shocks may grow with the unweighted `response`, if that is never negative. Pass None where they should not, as for
    a logarithm, whose zero is arbitrary. `roots` are those of the weights, and `period` is 1 without seasons.
    """
    k, count = q.shape
    if count <= k:
        raise RegbandError("A forecast needs more rows than the formula has coefficients.")
    sizes = _sizes(response, period)
    roots = np.ones(count) if roots is None else roots
    typical, unit = float(np.exp(np.log(roots).mean())), np.abs(residuals).max() or 1.0
    history = History(
        np.concatenate([q, residuals[None] / unit]),
        roots / typical,
        np.ones(count) if sizes is None else sizes,
        steps - float(steps[-1]),
        period,
        damping(count),
    )
    settings, fits = search(history, tried := prior(period, sizes is not None))
    if settings.variances[0, SLOPE] > _SWINGING:  # such a slope may be the rise of a cycle, which soon turns
        brief = replace(history, damping=_BRIEF)
        other = search(brief, replace(tried, variances=tried.variances * np.where(np.arange(5) == SLOPE, 30, 1)))
        if other[1].likelihood[0] > fits.likelihood[0] + _CLEARLY:
            history, (settings, fits) = brief, other
    weights = np.exp(fits.likelihood - fits.likelihood[0])
    weights /= weights.sum()
    means, root = _posterior(fits, weights)
    # Back from the filter's units, in which the largest residual and the typical weight are 1
    units = np.where(np.arange(len(root)) < k, unit, unit / typical)
    variances = settings.variances * (fits.variance * (unit / typical) ** 2)[:, None]
    means, root = means * units, root * units
    return Wander(
        int(period), history.damping, count - k, typical, weights, variances, settings.correlations, means, root
    )


def _sizes(response: Array | None, period: int) -> Array | None:
    """The mean of the cycle before each row, as a share of that of the last. A floor keeps a run of zeros in bounds."""
    if response is None or response.min() < 0 or not response.any():
        return None
    window = min(max(period, 2), len(response))
    means = np.convolve(response, np.full(window, 1 / window), "valid") + response.mean() / 50
    result: Array = np.concatenate([np.full(window, means[0]), means[:-1]]) / means[-1]
    return result


def _posterior(fits: Filtered, weights: Array) -> tuple[Array, Array]:
    """Each setting's mean of the coefficients' change and the state, and R, where R'R is their average covariance.

    The level and the trend are each far less certain than their sum, which only a root keeps to full precision.
    """
    inverse = np.linalg.inv(fits.products[:, :-1, :-1])
    count, k, _ = inverse.shape
    moved = np.concatenate([inverse, -inverse @ fits.state[:, :, :-1].mT], axis=2)
    means, size = (fits.products[:, -1:, :-1] @ moved)[:, 0], moved.shape[2]
    means[:, k:] += fits.state[:, :, -1]
    roots = np.zeros((count, size, size))
    roots[:, :k], roots[:, k:, k:] = moved, fits.root.mT
    roots *= np.sqrt(weights * fits.variance)[:, None, None]
    return means, triangle(roots.reshape(-1, size).T)
