"""The numbers that a plot is given."""

from typing import NamedTuple

from regband.arrays import Array
from regband.results import Result


class Axis(NamedTuple):
    name: str
    values: Array
    is_date: bool = False
    labels: list[str] | None = None  # of a category's levels


class Intervals(NamedTuple):
    """Intervals along an axis, and data to draw with them."""

    axis: Axis
    table: Result
    data: tuple[Array, Array] | None = None
    caption: str = ""


class Diagnostics(NamedTuple):
    fitted: Array
    standardised: Array
    leverage: Array
    trend: Array  # in groups of fitted value: its mean, and the mean and the mean size of the residuals
    quantiles: Array  # normal scores, sorted residuals, and the two edges of a pointwise 95% envelope
