"""Turn a reader's columns into float64 values and labels, under frozen readings."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from unicodedata import normalize

import numpy as np
import polars as pl

from regband.arrays import Array
from regband.data.batch import Batch, Column, Mixed, Place, Raw, Use
from regband.data.dates import ORDERS, parse_dates, to_days
from regband.data.labels import Labels, as_number, factorise
from regband.data.layout import fold
from regband.data.numbers import MEASURE, UNIT, parse_numbers
from regband.data.reading import Cell, Reading, ambiguous_number
from regband.errors import RegbandError, quote

_WHOLE = re.compile(r"^(-?\d+)\.0+$|^(\d{4}-\d\d-\d\d) 00:00:00$")
_TRUTH = {spelling: word for word in ("True", "False") for spelling in (word.lower(), word.upper())}


@dataclass
class _Stray(Exception):
    """The cells of a column that cannot be read, with their positions."""

    cells: pl.Series
    rows: pl.Series


def convert(raw: Raw, readings: Mapping[Use, Reading], copied: bool = False) -> Batch:
    """Unless they are `copied`, the values may share memory with the reader's."""
    values, labels = {}, {}
    for use, reading in readings.items():
        column = raw.columns[use.name]
        if use.role == "text":
            labels[use] = _as_typed(use, column)
        elif reading.kind == "category":
            labels[use] = _labels(use, column, reading)
        else:
            try:
                numbers = _numbers(use, column, reading, raw.place)
            except _Stray as stray:
                numeric = {other.name for other in readings if readings[other].kind == "number"} - {use.name}
                beside = [raw.columns[name] for name in numeric]
                raise _refusal(use, stray, reading, raw.place, beside) from None
            if reading.missing and reading.kind == "number":  # 9999 is a code however it is written or stored
                numbers = np.where(np.isin(numbers, _codes(reading)), np.nan, numbers)
            values[use] = numbers.copy() if copied else numbers
    return Batch(values, raw.place, labels, raw.notes)


def _codes(reading: Reading) -> list[float]:
    return [code for code in map(as_number, reading.missing) if code is not None]


def _numbers(use: Use, column: Column, reading: Reading, place: Place) -> Array:
    if type(column) is pl.Series and type(column.dtype) is pl.Float64 and reading.kind == "number":
        return column.to_numpy()
    if isinstance(column, np.ndarray):
        if reading.kind == "number" or np.isnan(column).all():
            return column.astype(np.float64, copy=False)
        column = pl.Series(column)
    elif isinstance(column, Labels):
        if column.numbers:
            return np.array([*column.numbers, np.nan]).take(column.codes)
        column = column.text()
    elif isinstance(column, Mixed):
        if reading.kind == "number":
            typed = column.numbers
            return np.where(np.isnan(typed), _parsed(use, column.text(), reading, place).to_numpy(), typed)
        column = column.spelt
    if column.dtype in (pl.String, pl.Enum, pl.Categorical):
        return _parsed(use, column.cast(pl.String), reading, place).to_numpy()
    is_date = column.dtype in (pl.Date, pl.Datetime)
    if is_date != (reading.kind == "date") and column.count():
        raise RegbandError(
            f"Column {quote(use.name)} holds {'dates' if is_date else 'numbers'} in {place.name(0)}, "
            f"but it held {reading.kind}s where the model was fitted. Give {reading.kind}s throughout."
        )
    if is_date:
        days = to_days(column)
        return (
            _from_local(days, reading.zone) if reading.zone and not getattr(column.dtype, "time_zone", None) else days
        ).to_numpy()
    if column.dtype in (pl.Duration, pl.Time):
        return (
            column.cast(pl.Duration("ns") if column.dtype == pl.Time else column.dtype).dt.total_microseconds()
            / 86_400e6
        ).to_numpy()
    if not (column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null)):
        raise _unusable(use, column)
    return column.cast(pl.Float64).to_numpy()


def _from_local(days: pl.Series, zone: str) -> pl.Series:
    """Days on a zone's clock as days in UTC. A time that occurs twice is the first, and a skipped one is null."""
    moments = (days * 86_400e6).round().cast(pl.Int64).cast(pl.Datetime("us"))
    return to_days(moments.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null"))


def _parsed(use: Use, column: pl.Series, reading: Reading, place: Place) -> pl.Series:
    if reading.kind == "number" and reading.decimal != "," and not reading.missing and not reading.unit:
        plain = column.cast(pl.Float64, strict=False)
        if plain.null_count() == column.null_count():
            return plain
    cells = reading.present(column)
    if reading.kind == "date":
        parsed = parse_dates(cells, reading.dates or ORDERS[0])
        if reading.zone:
            own = cells.str.contains(r"(?i):\d\d[\d.]* ?(?:[ap]m ?)?(?:z|utc|gmt|[-+][\d:]+)$").fill_null(False)
            parsed = parsed.zip_with(own, _from_local(parsed, reading.zone))
    else:
        parsed = parse_numbers(cells, reading.decimal or ".")
        if not parsed.count():
            parsed = cells.str.to_lowercase().replace_strict({"true": 1.0, "false": 0.0}, default=None)
        if not reading.decimal and len(rows := cells.str.contains(r"^\D*[1-9]\d{0,2},\d{3}\D*$").arg_true()):
            raise ambiguous_number(use.name, Cell(cells[rows[0]], place.name(rows[0])))
        odd = (cells.str.extract(f"({UNIT})").fill_null("") != reading.unit) & (parsed != 0)
        if len(rows := (odd & ~parsed.is_in(_codes(reading))).arg_true()):
            raise RegbandError(
                f"Column {quote(use.name)} holds {in_unit(reading.unit)}, but {place.name(rows[0])} has "
                f"{quote(cells[rows[0]])}. Convert the cells to one unit, and write it in all of them or in none."
            )
    if len(stray := (parsed.is_null() & cells.is_not_null()).arg_true()):
        raise _Stray(cells[stray], stray)
    return parsed


def in_unit(unit: str) -> str:
    return f"numbers in {unit}" if unit else "bare numbers"


def _refusal(use: Use, stray: _Stray, reading: Reading, place: Place, beside: list[Column]) -> RegbandError:
    """`beside` holds the other columns of numbers. Where they have none either, the row is no row of data."""
    for row, text in zip(stray.rows[:100], stray.cells[:100]):
        if fold(text) == fold(use.name):
            return RegbandError(
                f"The header is repeated in {place.name(row)}, so a second table starts there. Save each table in a "
                "file of its own, and read those that belong together with a glob."
            )
    cell, row = stray.cells[:1], stray.rows[0]
    others = [_as_typed(use, column[row : row + 1]).text()[0] or "" for column in beside]
    remark = (
        others and re.search("[A-Za-z]", cell[0]) and cell[0] not in others and not re.search(r"\d", "".join(others))
    )
    if cell.str.contains(r"[\d&&[^0-9]]").any():
        fix = "Retype it with the digits 0 to 9."
    elif reading.kind == "number" and cell.str.contains(r"^[\pL&&[^\x00-\x7f]]\d").any():
        fix = "If that should be a currency sign, name the file's encoding, as in --encoding cp1252."
    elif reading.kind == "number" and cell.str.contains(MEASURE).any():
        fix = "Remove the unit or sign, so that the cells hold the numbers alone."
    elif reading.kind == "number" and (parse_numbers(cell, ",").count() or parse_numbers(cell, ".").count()):
        fix = "Its decimal mark differs from that of the cells above. Correct it, or name the mark with --decimal."
    elif reading.kind == "date" and any(parse_dates(cell, order).count() for order in ORDERS):
        fix = "Its day and month are not in the order of the other dates, or the clocks skipped that time. Correct it."
    elif reading.kind == "number" and cell[0].strip().lower() in ("yes", "no", "y", "n"):
        fix = 'For a response of yes or no, use family="binomial".'
    elif reading.typed:
        fix = "Correct the cell, or make it a missing value."
    elif remark:
        fix = "The row looks like a remark or a second header. Delete it with any table under it, or pass --footer."
    else:
        fix = f"Correct the cell. If it means 'missing', pass --missing {quote(cell[0])}"
        fix += " (in Python, rb.File(path, missing=...))."
    if use.role == "either":
        fix += f" If the column holds categories, write C({use.name})."
    return RegbandError(
        f"Column {quote(use.name)} must hold {reading.kind}s, but {place.name(row)} has {quote(cell[0])}, "
        f"which is not a {reading.kind}. {fix}"
    )


def _as_typed(use: Use, column: Column) -> Labels:
    if isinstance(column, Labels):
        return column
    column = column.spelt if isinstance(column, Mixed) else pl.Series(column, nan_to_null=True)
    if column.dtype.is_nested() or column.dtype == pl.Object:
        raise _unusable(use, column)
    return factorise(
        column.fill_nan(None).cast(pl.String) if column.dtype.is_float() and use.role == "text" else column
    )


def _labels(use: Use, column: Column, reading: Reading) -> Labels:
    if not isinstance(column, Labels):
        column = _as_typed(use, column)
    if column.ordered and not reading.missing:
        return column
    if reading.typed and not reading.missing and column.rising:
        return column  # whole numbers have one spelling
    labels: list[Any] = [text if text.isascii() else normalize("NFC", text) for text in column.labels]
    if not reading.typed:  # as a spreadsheet writes whole numbers and days
        labels = [_WHOLE.sub(r"\1\2", text) if text[-1:] == "0" else text for text in map(str.strip, labels)]
    absent = reading.spellings
    labels = [None if absent and text.strip().lower() in absent else _TRUTH.get(text, text) for text in labels]
    if reading.missing and (codes := _codes(reading)):
        values: Sequence[float | None] = column.numbers or [as_number(text or "") for text in labels]
        labels = [None if value in codes else text for text, value in zip(labels, values)]
    return column if labels == column.labels else column.respelt(labels)


def _unusable(use: Use, column: pl.Series) -> RegbandError:
    return RegbandError(
        f"Column {quote(use.name)} has the type {column.dtype}. Convert it to numbers, dates, booleans or text."
    )
