"""What a file holds, for someone who has no formula yet."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from regband.data.batch import Raw, Table, Use
from regband.data.convert import convert
from regband.data.files import sheets
from regband.data.options import File
from regband.data.reading import Reading, examine, kind_of, native
from regband.errors import RegbandError

_WORDS = {
    "float": "numbers",
    "integer": "whole numbers",
    "duration": "durations",
    "date": "dates",
    "datetime": "dates and times",
    "category": "categories",
}


class Described(NamedTuple):
    sheet: str | None
    column: str
    type: str
    examples: str


def describe(file: File) -> list[Described]:
    """Each named column of each visible sheet, judged by its first rows. Of a glob, the first file is described."""
    options = Reading.of(file)
    return [Described(sheet, *each) for sheet, table in sheets(file) for each in _columns(table, options)]


def _columns(table: Table, options: Reading) -> Iterator[tuple[str, str, str]]:
    options = replace(options, typed=table.typed)
    names = [name for name in table.columns if name and table.columns.count(name) == 1]
    raw, text = (next(table.readers[0].read(names, labels, ()), None) for labels in ((), names))
    for name in filter(None, table.columns):
        if name not in names:
            yield name, "unusable: its name repeats", ""
        elif raw is None or text is None:
            yield name, "empty", ""
        else:
            yield name, *_column(name, raw, text, table.types.get(name), options)


def _column(name: str, raw: Raw, text: Raw, dtype: pl.DataType | None, options: Reading) -> tuple[str, str]:
    use, as_text = Use(name, "either"), Use(name, "text")
    found = examine(raw.columns[name], raw.place)
    reading = (dtype is not None and native(dtype)) or kind_of(use, found, options)
    try:
        cells = convert(Raw({name: text.columns[name][:1_000]}, text.place), {as_text: Reading("category")})
        examples = ", ".join(cells.labels[as_text].text().drop_nulls().unique(maintain_order=True)[:2])
    except RegbandError:
        return "unusable: not numbers, dates or text", ""
    if reading.kind == "number" and found.unit:
        return "percentages" if found.unit == "%" else f"amounts in {found.unit}", examples
    return _WORDS[reading.stored] if examples else "empty", examples
