"""JSON Lines. Values are read as text, so that a late word or fraction is judged like any other cell."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from regband.data.batch import Place, Raw, Table
from regband.data.chunks import Text
from regband.data.frames import unreadable
from regband.data.layout import locate
from regband.errors import RegbandError

_HEAD_LINES = 1_000  # every key is in one of these
_UNQUOTED = re.compile(rb'(?<=":)\s*(NaN|-?Infinity)(?=\s*[,}])')  # as Python's json module writes them


def open_records(text: Text) -> Table:
    lines = text.head(_HEAD_LINES)
    whole = lines[:-1] if len(lines) > 1 and not lines[-1].rstrip().endswith("}") else lines
    columns = list({key: None for record in _records(whole, text.stored.name, 1) for key in record})
    return Table(columns, [RecordReader(text, columns)], text.rows(lines), typed=False, notes=text.notes)


def _records(lines: Sequence[str], name: str, first: int) -> Iterator[dict[str, Any]]:
    for number, line in enumerate(lines, first):
        try:
            record = json.loads(line) if line.strip() else {}
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise RegbandError(
                f"Line {number} of {name} is not one JSON object. JSON Lines has an object on each line, "
                "with no brackets around them, commas between them or comments."
            )
        yield record


@dataclass(frozen=True)
class RecordReader:
    text: Text
    columns: Sequence[str]

    def read(self, names: Sequence[str], labels: Collection[str]) -> Iterator[Raw]:
        origin, row, line = self.text.stored.name, 1, 1
        keys = {name: self.columns[i] for name, i in locate(names, self.columns, origin).items()}
        for chunk, _ in self.text.chunks():
            if b"NaN" in chunk or b"Infinity" in chunk:
                chunk = _UNQUOTED.sub(rb'"\1"', chunk)
            try:
                frame = pl.read_ndjson(chunk, schema=dict.fromkeys(keys.values() or self.columns[:1], pl.String))
            except pl.exceptions.PolarsError as error:
                list(_records(chunk.decode(errors="replace").split("\n"), origin, line))  # names the line
                raise unreadable(origin, error) from error
            yield Raw({name: frame[key] for name, key in keys.items()}, Place(range(row, row + len(frame)), origin))
            row, line = row + len(frame), line + chunk.count(b"\n")
