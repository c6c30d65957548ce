"""From a fitted series to the settings that explain it, and what each says of the coefficients and the last state."""

import numpy as np

from regband.arrays import Array, gram, triangle
from regband.errors import RegbandError
from regband.predictive.wander.forecast import Wander
from regband.predictive.wander.kalman import Fits, History, generalised
from regband.predictive.wander.settings import Settings, bred, prior

_KEPT, _BRED, _FEWEST = 24, 32, 3  # settings
_NEGLIGIBLE = 10  # log likelihood below the best
FIRST_ROWS, AFFORDABLE_ROWS = 256, 8192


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
        np.asarray(steps - steps[-1], dtype=float),
        period,
    )
    settings, fits = _search(history, prior(period, sizes is not None))
    weights = np.exp(fits.likelihood - fits.likelihood[0])
    weights /= weights.sum()
    means, root = _posterior(fits, weights)
    # Back from the filter's units, in which the largest residual and the typical weight are 1
    units = np.where(np.arange(len(root)) < k, unit, unit / typical)
    variances = settings.variances * (fits.variance * (unit / typical) ** 2)[:, None]
    return Wander(int(period), count - k, typical, weights, variances, settings.correlations, means * units, root * units)


def _sizes(response: Array | None, period: int) -> Array | None:
    """The mean of the cycle before each row, as a share of that of the last. A floor keeps a run of zeros in bounds."""
    if response is None or response.min() < 0 or not response.any():
        return None
    window = min(max(period, 2), len(response))
    means = np.convolve(response, np.full(window, 1 / window), "valid") + response.mean() / 50
    result: Array = np.concatenate([np.full(window, means[0]), means[:-1]]) / means[-1]
    return result


def _search(history: History, settings: Settings) -> tuple[Settings, Fits]:
    """The likeliest settings, best first, with their fits to the whole series.

    A long series can tell settings apart that are closer than those of the prior. So these are tried on its latest
    rows, and the best are bred and tried on twice as many, until all rows are in. The number bred grows with the rows
    that are added, and the number tried falls as rows get dear, both one at a time, so that no length brings a jump.
    """
    rows = min(len(history), max(FIRST_ROWS, 4 * len(history.columns), 4 * history.period))
    while True:
        fits = generalised(_latest(history, rows), settings)
        best = np.argsort(-fits.likelihood)[:_KEPT]
        if rows == len(history):
            best = best[fits.likelihood[best] > fits.likelihood[best[0]] - _NEGLIGIBLE]
            return settings[best], Fits(*(each[best] for each in fits))
        before, rows = rows, min(2 * rows, len(history))
        share = min(AFFORDABLE_ROWS / rows, 1)
        kept = max(round(_KEPT * share), _FEWEST)
        settings = bred(settings[best], kept, round(_BRED * share * (rows / before - 1)))
        if kept == _FEWEST:
            rows = len(history)


def _latest(history: History, rows: int) -> History:
    """The last rows, fitted afresh on the combinations of the predictors that they can estimate."""
    if rows == len(history):
        return history
    q, residuals = history.columns[:-1, -rows:], history.columns[-1, -rows:]
    values, vectors = np.linalg.eigh(gram(q))
    seen = values > 1e-12 * values[-1]
    q = (vectors[:, seen] / np.sqrt(values[seen])).T @ q
    columns = np.concatenate([q, [residuals - q @ residuals @ q]])
    return History(columns, history.roots[-rows:], history.sizes[-rows:], history.times[-rows:], history.period)


def _posterior(fits: Fits, weights: Array) -> tuple[Array, Array]:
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
