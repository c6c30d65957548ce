"""The sandwich that rows and clusters share, with its adjusted critical value and its fallback at leverage 1."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from regband.arrays import Array, column_dots, gram, quadratic
from regband.covariance.base import Adjusted, Joint, ScaledF, Student
from regband.covariance.moments import Moments

SINGULAR = 1 - 1e-7  # above this leverage, a residual is rounding error
EXACT_UNITS = 1_000
LIGHT = 4e-4
_KEPT_VALUES = 2**24


def light_below(units: int, axes: int, rank: int) -> float:
    """The leverage below which a row or cluster is only counted. Leverages sum to the rank, so few are above it."""
    if units <= EXACT_UNITS:
        return 0.0
    if axes * rank > _KEPT_VALUES:  # on wide data, memory sets a higher bar
        return float(np.clip(rank**2 * np.sqrt(axes / units) / _KEPT_VALUES, LIGHT, 0.5))
    return 1e-300 if rank / axes > 4 * LIGHT else LIGHT  # where hardly any would be below it, keep all


def inflation(leverage: Array, power: float) -> Array:
    """(1 − h)^−power, and 0 where the leverage is 1."""
    if leverage.max(initial=0) < SINGULAR:
        result: Array = 1 / (1 - leverage) if power == 1 else (1 - leverage) ** -power
        return result
    return np.where(leverage < SINGULAR, np.maximum(1 - leverage, 1e-30) ** -power, 0)


class Light(NamedTuple):
    """Sums over the rows or clusters of low leverage."""

    units: int = 0
    leverage: float = 0.0
    squares: float = 0.0


class Pooled(NamedTuple):
    """Axes of leverage 1, each with the variance that stands in for its lost residual."""

    axes: Array
    variances: Array
    df: float

    @property
    def matrix(self) -> Array:
        return gram(self.axes * np.sqrt(self.variances))


@dataclass(frozen=True, kw_only=True)
class Jackknife(Adjusted):
    moments: Moments | None  # None where a named method fixes the df
    light: Light
    pooled: Pooled | None
    floor: float = 0.0  # the leverage below which rows or clusters are light
    unbiased: bool = False  # CR2 takes only the df

    @cached_property
    def _light_form(self) -> Array:
        """c'Fc is the part of c'c that lies in light rows or clusters."""
        assert self.moments is not None
        alone = 0 if self.pooled is None else gram(self.pooled.axes)
        return np.eye(len(self.matrix)) - gram(self.moments.axes) - alone

    def sampling(self, directions: Array, rows: int = 0) -> Student:
        std_error, length = self.std_error(directions), column_dots(directions, directions)
        df, bias = self._adjustment(directions, length, rows)
        if self.pooled is None:
            return Student(std_error, df, bias)
        parts = np.dot(self.pooled.axes.T, directions) ** 2
        affected = parts.sum(axis=0) > 1e-12 * length
        share = np.minimum(self.pooled.variances @ parts / np.maximum(std_error**2, 1e-300), 1)
        mixed = 1 / (share / self.pooled.df + (1 - share) / df)  # both parts use the same residuals
        return Student(std_error, np.where(affected, mixed, df), np.where(affected, 1, bias), affected)

    def joint(self, basis: Array) -> Joint:
        return ScaledF(basis.shape[1], self.df) if self.moments is None else super().joint(basis)

    def _adjustment(self, directions: Array, length: Array, rows: int) -> tuple[Array | float, Array | float]:
        if self.moments is None:
            return self.df, 1.0
        trace = quadratic(self.moments.trace_form, directions)
        squares = self.moments.squares(directions, length, rows)
        if self.light.leverage:
            typical = self.light.squares / self.light.leverage
            part = quadratic(self._light_form, directions)
            trace += part * (1 - typical) ** (1 - 2 * self.moments.power)
            # No row's share of c'c exceeds its leverage, and with normal predictors their squares sum to 3/n.
            # Under a raised floor that guess could be far off, so the bound stands.
            share = min(3 / self.light.units, typical) if self.floor <= LIGHT else typical / (1 - typical) ** 3
            squares += part**2 * share
        known = (trace > 1e-12 * length) & (squares > 0)
        df = np.divide(trace**2, squares, out=np.full_like(trace, self.df), where=known)
        return np.clip(df, 1, self.df), 1.0 if self.unbiased else np.divide(
            trace, length, out=np.ones_like(df), where=known
        )
