"""Two-way clusters: rows may be related where they share either of two clusters."""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy.special import stdtrit

from regband.arrays import Array
from regband.covariance.base import NO_TEST, Covariance, Joint, Sampling, Student
from regband.covariance.sandwich import Sandwich
from regband.frozen import frozen_by_name

_MATCHED = 0.975


def semidefinite(matrix: Array) -> Array:
    """With its negative eigenvalues set to 0 (Cameron, Gelbach and Miller, 2011)."""
    values, vectors = np.linalg.eigh(matrix)
    result: Array = matrix if values[0] >= 0 else vectors * np.maximum(values, 0) @ vectors.T
    return result


@cache
def _criticals() -> tuple[Array, Array]:
    """The logarithm of Student's critical value, and 1/df."""
    grid = np.linspace(1e-12, 2, 4_001)
    return np.log(stdtrit(1 / grid, _MATCHED)), grid


def widest(first: Student, second: Student, both: Student, most_df: float) -> Student:
    """Of each one-way interval, and the one whose squared half-width is the sum of theirs less the intersection's.

    This follows the max-se rule of MacKinnon, Nielsen and Webb. The variance is chosen likewise, and the df are those
    that give the widest half-width at 95%, so that all levels and the p-value come from one distribution.
    """

    def largest(one: Array, other: Array, common: Array) -> Array:
        result: Array = np.sqrt(np.maximum(np.maximum(one, other), one + other - common))
        return result

    parts = first, second, both
    std_error = largest(*(part.std_error**2 / part.bias for part in parts))
    half = largest(*(part.offset(_MATCHED) ** 2 for part in parts))
    critical = np.divide(half, std_error, out=np.ones_like(half), where=std_error > 0)
    flags = [part.pooled for part in (first, second) if part.pooled is not None]
    df = np.minimum(1 / np.interp(np.log(critical), *_criticals()), most_df)
    return Student(std_error, df, pooled=np.logical_or.reduce(flags) if flags else None)


@frozen_by_name
class TwoWay(Covariance):
    """Its own matrix is the usual sum, which serves `vcov`. The intervals come from the three parts."""

    parts: tuple[Sandwich, Sandwich, Sandwich]  # by each column, and by their intersection

    @classmethod
    def of(cls, first: Sandwich, second: Sandwich, both: Sandwich, words: str) -> "TwoWay":
        return cls(
            matrix=semidefinite(first.matrix + second.matrix - both.matrix),
            df=max(first.df, second.df),
            description=f"a two-way jackknife over {words}, which allows for any dependence within either",
            notes=first.notes + second.notes,
            parts=(first, second, both),
        )

    def std_error(self, directions: Array) -> Array:
        return self.sampling(directions).std_error

    def sampling(self, directions: Array, rows: int = 0) -> Student:
        first, second, both = (part.sampling(directions, rows) for part in self.parts)
        return widest(first, second, both, self.df)

    def test(self, basis: Array, values: Array) -> Joint:
        """As for one way, with the widest sum of variances and the fewer df of the numerator."""
        first, second, both = (part.summed(basis) for part in self.parts)
        summed = widest(first, second, both, len(values) * self.df)
        if not summed.std_error[0] > 0:
            return NO_TEST
        terms = np.nanmin([part.test(basis, values).df_terms for part in self.parts[:2]])
        return Joint.of(values @ values / summed.std_error[0] ** 2, terms, summed.df[0])

    def band(self, line: Sampling, level: float) -> Array:
        return replace(self.parts[0], absorbed=self.absorbed).band(line, level)

    def plus(self, matrix: Array) -> "TwoWay":
        first, second, both = (replace(part, matrix=part.matrix + matrix) for part in self.parts)
        return replace(self, matrix=self.matrix + matrix, parts=(first, second, both))

    def without_rows(self) -> "TwoWay":
        first, second, both = (replace(part.without_rows(), notes=()) for part in self.parts)
        return replace(self, parts=(first, second, both))
