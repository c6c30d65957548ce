"""Numbers as people write them: with a decimal point or comma, and with or without thousands separators."""

import polars as pl

_GROUPED = (
    r"^[-+]?(?:[1-9]\d{{0,2}}(?:(?:{mark}\d{{3}})+|(?: \d{{3}})+|(?:'\d{{3}})+|(?:{mark}\d\d)+{mark}\d{{3}})|\d*)"
)
_SPELLINGS = {
    ".": _GROUPED.format(mark=",") + r"(?:\.\d*)?(?:[eE][-+]?\d+)?$",
    ",": _GROUPED.format(mark=r"\.") + r"(?:,\d*)?(?:[eE][-+]?\d+)?$",
}
_TYPOGRAPHY = {"\u2212": "-", "\u00a0": " ", "\u202f": " ", "\u2009": " ", "\u2019": "'"}

# A quantity with its unit is no number that can be fitted, but it is no category either.
_AMOUNT = r"[-+]?\d[\d.,' ]*"
MONEY = rf"^(?:[-(]?[A-Z]{{0,2}}\p{{Sc}}\s*{_AMOUNT}\)?|{_AMOUNT}\s*(?:\p{{Sc}}|%))$"
MEASURE = rf"^(?:{_AMOUNT}\s*[\p{{L}}°][\p{{L}}/.²³23]{{0,7}}|[A-Z]{{3}} {_AMOUNT}|[<>~≈(]\s*{_AMOUNT}\)?)$"


def parse_numbers(cells: pl.Series, decimal: str) -> pl.Series:
    """Read stripped text under one decimal mark. A cell that is not such a number becomes null."""
    if decimal == ".":
        plain = cells.cast(pl.Float64, strict=False)
        if plain.null_count() == cells.null_count():
            return plain
    text = pl.first().str.replace_many(_TYPOGRAPHY)
    digits = text.str.replace_many({" ": "", "'": "", ",": "", ".": "", decimal: "."})
    spelt = text.str.contains(_SPELLINGS[decimal]) | text.str.contains(r"(?i)^[-+]?inf(inity)?$")
    return cells.to_frame().select(pl.when(spelt).then(digits.cast(pl.Float64, strict=False))).to_series()
