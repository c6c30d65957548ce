"""The rows in the order of time, and an AR(1) working model for their errors."""

from typing import TYPE_CHECKING

import numpy as np

from regband.arrays import Array, gram
from regband.data.calendar import Calendar
from regband.data.dates import date_text
from regband.errors import RegbandError, counted, quote
from regband.fitting.subsample import take
from regband.fitting.working import Working
from regband.frozen import frozen, lazy

if TYPE_CHECKING:
    from regband.fitting.passes import Passes

_FEWEST_ROWS = 8


@frozen
class Timeline:
    calendar: Calendar
    end: float  # the last time

    def horizons(self, times: Array) -> Array:
        """In steps after the last row. A row that is not later gets a harmless one."""
        steps = self.calendar.steps(np.append(self.end, times))
        result: Array = np.clip(np.nan_to_num(steps[1:] - steps[0], nan=1), 1e-3, 1e12)
        return result


@frozen
class Series:
    name: str
    rows: Working
    times: Array
    calendar: Calendar
    steps: Array  # each row's place on it
    notes: tuple[str, ...]

    @lazy
    def _lagged(self) -> tuple[Array, Array, Array]:
        """The inverse of an AR(1) covariance is a quadratic in ρ, so three cross-products serve every ρ."""
        both = self.rows.augmented
        whole, lagged = gram(both), both[:, 1:] @ both[:, :-1].T
        return whole, lagged + lagged.T, whole - gram(both[:, [0, -1]])

    def _deviance(self, rho: float) -> float:
        """Of the restricted likelihood. The last pivot is the residual of generalised least squares."""
        whole, lagged, inner = self._lagged
        logs = np.log(np.linalg.cholesky(whole - rho * lagged + rho**2 * inner).diagonal())
        return float(2 * (logs[:-1].sum() + (len(self.times) - len(self.rows.q)) * logs[-1]) - np.log1p(-rho * rho))

    @lazy
    def correlation(self) -> float:
        """The REML estimate, kept a little short of a unit root, where a level's variance has no bound."""
        from scipy.optimize import minimize_scalar

        if not self.rows.residuals.any():
            return 0.0
        edge = np.arctanh(1 - min(0.03, 5 / len(self.times)))
        return float(
            np.tanh(
                minimize_scalar(
                    lambda score: self._deviance(np.tanh(score)), bounds=(-edge, edge), options={"xatol": 1e-4}
                ).x
            )
        )

    @property
    def modelled_period(self) -> int:
        """The calendar's period if the formula has seasons, however they are written, and otherwise 1."""
        period, q = self.calendar.period, self.rows.q
        if period == 1:
            return 1
        season = np.rint(self.steps).astype(np.intp) % period
        weights = np.bincount(season, self.rows.roots**2, period)
        sums = np.array([np.bincount(season, row * self.rows.roots, period) for row in q])
        # The dimensions that Q shares with the seasons' dummies, less the mean's and what any columns would by chance.
        shared = (sums**2 @ (1 / np.maximum(weights, 1e-300))).sum() - 1 - (period - 1) * (len(q) - 1) / len(season)
        return period if shared > 0.7 else 1

    def rooted(self, rows: Array, forwards: bool = False) -> Array:
        """Each row times L, or with `forwards` times L', in place. LL' is the working model's covariance."""
        from scipy.linalg.lapack import dtbtrs

        band, first = np.ones((2, rows.shape[1]), order="F"), 1 / np.sqrt(1 - self.correlation**2)
        band[0] = -self.correlation
        rows[:, 0] *= first if forwards else 1
        result: Array = dtbtrs(band, rows.T, trans="T" if forwards else "N", diag="U", overwrite_b=True)[0].T
        result[:, 0] *= 1 if forwards else first
        return result


def series(passes: "Passes") -> Series:
    use = passes.estimate.design.spec.time
    assert use is not None
    values = passes.all_rows("A fit with time=", "Pass cluster= with a column of long periods, such as weeks.")
    if len(values[use]) < _FEWEST_ROWS:
        raise RegbandError(f"A series needs at least {_FEWEST_ROWS} rows to show how its errors persist.")
    if (np.diff(values[use]) < 0).any():
        values = take(values, np.argsort(values[use]))
    times, is_date = values[use], passes.source.readings[use].kind == "date"
    gaps = np.diff(times)
    if not gaps.all():
        twice = times[gaps.argmin()]
        raise RegbandError(
            f"The time {date_text(twice) if is_date else f'{twice:.12g}'} occurs more than once in {quote(use.name)}. "
            "If the rows are several series, such as firms, pass their column as cluster=. "
            "Otherwise, give one row for each time."
        )
    calendar = Calendar.of(times, passes.estimate.readings[use])
    steps, notes = calendar.steps(times), []
    if (np.diff(steps) <= 0).any():  # two times within one period
        calendar = Calendar("number", "number", float(times[0]), float(np.median(gaps)), regular=False)
        steps = calendar.steps(times)
    uneven = f"The times in {quote(use.name)} are unevenly spaced"
    if not calendar.regular:
        notes.append(f"{uneven} (gaps from {gaps.min():.4g} to {gaps.max():.4g}{' days' * is_date}).")
    elif missing := round(steps[-1] + 1 - len(steps)):
        notes.append(f"{uneven}: they skip {counted(missing, calendar.word)}.")
    notes = [
        f"{note} Forecasts allow for that; the coefficients' intervals take the rows as consecutive." for note in notes
    ]
    if calendar.coding in ("202312", "20231231", "20234") and use.name in [
        each.name for each in passes.estimate.design.spec.measured
    ]:
        notes.append(
            f"As a term, {quote(use.name)} is a plain number, which jumps at the turn of each year, so its coefficient "
            "is no change for each step. For that, give it as a date."
        )
    return Series(use.name, passes.working(values), times, calendar, steps, tuple(notes))
