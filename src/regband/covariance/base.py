"""What every method provides, and the version of it for methods with a t distribution."""

from collections.abc import Callable
from dataclasses import field, replace
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy.special import fdtrc, fdtri, stdtr

from regband.arrays import Array, Flags, column_dots, gram, quadratic
from regband.covariance.student import t_quantile
from regband.fitting.estimate import Estimate
from regband.frozen import frozen, frozen_by_name, lazy

_KNOWN = 1e12  # df that stand for a known variance, since the F distribution takes no infinity
Along = Callable[[Array], Array]  # evaluates a quadratic form along some directions


def each(directions: Array) -> Along:
    return lambda form: quadratic(form, directions)


class Sampling(Protocol):
    """The sampling distribution of some contrasts."""

    @property
    def std_error(self) -> Array: ...

    @property
    def student(self) -> "Student":
        """Itself, or for the bootstrap the t distribution that stands in where only a spread is needed."""

    def offset(self, probability: float) -> Array:
        """The distance from each estimate to the bound that the truth is below with this probability."""

    def statistic(self, estimate: Array) -> Array: ...

    def tails(self, estimate: Array) -> tuple[Array, Array]:
        """The one-sided p-values against 'above 0' and against 'below 0'."""


@frozen
class Student:
    """estimate·√bias / std_error follows Student's t."""

    std_error: Array
    df: Any  # one number, or one for each contrast
    bias: Any = 1.0  # the variance estimate's expectation over the true variance
    pooled: Flags | None = None  # contrasts that lean on one row or cluster alone
    _criticals: dict[float, Any] = field(default_factory=dict, init=False)

    @property
    def student(self) -> "Student":
        return self

    def critical(self, probability: float) -> Any:
        tail = 1 - max(probability, 1 - probability)
        if tail not in self._criticals:  # both bounds need the same one
            self._criticals[tail] = -t_quantile(self.df, tail) / np.sqrt(self.bias)
        return self._criticals[tail] if probability > 0.5 else -self._criticals[tail]

    def offset(self, probability: float) -> Array:
        result: Array = self.critical(probability) * self.std_error
        return result

    @lazy
    def _unit(self) -> Any:
        return np.where(self.std_error > 0.0, self.std_error, np.nan) / np.sqrt(self.bias)

    def statistic(self, estimate: Array) -> Array:
        result: Array = estimate / self._unit
        return result

    def tails(self, estimate: Array) -> tuple[Array, Array]:
        statistic = self.statistic(estimate)
        return stdtr(self.df, -statistic), stdtr(self.df, statistic)


class Joint(NamedTuple):
    """An F test. Its p-value is the upper tail of F(df_terms, df) at the statistic."""

    statistic: float
    df_terms: float
    df: float
    p_value: float

    @classmethod
    def of(cls, statistic: float, df_terms: float, df: float) -> "Joint":
        return cls(statistic, df_terms, df, float(fdtrc(df_terms, min(df, _KNOWN), statistic)))


NO_TEST = Joint(np.nan, np.nan, np.nan, np.nan)


def wald(matrix: Array, values: Array) -> float:
    """Wald's statistic over the number of values, or NaN where their covariance is singular."""
    variances, axes = np.linalg.eigh(matrix)
    return float(((values @ axes) ** 2 / variances).mean()) if variances[0] > 1e-12 * variances[-1] else np.nan


class Pooled(NamedTuple):
    """The directions of leverage 1. The fit leaves no residual there, so a pooled variance stands in."""

    projection: Array
    matrix: Array  # their part of the covariance
    df: float

    @classmethod
    def of(cls, axes: Array, variances: Array | float, df: float) -> "Pooled":
        return cls(gram(axes), gram(axes * np.sqrt(variances)), df)

    def affects(self, along: Along, length: Array) -> Array:
        return along(self.projection) > 1e-12 * length


@frozen_by_name
class Covariance:
    """A covariance of the coefficients in the coordinates of Q, with one df for all contrasts."""

    matrix: Array
    df: float
    description: str
    notes: tuple[str, ...] = ()
    pooled: Pooled | None = None
    absorbed: int = 0  # the dimensions that absorbed effects add to the line

    @property
    def block_rows(self) -> int:
        """How many contrasts to ask for at a time."""
        return 32_000

    def std_error(self, directions: Array) -> Array:
        return np.sqrt(np.maximum(quadratic(self.matrix, directions), 0))

    def sampling(self, directions: Array, rows: int = 0) -> Sampling:
        """Directions are columns. Where they are a block of predictions, `rows` is the number in all blocks."""
        pooled = self.pooled and self.pooled.affects(each(directions), column_dots(directions, directions))
        return Student(self.std_error(directions), self.df, pooled=pooled)

    def test(self, basis: Array, values: Array) -> Joint:
        """That the contrasts in these orthonormal directions, whose estimates are `values`, are all 0."""
        return Joint.of(wald(basis.T @ self.matrix @ basis, values), len(values), self.df)

    def band(self, line: Sampling, level: float) -> Array:
        """Critical values that hold for the whole line at once (Working and Hotelling, 1929)."""
        rank = len(self.matrix) + self.absorbed
        return np.full(len(line.std_error), np.sqrt(rank * fdtri(rank, min(self.df, _KNOWN), level)))

    def plus(self, matrix: Array) -> "Covariance":
        return replace(self, matrix=self.matrix + matrix)

    def without_rows(self) -> "Covariance":
        """What a saved model keeps."""
        return self


@frozen
class Coefficients:
    """What a covariance says about the coefficients alone, which on big data is cheaper than the whole of it."""

    sampling: Sampling
    description: str
    notes: tuple[str, ...]

    @classmethod
    def of(cls, covariance: Covariance, estimate: Estimate) -> "Coefficients":
        sampling = covariance.sampling(estimate.coefficient_directions)
        return cls(sampling, covariance.description, covariance.notes)
