"""Batches of rows, and the contracts between the readers below and the passes above."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import field
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias, TypeVar

import numpy as np
import polars as pl

from regband.arrays import Array
from regband.data.labels import Labels, Levels
from regband.frozen import frozen

Summary = TypeVar("Summary")


class Use(NamedTuple):
    """A column and what it must be: numbers, labels, whichever of the two it holds, or text exactly as typed."""

    name: str
    role: Literal["number", "label", "either", "text"]


Values: TypeAlias = dict[Use, Array]  # float64 throughout: NaN is missing, and a category is its level's position


@frozen
class Mixed:
    """Cells of which some are numbers by their type, as in a workbook. Only the others are ever parsed."""

    spelt: pl.Series  # every cell as text
    numbers: Array  # NaN for the others

    def __getitem__(self, rows: slice) -> "Mixed":
        return Mixed(self.spelt[rows], self.numbers[rows])

    def text(self) -> pl.Series:
        return self.spelt.set(pl.Series(~np.isnan(self.numbers)), None)


Column: TypeAlias = Array | pl.Series | Labels | Mixed


@frozen
class Place:
    """Where rows came from, so that a message can name them as the user sees them."""

    rows: range | Array  # positions in a frame, or row numbers in a file
    origin: str = ""
    index: Any = None  # of a pandas frame, whole

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, some: slice | Array) -> "Place":
        if isinstance(some, slice):
            return Place(self.rows[some], self.origin, self.index)
        return Place(
            self.rows.start + some if isinstance(self.rows, range) else self.rows[some], self.origin, self.index
        )

    def positions(self) -> Array:
        return np.arange(self.rows.start, self.rows.stop) if isinstance(self.rows, range) else self.rows

    def name(self, row: int | np.integer[Any]) -> str:
        label = self.rows[row] if self.index is None else self.index[self.rows[row]]
        return f"row {label}" + (f" of {self.origin}" if self.origin else "")


@frozen
class Raw:
    """Rows as a reader found them: arrays of numbers or labels where that is at hand, and Polars series otherwise."""

    columns: Mapping[str, Column]
    place: Place
    notes: tuple[str, ...] = ()


@frozen
class Batch:
    """Typed rows. `values` holds numbers and coded categories; `labels` holds the categories' text."""

    values: Values
    place: Place
    labels: Mapping[Use, Labels] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    encoded: list[Any] = field(default_factory=list, init=False)  # a design and its matrix of these very rows

    @classmethod
    def of(cls, values: Values) -> "Batch":
        return cls(values, Place(range(len(next(iter(values.values()))))))

    def __len__(self) -> int:
        return len(self.place.rows)

    def __getitem__(self, rows: slice | Array) -> "Batch":
        """Some rows, by a slice or by positions. The notes stay with the first slice."""
        return Batch(
            {use: column[rows] for use, column in self.values.items()},
            self.place[rows],
            {use: column[rows] for use, column in self.labels.items()},
            () if isinstance(rows, slice) and rows.start else self.notes,
        )

    def coded(self, levels: Mapping[Use, Levels]) -> "Batch":
        codes = {use: column.positions(levels[use]) for use, column in self.labels.items() if use in levels}
        return Batch(self.values | codes, self.place, self.labels, self.notes)

    def missing(self) -> dict[str, Array]:
        """For each column, which rows have no value."""
        absent = {use.name: column.codes < 0 for use, column in self.labels.items() if use.role != "text"}
        for use, values in self.values.items():
            if use not in self.labels:
                absent[use.name] = np.isnan(values) | absent[use.name] if use.name in absent else np.isnan(values)
        return absent


class Reader(Protocol):
    """One partition of a table. It is small when pickled, and a worker can read it alone."""

    def read(self, names: Sequence[str], labels: Collection[str], summed: Sequence[str]) -> Iterator[Raw]:
        """Yield the named columns. Those in `labels` keep their spelling and every digit.

        In text and sheets, a row that totals the columns in `summed` is left out. Every pass gives the same ones.
        """


@frozen
class Table:
    """An opened frame or file: its column names, and readers for its rows."""

    columns: Sequence[str]
    readers: Sequence[Reader]
    rows: int | None = None  # exact or estimated, where that is cheap to tell
    typed: bool = True  # false where every cell is text, as in CSV
    resident: bool = False  # the rows are in memory already
    types: Mapping[str, pl.DataType] = field(default_factory=dict)  # where known without reading the rows
    hidden: Collection[str] = ()  # an index, which a formula can name but which its dot leaves out
    decimal: str | None = None  # the mark, where the first rows settle it
    separator: str = ""
    origin: str = ""  # the name of its file
    paths: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    sheet: str | None = None  # of a workbook
    stored: Any = None  # the workbook's bytes, which also hold its number formats


class Fold(Protocol):
    """Apply a kernel to everything that each part yields, and merge the summaries. The engine supplies it."""

    def __call__(
        self, parts: Sequence[Any], items: Callable[[Any], Iterator[Any]], kernel: Callable[[Any], Summary], task: str
    ) -> Summary: ...
