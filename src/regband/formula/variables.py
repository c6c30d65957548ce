"""The allow-list: which functions a variable may call, with which arguments, and what they compute."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from regband import limits
from regband.arrays import Array
from regband.data.batch import Use, Values
from regband.errors import RegbandError, quote, suggest
from regband.formula import transforms
from regband.formula.syntax import Node
from regband.formula.transforms import Learning, Transform

_PLAIN: dict[str, Callable[[Array], Array]] = {
    "I": np.positive, "log": np.log, "log2": np.log2, "log10": np.log10, "log1p": np.log1p,
    "exp": np.exp, "sqrt": np.sqrt, "abs": np.abs,
}  # fmt: skip
_OPTIONS: dict[str, tuple[str, ...]] = dict.fromkeys([*_PLAIN, "center", "scale"], ()) | {
    "poly": ("degree", "raw"), "bs": ("df", "knots", "degree"), "C": ("reference",), "factor": ("reference",),
}  # fmt: skip
_OPERATORS = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power}
_INSTEAD = dict.fromkeys(["mean", "sd", "std"], "Use center(x) or scale(x), which are replayed on new rows.") | {
    "ln": "Use log().",
    "Q": "Put backticks around the name, as in `net sales`.",
    "offset": "Subtract it from the response instead, as in I(y - z) ~ x.",
}
_TRUTH = {"TRUE": True, "True": True, "T": True, "FALSE": False, "False": False, "F": False}


@dataclass(frozen=True)
class Variable:
    """One factor of a term: a column, or an expression of columns."""

    node: Node
    name: str
    uses: tuple[Use, ...]
    width: int = 0  # the columns of a basis such as poly(); 0 for a single one
    reference: str | None = None


def variable(node: Node, role: Any = "either") -> Variable:
    """Check an expression against the allow-list."""
    if node.kind == "name":
        return Variable(node, node.text, (Use(node.value, role),))
    if node.kind == "call" and node.value in ("C", "factor") and role == "either":
        column, options = _arguments(node)
        if column.kind != "name":
            raise RegbandError(f"{node.value}() takes the name of a column, not {quote(column.text)}.")
        reference = options.get("reference")
        level = None if reference is None else reference.value if reference.kind == "string" else reference.text
        return Variable(node, f"{node.value}({column.text})", (Use(column.value, "label"),), reference=level)
    is_basis = node.kind == "call" and node.value in ("poly", "bs") and role == "either"
    width = _settings(node)["width"] if is_basis else 0
    names = _columns(_arguments(node)[0] if is_basis else node)
    if not names:
        raise RegbandError(f"{quote(node.text)} names no column. Put backticks around a name such as `2024`.")
    return Variable(node, node.text, tuple(Use(name, "number") for name in dict.fromkeys(names)), width)


def _columns(node: Node) -> list[str]:
    """The columns in an arithmetic expression."""
    if node.kind == "name":
        return [node.value]
    if node.kind == "call":
        argument = _arguments(node)[0]
        if node.value in ("C", "factor", "poly", "bs"):
            raise RegbandError(f"{quote(node.text)} can only be a term on the right side, not part of an expression.")
        return _columns(argument)
    if node.kind not in ("number", "group", "sign", "sum", "product", "power"):
        raise RegbandError(f"{quote(node.text)} is not arithmetic. Use columns, numbers, + - * / ^ and functions.")
    return [name for child in node.children for name in _columns(child)]


def _arguments(call: Node) -> tuple[Node, dict[str, Node]]:
    if call.value not in _OPTIONS:
        advice = _INSTEAD.get(call.value) or suggest(call.value, _OPTIONS)
        raise RegbandError(f"A formula has no function {quote(call.value)}. {advice}")
    allowed, options = _OPTIONS[call.value], {}
    if not call.children or call.children[0].kind == "keyword" or len(call.children) > 1 + len(allowed):
        raise RegbandError(
            f"Write {quote(call.text)} as {call.value}({', '.join(['x', *(f'{a}=' for a in allowed)])})."
        )
    for position, argument in enumerate(call.children[1:]):
        name, value = (
            (argument.value, argument.children[0]) if argument.kind == "keyword" else (allowed[position], argument)
        )
        if name not in allowed:
            raise RegbandError(f"{call.value}() has no argument {quote(name)}. {suggest(name, allowed)}")
        if name in options:
            raise RegbandError(f"{quote(call.text)} gives {name} twice.")
        options[name] = value
    return call.children[0], options


def _settings(call: Node) -> dict[str, Any]:
    """The arguments of poly() or bs(), with their defaults."""
    options = _arguments(call)[1]

    def whole(name: str, default: int, least: int, most: int) -> int:
        text = options[name].text if name in options else str(default)
        if not (text.isascii() and text.isdecimal() and least <= float(text) <= most):
            raise RegbandError(f"In {quote(call.text)}, {name} must be a whole number from {least} to {most:,}.")
        return int(text)

    degree = whole("degree", 1 if call.value == "poly" else 3, 1, limits.DEGREE)
    if call.value == "poly":
        raw = options["raw"].text if "raw" in options else "FALSE"
        if raw not in _TRUTH:
            raise RegbandError(f"In {quote(call.text)}, raw must be TRUE or FALSE.")
        return {"width": degree, "raw": _TRUTH[raw]}
    if "knots" not in options:
        return {"width": whole("df", degree, degree, limits.COLUMNS), "degree": degree, "knots": None}
    given = options["knots"]
    items = given.children if given.kind == "list" or (given.kind, given.value) == ("call", "c") else (given,)
    if "df" in options or any(node.kind not in ("number", "sign") for item in items for node in item.walk()):
        raise RegbandError(f"In {quote(call.text)}, give either df or knots, the latter as numbers: knots=c(1, 2).")
    return {"width": degree + len(items), "degree": degree, "knots": [float(evaluate(item, {}, {})) for item in items]}


def learners(node: Node) -> dict[Node, Learning | Transform]:
    """The calls in an expression that must be set up before it can be computed."""
    found: dict[Node, Learning | Transform] = {}
    for call in node.walk():
        if call.kind == "call" and call.value in ("center", "scale"):
            found[call] = (transforms.center if call.value == "center" else transforms.scale)(call.text)
        elif call.kind == "call" and call.value == "poly":
            degree, raw = _settings(call).values()
            found[call] = transforms.Powers(degree) if raw else transforms.poly(call.text, degree)
        elif call.kind == "call" and call.value == "bs":
            found[call] = transforms.bs(call.text, *_settings(call).values())
    return found


def evaluate(node: Node, values: Values, learnt: Mapping[Node, Transform]) -> Any:
    """Compute a checked expression in float64."""
    if node.kind == "name":
        return values[Use(node.value, "number")]
    if node.kind == "number":
        return np.float64(node.value)
    result = evaluate(node.children[0], values, learnt)
    if node.kind == "call":
        return _PLAIN[node.value](result) if node.value in _PLAIN else learnt[node](result)
    if node.kind == "sign":
        return -result if node.value == "-" else result
    for operator, child in zip(node.value, node.children[1:]):
        result = _OPERATORS[operator](result, evaluate(child, values, learnt))
    return result
