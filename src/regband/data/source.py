"""A source of typed batches that can be read again: from memory where the table is small, else from its files."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import field, replace
from typing import Any

import numpy as np
import polars as pl

from regband import limits
from regband.data.batch import Batch, Fold, Place, Raw, Reader, Table, Use, Values
from regband.data.convert import convert, in_unit
from regband.data.frames import READ_ERRORS, is_pandas, open_frame, unreadable
from regband.data.labels import Levels, factorise
from regband.data.layout import fold as fold_name
from regband.data.layout import locate
from regband.data.options import File
from regband.data.reading import INTEGER, NUMBER, SEEN, Evidence, Reading, decide, examine, kind_of, native
from regband.errors import RegbandError, quote
from regband.frozen import frozen

KEPT_VALUES = 2**25  # a file with no more used cells than this is read once and kept
_COPIED_VALUES = 2**20  # a frame up to this size is copied; a later change to a larger one is detected
_PROBE = 5 * limits.COLUMNS  # the first rows, in which a column of identifiers already shows
_NOTHING = Evidence()
_POLARS = pl.DataFrame | pl.LazyFrame


@frozen
class Stream:
    """A partition that is read, converted and coded afresh in every pass."""

    reader: Reader
    readings: Mapping[Use, Reading]
    summed: Sequence[str] = ()
    levels: Mapping[Use, Levels] = field(default_factory=dict)

    def coded(self, levels: Mapping[Use, Levels]) -> "Stream":
        return replace(self, levels=levels)


def batches(part: Batch | Stream) -> Iterator[Batch]:
    if isinstance(part, Batch):
        yield part
    else:
        for raw in _read(part.reader, part.readings, part.summed):
            batch = convert(raw, part.readings).coded(part.levels)
            del raw  # so that one batch at a time is held
            yield batch
            del batch


def _read(reader: Reader, uses: Collection[Use], summed: Sequence[str]) -> Iterator[Raw]:
    names = list({use.name: None for use in uses})
    return map(_with_labels, reader.read(names, {use.name for use in uses if use.role in ("label", "text")}, summed))


def _with_labels(raw: Raw) -> Raw:
    """Repeated text that starts with a letter is nearly always a category. Coding it now saves hashing it twice."""
    words = {
        name: factorise(column)
        for name, column in raw.columns.items()
        if type(column) is pl.Series
        and type(column.dtype) is pl.String
        and len(column)
        and (column[0] or "")[:1].isalpha()
        if len(column) <= _PROBE or column[:_PROBE].n_unique() <= limits.COLUMNS
    }
    return Raw({**raw.columns, **words}, raw.place, raw.notes) if words else raw


@frozen
class Source:
    parts: Sequence[Batch | Stream]
    readings: Mapping[Use, Reading]
    rows: int | None = None  # exact in memory, and a guess for a stream
    library: str = ""  # "pandas" or "polars" where the user gave such a frame
    paths: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    file: File | None = None
    opened: "Opened | None" = None  # for reading the other columns later

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds only the columns used."""
        return vars(self) | {"opened": None}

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


@frozen
class Opened:
    """Data whose column names are known and whose rows are not yet read."""

    table: Table
    options: Reading
    library: str = ""
    where: str = "the data"
    file: File | None = None
    more: Sequence[Table] = ()  # the other files of a glob

    def has(self, name: str) -> bool:
        return name in self.table.columns or (
            self.file is not None and fold_name(name) in map(fold_name, self.table.columns)
        )

    def others(self, names: Collection[str]) -> list[str]:
        """The named columns that are not among these: what a dot in a formula stands for."""
        taken = set(self.locate(names).values())
        columns, hidden = self.table.columns, self.table.hidden
        return [name for i, name in enumerate(columns) if name and i not in taken and name not in hidden]

    def locate(self, names: Collection[str]) -> dict[str, int]:
        return locate(names, self.table.columns, self.where, exact=self.file is None)

    def source(self, uses: Sequence[Use], fold: Fold, known: Mapping[Use, Reading], remote: bool = False) -> Source:
        """Read the columns in these uses. `known` holds the fitted data's readings, and so marks new rows."""
        table, tables = self.table, (self.table, *self.more)
        places = self.locate([use.name for use in uses])
        summed = () if known or not self.file else tuple({use.name: None for use in uses if use.role != "text"})
        raws = None if remote and not table.resident else self._load(tables, uses, summed)
        spelt = table.columns
        notes = [f"The column {spelt[i]!r} was taken for {name!r}." for name, i in places.items() if name != spelt[i]]
        if raws and not known and table.resident and not self.file and (plain := _plain_numbers(raws[0][0], uses)):
            readings = [plain]
        else:
            readings, said = self._decide(tables, self._evidence(tables, raws, uses, fold, summed), known)
            notes = said + notes
        parts: Sequence[Batch | Stream]
        if raws is None:
            parts = [Stream(reader, own, summed) for each, own in zip(tables, readings) for reader in each.readers]
            rows = table.rows and sum(each.rows or 0 for each in tables)
        else:
            rows = sum([len(raw.place.rows) for some in raws for raw in some])
            copied = rows * len(uses) <= _COPIED_VALUES
            parts = [convert(raw, own, copied) for some, own in zip(raws, readings) for raw in some]
        return Source(parts, readings[0], rows, self.library, table.paths, (*table.notes, *notes), self.file, self)

    def _load(self, tables: Sequence[Table], uses: Sequence[Use], summed: Sequence[str]) -> list[list[Raw]] | None:
        """All the rows of each table, or None if they are too many to keep."""
        room = np.inf if self.table.resident else KEPT_VALUES / max(len(uses), 1)
        if room < np.inf and sum(table.rows or 0 for table in tables) > room:
            return None
        loaded = []
        for table in tables:
            raws = []
            for reader in table.readers:
                for raw in _read(reader, uses, summed):
                    raws.append(raw)
                    if (room := room - len(raw.place.rows)) < 0:
                        return None
            loaded.append(raws or [Raw({use.name: np.empty(0) for use in uses}, Place(range(0)))])
        return loaded

    def _evidence(
        self,
        tables: Sequence[Table],
        raws: list[list[Raw]] | None,
        uses: Sequence[Use],
        fold: Fold,
        summed: Sequence[str],
    ) -> list[dict[Use, Evidence]]:
        """For each table: the types that it declares, and the cells of its other columns, in memory or in a pass."""
        evidence = [_declared(table, uses) if table.types else dict.fromkeys(uses, _NOTHING) for table in tables]
        unknown = [
            [use for use in uses if use.role in ("number", "either") and not own[use].native] for own in evidence
        ]
        if raws is not None:
            found = [(i, _examined(raw, unknown[i])) for i, some in enumerate(raws) for raw in some]
        else:
            text = [use for use in uses if any(use in some for some in unknown)]
            readers = [reader for table, some in zip(tables, unknown) if some for reader in table.readers]
            numbers = {table.origin: i for i, table in enumerate(tables)}

            def kernel(raw: Raw) -> dict[int, dict[Use, Evidence]]:
                return {(i := numbers.get(raw.place.origin, 0)): _examined(raw, unknown[i])}

            merged = fold(readers, lambda part: _read(part, text, summed), kernel, "Reading text") if readers else None
            found = list((merged or {}).items())
        for i, each in found:
            for use, more in each.items():
                evidence[i][use] = more if evidence[i][use] is _NOTHING else evidence[i][use] + more
        return evidence

    def _decide(
        self, tables: Sequence[Table], evidence: list[dict[Use, Evidence]], known: Mapping[Use, Reading]
    ) -> tuple[list[dict[Use, Reading]], list[str]]:
        """All files agree on what a column holds, and in which unit. Each spells it in its own way."""
        options = self.options if self.table.typed else replace(self.options, typed=False)
        kinds, units = {}, {use: reading.unit for use, reading in known.items()}
        for use, first in evidence[0].items():
            found = sum((each[use] for each in evidence[1:]), first) if self.more else first
            kinds[use] = known.get(use) or kind_of(use, found, options)
            if not known and len(found.cells) == SEEN and kinds[use].kind == "category":
                limits.require_few_levels(use.name, SEEN)
        readings, notes = [], []
        for table, own in zip(tables, evidence):
            reading, said = decide(kinds, own, table, options, bool(known))
            for use, each in reading.items():
                filled = each.kind == "number" and (own[use].native or own[use].cells)
                if filled and each.unit != units.setdefault(use, each.unit):
                    _require_unit(use.name, units[use], each.unit, table.origin or self.where)
            readings.append(reading)
            notes += said
        return readings, list(dict.fromkeys(notes))


def _declared(table: Table, uses: Sequence[Use]) -> dict[Use, Evidence]:
    positions = locate([use.name for use in uses], table.columns, table.origin)
    return {use: Evidence(native(table.types.get(table.columns[positions[use.name]], pl.Null()))) for use in uses}


def _examined(raw: Raw, uses: Sequence[Use]) -> dict[Use, Evidence]:
    return {use: examine(raw.columns[use.name], raw.place) for use in uses}


def _require_unit(name: str, wanted: str, found: str, where: str) -> None:
    """A bare number can be in the currency of the others. Beside percentages, 0.5 could be 0.5% or 50%."""
    if (wanted and found) or "%" in (wanted, found):
        fix = {
            "%": "Write each as text with its sign, as in '5%'",
            "": "Write them without the sign, on that scale: 0.6 for a cell that a sheet shows as 60%",
        }
        raise RegbandError(
            f"Column {quote(name)} holds {in_unit(found)} in {where}, but it held {in_unit(wanted)} before. "
            f"{fix.get(wanted, f'Convert them to {wanted}')}."
        )


def _plain_numbers(raw: Raw, uses: Sequence[Use]) -> dict[Use, Reading] | None:
    """The readings of a frame that needs no decisions."""
    readings = {}
    for use in uses:
        column = raw.columns[use.name]
        if use.role in ("label", "text"):
            return None
        if isinstance(column, np.ndarray):
            readings[use] = NUMBER if column.dtype.kind == "f" else INTEGER
        elif type(column) is pl.Series and (dtype := column.dtype).is_numeric():
            readings[use] = INTEGER if dtype.is_integer() else NUMBER
        else:
            return None
    return readings


def open_data(data: Any, names: Collection[str], where: str = "the data") -> Opened:
    """Open whatever the user gave. In a file, the names that the formula mentions find the header."""
    library = "polars" if isinstance(data, _POLARS) else "pandas" * is_pandas(data)
    if not library and isinstance(data, str | os.PathLike | File):
        from regband.data.files import open_files

        file = data if isinstance(data, File) else File(data)
        options = Reading.of(file)
        where = "standard input" if str(file.path) == "-" else os.path.basename(file.path)  # noqa: PTH119
        first, *more = open_files(file, names)
        return Opened(first, options, where=where, file=file, more=more)
    try:
        return Opened(open_frame(data), NUMBER, library, where)
    except READ_ERRORS as error:
        raise unreadable("the frame", error) from error
