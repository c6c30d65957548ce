"""Checks of the assumptions, one file each. They explain and advise, and never switch the method."""

from typing import Any

from regband.checks import collinearity, independence, influence, information, linearity, normality, variance
from regband.checks.base import Assumption, Finding, Setting
from regband.leastsq.regression import Regression

ASSUMPTIONS: tuple[Assumption, ...] = (
    linearity.ASSUMPTION,
    variance.ASSUMPTION,
    normality.ASSUMPTION,
    independence.ASSUMPTION,
    collinearity.ASSUMPTION,
    influence.ASSUMPTION,
    information.ASSUMPTION,
)


def _summaries(regression: Regression) -> tuple[Any, ...]:
    """All the checks' kernels share one pass."""
    kernels = [assumption.kernel and assumption.kernel(regression) for assumption in ASSUMPTIONS]
    return regression.scan(lambda block: tuple(kernel and kernel(block) for kernel in kernels), "Checking")


def findings(setting: Setting) -> list[Finding]:
    if setting.regression.solution.exact:
        advice = "The fit is exact, so there are no residuals to check."
        return [Finding(each.name, test, None, advice) for each in ASSUMPTIONS for test in each.tests]
    return [
        Finding(each.name, test, *verdict, *numbers)
        for each, summary in zip(ASSUMPTIONS, setting.regression.once(_summaries))
        for verdict, results in [each.judge(setting, summary)]
        for test, numbers in zip(each.tests, results)
    ]
