"""The pass over clusters: for the jackknife and CR2."""

from functools import partial
from typing import NamedTuple

import numpy as np

from regband.arrays import Array, gram
from regband.covariance import absorbed
from regband.covariance.adjusted import Squares
from regband.covariance.base import Covariance, Pooled
from regband.covariance.gather import Blocks, Grouping, over_clusters
from regband.covariance.large.light import LIGHT, Light, light_below, light_moves, moments
from regband.covariance.large.stretched import Stretched, overlaps
from regband.covariance.reduced import BiasReduced
from regband.covariance.sandwich import SINGULAR, Axes, Sandwich, cluster_moves
from regband.errors import listing, quote
from regband.fitting.links import reciprocal
from regband.fitting.passes import Lens, Passes

_KEPT_MOVES = 2**22


class Jackknifed(NamedTuple):
    covariance: Sandwich
    moves: Array | None  # of the fit when each cluster is left out; None for very many clusters


class _Sums(NamedTuple):
    meat: Array
    plain_meat: Array
    light: Light
    axes: list[tuple[Array, Array, Array, Array]]  # cluster, its weight, leverage and vector of each axis
    moves: list[tuple[Array, Array]]
    between: Array  # the squared mean residuals of the clusters, and their degrees of freedom
    total: Array | None  # Q'Q, where that is not I


def jackknife(passes: Passes, grouping: Grouping) -> Jackknifed:
    description = f"a jackknife over {grouping.words}, which allows for any dependence within a cluster"
    return _estimate(passes, grouping, Sandwich, 1, description)


def cr2(passes: Passes, grouping: Grouping) -> Covariance:
    description = f"CR2 standard errors over {grouping.words}, with Satterthwaite's df"
    return _estimate(passes, grouping, BiasReduced, 0.5, description).covariance


def _summarise(
    lens: Lens | None, rank: int, power: float, floor: float, keep_moves: bool, quick: bool, blocks: Blocks
) -> _Sums:
    """With `quick`, plainly light clusters get a bound and a short series, which move a width by under 0.03%."""
    leverage, weight = blocks.leverage, blocks.sums[:, 1, -1]
    slight = leverage < min(floor, LIGHT) * quick
    squares = leverage**2 if slight.all() else np.where(slight, leverage**2, blocks.squares)
    largest = np.sqrt(squares)  # no axis has more leverage
    heavy, kept = largest >= floor, []
    moves = (
        blocks.scores.copy()
        if heavy.all()
        else light_moves(blocks, ~heavy, largest[~heavy].max(), power, 1e-7 if slight.all() else 1e-14)
    )
    if heavy.any():
        axes, leverages = blocks[heavy].axes()
        if lens is not None and lens.doubt:
            whole = leverages > 1 - lens.doubt
            axes[whole], leverages[whole] = axes[whole] / np.linalg.norm(axes[whole], axis=1, keepdims=True), 1
        moves[heavy] = cluster_moves(axes, leverages, moves[heavy], power)
        real = leverages > 1e-14
        owners = np.flatnonzero(heavy)[np.nonzero(real)[0]]
        kept.append((blocks.members[owners], weight[owners], leverages[real], axes[real]))
    inverse = reciprocal(weight)  # a cluster of separated rows has no weight
    mean_leverage = (blocks.sums[:, 1, :-2] ** 2).sum(axis=1) * inverse
    between = np.array([((blocks.sums[:, 1, -2] * inverse) ** 2).sum(), ((weight > 0) - mean_leverage).sum()])
    light = Light(int((~heavy).sum()), leverage[~heavy].sum(), squares[~heavy].sum())
    own, total = (
        [(blocks.members, moves[:, :rank])] * keep_moves,
        None if lens is None or lens.orthonormal else blocks.total,
    )
    return _Sums(gram(moves.T), gram(blocks.scores.T), light, kept, own, between, total)


def _estimate(plain: Passes, grouping: Grouping, kind: type[Sandwich], power: float, description: str) -> Jackknifed:
    count, estimate, crossing = grouping.number, plain.estimate, absorbed.shared_levels(plain, grouping)
    passes = absorbed.for_clusters(plain, grouping, crossing, power)
    floor = light_below(count, min(estimate.nobs, count * passes.rank), passes.rank)
    keep_moves = count * estimate.rank <= _KEPT_MOVES
    sums = over_clusters(
        passes,
        grouping,
        partial(_summarise, passes.lens, estimate.rank, power, floor, keep_moves, bool(estimate.effects)),
    )
    nothing = np.zeros(0, int), np.zeros(0), np.zeros(0), np.zeros((0, passes.rank))
    owners, weights, leverage, axes = map(np.concatenate, zip(nothing, *sums.axes))
    singular, pooled, notes, moves = leverage >= SINGULAR, None, [], None
    if singular.any():
        pooled = Pooled.of(axes[singular].T, *_pooled_variance(estimate.variance, count, sums, weights[singular]))
    if len(alone := owners[singular][(axes[singular, : estimate.rank] ** 2).sum(axis=1) > 1e-12]):
        notes.append(
            "Some terms are estimated from a single cluster "
            f"({listing((quote(grouping.groups.label(i)) for i in np.unique(alone)), 4)}). "
            "Their intervals use a variance pooled over the clusters, and are meant to be conservative."
        )
    if keep_moves:
        members, found = map(np.concatenate, zip(*sums.moves))
        moves = np.zeros((members.max() + 1, estimate.rank))
        moves[members] = found
    starts = np.flatnonzero(np.diff(owners[~singular], prepend=-1))
    heavy = Axes(np.ascontiguousarray(axes[~singular].T), leverage[~singular], starts, power)
    trace_form, whole = moments(heavy, sums.light, pooled, floor, total=sums.total)
    squares: Squares = whole
    if sums.total is not None:
        gain = overlaps(plain, grouping, crossing, heavy, owners[~singular])
        squares = Stretched(whole, np.trace(sums.total) / estimate.rank, gain)
    covariance = kind(
        matrix=sums.meat + (0 if pooled is None else pooled.matrix), df=min(count, estimate.df_resid),
        description=description, notes=tuple(notes), pooled=pooled, trace_form=trace_form, squares=squares,
    )  # fmt: skip
    return Jackknifed(absorbed.of_terms(passes, covariance), moves)


def _pooled_variance(variance: float, count: int, sums: _Sums, weights: Array) -> tuple[Array, float]:
    """An upper estimate of the variance along a lost axis, and its df.

    It is the larger of two. One is the variance if the whole cluster shared one random effect, doubled because a
    lone cluster is often unlike the others. The other is the largest that the clusters show along any direction.
    """
    squares, df = sums.between
    seen = df > 0.5 and squares * weights.max() > 1e-12 * variance  # cluster dummies or effects leave none to see
    between = squares / df if seen else 0.0
    shared = (variance + weights * between) * (2 if between else 1)
    widest = np.linalg.eigvalsh(sums.plain_meat)[-1] * count / (count - 1)
    return np.maximum(shared, widest), max(df, 1) if between else count - 1
