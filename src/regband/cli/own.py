"""The user's own columns, for a workbook: each cell with the type and the number format that it had."""

import io
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any
from zipfile import BadZipFile

import numpy as np
import polars as pl

from regband.arrays import Array
from regband.data.batch import Mixed, Place, Raw, Table, Use
from regband.data.convert import convert
from regband.data.labels import Labels
from regband.data.reading import Reading, decide, examine, kind_of
from regband.data.source import Opened
from regband.errors import RegbandError
from regband.present.workbook import Column

_ID = r"^\s*(?:0\d|\+\d+\s*$|\d{16}|\d+[eE]\d+\s*$)"  # such as 007, a telephone number, a card's or 12E4


@dataclass(frozen=True)
class Own:
    """Some columns of one file, with the numbers of their rows."""

    rows: Array
    columns: list[Column]

    def at(self, rows: Array) -> list[Column]:
        some = np.searchsorted(self.rows, rows).tolist()
        return [Column(name, [cells[i] for i in some], [codes[i] for i in some]) for name, cells, codes in self.columns]


def named(table: Table) -> list[str]:
    """The columns that a name finds."""
    return [name for name in table.columns if name and table.columns.count(name) == 1]


def read(opened: Opened, table: Table, names: Sequence[str], first: bool = False) -> Own:
    """With `first`, only the first batch. A column that this file lacks is empty."""
    present = [name for name in names if name in named(table)]
    spelt = opened.file is None or not (table.typed or table.sheet)  # the cells are text that may spell numbers
    rows, found = [np.zeros(0, int)], {name: Column(name, [], []) for name in names}
    for raw in _raws(table, present, spelt, first):
        rows.append(raw.place.positions())
        for name, (_, cells, codes) in found.items():
            column = raw.columns.get(name, pl.Series([None] * len(raw.place)))
            text = spelt and isinstance(column, pl.Series) and column.dtype == pl.String
            values, formats = _parsed(name, raw, table, opened.options) if text else (_typed(column), [])
            found[name] = Column(name, [*cells, *values], [*codes, *(formats or [""] * len(values))])
    own = Own(np.concatenate(rows), list(found.values()))
    return _with_formats(own, table) if table.sheet else own


def _raws(table: Table, names: list[str], spelt: bool, first: bool) -> Iterator[Raw]:
    for reader in table.readers if names else ():
        for raw in reader.read(names, names if spelt else (), ()):
            yield raw
            if first:
                return


def _typed(column: Any) -> list[Any]:
    if isinstance(column, Mixed):
        return [text if np.isnan(value) else value for text, value in zip(column.spelt, column.numbers.tolist())]
    series = column.text() if isinstance(column, Labels) else pl.Series(column)
    if series.dtype == pl.Float32 or series.dtype.is_decimal():
        series = series.cast(pl.String).cast(pl.Float64)  # 0.1 stays 0.1
    return series.to_list()


def _parsed(name: str, raw: Raw, table: Table, options: Reading) -> tuple[list[Any], list[str]]:
    """Text read as a fit would read it. Ids, and whatever a fit would refuse, stay as they were typed."""
    use, text, options = Use(name, "either"), raw.columns[name], replace(options, typed=False)
    assert isinstance(text, pl.Series)
    try:
        found = examine(text, raw.place)
        reading = decide({use: kind_of(use, found, options)}, {use: found}, table, options, True)[0][use]
        if reading.kind == "category" or (reading.kind == "number" and text.str.contains(_ID).any()):
            return text.to_list(), []
        numbers = convert(Raw({name: text}, Place(range(len(text)))), {use: replace(reading, typed=False)}).values[use]
    except RegbandError:
        return text.to_list(), []
    values = [
        cell if not np.isfinite(value) else value if reading.kind == "number" else _moment(value, reading)
        for cell, value in zip(text, numbers.tolist())
    ]
    return values, [_as_spelt(text, reading)] * len(values) if reading.kind == "number" else []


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


def _with_formats(own: Own, table: Table) -> Own:
    """The reader of workbooks gives no formats. openpyxl does, for .xlsx alone."""
    import openpyxl

    assert table.stored is not None
    with table.stored.open() as stream:
        content = io.BytesIO(stream.read())
    with warnings.catch_warnings(action="ignore"):  # about features that it would drop on saving
        try:
            sheet = openpyxl.load_workbook(content, read_only=True, data_only=True)[table.sheet]
        except (BadZipFile, KeyError, OSError):
            return own
        sheet.reset_dimensions()  # some programs write them wrongly
        codes = [[cell.number_format for cell in row] for row in sheet.iter_rows(max_row=int(own.rows.max(initial=1)))]

    def formats(name: str) -> list[str]:
        place = table.columns.index(name) if name in table.columns else len(table.columns)
        found = (
            "".join(filter(None, codes[row - 1][place : place + 1])) if row <= len(codes) else "" for row in own.rows
        )
        return ["" if code == "General" else code for code in found]

    return replace(own, columns=[column._replace(formats=formats(column.name)) for column in own.columns])
