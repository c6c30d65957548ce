"""Categories: each row's label as a code, so that text is handled once for each distinct value."""

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from regband.arrays import Array
from regband.frozen import frozen, lazy

UNSEEN = -1.0  # the position of a label that is not among the levels
_FEW_ROWS = 500  # up to here a dict is quicker than a query


def as_number(label: str) -> float | None:
    try:
        return float(label) if label[-1:].isdigit() and "_" not in label else None
    except ValueError:
        return None


def _exact(label: str) -> Decimal | None:
    """Unlike a float, it tells long ids apart."""
    return None if as_number(label) is None else Decimal(label)


class Levels(tuple[str, ...]):
    """A category's labels in their order."""

    @lazy
    def _positions(self) -> dict[Any, int]:
        return {label: position for position, label in enumerate(self)}

    @lazy
    def _by_number(self) -> dict[Any, int]:
        numbers = {_exact(label): position for position, label in enumerate(self)}
        return numbers if len(numbers) == len(self) and None not in numbers else {}

    def position(self, label: str) -> float:
        """Where all levels are numbers, one matches however it is spelt."""
        found = self._positions.get(label)
        return self._by_number.get(_exact(label), UNSEEN) if found is None else found

    def positions(self, labels: Sequence[str]) -> list[Any]:
        found = list(map(self._positions.get, labels))
        return list(map(self.position, labels)) if None in found else found


@frozen
class Labels:
    codes: Array  # positions in `labels`; -1 is missing
    labels: Sequence[str]
    ordered: bool = False  # the column is a category by its type, with this order
    numbers: Sequence[float] = ()  # the values that the labels stand for, as in a Stata file
    rising: bool = False  # the labels are whole numbers in order

    def __getitem__(self, rows: slice | Array) -> "Labels":
        return Labels(self.codes[rows], self.labels, self.ordered, self.numbers, self.rising)

    def text(self) -> pl.Series:
        return pl.Series([*self.labels, None], dtype=pl.String).gather(self.codes)

    def positions(self, levels: Levels) -> Array:
        same = len(levels) == len(self.labels) and levels == tuple(self.labels)  # as identifiers often are
        places = np.arange(len(levels)) if same else levels.positions(self.labels)
        result: Array = np.append(places, np.nan).take(self.codes)
        return result

    def respelt(self, labels: Sequence[str | None]) -> "Labels":
        """With other spellings, of which equal ones merge and None is missing."""
        merged = from_cells(labels)
        same = len(merged.labels) == len(labels)
        return Labels(self.codes if same else np.append(merged.codes, -1).take(self.codes), merged.labels, self.ordered)


def from_cells(cells: Sequence[Any]) -> Labels:
    codes: dict[Any, int] = {None: -1}
    found = np.array([codes.setdefault(cell, len(codes) - 1) for cell in cells], dtype=np.intp)
    return Labels(found, [_spelling(cell) for cell in list(codes)[1:]])


def _spelling(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return str(value).removesuffix(" 00:00:00")


def factorise(series: pl.Series) -> Labels:
    if isinstance(series.dtype, pl.Enum):
        return Labels(_codes(series), series.dtype.categories.to_list(), ordered=True)
    if series.dtype.is_float():
        series = series.fill_nan(None) + 0.0  # -0.0 becomes 0.0
        series = series.cast(pl.String).cast(pl.Float64) if series.dtype == pl.Float32 else series  # 0.1 stays 0.1
    if len(series) <= _FEW_ROWS or series.dtype == pl.Binary:
        return from_cells(series.to_list())
    if series.dtype.is_integer() and series.dtype not in (pl.UInt64, pl.Int128, pl.UInt128) and not series.has_nulls():
        numbers = series.to_numpy().astype(np.int64, copy=False)
        least = int(numbers.min())
        if int(numbers.max()) - least < 4 * len(numbers):  # a table look-up beats hashing
            offsets = numbers - least
            seen = np.bincount(offsets) > 0
            labels = pl.Series(np.flatnonzero(seen) + least).cast(pl.String).to_list()
            return Labels(
                offsets if len(labels) == len(seen) else (np.cumsum(seen) - 1).take(offsets), labels, rising=True
            )
    if series.dtype in (pl.String, pl.Categorical, pl.Null):
        text = series.cast(pl.String)
        return replace(factorise(text.cast(pl.Enum(text.unique().drop_nulls()))), ordered=False)
    distinct = series.unique().drop_nulls()
    codes = series.replace_strict(distinct, np.arange(len(distinct)), default=-1, return_dtype=pl.Int64)
    return Labels(codes.to_numpy(), list(map(_spelling, distinct.to_list())))


def _codes(series: pl.Series) -> Array:
    codes = series.to_physical().cast(pl.Int32)
    return (codes.fill_null(-1) if codes.has_nulls() else codes).to_numpy()
