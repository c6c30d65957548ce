"""Penalised curves under a smooth loss, with approximate leave-one-out predictions."""

from collections.abc import Callable

import numpy as np

from regband.arrays import Array
from regband.frozen import frozen

# Maps predictions to each row's loss, its downhill slope and its curvature.
Loss = Callable[[Array], tuple[Array, Array, Array]]


def quantile_loss(target: Array, level: float, bandwidth: float) -> Loss:
    """The pinball loss, smoothed by a logistic kernel."""

    def loss(prediction: Array) -> tuple[Array, Array, Array]:
        miss = (target - prediction) / bandwidth
        decay = np.exp(-np.minimum(np.abs(miss), 50))
        above = 0.5 + np.copysign(1 / (1 + decay) - 0.5, miss)
        value = bandwidth * (np.log(1 + decay) + np.maximum(miss, 0) + (level - 1) * miss)
        # The floor on the curvature keeps steps finite where no row is near the curve.
        return value, above + level - 1, (above * (1 - above) + 0.02 * (1 - level)) / bandwidth

    return loss


def spread_loss(size: Array, shape: float = 5) -> Loss:
    """Lomax likelihood with a log link: a gamma regression in which one outlier has bounded pull."""

    def loss(log_spread: Array) -> tuple[Array, Array, Array]:
        ratio = 1 + size / shape * np.exp(-np.clip(log_spread, -30, 30))
        pull = (shape + 1) * (1 - 1 / ratio)
        return log_spread + (shape + 1) * np.log(ratio), pull - 1, pull / ratio + 0.02

    return loss


@frozen
class Smoother:
    """Ridge regression under any smooth loss, with predictions that leave out each row or cluster."""

    clusters: list[Array] | None  # For each size of cluster, a clusters × size table of rows.
    information: float  # What one row is worth in independent rows.

    def fit(self, design: Array, loss: Loss, penalties: tuple[float, ...]) -> tuple[Array, Array]:
        """Coefficients and left-out predictions, averaged over the penalties. The first feature is the intercept."""
        coefficients, prediction = np.zeros(len(design)), np.zeros(design.shape[1])
        value, slope, curvature = loss(prediction)
        fits = []
        for penalty in penalties:
            ridge = np.full(len(design), penalty * len(design) / self.information)
            ridge[0] = 1e-3
            for _ in range(2):  # Two Newton steps suffice from the previous penalty's estimate.
                weighted = design * np.sqrt(curvature)
                hessian = weighted @ weighted.T + np.diag(ridge)
                step = np.linalg.solve(hessian, design @ slope - ridge * coefficients)
                move, before = step @ design, value.sum() + ridge @ coefficients**2 / 2
                weight, working_slope = curvature, slope - curvature * move
                for length in 0.5 ** np.arange(12):
                    value, slope, curvature = loss(prediction + length * move)
                    if value.sum() + ridge @ (coefficients + length * step) ** 2 / 2 <= before + 1e-6:
                        break
                coefficients, prediction = coefficients + length * step, prediction + length * move
            whitened = np.linalg.inv(np.linalg.cholesky(hessian)) @ design
            left_out = prediction - self._own_pull(whitened, weight, working_slope)
            fits.append((coefficients, left_out, loss(left_out)[0].sum()))
        path, left_outs, losses = map(np.array, zip(*fits))
        # Averaging by left-out likelihood is steadier than picking the best, and continuous in the data.
        weights = np.exp((losses.min() - losses) * self.information)
        return weights @ path / weights.sum(), weights @ left_outs / weights.sum()

    def _own_pull(self, whitened: Array, weight: Array, slope: Array) -> Array:
        """How far each row or cluster moved its own prediction: exact for the last weighted least-squares step."""
        if self.clusters is None:
            reach = np.einsum("ij,ij->j", whitened, whitened)
            return np.asarray(slope * reach / np.maximum(1 - weight * reach, 1e-3))
        pull = np.empty_like(slope)
        for rows in self.clusters:
            block, w, g = whitened.T[rows], weight[rows][..., None], slope[rows][..., None]
            across = block.transpose(0, 2, 1)
            # Two forms of one identity; take the smaller system.
            if rows.shape[1] <= len(whitened):
                reach = block @ across
                moved = reach @ np.linalg.solve(np.eye(rows.shape[1]) - w * reach, g)
            else:
                moved = block @ np.linalg.solve(np.eye(len(whitened)) - across @ (w * block), across @ g)
            pull[rows] = moved[..., 0]
        return pull
