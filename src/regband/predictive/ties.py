"""Values that many rows share, such as the 0 of spending, the 40 of hours worked, or every value of a count.

A smooth law cannot put a chance on one value. So on each side of such a value, the chance of lying below is learnt by
a logistic regression, and the smooth law is made to pass through those chances.
"""

from typing import Any

import numpy as np
from scipy.special import expit, logit

from regband.arrays import Array
from regband.frozen import frozen
from regband.predictive.base import Distribution
from regband.predictive.features import standardise

_SHARE, _ROWS = 0.04, 8  # a value is tied from this share of the rows, and this many
_WHOLE_SPREAD = 10  # in whole numbers that scatter more than this, no single value has much of a chance
_RIDGE = 2.0


@frozen
class Ties:
    gaps: Array  # pairs of neighbouring values, of which one is tied. Past an end of the data, one is infinite
    coefficients: Array  # for each gap, of the log odds of lying below it
    shares: Array  # of all rows that do
    whole: bool

    @property
    def floored(self) -> bool:
        """Whether rows pile up at the least value."""
        return bool(len(self.gaps) and self.gaps[0, 0] == -np.inf)

    def chances(self, features: Array, leverage: Array) -> Array:
        """Of lying below each gap, between a first row of 0 and a last of 1. A row like no other gets those of all."""
        chances = np.sort(expit(self.coefficients @ features), axis=0)
        chances += np.minimum(leverage, 1) ** 2 * (self.shares[:, None] - chances)
        return np.pad(chances, ((1, 1), (0, 0)), constant_values=((0, 1), (0, 0)))


def learn_ties(values: Array, features: Array, spread: float, zero: float) -> Ties | None:
    """The first feature is the intercept. `zero` is the value that stands for 0 in the original units."""
    distinct, counts = np.unique(values, return_counts=True)
    tied = counts >= (1 if len(distinct) == 2 and distinct[1] - distinct[0] == 1 else max(_SHARE * len(values), _ROWS))
    whole = bool(spread <= _WHOLE_SPREAD and (distinct == np.rint(distinct)).all() and 2 * len(distinct) <= len(values))
    cuts = np.flatnonzero(tied[:-1] | tied[1:])
    if not len(cuts):
        return Ties(np.zeros((0, 2)), np.zeros((0, len(features))), np.zeros(0), whole) if whole else None
    design, mean, deviation = standardise(features)
    design[0], below = 1, values <= distinct[cuts, None]
    coefficients, ridge = np.zeros((len(cuts), len(design))), np.r_[0, np.full(len(design) - 1, _RIDGE)]
    coefficients[:, 0] = logit(below.mean(axis=1))
    for _ in range(6):  # Newton's method, for all gaps at once
        chances = expit(coefficients @ design)
        information = np.array([(design * row) @ design.T for row in chances * (1 - chances) + 1e-4]) + np.diag(ridge)
        step = np.linalg.solve(information, ((below - chances) @ design.T - ridge * coefficients)[..., None])[..., 0]
        coefficients += step / np.maximum(np.linalg.norm(step, axis=1, keepdims=True) / 2, 1)
    coefficients[:, 1:] /= deviation[1:]
    coefficients[:, 0] -= coefficients[:, 1:] @ mean[1:]
    gaps = np.c_[distinct[cuts], distinct[cuts + 1]]
    # Where rows pile up at an end of the data, nothing lies beyond it.
    for end, gap, odds in ((0, [-np.inf, distinct[0]], -1e3), (-1, [distinct[-1], np.inf], 1e3)):
        if tied[end] and (counts[end] >= 3 * _ROWS or len(distinct) == 2 or (end == 0 and distinct[0] == zero)):
            place = len(gaps) * -end
            gaps = np.insert(gaps, place, gap, axis=0)
            coefficients = np.insert(coefficients, place, np.eye(1, len(design))[0] * odds, axis=0)
    return Ties(gaps, coefficients, (values[:, None] <= gaps[:, 0]).mean(axis=0), whole)


@frozen
class Tied(Distribution):
    smooth: Distribution
    ties: Ties
    chances: Array  # see `Ties.chances`
    hurdle: bool = False  # the smooth law is that of the rows above the least value

    @property
    def _pile(self) -> Any:
        return self.chances[2] if self.hurdle else 0.0

    def quantile(self, probability: Any) -> Array:
        pile = self._pile
        left = (
            np.clip((probability - pile) / np.maximum(1 - pile, 1e-12), 1e-12, 1 - 1e-12)
            if self.hurdle
            else probability
        )
        values, passed = self.smooth.quantile(left), (self.chances[1:-1] < probability).sum(axis=0)
        lowest, highest = np.r_[-np.inf, self.ties.gaps[:, 1]], np.r_[self.ties.gaps[:, 0], np.inf]
        result: Array = np.clip(np.rint(values) + 0.0 if self.ties.whole else values, lowest[passed], highest[passed])
        return result

    def at_most(self, values: Array) -> Array:
        return self._before(_nudged(values, 1))

    def below(self, values: Array) -> Array:
        return self._before(_nudged(values, -1))

    def _before(self, values: Array) -> Array:
        """For values that are not tied themselves."""
        smooth, rows = self.smooth.below(np.floor(values) + 0.5 if self.ties.whole else values), np.arange(len(values))
        entered, left = (np.searchsorted(side, values) for side in self.ties.gaps.T)
        result: Array = np.clip(
            self._pile + (1 - self._pile) * smooth, self.chances[entered, rows], self.chances[left + 1, rows]
        )
        return result


def _nudged(values: Array, sign: int) -> Array:
    """Past the rounding of a logarithm."""
    result: Array = values + sign * (1e-12 * np.abs(np.nan_to_num(values, posinf=0, neginf=0)) + 1e-300)
    return result
