"""Rows held in memory, and split by the values of some columns."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from regband import limits
from regband.arrays import Array
from regband.data.batch import Batch, Mixed, Use
from regband.data.source import Opened, Source, batches
from regband.formula.groups import Groups
from regband.formula.learning import levels_in
from regband.frozen import frozen, lazy


def held(source: Source) -> Source:
    parts, values = [], 0
    for part in source.parts:
        for batch in batches(part):
            parts.append(batch)
            values += 4 * len(batch) * len(source.readings)
            limits.require_memory(values, "Fitting by group", "Save the groups in several files, and fit each file.")
    return replace(source, parts=parts)


def find_groups(source: Source, by: tuple[Use, ...]) -> Groups:
    """The combinations that occur, in order."""
    parts: Any = source.parts
    every = Groups.of(by, {use: levels_in(use, parts) for use in by})
    if len(by) == 1:
        return every
    keys = np.unique(_codes(every, parts))
    return replace(every, keys=keys[keys >= 0].astype(float))


def _codes(groups: Groups, parts: Sequence[Batch]) -> Array:
    levels = dict(zip(groups.uses, groups.labels))
    return np.concatenate([groups.find(part.coded(levels).values) for part in parts])


@frozen
class Split:
    source: Source  # in memory
    groups: Groups

    @property
    def parts(self) -> Sequence[Batch]:
        parts: Any = self.source.parts
        return list(parts)

    @lazy
    def codes(self) -> Array:
        """Each row's group, or -1."""
        return _codes(self.groups, self.parts)

    @lazy
    def order(self) -> Array:
        """The rows, group by group, after those that have none."""
        return np.argsort((self.codes + 1).astype(np.min_scalar_type(len(self.groups))), kind="stable")

    @lazy
    def starts(self) -> Array:
        """Of each group in that order, and the end of the last."""
        return np.bincount(self.codes + 1, minlength=len(self.groups) + 1).cumsum()

    @lazy
    def _edges(self) -> Array:
        return np.cumsum([0, *map(len, self.parts)])

    def rows(self, group: int) -> Array:
        return self.order[self.starts[group] : self.starts[group + 1]]

    def of_group(self, group: int) -> Source:
        rows = self.rows(group)
        pieces = zip(self.parts, self._edges, np.split(rows, np.searchsorted(rows, self._edges[1:-1])))
        parts = [replace(part[some - start], notes=()) for part, start, some in pieces if len(some)]
        return Source(
            parts, self.source.readings, len(rows), self.source.library, self.source.paths, file=self.source.file
        )


def keys(groups: Groups, opened: Opened) -> pl.DataFrame:
    """Each group's value of each column, in the column's own type."""
    codes = np.arange(len(groups)) if groups.keys is None else groups.keys.astype(int)
    places = np.unravel_index(codes, list(map(len, groups.labels)))
    texts = [pl.Series(use.name, labels, dtype=pl.String) for use, labels in zip(groups.uses, groups.labels)]
    return pl.DataFrame(
        [_typed(text, _stored_type(opened, text.name)).gather(some) for text, some in zip(texts, places)]
    )


def _stored_type(opened: Opened, name: str) -> pl.DataType | None:
    if not opened.table.typed:
        return None
    column = next(opened.table.readers[0].read([name], (), ())).columns[name]
    if isinstance(column, np.ndarray):
        return pl.Series(column[:0]).dtype
    return column.dtype if isinstance(column, pl.Series) else None if isinstance(column, Mixed) else pl.String()


def _typed(text: pl.Series, stored: pl.DataType | None) -> pl.Series:
    """Text stays text where another type would spell it differently, as with 007."""
    for dtype in [pl.Int64(), pl.Date()] if stored is None else [stored]:
        values = parsed(text, dtype)
        if not values.has_nulls() and (stored is not None or values.cast(pl.String).equals(text)):
            return values
    return text


def parsed(text: pl.Series, dtype: pl.DataType) -> pl.Series:
    """Labels as values of this type, and null where they are not. Types without a spelling stay text."""
    if dtype == pl.Boolean:
        return text.replace_strict(["False", "True"], [False, True], default=None)
    if isinstance(dtype, pl.Date | pl.Datetime):
        forms = ("%Y-%m-%d", "%Y-%m-%d %H:%M:%S%.f")
        moments = (pl.first().str.to_datetime(form, strict=False) for form in forms)
        return text.to_frame().select(pl.coalesce(moments).cast(dtype)).to_series()
    return text.cast(dtype, strict=False) if dtype.is_numeric() else text
