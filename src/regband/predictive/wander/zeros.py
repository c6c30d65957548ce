"""The forecast of a series that is often 0, such as rain or the sales of a rare item."""

import numpy as np

from regband.arrays import Array
from regband.predictive.base import Distribution
from regband.predictive.outcomes import Amount, Calibrated, Scores, WithZeros
from regband.predictive.wander.forecast import Forecast


def intermittent(means: Array, forecast: Forecast, when_positive: float) -> Distribution:
    """The mean is the chance of any amount times its usual size (Croston, 1972). The size takes the variance left."""
    means = np.maximum(means, forecast.std_error / 2)
    chance = np.clip(means / when_positive, 1e-6, 0.95)
    sizes = means / chance
    variances = np.maximum(forecast.scale**2 / chance - (1 - chance) * sizes**2, sizes**2 / 4)
    return Calibrated(WithZeros(Amount(sizes, variances), 1 - chance), Scores(forecast.df))
