"""Delimited text. Polars parses every chunk, and reads a column straight to numbers where its first rows allow."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from regband.data.batch import Raw, Table
from regband.data.chunks import Dialect, Text
from regband.data.layout import HEAD_ROWS, SEPARATORS, Layout, blank, find_header, has_units, locate
from regband.data.options import File
from regband.data.totals import WORDS

_HEAD = 2**17  # characters in which the header is looked for, and again those in which the columns are judged


def open_text(text: Text, options: File, names: Collection[str]) -> Table:
    name, lines = text.stored.name, text.head(_HEAD)
    declared = re.fullmatch(r'"?sep=([\t -~])"?\s*', lines[0])
    header = find_header(lines[:HEAD_ROWS], names, options.separator or (declared[1] if declared else SEPARATORS))
    separator, columns, notes = header.separator, header.columns, text.notes + header.notes(name)
    if separator != "," and not options.separator and len(columns) > 1:
        notes += (f"The columns of {name} were read as separated by {SEPARATORS.get(separator, separator)}.",)
    if _has_row_names(lines[header.end :], separator, header.below, len(columns)):
        columns = ["", *columns]
        notes += (f"The first cell in each row of {name} was taken for its name, as R writes it.",)
    reader = TextReader(text, separator, header.end, Layout(name, columns, header.start + 2, options.footer))
    head = next(map(reader.parse, reader.chunks(_HEAD)), reader.parse(b"\n")).select(pl.all().str.strip_chars(" "))
    used = [str(i) for i, column in enumerate(columns) if header.holds(column)]
    units = has_units(head.filter(~blank(head)), used)
    types, decimal = _plain_columns(head.filter(~blank(head))[int(units) :], used, separator, options.decimal)
    reader = replace(reader, layout=replace(reader.layout, units=units, decimal=decimal), plain=set(types))
    rows = text.stored.size * len(lines) // sum(map(len, lines)) if len(head) else 0
    named = {column: types[str(i)] for i, column in enumerate(columns) if str(i) in types}
    return Table(columns, [reader], rows, False, types=named, decimal=decimal, separator=separator, notes=notes)


def _has_row_names(lines: Sequence[str], separator: str, rows: Sequence[list[str]], width: int) -> bool:
    """R's write.table gives each row one cell more than the header. A decimal comma or a remark can do so too."""
    first = [row[0] for row in rows]
    if {len(row) for row in rows} != {width + 1} or len(set(first)) < len(first) or not any(row[-1] for row in rows):
        return False
    named = all(cell == str(number) or cell[:1].isalpha() for number, cell in enumerate(first, 1))
    return lines[0].startswith('"') or (named and separator != ",")


def _plain_columns(
    head: pl.DataFrame, used: list[str], separator: str, decimal: str | None
) -> tuple[dict[str, pl.DataType], str | None]:
    """The columns that start with plain numbers, and the decimal mark. None is plain while 1.234 could be 1234."""
    columns = [column.filter(~column.is_in(["", "NA"])) for column in head]
    plain = [cells for cells in columns if len(cells) and not cells.cast(pl.Float64, strict=False).has_nulls()]
    if not decimal and pl.concat(columns).str.contains(r"^-?(?:[\d. ]+,(?:\d\d?|\d{4,})|0,\d+)$").any():
        return {}, None
    point = r"\.(?:\d\d?|\d{4,})$|(?:^|\D)(?:0|\d{4,})\.|\.\d+[eE]"
    decimal = decimal or (
        "." if any(cells.str.contains(point).any() for cells in plain if cells.name in used) else None
    )
    if decimal == "," or (not decimal and separator != ","):
        return {}, decimal
    whole = {cells.name for cells in plain if not cells.cast(pl.Int64, strict=False).has_nulls()}
    return {cells.name: pl.Int64() if cells.name in whole else pl.Float64() for cells in plain}, decimal


@dataclass(frozen=True)
class TextReader:
    text: Text
    separator: str
    skip: int  # the lines up to the end of the header
    layout: Layout
    plain: Collection[str] = field(default_factory=set)  # positions, as the parser names its columns

    def read(self, names: Sequence[str], labels: Collection[str], new: bool) -> Iterator[Raw]:
        used = {name: str(i) for name, i in locate(names, self.layout.columns, self.layout.origin).items()}
        as_text = {position for name, position in used.items() if name in labels or position not in self.plain}
        types = {position: pl.String if position in as_text else pl.Float64 for position in used.values()}
        grids = ((self._used(chunk, types), not new and _mentions_totals(chunk)) for chunk in self.chunks())
        return self.layout.rows(grids, lambda: map(self.parse, self.chunks()), used, new)

    def chunks(self, size: int = 0) -> Iterator[bytes]:
        dialect = Dialect(self.layout.origin, self.separator.encode(), len(self.layout.columns))
        return dialect.chunks(self.text.blocks(self.skip, size), self.skip)

    def _used(self, chunk: bytes, types: Mapping[str, type[pl.DataType]]) -> pl.DataFrame:
        """The used columns alone, if they are enough to tell that every row is data. Otherwise all, as text."""
        width = len(self.layout.columns)
        try:
            ends = [str(width - 1)] * (self.separator == " ")
            grid = self._query(chunk, types).select(list(dict.fromkeys([*types, *ends, "rest"]))).collect()
        except pl.exceptions.ComputeError:  # a word among numbers
            return self.parse(chunk)
        if grid["rest"].count() or blank(grid).any() or any(grid[end].has_nulls() for end in ends):
            return self.parse(chunk)
        return grid.drop("rest")

    def parse(self, chunk: bytes) -> pl.DataFrame:
        """Every cell as text."""
        try:
            grid = self._query(chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n"), {}).collect()
        except pl.exceptions.ComputeError as error:  # the quotes are regular, so only the bytes can be wrong
            raise self.text.undecodable() from error
        if self.separator != " ":
            return grid
        short = pl.first().is_not_null() & pl.nth(-2).is_null()  # nothing shows which of its cells is absent
        return grid.with_columns(rest=pl.when(short).then(pl.lit("short")).otherwise("rest"))

    def _query(self, chunk: bytes, types: Mapping[str, type[pl.DataType]]) -> pl.LazyFrame:
        schema = {str(i): types.get(str(i), pl.String) for i in range(len(self.layout.columns))} | {"rest": pl.String}
        absent = {name: "NA" for name in types if types[name] == pl.Float64 and b"N" in chunk}
        return pl.scan_csv(
            chunk, has_header=False, skip_lines=1, separator=self.separator, schema=schema, null_values=absent or None,
            truncate_ragged_lines=True, missing_columns="insert", extra_columns="ignore",
        )  # fmt: skip


def _mentions_totals(chunk: bytes) -> bool:
    if not any(letter in chunk for letter in b"tTmMvV"):  # each of the words has one, and one letter is found at once
        return False
    try:
        return bool(pl.Series([chunk]).cast(pl.String).str.contains(rf"(?i-u)\b{WORDS}\b").item())
    except pl.exceptions.PolarsError:  # not UTF-8, which parsing every cell will report
        return True
