"""Read a contrast: a linear combination of terms, a ratio of two, or any smooth function of them."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from regband import limits
from regband.arrays import Array
from regband.errors import RegbandError, listed, quote, suggest
from regband.formula.design import Design
from regband.formula.syntax import Node, parse_expression
from regband.inference.names import REFERENCE, find_column, with_backticks

_FUNCTIONS: dict[str, Callable[[Array], Array]] = {
    "exp": np.exp, "log": np.log, "log2": np.log2, "log10": np.log10, "sqrt": np.sqrt,
    "plogis": lambda values: 1 / (1 + np.exp(-values)),
}  # fmt: skip
_OPERATORS = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power}


class Smooth(NamedTuple):
    node: Node
    columns: dict[str, int]  # of the terms that it names

    def __call__(self, coefficients: Array, node: Node | None = None) -> Array:
        """At each column of coefficients, which may be complex."""
        node = node or self.node
        if node.kind == "number" or (node.kind == "name" and self.columns[node.text] == REFERENCE):
            return np.full(coefficients.shape[1], float(node.value) if node.kind == "number" else 0.0)
        result: Array = (
            coefficients[self.columns[node.text]] if node.kind == "name" else self(coefficients, node.children[0])
        )
        if node.kind in ("call", "sign"):
            return _FUNCTIONS[node.value](result) if node.kind == "call" else -result if node.value == "-" else result
        for operator, child in zip(node.value, node.children[1:]):
            result = _OPERATORS[operator](result, self(coefficients, child))
        return result


class Ratio(NamedTuple):
    """Each side holds a weight for every coefficient, and then a constant."""

    numerator: Array
    denominator: Array

    @property
    def is_linear(self) -> bool:
        return not self.denominator[:-1].any()


class _NoRatio(Exception):
    pass


def read_contrast(text: object, design: Design) -> Ratio | Smooth:
    """'a = b' is a - b."""
    if not isinstance(text, str) or len(text) > limits.FORMULA_CHARACTERS:
        raise RegbandError(f"A contrast is a short text such as 'size - materials', not {quote(text)}.")
    quoted = with_backticks(text, design)
    if sides := re.fullmatch(r"((?:`[^`]*`|[^`=<>!])+)==?((?:`[^`]*`|[^`=<>!])+)", quoted):
        quoted = f"({sides[1]}) - ({sides[2]})"
    node = parse_expression(quoted, "contrast")
    for part in node.walk():
        if part.kind == "call" and (part.value not in _FUNCTIONS or len(part.children) != 1):
            raise RegbandError(
                f"The fit has no term {quote(part.text)}. {suggest(part.text, [*design.names, *_FUNCTIONS])}"
            )
        if part.kind not in ("number", "name", "call", "group", "sign", "sum", "product", "power"):
            raise RegbandError(f"{quote(text)} is not arithmetic on the terms. Write one such as 'a - b', or 'a = 2'.")
    columns = {part.text: find_column(design, part.text) for part in node.walk() if part.kind == "name"}
    try:
        with np.errstate(all="ignore"):
            numerator, denominator = _ratio(node, columns, len(design.names))
    except _NoRatio:
        if set(columns.values()) - {REFERENCE}:
            return Smooth(node, columns)
        numerator = denominator = np.eye(1, len(design.names) + 1, len(design.names))[0]
    if not denominator.any() or not np.isfinite([numerator, denominator]).all():
        raise RegbandError(f"{quote(text)} divides by 0, or holds a number that is too large.")
    if not (numerator[:-1].any() or denominator[:-1].any()):
        hint = "A reference level is 0 by definition." if REFERENCE in columns.values() else suggest(text, design.names)
        raise RegbandError(f"{quote(text)} does not depend on any term. {hint}")
    ratio = Ratio(numerator, denominator)
    return Ratio(numerator / denominator[-1], denominator / denominator[-1]) if ratio.is_linear else ratio


def _ratio(node: Node, columns: dict[str, int], count: int) -> Ratio:
    def times(left: Array, right: Array) -> Array:
        if left[:-1].any() and right[:-1].any():
            raise _NoRatio
        result: Array = left * right[-1] if left[:-1].any() else right * left[-1]
        return result

    one = np.eye(1, count + 1, count)[0]
    if node.kind == "name":
        return Ratio(np.eye(1, count + 1, columns[node.text])[0], one)  # all 0 for a reference
    if not any(part.kind == "name" for part in node.walk()):
        return Ratio(Smooth(node, {})(np.zeros((1, 1)))[0] * one, one)
    if node.kind in ("call", "power"):
        raise _NoRatio
    top, bottom = _ratio(node.children[0], columns, count)
    if node.kind == "sign":
        return Ratio(-top if node.value == "-" else top, bottom)
    for operator, child in zip(node.value, node.children[1:]):
        upper, lower = _ratio(child, columns, count)
        if operator in "*/":
            upper, lower = (upper, lower) if operator == "*" else (lower, upper)
            top, bottom = times(top, upper), times(bottom, lower)
        elif np.array_equal(bottom, lower):
            top = top + upper if operator == "+" else top - upper
        else:
            top, bottom = times(top, lower) + times(upper if operator == "+" else -upper, bottom), times(bottom, lower)
    return Ratio(top, bottom)


def flat(given: tuple[object, ...]) -> list[object]:
    """Several texts may be given one by one, or as a list."""
    return [each for item in given for each in listed(item)]
