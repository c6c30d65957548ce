"""The residuals that error models learn from, made comparable to the error of a new row."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from regband.arrays import Array, column_dots
from regband.covariance import clusters
from regband.covariance.jackknife import SINGULAR
from regband.leastsq.regression import Fitted, Regression
from regband.leastsq.sample import SAMPLE_ROWS, sample
from regband.leastsq.series import series


@dataclass(frozen=True)
class Residuals:
    """At most a bounded sample. Each is multiplied by the root of its weight, and has a variance ∝ 1 − leverage."""

    predictors: Array
    fitted: Array
    q: Array
    values: Array
    leverage: Array
    df: float  # what they are worth in independent rows, less the coefficients
    groups: Array | None = None  # rows that must be left out together
    correlation: float = 0.0  # within a group

    @cached_property
    def usable(self) -> Array:
        return self.leverage < SINGULAR

    @property
    def errors(self) -> Array:
        """With the variance of the true errors."""
        result: Array = self.values[self.usable] / np.sqrt(1 - self.leverage[self.usable])
        return result


@dataclass(frozen=True)
class Training:
    """`innovations` asks for what is new in each step of a series, in place of the whole error."""

    regression: Regression
    innovations: bool = False

    @property
    def variance(self) -> float:
        if not self.innovations:
            return self.regression.solution.variance
        ordered = self.regression.once(series)
        return float(ordered.generalised(np.array([ordered.correlation])).variance[0])

    @property
    def residuals(self) -> Residuals:
        spec = self.regression.design.spec
        kind = (
            _left_out_clusters
            if spec.cluster
            else _innovations
            if self.innovations
            else _serial
            if spec.time
            else _rows
        )
        return self.regression.once(kind)


def _of(regression: Regression, rows: Fitted, some: slice = slice(None)) -> tuple[Array, Array, Array]:
    return rows.matrix[regression.design.spec.intercept : -1, some], rows.fitted[some], rows.q[:, some]


def _rows(regression: Regression) -> Residuals:
    rows = regression.once(sample)
    return Residuals(*_of(regression, rows), rows.residuals, rows.leverage, regression.solution.df_resid)


def _left_out_clusters(regression: Regression) -> Residuals:
    """Each row's error as predicted without its cluster, less the part that is the error of the line."""
    rows, jackknife = regression.once(sample), regression.once(clusters.jackknife)
    left_out = rows.residuals
    if jackknife.shifts is not None:  # without them, the clusters are so many that none moves the fit
        left_out = left_out + column_dots(rows.q, jackknife.shifts[rows.clusters].T)
    line = np.minimum(jackknife.std_error(rows.q) ** 2, 1e6 * regression.solution.variance)
    leverage = np.where(rows.leverage < SINGULAR, line / (line + np.mean(left_out**2)), 1)
    groups = np.unique(rows.clusters, return_inverse=True)[1]
    sizes, squares = np.bincount(groups), left_out @ left_out
    pairs = int(sizes @ (sizes - 1))
    shared = ((np.bincount(groups, left_out) ** 2).sum() - squares) / max(pairs, 1)
    correlation = float(np.clip(shared / (squares / len(rows)), 0, 1))
    df = min(max(len(rows) / (1 + correlation * pairs / len(rows)), len(sizes)) - 1, regression.solution.df_resid)
    return Residuals(*_of(regression, rows), left_out * (1 - leverage), leverage, max(df, 1), groups, correlation)


def _serial(regression: Regression) -> Residuals:
    ordered = regression.once(series)
    rows, rho = ordered.rows, max(ordered.correlation, 0)
    stride = -(-len(rows) // SAMPLE_ROWS)
    some, rho = slice(None, None, stride), rho**stride
    count, memory = len(rows.residuals[some]), (1 + rho**2) / (1 - rho**2)
    groups = np.arange(count) // max(min(round(4 * memory), count // 6), 1)
    df = max(min(count, regression.solution.df_resid) / memory, 2)
    return Residuals(*_of(regression, rows, some), rows.residuals[some], rows.leverage[some], df, groups)


def _innovations(regression: Regression) -> Residuals:
    """The residuals of the latest rows after Prais and Winsten's transformation."""
    ordered = regression.once(series)
    rows, fit = ordered.rows, ordered.generalised(np.array([ordered.correlation]))
    start = max(len(rows) - SAMPLE_ROWS, 1)
    filtered = rows.augmented[:, start:] - ordered.correlation * rows.augmented[:, start - 1 : -1]
    q = filtered[:-1]
    leverage = column_dots(np.linalg.solve(fit.precision[0], q), q)
    df = max(regression.solution.df_resid - 1, 1)
    return Residuals(*_of(regression, rows, slice(start, None)), filtered[-1] - fit.change[0] @ q, leverage, df)
