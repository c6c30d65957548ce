"""The rows in the order of time, and an AR(1) working model for their errors."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from regband.arrays import Array, gram
from regband.data.dates import date_text
from regband.errors import RegbandError, quote
from regband.fitting.subsample import take
from regband.fitting.working import Working

if TYPE_CHECKING:
    from regband.fitting.passes import Passes

_FEWEST_ROWS = 8


class Generalised(NamedTuple):
    """Generalised least squares under each of several autocorrelations, in the coordinates of Q."""

    correlations: Array
    likelihood: Array  # restricted, on the log scale
    change: Array  # from the least-squares coefficients
    precision: Array
    variance: Array  # of the innovations


@dataclass(frozen=True)
class Series:
    name: str
    rows: Working
    times: Array
    step: float
    notes: tuple[str, ...]

    @cached_property
    def _lagged(self) -> tuple[Array, Array, Array]:
        """The inverse of an AR(1) covariance is a quadratic in ρ, so three cross-products serve every ρ."""
        both = self.rows.augmented
        whole, lagged = gram(both), both[:, 1:] @ both[:, :-1].T
        return whole, lagged + lagged.T, whole - gram(both[:, [0, -1]])

    def generalised(self, correlations: Array) -> Generalised:
        whole, lagged, inner = self._lagged
        rho = correlations[:, None, None]
        products = whole - rho * lagged + rho**2 * inner
        precision, scores = products[:, :-1, :-1], products[:, :-1, -1]
        change = np.linalg.solve(precision, scores[..., None])[..., 0]
        df = len(self.times) - len(self.rows.q)
        variance = np.maximum(products[:, -1, -1] - (change * scores).sum(axis=1), 1e-300) / df
        likelihood = (np.log1p(-(correlations**2)) - np.linalg.slogdet(precision)[1] - df * np.log(variance)) / 2
        return Generalised(correlations, likelihood, change, precision, variance)

    @cached_property
    def correlation(self) -> float:
        """The REML estimate, kept a little short of a unit root, where a level's variance has no bound."""
        from scipy.optimize import minimize_scalar

        def deviance(score: float) -> float:
            return -float(self.generalised(np.tanh([score])).likelihood[0])

        if not self.rows.residuals.any():
            return 0.0
        edge = np.arctanh(1 - min(0.03, 5 / len(self.times)))
        return float(np.tanh(minimize_scalar(deviance, bounds=(-edge, edge), options={"xatol": 1e-4}).x))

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
    typical = np.median(gaps)
    # Months, quarters and years differ in length, and so do days when the clocks change.
    slack = (3 if typical >= 28 else typical / 20) if is_date else typical / 1000
    regular = np.abs(gaps - typical) <= slack
    notes = [
        f"The times in {quote(use.name)} are unevenly spaced (gaps from {gaps.min():.4g} to {gaps.max():.4g}"
        f"{' days' * is_date}). Rows are treated as consecutive, whatever the gap."
    ] * (not regular.all())
    step = gaps[regular].mean() if regular.any() else typical
    return Series(use.name, passes.working(values), times, float(step), tuple(notes))
