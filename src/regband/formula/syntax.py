"""Parse a formula into a small tree. Only what this grammar spells can exist, and nothing is run as Python."""

import re
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from regband import limits
from regband.errors import RegbandError, quote

if TYPE_CHECKING:
    import lark

# R's precedence, loosest first. Chains are flat, so that a long sum does not make a deep tree.
_GRAMMAR = r"""
    ?start: sum
    !?sum: product (("+" | "-") product)*
    !?product: interaction (("*" | "/") interaction)*
    !?interaction: signed (":" signed)*
    !?signed: ("+" | "-") signed -> sign
        | power
    !?power: atom (("^" | "**") signed)?
    ?atom: NUMBER -> number
        | (NAME | QUOTED) -> name
        | STRING -> string
        | "(" sum ")" -> group
        | "[" sum ("," sum)* "]" -> list
        | NAME "(" (argument ("," argument)*)? ")" -> call
    ?argument: sum
        | NAME "=" sum -> keyword
    NUMBER.2: /([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?(?![\w.])/
    NAME: /(?![0-9])([A-Za-z0-9_.]|(?![ -~])[^\s\x00-\x1f])+/
    QUOTED: /`[^`]+`/
    STRING: /"[^"]*"|'[^']*'/
    %ignore /\s+/
"""
_LITERAL = r"""`[^`]*`|"[^"]*"|'[^']*'"""


@dataclass(frozen=True)
class Node:
    """A piece of a formula. Two nodes are equal where they mean the same, however they were typed."""

    kind: str  # a rule of the grammar
    value: str = ""  # a name, a number, a string, or the operators of a chain with one character each
    children: tuple["Node", ...] = ()
    text: str = field(default="", compare=False)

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
        raise RegbandError(
            f"Cannot read {quote(text.strip())} in the {what}: {cause}. Check the brackets and operators, "
            "and put backticks around a name with spaces or signs, as in `net sales`."
        ) from None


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
        return Node("dot" if spelt == "." else kind, value, text=value)
    if kind == "call":
        value = value.removeprefix("np.").removeprefix("numpy.")
    return Node(kind, value, children, re.sub(r"\s+", " ", spelt).replace("`", ""))


def parse_formula(text: str) -> tuple[Node, Node]:
    """The left and the right side."""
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
    return parse_expression(text[: tildes[0]]), parse_expression(text[tildes[0] + 1 :])
