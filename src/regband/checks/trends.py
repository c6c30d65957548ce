"""Do the response and a predictor both trend? Then they have a slope even if unrelated (Granger and Newbold, 1974).

Each is first freed of the categories and of any terms in time. The t statistic of its trend allows for AR(1) errors.
"""

import numpy as np

from regband import verdicts
from regband.arrays import Array
from regband.checks import base
from regband.checks.base import Assumption, Numbers, Setting, Verdict
from regband.errors import listing
from regband.fitting.estimate import Estimate
from regband.fitting.series import Series

_CLEAR = 3  # of the t statistic; chosen on pairs of M3 and Tourism series, and by `series` in benchmarks/verdicts.py
_MATTERS = 0.1  # the trend's share of the variance


def _is_clock(values: Array, times: Array) -> bool:
    """Time under another name: a count of periods or years, or a straight function of the times."""
    changes = np.diff(values)
    return bool(((changes == 0) | (changes == 1)).all() or np.corrcoef(values, times)[0, 1] ** 2 > 1 - 1e-6)


def _freed(estimate: Estimate, series: Series) -> tuple[list[str], Array]:
    """The names of the predictors that are series of their own, and their values followed by the response's."""
    rows, start = series.rows, estimate.design.spec.intercept
    own = {
        column: variable.name
        for column, variable in base.numeric_columns(estimate).items()
        if any(use.name != series.name for use in variable.uses)
        and np.ptp(rows.predictors[column - start])
        and not _is_clock(rows.predictors[column - start], series.times)
    }
    mixed = [
        term.columns
        for term in estimate.design.terms
        if any(each.variable.name in own.values() for each in term.factors)
    ]
    held = np.ones(len(estimate.design.names), bool)
    for columns in mixed:
        held[columns] = False
    upper = estimate.triangle[:-1]
    basis = np.linalg.qr(upper[:, :-1][:, held[estimate.kept]])[0]
    wanted = upper[:, [*np.searchsorted(estimate.kept, list(own)), -1]]
    values = (wanted - basis @ (basis.T @ wanted)).T @ rows.q
    values[-1] += rows.residuals
    return list(own.values()), values / rows.roots


def _trends(values: Array, times: Array) -> tuple[Array, Array]:
    """For each series, |t| of its trend, and the trend's share of its variance."""
    line, values = times - times.mean(), values - values.mean(axis=1, keepdims=True)
    line /= np.linalg.norm(line)
    gains = values @ line
    rest = values - gains[:, None] * line
    squares = np.vecdot(rest, rest) + 1e-300
    correlation = np.vecdot(rest[:, 1:], rest[:, :-1]) / squares
    correlation = (correlation + (2 + 4 * correlation) / len(line)).clip(0, 1)  # a fitted trend biases it downward
    effective = np.maximum((len(line) - 2) * (1 - correlation) / (1 + correlation), 1)
    return np.abs(gains) / np.sqrt(squares / effective), gains**2 / (gains**2 + squares)


def _judge(setting: Setting, _: None) -> tuple[Verdict, list[Numbers]] | None:
    if not (series := setting.dependence.series):
        return None
    names, values = _freed(setting.estimate, series)
    if not names:
        return None
    statistics, shares = _trends(values, series.times)
    trending = (statistics > _CLEAR) & (shares > _MATTERS)
    numbers = [(min(statistics[-1], statistics[:-1].max()), np.nan)]
    if not (trending[-1] and trending[:-1].any()):
        return setting.quiet("a trend that the response shares with a predictor"), numbers
    both = [setting.estimate.design.spec.response.name, *(name for name, trend in zip(names, trending) if trend)]
    advice = (
        f"{listing(both)} each have a trend, which gives them a slope even if they are unrelated. "
        f"Add {base.in_formula(series.name)} to the formula, or model the changes, not the levels."
    )
    return Verdict(verdicts.UNRELIABLE, advice, base.MEANS), numbers


ASSUMPTION = Assumption("trends", "a shared trend", ("trend-t",), _judge)
