"""Absorbed effects. Taking them out of every column leaves the same coefficients and residuals as their dummies."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from regband.arrays import Array, Whole
from regband.data.batch import Values
from regband.errors import counted, quote
from regband.fitting.links import Cells, Links, sparse
from regband.formula.design import Block, Design
from regband.formula.groups import Groups


@dataclass(frozen=True)
class Effects:
    """The regression of every shifted column, the response last, on the dummies of `Design.effects`."""

    links: Links
    coefficients: Array  # [level, column]
    rows: Whole  # of each level
    explained: Array  # the length of each column's fitted values
    response_squares: float  # that the effects explain, about the mean
    rank: int

    def levels(self, groups: Sequence[Groups], values: Values) -> Array:
        """Of rows of the fit, as [effect, row]."""
        return _levels(groups, self.links.starts, values)

    def counts(self) -> list[int]:
        """How many levels each effect has."""
        return [int(np.count_nonzero(self.rows[span])) for span in self.links.spans]

    def removed(self, matrix: Array, levels: Array) -> Array:
        """What the effects leave of the columns, which need not include the response."""
        result: Array = matrix - looked_up(self.coefficients, levels)[: len(matrix)]
        return result

    def notes(self, groups: Sequence[Groups]) -> list[str]:
        return [
            f"{quote(each.name)} has {counted(count, 'singleton')}: a level with one row, which its effect fits "
            "exactly. Such rows are kept, and say nothing about the terms."
            for each, span in zip(groups, self.links.spans)
            if (count := int((self.rows[span] == 1).sum()))
        ]


def looked_up(table: Array, levels: Array) -> Array:
    """The sum of the table's entries for each row's levels, as [column, row]."""
    total: Array = table.take(levels[0], axis=0)
    for others in levels[1:]:
        total += table.take(others, axis=0)
    return total.T


def dummies(levels: Array, weights: Array, count: int) -> Any:
    """D'W for some rows."""
    size = len(levels)
    pointers = np.arange(0, levels.size + 1, size)
    return sparse((np.repeat(weights, size), levels.T.ravel(), pointers), shape=(len(weights), count)).T


def _levels(groups: Sequence[Groups], starts: Array, values: Values) -> Array:
    levels = np.array([each.codes(values) for each in groups])
    levels += starts[:-1, None]
    return levels


def _sums(groups: Sequence[Groups], starts: Array, block: Block) -> tuple[Array, Array, Array, Array, Cells]:
    levels, count = _levels(groups, starts, block.rows.values), int(starts[-1])
    weights = np.ones(len(block)) if block.weights is None else block.weights
    counted_rows = levels if block.means is None else levels[:, weights > 0]  # a separated row has no weight
    spread, rows = dummies(levels, weights, count), np.bincount(counted_rows.ravel(), minlength=count)
    weighted = block.matrix if block.weights is None else block.matrix * weights
    pairs = [(one, other - starts[1], weights) for one, other in combinations(levels, 2)]
    return (
        spread @ block.matrix.T,
        rows.astype(float) if block.weights is None else spread.sum(axis=1),
        rows,
        np.einsum("ij,ij->i", weighted, block.matrix),
        Cells((count, count - int(starts[1])), pairs),
    )


def absorb(design: Design, each_block: Callable[[Callable[[Block], Any], int], Any]) -> Effects:
    """One pass for the sums in each level and in each pair of levels, and a solve that needs no more rows."""
    groups = design.effects
    starts = np.cumsum([0, *map(len, groups)])
    size = max(design.block_rows, min(2 * int(starts[-1]), 2**23 // len(design.shift)))  # each sum has every level
    sums, weights, rows, squares, cells = each_block(partial(_sums, groups, starts), size)
    links = Links.of(starts, weights, cells.table())
    coefficients = links.solve(sums, np.sqrt(squares))
    explained = np.maximum(np.einsum("ij,ij->j", sums, coefficients), 0)
    total = sums[: starts[1], -1].sum()
    about_mean = max(explained[-1] - total**2 / (weights[: starts[1]].sum() or 1), 0)
    return Effects(links, coefficients, rows, np.sqrt(explained), float(about_mean), links.rank)
