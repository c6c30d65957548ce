"""Workbooks. The table is found in the cells' text, and its values keep the types that the cells have."""

import io
import re
import unicodedata
import warnings
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from datetime import datetime, time
from typing import Any
from zipfile import BadZipFile

import polars as pl
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from regband.data.batch import Raw, Table
from regband.data.cells import from_objects
from regband.data.frames import unreadable
from regband.data.layout import HEAD_ROWS, Header, Layout, best_header, fold, locate, units_row
from regband.data.options import File
from regband.data.stored import Stored
from regband.errors import RegbandError, choose, listing, quote
from regband.frozen import frozen, lazy

Cells = list[list[Any]]


def read_sheets(stored: Stored, wanted: str | None, names: Collection[str] = ()) -> dict[str, Cells]:
    """The sheets that have cells. Hidden and unreadable ones count only if no other holds the names."""
    try:
        with stored.open() as stream:
            book = CalamineWorkbook.from_filelike(io.BytesIO(stream.read()))
    except CalamineError as error:
        raise unreadable(f"{stored.name} as a workbook", error) from error
    sheets, failure = dict[str, Cells](), None
    only = None if wanted is None else choose("sheet", wanted, book.sheet_names)
    for visible in (True, False):
        for each in book.sheets_metadata:
            shown = each.visible == SheetVisibleEnum.Visible
            if each.typ == SheetTypeEnum.WorkSheet and shown == visible and only in (None, each.name):
                try:
                    sheet = book.get_sheet_by_name(each.name, load_merged_cells=False)
                    sheets[each.name] = sheet.to_python(skip_empty_area=False)
                except CalamineError as error:
                    failure = unreadable(f"the sheet {quote(each.name)} of {stored.name}", error)
        sheets = {name: cells for name, cells in sheets.items() if cells}
        if any(_holds(_header(cells, names), names) for cells in sheets.values()):
            return sheets
    if failure or not sheets:
        raise failure or RegbandError(f"{f'The sheet {quote(only)} of ' if only else ''}{stored.name} is empty.")
    return sheets


def open_excel(stored: Stored, options: File, names: Collection[str]) -> Table:
    sheets = read_sheets(stored, options.sheet, names)
    headers = {sheet: _header(cells, names) for sheet, cells in sheets.items()}
    if len(complete := [sheet for sheet, header in headers.items() if _holds(header, names)]) > 1:
        raise RegbandError(
            f"The sheets {listing(map(quote, complete))} of {stored.name} all hold the formula's columns. "
            "Choose one with --sheet, or for new rows --new-sheet (in Python, rb.File(path, sheet=...))."
        )
    sheet = max(headers, key=lambda sheet: headers[sheet].score(names))
    header, cells = headers[sheet], sheets[sheet][headers[sheet].end :]
    notes = header.notes(stored.name)
    if len(sheets) > 1:
        notes += (f"The sheet {quote(sheet)} of {stored.name} was read, since it holds the formula's columns.",)
    columns = [[_value(row[i]) for row in cells] for i in range(len(header.columns))]
    text = {str(i): [None if cell is None else str(cell) for cell in column] for i, column in enumerate(columns)}
    grid = pl.DataFrame(text, dict.fromkeys(text, pl.String)).with_columns(rest=pl.lit(None, pl.String))
    layout = Layout(stored.name, header.columns, header.end + 1, options.footer, units_row(grid[:HEAD_ROWS]) > 0)
    reader = SheetReader(layout, grid, columns, stored, sheet)
    return Table(header.columns, [reader], len(cells), False, resident=True, notes=notes, sheet=sheet, stored=stored)


def _value(cell: Any) -> Any:
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() and abs(cell) <= 2**53 else cell
    if isinstance(cell, time):  # a time of day is a duration, as the sheet stores it
        return datetime.combine(datetime.min, cell) - datetime.min
    return None if cell == "" else cell


def _header(cells: Cells, names: Collection[str]) -> Header:
    rows = [["" if cell == "" else " ".join(str(_value(cell)).split()) for cell in row] for row in cells[:HEAD_ROWS]]
    return best_header(([Header(i, i + 1, row)] for i, row in enumerate(rows)), names)


def _holds(header: Header, names: Collection[str]) -> bool:
    return {*map(fold, names)} <= {*map(fold, header.columns)}


def number_formats(stored: Stored, name: str, columns: Sequence[str], rows: Sequence[int]) -> dict[str, list[str]]:
    """Each column's number formats in these rows of a sheet. The reader gives none; openpyxl does, for .xlsx alone."""
    import openpyxl

    with stored.open() as stream:
        content = io.BytesIO(stream.read())
    with warnings.catch_warnings(action="ignore"):  # about features that it would drop on saving
        try:
            sheet = openpyxl.load_workbook(content, read_only=True, data_only=True)[name]
            lines = sheet.iter_rows(min_row=1, max_row=max(rows, default=1), min_col=1, max_col=len(columns))
            codes = [[cell.number_format or "" for cell in line] for line in lines]
            codes = [codes[row - 1] for row in rows]
        except (BadZipFile, LookupError, OSError, TypeError, ValueError):  # another kind of workbook, or odd styles
            return {}
    return {title: ["" if code == "General" else code for code in each] for title, each in zip(columns, zip(*codes))}


def _sign(code: str) -> str:
    """The currency or percent sign that a number format shows. A quoted % is no percentage: it leaves 5 as 5."""
    code = re.sub(r"[_*].|\[\$([^]-]*)[^]]*\]", lambda found: found[1] or "", code.partition(";")[0])
    if "%" in re.sub(r'"[^"]*"|\\.', "", code):
        return "%"
    shown = re.findall(r"([A-Z]{0,2})(\W)", code)
    return next((letters + sign for letters, sign in shown if unicodedata.category(sign) == "Sc"), "")


@frozen
class SheetReader:
    layout: Layout
    grid: pl.DataFrame
    cells: Sequence[list[Any]]  # by column
    stored: Stored
    sheet: str

    @lazy
    def signs(self) -> dict[str, str]:
        """By folded name, the sign that the formats of a column's first numbers share. It opens the workbook again."""
        layout, signs = self.layout, {}
        rows = range(layout.first, layout.first + min(len(self.grid), HEAD_ROWS))
        try:
            formats = number_formats(self.stored, self.sheet, layout.columns, rows)
        except RegbandError:  # the file has gone or changed, and the rows that were read still stand
            return {}
        for name, cells in zip(layout.columns, self.cells):
            codes = {code for code, cell in zip(formats.get(name, ()), cells) if code and isinstance(cell, int | float)}
            if len(found := set(map(_sign, codes)) - {""}) == 1:
                signs[fold(name)] = found.pop()
        return signs

    def read(self, names: Sequence[str], labels: Collection[str], summed: Sequence[str]) -> Iterator[Raw]:
        used = locate(names, self.layout.columns, self.layout.origin)
        positions = {name: str(i) for name, i in used.items()}
        for raw in self.layout.rows(
            [(self.grid, True)] if len(self.grid) else [], lambda: [self.grid], positions, summed
        ):
            rows = (raw.place.positions() - self.layout.first).tolist()
            columns = {name: from_objects([self.cells[i][row] for row in rows]) for name, i in used.items()}
            yield replace(raw, columns=columns)
