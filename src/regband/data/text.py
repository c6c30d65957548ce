"""Delimited text. Polars parses every chunk, and reads a column straight to numbers where its first rows allow."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

import polars as pl

from regband.data.batch import Raw, Table
from regband.data.chunks import Dialect, Text, unix
from regband.data.layout import HEAD_ROWS, Header, Judged, Layout, best_header, blank, fold, locate, splits, units_row
from regband.data.options import File
from regband.data.totals import mentions_totals
from regband.frozen import frozen

_HEAD = 2**17  # characters in which the header is looked for, and again those in which the columns are judged
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_PLAIN = re.compile(r"(?=[^0-9]*\d)(?: *+(?:[-+]?(?:\d++\.?\d*+|\.\d+)(?:[eE][-+]?\d+)?|NA)?\n)*+", re.ASCII)
_POINT = re.compile(r"\.(?:\d\d?|\d{4,})\n|(?<!\d)(?:0|\d{4,})\.|\.\d+[eE]")  # it cannot be between thousands
_COMMA = re.compile(r"^ *-?(?:[\d. ]+,(?:\d\d?|\d{4,})|0,\d+)$", re.MULTILINE)


def open_text(text: Text, options: File, names: Collection[str]) -> Table:
    name, lines = text.stored.name, text.head(_HEAD)
    marks = options.separator or re.findall(r'^"?sep=([\t -~])"?\s*$', lines[0]) or _SEPARATORS
    header = best_header((splits(lines, i, marks) for i in range(min(len(lines), HEAD_ROWS))), names)
    separator, columns, notes = header.separator, header.columns, text.notes + header.notes(name)
    if separator != "," and not options.separator and len(columns) > 1:
        notes += (f"The columns of {name} were read as separated by {_SEPARATORS.get(separator, separator)}.",)
    if _has_row_names(header, lines):
        columns, notes = ["", *columns], (*notes, f"The first cell in each row of {name} was taken for its name.")
    reader = TextReader(text, separator, header.end, Layout(name, columns, header.start + 2, options.footer))
    head = reader.parse(next(reader.chunks(_HEAD), b"\n"))
    units = units_row(head)
    cells = ["\n".join(filter(None, column.to_list())) + "\n" for column in head[units:, :-1]]
    plain = {i for i, each in enumerate(cells) if _PLAIN.fullmatch(each)}
    decimal, comma = options.decimal, any("," in each and _COMMA.search(each) for each in cells)
    used = {*map(fold, names)}
    if not decimal and not comma and any(fold(columns[i]) in used and _POINT.search(cells[i]) for i in plain):
        decimal = "."
    if decimal != "." and (decimal or comma or separator != ","):  # Polars would read 1.234, which may be 1234
        plain = set()
    types = {columns[i]: pl.Float64() if re.search("[.eE]", cells[i]) else pl.Int64() for i in plain}
    reader = replace(reader, layout=replace(reader.layout, units=units > 0, decimal=decimal), plain=plain)
    rows = text.rows(lines) if len(head) else 0
    return Table(columns, [reader], rows, False, types=types, decimal=decimal, separator=separator, notes=notes)


def _has_row_names(header: Header, lines: Sequence[str]) -> bool:
    """R's write.table gives each row one cell more than the header. A decimal comma or a remark can do so too."""
    rows, first = header.below, [row[0] for row in header.below]
    longer = {len(row) for row in rows} == {len(header.columns) + 1} and any(row[-1] for row in rows)
    named = header.separator != "," and all(cell == str(i) or cell[:1].isalpha() for i, cell in enumerate(first, 1))
    return longer and len(set(first)) == len(first) and (named or lines[header.end].startswith('"'))


def _overlapped(parse: Callable[[bytes], Judged], chunks: Iterator[bytes]) -> Iterator[Judged]:
    """Each chunk is parsed while the next is read and the last is used, or a core would often stand idle."""
    with ThreadPoolExecutor(2) as pool:
        pending: list[Future[Judged]] = []
        if (latest := next(chunks, None)) is None:
            return
        for following in chunks:
            pending.append(pool.submit(parse, latest))
            latest = following
            if len(pending) > 1:
                yield pending.pop(0).result()
        final = parse(latest)  # here, so that a small file starts no thread
        yield from [*map(Future.result, pending), final]


@frozen
class TextReader:
    text: Text
    separator: str
    skip: int  # the lines up to the end of the header
    layout: Layout
    plain: Collection[int] = ()  # the columns that start with plain numbers

    def read(self, names: Sequence[str], labels: Collection[str], summed: Sequence[str]) -> Iterator[Raw]:
        used = locate(names, self.layout.columns, self.layout.origin)
        numbers = {*self.plain} & {*used.values()} - {i for name, i in used.items() if name in labels}
        grids = _overlapped(lambda chunk: self._used(chunk, set(used.values()), numbers), self.chunks())
        positions = {name: str(i) for name, i in used.items()}
        return self.layout.rows(grids, lambda: map(self.parse, self.chunks()), positions, summed)

    def chunks(self, size: int = 0) -> Iterator[bytes]:
        dialect = Dialect(self.layout.origin, self.separator.encode(), len(self.layout.columns))
        return dialect.chunks(lambda: self.text.blocks(self.skip, size), self.skip)

    def _used(self, chunk: bytes, used: set[int], numbers: set[int]) -> Judged:
        try:
            grid = self._query(chunk, numbers).select(*map(str, used), "rest").collect().rechunk()
        except pl.exceptions.ComputeError:  # a word among numbers
            grid = self.parse(chunk)
        if grid["rest"].count():  # a lone carriage return may have joined two rows
            return self.parse(chunk), True
        if len(used) == len(self.layout.columns):  # then the columns of text hold every word, and are much shorter
            chunk = "\n".join(each.str.join("\n")[0] for each in grid[:, :-1] if each.dtype == pl.String).encode()
        return grid, bool(blank(grid).any()) or mentions_totals(chunk)

    def parse(self, chunk: bytes) -> pl.DataFrame:
        """Every cell as text."""
        try:
            return self._query(unix(chunk), set()).collect()
        except pl.exceptions.ComputeError as error:  # the quotes are regular, so only the bytes can be wrong
            raise self.text.undecodable() from error

    def _query(self, chunk: bytes, numbers: set[int]) -> pl.LazyFrame:
        schema = {str(i): pl.Float64 if i in numbers else pl.String for i in range(len(self.layout.columns))}
        query = pl.scan_csv(
            chunk, has_header=False, skip_lines=1, separator=self.separator, schema=schema | {"rest": pl.String},
            null_values=dict.fromkeys(map(str, numbers), "NA") if numbers and b"N" in chunk else None,
            truncate_ragged_lines=True, missing_columns="insert", extra_columns="ignore",
        )  # fmt: skip
        short = pl.first().is_not_null() & pl.nth(-2).is_null()  # between spaces, nothing shows which cell is absent
        rest = pl.when(short).then(pl.lit("short")).otherwise("rest")
        return query.with_columns(rest=rest) if self.separator == " " else query
