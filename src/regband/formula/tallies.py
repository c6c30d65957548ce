"""The levels of a category and their rows, counted over a pass."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from regband import limits
from regband.arrays import Array
from regband.data.labels import Labels, Levels, as_number
from regband.frozen import frozen


@frozen
class Tally:
    """Labels in the order met, with their rows. Pieces pile up, and are thinned whenever the pile doubles."""

    name: str
    pieces: list[tuple[Sequence[str], Array]]
    ordered: bool  # by the column's type
    rising: bool  # they are numbers that need no sorting
    limited: bool

    def __post_init__(self) -> None:
        limits.require_few_levels(self.name, int(np.count_nonzero(self.pieces[0][1])) * self.limited)

    @classmethod
    def of(cls, name: str, column: Labels, limited: bool) -> "Tally":
        counts = np.bincount(column.codes, minlength=len(column.labels))
        return cls(name, [(column.labels, counts)], column.ordered, column.rising, limited)

    def __add__(self, other: "Tally") -> "Tally":
        ordered, (labels, rows) = self.ordered and other.ordered, self.pieces[0]
        if len(self.pieces) == len(other.pieces) == 1 and labels == other.pieces[0][0]:
            return replace(self, pieces=[(labels, rows + other.pieces[0][1])], ordered=ordered)
        both = replace(self, pieces=self.pieces + other.pieces, ordered=ordered, rising=False)
        piled = sum(len(rows) for _, rows in both.pieces)
        return replace(both, pieces=[both._joined()]) if self.limited or piled > 2 * len(rows) + 2**18 else both

    def _joined(self) -> tuple[Sequence[str], Array]:
        if len(self.pieces) == 1:
            return self.pieces[0]
        labels = pl.concat([pl.Series(labels, dtype=pl.String) for labels, _ in self.pieces])
        table = pl.DataFrame({"label": labels, "rows": np.concatenate([rows for _, rows in self.pieces])})
        table = table.group_by("label", maintain_order=True).sum()
        return table["label"].to_list(), table["rows"].to_numpy()

    def levels(self) -> tuple[Levels, Array]:
        """Those that occur, and their rows."""
        labels, rows = self._joined()
        if not rows.all():
            labels, rows = list(map(labels.__getitem__, np.flatnonzero(rows).tolist())), rows[rows > 0]
        if self.ordered or self.rising:
            return Levels(labels), rows
        order = _order(labels)
        return Levels(map(labels.__getitem__, order)), rows[order]


def _order(labels: Sequence[str]) -> list[int]:
    """Numbers sort as numbers, and words as in R's usual locales."""
    digits = all(map(str.isdecimal, labels))
    numbers: list[Any] = list(map(float if digits else as_number, labels))
    keys: list[Any] = (
        [(each.lower(), each.swapcase()) for each in labels] if None in numbers else list(zip(numbers, labels))
    )
    return sorted(range(len(keys)), key=keys.__getitem__)
