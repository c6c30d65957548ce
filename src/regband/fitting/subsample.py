"""A bounded sample of the rows, which error models, plots and backtests hold in memory."""

import zlib
from typing import TYPE_CHECKING

import numpy as np

from regband.arrays import Array
from regband.data.batch import Values
from regband.fitting.estimate import Estimate
from regband.fitting.working import Working
from regband.frozen import frozen

if TYPE_CHECKING:
    from regband.fitting.passes import Passes

SAMPLE_ROWS = 20_000
_REPEATS = 10  # of one row in a sample, which is too few to sway it
_GOLDEN = (np.sqrt(5) - 1) / 2


def take(values: Values, rows: Array | slice) -> Values:
    return {use: column[rows] for use, column in values.items()}


def join(pieces: list[Values]) -> Values:
    return {use: np.concatenate([piece[use] for piece in pieces]) for use in pieces[0]}


def lottery(block: Working, sigma: float, turns: float = 1e4) -> Array:
    """A number in [0, 1) for each row that looks random, and depends neither on the row's place nor on units.

    The sample holds the lowest. To split the sample, draw again with another number of `turns`.
    """
    size = np.abs(block.residuals) / (sigma or 1) + 1e-4
    tickets: Array = turns * (np.log(size) + _GOLDEN * np.log(block.leverage + 1e-12))
    return tickets - np.floor(tickets)


@frozen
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


def _boost(leverage: Array, estimate: Estimate) -> Array:
    """How much likelier a row is to be drawn. Rows of a rare level must all be, and they add a tenth at most."""
    result: Array = np.maximum(leverage * (estimate.nobs / estimate.rank / 10), 1)
    return result


def represented(rows: Working, estimate: Estimate) -> Array:
    """How many rows each row of the sample stands for."""
    result: Array = np.maximum(estimate.nobs / len(rows) / _boost(rows.leverage, estimate), 1)
    return result


def sample(passes: "Passes") -> Working:
    """All rows, or a sample of them on large data. The order does not depend on that of the data."""
    estimate = passes.estimate
    sigma, below = np.sqrt(estimate.variance), 1.1 * SAMPLE_ROWS / estimate.nobs

    def kernel(block: Working) -> tuple[_Lowest, ...]:
        place, values = block.rows.place, block.rows.values
        if estimate.nobs <= SAMPLE_ROWS:
            return (_Lowest.of(lottery(block, sigma), values, below),)
        by_place = _scrambled(place.positions() + (zlib.crc32(place.origin.encode(errors="replace")) << 24))
        boost = _boost(block.leverage, estimate)
        return tuple(_Lowest.of(tickets / boost, values, below) for tickets in (lottery(block, sigma), by_place))

    found = [lowest.thinned() for lowest in passes.scan(kernel, "Sampling")]
    drawn = [passes.working(lowest.rows[0]) for lowest in found]
    # Equal rows share a ticket, so they would be drawn all together or not at all. Places tell them apart.
    repeats = len(drawn) > 1 and (max(_most_equal(lottery(rows, sigma)) for rows in drawn) > _REPEATS)
    rows = drawn[repeats]
    if len(drawn) == 1:
        return rows
    return passes.working(
        take(rows.rows.values, np.argsort(_scrambled(np.arange(len(rows)))))
    )  # the boosted rows would come first


def _most_equal(tickets: Array) -> int:
    return int(np.diff(np.flatnonzero(np.r_[True, np.diff(np.sort(tickets)) > 1e-10, True])).max())


def _scrambled(numbers: Array) -> Array:
    """Uniform numbers from whole ones, by the mixing steps of SplitMix64 (Steele, Lea and Flood, 2014)."""
    bits = numbers.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return (bits >> np.uint64(11)).astype(np.int64) * 2.0**-53
