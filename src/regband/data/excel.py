"""Workbooks. Every cell is read as text, so that a late word in a column of numbers is seen and named."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import fastexcel
import polars as pl

from regband.data.batch import Place, Raw, Table
from regband.data.frames import unreadable
from regband.data.layout import HEAD_LINES, above_header, find_header, locate, tidy
from regband.data.options import File
from regband.data.stored import Stored
from regband.errors import RegbandError, choose, listing, quote


def open_excel(stored: Stored, options: File, names: Collection[str]) -> Table:
    try:
        with stored.open() as stream:
            book = fastexcel.read_excel(stream.read())
        sheets = book.sheet_names if options.sheet is None else [choose("sheet", options.sheet, book.sheet_names)]
        headers = {sheet: _header(book, sheet, names) for sheet in sheets}
        most = max(count for _, count in headers.values())
        sheet, *rivals = (sheet for sheet, (_, count) in headers.items() if count == most)
        if rivals and most == len(names):
            raise RegbandError(
                f"The sheets {listing(map(quote, [sheet, *rivals]))} of {stored.name} all hold the formula's columns. "
                "Choose one with --sheet, or for new rows --new-sheet (in Python, rb.File(path, sheet=...))."
            )
        text = _load(book, sheet, "string")
        # Numbers come as text with nine decimals at most, so the cells that lost digits are spelt again.
        exact = _load(book, sheet, "float")
    except fastexcel.FastExcelError as error:
        raise unreadable(f"{stored.name} as a workbook", error) from error
    if text.is_empty():
        raise RegbandError(f"The sheet {quote(sheet)} of {stored.name} is empty.")
    grid = text.select(
        pl.when(cells.cast(pl.Float64, strict=False) != numbers).then(numbers.cast(pl.String)).otherwise(cells)
        for cells, numbers in zip(text, exact)
    )
    header = headers[sheet][0]
    columns = [(cell or "").strip() for cell in grid.row(header)]
    notes = above_header(header, stored.name)
    if len(sheets) > 1:
        notes += (f"The sheet {quote(sheet)} of {stored.name} was read, since it holds the formula's columns.",)
    reader = SheetReader(grid[header + 1 :], columns, header, stored.name, options.footer)
    return Table(columns, [reader], len(grid), typed=False, resident=True, notes=notes)


def _load(book: fastexcel.ExcelReader, sheet: str, kind: fastexcel.DType, rows: int | None = None) -> pl.DataFrame:
    return pl.DataFrame(book.load_sheet(sheet, header_row=None, skip_rows=0, n_rows=rows, dtypes=kind))


def _header(book: fastexcel.ExcelReader, sheet: str, names: Collection[str]) -> tuple[int, int]:
    rows = _load(book, sheet, "string", HEAD_LINES).rows()
    return find_header(["\t".join(cell or "" for cell in row) for row in rows], names)


@dataclass(frozen=True)
class SheetReader:
    grid: pl.DataFrame
    columns: Sequence[str]
    header: int
    name: str
    footer: int | None

    def read(self, names: Sequence[str], labels: Collection[str]) -> Iterator[Raw]:
        place = Place(range(self.header + 2, self.header + 2 + len(self.grid)), self.name)
        yield tidy(self.grid, place, locate(names, self.columns, self.name), first=True, last=True, footer=self.footer)
