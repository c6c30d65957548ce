"""A workbook to hand on: the table on one sheet, and what it is on another. Text stays text."""

import math
import re
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from datetime import date, datetime, time, timedelta
from functools import cache
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from regband.errors import RegbandError
from regband.present.output import unwritable, written
from regband.present.words import columns_wide

_ROWS, _COLUMNS, _CHARACTERS, _DIGITS = 1_048_576, 16_384, 32_767, 15  # Excel's limits
_WIDEST, _ABOUT_WIDTH = 60, 100
_MEASURED = 1_000  # the rows of each block that the widths are fitted to
_FORMATS = {"level": "0.0%", "leverage": "0.000", "p_value": "[<0.001]0.0E+00;0.000"} | dict.fromkeys(
    ("coverage", "below", "above", "probability"), "0.0%"
)
_BY_TYPE = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm:ss", time: "hh:mm:ss", timedelta: "[h]:mm:ss"}
_INSTEAD = "Write a .csv file instead."


class Column(NamedTuple):
    name: str
    cells: Sequence[Any]
    formats: str | Sequence[str] = ""  # Excel's number format, for all cells or for each


def require_room(rows: int) -> None:
    if rows >= _ROWS:
        raise RegbandError(f"The table has more rows than the {_ROWS - 1:,} that a sheet holds. {_INSTEAD}")


def columns_of(table: pl.DataFrame) -> list[Column]:
    table = table.with_columns(pl.col(pl.Boolean).replace_strict({True: "yes", False: "no"}, return_dtype=pl.String))
    return [Column(each.name, each.to_list(), _format(each) if each.dtype.is_float() else "") for each in table]


def _format(numbers: pl.Series) -> str:
    return _FORMATS.get(numbers.name) or number_format(numbers)


def number_format(numbers: pl.Series, unit: str = "") -> str:
    """Four digits of a typical number, and two of the smallest. The cells hold every digit."""
    sizes = numbers.filter(numbers.is_finite() & (numbers != 0)).abs() * (100 if unit == "%" else 1)
    low, typical = (math.floor(math.log10(sizes.quantile(share) or 1)) for share in (0.1, 0.5))
    decimals = max(3 - typical, 1 - low, 0) if (sizes != sizes.round()).any() else 0
    if decimals < 3 and sizes.is_sorted() and sizes.diff().is_between(1e-3, 0.5 * 10.0**-decimals).any():
        decimals = 3  # as for times in years
    if decimals > 8 or typical > 14:
        return "0.000E+00"
    digits = "#,##0" + ("." + "0" * (2 if decimals == 1 and unit not in ("", "%") else decimals)) * bool(decimals)
    return f"{digits}%" if unit == "%" else f'"{unit}"{digits}' if unit else digits


def write_workbook(target: Path, blocks: Iterable[Sequence[Column]], about: Iterable[tuple[str, str]]) -> None:
    """Each block has some rows of the table."""
    # XlsxWriter keeps its rows in temporary files, and needs a file that it can go back in.
    with written(target) as stream, tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        path = Path(folder, "book.xlsx")
        book = xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": folder, "remove_timezone": True})
        _table(book, blocks)
        _about(book, about)
        try:
            book.close()
        except FileCreateError as error:
            raise unwritable(target, error.args[0]) from error
        with path.open("rb") as finished:
            shutil.copyfileobj(finished, stream)


def _table(book: Any, blocks: Iterable[Sequence[Column]]) -> None:
    sheet, widths, last = book.add_worksheet("Results"), list[int](), 0
    style = cache(lambda code: book.add_format({"num_format": code}) if code else None)
    words = book.add_format({"align": "left", "indent": 1})  # so that they do not touch the number beside them
    for columns in blocks:
        if not widths:
            if len(columns) > _COLUMNS:
                raise RegbandError(f"The table has more columns than the {_COLUMNS:,} that a sheet holds. {_INSTEAD}")
            _headings(book, sheet, columns)
            widths = [columns_wide(column.name) + 3 for column in columns]  # with room for the filter's button
        require_room(last + len(columns[0].cells))
        cells = [
            zip(each.cells, repeat(each.formats) if isinstance(each.formats, str) else each.formats) for each in columns
        ]
        for count, row in enumerate(zip(*cells)):
            last += 1
            for place, (value, code) in enumerate(row):
                if value is not None:
                    code = code or _BY_TYPE.get(type(value), "")
                    _cell(sheet, last, place, value, words if isinstance(value, str) else style(code))
                    if count < _MEASURED:
                        widths[place] = max(widths[place], _width(value, code))
    for place, width in enumerate(widths):
        sheet.set_column(place, place, min(width + 2, _WIDEST))
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, last, len(widths) - 1)
    sheet.repeat_rows(0)
    _fit_to_page(sheet)


def _headings(book: Any, sheet: Any, columns: Sequence[Column]) -> None:
    """Each stands over its cells: text on the left, and numbers on the right."""
    look = {"bold": True, "bottom": 1, "bg_color": "#F2F2F2"}
    left, right = (book.add_format(look | {"align": side, "indent": gap}) for side, gap in (("left", 1), ("right", 2)))
    for place, (name, cells, _) in enumerate(columns):
        first = next((cell for cell in cells if cell is not None), "")
        _text(sheet, 0, place, name, left if isinstance(first, str) else right)


def _cell(sheet: Any, row: int, place: int, value: Any, style: Any) -> None:
    """What a sheet cannot hold as it is, such as a long id or a date before 1900, is written as text."""
    if isinstance(value, bool):
        sheet.write_boolean(row, place, value)
    elif isinstance(value, float) or (isinstance(value, int) and abs(value) < 10**_DIGITS):
        if math.isfinite(value):  # the open side of an interval stays empty
            sheet.write_number(row, place, value, style)
    elif isinstance(value, time | timedelta) or (isinstance(value, date) and value.year > 1900):
        sheet.write_datetime(row, place, value, style)
    else:
        _text(sheet, row, place, str(value), None)


def _text(sheet: Any, row: int, place: int, text: str, style: Any) -> None:
    if len(text) > _CHARACTERS:
        raise RegbandError(f"A cell has more than the {_CHARACTERS:,} characters that a sheet allows. {_INSTEAD}")
    if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for the XML of rich text
        sheet.write_rich_string(row, place, text[:1], text[1:2], text[2:])
    else:
        sheet.write_string(row, place, text, style)


def _width(value: Any, code: str) -> int:
    """About how wide a cell shows. A number that does not fit would show as ####."""
    if isinstance(value, date | time | timedelta):
        return max(len(code), 10) + 8 * ("mmmm" in code) + 6 * ("dddd" in code)
    if isinstance(value, bool) or not isinstance(value, int | float):
        return columns_wide(str(value))
    if not code or "E+" in code:
        return min(len(str(value)), 12)
    first = re.sub(r"\[[^$\]]*\]|[\"\\*]", "", code).split(";")[0]
    return len(f"{value * (100 if '%' in code else 1):,.0f}") + len(re.sub(r"[#,]*0+(?=\.|$)", "", first, count=1))


def _about(book: Any, about: Iterable[tuple[str, str]]) -> None:
    sheet = book.add_worksheet("About")
    name, words = (book.add_format({"valign": "top", "text_wrap": True, "bold": bold}) for bold in (True, False))
    sheet.set_column(0, 0, 24)
    sheet.set_column(1, 1, _ABOUT_WIDTH)
    for row, (subject, text) in enumerate(about):
        sheet.set_row(row, 15 * min(columns_wide(text) // _ABOUT_WIDTH + 1, 27))
        _text(sheet, row, 0, subject, name)
        _text(sheet, row, 1, text[:_CHARACTERS], words)
    _fit_to_page(sheet)


def _fit_to_page(sheet: Any) -> None:
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)
