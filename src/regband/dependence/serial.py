"""Rows in a series, whose errors are related to their neighbours in time."""

from functools import cached_property

import numpy as np

from regband.arrays import column_dots
from regband.covariance import cosines
from regband.covariance.base import Covariance
from regband.covariance.bootstrap.method import Plan
from regband.covariance.bootstrap.schemes import Residual
from regband.covariance.bootstrap.units import GroupUnits, RowUnits
from regband.covariance.gather import cross_products, stack
from regband.data.batch import Use
from regband.dependence.base import FOLDS, Dependence, Folds
from regband.errors import quote
from regband.fitting.series import Series
from regband.fitting.subsample import SAMPLE_ROWS, take
from regband.formula.specification import Specification
from regband.predictive import ErrorKind
from regband.predictive.forecast import Posterior, SerialErrors
from regband.predictive.scatter import NewErrors
from regband.predictive.training import Residuals


class Serial(Dependence):
    argument = "time"
    units = "stretches of time"

    @staticmethod
    def clock(spec: Specification) -> Use | None:
        return spec.time

    @property
    def series(self) -> Series:
        return self.passes.series

    @cached_property
    def covariance(self) -> Covariance:
        return cosines.equal_weighted(self.passes.estimate, self.series)

    @cached_property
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
        """The later half is forecast from its past."""
        values, count = (
            take(self.series.rows.rows.values, slice(-SAMPLE_ROWS, None)),
            min(len(self.series.times), SAMPLE_ROWS),
        )
        later = np.array_split(np.arange(count // 2, count), min(2 * FOLDS, count // 2))
        return values, [(np.arange(fold[0]), fold) for fold in later]

    def new_errors(self, kind: ErrorKind) -> NewErrors:
        series, innovations = self.series, _Innovations(self.passes)
        # An even grid in arcsin ρ, where Jeffreys's prior is flat and the standard error is 1/√n.
        centre, reach = np.arcsin(series.correlation), 7 / np.sqrt(self.passes.estimate.df_resid)
        edges = np.linspace(max(centre - reach, -np.pi / 2), min(centre + reach, np.pi / 2), 26)
        fits = series.generalised(np.sin((edges[1:] + edges[:-1]) / 2))
        weights = np.exp(fits.likelihood - fits.likelihood.max())
        posterior = Posterior(
            fits, weights / weights.sum(), np.linalg.inv(fits.precision) * fits.variance[:, None, None]
        )
        return SerialErrors(
            kind.name, self._learn(kind), self._learn(kind, innovations), innovations.variance[0], posterior,
            series.correlation, series.rows.augmented[:, -1].copy(), series.times[-1], series.step, len(series.times),
        )  # fmt: skip


class _Innovations(Serial):
    """What is new in each step, in place of the whole error."""

    @property
    def variance(self) -> tuple[float, int]:
        return float(self.series.generalised(np.array([self.series.correlation])).variance[0]), super().variance[1]

    @cached_property
    def residuals(self) -> Residuals:
        """Of the latest rows, after Prais and Winsten's transformation."""
        rows, rho = self.series.rows, self.series.correlation
        fit, start = self.series.generalised(np.array([rho])), max(len(rows) - SAMPLE_ROWS, 1)
        filtered = rows.augmented[:, start:] - rho * rows.augmented[:, start - 1 : -1]
        q, latest = filtered[:-1], self.passes.working(take(rows.rows.values, slice(start, None)))
        leverage = column_dots(np.linalg.solve(fit.precision[0], q), q)
        return Residuals(latest, filtered[-1] - fit.change[0] @ q, leverage, max(self.passes.estimate.df_resid - 1, 1))
