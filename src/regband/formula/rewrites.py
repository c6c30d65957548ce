"""What people type from R, patsy and fixest that a formula here lacks, and what to write in its place."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from regband.formula.syntax import Node

EATEN = "If a shell removed a $name or a `name`, put the formula in single quotes."
_AS_COLUMN = "Add it to the table as a column"
_RANK = "For anything else, such as the rank of a level, add a column to the table."
_OTHER_ROWS = f"A formula sees one row at a time. {_AS_COLUMN}, with the rows in order of time, and within each series:"
_CODINGS = (
    "Treatment",
    "Sum",
    "Helmert",
    "Poly",
    "Diff",
    "contr.treatment",
    "contr.sum",
    "contr.helmert",
    "contr.poly",
)

# {x}, {y} and {all} stand for the first argument, the second, and all of them.
_ADVICE = {
    "as.factor as.character as.ordered ordered as_factor str": "Write C({x}).",
    "as.numeric as.double float": f"For numbers, dates or a condition, write I(1 * ({{x}})). {_RANK}",
    "as.integer int": f"For whole numbers or a condition, write I(1 * ({{x}})). {_RANK}",
    "as.Date as.POSIXct ymd pd.to_datetime": "Dates are recognised as they are, so write {x}.",
    "lag l L shift": f"{_OTHER_ROWS} shift(1) in pandas or Polars.",
    "lead f": f"{_OTHER_ROWS} shift(-1) in pandas or Polars.",
    "diff d": f"{_OTHER_ROWS} diff() in pandas or Polars.",
    "cut pd.cut pd.qcut ntile bin": "Write a step for each inner break, as in I({x} > 10) + I({x} > 20).",
    "s cr rcs lo pspline nsk": "For a smooth curve, write ns({x}, df=4). With no penalty, df sets how far it bends.",
    "te ti t2": "For a smooth surface with no penalty, write ns({x}, df=3) * ns({y}, df=3).",
    "cc fourier": "For a cycle of length 12, write sin(2 * pi * {x} / 12) + cos(2 * pi * {x} / 12).",
    "standardize zscore": "Write scale({x}), whose standard deviation divides by n - 1.",
    "mean sd std": "Use center({x}) or scale({x}), which are replayed on new rows.",
    "ln": "Write log({all}).",
    "lg": "Write log10({x}) for base 10, or log2({x}) for base 2.",
    "logb": "Write log({all}).",
    "arcsinh ihs": "Write asinh({x}).",
    "logit qlogis": "Write log(({x}) / (1 - ({x}))).",
    "expm1": "Write I(exp({x}) - 1).",
    "tan": "Write I(sin({x}) / cos({x})).",
    "square": "Write I(({x})^2).",
    "power pow": "Write I(({x})^({y})).",
    "pmax maximum": "Write I(({x}) * ({x} > {y}) + ({y}) * ({x} <= {y})).",
    "pmin minimum": "Write I(({x}) * ({x} < {y}) + ({y}) * ({x} >= {y})).",
    "interaction": "For a mean in each pair of levels, write C({x}) * C({y}).",
    "wday weekdays dayofweek": "Write weekday({x}).",
    "months": "Write month({x}).",
    "quarters": "Write quarter({x}).",
    "trend": "Write the time column itself as a term.",
    "cbind": "Fit one model for each. For s events in n trials, use I(s / n) with weights='n' and family='binomial'.",
    "c sw csw": "Fit one model for each.",
    "cluster": "Leave it out, and pass cluster='{x}'.",
    "weights": "Leave it out, and pass weights='{x}'.",
    "is.na isnan": f"Rows with a missing value are dropped. {_AS_COLUMN}, and fill the gaps in {{x}}.",
}
_FUNCTIONS = {name: advice for names, advice in _ADVICE.items() for name in names.split()}
KNOWN = frozenset([*_FUNCTIONS, *_CODINGS, "relevel", "fct_relevel", "i", "ifelse", "if_else", "where", "Q"])

# Patterns in text that the grammar cannot read, the first that matches.
_SIGNS = {
    r"%in%|\.isin\(": "For one of several levels, add the comparisons: I((g == 'a') + (g == 'b')). "
    "For a nested within b, write b / a.",
    r"%%|%/%|%\*%|//": f"{_AS_COLUMN}. For the place of a date in its cycle, write season(date).",
    r"[<>=].*(\||\bor\b)": "Add conditions of which one must hold, as in I((x < 1) + (x > 5) > 0).",
    r"[<>=].*(&|\band\b)|[<>]=?[^<>()]*[<>]": "Multiply conditions that must both hold, as in I((x > 1) * (x < 5)).",
    r"\([^()]*\|": "There are no random effects. For groups whose rows are related, pass their column as cluster=.",
    r"\w::": "Leave out the name of the package and its ::.",
    r"""\w\$\w|\w\[\s*['"]""": "Name the column alone, without its table: x, not data$x or data['x'].",
    r"!(?!=)|~": "Turn the comparison round, as in I(g != 'a') or I(flag == FALSE).",
    r"\{": "Put arithmetic inside I(), as in I(x + 1).",
    r"(^|[-+*/:(])\s*($|[*/:)])(?<!\*\*)(?<!\(\))": f"A term is missing. {EATEN}",
}


def for_text(text: str) -> str:
    """Advice on text that cannot be parsed, with what it had in quotes blanked out."""
    return next(
        (advice for pattern, advice in _SIGNS.items() if re.search(pattern, text)),
        "Check the brackets and operators, and put backticks around a name with signs, as in `cost-plus`.",
    )


def for_function(call: "Node") -> str | None:
    """Advice on a function that is not on the allow-list."""
    given = [argument for argument in call.children if argument.kind != "keyword"]
    x, y, z = [*(argument.typed for argument in given), *"xyz"[len(given) :]][:3]
    if call.value in ("relevel", "fct_relevel") and given:
        return _category(given[0], _level(call, 1))
    if call.value in _CODINGS:
        return f"Write C(g, reference={_level(call, 0) or repr('b')}), with your column for g."
    if call.value == "i" and given:
        if len(given) == 1 or given[1].kind not in ("name", "call"):
            return _category(given[0], _level(call, 1))
        if reference := _level(call, 2):
            return f"With {y} as a term or absorbed, write C({x}, reference={reference}):{y}."
        return f"For a slope in each level, write C({x}):{y}."
    if call.value in ("ifelse", "if_else", "where"):
        return _either(given[1:], x, y, z)
    if call.value in ("cut", "pd.cut") and (breaks := _breaks(call)):
        above = ">=" if any(a.value == "right" and a.children[0].text[:1] == "F" for a in _named(call)) else ">"
        return f"Write {' + '.join(f'I({x} {above} {b.typed})' for b in breaks)}. Each is the step from the bin below."
    if call.value == "Q":
        return f"Put backticks around the name: `{given[0].value if given else 'net sales'}`."
    advice = _FUNCTIONS.get(call.value)
    return advice and advice.format(x=x, y=y, all=", ".join(argument.typed for argument in call.children))


def _either(values: list["Node"], condition: str, yes: str, no: str) -> str:
    if all(value.kind == "string" for value in values):
        return f"Write I({condition}), which is a category with the levels False and True."
    if any(node.kind == "string" or node.typed == "NA" for value in values for node in value.walk()):
        return f"{_AS_COLUMN}."
    if (yes, no) == ("1", "0"):
        return f"Write I(1 * ({condition}))."
    return f"Write I(({condition}) * ({yes}) + (1 - ({condition})) * ({no}))."


def _breaks(call: "Node") -> tuple["Node", ...]:
    """The inner breaks of cut(), where they are listed."""
    named = [argument.children[0] for argument in _named(call) if argument.value in ("breaks", "bins")]
    return next((node.children[1:-1] for node in [*named, *call.children[1:2]] if node.is_list), ())


def _named(call: "Node") -> list["Node"]:
    return [argument for argument in call.children if argument.kind == "keyword"]


def for_arguments(call: "Node") -> str | None:
    """Advice on arguments that a function on the allow-list takes elsewhere."""
    if not call.children:
        return None
    first, *others = call.children
    if call.value == "I" and first.kind == "keyword":
        return f"To compare, write I({first.value} == {first.children[0].typed})."
    if call.value == "scale" and [(a.value, a.children[0].text[:1]) for a in others if a.children] == [("scale", "F")]:
        return f"Write center({first.typed})."
    if call.value == "poly" and others and others[0].kind == "name":
        x, y = first.typed, others[0].typed
        return f"For a surface of degree 2, write poly({x}, 2) + poly({y}, 2) + {x}:{y}."
    for argument in others if call.value in ("C", "factor") else ():
        named = argument.value if argument.kind == "keyword" else ""
        value = argument.children[0] if named else argument
        if named in ("", "levels") and value.is_list:
            return _category(first, value.children[0].typed if value.children else None)
        if value.value in ("Treatment", "contr.treatment") and value.kind != "string":
            return _category(first, _level(value, 0))
        if value.value in _CODINGS and value.kind != "string" and named != "reference":
            return f"Levels are compared with a reference level, which gives the same fit. {_category(first, None)}"
    return None


def _level(call: "Node", position: int) -> str | None:
    """The reference level, given by name or at this position."""
    named = [a.children[0] for a in _named(call) if a.value in ("ref", "reference")]
    return next((a.typed for a in [*named, *call.children[position:]] if a.kind != "keyword"), None)


def _category(column: "Node", reference: str | None) -> str:
    if column.kind == "call" and column.value in ("factor", "as.factor", "C") and column.children:
        column = column.children[0]
    return f"Write C({column.typed}{f', reference={reference}' if reference else ''})."
