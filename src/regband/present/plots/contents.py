"""The numbers that a plot is given."""

from typing import NamedTuple

from regband.arrays import Array
from regband.present.units import Units
from regband.results import Result

Tables = dict[float, Result]  # one for each level, the highest first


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
    adjusted: bool = False  # the data was moved to where the other predictors are held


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
