"""A trend can change course after the history ends, however steady it has been.

The likelihood cannot see that, and real series that rise fast miss their forecasts by the most. So the slope's shocks
to come get more variance: enough to move it by two or three times its size over the length of the history. A setting
whose walks hardly move gets little of that, which spares a series that truly keeps to its line.
"""

from dataclasses import replace

import numpy as np

from regband.arrays import Array
from regband.predictive.wander.forecast import Wander
from regband.predictive.wander.parts import LEVEL, SLOPE

# Chosen by the likelihood of the held-out values, on the series that benchmarks/forecast.py leaves out.
_RECENT = 24  # a cycle's weight falls by e over this fraction of the history
_TURNING = 7  # the variance of the slope's change over the history's length, in squared slopes
_MOST = 10  # multiples of a setting's own variance


def turning(wander: Wander, values: Array, weights: Array, steps: Array) -> Wander:
    """`values` are the series on the scale of the line, in the order of their `steps`."""
    span, variances = float(steps[-1] - steps[0] + 1), wander.variances.copy()
    wanted = _TURNING * _recent_slope(values, weights, steps, wander.period) ** 2 / span
    most = _MOST * (variances[:, SLOPE] + 2 * variances[:, LEVEL] / span)
    variances[:, SLOPE] += most * (wanted / (wanted + most + 1e-300))
    return replace(wander, variances=variances)


def _recent_slope(values: Array, weights: Array, steps: Array, period: int) -> float:
    """For each step: that of a line through the means of each cycle, in which the latest count most."""
    window = np.ones(min(period, len(values) - 1))
    mass = np.convolve(weights, window, "valid")
    means, times = (np.convolve(weights * each, window, "valid") / mass for each in (values, steps - steps[-1]))
    mass *= np.exp(-_RECENT * np.linspace(1, 0, len(mass)))
    times -= np.average(times, weights=mass)
    return float((mass * times) @ (means - means[-1]) / ((mass * times) @ times + 1e-300))
