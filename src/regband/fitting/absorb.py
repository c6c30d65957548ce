"""Absorbed effects. Taking them out of every column leaves the same coefficients and residuals as their dummies."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from regband.arrays import Array, Whole
from regband.data.batch import Values
from regband.errors import counted, quote
from regband.fitting.links import Cells, Links, reciprocal, sparse
from regband.formula.design import Block, Design
from regband.formula.groups import Groups
from regband.frozen import frozen

_LEFT = 1e-3  # the share of any combination of the columns that must be left for subtraction to be accurate


@frozen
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


Sums = tuple[Array, Array, Array, Cells]  # of the columns, weights and rows in each level, and of weights in each pair


def level_sums(design: Design) -> tuple[Callable[[Block], Sums], int]:
    """The kernel of the one pass that absorbing takes, and the rows of its blocks: each sum has every level."""
    groups = design.effects
    starts = np.cumsum([0, *map(len, groups)])
    return partial(_sums, groups, starts), max(design.block_rows, min(2 * int(starts[-1]), 2**23 // len(design.shift)))


def _sums(groups: Sequence[Groups], starts: Array, block: Block) -> Sums:
    levels, count = _levels(groups, starts, block.rows.values), int(starts[-1])
    weights = np.ones(len(block)) if block.weights is None else block.weights
    counted_rows = levels if block.means is None else levels[:, weights > 0]  # a separated row has no weight
    spread, rows = dummies(levels, weights, count), np.bincount(counted_rows.ravel(), minlength=count)
    pairs = [(one, other - starts[1], weights) for one, other in combinations(levels, 2)]
    totals = rows.astype(float) if block.weights is None else spread.sum(axis=1)
    return spread @ block.matrix.T, totals, rows, Cells((count, count - int(starts[1])), pairs)


def absorb(design: Design, found: Sums, products: Array) -> tuple[Effects, Array | None]:
    """The effects, and the cross-products of what they leave, unless finding those by subtraction would cost digits."""
    (sums, weights, rows, cells), starts = found, np.cumsum([0, *map(len, design.effects)])
    links = Links.of(starts, weights, cells.table())
    coefficients = links.solve(sums, np.sqrt(products.diagonal()))
    explained = np.dot(sums.T, coefficients)
    squares = np.maximum(explained.diagonal(), 0)
    about_mean = max(squares[-1] - sums[: starts[1], -1].sum() ** 2 / weights[: starts[1]].sum(), 0)
    effects = Effects(links, coefficients, rows, np.sqrt(squares), float(about_mean), links.rank)
    left = products - explained - explained.T + links.quadratic(coefficients)  # an error of the solve enters squared
    scale = np.sqrt(reciprocal(products.diagonal()))
    return effects, left if np.linalg.eigvalsh(left * scale * scale[:, None])[0] > _LEFT else None
