"""Dates as people write them, counted in days since 1970-01-01."""

import re
from datetime import datetime, timedelta

import polars as pl

EPOCH = datetime(1970, 1, 1)
ORDERS = ("day-first", "month-first")

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTH_NUMBERS = {name[:size]: i + 1 for i, name in enumerate(_MONTHS) for size in (3, 9)} | {"sept": 9}
_CLOCK = (
    r"(?:(?:t|,? +)(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:\.\d{1,9})?))? ?(?P<half>[ap]m)?"
    r" ?(?:z|utc|gmt|(?P<sign>[-+])(?P<zone>\d\d):?(?P<zone_minute>\d\d)?)?)?"
)
_DAY, _NAME, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<name>[a-z]{3,9})\.?", r"(?P<year>\d{4}|\d\d)"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_SPELLINGS = [
    r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
    rf"(?P<first>\d\d?)[-/.](?P<next>\d\d?)[-/.]{_YEAR}",
    rf"{_WEEKDAY}{_DAY}\.?[-/ ]?{_NAME},?[-/ ]?{_YEAR}",
    rf"{_WEEKDAY}{_NAME} {_DAY},? {_YEAR}",
    r"(?P<year>[12]\d{3})[-/m](?P<month>\d\d)",
    r"(?P<month>\d\d?)/(?P<year>[12]\d{3})",
    rf"(?P<name>{'|'.join(_MONTH_NUMBERS)})\.?[- ]{_YEAR}",
    r"(?P<year>\d{4})[- ]?q(?P<quarter>[1-4])",
    r"q(?P<quarter>[1-4])[- ](?P<year>\d{4})",
]
_ISO = {
    r"^\d{4}-\d\d-\d\d$": "%Y-%m-%d",
    r"^\d{4}-\d\d-\d\d[ T]\d\d:\d\d:[0-5]\d(\.\d+)?$": "%Y-%m-%d %H:%M:%S%.f",
}
DATE_SHAPE = "(?:" + re.sub(r"\?P<\w+>", "?:", "|".join(_SPELLINGS)) + r")(?:$|[t, ])"


def to_days(moments: pl.Series) -> pl.Series:
    """Days since 1970-01-01 of a date or time column. Times with a zone count in UTC."""
    if moments.dtype == pl.Date:
        return moments.cast(pl.Float64)
    return moments.dt.timestamp("us") / 86_400e6


def date_text(days: float) -> str:
    """The inverse, for messages and tables."""
    try:
        return (EPOCH + timedelta(seconds=round(days * 86_400))).isoformat(" ").removesuffix(" 00:00:00")
    except (OverflowError, ValueError):
        return f"day {days:g}"


def parse_dates(cells: pl.Series, order: str) -> pl.Series:
    """Read stripped text as days, with `order` settling 03/04/2025. A cell that is no date becomes null."""
    for shape, spelling in _ISO.items():  # these may differ in every row, so Polars reads them
        if cells.str.contains(shape).all():
            return to_days(cells.str.replace("T", " ", literal=True).str.to_datetime(spelling, strict=False))
    distinct = cells.filter(cells.str.contains(f"(?i)^{DATE_SHAPE}")).unique()
    days = pl.Series([_days(cell, order) for cell in distinct], dtype=pl.Float64)
    return cells.replace_strict(distinct, days, default=None, return_dtype=pl.Float64)


def _days(cell: str, order: str) -> float | None:
    matches = (re.fullmatch(spelling + _CLOCK, cell.lower(), re.ASCII) for spelling in _SPELLINGS)
    match = next(filter(None, matches), None)
    if match is None:
        return None
    parts = {name: text for name, text in match.groupdict().items() if text}
    if "first" in parts:
        day, month = ("first", "next") if order == "day-first" else ("next", "first")
        parts |= {"day": parts[day], "month": parts[month]}
    if "name" in parts:
        parts["month"] = str(_MONTH_NUMBERS.get(parts["name"], 0))
    if "quarter" in parts:
        parts["month"] = str(3 * int(parts["quarter"]) - 2)
    year, hour = int(parts["year"]), int(parts.get("hour", 0))
    if len(parts["year"]) == 2:
        year += 2000 if year < 69 else 1900  # POSIX's rule
    if "half" in parts:
        hour = hour % 12 + 12 * (parts["half"] == "pm")
    try:
        moment = datetime(year, int(parts["month"]), int(parts.get("day", 1)), hour, int(parts.get("minute", 0)))
    except ValueError:
        return None
    zone = 3600 * int(parts.get("zone", 0)) + 60 * int(parts.get("zone_minute", 0))
    seconds = float(parts.get("second", 0)) + (zone if parts.get("sign") == "-" else -zone)
    return ((moment - EPOCH).total_seconds() + seconds) / 86_400
