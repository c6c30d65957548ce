"""Expand the right side of a formula into terms, in R's order."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from regband import limits
from regband.errors import RegbandError, quote
from regband.formula.rewrites import EATEN
from regband.formula.syntax import Node

_Terms = list[frozenset[int]]  # each term is a set of variables


class Expansion(NamedTuple):
    terms: tuple[tuple[Node, ...], ...]
    intercept: bool


def expand(right: Node, dot: Sequence[str]) -> Expansion:
    """`dot` lists the columns that a dot stands for."""
    expander = _Expander(dot)
    terms = sorted(expander.terms(right, adding=True), key=len)
    variables = list(expander.variables)
    return Expansion(tuple(tuple(variables[i] for i in sorted(term)) for term in terms), expander.intercept)


def _distinct(terms: Iterable[frozenset[int]]) -> _Terms:
    found: dict[frozenset[int], None] = {}
    for term in terms:
        found[term] = None
        if len(found) > limits.COLUMNS:
            raise RegbandError(
                f"The formula expands to more than {limits.COLUMNS:,} terms, which is the limit. "
                "Use fewer variables, or interactions of a lower order."
            )
    return list(found)


class _Expander:
    def __init__(self, dot: Sequence[str]) -> None:
        self.dot = dot
        self.variables: dict[Node, int] = {}
        self.intercept = True
        self.work = 0

    def terms(self, node: Node, adding: bool) -> _Terms:
        """`adding` is false under a minus sign, where 1 removes the intercept."""
        if node.kind == "number" and node.value in ("0", "1"):
            self.intercept = adding == (node.value == "1")
            return []
        if node.kind == "group":
            return self.terms(node.children[0], adding)
        if node.kind == "sign":
            if node.value == "+":
                raise RegbandError(f"A term is missing before the + in {quote(node.text)}. {EATEN}")
            self.terms(node.children[0], not adding)
            return []
        if node.kind == "dot":
            return _distinct(self._variable(Node("name", name, text=name, typed=f"`{name}`")) for name in self.dot)
        if node.kind in ("name", "call"):
            return [self._variable(node)]
        if node.kind == "pi":
            raise RegbandError(f"There is no column {quote(node.text)}, and the constant cannot be a term.")
        if node.kind == "comparison":
            raise RegbandError(f"Put a comparison inside I(), as in y ~ x + I(x > 50), not {quote(node.text)} alone.")
        if node.kind == "power":
            return self._power(node, adding)
        if node.kind not in ("sum", "product", "interaction"):
            raise RegbandError(
                f"{quote(node.text)} cannot be a term. Put arithmetic inside I(), as in I(2 * x), "
                "and backticks around a column's name, as in `2024`."
            )
        left = self.terms(node.children[0], adding)
        for operator, child in zip(node.value, node.children[1:]):
            right = self.terms(child, adding != (operator == "-"))
            if operator in "*/:" and not (left and right):
                raise RegbandError(f"Cannot expand {quote(node.text)}. Put arithmetic inside I(): I({node.typed}).")
            left = self._combine(operator, left, right)
        return left

    def _variable(self, node: Node) -> frozenset[int]:
        return frozenset([self.variables.setdefault(node, len(self.variables))])

    def _cross(self, left: _Terms, right: _Terms) -> _Terms:
        crossed = _distinct(one | other for one in left for other in right)
        self.work += len(left) * len(right)
        if self.work > 250 * limits.COLUMNS:
            raise RegbandError("The formula repeats too many interactions to expand. Write it more simply.")
        return crossed

    def _combine(self, operator: str, left: _Terms, right: _Terms) -> _Terms:
        if operator == "-":
            removed = set(right)
            return [term for term in left if term not in removed]
        if operator == ":":
            return self._cross(left, right)
        if operator == "/":
            return _distinct(left + self._cross([frozenset[int]().union(*left)], right))
        return _distinct(left + right + (self._cross(left, right) if operator == "*" else []))

    def _power(self, node: Node, adding: bool) -> _Terms:
        base, exponent = node.children
        terms = self.terms(base, adding)
        if len(terms) < 2 and base.kind != "dot":
            raise RegbandError(
                f"In a formula, ^ crosses terms, so {quote(node.text)} would mean just {quote(base.text)}. "
                f"For the power, write I({node.typed})."
            )
        if exponent.kind != "number" or not exponent.value.isdecimal() or not 0 < float(exponent.value) < 1e6:
            raise RegbandError(f"The power in {quote(node.text)} must be a whole number. For arithmetic, use I().")
        result = terms
        for _ in range(min(int(exponent.value), len(terms)) - 1):
            result = self._cross(terms, result)
        return result
