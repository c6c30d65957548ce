"""Does a single row stand out, or steer the fit? The largest studentized residual, and Cook's distance."""

from collections.abc import Callable

import numpy as np
from scipy.special import stdtr

from regband import verdicts
from regband.arrays import Array
from regband.checks import base
from regband.checks.base import NO_NUMBERS, Assumption, Numbers, Setting, Verdict
from regband.covariance.sandwich import inflation
from regband.errors import listing
from regband.fitting.estimate import Estimate
from regband.fitting.working import Working
from regband.frozen import frozen

_NAMED = 5
_STEERS = 0.5  # this Cook's distance moves the coefficients about to the edge of their 20% to 50% region


@frozen
class _Top:
    rows: list[tuple[float, str]]

    @classmethod
    def of(cls, values: Array, block: Working) -> "_Top":
        parts = values[: len(values) // _NAMED * _NAMED].reshape(_NAMED, -1)
        rows = (values >= parts.max(axis=1, initial=0).min()).nonzero()[0]  # a few, among which are the largest
        largest = rows[np.argsort(values[rows])[-_NAMED:]]
        return cls(sorted([(float(values[row]), block.rows.place.name(row)) for row in largest], reverse=True))

    def __add__(self, other: "_Top") -> "_Top":
        return _Top(sorted(self.rows + other.rows, reverse=True)[:_NAMED])


def _kernel(estimate: Estimate) -> Callable[[Working], tuple[_Top, _Top]]:
    variance, rank = estimate.variance, estimate.nobs - estimate.df_resid  # with any absorbed effects

    def kernel(block: Working) -> tuple[_Top, _Top]:
        factor = inflation(block.leverage, 1)
        squares = block.residuals**2 * factor / variance
        return _Top.of(squares, block), _Top.of(squares * factor * block.leverage / rank, block)

    return kernel


def _judge(setting: Setting, tops: tuple[_Top, _Top]) -> tuple[Verdict, list[Numbers]]:
    (outliers, steering), estimate = tops, setting.estimate
    df = estimate.df_resid
    if df < 2:
        return setting.quiet("outliers"), [NO_NUMBERS] * 2
    squares = np.array([value for value, _ in outliers.rows])
    studentized = np.sqrt(squares * (df - 1) / np.maximum(df - squares, 1e-12))
    p_values = np.minimum(2 * estimate.nobs * stdtr(df - 1, -studentized), 1)  # Bonferroni's bound for the largest
    if estimate.likelihood:  # its residuals are far from normal, and a surprising row is no fault
        p_values *= np.nan
    far = [name for (_, name), p_value in zip(outliers.rows, p_values) if p_value < base.ALARM]
    strong = [name for distance, name in steering.rows if distance > _STEERS]
    distance = steering.rows[0][0]
    found = f"The fit leans on {listing(strong)} (Cook's distance up to {distance:.2g}). Check the values there."
    if distance > 1 and set(strong) & set(far) and not setting.method.leverage:
        verdict = Verdict(verdicts.UNRELIABLE, f'{found} If they are right, use method="robust".', base.MEANS)
    elif strong and (estimate.nobs >= base.FEW_ROWS or far):
        allowed = setting.method.few_units
        advice = found + " The intervals already allow for such rows." * allowed
        verdict = Verdict(verdicts.CAUTION, advice, base.MEANS * (not allowed))
    elif far:
        advice = f"Far from the line, though not steering it: {listing(far)}. Check the values there."
        verdict = (
            Verdict(verdicts.CAUTION, advice, base.PREDICTIONS * (not setting.errors.any_shape))
            if squares[0] > 0.05 * df
            else Verdict(verdicts.OK, advice)
        )
    else:
        verdict = setting.quiet("a row that stands out or steers the fit")
    return verdict, [(studentized[0], p_values[0]), (distance, np.nan)]


ASSUMPTION = Assumption(
    "outliers and influence", "unusual rows", ("largest-residual", "cooks-distance"), _judge, _kernel
)
