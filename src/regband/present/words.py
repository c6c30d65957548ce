"""Numbers and users' text, made fit to show."""

import math
import textwrap
import unicodedata
from collections.abc import Sequence

_HIDDEN = ("Cc", "Cs", "Zl", "Zp")
_REORDERING = "\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"


def plain(text: object, keep: str = "") -> str:
    """Text with its control codes spelt out, so that they cannot steer a terminal."""
    text = str(text)
    if text.isprintable():
        return text
    return "".join(
        ascii(c)[1:-1] if c not in keep and (unicodedata.category(c) in _HIDDEN or c in _REORDERING) else c
        for c in text
    )


def wrapped(text: str, indent: str = "") -> str:
    return textwrap.fill(
        text, 100, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False, break_long_words=False
    )


def columns_wide(text: str) -> int:
    """How many columns of a terminal the text takes."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def missing(value: float | None) -> bool:
    return value is None or math.isnan(value)


def number(value: float | None, digits: int = 4) -> str:
    if value is None or math.isnan(value):
        return "-"
    return f"{value:,.0f}" if 10**digits <= abs(value) + 0.5 < 1e13 else f"{value + 0.0:.{digits}g}"


def p_value(value: float | None) -> str:
    return "-" if value is None or math.isnan(value) else "<0.001" if value < 0.001 else f"{value:.3f}"


def alike(values: Sequence[float | None], error: float | None, digits: int, least: int = 1) -> list[str]:
    """Numbers with the same decimals: `digits` of the error, and at least `least` of the largest."""
    largest = max((abs(value) for value in values if value is not None and math.isfinite(value)), default=0)
    if not largest or error is None or not 0 < error < math.inf:
        return [number(value, 7) for value in values]
    size = math.floor(math.log10(largest))
    decimals = min(max(digits - 1 - math.floor(math.log10(error)), least - 1 - size), 15 - size)
    style = f".{max(decimals, 0)}f" if -4 <= size < 13 else f".{max(decimals + size, 1)}e"
    return ["-" if value is None or math.isnan(value) else format(value + 0.0, style) for value in values]


def interval(low: str, high: str) -> str:
    if "-" in (low, high):
        return "-"
    return f"at least {low}" if high == "inf" else f"at most {high}" if low == "-inf" else f"{low} to {high}"
