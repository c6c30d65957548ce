"""A quick jackknife test for a column that is added to the terms, which needs no new fit.

With u the unit vector of what the terms leave of the column, its estimate is u'e. The degrees of freedom are the
effective number of rows or groups behind u, less one, with the default's allowance for heavy tails.
"""

import numpy as np
from scipy.special import stdtr

from regband.arrays import Array, gram
from regband.covariance.sandwich import SINGULAR, with_tails
from regband.dependence import Dependence
from regband.fitting.working import Working

_FEWEST_STRETCHES = 12


def jackknifed(dependence: Dependence, rows: Working, added: Array) -> tuple[Array, Array]:
    """|t| and its p-value for each column in turn. They are orthogonal to the terms, and a series is in order."""
    q, residuals, starts = rows.q, rows.residuals, None
    if dependence.series:
        q, residuals, added = _whitened(rows, added, dependence.series.correlation)
        count = min(max(round(len(rows) ** 0.5), _FEWEST_STRETCHES), len(rows))
        starts = np.arange(count) * len(rows) // count
    elif cluster := dependence.passes.estimate.design.spec.cluster:
        order = np.argsort(rows.rows.values[cluster], kind="stable")
        q, residuals, added = q.take(order, axis=1), residuals[order], added[:, order]
        starts = np.flatnonzero(np.diff(rows.rows.values[cluster][order], prepend=-1))
    u = added / np.sqrt(np.vecdot(added, added) + 1e-300)[:, None]
    estimates = u @ residuals
    left = residuals - estimates[:, None] * u
    scores, shares, kurtosis = u * left, u * u, 0.0
    if starts is None:
        leverage, squares = rows.leverage, left[0] ** 2
        kurtosis = max(len(rows) * (squares @ squares) / (squares.sum() ** 2 + 1e-300) - 3, 0)
    else:  # a group's leverage is that along its own part of u
        scores, shares = np.add.reduceat(scores, starts, axis=1), np.add.reduceat(shares, starts, axis=1)
        leverage = np.array([(np.add.reduceat(q * each, starts, axis=1) ** 2).sum(axis=0) for each in u])
        leverage /= shares + 1e-300
    inflated = 1 / (1 - np.minimum(leverage + shares, SINGULAR))
    scores, shares = scores * inflated, shares * inflated
    df = np.maximum(shares.sum(axis=1) ** 2 / (np.vecdot(shares, shares) + 1e-300) - 1, 1)
    statistics = np.abs(estimates) / np.sqrt(np.vecdot(scores, scores) + 1e-300)
    alone = inflated.max(axis=1, where=shares > 1, initial=0) > 0.5 / (1 - SINGULAR)  # no residual is left to judge by
    return statistics, np.where(alone, 1, 2 * stdtr(with_tails(df, kurtosis), -statistics))


def _whitened(rows: Working, added: Array, correlation: float) -> tuple[Array, Array, Array]:
    """Prais and Winsten's transformation, so that stretches of time are nearly independent."""
    plain = np.vstack([rows.augmented, added])
    filtered = plain * np.sqrt(1 - correlation**2)
    filtered[:, 1:] = plain[:, 1:] - correlation * plain[:, :-1]
    terms, others = np.split(filtered, [len(rows.q)])
    q = np.linalg.inv(np.linalg.cholesky(gram(terms))) @ terms
    others -= others @ q.T @ q
    return q, others[0], others[1:]
