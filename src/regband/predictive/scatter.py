"""An error model applied to new rows: with their weights, and with what they share when they are summed."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from regband.arrays import Array
from regband.predictive import ERRORS, ErrorKind
from regband.predictive.base import Cases, Distribution, ErrorModel, Rescaled


class Scatter(NamedTuple):
    """The errors of new rows as weighted points, without the uncertainty of the line."""

    points: Array  # points by rows, with mean 0
    weights: Array
    mean: Array  # what the error model expects, and the line does not


class Sum(NamedTuple):
    """The uncertainty of a weighted sum of new rows."""

    noise: float  # the variance of their own errors
    df: float
    note: str | None = None
    parameters: float | None = None  # the variance from the parameters, where it is not that of the line


@dataclass(frozen=True)
class NewErrors:
    """For independent rows. Each other kind of dependence has its own."""

    name: str
    model: ErrorModel

    @property
    def kind(self) -> ErrorKind:
        return ERRORS[self.name]

    def at(self, cases: Cases) -> Distribution:
        return weighted(self.model, cases, self.model.line_variance(cases.line))

    def future(self, cases: Cases) -> Array | None:
        """Which rows are forecasts."""
        return None

    def carried(self, cases: Cases) -> Any:
        """The part of each row's error that the fitted rows foretell."""
        return 0.0

    def alone(self, cases: Cases) -> Distribution:
        """The rest of each row's error, as if every parameter were known."""
        return weighted(self.model, cases, np.zeros(len(cases)))

    def scatter(self, cases: Cases, foretold: bool = False) -> Scatter:
        """The whole error, or with `foretold` the part of it that is not carried."""
        probabilities, weights = self.model.nodes()
        distribution = self.alone(cases) if foretold else NewErrors.alone(self, cases)
        points = np.array([distribution.quantile(probability) for probability in probabilities])
        mean = weights @ points
        return Scatter(points - mean, weights, mean)

    def sum(self, cases: Cases, deviations: Array, slopes: Array) -> Sum:
        """`deviations` are those of the rows' errors, and `slopes` what a unit of the line adds to each row."""
        return Sum(float(deviations @ deviations), self.model.df)

    def replicates(self, count: int) -> float:
        """The variance of the mean of this many errors, over that of one."""
        return 1 / count


def weighted(model: ErrorModel, cases: Cases, line_variance: Array) -> Distribution:
    if not isinstance(cases.roots, np.ndarray):
        return model.at(cases, line_variance)
    return Rescaled(model.at(cases, line_variance * cases.roots**2), 1 / cases.roots)
