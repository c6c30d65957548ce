"""The error of the absorbed effects themselves, which a prediction has on top of that of the coefficients.

An effect is about the mean error of its level. The variance of that is learnt from the level's own rows or clusters,
and shrunk toward that of all levels by as much as their differences allow (empirical Bayes, as in Smyth, 2004).
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from regband.arrays import Array
from regband.covariance.absorbed import cell_sums
from regband.covariance.base import Sampling, Student
from regband.data.batch import Values
from regband.fitting.estimate import Estimate
from regband.fitting.links import reciprocal
from regband.fitting.passes import Passes
from regband.fitting.working import Working
from regband.frozen import frozen

Related = tuple[Callable[[Values], Array], int]  # gives each row's cluster, and their number


@frozen
class LevelErrors:
    variance: Array  # of each level's mean error, times its weight
    df: Array

    @classmethod
    def alike(cls, estimate: Estimate) -> "LevelErrors":
        """The textbook's."""
        assert estimate.effects is not None
        count = len(estimate.effects.rows)
        variance, df = estimate.textbook_variance
        return cls(np.full(count, variance), np.full(count, float(df)))

    def added(self, line: Sampling, leverage: Array, mean: Callable[[Array], Array]) -> Student:
        """`leverage` is the effects' variance under errors of variance 1, and `mean` averages over a sum's levels."""
        student, variance = line.student, mean(self.variance)
        own, extra = student.std_error**2 / student.bias, leverage * variance
        share = np.divide(extra, own + extra, out=np.zeros_like(own), where=extra > 0)
        inverse_df = mean(self.variance / self.df) * reciprocal(variance)
        with np.errstate(divide="ignore"):  # a known variance has infinite df
            df = 1 / (share * inverse_df + (1 - share) / student.df)
        return Student(np.sqrt(own + extra), df, pooled=student.pooled)


def level_errors(passes: Passes, related: Sequence[Related]) -> LevelErrors:
    """With several kinds of cluster, each effect takes the kind that shows the most variance."""
    estimate = passes.estimate
    assert estimate.effects is not None
    links, rows = estimate.effects.links, estimate.effects.rows
    squares = passes.scan(partial(_squares, len(rows)), "Effects", max(estimate.design.block_rows, len(rows)))
    effects = list(range(len(links.spans)))
    tables = [[cell_sums(passes, *each, effects, residuals) for residuals in (False, True)] for each in related]
    found = []
    for effect, span in enumerate(links.spans):
        free = np.maximum(rows[span] - 1.0, 0)
        lost = free.sum() / estimate.df_resid  # to the terms and the other effects
        options = [_shrunk(squares[span] * lost * reciprocal(free), free / lost)]
        for weights, sums in ((kind[0][effect], kind[1][effect]) for kind in tables):
            inverse = reciprocal(links.weights[span])
            spread = 1 - (weights**2).sum(axis=0) * inverse**2
            spread *= (spread > 1e-9) & (inverse > 0)
            if spread.any():  # a level within one cluster has that cluster's error as a part of its effect
                variance = (sums**2).sum(axis=0) * inverse * reciprocal(spread) * lost
                options.append(_shrunk(variance, spread / (1 - spread)))
        found.append(max(options, key=lambda option: option[0].mean()))
    return LevelErrors(*map(np.concatenate, zip(*found)))


def _squares(count: int, block: Working) -> Array:
    return np.bincount(block.levels.ravel(), np.tile(block.residuals**2, len(block.levels)), count)


def _shrunk(variance: Array, df: Array) -> tuple[Array, Array]:
    """Under a scaled inverse chi-squared prior, whose df follow from how far the variances differ beyond chance."""
    total = df.sum()
    mean = variance @ df / total
    excess = np.average((variance / (mean or 1)) ** 2 * df / (df + 2), weights=df) - 1
    prior = 4 + 2 / max(excess, 1e-9)
    return ((prior - 2) * mean + df * variance) / (prior + df), np.minimum(prior + df, max(total, 1))
