"""The rows in the order of time, and an AR(1) working model for their errors."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from regband.arrays import Array, gram
from regband.data.dates import date_text
from regband.errors import RegbandError, quote
from regband.leastsq.regression import Fitted, Regression
from regband.leastsq.sample import all_rows, take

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
    rows: Fitted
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
        if not self.rows.residuals.any():
            return 0.0
        edge = np.arctanh(1 - min(0.03, 5 / len(self.times)))
        grid = np.linspace(-edge, edge, 17)
        for _ in range(3):
            likelihood = self.generalised(np.tanh(grid)).likelihood
            best = int(np.clip(likelihood.argmax(), 1, len(grid) - 2))
            (before, at, after), centre, step = likelihood[best - 1 : best + 2], grid[best], grid[1] - grid[0]
            grid = np.linspace(centre - step, centre + step, 9)
        bend = 2 * at - before - after
        move = (after - before) / (2 * bend) if bend > 0 else np.sign(after - before)
        return float(np.tanh(centre + step * np.clip(move, -1, 1)))


def series(regression: Regression) -> Series:
    use = regression.design.spec.time
    assert use is not None
    values = all_rows(regression, "A fit with time=", "Pass cluster= with a column of long periods, such as weeks.")
    if len(values[use]) < _FEWEST_ROWS:
        raise RegbandError(f"A series needs at least {_FEWEST_ROWS} rows to show how its errors persist.")
    if (np.diff(values[use]) < 0).any():
        values = take(values, np.argsort(values[use]))
    times, is_date = values[use], regression.source.readings[use].kind == "date"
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
    return Series(regression.fitted(values), times, float(step), tuple(notes))
