"""Rows and clusters of low leverage are only counted, since they hardly affect the degrees of freedom."""

from typing import NamedTuple

import numpy as np

from regband.arrays import Array, gram
from regband.covariance.base import Pooled
from regband.covariance.gather import Blocks
from regband.covariance.large.squares import ShortCuts
from regband.covariance.sandwich import Axes

EXACT_UNITS = 1_000  # up to this many rows or clusters, none is light
LIGHT = 4e-4
SLACK = 3e-4  # the error allowed in 1/df; it moves a 95% half-width by 0.04%
_KEPT_VALUES = 2**24


def strictness(kurtosis: float) -> float:
    """Heavy tails multiply 1/df, and so its error. Past this point the floor and the slack shrink to match."""
    return max((1 + kurtosis / 2) / 10, 1)


def memory_floor(units: int, axes: int, rank: int) -> float:
    """Leverages sum to the rank, so few are above a floor. Above this one, they fit in memory."""
    return min(rank**2 * np.sqrt(axes / units) / _KEPT_VALUES, 0.5) if axes * rank > _KEPT_VALUES else 0.0


def light_below(units: int, axes: int, rank: int, strict: float = 1) -> float:
    if units <= EXACT_UNITS:
        return 0.0
    if floor := memory_floor(units, axes, rank):
        return max(floor, LIGHT / strict)
    return 1e-300 if rank / axes > 4 * LIGHT / strict else LIGHT / strict  # where hardly any are below it, keep all


class Light(NamedTuple):
    """Sums over the light rows or clusters."""

    number: int = 0
    leverage: float = 0.0
    squares: float = 0.0


def moments(
    heavy: Axes, light: Light, pooled: Pooled | None, floor: float, strict: float = 1, total: Array | None = None
) -> tuple[Array, ShortCuts]:
    """The form of tr K, and ‖K‖². `total` is Q'Q, where that is not I."""
    trace_form, slack = heavy.trace_form(), SLACK / strict if floor else 0.0
    if not light.leverage:
        return trace_form, ShortCuts(heavy, slack)
    # c'Fc is the part of c'c that lies in light rows or clusters.
    total = np.eye(len(trace_form)) if total is None else total
    form = total - gram(heavy.vectors) - (0 if pooled is None else pooled.projection)
    typical = light.squares / light.leverage
    # No row's share of c'c exceeds its leverage, and with normal predictors their squares sum to 3/n. Under a
    # raised floor that guess could be far off, so the bound stands.
    share = min(3 / light.number, typical) if floor <= LIGHT else typical / (1 - typical) ** 3
    return trace_form + form * (1 - typical) ** (1 - 2 * heavy.power), ShortCuts(heavy, slack, form * np.sqrt(share))


def light_moves(blocks: Blocks, light: Array, largest: float, power: float, last: float) -> Array:
    """(I − Q'Q)^−power·Q'e by its binomial series, up to a term below `last`. No leverage passes `largest`."""
    moves, term = blocks.scores.copy(), blocks.scores * light[:, None]
    for order in range(1, 1 + int(np.ceil(np.log(last) / np.log(max(largest, 1e-14))))):
        term = blocks.times(term) * (power + order - 1) / order
        moves += term
    return moves
