"""The working block: all that a covariance, an error model or a check sees of the rows."""

from copy import copy

import numpy as np

from regband.arrays import Array, column_dots
from regband.data.batch import Batch
from regband.fitting.estimate import Estimate
from regband.fitting.links import reciprocal
from regband.formula.design import Block
from regband.frozen import lazy


class Working:
    """Some of the rows used, read-only. `q` (their rows of Q) and `residuals` are times the root of the weight."""

    def __init__(self, block: Block, estimate: Estimate) -> None:
        self._block, self._estimate, self.matrix = block, estimate, block.matrix
        self.root_weights = None if block.weights is None else np.sqrt(block.weights)
        self.means = block.means  # of a family. Its weights are the working ones, and are 0 for a separated row.
        self._effects, within = estimate.effects, block.matrix
        if self._effects is not None:
            self.levels = self._effects.levels(estimate.groups, block.rows.values)
            within = self._effects.removed(within, self.levels)
        augmented = estimate.projection @ within
        if self.root_weights is not None:
            augmented *= self.root_weights
        self._hold(augmented)

    def _hold(self, augmented: Array) -> None:
        augmented.setflags(write=False)  # several kernels may share a block
        self.augmented, self.q, self.residuals = augmented, augmented[:-1], augmented[-1]

    def recast(self, augmented: Array) -> "Working":
        """The same rows with another [q, e], which accounts for all of their leverage."""
        other = copy(self)
        other._effects = None
        vars(other).pop("leverage", None)
        other._hold(augmented)
        return other

    def __len__(self) -> int:
        return len(self.residuals)

    @property
    def rows(self) -> Batch:
        return self._block.rows

    @lazy
    def leverage(self) -> Array:
        own = column_dots(self.q, self.q)
        return own if self._effects is None else np.minimum(own + self.absorbed_leverage, 1)

    @property
    def absorbed_leverage(self) -> Array:
        """The part of the leverage that is due to absorbed effects, and so is not in q."""
        if self._effects is None:
            return np.zeros(len(self))
        leverage = self._effects.links.leverage(self.levels)
        return np.minimum(leverage if self._block.weights is None else leverage * self._block.weights, 1)

    @property
    def predictors(self) -> Array:
        """The shifted columns of the design, without the intercept."""
        return self.matrix[self._estimate.design.spec.intercept : -1]

    @lazy
    def fitted(self) -> Array:
        """Unweighted, with any absorbed effects, and less the shift of the response and any offset."""
        return self._estimate.fitted(self._block)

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
    def given_weights(self) -> Array:
        weights = self._estimate.design.spec.weights
        return np.ones(len(self)) if weights is None else weights.of(self.rows.values)

    @property
    def unweighted_q(self) -> Array:
        """0 for a row without weight."""
        return self.q if self.root_weights is None else self.q * reciprocal(self.root_weights)

    @property
    def roots(self) -> Array:
        return np.ones(len(self)) if self.root_weights is None else self.root_weights
