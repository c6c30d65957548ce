"""Numbers as people write them: a decimal point or comma, thousands separators, a unit, or brackets for a minus."""

import re

import polars as pl

_GROUPED = r"(?:[1-9]\d{0,2}(?:(?:<other>\d{3})+|(?:[\s'’]\d{3})+|(?:<other>\d\d)+<other>\d{3})|\d+)"
UNIT = r"(?:[A-Z]{0,2}\p{Sc}|%)"
_DIGITS = rf"(?:{_GROUPED}(?:<mark>\d*)?|<mark>\d+)(?:[eE][-+]?\d+)?"
_NUMBER = rf"^(?:(?:[-+−]?{UNIT}\s*)?[-+−]?{_DIGITS}(?:\s*{UNIT})?|{UNIT}?\s*\({UNIT}?\s*{_DIGITS}\s*{UNIT}?\)%?)$"
SPELLINGS = {a: _NUMBER.replace("<mark>", f"[{a}]").replace("<other>", f"[{b}]") for a, b in (".,", ",.")}

# A quantity with its unit is no number that can be fitted, but it is no category either.
_AMOUNT = r"[-+]?\d[\d.,' ]*"
MEASURE = rf"^(?:{_AMOUNT}\s*[\p{{L}}°][\p{{L}}/.²³23]{{0,7}}|(?:[A-Z]{{3}} |[<>~]|[^\x00-\x7f])\s*{_AMOUNT})$"


def customary_mark(cell: str, separator: str) -> str | None:
    """The decimal mark of an amount such as $42,000, where the currency and its place show who wrote it.

    Fuel has three decimals, so what is written for it stays open: $3.459, €1,789, 1,789 €, 1,459 $ and R$5,499.
    """
    if separator != ";" and re.match(r"[-+−(]?(?:(?:US)?\$|[£¥₹₩])[-+−(]?\d+,", cell):
        return "."
    return "," if re.search(r"\.\d{3}\s*€", cell) else None


def parse_numbers(cells: pl.Series, decimal: str) -> pl.Series:
    """Read stripped text under one decimal mark, with 5% as 0.05. A cell that is not such a number becomes null."""
    swapped = decimal == "," and cells.dtype == pl.String
    plain = (cells.str.replace_many({",": ".", ".": ","}) if swapped else cells).cast(pl.Float64, strict=False)
    if plain.null_count() == cells.null_count():
        return plain
    text = pl.first()
    digits = text.str.replace_all(rf"{UNIT}|[\s'’)]|[{'.' if decimal == ',' else ','}]", "")
    number = digits.str.replace_many({",": ".", "−": "-", "(": "-"}).cast(pl.Float64, strict=False)
    spelt = text.str.contains(SPELLINGS[decimal]) | text.str.contains(r"(?i)^[-+]?inf(inity)?$")
    scale = pl.when(text.str.contains("%", literal=True)).then(100).otherwise(1)
    return cells.to_frame().select(pl.when(spelt).then(number / scale)).to_series()
