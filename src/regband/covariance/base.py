"""What every method provides, and the version of it for methods with a t distribution."""

from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from scipy.special import fdtrc, fdtri, stdtr

from regband.arrays import Array, quadratic
from regband.covariance.student import t_quantile


class Sampling(Protocol):
    """The sampling distribution of some contrasts."""

    @property
    def std_error(self) -> Array: ...

    @property
    def student(self) -> "Student":
        """Itself, or for the bootstrap the t distribution that stands in where only a spread is needed."""

    def offset(self, probability: float) -> Array:
        """The distance from each estimate to the bound that the truth is below with this probability."""

    def tails(self, estimate: Array) -> tuple[Array, Array]:
        """The one-sided p-values against 'above 0' and against 'below 0'."""


@dataclass(frozen=True)
class Student:
    std_error: Array
    df: Any  # one number, or one for each contrast
    bias: Any = 1.0  # the variance estimate's expectation over the true variance
    pooled: Array | None = None  # contrasts that lean on one row or cluster alone
    _criticals: dict[float, Any] = field(default_factory=dict)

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

    def tails(self, estimate: Array) -> tuple[Array, Array]:
        statistic = estimate * np.sqrt(self.bias) / np.where(self.std_error > 0, self.std_error, np.nan)
        return stdtr(self.df, -statistic), stdtr(self.df, statistic)


class Joint(Protocol):
    """The distribution of the Wald statistic of several contrasts, over their number."""

    @property
    def df(self) -> float: ...

    def quantile(self, level: float) -> float: ...

    def tail(self, statistic: float) -> float: ...


@dataclass(frozen=True)
class ScaledF:
    count: int
    df: float
    scale: float = 1.0

    def quantile(self, level: float) -> float:
        return float(self.scale * fdtri(self.count, self.df, level))

    def tail(self, statistic: float) -> float:
        return float(fdtrc(self.count, self.df, statistic / self.scale))


@dataclass(frozen=True, kw_only=True)
class Covariance:
    """A covariance of the coefficients in the coordinates of Q, with one df for all contrasts."""

    matrix: Array
    df: float
    description: str
    notes: tuple[str, ...] = ()
    block_rows: int = 32_000  # how many contrasts to ask for at a time

    def std_error(self, directions: Array) -> Array:
        return np.sqrt(np.maximum(quadratic(self.matrix, directions), 0))

    def sampling(self, directions: Array, rows: int = 0) -> Sampling:
        """Directions are columns. Where they are a block of predictions, `rows` is the number in all blocks."""
        return Student(self.std_error(directions), self.df)

    def prepare(self) -> None:
        """Make now any pass that `sampling` would make on first use."""

    def coefficients(self, directions: Array) -> Sampling:
        """The same for the directions of all coefficients, which a method may have ready."""
        return self.sampling(directions)

    def joint(self, basis: Array) -> Joint:
        """For the contrasts that these orthonormal directions span."""
        return ScaledF(basis.shape[1], self.df)


@dataclass(frozen=True, kw_only=True)
class Adjusted(Covariance):
    """A covariance whose df and bias depend on the contrast."""

    def joint(self, basis: Array) -> Joint:
        """Hotelling's T², with the df and bias averaged over the principal axes of the estimate."""
        count = basis.shape[1]
        axes = self.sampling(basis @ np.linalg.eigh(basis.T @ self.matrix @ basis)[1]).student
        df = float(1 / np.mean(1 / axes.df))
        # The rule needs df > count − 1. Below one df for the denominator, it goes on as for that one.
        left = max(df - count + 1, min(df, 1.0))
        return ScaledF(count, left, (left + count - 1) / left * float(np.mean(1 / np.asarray(axes.bias))))
