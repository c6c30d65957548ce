"""A command's output: tables as text, CSV, JSON or a workbook, or a picture."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import polars as pl

from regband.cli.options import Output
from regband.cli.streams import complain, emit, for_shell
from regband.data.files import expand
from regband.errors import RegbandError, choose
from regband.present.grids import Grid, Style
from regband.present.output import as_csv, as_json, output_path, written
from regband.present.words import plain, wrapped

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FORMATS = ("text", "csv", "json", "xlsx")


class Writer:
    def __init__(self, output: Output, *inputs: str | None) -> None:
        self.inputs = [path for pattern in inputs if pattern is not None for path in expand(pattern)]
        self.target = None if output.output in (None, "-") else output_path(output.output, self.inputs)
        ending = self.target.suffix.lower().lstrip(".") if self.target else ""
        if not output.format and ending in ("xls", "xlsm", "ods", "parquet", "arrow"):
            raise RegbandError(f"Nothing is written as .{ending}. For a table, use the ending .xlsx, .csv or .json.")
        self.format = choose("--format", output.format or (ending if ending in _FORMATS else "text"), _FORMATS)
        self.workbook = self.format == "xlsx"
        if self.workbook and self.target is None:
            raise RegbandError("A workbook is written to a file. Name one, as in -o results.xlsx.")
        self.notes: list[str] = []

    def tell(self, notes: Iterable[str]) -> None:
        for note in notes:
            self.notes.append(note)
            complain(f"Note: {note}")

    def write(self, pieces: Iterable[str]) -> None:
        if self.target is not None:
            with written(self.target) as stream:
                stream.writelines(piece.encode() for piece in pieces)
        else:  # CSV and JSON are UTF-8 everywhere; text follows the terminal
            emit(pieces, None if self.format == "text" else "utf-8")

    def draw(self, figure: "Figure", ending: str) -> None:
        from regband.present.plots.canvas import image

        assert self.target is not None
        with written(self.target) as stream:
            stream.write(image(figure, ending))

    def show(self, tables: Iterable[pl.DataFrame], style: Style, remarks: Iterable[str] = ()) -> None:
        tables = (part for table in tables for part in (table.iter_slices(2**16) if len(table) else [table]))
        if self.workbook:
            from regband.present.workbook import columns_of, write_workbook

            assert self.target is not None
            write_workbook(self.target, map(columns_of, tables), (("Remark", remark) for remark in remarks if remark))
        elif self.format == "text":
            self.write(_as_text((_in_shell_words(style.grid(table)).text() for table in tables), remarks))
        else:
            self.write((as_csv if self.format == "csv" else as_json)(tables))


def _in_shell_words(cells: Grid) -> Grid:
    return replace(cells, footnotes=list(map(for_shell, cells.footnotes)))


def _as_text(tables: Iterable[str], remarks: Iterable[str]) -> Iterator[str]:
    for position, table in enumerate(tables):
        yield "\n" * bool(position) + table + "\n"
    for position, remark in enumerate(filter(None, remarks)):
        yield "\n" * (not position) + wrapped(plain(for_shell(remark.strip()))) + "\n"
