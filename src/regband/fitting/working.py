"""The working block: all that a covariance, an error model or a check sees of the rows."""

from functools import cached_property

import numpy as np

from regband.arrays import Array, column_dots
from regband.data.batch import Batch
from regband.fitting.estimate import Estimate
from regband.formula.design import Block


class Working:
    """Some of the rows used, read-only. `q` (their rows of Q) and `residuals` are times the root of the weight."""

    def __init__(self, block: Block, estimate: Estimate) -> None:
        self._block, self._estimate, self.matrix = block, estimate, block.matrix
        self.root_weights = None if block.weights is None else np.sqrt(block.weights)
        self.augmented = estimate.projection @ block.matrix
        if self.root_weights is not None:
            self.augmented *= self.root_weights
        self.augmented.flags.writeable = False  # several kernels may share a block
        self.q, self.residuals = self.augmented[:-1], self.augmented[-1]
        self._leverage: Array | None = None

    def __len__(self) -> int:
        return len(self.residuals)

    @property
    def rows(self) -> Batch:
        return self._block.rows

    @property
    def leverage(self) -> Array:
        if self._leverage is None:  # before Python 3.12, cached_property would make the threads take turns
            self._leverage = column_dots(self.q, self.q)
        return self._leverage

    @property
    def predictors(self) -> Array:
        """The shifted columns of the design, without the intercept."""
        return self.matrix[self._estimate.design.spec.intercept : -1]

    @cached_property
    def fitted(self) -> Array:
        """Unweighted, and less the shift of the response and any offset."""
        values: Array = np.dot(self._estimate.shifted, self.matrix[:-1])
        return values

    @property
    def response(self) -> Array:
        return self._estimate.design.response(self.rows.values)

    @property
    def centre(self) -> Array:
        """The line itself."""
        design = self._estimate.design
        result: Array = self.fitted + (design.shift[-1] + design.offset(self.rows.values))
        return result

    @property
    def roots(self) -> Array:
        return np.ones(len(self)) if self.root_weights is None else self.root_weights
