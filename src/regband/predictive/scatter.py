"""An error model applied to new rows: with their weights, and with what they share when they are summed."""

from typing import NamedTuple

import numpy as np

from regband.arrays import Array
from regband.frozen import frozen
from regband.predictive import ERRORS, ErrorKind
from regband.predictive.base import Cases, ErrorModel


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


@frozen
class NewErrors:
    """For independent rows. Each other kind of dependence has its own."""

    name: str
    model: ErrorModel

    @property
    def kind(self) -> ErrorKind:
        return ERRORS[self.name]

    def scatter(self, cases: Cases) -> Scatter:
        probabilities, weights = self.model.nodes()
        distribution = self.model.alone(cases)
        points = np.array([distribution.quantile(probability) for probability in probabilities])
        mean = weights @ points
        return Scatter(points - mean, weights, mean)

    def sum(self, cases: Cases, deviations: Array, slopes: Array) -> Sum:
        """`deviations` are those of the rows' errors, and `slopes` what a unit of the line adds to each row."""
        return Sum(float(deviations @ deviations), self.model.df)

    def replicates(self, count: int) -> float:
        """The variance of the mean of this many errors, over that of one."""
        return 1 / count
