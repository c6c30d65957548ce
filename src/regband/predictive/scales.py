"""Back to the units of the response, where the formula takes its logarithm or root."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from regband.errors import RegbandError, quote, switch
from regband.formula.specification import Specification
from regband.formula.syntax import Node


class Scale(NamedTuple):
    forward: Callable[[Any], Any]
    inverse: Callable[[Any], Any]
    slope: Callable[[Any], Any]  # of the inverse
    floor: float | None = None  # the least value in the original units
    name: str = ""  # of what is in those units
    logarithm: bool = False

    def to_line(self, values: Any) -> Any:
        """Values in the original units on the scale of the formula. What is below the floor is below every row."""
        if self.floor is None:
            return values
        with np.errstate(all="ignore"):
            return np.where(values < self.floor, -np.inf, self.forward(values))


IDENTITY = Scale(np.asarray, np.asarray, np.ones_like)
_BASES = {"log": np.e, "log2": 2, "log10": 10, "log1p": np.e}


def _logarithm(base: float, shift: float, name: str) -> Scale:
    rate = np.log(base)

    def power(values: Any) -> Any:
        with np.errstate(over="ignore"):
            return np.exp(rate * values)

    return Scale(
        lambda y: np.log(y + shift) / rate, lambda z: power(z) - shift, lambda z: rate * power(z), -shift, name, True
    )


def _root(shift: float, name: str) -> Scale:
    return Scale(
        lambda y: np.sqrt(y + shift),
        lambda z: np.maximum(z, 0) ** 2 - shift,
        lambda z: 2 * np.maximum(z, 0),
        -shift,
        name,
    )


def _bare(node: Node) -> Node:
    return _bare(node.children[0]) if node.kind == "group" or (node.kind, node.value) == ("call", "I") else node


def _shifted(node: Node) -> tuple[float, str]:
    """The constant that is added, as in y + 1, and what it is added to."""
    if node.kind == "sum":
        parts = list(zip("+" + node.value, map(_bare, node.children)))
        rest = [(sign, part) for sign, part in parts if part.kind != "number"]
        if len(rest) < len(parts) and rest[0][0] == "+":
            shift = sum(float(sign + part.value) for sign, part in parts if part.kind == "number")
            return shift, " ".join(f"{sign} {part.text}" for sign, part in rest)[2:]
    return 0.0, node.text


@lru_cache(maxsize=256)
def _undoing(response: Node) -> Scale | None:
    call = _bare(response)
    if call.kind != "call" or call.value not in (*_BASES, "sqrt"):
        return None
    shift, name = _shifted(_bare(call.children[0]))
    if call.value == "sqrt":
        return _root(shift, name)
    return _logarithm(_BASES[call.value], shift + (call.value == "log1p"), name)


def undoing(spec: Specification) -> Scale | None:
    return None if spec.family else _undoing(spec.response.node)


def can_undo(spec: Specification) -> bool:
    return undoing(spec) is not None


def scale_of(spec: Specification, back_transform: object) -> Scale:
    if not switch("back_transform", back_transform):
        return IDENTITY
    if spec.family:
        raise RegbandError(
            f"With family={spec.family.name!r} these values are on the scale of the response already. "
            "Leave back_transform out."
        )
    if (scale := undoing(spec)) is None:
        raise RegbandError(
            f"back_transform undoes log, log2, log10, log1p or sqrt, and the response {quote(spec.response.name)} "
            "is none of these. Leave it out."
        )
    return scale


def log_rate(spec: Specification) -> float:
    """The natural logarithm of the base of a log response, or of a family's link."""
    if spec.family:
        return 1.0
    scale = undoing(spec)
    if scale is None or not scale.logarithm:
        raise RegbandError(
            f"back_transform gives factors for a log response, which {quote(spec.response.name)} is not. Leave it out."
        )
    return float(scale.slope(0.0))
