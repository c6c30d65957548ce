"""Checks of the assumptions, one file each. They explain and advise, and never switch the method."""

from regband.checks import (
    collinearity,
    family,
    independence,
    influence,
    information,
    linearity,
    normality,
    response,
    seasons,
    trends,
    variance,
)
from regband.checks.base import Assumption, Setting
from regband.inference.regression import Regression
from regband.verdicts import Finding, Verdicts

ASSUMPTIONS: tuple[Assumption, ...] = (
    linearity.ASSUMPTION,
    variance.ASSUMPTION,
    normality.ASSUMPTION,
    family.DISPERSION,
    family.CALIBRATION,
    family.SEPARATION,
    family.EVENTS,
    independence.ASSUMPTION,
    collinearity.ASSUMPTION,
    influence.ASSUMPTION,
    information.ASSUMPTION,
    response.ASSUMPTION,
    seasons.ASSUMPTION,
    trends.ASSUMPTION,
)


def verdicts(regression: Regression, errors: object = None, brief: bool = False) -> Verdicts:
    """For the intervals in use. They are kept with the regression, and a saved model has only those."""
    kind, known = regression.kind(errors), regression.verdicts
    brief = brief and (kind.name, False) not in known
    if (kind.name, brief) not in known:
        fitted = regression.with_rows(f"Checking the errors {kind.name!r}")
        setting = Setting(fitted, kind, collinearity.inflation_factors(fitted.estimate), brief)
        known[kind.name, brief] = Verdicts(tuple(_findings(setting)), setting.inflation)
    return known[kind.name, brief]


def _findings(setting: Setting) -> list[Finding]:
    chosen = [each for each in ASSUMPTIONS if (each.families if setting.estimate.likelihood else each.least_squares)]
    if setting.estimate.exact:
        advice = "The fit is exact, so there are no residuals to check."
        return [Finding(each.name, each.departure, test, None, advice) for each in chosen for test in each.tests]
    kernels = [each.kernel and each.kernel(setting.estimate) for each in chosen]
    summaries = setting.passes.scan(lambda block: tuple(kernel and kernel(block) for kernel in kernels), "Checking")
    return [
        Finding(each.name, each.departure, test, *judged[0], *map(float, numbers))
        for each, summary in zip(chosen, summaries)
        if (judged := each.judge(setting, summary))
        for test, numbers in zip(each.tests, judged[1])
    ]
