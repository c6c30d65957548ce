"""The leverage of absorbed effects with very many levels, without their columns.

Let P be the effects' part of a cluster's block of the hat matrix. The jackknife needs (I − P − QQ')⁻¹, and gets just
that from Q and e alone once both are stretched by (I − P)^−½. So the covariance and its bias are as exact as P is.
For a row, P is one number. For a cluster, each level is taken to add the cluster's share of it, along their mean.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from regband.arrays import Array, column_dots, gram, pair_products, paired, slices
from regband.covariance.gather import Grouping
from regband.covariance.large.quartic import WIDEST, WORK, Bound, Quartic, two_sided
from regband.covariance.large.squares import ShortCuts
from regband.covariance.sandwich import SINGULAR, Axes, inflation
from regband.fitting.absorb import Effects, dummies
from regband.fitting.estimate import Estimate
from regband.fitting.links import Links, reciprocal, sparse
from regband.fitting.passes import Lens, Passes
from regband.fitting.working import Working
from regband.formula.groups import Groups
from regband.frozen import frozen, lazy

SMALL_SHARE = 0.02  # of a level in one cluster. Leaving it out would move a width by at most half as much.
NO_SHARE = 1e-3  # below this it is left out
_DOUBT = 0.05  # the most that a leverage of 1 is taken to be missed by
_SLIGHT = 2e-3  # clusters of less leverage leave so many df that their overlaps hardly move a width
_OVERLAPPING, _TABLE_VALUES = 1_000, 2**24  # clusters times terms, and that times levels


def _stretch(leverage: Array, power: float, columns: Array) -> Array:
    """The residuals, which come last, get what is left of the method's power after the ½ that q gets."""
    factor = np.sqrt(inflation(leverage, 1))
    result: Array = columns * factor
    if power != 1:
        result[-1] = columns[-1] * inflation(leverage, power - 0.5)
    return result


def _rows(power: float, doubt: float, block: Working) -> Array:
    result = _stretch(block.absorbed_leverage, power, block.augmented)
    if doubt:
        leverage = column_dots(result[:-1], result[:-1])
        result[:-1, leverage > 1 - doubt] /= np.sqrt(leverage[leverage > 1 - doubt])
    return result


def rows(effects: Effects, power: float) -> Lens:
    return Lens(partial(_rows, power, 0.0 if effects.links.exact_leverage else _DOUBT), orthonormal=False)


def _shares(links: Links, effect: int, table: Any) -> Array:
    result: Array = table.data / links.weights[links.spans[effect]].take(table.indices)
    return result


def largest_share(links: Links, crossing: Mapping[int, Any]) -> float:
    return float(max(_shares(links, effect, table).max() for effect, table in crossing.items()))


class _Large(NamedTuple):
    """The cells, of one cluster and one level, that hold more than a small share of the level."""

    effect: int
    span: int  # a cell's key is its cluster times this, plus its level
    keys: Array  # sorted. The cell 0 stands for all the small ones.
    weights: Array
    shares: Array

    def cells(self, groups: Groups, block: Working) -> Array:
        keys = groups.codes(block.rows.values) * self.span + block.levels[self.effect]
        places = np.searchsorted(self.keys, keys)
        return np.where(self.keys.take(places, mode="clip") == keys, places, 0)


def clusters(passes: Passes, grouping: Grouping, crossing: Mapping[int, Any], largest: float, power: float) -> Lens:
    assert passes.estimate.effects is not None
    links, groups, large = passes.estimate.effects.links, grouping.groups, []
    doubt = min(3 * len(crossing) * largest, _DOUBT)
    if largest < NO_SHARE:
        return Lens(attrgetter("augmented"), doubt=doubt)
    for effect, table in crossing.items():
        shares = _shares(links, effect, table)
        if len(kept := np.flatnonzero(shares > SMALL_SHARE)):
            span, owners = len(links.weights), np.searchsorted(table.indptr, kept, "right") - 1
            keys = owners * span + table.indices[kept] + links.starts[effect]
            kept, keys = kept[np.argsort(keys)], np.sort(keys)
            large.append(_Large(effect, span, np.r_[-1, keys], np.r_[0, table.data[kept]], np.r_[0, shares[kept]]))

    def sums(block: Working) -> tuple[Array, ...]:
        spreads = (dummies(each.cells(groups, block)[None], block.roots, len(each.shares)) for each in large)
        return tuple(spread @ block.augmented.T for spread in spreads)

    rows = max(passes.estimate.design.block_rows, min(sum(len(each.shares) for each in large), 2**19))
    totals = passes.scan(sums, "Effects", rows) if large else ()
    means = [(found * reciprocal(each.weights)[:, None]).T for each, found in zip(large, totals)]
    moves = [(_stretch(each.shares, power, mean) - mean).T.copy() for each, mean in zip(large, means)]
    recast = partial(
        _clusters,
        groups,
        links.weights,
        list(crossing),
        list(zip(large, moves)),
        power,
        _missed(passes.estimate, crossing),
    )
    return Lens(recast, orthonormal=False, doubt=doubt)


def _missed(estimate: Estimate, crossing: Mapping[int, Any]) -> float:
    """A factor for the residuals. The shares miss some of the effects' leverage, whose sum is their rank."""
    assert estimate.effects is not None
    links, counts = estimate.effects.links, estimate.effects.counts()
    nested = [effect for effect in range(len(counts)) if effect not in crossing]
    counted = float(links.among(nested).rank if len(nested) > 1 else sum(counts[effect] for effect in nested))
    for effect, table in crossing.items():
        counted += counts[effect]
        if nested:  # they have taken each cluster's mean
            squares = sparse((table.data**2, table.indices, table.indptr), shape=table.shape)
            counted -= (squares @ reciprocal(links.weights[links.spans[effect]])) @ reciprocal(table.sum(axis=1))
    return float(np.sqrt(1 + max(estimate.effects.rank - counted, 0) / estimate.df_resid))


def _clusters(
    groups: Groups,
    weights: Array,
    effects: list[int],
    large: list[tuple[_Large, Array]],
    power: float,
    missed: float,
    block: Working,
) -> Array:
    """In a cell with a small share, each row stands for itself."""
    shares = {effect: block.roots**2 / weights.take(block.levels[effect]) for effect in effects}
    moved = []
    for each, moves in large:
        cells = each.cells(groups, block)
        shares[each.effect] *= cells == 0
        moved.append(moves.take(cells, axis=0).T)
    result = _stretch(np.sum(list(shares.values()), axis=0), power, block.augmented)
    for moves in moved:
        result += moves if block.root_weights is None else moves * block.root_weights
    result[-1] *= missed
    return result


def overlaps(
    passes: Passes, grouping: Grouping, crossing: Mapping[int, Any], axes: Axes, owners: Array
) -> Quartic | None:
    """What ‖K‖² gains from the levels that the clusters of most leverage share. `owners` has each axis's cluster.

    Off the diagonal, K[g, f] = −b_g'b_f − t_g't_f, where t has the cluster's sum of u in each level.
    """
    assert passes.estimate.effects is not None
    links, rank, codes = passes.estimate.effects.links, passes.estimate.rank, grouping.groups.codes
    levels, leverage = links.levels(list(crossing)), np.bincount(owners, axes.leverage, len(grouping.sizes))
    chosen = np.argsort(-leverage)[: min(_OVERLAPPING // rank, _TABLE_VALUES // (rank * len(levels)))]
    chosen = chosen[leverage[chosen] > _SLIGHT]
    if len(chosen) < 2 or rank > WIDEST:
        return None
    count, slots, places = len(chosen), np.full(len(leverage), -1), np.zeros(len(links.weights), int)
    slots[chosen], places[levels] = range(count), range(len(levels))

    def sums(block: Working) -> Array:
        own = slots[codes(block.rows.values)]
        rows = np.flatnonzero(own >= 0)
        cells = places[block.levels[list(crossing)][:, rows]] * count + own[rows]
        result: Array = dummies(cells, block.roots[rows], count * len(levels)) @ block.q[:, rows].T
        return result

    t = passes.scan(sums, "Effects", max(passes.estimate.design.block_rows, count * len(levels) // 4))
    inverse = reciprocal(links.weights[levels])[:, None]
    shares = np.hstack([table[chosen].toarray() for table in crossing.values()]).T * inverse
    t *= (inflation(shares, 1) * np.sqrt(inverse)).reshape(-1, 1)
    b, undo = np.zeros((2, count, rank, rank))
    for slot, cluster in enumerate(chosen):
        vectors, inflated, h = (each[..., owners == cluster] for each in (axes.vectors, axes.inflation, axes.leverage))
        b[slot], undo[slot] = vectors * inflated @ vectors.T, np.eye(rank) + vectors * ((inflated - 1) / h) @ vectors.T
    g, f = np.triu_indices(count, 1)
    shared = gram(t.reshape(len(levels), -1).T).reshape(count, rank, count, rank)[g, :, f]
    plain, full = paired(b[g] @ b[f]), paired(b[g] @ b[f] + undo[g] @ shared @ undo[f])
    return Quartic.of(2 * two_sided(gram(full.T) - gram(plain.T)))


@frozen
class Neighbours:
    """What ‖K‖² gains from pairs of rows in one level of the first effect: Σ uᵢ²uⱼ²(Pᵢⱼ² + 2Pᵢⱼ·qᵢ'qⱼ).

    With Pᵢⱼ = rᵢrⱼ, that is the sum over the levels of ‖Σ u²v‖², less each row's own term, where v = [r², √2·r·q].
    """

    u: Array  # for each axis of the terms
    v: Array
    starts: Array  # of the levels, by which the rows are sorted

    @classmethod
    def of(cls, passes: Passes, lens: Lens, floor: float) -> "Neighbours | None":
        """Of the rows whose stretched leverage reaches the floor."""
        assert passes.estimate.effects is not None
        weights = passes.estimate.effects.links.weights

        def kernel(block: Working) -> list[tuple[Array, Array, Array]]:
            q = lens.recast(block)[:-1]
            own = column_dots(q, q)
            kept = np.flatnonzero((own >= floor) & (own < SINGULAR))
            levels = block.levels[0, kept]
            r = block.roots[kept] / np.sqrt(weights[levels])
            u = q[:, kept] / (1 - own[kept]) * inflation(block.absorbed_leverage[kept], 0.5)
            return [(levels, u, np.vstack([r * r, np.sqrt(2) * r * block.q[:, kept]]))]

        levels, u, v = (np.concatenate(each, axis=-1) for each in zip(*passes.scan(kernel, "Effects")))
        order = np.argsort(levels)
        starts = np.flatnonzero(np.diff(levels[order], prepend=-1))
        return cls(u[:, order], v[:, order], starts) if len(levels) else None

    def _sum(self, squared_u: Array, product: Any) -> Array:
        together = sum(product(np.add.reduceat(squared_u * row, self.starts, axis=1)) for row in self.v)
        result: Array = together - product(squared_u * np.sqrt(column_dots(self.v, self.v)))
        return result

    def __call__(self, directions: Array, length: Array, rows: int) -> Array:
        if rows > 8 * len(directions) ** 2 and len(directions) <= WIDEST:
            return self.quartic(directions, length, rows)
        pieces = slices(directions.shape[1], WORK // self.u.shape[1]) or [slice(0)]
        return np.concatenate([self._sum(np.dot(directions[:, some].T, self.u) ** 2, _squares) for some in pieces])

    def summed(self, basis: Array) -> float:
        return float(self._sum((np.dot(basis.T, self.u) ** 2).sum(axis=0, keepdims=True), _squares)[0])

    @lazy
    def quartic(self) -> Quartic:
        ends, form = np.r_[self.starts, self.u.shape[1]], np.zeros(())
        for some in slices(len(self.starts), 16 * WORK * len(self.starts) // (self.u.size * len(self.u))):
            rows = slice(ends[some.start], ends[some.stop])
            part = Neighbours(self.u[:, rows], self.v[:, rows], self.starts[some] - rows.start)
            form = form + part._sum(pair_products(part.u), gram)
        return Quartic.of(form)


def _squares(rows: Array) -> Array:
    return column_dots(rows.T, rows.T)


@frozen
class Stretched:
    """‖K‖² of stretched blocks, and what the effects add to it off the diagonal of K."""

    whole: ShortCuts
    stretch: float  # the mean of 1/(1 − P)
    gain: Neighbours | Quartic | None

    def padded(self, directions: Array) -> Array:
        return directions

    def __call__(self, directions: Array, length: Array, rows: int) -> Array:
        return self.whole(directions, length, rows) + (self.gain(directions, length, rows) if self.gain else 0)

    def summed(self, basis: Array) -> float:
        return self.whole.summed(basis) + (self.gain.summed(basis) if self.gain else 0)

    def without_rows(self) -> Quartic | Bound:
        saved = self.whole.without_rows()
        if isinstance(saved, Bound):
            return Bound(saved.form * self.stretch)
        if self.gain is None:
            return saved
        gain = self.gain.quartic if isinstance(self.gain, Neighbours) else self.gain
        return replace(saved, upper=saved.upper + gain.upper / saved.unit).without_rows()
