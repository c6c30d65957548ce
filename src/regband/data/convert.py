"""Turn a reader's columns into float64 values and labels, under frozen readings."""

import re
from collections.abc import Mapping
from typing import Any
from unicodedata import normalize

import numpy as np
import polars as pl

from regband.arrays import Array
from regband.data.batch import Batch, Column, Place, Raw, Use
from regband.data.dates import ORDERS, parse_dates, to_days
from regband.data.labels import Labels, factorise
from regband.data.numbers import MEASURE, MONEY, parse_numbers
from regband.data.reading import Cell, Reading, ambiguous_number
from regband.errors import RegbandError, quote

_WHOLE = re.compile(r"^(-?\d+)\.0+$|^(\d{4}-\d\d-\d\d) 00:00:00$")
_TRUTH = {spelling: word for word in ("True", "False") for spelling in (word.lower(), word.upper())}


def convert(raw: Raw, readings: Mapping[Use, Reading]) -> Batch:
    values, labels = {}, {}
    for use, reading in readings.items():
        column = raw.columns[use.name]
        if reading.kind == "category":
            labels[use] = _labels(use, column, reading)
        else:
            values[use] = _numbers(use, column, reading, raw.place)
    return Batch(values, raw.place, labels, raw.notes)


def _numbers(use: Use, column: Column, reading: Reading, place: Place) -> Array:
    if isinstance(column, Labels):
        column = column.text()
    if isinstance(column, np.ndarray):
        if reading.kind == "number" or np.isnan(column).all():
            return column
        column = pl.Series(column)
    if column.dtype in (pl.String, pl.Enum, pl.Categorical):
        return _parsed(use, column.cast(pl.String), reading, place).to_numpy()
    is_date = column.dtype in (pl.Date, pl.Datetime)
    if is_date != (reading.kind == "date") and column.count():
        raise RegbandError(
            f"Column {quote(use.name)} holds {'dates' if is_date else 'numbers'} in {place.name(0)}, "
            f"but it held {reading.kind}s where the model was fitted. Give {reading.kind}s throughout."
        )
    if is_date:
        return to_days(column).to_numpy()
    if column.dtype == pl.Duration:
        return (column.dt.total_microseconds() / 86_400e6).to_numpy()
    if not (column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null)):
        raise _unusable(use, column)
    return (column if column.dtype == pl.Float64 else column.cast(pl.Float64)).to_numpy()


def _parsed(use: Use, column: pl.Series, reading: Reading, place: Place) -> pl.Series:
    if reading.kind == "number" and reading.decimal != "," and not reading.missing:
        plain = column.cast(pl.Float64, strict=False)
        if plain.null_count() == column.null_count():
            return plain
    cells = reading.present(column)
    if reading.kind == "date":
        parsed = parse_dates(cells, reading.dates or ORDERS[0])
    else:
        parsed = parse_numbers(cells, reading.decimal or ".")
        if not parsed.count():
            parsed = cells.str.to_lowercase().replace_strict({"true": 1.0, "false": 0.0}, default=None)
        if not reading.decimal and len(rows := (cells.str.contains(r"^[^.,]+,\d{3}$") & (parsed != 0)).arg_true()):
            raise ambiguous_number(use.name, Cell(cells[rows[0]], place.name(rows[0])))
    if len(stray := (parsed.is_null() & cells.is_not_null()).arg_true()):
        raise _stray(use, cells[stray[:1]], reading, place.name(stray[0]))
    return parsed


def _stray(use: Use, cell: pl.Series, reading: Reading, row: str) -> RegbandError:
    if reading.kind == "number" and (cell.str.contains(MONEY) | cell.str.contains(MEASURE)).any():
        fix = "Remove the unit or sign, so that the cells hold the numbers alone."
    elif reading.kind == "number" and (parse_numbers(cell, ",").count() or parse_numbers(cell, ".").count()):
        fix = "Its decimal mark differs from that of the other cells. Correct it, or name the mark with --decimal."
    elif cell.str.contains(r"[\d&&[^0-9]]").any():
        fix = "Retype it with the digits 0 to 9."
    elif reading.typed:
        fix = "Correct the cell, or make it a missing value."
    else:
        fix = f"Correct the cell. If it means 'missing', pass --missing {quote(cell[0])}"
        fix += " (in Python, rb.File(path, missing=...))."
    if use.role == "either":
        fix += f" If the column holds categories, write C({use.name})."
    return RegbandError(
        f"Column {quote(use.name)} must hold {reading.kind}s, but {row} has {quote(cell[0])}, "
        f"which is not a {reading.kind}. {fix}"
    )


def _labels(use: Use, column: Column, reading: Reading) -> Labels:
    if isinstance(column, np.ndarray):
        column = pl.Series(column, nan_to_null=True)
    if isinstance(column, pl.Series):
        if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
            raise _unusable(use, column)
        column = factorise(column)
    if column.ordered:
        return column
    labels: list[Any] = [text if text.isascii() else normalize("NFC", text) for text in column.labels]
    if not reading.typed:  # as a spreadsheet writes whole numbers and days
        labels = [_WHOLE.sub(r"\1\2", text) if text[-1:] == "0" else text for text in map(str.strip, labels)]
    absent = reading.spellings
    labels = [None if absent and text.strip().lower() in absent else _TRUTH.get(text, text) for text in labels]
    return column if labels == column.labels else column.respelt(labels)


def _unusable(use: Use, column: pl.Series) -> RegbandError:
    return RegbandError(
        f"Column {quote(use.name)} has the type {column.dtype}. Convert it to numbers, dates, booleans or text."
    )
