"""A bounded sample of the rows, which error models, plots and backtests hold in memory."""

import zlib
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from regband.arrays import Array
from regband.data.batch import Values
from regband.fitting.working import Working

if TYPE_CHECKING:
    from regband.fitting.passes import Passes

SAMPLE_ROWS = 20_000
_GOLDEN = (np.sqrt(5) - 1) / 2


def take(values: Values, rows: Array | slice) -> Values:
    return {use: column[rows] for use, column in values.items()}


def join(pieces: list[Values]) -> Values:
    return {use: np.concatenate([piece[use] for piece in pieces]) for use in pieces[0]}


def lottery(block: Working, sigma: float) -> Array:
    """A number in [0, 1) for each row that looks random, and depends neither on the row's place nor on units."""
    size = np.abs(block.residuals) / (sigma or 1) + 1e-4
    tickets: Array = 1e4 * (np.log(size) + _GOLDEN * np.log(block.leverage + 1e-12))
    return tickets - np.floor(tickets)


@dataclass(frozen=True)
class _Lowest:
    """The rows with the lowest tickets. Pieces pile up and are thinned now and then."""

    tickets: list[Array]
    rows: list[Values]

    @classmethod
    def of(cls, tickets: Array, values: Values, below: float) -> "_Lowest":
        rows = np.flatnonzero(tickets < below)
        return cls([tickets[rows]], [take(values, rows)])

    def __add__(self, other: "_Lowest") -> "_Lowest":
        both = _Lowest(self.tickets + other.tickets, self.rows + other.rows)
        return both.thinned() if len(both.rows) > 64 or sum(map(len, both.tickets)) > 4 * SAMPLE_ROWS else both

    def thinned(self) -> "_Lowest":
        tickets = np.concatenate(self.tickets)
        rows = np.argsort(tickets, kind="stable")[:SAMPLE_ROWS]
        return _Lowest([tickets[rows]], [take(join(self.rows), rows)])


def sample(passes: "Passes") -> Working:
    """All rows, or a sample of them on large data. The order does not depend on that of the data."""
    sigma, nobs = np.sqrt(passes.estimate.variance), passes.estimate.nobs
    below = 1.1 * SAMPLE_ROWS / nobs

    def kernel(block: Working) -> tuple[_Lowest, ...]:
        place, values = block.rows.place, block.rows.values
        by_content = _Lowest.of(lottery(block, sigma), values, below)
        if nobs <= SAMPLE_ROWS:
            return (by_content,)
        by_place = _scrambled(place.positions() + (zlib.crc32(place.origin.encode(errors="replace")) << 24))
        return by_content, _Lowest.of(by_place, values, below)

    by_content, *by_place = (lowest.thinned() for lowest in passes.scan(kernel, "Sampling"))
    if by_place:
        # Equal rows share a ticket, so they would be drawn all together or not at all. Places tell them apart.
        other = passes.working(by_place[0].rows[0])
        if min(_distinct(by_content.tickets[0]) / 0.5, _distinct(lottery(other, sigma)) / 0.99) < len(other):
            return other
    return passes.working(by_content.rows[0])


def _distinct(tickets: Array) -> int:
    return int((np.diff(np.sort(tickets)) > 1e-10).sum()) + 1


def _scrambled(numbers: Array) -> Array:
    """Uniform numbers from whole ones, by the mixing steps of SplitMix64 (Steele, Lea and Flood, 2014)."""
    bits = numbers.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return (bits >> np.uint64(11)).astype(np.int64) * 2.0**-53
