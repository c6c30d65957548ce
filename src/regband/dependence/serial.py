"""Rows in a series, whose errors are related to their neighbours in time."""

from dataclasses import replace

import numpy as np

from regband.arrays import Array
from regband.covariance import cosines
from regband.covariance.base import Covariance
from regband.covariance.bootstrap.method import Plan
from regband.covariance.bootstrap.schemes import Residual
from regband.covariance.bootstrap.units import GroupUnits, RowUnits
from regband.covariance.gather import cross_products, stack
from regband.data.batch import Use
from regband.data.calendar import Calendar
from regband.dependence.base import Dependence, Folds
from regband.errors import quote
from regband.fitting.series import Series
from regband.fitting.subsample import SAMPLE_ROWS, take
from regband.formula.specification import Specification
from regband.frozen import frozen, lazy
from regband.predictive import ErrorKind
from regband.predictive.base import Cases
from regband.predictive.scales import undoing
from regband.predictive.scatter import NewErrors, Sum
from regband.predictive.training import Residuals
from regband.predictive.wander import learn
from regband.predictive.wander.forecast import Wander, fading_pairs
from regband.predictive.wander.turning import turning

_ORIGINS = 24
_OFTEN = 0.15


@frozen
class SerialErrors(NewErrors):
    """For rows within the series, or with no time."""

    correlation: float
    length: int
    calendar: Calendar

    def sum(self, cases: Cases, deviations: Array, slopes: Array) -> Sum:
        steps = np.full(len(cases), np.nan) if cases.times is None else self.calendar.steps(cases.times)
        note = None
        if np.isnan(steps).any():
            steps, note = (
                1.0 * np.arange(len(cases)),
                "The rows do not all have a time, so they are taken to follow one another.",
            )
        order = np.argsort(steps)
        noise = fading_pairs(deviations[order], np.ones((1, len(cases))), np.array([self.correlation]), steps[order])
        df = min(self.model.df, max(self.length / self.replicates(len(cases)) / len(cases), 2))
        return Sum(float(noise[0]), df, note)

    def replicates(self, count: int) -> float:
        lags = np.arange(1, count)
        return float(count + 2 * (count - lags) @ self.correlation**lags) / count**2


class Serial(Dependence):
    argument = "time"
    units = "stretches of time"

    @staticmethod
    def clock(spec: Specification) -> Use | None:
        return spec.time

    @property
    def series(self) -> Series:
        return self.passes.series

    @lazy
    def covariance(self) -> Covariance:
        return cosines.equal_weighted(self.passes.estimate, self.series)

    @lazy
    def residuals(self) -> Residuals:
        """A long series is sampled by lot, since every so-many rows could skip a whole season."""
        rows, rho, length = self.passes.sample, max(self.series.correlation, 0), len(self.series.times)
        time = self.passes.estimate.design.spec.time
        assert time is not None
        memory = (1 + rho**2) / (1 - rho**2)
        groups = np.searchsorted(self.series.times, rows.rows.values[time]) // max(
            min(round(4 * memory), length // 6), 1
        )
        df = min(len(rows), self.passes.estimate.df_resid) / (1 + (memory - 1) * len(rows) / length)
        return Residuals(rows, rows.residuals, rows.leverage, max(df, 2), groups)

    def resampling(self) -> Plan:
        rows = self.series.rows
        count = min(max(cosines.cosine_count(len(rows)) + 1, 6), len(rows) // 2)
        stretch = np.arange(len(rows)) * count // len(rows)
        products = cross_products(stack(rows), stretch, count)
        units = GroupUnits.of(products[:, :-2, :-2], products[:, -2, :-2])
        runs = Residual(RowUnits(rows.q, rows.residuals), (units, np.searchsorted(stretch, np.arange(count))))
        return Plan(units, f"{count:,} blocks along {quote(self.series.name)}", runs)

    def folds(self) -> Folds:
        """Rolling origins in the later half, each with all the rows after it."""
        values = take(self.series.rows.rows.values, slice(-SAMPLE_ROWS, None))
        count = min(len(self.series.times), SAMPLE_ROWS)
        origins = np.unique(np.linspace(count // 2, count - 1, _ORIGINS).round().astype(int))
        return values, [(np.arange(origin), np.arange(origin, count)) for origin in origins]

    @lazy
    def wander(self) -> Wander:
        series, rows, estimate = self.series, self.series.rows, self.passes.estimate
        scale = undoing(estimate.design.spec)
        used = np.flatnonzero(rows.roots) if estimate.separated else slice(None)
        family, roots = estimate.design.spec.family, None if rows.root_weights is None else rows.roots[used]
        if family:  # under a log link, a working residual is a share of the mean
            sizes = None if family.most == 1 else (rows.response / rows.means)[used]
        else:
            sizes = None if scale and scale.logarithm else rows.response
        wander = learn(rows.q[:, used], rows.residuals[used], sizes, roots, series.steps[used], series.modelled_period)
        values = rows.fitted[used] + rows.residuals[used] / rows.roots[used]
        wander = turning(wander, values, rows.roots[used] ** 2, series.steps[used])
        often_zero = not (family or scale) and rows.response.min() == 0 and _OFTEN < np.mean(rows.response == 0) < 1
        return replace(wander, when_positive=float(rows.response[rows.response > 0].mean())) if often_zero else wander

    def new_errors(self, kind: ErrorKind) -> NewErrors:
        return SerialErrors(
            kind.name, self._learn(kind), self.series.correlation, len(self.series.times), self.series.calendar
        )
