"""Delimited text, read in chunks. Polars reads clean chunks straight to numbers; others are tidied first."""

import codecs
import csv
import io
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

import polars as pl

from regband.data.batch import Place, Raw, Table
from regband.data.layout import HEAD_LINES, above_header, find_header, locate, tidy
from regband.data.options import File
from regband.data.stored import Stored
from regband.errors import RegbandError, quote

CHUNK = 2**24  # bytes read at a time
_SMALL = 2**18  # a chunk up to this size, and so the end of every file, is searched for rows that are not data
_HEAD = 2**20
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}


def open_text(stored: Stored, options: File, names: Collection[str]) -> Table:
    import chardet

    with stored.open() as stream:
        head = stream.read(_HEAD)
    guess = options.encoding or chardet.detect(head, max_bytes=_HEAD, include_encodings=_ENCODINGS)["encoding"]
    if guess is None:
        raise RegbandError(f"{stored.name} is not text, Excel, Parquet or Arrow. Save the table as one of these.")
    encoding = codecs.lookup("utf-8" if guess == "ascii" else guess).name  # only the head was seen
    text = io.StringIO(head.decode(encoding, "replace").lstrip("\ufeff"), newline=None)
    lines = [line.rstrip("\n") for line in islice(text, 2 * HEAD_LINES)]
    if not any(map(str.strip, lines)):
        raise RegbandError(f"{stored.name} is empty.")
    header, _ = find_header(lines[:HEAD_LINES], names)
    declared = re.fullmatch(r'"?sep=(.)"?', lines[0], re.ASCII)
    separator = options.separator or (declared[1] if declared else _separator(lines[header], names))
    grid = _rows("\n".join(lines[header:]), separator, stored.name)
    columns = [cell.strip() for cell in grid[0]]
    columns[:1] = [name.removeprefix("# ") for name in columns[:1]]  # as NumPy's savetxt writes a header
    cells = _frame(grid[1:], len(columns))
    regular = separator != " " and not any(f'{separator} "' in line for line in lines[header:])
    # Polars would read 1.234 as a fraction and -999 as a number, whatever the file means by them.
    commas = separator != "," and any(column.str.contains(r"^[-\d. ]+,\d+$").any() for column in cells)
    trusted = separator != ";" and not commas and options.decimal != "," and not options.missing
    preview = {name: column for name, column in zip(columns, cells) if trusted and _is_plain(column)}
    notes = above_header(header, stored.name)
    if not options.encoding and not encoding.startswith("utf-8"):
        notes += (f"{stored.name} was read as {encoding} text.",)
    if separator != "," and not options.separator and len(columns) > 1:
        notes += (f"The columns of {stored.name} were read as separated by {_SEPARATORS.get(separator, separator)}.",)
    reader = TextReader(stored, encoding, separator, regular, header, columns, list(preview), options.footer)
    rows = stored.size * len(lines) // (sum(map(len, lines)) + len(lines))
    return Table(
        columns, [reader], rows, False, numeric=list(preview), preview=preview, separator=separator, notes=notes
    )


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


def _is_plain(cells: pl.Series) -> bool:
    given = cells.filter(~cells.is_in(["", "NA"]))
    return len(given) > 0 and not given.cast(pl.Float64, strict=False).has_nulls()


def _rows(text: str, separator: str, name: str) -> list[list[str]]:
    try:
        return list(csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise RegbandError(f"Cannot read {name}: {error}. Look for a quotation mark that is never closed.") from error


def _frame(rows: list[list[str]], width: int) -> pl.DataFrame:
    padded = [(row + [""] * width)[:width] for row in rows]
    return pl.DataFrame(padded, schema={str(i): pl.String for i in range(width)}, orient="row")


@dataclass(frozen=True)
class TextReader:
    stored: Stored
    encoding: str
    separator: str
    regular: bool  # quoted and separated as Polars expects
    header: int
    columns: Sequence[str]
    numeric: Collection[str]
    footer: int | None

    def read(self, names: Sequence[str], labels: Collection[str]) -> Iterator[Raw]:
        used, start = locate(names, self.columns, self.stored.name), 0
        numeric = {i for name, i in used.items() if self.columns[i] in self.numeric and name not in labels}
        for chunk, last in self._chunks():
            frame = None
            if len(chunk) > _SMALL and not last and b"otal" not in chunk and b"OTAL" not in chunk:
                frame = self._parse(chunk, set(used.values()), numeric)
            if frame is not None and not frame.select(pl.all_horizontal(pl.all().is_null()).any()).item():
                yield Raw({name: frame[str(i)] for name, i in used.items()}, self._place(start, len(frame)))
            else:
                frame = self._grid(chunk, start)
                yield tidy(frame, self._place(start, len(frame)), used, not start, last, self.footer)
            start += len(frame)

    def _place(self, start: int, count: int) -> Place:
        first = self.header + 2 + start  # as a spreadsheet numbers them
        return Place(range(first, first + count), self.stored.name)

    def _chunks(self) -> Iterator[tuple[bytes, bool]]:
        """Whole records below the header as UTF-8, and whether they end the file."""
        with self.stored.open() as stream:
            text = io.TextIOWrapper(stream, self.encoding)  # it also turns every kind of line end into \n
            try:
                for _ in range(self.header + 1):
                    text.readline()
                pending = b""
                while more := text.read(CHUNK).encode():
                    pending += more
                    if len(pending) > CHUNK // 4 and (end := _record_end(pending, len(pending) - _SMALL // 4)):
                        yield pending[:end], False
                        pending = pending[end:]
            except UnicodeError as error:
                raise RegbandError(
                    f"{self.stored.name} is not {self.encoding} text throughout. Name its encoding, "
                    "as in --encoding cp1252 (in Python, rb.File(path, encoding=...))."
                ) from error
        yield pending, True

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
            frame = query.select(str(i) for i in [*sorted(wanted), width]).collect() if self.regular else None
        except pl.exceptions.PolarsError:
            return None
        return None if frame is None or frame[str(width)].count() or not wanted else frame.drop(str(width))

    def _grid(self, chunk: bytes, start: int) -> pl.DataFrame:
        """Every cell as text. The csv module takes what Polars will not, such as an inch mark in a bare cell."""
        width = len(self.columns)
        frame = self._parse(chunk, range(width), ())
        if frame is not None:
            return frame
        rows = _rows(chunk.decode(), self.separator, self.stored.name)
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


def _record_end(text: bytes, before: int) -> int:
    """Just past a line end that is outside quotation marks, near `before`; 0 if there is no line end."""
    end = first = text.rfind(b"\n", 0, max(before, 0)) + 1
    quotes = text.count(b'"', 0, end) if b'"' in text else 0
    for _ in range(1000):
        if quotes % 2 == 0 and end:
            return end
        previous = text.rfind(b"\n", 0, max(end - 1, 0)) + 1
        quotes, end = quotes - text.count(b'"', previous, end), previous
    return first  # the odd mark is a stray one
