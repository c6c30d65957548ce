"""Does each error follow the one before? Breusch-Godfrey of order 1 and Durbin-Watson, in time or in row order."""

import numpy as np
from scipy.special import chdtrc, ndtr

from regband import verdicts
from regband.arrays import Array
from regband.checks import base
from regband.checks.base import NO_NUMBERS, Assumption, Numbers, Setting, Verdict
from regband.fitting.working import Working
from regband.frozen import frozen

_MATTERS = 0.1  # this autocorrelation understates a variance by a fifth
_NEAR_UNIT_ROOT = 0.96


@frozen
class _Lagged:
    """Sums over neighbouring rows of [q, e]. The ends let two blocks add the pair that lies across their border."""

    with_residual: Array  # Σ [q, e]ₜ·eₜ₋₁
    with_itself: float  # Σ qₜ'qₜ₋₁
    first: Array
    last: Array

    @classmethod
    def of(cls, block: Working) -> "_Lagged":
        both = block.augmented
        itself = np.vecdot(block.q[:, 1:], block.q[:, :-1]).sum()
        return cls(both[:, 1:] @ both[-1, :-1], itself, both[:, 0].copy(), both[:, -1].copy())

    def __add__(self, later: "_Lagged") -> "_Lagged":
        with_residual = self.with_residual + later.with_residual + later.first * self.last[-1]
        with_itself = self.with_itself + later.with_itself + later.first[:-1] @ self.last[:-1]
        return _Lagged(with_residual, with_itself, self.first, later.last)


def _judge(setting: Setting, lagged: _Lagged) -> tuple[Verdict, list[Numbers]]:
    estimate, series = setting.estimate, setting.dependence.series
    if series:
        lagged = _Lagged.of(series.rows)
    squares, count, df = estimate.residual_squares, estimate.nobs, estimate.df_resid
    correlation, explained = lagged.with_residual[-1] / squares, lagged.with_residual[:-1]
    unexplained = 1 - (lagged.last[-1] ** 2 + explained @ explained) / squares
    if df < 2 or unexplained < 1e-12:
        return setting.quiet("dependence between rows"), [NO_NUMBERS] * 2
    godfrey = count * correlation**2 / unexplained
    ends = lagged.first**2 + lagged.last**2
    watson = 2 - 2 * correlation - ends[-1] / squares
    # The exact mean of Durbin and Watson's statistic under independence, with the variance of a long series.
    expected = (2 * (df - 1) + 2 * lagged.with_itself + ends[:-1].sum()) / df
    numbers = [(godfrey, chdtrc(1, godfrey)), (watson, 2 * ndtr(-abs(watson - expected) * np.sqrt(count + 2) / 2))]
    found = f"Neighbouring errors are correlated ({correlation:.2f})"
    if not (numbers[0][1] < base.ALARM and abs(correlation) > _MATTERS):
        verdict = setting.quiet(f"dependence in {'time' if series else 'row'} order", slight=numbers[0][1] < base.ALARM)
    elif not series and setting.dependence.argument:
        verdict = Verdict(
            verdicts.HANDLED, f"{found} in row order. The method allows for any dependence within a cluster."
        )
    elif not series:
        advice = f"{found} in row order. If that is time, declare it with time=; if rows come in groups, with cluster=."
        verdict = Verdict(verdicts.CAUTION, f"{advice} If they are merely sorted, ignore this.", base.MEANS)
    elif series.correlation > _NEAR_UNIT_ROOT and count * (1 - correlation) < 25:
        advice = (
            f"{found}, so strongly that the series may never return to the line. Model the changes, not the levels."
        )
        verdict = Verdict(verdicts.UNRELIABLE, advice, base.MEANS)  # a forecast allows for errors that wander
    elif not setting.method.few_units and correlation > 0.3:
        word = verdicts.CAUTION if setting.method.resamples else verdicts.UNRELIABLE
        verdict = Verdict(word, f'{found}, more than this method allows for. Use method="robust".', base.MEANS)
    else:
        verdict = Verdict(verdicts.HANDLED, f"{found}, and the method allows for that.")
    return verdict, numbers


ASSUMPTION = Assumption(
    "independence",
    "dependence between rows",
    ("breusch-godfrey", "durbin-watson"),
    _judge,
    lambda estimate: _Lagged.of,
)
