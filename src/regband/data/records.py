"""JSON Lines. A number stays a number, and text is judged like any other cell."""

import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from regband.data.batch import Place, Raw, Table
from regband.data.cells import from_objects
from regband.data.chunks import Text
from regband.data.frames import unreadable
from regband.data.layout import locate
from regband.errors import RegbandError
from regband.frozen import frozen

_HEAD = 2**20  # characters, in which every key occurs


def open_records(text: Text) -> Table:
    lines = text.head(_HEAD)
    columns = list({key: None for record in _records(lines, text.stored.name, 1) for key in record})
    return Table(columns, [RecordReader(text, columns)], text.rows(lines), typed=False, notes=text.notes)


def _records(lines: Iterable[str], name: str, first: int) -> Iterator[dict[str, Any]]:
    for number, line in enumerate(lines, first):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise RegbandError(
                f"Line {number} of {name} is not one JSON object. JSON Lines has an object on each line, "
                "with no brackets around them, commas between them or comments."
            )
        yield record


@frozen
class RecordReader:
    text: Text
    columns: Sequence[str]

    def read(self, names: Sequence[str], labels: Collection[str], summed: Sequence[str]) -> Iterator[Raw]:
        origin, row, line = self.text.stored.name, 1, 0
        keys = {name: self.columns[i] for name, i in locate(names, self.columns, origin).items()}
        for block in self.text.blocks():
            try:
                rows = [
                    list(map(each.get, keys.values())) for each in _records(block.decode().split("\n"), origin, line)
                ]
                columns = {name: from_objects([cells[i] for cells in rows]) for i, name in enumerate(keys)}
            except UnicodeError as error:
                raise self.text.undecodable() from error
            except OverflowError as error:
                raise unreadable(origin, error) from error
            yield Raw(columns, Place(range(row, row + len(rows)), origin))
            row, line = row + len(rows), line + block.count(b"\n") - 1
