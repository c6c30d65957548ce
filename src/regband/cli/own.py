"""The user's own columns, for a workbook: each cell with the type and the number format that it had."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import polars as pl

from regband.arrays import Array
from regband.data.batch import Mixed, Place, Raw, Table, Use
from regband.data.convert import convert
from regband.data.excel import number_formats
from regband.data.labels import Labels
from regband.data.reading import Reading, decide, examine, kind_of
from regband.data.source import Opened
from regband.errors import RegbandError
from regband.present.workbook import Column

_ID = r"^\s*(?:0\d|\+\d+\s*$|\d{16}|\d+[eE]\d+\s*$)"  # such as 007, a telephone number, a card's or 12E4


def named(table: Table) -> list[str]:
    """The columns that a name finds. R's row names have the empty one."""
    return [name for name, count in Counter(table.columns).items() if count == 1]


def read(opened: Opened, table: Table, names: Sequence[str], rows: Array) -> list[Column]:
    """The cells in the rows with these numbers. A column that this file lacks is empty."""
    spelt = opened.file is None or not (table.typed or table.sheet)  # the cells are text that may spell numbers
    present = [name for name in named(table) if name in names]
    wanted, order = np.unique(rows, return_inverse=True)
    cells = {name: [] if name in present else [None] * len(wanted) for name in names}
    for reader in table.readers if present else ():
        for raw in reader.read(present, present if spelt else (), ()):
            some = np.flatnonzero(np.isin(raw.place.positions(), wanted))
            for name in present:
                cells[name] += _cells(raw.columns[name], some)
    formats = number_formats(table.stored, table.sheet, table.columns, rows.tolist()) if table.sheet else {}
    columns = [
        _parsed(name, each, table, opened.options) if spelt else Column(name, each) for name, each in cells.items()
    ]
    return [
        Column(name, [values[i] for i in order], formats.get(name) or [str(code)] * len(order))
        for name, values, code in columns
    ]


def _cells(column: Any, some: Array) -> list[Any]:
    if isinstance(column, Mixed):
        pairs = zip(column.spelt[some], column.numbers[some].tolist())
        return [text if np.isnan(number) else number for text, number in pairs]
    series = (column.text() if isinstance(column, Labels) else pl.Series(column))[some]
    if series.dtype == pl.Float32 or series.dtype.is_decimal():
        series = series.cast(pl.String).cast(pl.Float64)  # 0.1 stays 0.1
    return series.to_list()


def _parsed(name: str, cells: list[Any], table: Table, options: Reading) -> Column:
    """Text read as a fit would read it. Ids, and whatever a fit would refuse, stay as they were typed."""
    if not all(isinstance(cell, str | None) for cell in cells):
        return Column(name, cells)
    use, options = Use(name, "either"), replace(options, typed=False)
    text, place = pl.Series(cells, dtype=pl.String), Place(range(len(cells)))
    try:
        found = examine(text, place)
        reading = decide({use: kind_of(use, found, options)}, {use: found}, table, options, True)[0][use]
        if reading.kind == "category" or (reading.kind == "number" and text.str.contains(_ID).any()):
            return Column(name, cells)
        numbers = convert(Raw({name: text}, place), {use: replace(reading, typed=False)}).values[use]
    except RegbandError:
        return Column(name, cells)
    values = [
        cell if not math.isfinite(value) else value if reading.kind == "number" else _moment(value, reading)
        for cell, value in zip(cells, numbers.tolist())
    ]
    return Column(name, values, _as_spelt(text, reading) if reading.kind == "number" else "")


def _moment(days: float, reading: Reading) -> Any:
    moment = datetime(1970, 1, 1) + timedelta(milliseconds=round(days * 86_400e3))
    return moment.date() if reading.stored == "date" else moment


def _as_spelt(text: pl.Series, reading: Reading) -> str:
    """The number format that shows the cells as the text did."""
    mark, other = ",." if reading.decimal == "," else ".,"
    lengths = text.str.extract(rf"[{mark}](\d+)").str.len_chars().fill_null(0).filter(text.str.contains(r"\d"))
    decimals, grouped = max(lengths, default=0), text.str.contains(rf"\d[{other}]\d").any()
    if text.str.contains(r"\d[eE]").any() or decimals > 9:
        return "0.00%" * (reading.unit == "%")
    digits = ("#,##0" if grouped else "0") + ("." + "0" * decimals) * bool(decimals)
    if reading.unit in ("", "%"):
        return digits + reading.unit
    after = text.str.strip_chars().str.ends_with(reading.unit).any()
    return f'{digits} "{reading.unit}"' if after else f'"{reading.unit}"{digits}'
