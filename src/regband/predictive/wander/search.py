"""Which settings to average over.

A long series tells settings apart that lie closer than those of the prior. So these are tried on its latest rows. Then
the rows are doubled, and the best setting is improved by a step of Fisher scoring, until all rows are in. The step and
the number of new settings grow with the rows that are added, so that no length brings a jump.
"""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from regband.arrays import Array, gram
from regband.predictive.wander.kalman import Filtered, History, generalised, standardised
from regband.predictive.wander.settings import Settings, lattice

FIRST_ROWS, AFFORDABLE_ROWS = 128, 8192  # past the second, fewer settings are tried, by when few have any weight
_SCORED_ROWS = 65_536
_KEPT, _NEW, _FEWEST = 24, 16, 2  # settings
_NEGLIGIBLE = 10  # log likelihood below the best
_STRIDES = np.array([1, 2, 0.5, 0.25])  # multiples of the step
_REACH = np.array([2, 2, 2, 2, 2, 0.5])  # about how far each coordinate may move where the likelihood is flat
_NUDGE = 1e-3


def search(history: History, prior: Settings) -> tuple[Settings, Filtered]:
    """The likeliest settings, best first, with their fits to the whole series."""
    rows = min(len(history), max(FIRST_ROWS, 4 * len(history.columns), 4 * history.period))
    settings, latest = prior, _latest(history, rows)
    while True:
        fits = generalised(latest, settings)
        best = np.argsort(-fits.likelihood)[:_KEPT]
        if rows == len(history):
            best = best[fits.likelihood[best] > fits.likelihood[best[0]] - _NEGLIGIBLE]
            return settings[best], Filtered(*(each[best] for each in fits))
        before, rows = rows, len(history) if rows >= _SCORED_ROWS else min(2 * rows, len(history))
        growth, share = min(rows / before - 1, 1), min(AFFORDABLE_ROWS / rows, 1)
        kept, count = round(max((_KEPT - _NEW * growth) * share, _FEWEST)), round(max(_NEW * share, _FEWEST) * growth)
        latest, leader = _latest(history, rows), settings[best[:1]]
        settings = settings[best[:kept]]
        if count:
            scored = latest if rows <= _SCORED_ROWS else _latest(history, _SCORED_ROWS)
            new = leader.moved(growth * _moves(scored, leader)[:count])
            new.powers[len(_STRIDES) :: 2] = prior.powers[len(_STRIDES) : count : 2]
            settings = settings.joined(new)


def _moves(history: History, leader: Settings) -> Array:
    """Multiples of the scoring step, and then points about its end that are spread as its uncertainty is.

    The information is the cross-product of the derivatives of the standardised errors, as in Gauss–Newton.
    """
    likelihood, errors = standardised(history, leader.moved(_NUDGE * np.eye(len(_REACH) + 1, len(_REACH), -1)))
    information = gram((errors[1:] - errors[0]) / _NUDGE) + np.diag(_REACH**-2.0)
    covariance = np.linalg.inv(information)
    step = covariance @ (likelihood[1:] - likelihood[0]) / _NUDGE
    step /= max(np.abs(step / _REACH).max() / 2, 1)
    scores = ndtri(lattice()[5::4, : len(_REACH)])
    return np.concatenate([np.outer(_STRIDES, step), step + scores @ np.linalg.cholesky(covariance).T])


def _latest(history: History, rows: int) -> History:
    """The last rows, fitted afresh on the combinations of the predictors that they can estimate."""
    if rows == len(history):
        return history
    q, residuals = history.columns[:-1, -rows:], history.columns[-1, -rows:]
    values, vectors = np.linalg.eigh(gram(q))
    seen = values > 1e-12 * values[-1]
    q = (vectors[:, seen] / np.sqrt(values[seen])).T @ q
    columns = np.concatenate([q, [residuals - q @ residuals @ q]])
    roots, sizes, times = history.roots[-rows:], history.sizes[-rows:], history.times[-rows:]
    return replace(history, columns=columns, roots=roots, sizes=sizes, times=times)
