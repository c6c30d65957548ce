"""The smooth features on which the adaptive model's curves depend."""

import numpy as np

from regband.arrays import Array, Whole
from regband.frozen import frozen

# A feature's kurtosis is about the rows over those that carry it. Past the usual, the penalty on it grows so that
# about ten rows get half the weight, as the curves do on a whole sample of twenty.
_USUAL_KURTOSIS, _RARE = 10, 100.0
MAX_WORK = 1e9  # Bounds rows × features², the cost of a Newton step.


@frozen
class Basis:
    """Smooth features of the predictors and the fitted value, constant beyond the range of the data."""

    low: Array  # Columns with an entry for each predictor, then one for the fitted value.
    high: Array
    median: Array
    inverse_scale: Array
    slopes: Array  # Of the fitted value on the predictors.
    chosen: Whole | None  # the inputs that get features, unless all do

    def __call__(self, predictors: Array, fitted: Array) -> Array:
        inside = np.empty((len(predictors) + 1, len(fitted)))
        np.clip(predictors, self.low[:-1], self.high[:-1], out=inside[:-1])
        # The fitted value of the clamped row, so that a predictor beyond its range moves no feature at all.
        inside[-1] = np.clip(fitted - self.slopes @ (predictors - inside[:-1]), self.low[-1], self.high[-1])
        chosen = slice(None) if self.chosen is None else self.chosen
        inside = inside[chosen]
        inside -= self.median[chosen]
        features = np.empty((4 * len(inside) + 3, len(fitted)))
        squashed, squared, crossed, linear = features[3:].reshape(4, len(inside), len(fitted))
        np.multiply(inside, self.inverse_scale[chosen], out=linear)
        root = np.multiply(linear, linear, out=inside)
        root += 1
        np.sqrt(root, out=root)
        np.divide(linear, root, out=squashed)  # Like a centred rank, but continuous and cheap.
        np.multiply(squashed, squashed, out=squared)
        np.multiply(squashed[:-1], squashed[-1], out=crossed[:-1])
        # Most structure follows the fitted value, so it also gets a smooth hinge, a cube and a fourth power.
        crossed[-1] = root[-1]
        features[0], features[1], features[2] = 1, squared[-1] * squashed[-1], squared[-1] ** 2
        return features


def learn_basis(predictors: Array, fitted: Array, errors: Array, sigma: float) -> Basis:
    values = np.vstack([predictors, fitted])
    low, high, median = (summary(values, axis=1, keepdims=True) for summary in (np.min, np.max, np.median))
    size = np.maximum(np.abs(low), np.abs(high))
    size[-1] += sigma
    # The median distance resists outliers; the mean distance stays positive for dummies.
    distance = np.abs(values - median)
    scale = 0.75 * (distance.mean(axis=1, keepdims=True) + np.median(distance, axis=1, keepdims=True))
    inverse_scale = 1 / np.where(high - low > 1e-12 * size, scale, np.inf)  # Rounding noise is no variation.
    z = (values[:-1] - values[:-1].mean(axis=1, keepdims=True)) * inverse_scale[:-1]
    slopes = np.linalg.solve(z @ z.T + 1e-6 * len(fitted) * np.eye(len(z)), z @ (fitted - fitted.mean()))
    chosen = None
    room = int(np.sqrt(MAX_WORK / len(fitted)) / 4)
    if len(z) > room:
        # Keep the predictors most related to the errors or their size. Choosing on the same rows flatters the
        # leave-one-out errors, but little: the bound only bites on many rows.
        squashed = z / np.sqrt(1 + z * z)
        targets = standardise(np.array([errors, np.abs(errors)]))[0].T
        relevance = np.sum([(standardise(part)[0] @ targets) ** 2 for part in (squashed, squashed**2)], axis=(0, 2))
        chosen = np.append(np.argsort(-relevance)[:room], len(z))
    return Basis(low, high, median, inverse_scale, slopes * inverse_scale[:-1, 0], chosen)


def standardise(features: Array, rare: bool = False) -> tuple[Array, Array, Array]:
    """With `rare`, a feature that few rows carry is scaled down, so that a penalty holds it as on so few rows."""
    mean, deviation = features.mean(axis=1), np.sqrt(features.var(axis=1) + 1e-4)  # A constant stays at zero.
    scaled = (features - mean[:, None]) / deviation[:, None]
    if rare:
        squares = scaled * scaled
        excess = np.maximum(np.einsum("ij,ij->i", squares, squares) / scaled.shape[1] - _USUAL_KURTOSIS, 0)
        shrinkage = np.sqrt(1 + _RARE * excess**2 / scaled.shape[1])
        scaled, deviation = scaled / shrinkage[:, None], deviation * shrinkage
    return scaled, mean, deviation
