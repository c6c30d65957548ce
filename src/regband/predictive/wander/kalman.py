"""Generalised least squares under many settings at once, by a Kalman filter that takes a block of rows at a time.

The rows of a block and the state at its end have a joint covariance in closed form, whatever the gaps. One Cholesky
factor of it whitens the rows and updates the state. The predictors are filtered beside the residuals, which gives
their coefficients a flat prior.
"""

from typing import NamedTuple

import numpy as np

from regband.arrays import Array, slices
from regband.frozen import frozen
from regband.predictive.wander import parts
from regband.predictive.wander.parts import AR, LEVEL, NOISE, SEASON, SLOPE
from regband.predictive.wander.settings import POWERS, Settings

RUN_IN = 100  # steps of the random walks before the first row, which matter only if the formula lacks their terms
_JITTER = 1e-13  # of each variance, so that a factor exists even where the noise is below the rounding of the rest
_FLOATS = 4_000_000  # in one stack of matrices


@frozen
class History:
    columns: Array  # the predictors and then the residuals, both weighted
    roots: Array  # of the weights, which divide the noise and the AR(1) part but not the walks
    sizes: Array  # of the series just before each row
    times: Array  # in steps, with the last row at 0
    period: int
    damping: float

    def __len__(self) -> int:
        return len(self.times)


class Filtered(NamedTuple):
    """One for each setting."""

    likelihood: Array  # restricted, on the log scale
    variance: Array  # the common factor of the setting's variances
    products: Array  # the lower Cholesky factor of the cross-products of the whitened columns
    state: Array  # its mean at the last row, if each column in turn were the errors
    root: Array  # the lower Cholesky factor of the state's covariance, before the common factor


def generalised(history: History, settings: Settings) -> Filtered:
    rows, most = _batch(history, settings)
    found = [_filter(history, settings[some], rows) for some in slices(len(settings), most)]
    return found[0] if len(found) == 1 else Filtered(*map(np.concatenate, zip(*found)))


def standardised(history: History, settings: Settings) -> tuple[Array, Array]:
    """The likelihood of each of a few settings, and its errors of prediction one row ahead over their deviations."""
    whitened: list[Array] = []
    fits = _filter(history, settings, _batch(history, settings)[0], whitened)
    combination = np.linalg.inv(fits.products)[:, -1:] * np.sqrt(len(history))
    return fits.likelihood, np.concatenate([(combination @ each)[:, 0] for each in whitened], axis=1)


def _batch(history: History, settings: Settings) -> tuple[int, int]:
    """Rows and settings to take at a time. They change only the speed: longer blocks trade calls for arithmetic."""
    others = len(history.columns) + parts.state_size(history.period)
    blocks = -(-len(history) // max(32, others, min(512 // len(settings), 64)))
    rows = -(-len(history) // blocks)
    return rows, _FLOATS // (rows + others) ** 2


def _filter(history: History, settings: Settings, rows: int, kept: list[Array] | None = None) -> Filtered:
    count, width, size = len(settings), len(history.columns), parts.state_size(history.period)
    start = np.full(size, float(RUN_IN))
    start[AR], start[SLOPE] = 1, 1 / (2 * history.damping)  # both are stationary
    root = np.sqrt(start * settings.variances[:, None, np.minimum(np.arange(size), SEASON)]) * np.eye(size)
    state, products, log_root = np.zeros((count, size, width)), np.zeros((count, width, width)), np.zeros(count)
    blocks, powers = _Blocks(history, settings), POWERS[settings.powers]

    for block in slices(len(history), rows):
        loads, covariance, columns = blocks.at(block, root)
        seen, both, expected = columns.shape[2], loads.shape[1], loads @ state
        # NumPy has no stacked triangular solve, but the factor of [[V, ·], [Y', huge]] holds (L⁻¹Y)' below that of V.
        joint = np.zeros((count, both + width, both + width))
        joint[:, :both, :both], joint[:, both:, :seen] = covariance, columns - expected[:, :seen].mT
        _diagonals(joint)[:, both:] = 1e200
        factor = _cholesky(joint)
        whitened = factor[:, both:, :seen]
        if kept is not None:
            kept.append(whitened.copy())
        products += whitened @ whitened.mT
        log_root += np.log(factor.diagonal(0, 1, 2)[:, :seen]).sum(axis=1)
        state = expected[:, seen:] + factor[:, seen:both, :seen] @ whitened.mT
        root = factor[:, seen:both, seen:both]

    products[:, -1, -1] += 1e-200  # the residuals of an exact series are all 0
    products, df = _cholesky(products), len(history) - width + 1
    pivots = products.diagonal(0, 1, 2)
    log_root += powers * np.log(history.sizes).sum() + np.log(pivots[:, :-1]).sum(axis=1)
    return Filtered(-log_root - df * np.log(pivots[:, -1]), pivots[:, -1] ** 2 / df, products, state, root.copy())


class _Blocks:
    """Each row is divided by the size of its noise, which leaves the noise and the AR(1) part stationary."""

    def __init__(self, history: History, settings: Settings) -> None:
        self.history, self.settings = history, settings
        self.powers, self.power = np.unique(POWERS[settings.powers], return_inverse=True)
        chosen = self.power[:, None] == np.arange(len(self.powers))
        self.walking = (chosen[:, :, None] * settings.variances[:, None, LEVEL:NOISE]).reshape(len(settings), -1)

    def at(self, block: slice, root: Array) -> tuple[Array, Array, Array]:
        """For the rows and then the new state: their loadings on the old state, their covariance, and the columns."""
        history, variances, rate = self.history, self.settings.variances, self.history.damping
        times, before = history.times[block], history.times[max(block.start - 1, 0)]
        elapsed, seen, sizes = times - before, len(times), history.sizes[block] ** self.powers[:, None]
        loads = np.concatenate([parts.loadings(times, elapsed, history.period, rate), np.eye(root.shape[1])])
        loads[seen + LEVEL, SLOPE] = loads[seen - 1, SLOPE]
        loads[seen + SLOPE, SLOPE] = np.exp(-rate * elapsed[-1])
        scales = np.ones((len(sizes), len(loads)))
        scales[:, :seen] = history.roots[block] / sizes
        walks = _walks(loads, elapsed, sizes, rate) * (scales[:, :, None] * scales[:, None])[:, None]
        covariance = (self.walking @ walks.reshape(-1, len(loads) ** 2)).reshape(-1, len(loads), len(loads))

        # The AR(1) part has its stationary covariance, less what the old state is known to have taken of it.
        ends = np.concatenate([times, times[-1:], [before]])
        fading = parts.decay(self.settings.correlations, ends[:, None], ends[:-1])
        loads, old = scales[self.power, :, None] * loads, root @ root.mT
        loads[:, : seen + 1, AR] = fading[:, -1]
        old[:, AR, AR] -= variances[:, AR]
        covariance += loads @ (old @ loads.mT)
        covariance[:, : seen + 1, : seen + 1] += variances[:, AR, None, None] * fading[:, :-1]
        _diagonals(covariance)[:, :seen] += variances[:, NOISE, None]
        return loads, covariance, (history.columns[:, block] / sizes[:, None])[self.power]


def _walks(loads: Array, elapsed: Array, sizes: Array, rate: float) -> Array:
    """The covariance that the shocks within a block give to its rows and the new state, for each power and walk."""
    gaps = elapsed - np.concatenate([[0], elapsed[:-1]])
    lags = elapsed.take(np.arange(len(loads)), mode="clip")[:, None] - elapsed
    # How each of them moves with what the level and the slope gained in the gap before each row
    felt, levels, seasons = lags >= 0, loads[:, LEVEL, None], loads[:, SEASON:]
    level = felt * levels
    slope = parts.climb(level * lags, rate)
    slope[len(elapsed) + SLOPE] = np.exp(-rate * lags[-1])
    level, slope, felt = level * sizes[:, None], slope * sizes[:, None], felt * sizes[:, None]
    of_level, of_both, of_slope = parts.drift(gaps, rate)
    bent = (level * of_level + slope * of_both) @ level.mT + (level * of_both + slope * of_slope) @ slope.mT
    walked = felt * gaps @ felt.mT
    return np.stack([levels * levels.T * walked, bent, seasons @ seasons.T * walked], axis=1)


def _diagonals(matrices: Array) -> Array:
    """A view that can be written to."""
    result: Array = np.einsum("sii->si", matrices)
    return result


def _cholesky(matrices: Array) -> Array:
    _diagonals(matrices)[:] *= 1 + _JITTER
    return np.linalg.cholesky(matrices)
