"""Delimited text, read in chunks. Polars reads clean chunks straight to numbers; others are tidied first."""

import csv
import io
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest

import polars as pl

from regband.data.batch import Place, Raw, Table
from regband.data.chunks import Text
from regband.data.layout import HEAD_LINES, above_header, find_header, is_tidy, locate, may_hold_remarks, tidy
from regband.data.options import File
from regband.errors import RegbandError, quote

_PREVIEW = 60
_PLAIN, _WITH_COMMA = re.compile(r"-?[\d.]+([eE][-+]?\d+)?"), re.compile(r"[-\d. ]+,\d+")
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}


def open_text(text: Text, options: File, names: Collection[str]) -> Table:
    stored, lines = text.stored, _joined(text.head(HEAD_LINES + _PREVIEW))
    header, _ = find_header(lines[:HEAD_LINES], names)
    declared = re.fullmatch(r'"?sep=(.)"?', lines[0], re.ASCII)
    separator = options.separator or (declared[1] if declared else _separator(lines[header], names))
    grid = _rows("\n".join(lines[header : header + _PREVIEW]), separator, stored.name)
    columns = [" ".join(cell.split("\n")).strip() for cell in grid[0]]
    columns[:1] = [name.removeprefix("# ") for name in columns[:1]]  # as NumPy's savetxt writes a header
    cells = [[cell for cell in column if cell not in ("", "NA")] for column in zip_longest(*grid[1:], fillvalue="")]
    regular = separator != " " and not any(f'{separator} "' in line for line in lines[header:])
    # Polars would read 1.234 as a fraction and -999 as a number, whatever the file means by them.
    commas = separator != "," and any(map(_WITH_COMMA.fullmatch, chain(*cells)))
    trusted = separator != ";" and not commas and options.decimal != "," and not options.missing
    preview = {
        name: some for name, some in zip(columns, cells) if trusted and some and all(map(_PLAIN.fullmatch, some))
    }
    notes = text.notes + above_header(header, stored.name)
    if separator != "," and not options.separator and len(columns) > 1:
        notes += (f"The columns of {stored.name} were read as separated by {_SEPARATORS.get(separator, separator)}.",)
    skip = sum(line.count("\n") + 1 for line in lines[: header + 1])
    reader = TextReader(text, separator, regular, header, skip, columns, list(preview), options.footer)
    return Table(
        columns,
        [reader],
        text.rows(lines),
        False,
        numeric=list(preview),
        preview=preview,
        separator=separator,
        notes=notes,
    )


def _joined(lines: list[str]) -> list[str]:
    """Put a quoted cell that runs over a few lines, as a wrapped heading does, back on one."""
    joined, start = [], 0
    while start < len(lines):
        ends = (end for end in range(start + 1, start + 9) if "".join(lines[start:end]).count('"') % 2 == 0)
        end = next(ends, start + 1)
        joined.append("\n".join(lines[start:end]))
        start = end
    return joined


def _separator(header: str, names: Collection[str]) -> str:
    """Sniff the header alone: unlike the rows, it has no decimal commas. The formula's names hide their own marks."""
    for name in names:
        header = re.sub(re.escape(name), "x", header, flags=re.IGNORECASE) if not name.isidentifier() else header
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    try:
        return sniffer.sniff(re.sub(r'"[^"]*"|[^ -~\t]|\'', "x", header.strip(" ")), "".join(_SEPARATORS)).delimiter
    except csv.Error:  # a single column
        return "\t"


def _rows(text: str, separator: str, name: str) -> list[list[str]]:
    try:
        return list(csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise RegbandError(f"Cannot read {name}: {error}. Look for a quotation mark that is never closed.") from error


def _frame(rows: list[list[str]], width: int) -> pl.DataFrame:
    padded = [(row + [""] * width)[:width] for row in rows]
    return pl.DataFrame(padded, schema={str(i): pl.String for i in range(width)}, orient="row")


@dataclass(frozen=True)
class TextReader:
    text: Text
    separator: str
    regular: bool  # quoted and separated as Polars expects
    header: int  # the rows above it
    skip: int  # the lines up to its end
    columns: Sequence[str]
    numeric: Collection[str]
    footer: int | None

    def read(self, names: Sequence[str], labels: Collection[str]) -> Iterator[Raw]:
        used, start = locate(names, self.columns, self.text.stored.name), 0
        numeric = {i for name, i in used.items() if self.columns[i] in self.numeric and name not in labels}
        for chunk, last in self.text.chunks(self.skip):
            frame = (
                None
                if may_hold_remarks(chunk, last) or (last and self.footer)
                else self._parse(chunk, set(used.values()), numeric)
            )
            if frame is not None and is_tidy(frame, last, not start):
                yield Raw({name: frame[str(i)] for name, i in used.items()}, self._place(start, len(frame)))
            else:
                frame = self._grid(chunk, start)
                yield tidy(frame, self._place(start, len(frame)), used, not start, last, self.footer)
            start += len(frame)

    def _place(self, start: int, count: int) -> Place:
        first = self.header + 2 + start  # as a spreadsheet numbers them
        return Place(range(first, first + count), self.text.stored.name)

    def _parse(self, chunk: bytes, wanted: Collection[int], numeric: Collection[int]) -> pl.DataFrame | None:
        """The wanted columns, or None where the chunk is not regular. One column too many shows split cells."""
        width = len(self.columns)
        schema: Mapping[str, type[pl.DataType]] = {
            str(i): pl.Float64 if i in numeric else pl.String for i in range(width + 1)
        }
        query = pl.scan_csv(
            chunk, has_header=False, separator=self.separator, schema=schema, truncate_ragged_lines=True,
            missing_columns="insert", extra_columns="ignore", null_values={str(i): "NA" for i in numeric} or None,
        )  # fmt: skip
        try:
            frame = query.select(pl.nth(*sorted(wanted), width)).collect() if self.regular else None
        except pl.exceptions.PolarsError:
            return None
        return None if frame is None or frame[str(width)].count() or not wanted else frame.drop(str(width))

    def _grid(self, chunk: bytes, start: int) -> pl.DataFrame:
        """Every cell as text. The csv module takes what Polars will not, such as an inch mark in a bare cell."""
        width = len(self.columns)
        frame = self._parse(chunk, range(width), ())
        if frame is not None:
            return frame
        with self.text.decoding():
            rows = _rows(chunk.decode(), self.separator, self.text.stored.name)
        for number, row in enumerate(rows):
            where = self._place(start, len(rows)).name(number)
            if any(map(str.strip, row[width:])) and not row[0].startswith("# "):
                raise RegbandError(
                    f"There are {len(row)} cells in {where}, but the header has {width}. Put quotation marks around "
                    f"a cell that holds {quote(self.separator)}, or name the separator with --separator."
                )
            if any(cell.count("\n") and cell.count(self.separator) >= max(width - 1, 2) for cell in row):
                raise RegbandError(f"A quotation mark in {where} is never closed, and swallows the rows below it.")
        return _frame(rows, width)
