"""The mean in the original units of a logarithm or root.

Undoing the line gives about the median, and the mean is some multiple of that. Passing a learnt tail through exp
would magnify any error in it, so the multiple is learnt in the original units: by a Poisson regression on a linear
spline of the line, which makes the means add up to the responses in each part of its range. On few rows it shrinks to
one multiple for all, which is Duan's smearing (1983).
"""

from typing import NamedTuple

import numpy as np

from regband.arrays import Array, column_dots, gram, quadratic
from regband.frozen import frozen
from regband.predictive.scales import Scale
from regband.predictive.training import Residuals

_KNOTS = (0.02, 0.35, 0.65, 0.98)  # as shares of the rows
_RARELY = 0.1  # the line is no surer where fewer rows than this lie above a pile
_FLEXIBLE = 1.8  # its chance and the curves above it err this much more than a line, in simulated hurdle models
_BEYOND, _LOWEST = 2, 1e-6  # how far a first guess may pass the responses; the least of those, over the median guess
_STRAY = 2  # about how far the logarithm of a knot's multiple may lie from the common one
_DOUBTED = 1.5  # variances of the responses' sum, up to which a gap from that of the means is put down to chance
_HALF_TRUSTED = 80  # independent rows at which the spline gets half the weight


class Reach(NamedTuple):
    """At a far row the line can pass every response by many powers of ten. No first guess within the data may."""

    heights: Array  # the least and the most
    line: Array  # its range in the data, beyond which those limits follow it

    def held(self, scale: Scale, guess: Array, centre: Array) -> Array:
        with np.errstate(all="ignore"):
            inside, top = (scale.inverse(each) - scale.floor for each in (centre.clip(*self.line), self.line[1]))
            growth = np.nan_to_num((scale.inverse(centre) - scale.floor) / inside, nan=1)
            # A line that overshoots within the data has shown that the responses do not follow it up.
            rise = np.maximum(growth, 1) ** np.minimum(self.heights[1] / top, 1)
            return np.clip(guess, self.heights[0] * np.minimum(growth, 1), self.heights[1] * rise)


@frozen
class LearntMean:
    reach: Reach
    knots: Array
    multiples: Array  # at the knots, on the log scale
    covariance: Array  # of those, from the responses' scatter
    typical: Array  # the same, from the scatter that the rows' spread leads one to expect
    df: Array
    mended: Array  # the part of an error of the line that each knot's multiple makes up for
    variation: Array  # near each knot, the variance of a response over its squared mean

    def hats(self, centre: Array) -> Array:
        return _hats(self.knots, centre)

    def variance(self, hats: Array) -> Array:
        return np.maximum(quadratic(self.covariance, hats), quadratic(self.typical, hats))


def _hats(knots: Array, centre: Array) -> Array:
    return np.array([np.interp(centre, knots, row) for row in np.eye(len(knots))])


class Guess(NamedTuple):
    height: Array  # of the mean above the floor
    slope: Array  # of its logarithm, along the line
    spread: Array  # the standard deviation on the formula's scale

    @classmethod
    def of(cls, scale: Scale, centre: Array, spread: Array) -> "Guess":
        """To the second order in the spread."""
        centre = np.maximum(centre, scale.to_line(np.array(scale.floor)))  # a line can pass below the root of 0
        ends = np.array([centre - spread, centre + spread])
        with np.errstate(all="ignore"):
            height = np.maximum(scale.inverse(ends).mean(axis=0) - scale.floor, 1e-300)
            slope = scale.slope(np.zeros(len(centre))) if scale.logarithm else scale.slope(ends).mean(axis=0) / height
            return cls(height, np.nan_to_num(slope), spread)

    def with_pile(self, chance: Array, height: float, distance: Array) -> "Guess":
        """Mixed with one value of this height, which lies `distance` below these rows on the formula's scale.

        The slope is then the relative scatter of the mixture over its scatter on that scale.
        """
        variance = chance * distance**2 + self.spread**2
        scatter = np.hypot(np.sqrt(chance) * (self.height - height), self.height * self.slope * self.spread)
        relative = scatter / (height + np.maximum(1 - chance, _RARELY) * np.maximum(self.height - height, 0))
        mixed = chance * height + (1 - chance) * self.height
        spread = np.sqrt(np.maximum(1 - chance, _RARELY) * variance)
        return Guess(mixed, _FLEXIBLE * relative / np.sqrt(variance), spread / _FLEXIBLE)


def _spline(hats: Array, ratios: Array, sizes: Array, common: float, held: Array, piled: bool) -> tuple[Array, Array]:
    """The log multiple at each knot, and how each row moves it.

    A ridge draws the `held` knots toward the common multiple, as far as few rows, or only a wild one, decide them.
    """
    mass, scatter = hats @ sizes + 1e-300, np.average((ratios / np.exp(common) - 1) ** 2, weights=sizes)
    level = np.minimum(hats @ (sizes * ratios) / mass, np.exp(common)) + 1e-300  # to which its information is in scale
    # Beside a pile, a small mean is made of rare values of the usual size, and their chance is learnt already.
    lumps = 4 * (sizes @ sizes) / sizes.sum() if piled else (hats @ sizes**2) / mass
    ridge = level * (1e-4 * mass + held * scatter / _STRAY**2 * lumps)
    spline = np.full(len(hats), min(np.log(np.average(ratios, weights=sizes)), common))
    for _ in range(25):  # Newton's method
        means = sizes * np.exp(spline @ hats)
        information = (hats * means) @ hats.T + np.diag(ridge)
        step = np.linalg.solve(information, hats @ (sizes * ratios - means) - ridge * (spline - common))
        spline += np.clip(step, -1, 1)
        if np.abs(step).max() < 1e-10:
            break
    return spline, np.linalg.solve(information, hats * means)


def _adding_up(multiples: Array, pulls: Array, hats: Array, ratios: Array, sizes: Array) -> tuple[Array, Array]:
    """Shrinking can leave the means short of the responses' sum, or past it. What chance cannot explain is made up.

    `pulls` says how each row moves each multiple.
    """
    factors = np.exp(multiples @ hats)
    shares, relative = sizes * factors / (sizes @ factors), ratios / factors
    gap, unmatched = np.log(shares @ relative), shares - hats @ shares @ pulls
    chance = np.log(np.mean(relative**2) / np.mean(relative) ** 2) * (shares @ shares)
    part = np.clip(1 - _DOUBTED * chance / (gap**2 + 1e-300), 0, 1)
    return multiples + part * gap, pulls + part * unmatched


def learn_mean(scale: Scale, residuals: Residuals, first: Guess, weights: Array, piled: bool) -> LearntMean:
    """`weights` say how much each row counts."""
    rows, independent, (guess, slope, spread) = residuals.rows, residuals.independent, first
    heights, ends = scale.inverse(rows.response) - scale.floor, np.array([rows.centre.min(), rows.centre.max()])
    reach = Reach(np.array([max(heights.min(), _LOWEST * np.median(guess)) / _BEYOND, heights.max() * _BEYOND]), ends)
    # Far rows where the line overshoots every response would drag down the last stretch, so they get a free knot.
    usual = np.quantile(rows.centre, _KNOTS)
    overshot = rows.centre[(guess > reach.heights[1]) & (rows.centre > usual[-1])]
    knots = np.unique([*usual, *np.sort(overshot)[:1]])
    knots = knots[np.r_[True, np.diff(knots) > 1e-6 * spread.mean()]]
    guess = guess.clip(*reach.heights)
    ratios = heights / guess
    hats, sizes = _hats(knots, rows.centre), weights * guess / guess.max()
    even = weights if scale.logarithm and not piled else sizes  # near a pile or the root of 0, a ratio can be anything
    pooled = even / even.sum()
    common = np.log(pooled @ ratios)
    spline, free = _spline(hats, ratios, sizes, common, knots <= usual[-1], piled)
    trust = independent**2 / (independent**2 + _HALF_TRUSTED**2)
    multiples = trust * spline + (1 - trust) * common
    pulls = trust * free + (1 - trust) * pooled
    multiples, pulls = _adding_up(multiples, pulls, hats, ratios, sizes)
    factors = np.exp(multiples @ hats)
    relative = (ratios / factors - 1) / np.maximum(1 - column_dots(pulls, hats), 0.2)
    influence = pulls * relative
    if residuals.groups is not None:
        influence = np.array([np.bincount(residuals.groups, row) for row in influence])
    squares = influence**2
    df = 2 * squares.sum(axis=1) ** 2 / np.maximum(squares.var(axis=1) * squares.shape[1], 1e-300)
    fitted = guess * factors  # one that is far too small says little of the scatter
    steady = weights * np.minimum(fitted / np.median(fitted) * 10, 1) ** 2
    expected = np.sinh(np.minimum(slope * spread, 2)) ** 2 + 1e-300
    expected = np.sqrt(expected * np.average(relative**2, weights=steady) / np.average(expected, weights=steady))
    # Shrinking trades variance for bias. This is the bias if shrinking that much was right.
    bias = trust * (1 - trust) * gram((free - pooled) * expected)
    typical = gram(pulls * expected) + bias
    near = hats * sizes**2
    return LearntMean(
        reach, knots, multiples, gram(influence) + bias, typical,
        np.clip(df, 2, max(residuals.df, 2)), (pulls * slope / rows.roots) @ rows.q.T,
        (near @ relative**2 + 1e-300) / (near.sum(axis=1) + 1e-300),
    )  # fmt: skip
