"""Are the errors normal? The verdict rests on skewness and kurtosis (Jarque and Bera), which suit any size."""

from collections.abc import Callable
from functools import partial

import numpy as np

from regband import verdicts
from regband.arrays import Array
from regband.checks import base
from regband.checks.base import NO_NUMBERS, Assumption, Numbers, Setting, Verdict
from regband.fitting.estimate import Estimate
from regband.fitting.passes import Passes
from regband.fitting.working import Working

_SHAPIRO_ROWS = range(3, 5_001)  # where its p-value is defined


def _powers(scale: float, block: Working) -> Array:
    e = block.residuals / scale
    squares = e * e
    return np.array([e.sum(), e @ e, squares @ e, squares @ squares])


def _kernel(estimate: Estimate) -> Callable[[Working], Array]:
    return partial(_powers, np.sqrt(estimate.variance))


def _shapiro(passes: Passes) -> Numbers:
    from scipy.stats import shapiro

    residuals = passes.sample.residuals / np.sqrt(passes.estimate.variance)
    return tuple(shapiro(residuals)) if np.ptp(residuals) > 1e-9 else NO_NUMBERS


def _judge(setting: Setting, sums: Array) -> tuple[Verdict, list[Numbers]]:
    count = setting.estimate.nobs
    mean, second, third, fourth = sums / count
    variance = second - mean**2 if second - mean**2 > 1e-12 * second else np.nan
    skewness = (third - 3 * mean * second + 2 * mean**3) / variance**1.5
    kurtosis = (fourth - 4 * mean * third + 6 * mean**2 * second - 3 * mean**4) / variance**2 - 3
    statistic = count * (skewness**2 / 6 + kurtosis**2 / 24)
    p_value = np.exp(-statistic / 2)
    shapiro = _shapiro(setting.passes) if count in _SHAPIRO_ROWS and not setting.brief else NO_NUMBERS
    found = f"The errors are not normal (skewness {skewness:.2f}, excess kurtosis {kurtosis:.2f})."
    if not (p_value < base.ALARM and (abs(skewness) > 0.4 or abs(kurtosis) > 0.8)):
        verdict = setting.quiet("non-normal errors", slight=p_value < base.ALARM)
    elif setting.errors.normal:
        spared = (
            "That hardly matters for the coefficients of a sample this large, but" if count >= 100 else "Above all,"
        )
        advice = f'{found} {spared} normal prediction intervals depend on it. Predict with errors="adaptive".'
        verdict = Verdict(verdicts.UNRELIABLE, advice, base.PREDICTIONS)
    elif not setting.errors.any_shape:
        verdict = Verdict(
            verdicts.CAUTION, f"{found} See in fit.backtest() whether the chosen family suits them.", base.PREDICTIONS
        )
    else:
        verdict = Verdict(verdicts.HANDLED, f"{found} The prediction intervals learn their shape from the data.")
    return verdict, [shapiro, (statistic, p_value)]


ASSUMPTION = Assumption(
    "normality", "non-normal errors", ("shapiro-wilk", "jarque-bera"), _judge, _kernel, families=False
)
