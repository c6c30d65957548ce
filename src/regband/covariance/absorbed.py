"""The leverage of absorbed effects, which every method that corrects for leverage must count.

An effect that is nested in the clusters drops out exactly. The others are put back as further columns of Q, so that a
method sees what it would see with dummies. Where they are too many for that, large/stretched.py stands in.
"""

from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from regband.arrays import Array
from regband.covariance.base import Covariance, Pooled
from regband.covariance.gather import Grouping
from regband.covariance.large import stretched
from regband.covariance.large.restricted import Restricted
from regband.covariance.sandwich import Sandwich
from regband.fitting.absorb import looked_up
from regband.fitting.estimate import Estimate
from regband.fitting.links import Cells, Links, inverse_root
from regband.fitting.passes import Lens, Passes
from regband.fitting.working import Working

CHEAP_WORK = 1e8  # rows times the square of the levels that are put back
MOST_WORK = 1e10  # where a cluster holds a large share of some level
MOST_LEVELS = 1_000
_FEW_LEVELS = 64  # which cost no more than a wide formula, on any number of rows

Some = TypeVar("Some", bound=Covariance)


def for_rows(passes: Passes, power: float) -> Passes:
    """`power` is that of 1 − h, by which the method divides the residuals."""
    estimate = passes.estimate
    if estimate.effects is None:
        return passes
    if estimate.nobs * len(estimate.effects.rows) ** 2 <= CHEAP_WORK:
        return replace(passes, lens=as_columns(estimate))
    return replace(passes, lens=stretched.rows(estimate.effects, power))


def for_clusters(passes: Passes, grouping: Grouping, crossing: dict[int, Any], power: float) -> Passes:
    """`crossing` is from `shared_levels`."""
    estimate = passes.estimate
    if estimate.effects is None or not crossing:
        return passes
    links = estimate.effects.links
    count, largest = len(links.levels(list(crossing))), stretched.largest_share(links, crossing)
    work, table = estimate.nobs * count**2, len(links.weights) * count
    cheap = largest > stretched.NO_SHARE and work <= CHEAP_WORK
    matters = largest > stretched.SMALL_SHARE and (work <= MOST_WORK or count <= _FEW_LEVELS)
    if count <= MOST_LEVELS and table <= 2**25 and (cheap or matters):
        return replace(passes, lens=as_columns(estimate, list(crossing)))
    return replace(passes, lens=stretched.clusters(passes, grouping, crossing, largest, power))


def mean_stretch(passes: Passes, grouping: Grouping) -> float:
    """By how much the effects that cross the clusters shrink the variance of their scores."""
    if passes.estimate.effects is None or not (crossing := shared_levels(passes, grouping)):
        return 1.0
    largest = stretched.largest_share(passes.estimate.effects.links, crossing)
    seen = replace(passes, lens=stretched.clusters(passes, grouping, crossing, largest, 1))
    return float(seen.scan(lambda block: np.vdot(block.q, block.q), "Effects") / passes.estimate.rank)


def shared_levels(passes: Passes, grouping: Grouping) -> dict[int, Any]:
    """For each effect that is not nested in the clusters, the weight of each cluster in each of its levels."""
    estimate, own = passes.estimate, set(grouping.groups.uses)
    if estimate.effects is None:
        return {}
    columns = [each.uses for each in estimate.groups]
    others = [effect for effect, uses in enumerate(columns) if not own <= set(uses)]
    if grouping.groups.uses in columns:
        tables = [estimate.effects.links.between(columns.index(grouping.groups.uses), effect) for effect in others]
    else:
        tables = cell_sums(passes, grouping.groups.codes, len(grouping.sizes), others, residuals=False)
    return {effect: table for effect, table in zip(others, tables) if np.bincount(table.indices).max() > 1}


def cell_sums(passes: Passes, codes: Any, count: int, effects: list[int], residuals: bool) -> list[Any]:
    """For each of some effects, a sparse table of clusters by levels: of weights, or of weighted residuals."""
    assert passes.estimate.effects is not None
    starts = passes.estimate.effects.links.starts

    def kernel(block: Working) -> tuple[Cells, ...]:
        clusters, values = codes(block.rows.values), block.roots * (block.residuals if residuals else block.roots)
        return tuple(
            Cells((count, starts[i + 1] - starts[i]), [(clusters, block.levels[i] - starts[i], values)])
            for i in effects
        )

    return [cells.table() for cells in passes.scan(kernel, "Effects")] if effects else []


def as_columns(estimate: Estimate, effects: list[int] | None = None) -> Lens:
    """Orthonormal columns for what these effects, or all, add to the others."""
    assert estimate.effects is not None
    table = _basis(estimate.effects.links, effects or list(range(len(estimate.groups))))
    return Lens(partial(_with_columns, table), table.shape[1])


def _basis(links: Links, effects: list[int]) -> Array:
    """T such that the columns are √W·D·T."""
    others = [effect for effect in range(len(links.spans)) if effect not in effects]
    own = links.levels(effects)
    products = links.whole()[:, own].toarray()
    table = np.zeros(products.shape)
    table[own, range(len(own))] = 1
    if others:
        nested = links.levels(others)
        table[nested] = -links.among(others).solve(products[nested], np.sqrt(links.weights[own]))
    result: Array = table @ inverse_root(table.T @ products, links.weights[own])
    return result


def _with_columns(table: Array, block: Working) -> Array:
    return np.vstack([block.q, looked_up(table, block.levels) * block.roots, block.residuals])


def of_terms(passes: Passes, covariance: Some) -> Some:
    """Without the columns that were put back."""
    if passes.lens is None or not passes.lens.added:
        return covariance
    rank = passes.estimate.rank
    corner: dict[str, Any] = {"matrix": covariance.matrix[:rank, :rank], "pooled": pooled_part(covariance.pooled, rank)}
    if isinstance(covariance, Sandwich):
        corner |= {
            "trace_form": covariance.trace_form[:rank, :rank],
            "squares": Restricted.of(covariance.squares, rank),
        }
    return replace(covariance, **corner)


def pooled_part(pooled: Pooled | None, rank: int) -> Pooled | None:
    """None where only effects rest on a single row or cluster."""
    if pooled is None or np.trace(pooled.projection[:rank, :rank]) <= 1e-12:
        return None
    return Pooled(pooled.projection[:rank, :rank], pooled.matrix[:rank, :rank], pooled.df)
