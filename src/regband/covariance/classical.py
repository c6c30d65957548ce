"""The textbook: V = s²(X'X)⁻¹ with t(n − k)."""

import numpy as np

from regband.arrays import Array, column_dots
from regband.covariance.base import Covariance
from regband.fitting.passes import Passes
from regband.frozen import frozen_by_name


@frozen_by_name
class Spherical(Covariance):
    """In the coordinates of Q the matrix is s²I, which spares a product."""

    def std_error(self, directions: Array) -> Array:
        result: Array = np.sqrt(self.matrix[0, 0] * column_dots(directions, directions))
        return result


def classical(passes: Passes) -> Covariance:
    estimate = passes.estimate
    variance, df = estimate.textbook_variance
    assumes = "lm, which assumes independent errors of equal variance"
    if estimate.likelihood:
        assumes = "glm, which assumes independent rows that scatter as the family says"
    return Spherical(
        matrix=variance * np.eye(estimate.rank), df=df, description=f"the textbook formula, as in R's {assumes}"
    )
