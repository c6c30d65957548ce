"""Clustered errors: the jackknife over clusters, CR1 and CR2."""

from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from regband.arrays import Array, gram
from regband.covariance.base import Covariance
from regband.covariance.blocks import Blocks, cluster_blocks
from regband.covariance.jackknife import SINGULAR, Jackknife, Light, Pooled, inflation, light_below
from regband.covariance.moments import Moments
from regband.engine.merge import merge
from regband.engine.threads import merged_in_threads
from regband.errors import RegbandError, listing, quote
from regband.leastsq.regression import Regression

_KEPT_SHIFTS = 2**22


@dataclass(frozen=True, kw_only=True)
class ClusterJackknife(Jackknife):
    shifts: Array | None  # how the fit moves when each cluster is left out; None for very many clusters


class _Sums(NamedTuple):
    meat: Array
    plain_meat: Array
    light: Light
    axes: list[tuple[Array, Array, Array, Array]]  # cluster, its weight, leverage and vector of each axis
    shifts: list[tuple[Array, Array]]
    between: Array  # the squared mean residuals of the clusters, and their degrees of freedom


def cluster_count(regression: Regression) -> int:
    use = regression.design.spec.cluster
    assert use is not None
    count = int(np.count_nonzero(regression.design.learnt.sizes[use]))
    if count < 2:
        raise RegbandError(
            f"There is only one cluster in {quote(use.name)}, and it takes two to see how clusters differ. "
            "Choose a finer grouping, or leave cluster out."
        )
    return count


def jackknife(regression: Regression) -> ClusterJackknife:
    description = "a jackknife over {}, which allows for any dependence within a cluster"
    return _estimate(regression, 1, description)


def cr2(regression: Regression) -> Covariance:
    return replace(_estimate(regression, 0.5, "CR2 standard errors over {}, with Satterthwaite's df"), unbiased=True)


def cr1(regression: Regression) -> Covariance:
    count, solution = cluster_count(regression), regression.solution
    meat = sum(gram(blocks.scores.T) for blocks in cluster_blocks(regression))
    return Covariance(
        matrix=np.asarray(meat) * count / (count - 1) * (solution.nobs - 1) / solution.df_resid,
        df=count - 1,
        description=f"CR1 standard errors over {_clusters(regression)} with t(G - 1), as in Stata",
    )


def _clusters(regression: Regression) -> str:
    return f"{cluster_count(regression):,} clusters of {quote(regression.design.spec.cluster.name)}"  # type: ignore[union-attr]


def adjusted(axes: Array, leverage: Array, vectors: Array, power: float) -> Array:
    """(I − Q'Q)^−power times one vector for each cluster. Along an axis of leverage 1 the result is 0."""
    small = leverage < 1e-8
    factor = np.where(small, power, (inflation(leverage, power) - 1) / np.where(small, 1, leverage))
    result: Array = vectors + np.einsum("ga,gak->gk", factor * np.einsum("gak,gk->ga", axes, vectors), axes)
    return result


def _summarise(blocks: Blocks, power: float, floor: float, keep_shifts: bool) -> _Sums:
    leverage, shifts, weight = blocks.leverage, blocks.scores.copy(), blocks.sums[:, 1, -1]
    squares = blocks.squares
    largest = np.sqrt(squares)  # no axis has more leverage
    heavy, kept = largest >= floor, []
    if not heavy.all():  # the binomial series of (I − Q'Q)^−power ends after a few terms
        term = shifts * ~heavy[:, None]
        for order in range(1, 1 + int(np.ceil(np.log(1e-14) / np.log(max(largest[~heavy].max(), 1e-14))))):
            term = blocks.times(term) * (power + order - 1) / order
            shifts += term
    if heavy.any():
        axes, leverages = blocks[heavy].axes()
        shifts[heavy] = adjusted(axes, leverages, shifts[heavy], power)
        real = leverages > 1e-14
        owners = np.flatnonzero(heavy)[np.nonzero(real)[0]]
        kept.append((blocks.members[owners], weight[owners], leverages[real], axes[real]))
    mean_leverage = (blocks.sums[:, 1, :-2] ** 2).sum(axis=1) / weight
    between = np.array([((blocks.sums[:, 1, -2] / weight) ** 2).sum(), (1 - mean_leverage).sum()])
    light = Light(int((~heavy).sum()), leverage[~heavy].sum(), squares[~heavy].sum())
    return _Sums(gram(shifts.T), gram(blocks.scores.T), light, kept, [(blocks.members, shifts)] * keep_shifts, between)


def _estimate(regression: Regression, power: float, description: str) -> ClusterJackknife:
    count, solution = cluster_count(regression), regression.solution
    floor = light_below(count, min(solution.nobs, count * solution.rank), solution.rank)
    keep_shifts = count * solution.rank <= _KEPT_SHIFTS
    batches = cluster_blocks(regression)
    sums: Any = None
    while some := list(islice(batches, 16)):
        sums = merge(sums, merged_in_threads(lambda blocks: _summarise(blocks, power, floor, keep_shifts), some))
    nothing = np.zeros(0, int), np.zeros(0), np.zeros(0), np.zeros((0, solution.rank))
    owners, weights, leverage, axes = map(np.concatenate, zip(nothing, *sums.axes))
    singular, pooled, notes, shifts = leverage >= SINGULAR, None, [], None
    if singular.any():
        pooled = Pooled(axes[singular].T, *_pooled_variance(regression, sums, weights[singular]))
        labels = regression.design.learnt.levels[regression.design.spec.cluster]  # type: ignore[index]
        notes.append(
            "Some terms are estimated from a single cluster "
            f"({listing((quote(labels[i]) for i in np.unique(owners[singular])), 4)}). "
            "Their intervals use a variance pooled over the clusters, and are meant to be conservative."
        )
    if keep_shifts:
        members, found = map(np.concatenate, zip(*sums.shifts))
        shifts = np.zeros((members.max() + 1, solution.rank))
        shifts[members] = found
    starts = np.flatnonzero(np.diff(owners[~singular], prepend=-1))
    return ClusterJackknife(
        matrix=sums.meat + (0 if pooled is None else pooled.matrix),
        df=min(count, solution.df_resid),
        description=description.format(_clusters(regression)),
        notes=tuple(notes),
        moments=Moments(np.ascontiguousarray(axes[~singular].T), leverage[~singular], starts, power, exact=not floor),
        light=sums.light, pooled=pooled, floor=floor, shifts=shifts,
    )  # fmt: skip


def _pooled_variance(regression: Regression, sums: _Sums, weights: Array) -> tuple[Array, float]:
    """An upper estimate of the variance along a lost axis, and its df.

    It is the larger of two. One is the variance if the whole cluster shared one random effect, doubled because a
    lone cluster is often unlike the others. The other is the largest that the clusters show along any direction.
    """
    count = cluster_count(regression)
    squares, df = sums.between
    between = squares / df if df > 0.5 else 0.0  # cluster dummies leave no effect to see
    shared = (regression.solution.variance + weights * between) * (2 if between else 1)
    widest = np.linalg.eigvalsh(sums.plain_meat)[-1] * count / (count - 1)
    return np.maximum(shared, widest), max(df, 1) if between else count - 1
