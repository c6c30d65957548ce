"""The allow-list: which functions a variable may call, with which arguments, and what they compute."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from regband import limits
from regband.arrays import Array
from regband.data.batch import Use, Values
from regband.data.reading import Reading
from regband.errors import RegbandError, listing, quote, suggest
from regband.formula import rewrites, transforms
from regband.formula.comparisons import as_they_are, compare
from regband.formula.dates import LABELS, PARTS, date_part
from regband.formula.syntax import Node
from regband.formula.transforms import Learning, Transform
from regband.frozen import lazy

_PLAIN: dict[str, Callable[[Array], Array]] = {
    "I": np.positive, "log": np.log, "log2": np.log2, "log10": np.log10, "log1p": np.log1p, "exp": np.exp,
    "sqrt": np.sqrt, "abs": np.abs, "sin": np.sin, "cos": np.cos, "asinh": np.arcsinh, "offset": np.positive,
}  # fmt: skip
_OPTIONS: dict[str, tuple[str, ...]] = dict.fromkeys([*_PLAIN, "center", "scale", *PARTS], ()) | {
    "log": ("base",), "poly": ("degree", "raw"), "bs": ("df", "knots", "degree"), "ns": ("df", "knots"),
    "C": ("reference",), "factor": ("reference",),
}  # fmt: skip
FUNCTIONS = frozenset(_OPTIONS) | rewrites.KNOWN
_BASES = ("poly", "bs", "ns")
_OPERATORS = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power}
_TRUTH = {"TRUE": True, "True": True, "T": True, "FALSE": False, "False": False, "F": False}


@dataclass(frozen=True)
class Variable:
    """One factor of a term: a column, or an expression of columns."""

    node: Node
    name: str
    uses: tuple[Use, ...]
    width: int = 0  # the columns of a basis such as poly(); 0 for a single one
    reference: str | None = None
    derived: Node | None = None  # of a category that is not a column: the comparison, or the part of a date

    @lazy
    def columns(self) -> list[str]:
        """Their names, if it is a number."""
        return [f"{self.name}[{i + 1}]" for i in range(self.width)] or [self.name]


def variable(node: Node, role: Any = "either") -> Variable:
    """Check an expression against the allow-list. The role "either" is that of a term."""
    if node.kind == "name":
        return Variable(node, node.text, (Use(node.value, role),))
    function = node.value if node.kind == "call" and role == "either" else ""
    argument, options = _arguments(node) if function else (node, {})
    if function in ("C", "factor"):
        reference = options.get("reference")
        level = None if reference is None else reference.value if reference.kind == "string" else reference.text
        name = f"{function}({argument.text})"
        if argument.kind == "name":
            return Variable(node, name, (Use(argument.value, "label"),), reference=level)
        if argument.kind != "comparison" and not (argument.kind == "call" and argument.value in PARTS):
            _uses(argument)  # for its refusals
            raise RegbandError(
                f"{function}() takes a column, a comparison or a part of a date. "
                f"Add {quote(argument.text)} to the table as a column."
            )
        return Variable(node, name, _category_uses(argument), reference=level, derived=argument)
    if function in PARTS and function != "year":
        return Variable(node, node.text, _category_uses(node), derived=node)
    if function == "I" and argument.kind == "comparison":
        return Variable(node, node.text, _category_uses(argument), derived=argument)
    width = _settings(node)["width"] if function in _BASES else 0
    return Variable(node, node.text, _some(node, _uses(argument if function in (*_BASES, "offset") else node)), width)


def _some(node: Node, uses: list[Use]) -> tuple[Use, ...]:
    if not uses:
        raise RegbandError(f"{quote(node.text)} names no column. Put backticks around a name such as `2024`.")
    return tuple(dict.fromkeys(uses))


def _category_uses(node: Node) -> tuple[Use, ...]:
    return _some(node, _uses(node) if node.kind == "comparison" else [_dates(node)])


def _dates(call: Node) -> Use:
    column = _arguments(call)[0]
    if column.kind != "name":
        _uses(column)  # for its refusals
        raise RegbandError(f"{call.value}() takes the name of a column of dates, not {quote(column.text)}.")
    return Use(column.value, "number")


def _uses(node: Node) -> list[Use]:
    """The columns in an arithmetic expression."""
    if node.kind == "name":
        return [Use(node.value, "number")]
    if node.kind == "call":
        argument = _arguments(node)[0]
        if node.value in ("C", "factor", "offset", "season", *_BASES):
            raise RegbandError(f"{quote(node.text)} can only be a term on the right side, not part of an expression.")
        if node.value == "weekday":  # R, pandas and Polars number the days in three ways
            raise RegbandError(f"{node.text} is not a number. Compare it with a day, as in I({node.typed} >= 'Sat').")
        if node.value in ("center", "scale"):
            return list(_some(node, _uses(argument)))
        return [_dates(node)] if node.value in PARTS else _uses(argument)
    if node.kind == "comparison":
        left, right = node.children
        if right.kind == "string" and left.kind == "call" and left.value in LABELS:
            return [_dates(left)]
        if uses := as_they_are(node):
            return uses
    elif node.kind not in ("number", "pi", "group", "sign", "sum", "product", "power"):
        raise RegbandError(f"{quote(node.text)} is not arithmetic. Use columns, numbers, + - * / ^ and functions.")
    return [use for child in node.children for use in _uses(child)]


def _no_function(call: Node) -> RegbandError:
    """Only letters out of order or case count as a slip, since a name that is merely near is another function."""
    slips = [f"Did you mean {quote(f)}?" for f in _OPTIONS if sorted(f.lower()) == sorted(call.value.lower())]
    advice = rewrites.for_function(call) or "".join(slips[:1])
    functions = listing(sorted(_OPTIONS, key=str.lower), most=len(_OPTIONS))
    return RegbandError(
        f"A formula has no function {quote(call.value)}. "
        + (advice or f"Add the result to the table as a column. The functions are {functions}.")
    )


def _arguments(call: Node) -> tuple[Node, dict[str, Node]]:
    if call.value not in _OPTIONS:
        raise _no_function(call)
    if advice := rewrites.for_arguments(call):
        raise RegbandError(f"{quote(call.text)} is written differently here. {advice}")
    allowed, options = _OPTIONS[call.value], {}
    if not call.children or call.children[0].kind == "keyword" or len(call.children) > 1 + len(allowed):
        takes = listing(["a column first" if allowed else "one column or expression", *(f"{a}=" for a in allowed)])
        raise RegbandError(
            f"{call.value}() takes {takes}, which {quote(call.text)} does not fit. "
            "What it cannot compute can be added to the table as a column."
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
    """The arguments of poly(), bs() or ns(), with their defaults."""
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
    least, shape = (degree, {"degree": degree}) if call.value == "bs" else (1, {})
    if "knots" not in options:
        return {"width": whole("df", least, least, limits.COLUMNS), **shape, "knots": None}
    given = options["knots"]
    items = given.children if given.is_list else (given,)
    if "df" in options or any(node.kind not in ("number", "sign") for item in items for node in item.walk()):
        raise RegbandError(f"In {quote(call.text)}, give either df or knots, the latter as numbers: knots=c(1, 2).")
    return {"width": least + len(items), **shape, "knots": [float(evaluate(item, {}, {})) for item in items]}


def learners(nodes: Iterable[Node], readings: Mapping[Use, Reading]) -> dict[Node, Learning | Transform]:
    """The calls that must be set up before they can be computed."""
    found: dict[Node, Learning | Transform] = {}
    for call in nodes:
        if call.kind == "call" and call.value in ("center", "scale"):
            found[call] = (transforms.center if call.value == "center" else transforms.scale)(call.text)
        elif call.kind == "call" and call.value == "poly":
            degree, raw = _settings(call).values()
            found[call] = transforms.Powers(degree) if raw else transforms.poly(call.text, degree)
        elif call.kind == "call" and call.value in ("bs", "ns"):
            found[call] = (transforms.bs if call.value == "bs" else transforms.ns)(call.text, *_settings(call).values())
        elif call.kind == "call" and call.value in PARTS:
            found[call] = date_part(call, readings[_dates(call)])
    return found


def evaluate(node: Node, values: Values, learnt: Mapping[Node, Any]) -> Any:
    """Compute a checked expression in float64."""
    if node.kind == "name":
        return values[Use(node.value, "number")]
    if node.kind == "number":
        return np.float64(node.value)
    if node.kind == "pi":
        return np.float64(np.pi)
    if node.kind == "comparison":
        sides = [values[use] for use in as_they_are(node)] or [
            evaluate(side, values, learnt) for side in node.children if side.kind != "string"
        ]
        return compare(node.value, *(learnt[node](*sides) if node in learnt else sides))
    result = evaluate(node.children[0], values, learnt)
    if node.kind == "call":
        return _PLAIN[node.value](result) if node.value in _PLAIN else learnt[node](result)
    if node.kind == "sign":
        return -result if node.value == "-" else result
    for operator, child in zip(node.value, node.children[1:]):
        result = _OPERATORS[operator](result, evaluate(child, values, learnt))
    return result
