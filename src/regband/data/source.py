"""A source of typed batches that can be read again: from memory where the table is small, else from its files."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np
import polars as pl

from regband import limits
from regband.data.batch import Batch, Fold, Place, Raw, Reader, Table, Use, Values
from regband.data.convert import convert
from regband.data.frames import READ_ERRORS, is_pandas, open_frame, unreadable
from regband.data.labels import Levels, factorise
from regband.data.layout import fold as fold_name
from regband.data.layout import locate
from regband.data.options import File
from regband.data.reading import Evidence, Reading, decide, examine, kind_of

KEPT_VALUES = 2**24  # a file with no more used cells than this is read once and kept
_COPIED_VALUES = 2**20  # a frame up to this size is copied; a later change to a larger one is detected
_PROBE = 5 * limits.COLUMNS  # the first rows, in which a column of identifiers already shows
_NUMBER = Reading()


@dataclass(frozen=True)
class Stream:
    """A partition that is read, converted and coded afresh in every pass."""

    reader: Reader
    readings: Mapping[Use, Reading]
    levels: Mapping[Use, Levels] = field(default_factory=dict)

    def coded(self, levels: Mapping[Use, Levels]) -> "Stream":
        return replace(self, levels=levels)


def batches(part: Batch | Stream) -> Iterator[Batch]:
    if isinstance(part, Batch):
        yield part
    else:
        for raw in _read(part.reader, part.readings):
            batch = convert(raw, part.readings).coded(part.levels)
            del raw  # so that one batch at a time is held
            yield batch
            del batch


def _read(reader: Reader, uses: Collection[Use]) -> Iterator[Raw]:
    names = list(dict.fromkeys(use.name for use in uses))
    return map(_with_labels, reader.read(names, {use.name for use in uses if use.role == "label"}))


def _with_labels(raw: Raw) -> Raw:
    """Repeated text that starts with a letter is nearly always a category. Coding it now saves hashing it twice."""
    words = {
        name: factorise(column)
        for name, column in raw.columns.items()
        if isinstance(column, pl.Series)
        and column.dtype == pl.String
        and len(column)
        and (column[0] or "")[:1].isalpha()
        if len(column) <= _PROBE or column[:_PROBE].n_unique() <= limits.COLUMNS
    }
    return replace(raw, columns={**raw.columns, **words}) if words else raw


@dataclass(frozen=True)
class Source:
    parts: Sequence[Batch | Stream]
    readings: Mapping[Use, Reading]
    rows: int | None = None  # exact in memory, and a guess for a stream
    library: str = ""  # "pandas" or "polars" where the user gave such a frame
    paths: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    file: File | None = None

    @classmethod
    def of(cls, values: Values, readings: Mapping[Use, Reading]) -> "Source":
        """From values that are already coded."""
        batch = Batch.of(values)
        return cls([batch], readings, len(batch))

    @property
    def index(self) -> Any:
        """Of the pandas frame that the rows came from."""
        return self.parts[0].place.index if isinstance(self.parts[0], Batch) else None

    @property
    def resident(self) -> bool:
        return isinstance(self.parts[0], Batch)

    def coded(self, levels: Mapping[Use, Levels]) -> "Source":
        """The same rows, with each category also given as its position among the levels."""
        return replace(self, parts=[part.coded(levels) for part in self.parts]) if levels else self


@dataclass(frozen=True)
class Opened:
    """Data whose column names are known and whose rows are not yet read."""

    table: Table
    options: Reading
    library: str = ""
    where: str = "the data"
    file: File | None = None

    def has(self, name: str) -> bool:
        return name in self.table.columns or (
            self.file is not None and fold_name(name) in map(fold_name, self.table.columns)
        )

    def others(self, names: Collection[str]) -> list[str]:
        """The named columns that are not among these: what a dot in a formula stands for."""
        taken = set(self.locate(names).values())
        return [name for i, name in enumerate(self.table.columns) if name and i not in taken]

    def locate(self, names: Collection[str]) -> dict[str, int]:
        return locate(names, self.table.columns, self.where, exact=self.file is None)

    def source(self, uses: Sequence[Use], fold: Fold, known: Mapping[Use, Reading], remote: bool = False) -> Source:
        """Read the columns in these uses. `known` holds the fitted data's readings where these are new rows."""
        table = self.table
        spelt = {name: table.columns[i] for name, i in self.locate([use.name for use in uses]).items()}
        raws = None if remote and not table.resident else self._load(uses)
        if raws is not None and not known and all(_is_float(raw, use) for raw in raws for use in uses):
            readings, notes = dict.fromkeys(uses, self.options), list[str]()
        else:
            readings, notes = decide(
                self._evidence(uses, spelt, raws, fold, fitting=not known), table, self.options, known
            )
        notes += [f"The column {found!r} was taken for {name!r}." for name, found in spelt.items() if name != found]
        source = Source([], readings, table.rows, self.library, table.paths, (*table.notes, *notes), self.file)
        if raws is None:
            return replace(source, parts=[Stream(reader, readings) for reader in table.readers])
        parts = [convert(raw, readings) for raw in raws]
        rows = sum(map(len, parts))
        if rows * len(uses) <= _COPIED_VALUES:
            parts = [replace(part, values={use: v.copy() for use, v in part.values.items()}) for part in parts]
        return replace(source, parts=parts, rows=rows)

    def _evidence(
        self, uses: Sequence[Use], spelt: Mapping[str, str], raws: list[Raw] | None, fold: Fold, fitting: bool
    ) -> dict[Use, Evidence]:
        """Examine the rows in memory, or else make a pass over the columns that may not be plain numbers."""
        table, missing, typed = self.table, self.options.missing, self.table.typed
        text = [
            use for use in uses if use.role != "label" and (raws is not None or spelt[use.name] not in table.numeric)
        ]

        def kernel(raw: Raw) -> dict[Use, Evidence]:
            for use in text if fitting and len(raw.place) > _PROBE else ():
                found = examine(raw.columns[use.name][:_PROBE], raw.place, missing)
                limits.require_few_levels(use.name, found["cells"] * (kind_of(use, found, typed) == "category"))
            return {use: examine(raw.columns[use.name], raw.place, missing) for use in text}

        if raws is not None:
            findings = list(map(kernel, raws))
        else:
            findings = (
                [fold(table.readers, lambda part: _read(part, text), kernel, "Reading text") or {}] if text else []
            )
        evidence = {
            use: reduce(add, [each[use] for each in findings if use in each] or [Evidence({}, {})]) for use in uses
        }
        for use in uses:  # a column that was read as numbers at once still tells the decimal mark
            if not evidence[use]["cells"] and any(
                "." in cell and cell[-4:-3] != "." for cell in table.preview.get(spelt[use.name], ())
            ):
                evidence[use] += Evidence({"cells": 1, ".": 1, "fractions": 1}, {})
        return evidence

    def _load(self, uses: Sequence[Use]) -> list[Raw] | None:
        """All the rows, or None if they are too many to keep."""
        table, raws, values = self.table, [], 0
        if not table.resident and (table.rows or 0) * len(uses) > KEPT_VALUES:
            return None
        for reader in table.readers:
            for raw in _read(reader, uses):
                raws.append(raw)
                values += len(raw.place) * max(len(uses), 1)
                if values > KEPT_VALUES and not table.resident:
                    return None
        return raws or [Raw({use.name: np.empty(0) for use in uses}, Place(range(0)))]


def _is_float(raw: Raw, use: Use) -> bool:
    column = raw.columns[use.name]
    return use.role != "label" and (
        isinstance(column, np.ndarray) or (isinstance(column, pl.Series) and column.dtype.is_numeric())
    )


def open_data(data: Any, names: Collection[str], where: str = "the data") -> Opened:
    """Open whatever the user gave. In a file, the names that the formula mentions find the header."""
    if isinstance(data, str | os.PathLike | File):
        from regband.data.files import open_files

        file = data if isinstance(data, File) else File(data)
        options = Reading(decimal=file.decimal, dates=file.dates, missing=tuple(file.missing))
        where = "standard input" if str(file.path) == "-" else os.path.basename(file.path)  # noqa: PTH119
        return Opened(open_files(file, names), options, where=where, file=file)
    try:
        library = "pandas" if is_pandas(data) else "polars" * isinstance(data, pl.DataFrame | pl.LazyFrame)
        return Opened(open_frame(data), _NUMBER, library, where)
    except READ_ERRORS as error:
        raise unreadable("the frame", error) from error
