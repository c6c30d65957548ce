"""The levels and sides that intervals are asked for, and the one routine that gives an interval's bounds."""

import numbers
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from regband.arrays import Array
from regband.errors import RegbandError, choose, quote
from regband.frozen import frozen
from regband.results import Result

Level = float | Sequence[float] | Array


def share(argument: str, value: Any) -> float:
    """A level or a content, from 0.5 up to but not including 1."""
    if type(value) is not float and (isinstance(value, bool) or not isinstance(value, numbers.Real)):
        raise RegbandError(f"{argument} must be a number such as 0.95, not {quote(value)}.")
    value = float(value)
    if not 0.5 <= value <= 1 - 1e-12:
        likely = value / 100 if 50 <= value < 100 else 1 - value if 0 < value < 0.5 else 0.95
        raise RegbandError(
            f"{argument} is a share from 0.5 to below 1, so {value:g} cannot be. Did you mean {likely:.10g}?"
        )
    return float(value)


@frozen
class Confidence:
    values: tuple[float, ...]
    side: str = "both"
    listed: bool = False  # a list gives a long table with a column of levels

    @classmethod
    def of(cls, level: Any, side: object = "both") -> "Confidence":
        listed = (
            type(level) is not float
            and isinstance(level, Iterable)
            and not isinstance(level, str)
            and getattr(level, "ndim", 1) > 0
        )
        values = tuple(share("level", value) for value in level) if listed else (share("level", level),)
        if not values:
            raise RegbandError("The list of levels is empty. Give at least one, such as 0.95.")
        return cls(values, choose("side", side, ("both", "lower", "upper")), listed)

    def tail(self, level: float) -> float:
        """The chance of a miss on each side that has a bound."""
        return (1 - level) / (2 if self.side == "both" else 1)

    def between(self, quantile: Callable[[float], Array], tail: float) -> tuple[Array, Array]:
        """The side without a bound is infinite."""
        if self.side == "both":
            return quantile(tail), quantile(1 - tail)
        bound = quantile(tail if self.side == "lower" else 1 - tail)
        return (bound, bound + np.inf) if self.side == "lower" else (bound - np.inf, bound)

    def bounds(self, estimate: Array, offset: Callable[[float], Array], tail: float) -> tuple[Array, Array]:
        return self.between(lambda probability: estimate + offset(probability), tail)

    def each(self, table: Callable[[float], Result]) -> list[Result]:
        results = [table(level) for level in self.values]
        if not self.listed:
            return results
        return [
            replace(result, columns={"level": np.full(len(result), level), **result.columns})
            for level, result in zip(self.values, results)
        ]
