"""The residuals that error models learn from, made comparable to the error of a new row."""

from typing import Protocol

import numpy as np

from regband.arrays import Array
from regband.covariance.sandwich import SINGULAR
from regband.fitting.passes import Passes
from regband.fitting.subsample import take
from regband.fitting.working import Working
from regband.frozen import frozen, lazy


@frozen
class Residuals:
    """At most a bounded sample. Each is multiplied by the root of its weight, and has a variance ∝ 1 − leverage."""

    rows: Working
    values: Array
    leverage: Array
    df: float  # what they are worth in independent rows, less the coefficients
    groups: Array | None = None  # rows that must be left out together
    correlation: float = 0.0  # within a group

    @lazy
    def usable(self) -> Array:
        return self.leverage < SINGULAR

    @property
    def independent(self) -> float:
        """What the usable ones are worth in independent rows."""
        return min(self.df, int(self.usable.sum()))

    def among(self, kept: Array, passes: Passes) -> "Residuals":
        rows, df = passes.working(take(self.rows.rows.values, kept)), max(self.df * kept.mean(), 1)
        groups = None if self.groups is None else self.groups[kept]
        return Residuals(rows, self.values[kept], self.leverage[kept], df, groups, self.correlation)

    @property
    def errors(self) -> Array:
        """With the variance of the true errors."""
        result: Array = self.values[self.usable] / np.sqrt(1 - self.leverage[self.usable])
        return result


class Training(Protocol):
    """What an error model may ask for. Each is worked out only if it does."""

    @property
    def passes(self) -> Passes: ...

    @property
    def variance(self) -> tuple[float, int]:
        """s², and its degrees of freedom."""

    @property
    def residuals(self) -> Residuals: ...

    @property
    def wild_moves(self) -> Array:
        """The coefficients' errors over some wild resamples."""

    def require_exchangeable(self, what: str) -> None: ...
