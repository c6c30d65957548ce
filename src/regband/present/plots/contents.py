"""The numbers that a plot is given."""

from typing import NamedTuple

from regband.arrays import Array
from regband.present.units import Units
from regband.results import Result

Tables = dict[float, Result]  # one for each level, the highest first


def widest(tables: Tables) -> Result:
    """That of the highest level. Only the bounds differ from one level to another."""
    return next(iter(tables.values()))


class Axis(NamedTuple):
    name: str
    values: Array
    is_date: bool = False
    labels: list[str] | None = None  # of a category's levels
    units: Units | None = None


class Measure(NamedTuple):
    """What the estimates are of."""

    name: str
    units: Units = Units()
    null: float | None = None  # the value that means no effect


class Intervals(NamedTuple):
    """Intervals along an axis, and data to draw with them."""

    axis: Axis
    tables: Tables
    data: tuple[Array, Array] | None = None
    caption: str = ""
    points: str = "Data"  # what the data is called, since it may have been moved or grouped


class Estimates(NamedTuple):
    """Labelled estimates with their confidence intervals."""

    title: str
    measure: Measure
    axis: Axis  # with each row's position among the labels
    tables: Tables
    caption: str = ""
    series: list[str] | None = None  # of each row, where several share a label
    references: Array | None = None  # which rows are the null by definition


class Diagnostics(NamedTuple):
    fitted: Array
    standardised: Array
    leverage: Array
    trend: Array  # in groups of fitted value: its mean, and the mean and the mean size of the residuals
    quantiles: Array  # normal scores, sorted residuals, and the two edges of a pointwise 95% envelope


class GroupedMeans(NamedTuple):
    """A family's rows in groups of like fitted value, since its single residuals fall in stripes."""

    fitted: Array  # each group's mean
    actual: Array
    margin: Array  # that chance keeps the two within, 95% of the time
    spread: Array  # the root mean square of its standardised residuals
    leverage: Array  # of single rows
    standardised: Array
