"""Each cluster's block of [Q, e, √w], gathered in any row order and in bounded memory.

A cluster with few rows is kept as those rows, and any other as their cross-products, whichever is smaller.
"""

from collections.abc import Callable, Iterator
from functools import partial, reduce
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from regband.arrays import Array, gram, slices
from regband.engine.merge import merge
from regband.engine.threads import merged_in_threads
from regband.errors import quote
from regband.fitting.passes import Passes
from regband.fitting.working import Working
from regband.formula.groups import Groups
from regband.frozen import frozen, lazy

STREAM_VALUES = 2**22  # gathered in one pass over a stream; more clusters take more passes
RESIDENT_VALUES = 2**25
MANY_CLUSTERS = 2_000  # past this, those that lie within one block of rows are summarised there
_BATCH_VALUES = 2**18


@frozen
class Grouping:
    """Clusters, and the rows of each."""

    groups: Groups
    sizes: Array

    @property
    def number(self) -> int:
        return int(np.count_nonzero(self.sizes))

    @property
    def words(self) -> str:
        return f"{self.number:,} clusters of {quote(self.groups.name)}"


@frozen
class Blocks:
    """Some clusters, stacked along the first axis."""

    members: Array
    values: Array
    crossed: bool  # whether `values` holds cross-products

    def __getitem__(self, some: Array) -> "Blocks":
        return Blocks(self.members[some], self.values[some], self.crossed)

    @lazy
    def sums(self) -> Array:
        """The cross-products of e and of √w with everything: [cluster, e or √w, column]."""
        return self.values[:, -2:] if self.crossed else self.values[..., -2:].mT @ self.values

    @property
    def scores(self) -> Array:
        """Q'e."""
        return self.sums[:, 0, :-2]

    @property
    def leverage(self) -> Array:
        """The trace of Q'Q."""
        q = self.values[..., :-2]
        result: Array = np.einsum("gii->g", q[:, :-2]) if self.crossed else np.einsum("gij,gij->g", q, q)
        return result

    @property
    def squares(self) -> Array:
        """The sum of the squared leverages of the axes."""
        q = self.values[..., :-2]
        products = q[:, :-2] if self.crossed else q @ q.mT
        result: Array = np.einsum("gij,gij->g", products, products)
        return result

    @property
    def products(self) -> Array:
        """Q'Q."""
        q = self.values[..., :-2]
        return q[:, :-2] if self.crossed else q.mT @ q

    @property
    def total(self) -> Array:
        """Q'Q of all the clusters together."""
        if self.crossed:
            result: Array = self.products.sum(axis=0)
            return result
        return gram(self.values.reshape(-1, self.values.shape[2]).T)[:-2, :-2]

    def times(self, vectors: Array) -> Array:
        """Q'Q times one vector for each cluster."""
        q = self.values[..., :-2]
        result: Array = np.einsum("gij,gj->gi", q[:, :-2] if self.crossed else q, vectors)
        return result if self.crossed else np.einsum("gi,gij->gj", result, q)

    def axes(self) -> tuple[Array, Array]:
        """The principal axes of Q'Q, [cluster, axis, column], each as long as the root of its leverage."""
        q = self.values[..., :-2]
        leverage, vectors = np.linalg.eigh(q[:, :-2] if self.crossed else q @ q.mT)
        leverage = np.clip(leverage, 1e-300, 1)
        return (vectors.mT * np.sqrt(leverage)[..., None] if self.crossed else vectors.mT @ q), leverage


def stack(block: Working) -> Array:
    """A block's [Q, e, √w] with one row for each observation, and a last row of zeros to pad with."""
    table = np.empty((len(block) + 1, len(block.augmented) + 1))
    table[:-1, :-1], table[:-1, -1], table[-1] = block.augmented.T, block.roots, 0
    return table


def _segments(table: Array, codes: Array, count: int, exact: bool) -> Iterator[tuple[Array, Array]]:
    """Groups of similar size with their rows, padded with zeros unless `exact`. The code `count` is skipped."""
    order = np.argsort(codes.astype(np.uint16) if count < 2**16 else codes, kind="stable" if count < 2**16 else None)
    sizes = np.bincount(codes, minlength=count + 1)[:count]
    starts = np.cumsum(sizes) - sizes
    classes = sizes if exact else np.ceil(3 * np.log2(sizes + 1)).astype(int)
    for kind in np.flatnonzero(np.bincount(classes)[1:]) + 1:
        groups = np.flatnonzero(classes == kind)
        steps = np.arange(sizes[groups].max())
        for some in slices(len(groups), _BATCH_VALUES // (len(steps) * table.shape[1])):
            members = groups[some]
            rows = order.take(starts[members, None] + steps, mode="clip")
            yield members, table.take(np.where(steps < sizes[members, None], rows, -1), axis=0)


def cross_products(table: Array, codes: Array, count: int) -> Array:
    products = np.zeros((count, table.shape[1], table.shape[1]))
    for members, rows in _segments(table, codes, count, exact=False):
        products[members] = rows.mT @ rows
    return products


def _whole(table: Array, codes: Array, sizes: Array) -> list[Blocks]:
    """The clusters that have all their rows in this block, as most do where the rows are sorted by cluster."""
    least = codes.min()
    if codes.max() - least >= len(codes):
        return []
    codes = codes - least
    counts = np.bincount(codes)
    whole = (counts == sizes[least : least + len(counts)])[codes]
    first, stop, size = whole.argmax(), len(whole) - whole[::-1].argmax(), counts.max()
    if whole.sum() == stop - first == size * (codes[stop - 1] - codes[first] + 1) and (codes[1:] >= codes[:-1]).all():
        rows, crossed = (
            table[first:stop].reshape(-1, size, table.shape[1]),
            size > table.shape[1] - 2,
        )  # a balanced panel
        return [Blocks(codes[first:stop:size] + least, rows.mT @ rows if crossed else rows, bool(crossed))]
    large = counts[codes] > table.shape[1] - 2
    return [
        Blocks(members + least, rows.mT @ rows if crossed else rows, crossed)
        for crossed, some in ((True, whole & large), (False, whole & ~large))
        if some.any()
        for members, rows in _segments(table, np.where(some, codes, len(counts)), len(counts), exact=not crossed)
    ]


class _Gathered(NamedTuple):
    products: Array  # of the large clusters
    rows: list[tuple[Array, Array]]  # of the small ones, with their slots
    done: list[Array]  # the clusters that one block held whole
    summary: Any  # of those


def _gather(
    groups: Groups, slots: Array, large: int, sizes: Array | None, summarise: Callable[[Blocks], Any], block: Working
) -> _Gathered:
    """`slots` numbers this pass's large clusters first, then its small ones, and gives -1 to the others."""
    clusters, table = groups.codes(block.rows.values), stack(block)
    codes, whole = slots[clusters], [] if sizes is None else _whole(table, clusters, sizes)
    done = [blocks.members for blocks in whole]
    if done:
        codes[np.isin(clusters, np.concatenate(done), kind="table")] = -1
    small, products = np.flatnonzero(codes >= large), np.zeros(())
    if len(small) < np.count_nonzero(codes >= 0):
        products = cross_products(table, np.where((codes < 0) | (codes > large), large, codes), large)
    return _Gathered(products, [(codes[small] - large, table[small])], done, reduce(merge, map(summarise, whole), None))


def _batches(found: _Gathered, large: Array, small: Array, waiting: Array) -> Iterator[Blocks]:
    kept = np.flatnonzero(waiting[large])
    for some in slices(len(kept), min(_BATCH_VALUES // found.rows[0][1].shape[1] ** 2, 512)):
        yield Blocks(large[kept[some]], found.products[kept[some]], crossed=True)
    codes, table = map(np.concatenate, zip(*found.rows))
    found.rows.clear()
    for members, values in _segments(table, codes, len(small), exact=True) if len(codes) else ():
        yield Blocks(small[members], values, crossed=False)


def over_clusters(passes: Passes, grouping: Grouping, summarise: Callable[[Blocks], Any]) -> Any:
    """Merge the summaries of all clusters. `summarise` may travel to a worker."""
    sizes, width = grouping.sizes, passes.rank + 2
    budget = RESIDENT_VALUES if passes.source.resident else STREAM_VALUES
    waiting, total, early = sizes > 0, None, sizes if len(sizes) > MANY_CLUSTERS else None
    while len(members := np.flatnonzero(waiting)):
        members = members[: np.searchsorted(np.cumsum(np.minimum(sizes[members], width) * width), budget) + 1]
        large, small = members[sizes[members] > width - 2], members[sizes[members] <= width - 2]
        slots = np.full(len(sizes), -1, np.int32)
        slots[np.r_[large, small]] = np.arange(len(members))
        rows = max(passes.estimate.design.block_rows, min(64 * len(large), 2**22 // width))
        found = passes.scan(partial(_gather, grouping.groups, slots, len(large), early, summarise), "Clusters", rows)
        for done in found.done:
            waiting[done] = False
        total, early, batches = merge(total, found.summary), None, _batches(found, large, small, waiting)
        while some := list(islice(batches, 16)):
            total = merge(total, merged_in_threads(summarise, some))
        waiting[members] = False
    return total
