"""Results as plain data: named columns, of which one may hold a note for each row."""

import re
import threading
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from regband.arrays import Array
from regband.frozen import frozen


class Notes:
    """A sentence or none for each row, kept as positions in a short list."""

    def __init__(self, count: int) -> None:
        self.codes = np.zeros(count, np.int32)
        self.texts: list[str | None] = [None]

    def __len__(self) -> int:
        return len(self.codes)

    def copy(self) -> "Notes":
        other = Notes(0)
        other.codes, other.texts = self.codes.copy(), self.texts.copy()
        return other

    def add(self, where: Any, text: str | None) -> None:
        """Append the sentence to the rows where this is true."""
        if not text or where is None or where is False:
            return
        self.add_to(
            np.arange(len(self)) if np.ndim(where) == 0 and where else np.nonzero(np.atleast_1d(where))[0], text
        )

    def add_to(self, rows: Array, text: str) -> None:
        before = self.codes[rows]
        for code in np.bincount(before).nonzero()[0]:
            self.codes[rows[before == code]] = len(self.texts)
            self.texts.append(f"{self.texts[code]} {text}" if code else text)

    def include(self, other: "Notes") -> None:
        """Add the notes on some rows to this single row, each sentence once."""
        texts = (other.texts[code] or "" for code in np.unique(other.codes)[:6])
        for sentence in (each for text in texts for each in re.split(r"(?<=\.) (?=\S)", text)):
            if sentence not in (self.texts[self.codes[0]] or ""):
                self.add(True, sentence)

    @classmethod
    def joined(cls, parts: Sequence["Notes"]) -> "Notes":
        notes, start = cls(sum(map(len, parts))), 0
        positions: dict[str | None, int] = {None: 0}
        for part in parts:
            if len(part.texts) > 1:
                codes = np.array([positions.setdefault(text, len(positions)) for text in part.texts])
                notes.codes[start : start + len(part)] = codes[part.codes]
            start += len(part)
        notes.texts = list(positions)
        return notes

    def tolist(self) -> list[str | None]:
        return [self.texts[code] for code in self.codes]


@frozen
class Result:
    columns: Mapping[str, Any]  # arrays in which NaN is null, sequences or series of text, or Notes
    rows: Array | range | None = None  # for each row, its position in the user's pandas frame

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def __getitem__(self, name: str) -> Any:
        return self.columns[name]


class Filling:
    """A table that threads fill in, block by block. It spares holding every block and then copying them all."""

    def __init__(self, count: int) -> None:
        self._count, self._lock = count, threading.Lock()
        self._numbers: dict[str, Array] = {}
        self._others: dict[int, Result] = {}

    def put(self, start: int, table: Result) -> None:
        columns = dict(table.columns)
        for name, column in table.columns.items():
            if isinstance(column, np.ndarray):
                with self._lock:
                    if name not in self._numbers:
                        self._numbers[name] = np.empty(self._count)
                self._numbers[name][start : start + len(column)] = column
                columns[name] = []
        self._others[start] = Result(columns)

    def result(self) -> Result:
        rest = stacked([self._others[start] for start in sorted(self._others)])
        return Result({**rest.columns, **self._numbers})


def stacked(results: Sequence[Result]) -> Result:
    if len(results) == 1:
        return results[0]
    columns = {name: _joined([result[name] for result in results]) for name in results[0].columns}
    return Result(columns, None if results[0].rows is None else _joined([result.rows for result in results]))


def _joined(parts: Sequence[Any]) -> Any:
    if isinstance(parts[0], Notes):
        return Notes.joined(parts)
    if all(isinstance(part, range) for part in parts) and all(a.stop == b.start for a, b in pairwise(parts)):
        return range(parts[0].start, parts[-1].stop)
    if isinstance(parts[0], pl.Series):
        return pl.concat(parts)
    return (
        [item for part in parts for item in part]
        if isinstance(parts[0], list | tuple)
        else np.concatenate([np.arange(part.start, part.stop) if isinstance(part, range) else part for part in parts])
    )
