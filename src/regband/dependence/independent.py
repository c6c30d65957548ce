"""Rows whose errors are unrelated."""

import numpy as np

from regband.covariance import hc
from regband.covariance.base import Coefficients, Covariance
from regband.covariance.bootstrap.method import ADVICE, Plan
from regband.covariance.bootstrap.schemes import Residual
from regband.covariance.bootstrap.units import RowUnits
from regband.covariance.large.one_pass import default_coefficients
from regband.covariance.sandwich import inflation
from regband.dependence.base import Dependence, Folds
from regband.frozen import lazy
from regband.predictive import ErrorKind
from regband.predictive.scatter import NewErrors
from regband.predictive.training import Residuals


class Independent(Dependence):
    units = "rows"

    @lazy
    def covariance(self) -> Covariance:
        return hc.jackknife(self.passes, tails=True)

    @lazy
    def coefficients(self) -> Coefficients:
        return default_coefficients(self.passes) or Coefficients.of(self.covariance, self.passes.estimate)

    @lazy
    def residuals(self) -> Residuals:
        rows = self.passes.sample
        return Residuals(rows, rows.residuals, rows.leverage, self.passes.estimate.df_resid)

    def resampling(self) -> Plan:
        rows = self.passes.working(self.passes.all_rows("The bootstrap of rows", ADVICE))
        order = np.lexsort((rows.leverage.round(10), rows.matrix[-1]))  # so that the rows' order does not matter
        units = RowUnits(rows.q[:, order], (rows.residuals * inflation(rows.absorbed_leverage, 0.5))[order])
        return Plan(units, self.units, Residual(units))

    def folds(self) -> Folds:
        return self._dealt(np.arange(len(self._refitted)))

    def new_errors(self, kind: ErrorKind) -> NewErrors:
        return NewErrors(kind.name, self._learn(kind))
