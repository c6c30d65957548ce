"""How far the data reaches, so that a new row beyond it can be told so."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from regband.arrays import Array, column_dots
from regband.data.batch import Use
from regband.engine.merge import Largest
from regband.fitting.working import Working

if TYPE_CHECKING:
    from regband.fitting.passes import Passes


class Extent(NamedTuple):
    ranges: Mapping[Use, tuple[float, float]]  # of the numeric predictors
    leverage: float  # the largest x'(X'WX)⁻¹x, which bounds the predictors jointly
    responses: tuple[float, float]  # the least and the largest

    def beyond(self, leverage: Array) -> Array:
        """Which rows lie outside the data jointly, by more than rounding."""
        return leverage > self.leverage * (1 + 1e-6)


def extent(passes: "Passes") -> Extent:
    design = passes.estimate.design
    numeric = [use for use in design.spec.predictors if use not in design.learnt.levels]

    def kernel(block: Working) -> tuple[Largest, Largest]:
        ends = [(-block.rows.values[use].min(), block.rows.values[use].max()) for use in numeric]
        directions = block.unweighted_q
        leverage = column_dots(directions, directions)  # without that of absorbed effects
        response = block.response
        return Largest(np.array([*ends, (-response.min(), response.max())])), Largest(leverage.max())

    ends, leverage = passes.scan(kernel, "Finding ranges")
    ranges = [(-low, high) for low, high in ends.value]
    return Extent(dict(zip(numeric, ranges)), leverage.value, ranges[-1])
