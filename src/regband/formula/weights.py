"""The weights: a column, or arithmetic on columns."""

from typing import NamedTuple

import numpy as np

from regband.arrays import Array
from regband.data.batch import Use, Values
from regband.errors import RegbandError, quote
from regband.formula.syntax import Node, parse_expression, quote_phrases
from regband.formula.variables import FUNCTIONS, evaluate, variable


class Weights(NamedTuple):
    name: str
    uses: tuple[Use, ...]
    node: Node | None = None  # of arithmetic

    @classmethod
    def column(cls, name: str) -> "Weights":
        return cls(name, (Use(name, "number"),))

    @classmethod
    def arithmetic(cls, text: str) -> "Weights":
        node = parse_expression(quote_phrases(text, FUNCTIONS), "weight")
        for part in node.walk():
            if part.kind == "comparison" or (part.kind == "call" and part.value not in _PLAIN):
                raise RegbandError(f"Weights cannot use {quote(part.text)}. Add it to the table as a column.")
        return cls(text, variable(node, "number").uses, node)

    def of(self, values: Values, count: int = 0) -> Array:
        """NaN where a column is missing, and `count` of them where one is absent."""
        if any(use not in values for use in self.uses):
            return np.full(count, np.nan)
        if self.node is None:
            return values[self.uses[0]]
        with np.errstate(all="ignore"):
            weights: Array = evaluate(self.node, values, {})
        given = ~np.isnan(sum(values[use] for use in self.uses))
        return np.where(given & np.isnan(weights), np.inf, weights)  # so that what is undefined is refused


_PLAIN = ("I", "log", "log2", "log10", "log1p", "exp", "sqrt", "abs")
