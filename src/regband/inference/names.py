"""The names of coefficients as people type them: a reference level, dose[2] for C(dose)[2], or b:a for a:b."""

import re
from itertools import product

from regband.errors import RegbandError, quote, suggest
from regband.formula.design import Design, Factor, Term

REFERENCE = -1  # in place of a column, for a level whose coefficient is 0 by definition
_LABEL = r"\[[^\]]*\]"


def _squeezed(text: str) -> str:
    return re.sub(r"[\s`]", "", text)


def spellings(factor: Factor) -> set[str]:
    variable = factor.variable
    bare = [variable.node.children[0].text] if variable.node.value in ("C", "factor") and variable.node.children else []
    return {
        _squeezed(text)
        for text in (variable.name, variable.node.text, *bare, *(f"{f}({b})" for b in bare for f in ("C", "factor")))
    }


def with_backticks(text: str, design: Design) -> str:
    """A name may hold brackets and operators, so each is put in backticks before the text is parsed."""
    spaced = {_squeezed(use.name) for use in design.spec.predictors if " " in use.name}

    def loosely(names: set[str]) -> list[str]:
        unusual = [name for name in names if (name in spaced or not name.isidentifier()) and not name[:1].isdigit()]
        return [r"\s*".join(map(re.escape, name)) for name in sorted(unusual, key=len, reverse=True)]

    variables = loosely({name for term in design.terms for factor in term.factors for name in spellings(factor)})
    piece = "(?:" + "|".join([*variables, r"(?![0-9]|\.[0-9])[\w.]+"]) + f")(?:{_LABEL})?"
    whole = [rf"{name}(?![\w.\[:])" for name in loosely(set(map(_squeezed, design.names)))]
    pattern = "|".join(
        [
            rf"`[^`]*`(?:{_LABEL})?",
            *(rf"(?<![\w.]){each}" for each in (*whole, rf"{piece}(?:\s*:\s*{piece})*(?![\w.(])")),
        ]
    )
    return re.sub(pattern, lambda match: match[0] if match[0] == "pi" else f"`{match[0].replace('`', '')}`", text)


def _parts(text: str) -> list[str]:
    """Split at the colons that are outside brackets."""
    parts, depth = [""], 0
    for character in _squeezed(text):
        depth += (character in "([") - (character in ")]")
        parts = [*parts, ""] if character == ":" and not depth else [*parts[:-1], parts[-1] + character]
    return parts


def _in_order(term: Term, names: list[str]) -> list[int] | None:
    """Which of the names each of the term's factors has."""
    places = [[i for i, name in enumerate(names) if name in spellings(factor)] for factor in term.factors]
    return [each[0] for each in places] if len(names) == len(places) and all(places) else None


def find_term(design: Design, text: object) -> Term | None:
    if not isinstance(text, str):
        return None
    exact = (term for term in design.terms if term.name == text)
    return next(exact, None) or next((term for term in design.terms if _in_order(term, _parts(text))), None)


def find_column(design: Design, text: str) -> int:
    squeezed = list(map(_squeezed, design.names))
    if text in design.names or _squeezed(text) in squeezed:
        return design.names.index(text) if text in design.names else squeezed.index(_squeezed(text))
    pieces = [re.fullmatch(r"(.*?)(?:\[(?:T\.)?['\"]?([^\]]*?)['\"]?\])?", part, re.DOTALL) for part in _parts(text)]
    for term in design.terms:
        order = _in_order(term, [piece[1] for piece in pieces if piece])
        if order is not None:
            wanted = tuple(piece[2] for piece in map(pieces.__getitem__, order) if piece)
            cells = [cell[::-1] for cell in product(*(_labels(design, factor, False) for factor in term.factors[::-1]))]
            if wanted in cells:
                return int(term.columns.start + cells.index(wanted))
            if all(label in _labels(design, factor, True) for label, factor in zip(wanted, term.factors)):
                return REFERENCE
    raise RegbandError(f"The fit has no term {quote(text)}. {suggest(text, design.names)}")


def _labels(design: Design, factor: Factor, with_reference: bool) -> list[str | None]:
    labels = design.labels(factor)
    if labels is None or factor.levels is None:
        return [str(i + 1) for i in range(factor.variable.width)] or [None]
    return [_squeezed(labels[i]) for i in (range(len(labels)) if with_reference else factor.levels)]
