"""Parse a formula into a small tree. Only what this grammar spells can exist, and nothing is run as Python."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from regband import limits
from regband.errors import RegbandError, quote
from regband.formula import rewrites

if TYPE_CHECKING:
    import lark

# R's precedence, loosest first. Chains are flat, so that a long sum does not make a deep tree.
_GRAMMAR = r"""
    ?start: comparison
    !?comparison: sum (("<" | "<=" | ">" | ">=" | "==" | "!=") sum)?
    !?sum: product (("+" | "-") product)*
    !?product: interaction (("*" | "/") interaction)*
    !?interaction: signed (":" signed)*
    !?signed: ("+" | "-") signed -> sign
        | power
    !?power: atom (("^" | "**") signed)?
    ?atom: NUMBER -> number
        | (NAME | QUOTED) -> name
        | STRING -> string
        | "(" comparison ")" -> group
        | "[" sum ("," sum)* "]" -> list
        | NAME "(" (argument ("," argument)*)? ")" -> call
    ?argument: comparison
        | NAME "=" comparison -> keyword
    NUMBER.2: /([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?(?![\w.])/
    NAME: /(?![0-9])([A-Za-z0-9_.]|(?![ -~])[^\s\x00-\x1f])+/
    QUOTED: /`[^`]+`/
    STRING: /"[^"]*"|'[^']*'/
    %ignore /\s+/
"""
_LITERAL = r"""`[^`]*`|"[^"]*"|'[^']*'"""
_WORD = r"""[^\s~+\-*/:^()\[\]{},=<>!|`"']+"""
# Words side by side, perhaps with a unit in brackets, as in Living Area (sq ft). No formula has a use for them.
_PHRASE = rf"(?P<words>{_WORD}(?:[ \t\xa0]+{_WORD})*)(?P<unit> +\([^()`]+\))?"
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_TRUTH = {"TRUE": "True", "True": "True", "FALSE": "False", "False": "False"}


@dataclass(frozen=True)
class Node:
    """A piece of a formula. Two nodes are equal where they mean the same, however they were typed."""

    kind: str  # a rule of the grammar
    value: str = ""  # a name, a number, a string, or the operators of a chain with one character each
    children: tuple["Node", ...] = ()
    text: str = field(default="", compare=False)  # as it is shown
    typed: str = field(default="", compare=False)  # with its backticks, to be typed again

    @property
    def is_list(self) -> bool:
        """As in c(1, 2) or [1, 2]."""
        return self.kind == "list" or (self.kind, self.value) == ("call", "c")

    def walk(self) -> list["Node"]:
        """This node and all below it, in reading order."""
        return [self, *(node for child in self.children for node in child.walk())]


@cache
def _parser() -> "lark.Lark":
    import lark

    return lark.Lark(_GRAMMAR, parser="lalr", propagate_positions=True)


@lru_cache(maxsize=256)
def parse_expression(text: str, what: str = "formula") -> Node:
    import lark

    try:
        return _node(_parser().parse(text), text, 0)
    except lark.UnexpectedInput as error:
        ended = getattr(getattr(error, "token", None), "type", "") == "$END"
        at = error.pos_in_stream or 0
        cause = "it ends too early" if ended else f"{quote(text[at : at + 20].strip())} is not expected there"
        advice = rewrites.for_text(re.sub(_LITERAL, "'x'", text))
        raise RegbandError(f"Cannot read {quote(text.strip())} in the {what}: {cause}. {advice}") from None


def _node(tree: Any, text: str, depth: int) -> Node:
    if depth > limits.NESTING:
        raise RegbandError(f"The formula is nested more than {limits.NESTING} deep, which is the limit.")
    tokens = [str(child) for child in tree.children if isinstance(child, str)]
    children = tuple(_node(child, text, depth + 1) for child in tree.children if not isinstance(child, str))
    kind, value = str(tree.data), "".join("^" if token == "**" else token for token in tokens)
    if kind == "string" or (kind == "name" and value.startswith("`")):
        value = value[1:-1]
    spelt = text[tree.meta.start_pos : tree.meta.end_pos]
    if kind == "name":
        kind = "dot" if spelt == "." else "pi" if spelt in ("pi", "np.pi", "numpy.pi", "math.pi") else kind
        return Node(kind, value, text=value, typed=spelt)
    if kind == "comparison":
        value, children = _comparison(value, children)
    if kind == "call":
        value, children = _call(value.removeprefix("np.").removeprefix("numpy."), children)
    shown = re.sub(rf"{_LITERAL}|\s+", lambda match: match[0].strip("`") if match[0].strip() else " ", spelt)
    return Node(kind, value, children, shown, spelt)


def _comparison(operator: str, sides: tuple[Node, ...]) -> tuple[str, tuple[Node, ...]]:
    """TRUE and FALSE are levels, and a level goes on the right."""
    sides = tuple(Node("string", _TRUTH[s.typed], (), s.text, s.typed) if s.typed in _TRUTH else s for s in sides)
    return (_MIRRORED.get(operator, operator), sides[::-1]) if sides[0].kind == "string" else (operator, sides)


def _call(function: str, arguments: tuple[Node, ...]) -> tuple[str, tuple[Node, ...]]:
    """A logarithm to a base is spelt out, so that a call of log is always the natural one, to whatever undoes it."""
    if function != "log" or len(arguments) != 2 or arguments[0].kind == "keyword":
        return function, arguments
    value, base = arguments
    if base.kind == "keyword":
        if base.value != "base":
            return function, arguments
        base = base.children[0]
    if base.typed in ("2", "10"):
        return f"log{base.typed}", (value,)
    return "I", (Node("product", "/", tuple(Node("call", "log", (side,)) for side in (value, base))),)


def with_backticks(text: str, names: Collection[str]) -> str:
    """Quote these names wherever they stand whole and unquoted."""
    spellings = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    pattern = rf"(?P<name>(?<![\w.])(?:{spellings})(?![\w.]))|{_LITERAL}"
    return re.sub(pattern, lambda match: f"`{match[0]}`" if match["name"] else match[0], text) if names else text


def quote_phrases(text: str, functions: Collection[str]) -> str:
    """Quote names with spaces. One of these functions, with a space before its bracket, is still a call."""

    def quoted(match: re.Match[str]) -> str:
        words, unit = match["words"], match["unit"]
        if not words or "%in%" in words or "%%" in words:
            return match[0]
        if re.search(r"&|\b(and|or)\b", words) and text[: match.start()].rstrip().endswith((*"<>=)'\"",)):
            return match[0]  # it joins two conditions, which the refusal should see
        if unit and words.removeprefix("np.") in functions:
            return words + quote_phrases(unit, functions)
        return f"`{match[0]}`" if unit or len(words.split()) > 1 else words

    return re.sub(f"{_LITERAL}|{_PHRASE}", quoted, text)


def parse_formula(text: str, functions: Collection[str]) -> tuple[Node, Node, Node | None]:
    """The left side, the right side, and the effects after a bar."""
    if len(text) > limits.FORMULA_CHARACTERS:
        raise RegbandError(
            f"The formula has {len(text):,} characters, past the limit of {limits.FORMULA_CHARACTERS:,}. "
            "A dot stands for all other columns, as in 'y ~ .'."
        )
    tildes = [match.start() for match in re.finditer(f"{_LITERAL}|~", text) if match[0] == "~"]
    if len(tildes) != 1 or not text[: tildes[0]].strip() or not text[tildes[0] + 1 :].strip():
        raise RegbandError(
            f"{quote(text)} is not a formula. Write one ~ between the response and the terms: 'y ~ x + z'."
        )
    parts = [text[: tildes[0]], *_split_at_bars(text[tildes[0] + 1 :])]
    if len(parts) > 3 or not all(part.strip() for part in parts):
        raise RegbandError("Write one | between the terms and the absorbed effects: 'y ~ x | firm + year'.")
    left, right, *effects = (parse_expression(quote_phrases(part, functions)) for part in parts)
    return left, right, effects[0] if effects else None


def _split_at_bars(text: str) -> list[str]:
    """Those outside brackets and quotes."""
    depth, bars = 0, [-1]
    for match in re.finditer(rf"{_LITERAL}|[()|]", text):
        depth += (match[0] == "(") - (match[0] == ")")
        bars += [match.start()] * (match[0] == "|" and not depth)
    return [text[start + 1 : end] for start, end in zip(bars, [*bars[1:], len(text)])]
