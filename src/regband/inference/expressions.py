"""Read a contrast such as "size - materials" or "-x / (2 * I(x^2))" as a ratio of two linear combinations."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from regband import limits
from regband.arrays import Array
from regband.errors import RegbandError, quote, suggest
from regband.formula.syntax import Node, parse_expression


class Ratio(NamedTuple):
    """Each side holds a weight for every coefficient, and then a constant."""

    numerator: Array
    denominator: Array

    @property
    def is_linear(self) -> bool:
        return not self.denominator[:-1].any()


def read_contrast(text: object, names: Sequence[str]) -> Ratio:
    if not isinstance(text, str) or len(text) > limits.FORMULA_CHARACTERS:
        raise RegbandError(f"A contrast is a short text such as 'size - materials', not {quote(text)}.")
    # A term's name may hold brackets and operators, so known names are put in backticks before parsing.
    unusual = sorted(
        (name for name in names if not name.isidentifier() and not name[0].isdigit()), key=len, reverse=True
    )
    spellings = [r"\s*".join(map(re.escape, name.replace(" ", ""))) for name in unusual]
    pattern = "|".join(
        [r"`[^`]*`", *(rf"(?<![\w.]){spelling}(?![\w.\[:])" for spelling in spellings), r"[\w.]+\[[^\]]*\]"]
    )
    quoted = re.sub(pattern, lambda match: match[0] if match[0][0] == "`" else f"`{match[0]}`", text)
    with np.errstate(all="ignore"):
        numerator, denominator = _evaluate(parse_expression(quoted, "contrast"), names, text)
    if not denominator.any() or not np.isfinite([numerator, denominator]).all():
        raise RegbandError(f"{quote(text)} divides by 0, or holds a number that is too large.")
    if not (numerator[:-1].any() or denominator[:-1].any()):
        raise RegbandError(f"{quote(text)} does not depend on any term. {suggest(text, names)}")
    ratio = Ratio(numerator, denominator)
    return Ratio(numerator / denominator[-1], denominator / denominator[-1]) if ratio.is_linear else ratio


def _evaluate(node: Node, names: Sequence[str], text: str) -> Ratio:
    def unit(position: int) -> Array:
        result: Array = np.eye(1, len(names) + 1, position)[0]
        return result

    def times(left: Array, right: Array) -> Array:
        if left[:-1].any() and right[:-1].any():
            raise RegbandError(f"{quote(text)} is neither a linear combination of terms nor a ratio of two.")
        result: Array = left * right[-1] if left[:-1].any() else right * left[-1]
        return result

    one = unit(len(names))
    if node.kind == "number":
        return Ratio(float(node.value) * one, one)
    if node.kind not in ("group", "sign", "sum", "product"):
        spelt = [i for i, name in enumerate(names) if name.replace(" ", "") == node.text.replace(" ", "")]
        if node.text not in names and not spelt:
            raise RegbandError(f"The fit has no term {quote(node.text)}. {suggest(node.text, names)}")
        return Ratio(unit(names.index(node.text) if node.text in names else spelt[0]), one)
    top, bottom = _evaluate(node.children[0], names, text)
    if node.kind == "sign":
        return Ratio(-top if node.value == "-" else top, bottom)
    for operator, child in zip(node.value, node.children[1:]):
        upper, lower = _evaluate(child, names, text)
        if operator in "*/":
            upper, lower = (upper, lower) if operator == "*" else (lower, upper)
            top, bottom = times(top, upper), times(bottom, lower)
        elif np.array_equal(bottom, lower):
            top = top + upper if operator == "+" else top - upper
        else:
            top, bottom = times(top, lower) + times(upper if operator == "+" else -upper, bottom), times(bottom, lower)
    return Ratio(top, bottom)
