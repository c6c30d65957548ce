"""Turn a reader's columns into float64 values and labels, under frozen readings."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from regband.arrays import Array
from regband.data.batch import Batch, Labels, Place, Raw, Use
from regband.data.dates import ORDERS, parse_dates, to_days
from regband.data.numbers import MEASURE, MONEY, parse_numbers
from regband.data.survey import Cell, Reading, ambiguous_number
from regband.errors import RegbandError, quote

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


def _numbers(use: Use, column: Array | pl.Series, reading: Reading, place: Place) -> Array:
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
    return column.cast(pl.Float64).to_numpy()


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
    else:
        fix = (
            f"Correct the cell. If it means 'missing', pass --missing {quote(cell[0])} (in Python, rb.File(path, "
            "missing=...))."
        )
    if use.role == "either":
        fix += f" If the column holds categories, write C({use.name})."
    return RegbandError(
        f"Column {quote(use.name)} must hold {reading.kind}s, but {row} has {quote(cell[0])}, "
        f"which is not a {reading.kind}. {fix}"
    )


def _labels(use: Use, column: Array | pl.Series, reading: Reading) -> Labels:
    series = pl.Series(column, nan_to_null=True) if isinstance(column, np.ndarray) else column
    if isinstance(series.dtype, pl.Enum):
        return Labels(_codes(series), series.dtype.categories, ordered=True)
    if series.dtype.is_nested() or series.dtype in (pl.Object, pl.Binary):
        raise _unusable(use, series)
    if series.dtype.is_float():
        series = series.fill_nan(None) + 0.0  # -0.0 becomes 0.0
    elif series.dtype in (pl.Categorical, pl.Null):
        series = series.cast(pl.String)
    codes, distinct = _factorise(series)
    text = distinct.dt.to_string() if distinct.dtype.is_temporal() else distinct.cast(pl.String)
    spelt = reading.present(text).str.normalize("NFC").replace(_TRUTH)
    if not reading.typed or distinct.dtype != pl.String:
        spelt = spelt.str.replace(r"^(-?\d+)\.0+$|^(\d{4}-\d\d-\d\d) 00:00:00(?:\.0+)?$", "$1$2")
    if spelt.has_nulls() or not spelt.is_unique().all():
        merged, spelt = _factorise(spelt)
        codes = np.append(merged, -1)[codes]
    return Labels(codes, spelt)


def _factorise(series: pl.Series) -> tuple[Array, pl.Series]:
    if series.dtype.is_integer() and series.dtype != pl.UInt64 and len(series) and not series.has_nulls():
        numbers = series.to_numpy().astype(np.int64, copy=False)
        least = int(numbers.min())
        if int(numbers.max()) - least < 4 * len(numbers):  # a table look-up beats hashing
            offsets = numbers - least
            seen = np.bincount(offsets) > 0
            return (np.cumsum(seen) - 1)[offsets], pl.Series(np.flatnonzero(seen) + least)
    distinct = series.unique().drop_nulls()
    if series.dtype == pl.String:
        return _codes(series.cast(pl.Enum(distinct))), distinct
    positions = series.replace_strict(distinct, np.arange(len(distinct)), default=-1, return_dtype=pl.Int64)
    return positions.to_numpy(), distinct


def _codes(series: pl.Series) -> Array:
    return series.to_physical().cast(pl.Int32).fill_null(-1).to_numpy()


def _unusable(use: Use, column: pl.Series) -> RegbandError:
    return RegbandError(
        f"Column {quote(use.name)} has the type {column.dtype}. Convert it to numbers, dates, booleans or text."
    )
