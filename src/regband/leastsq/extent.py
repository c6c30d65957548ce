"""How far the data reaches, so that a new row beyond it can be told so."""

from typing import NamedTuple

import numpy as np

from regband.arrays import Array
from regband.data.batch import Use
from regband.engine.merge import Largest
from regband.leastsq.regression import Fitted, Regression


class Extent(NamedTuple):
    ranges: dict[Use, tuple[float, float]]  # of the numeric predictors
    leverage: float  # the largest x'(X'WX)⁻¹x, which bounds the predictors jointly

    def beyond(self, leverage: Array) -> Array:
        """Which rows lie outside the data jointly, by more than rounding."""
        return leverage > self.leverage * (1 + 1e-6)


def extent(regression: Regression) -> Extent:
    design = regression.design
    numeric = [use for use in design.spec.predictors if use not in design.learnt.levels]

    def kernel(block: Fitted) -> tuple[Largest, Largest]:
        ends = [(-block.rows.values[use].min(), block.rows.values[use].max()) for use in numeric]
        leverage = block.leverage if block.root_weights is None else block.leverage / block.root_weights**2
        return Largest(np.array(ends)), Largest(leverage.max())

    ends, leverage = regression.scan(kernel, "Finding ranges")
    return Extent({use: (-low, high) for use, (low, high) in zip(numeric, ends.value)}, leverage.value)
