"""Groups of rows: the levels of one column, or those combinations of several that occur in the data."""

import math
from collections.abc import Mapping

import numpy as np

from regband.arrays import Array
from regband.data.batch import Use, Values
from regband.data.labels import Levels
from regband.errors import RegbandError, quote
from regband.frozen import frozen


@frozen
class Groups:
    uses: tuple[Use, ...]
    labels: tuple[Levels, ...]
    keys: Array | None = None  # of the combinations that occur, sorted; without them, every one has a number

    @classmethod
    def of(cls, uses: tuple[Use, ...], levels: Mapping[Use, Levels], keys: Array | None = None) -> "Groups":
        groups = cls(uses, tuple(levels[use] for use in uses), keys)
        if math.prod(map(len, groups.labels)) > 2**53:
            raise RegbandError(f"{quote(groups.name)} has too many combinations. Add it to the table as one column.")
        return groups

    @property
    def name(self) -> str:
        return ":".join(use.name for use in self.uses)

    def __len__(self) -> int:
        return math.prod(map(len, self.labels)) if self.keys is None else len(self.keys)

    def label(self, code: int) -> str:
        places = np.unravel_index(code if self.keys is None else int(self.keys[code]), list(map(len, self.labels)))
        return ":".join(labels[place] for labels, place in zip(self.labels, places))

    def _keys(self, values: Values) -> Array:
        keys = values[self.uses[0]]
        for use, labels in zip(self.uses[1:], self.labels[1:]):
            keys = keys * len(labels) + values[use]
        return keys

    def codes(self, values: Values) -> Array:
        """The group of each row of the fit."""
        keys = self._keys(values)
        return keys.astype(np.intp) if self.keys is None else np.searchsorted(self.keys, keys)

    def find(self, values: Values) -> Array:
        """The group of each new row, or -1."""
        known, keys = np.logical_and.reduce([values[use] >= 0 for use in self.uses]), self._keys(values)
        if self.keys is not None:
            places = np.searchsorted(self.keys, keys)
            known, keys = known & (self.keys.take(places, mode="clip") == keys), places
        return np.where(known, keys, -1).astype(np.intp)


@frozen
class Occurring:
    """The combinations met in a pass, with their rows. Pieces pile up, and are thinned whenever the pile doubles."""

    pieces: list[tuple[Array, Array]]

    @classmethod
    def of(cls, groups: Groups, values: Values) -> "Occurring":
        return cls([np.unique(groups.codes(values), return_counts=True)])

    def __add__(self, other: "Occurring") -> "Occurring":
        both = Occurring(self.pieces + other.pieces)
        sizes = [len(keys) for keys, _ in both.pieces]
        return Occurring([both.counted()]) if sum(sizes) > 2 * sizes[0] + 2**20 else both

    def counted(self) -> tuple[Array, Array]:
        keys, rows = map(np.concatenate, zip(*self.pieces))
        distinct, places = np.unique(keys, return_inverse=True)
        return distinct.astype(float), np.bincount(places, rows).astype(int)
