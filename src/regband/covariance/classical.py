"""The textbook: V = s²(X'X)⁻¹ with t(n − k)."""

from dataclasses import dataclass

import numpy as np

from regband.arrays import Array, column_dots
from regband.covariance.base import Covariance
from regband.leastsq.regression import Regression


@dataclass(frozen=True, kw_only=True)
class Spherical(Covariance):
    """In the coordinates of Q the matrix is s²I, which spares a product."""

    def std_error(self, directions: Array) -> Array:
        result: Array = np.sqrt(self.matrix[0, 0] * column_dots(directions, directions))
        return result


def classical(regression: Regression) -> Covariance:
    solution = regression.solution
    return Spherical(
        matrix=solution.variance * np.eye(solution.rank),
        df=solution.df_resid,
        description="the textbook formula, as in R's lm, which assumes independent errors of equal variance",
    )
