"""Does a series have a season that the formula leaves out? An analysis of variance of the residuals, by season.

The residuals are first filtered by their own autoregression, so that slow or cyclical errors do not pass for one.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from regband import verdicts
from regband.arrays import Array, gram
from regband.checks import base
from regband.checks.base import NO_NUMBERS, Assumption, Numbers, Setting, Verdict
from regband.data.calendar import Calendar

_MATTERS = 0.1  # the season's share of the variance
_LAGS = 2
_LONGEST, _SEARCHED = 60, 600  # with no calendar: the longest period to look for, and in how many of the latest rows


class _Cycle(NamedTuple):
    name: str
    places: Array  # each row's season, from 0
    fix: str
    among: int = 1  # the number of periods that it was picked from


def _cycles(calendar: Calendar, steps: Array, residuals: Array, time: str) -> list[_Cycle]:
    """Those that the series goes through at least twice."""
    span, whole = steps[-1] + 1, np.rint(steps).astype(np.int64)
    if calendar.coding == "number":
        periods = np.arange(2, min(len(steps) // 3, _LONGEST) + 1)
        if not calendar.regular or not len(periods):
            return []
        period = _clearest(periods, whole[-_SEARCHED:], residuals[-_SEARCHED - 1 :])
        angle = f"2 * pi * {time} / {_wave(period, whole, residuals) * calendar.size:.6g}"
        fix = f"Add each row's place in the cycle as a category, or for a plain wave, sin({angle}) + cos({angle})."
        return [_Cycle(f"{period} steps", whole % period, fix, len(periods))]
    cycles = []
    if 1 < calendar.period <= span / 2:
        cycles.append(_Cycle(calendar.cycle, whole % calendar.period, f"Add season({time}) to the formula."))
    year = 365.25 * (calendar.period / 7 if calendar.unit == "day" else 1) / calendar.days  # in steps
    if calendar.cycle in ("day", "week") and span >= 2 * year:
        cycles.append(_Cycle("year", (12 * steps / year).astype(np.int64) % 12, f"Add month({time}) to the formula."))
    return cycles


def _clearest(periods: Array, steps: Array, residuals: Array) -> int:
    """The period whose seasons explain the changes best, by Schwarz's criterion, which prefers it to its multiples."""
    changes = np.diff(residuals)[-len(steps) :]
    changes = changes - changes.mean()
    starts = np.cumsum(periods) - periods
    cells = (steps[-len(changes) :] % periods[:, None] + starts[:, None]).ravel()
    sums = np.bincount(cells, np.tile(changes, len(periods)), periods.sum())
    explained = np.add.reduceat(sums**2 / np.maximum(np.bincount(cells, minlength=len(sums)), 1), starts)
    left = np.maximum(changes @ changes - explained, 1e-9 * explained.max() + 1e-300)
    return int(periods[np.argmin(len(changes) * np.log(left) + periods * np.log(len(changes)))])


def _wave(period: int, steps: Array, residuals: Array) -> float:
    """The length of the strongest wave in the cycle. A wave of 9.5 steps repeats exactly only every 19."""
    lengths = period / np.arange(1, period // 2 + 1)
    return float(
        lengths[np.abs(np.exp(2j * np.pi * steps[-_SEARCHED:] / lengths[:, None]) @ residuals[-_SEARCHED:]).argmax()]
    )


def _deviations(values: Array, places: Array) -> Array:
    result: Array = values - (np.bincount(places, values) / np.maximum(np.bincount(places), 1))[places]
    return result


def _lagged(values: Array) -> Array:
    return np.array([values[_LAGS - lag : len(values) - lag] for lag in range(_LAGS + 1)])


def _test(residuals: Array, cycle: _Cycle) -> tuple[float, float, float]:
    """F, its p-value, and the share of the variance: of the residuals or of what is new in each, if that is more."""
    rest = _deviations(residuals, cycle.places)
    products = gram(_lagged(rest))
    filtered = np.append(1, -np.linalg.lstsq(products[1:, 1:], products[1:, 0])[0]) @ _lagged(residuals)
    seasons = np.count_nonzero(np.bincount(cycle.places))
    df = len(filtered) - seasons - _LAGS
    if seasons < 2 or df < 3:
        return np.nan, 1.0, 0.0
    total = max(filtered.var() * len(filtered), 1e-300)
    left = max((_deviations(filtered, cycle.places[_LAGS:]) ** 2).sum(), 1e-15 * total)
    statistic = (total - left) / (seasons - 1) * df / left
    share = (1 - min(left / total, rest.var() / max(residuals.var(), 1e-300))) * (1 - 1 / max(statistic, 1))
    return statistic, min(cycle.among * fdtrc(seasons - 1, df, statistic), 1), share


def _judge(setting: Setting, _: None) -> tuple[Verdict, list[Numbers]] | None:
    series, spec = setting.dependence.series, setting.estimate.design.spec
    if series is None or spec.time is None:
        return None
    calendar, residuals = Calendar.of(series.times, setting.estimate.readings[spec.time]), series.rows.residuals
    cycles = _cycles(calendar, calendar.steps(series.times), residuals, base.in_formula(series.name))
    if not cycles:
        return Verdict(verdicts.NOT_APPLICABLE, "The series does not go through any season twice."), [NO_NUMBERS]
    tests = [_test(residuals, cycle) for cycle in cycles]
    for cycle, (statistic, p_value, share) in zip(cycles, tests):
        if p_value < base.ALARM / 10 and share > _MATTERS:
            advice = f"The residuals repeat every {cycle.name}, a season that the formula leaves out. {cycle.fix}"
            confounded = any(use.name != series.name for use in spec.predictors)
            affects = base.COEFFICIENTS * confounded + base.LINE + base.PREDICTIONS
            return Verdict(verdicts.UNRELIABLE, advice, affects), [(statistic, p_value)]
    statistic, p_value, _share = min(tests, key=lambda test: test[1])
    return setting.quiet("a season left out", slight=p_value < base.ALARM / 10), [(statistic, p_value)]


ASSUMPTION = Assumption("seasons", "a season left out", ("seasonal-f",), _judge)
