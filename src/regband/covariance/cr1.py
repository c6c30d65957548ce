"""CR1: the plain cluster sandwich with t(G − 1). With absorbed effects or two ways, it follows R's fixest."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from regband.arrays import Array, gram
from regband.covariance.absorbed import shared_levels
from regband.covariance.base import Covariance
from regband.covariance.gather import Grouping, over_clusters
from regband.covariance.twoway import semidefinite
from regband.errors import RegbandError
from regband.fitting.passes import Passes
from regband.fitting.working import Working
from regband.formula.groups import Groups


class _Counts(NamedTuple):
    rows: int
    clusters: int  # of the way that has fewer
    coefficients: int


def cr1(passes: Passes, groupings: Sequence[Grouping]) -> Covariance:
    """For one grouping, or for two followed by their intersection."""
    estimate, ways = passes.estimate, groupings[:2]
    meats = [over_clusters(passes, each, lambda blocks: gram(blocks.scores.T)) for each in groupings]
    meat = meats[0]
    if len(ways) == 2:
        meat = meat + meats[1] - meats[2]
        if np.linalg.eigvalsh(meat)[0] < 0:  # fixest repairs it in the units of the coefficients
            directions = estimate.coefficient_directions[:, estimate.kept]
            back = np.linalg.inv(directions)
            meat = back.T @ semidefinite(directions.T @ meat @ directions) @ back
    rows, count, coefficients = _counts(passes, ways)
    if count < 2 or rows <= coefficients:
        raise RegbandError("Without the singletons, too few clusters or rows are left for 'cr1'.")
    source = "R's fixest" if estimate.effects or len(ways) == 2 else "Stata"
    return Covariance(
        matrix=meat * count / (count - 1) * (rows - 1) / (rows - coefficients),
        df=count - 1,
        description=f"CR1 standard errors over {' and '.join(way.words for way in ways)} with t(G - 1), as in {source}",
    )


def _counts(passes: Passes, ways: Sequence[Grouping]) -> _Counts:
    """Singletons do not count, nor do those that dropping them leaves, nor effects that are nested in clusters."""
    estimate, effects = passes.estimate, passes.estimate.effects
    if effects is None:
        return _Counts(estimate.nobs, min(way.number for way in ways), estimate.rank)
    rows, sizes = effects.rows, [way.sizes for way in ways]
    while (rows == 1).any():
        kernel = partial(_remaining, rows > 1, [way.groups for way in ways])
        rows, *sizes = passes.scan(kernel, "Singletons", max(estimate.design.block_rows, len(rows)))
    counted = set.intersection(*(set(shared_levels(passes, way)) for way in ways))
    levels = sum(np.count_nonzero(rows[effects.links.spans[effect]]) - 1 for effect in counted)
    return _Counts(int(sizes[0].sum()), int(min(map(np.count_nonzero, sizes))), int(estimate.rank + 1 + levels))


def _remaining(kept_levels: Array, ways: list[Groups], block: Working) -> tuple[Array, ...]:
    kept = kept_levels[block.levels].all(axis=0)
    sizes = (np.bincount(groups.codes(block.rows.values)[kept], minlength=len(groups)) for groups in ways)
    return np.bincount(block.levels[:, kept].ravel(), minlength=len(kept_levels)), *sizes
