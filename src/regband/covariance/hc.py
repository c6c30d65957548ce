"""The pass over independent rows of unequal variance: for the jackknife, and for White's estimators HC0 to HC3."""

from functools import partial
from typing import NamedTuple

import numpy as np

from regband.arrays import Array, gram
from regband.covariance import absorbed, sandwich
from regband.covariance.adjusted import Squares
from regband.covariance.base import Covariance, Pooled
from regband.covariance.large.light import Light, light_below, moments, strictness
from regband.covariance.large.stretched import Neighbours, Stretched
from regband.covariance.sandwich import SINGULAR, Axes, Sandwich
from regband.errors import listing
from regband.fitting.passes import Passes
from regband.fitting.working import Working

DESCRIPTION = "a jackknife over rows, which allows for unequal variance"
WITH_TAILS = f"{DESCRIPTION} and heavy tails"


class _Sums(NamedTuple):
    meat: Array
    fourth: Array
    heavy: list[tuple[Array, Array]]  # the rows of Q whose leverage reaches the floor, and that leverage
    light: Light
    alone: list[str]  # rows of leverage 1 that a term depends on
    total: Array | None  # Q'Q, where that is not I


def _sums(power: float, floor: float, variance: float, rank: int, orthonormal: bool, block: Working) -> _Sums:
    heavy, leverage, light = block.q, block.leverage, Light()
    inflated, singular = sandwich.inflation(leverage, power), (leverage >= SINGULAR).nonzero()[0].tolist()
    alone = [block.rows.place.name(row) for row in singular if heavy[:rank, row] @ heavy[:rank, row] > 1e-12]
    if floor and len(kept := (leverage >= floor).nonzero()[0]) < len(block):
        every, heavy, leverage = leverage, heavy.take(kept, axis=1), leverage[kept]
        light = Light(len(block) - len(kept), every.sum() - leverage.sum(), every @ every - leverage @ leverage)
    meat, fourth = gram(sandwich.row_moves(block, inflated)), sandwich.fourth_powers(block, inflated, variance)
    return _Sums(meat, fourth, [(heavy, leverage)], light, alone, None if orthonormal else gram(block.q))


def _scan(passes: Passes, power: float, floor: float) -> tuple[_Sums, Axes, Pooled | None, tuple[str, ...]]:
    estimate = passes.estimate
    sums = passes.scan(partial(_sums, power, floor, estimate.variance, estimate.rank, passes.orthonormal), "Jackknife")
    rows, leverage = (np.concatenate(each, -1) if each[1:] else each[0] for each in zip(*sums.heavy))
    if not np.count_nonzero(singular := leverage >= SINGULAR):
        return sums, Axes(rows, leverage, None, power), None, ()
    axes = Axes(rows[:, ~singular], leverage[~singular], None, power)
    note = f"The fit passes exactly through {listing(sums.alone, 4)} (leverage 1). Intervals that depend on it"
    told = bool(sums.alone)
    if not power:
        return sums, axes, None, (f"{note} are too narrow; the default method allows for that.",) * told
    pooled = Pooled.of(rows[:, singular], estimate.variance, estimate.df_resid)
    return (
        sums._replace(meat=sums.meat + pooled.matrix),
        axes,
        pooled,
        (f"{note} use the pooled variance for that part.",) * told,
    )


def white(passes: Passes, kind: int) -> Covariance:
    estimate, power = passes.estimate, (0, 0, 0.5, 1)[kind]
    passes = absorbed.for_rows(passes, power)
    sums, _, pooled, notes = _scan(passes, power, SINGULAR)
    covariance = Covariance(
        matrix=sums.meat * (estimate.nobs / estimate.df_resid if kind == 1 else 1),
        df=estimate.df_resid,
        description=f"HC{kind} standard errors with t(n - k), which allow for unequal variance in large samples",
        notes=notes,
        pooled=pooled,
    )
    return absorbed.of_terms(passes, covariance)


def jackknife(passes: Passes, tails: bool) -> Sandwich:
    plain, passes, estimate = passes, absorbed.for_rows(passes, 1), passes.estimate
    shape = estimate.nobs, estimate.nobs, passes.rank
    sums, axes, pooled, notes = _scan(passes, 1, floor := light_below(*shape))
    kurtosis = sandwich.excess_kurtosis(sums.fourth) * tails
    if (lower := light_below(*shape, strictness(kurtosis))) < floor:
        sums, axes, pooled, notes = _scan(passes, 1, floor := lower)
    trace_form, whole = moments(axes, sums.light, pooled, floor, strictness(kurtosis), sums.total)
    squares: Squares = whole
    if passes.lens is not None and sums.total is not None:
        neighbours = Neighbours.of(plain, passes.lens, floor) if axes.vectors.size else None
        squares = Stretched(whole, np.trace(sums.total) / estimate.rank, neighbours)
    covariance = Sandwich(
        matrix=sums.meat, df=estimate.df_resid, description=WITH_TAILS if tails else DESCRIPTION, notes=notes,
        pooled=pooled, trace_form=trace_form, squares=squares, kurtosis=kurtosis,
    )  # fmt: skip
    return absorbed.of_terms(passes, covariance)
