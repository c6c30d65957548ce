"""Intervals that hold together, from the distribution of the largest t statistic.

Write the errors as a length times a direction. Given the direction, the largest statistic is a fixed multiple of the
root of an F variable, so its tail is an average of F tails over directions (Genz and Bretz, 2009). With one s for all
contrasts that is exact, and is Tukey's or Dunnett's rule. Where each has its own standard error, their noise does not
cancel, so the contrasts are joined as normal ones and each keeps its own df.
"""

import numpy as np
from scipy.special import chdtrc, fdtrc, ndtri, stdtrit

from regband.arrays import Array, roots, slices
from regband.frozen import frozen

_DIRECTIONS, _FEWEST, _WORK = 2**15, 2**10, 2**29


@frozen
class Together:
    count: int = 1
    largest: Array | None = None  # quantiles, over directions of length 1, of the largest contrast
    rank: int = 1
    df: float = np.inf
    sides: int = 2

    @classmethod
    def of(cls, matrix: Array, directions: Array, df: float, sides: int) -> "Together":
        """`df` is that of the one s which all the contrasts share, and infinite where they share none."""
        values, vectors = np.linalg.eigh(matrix)
        rooted = (vectors * np.sqrt(np.maximum(values, 0))).T @ directions
        lengths = np.linalg.norm(rooted, axis=0)
        if np.count_nonzero(lengths) < 2:
            return cls()
        upper = np.asarray(np.linalg.qr(rooted[:, lengths > 0] / lengths[lengths > 0], mode="r"))
        upper = (upper * np.where(upper.diagonal() < 0, -1, 1)[:, None])[np.linalg.norm(upper, axis=1) > 1e-6]
        number = int(np.clip(_WORK // upper.size, _FEWEST, _DIRECTIONS)) // 256 * 256
        random, largest = np.random.default_rng(0), np.empty(number)
        for some in slices(number, 2**20 // upper.shape[1]):
            draws = random.standard_normal((some.stop - some.start, len(upper)))
            contrasts = draws @ upper
            largest[some] = (np.abs(contrasts) if sides == 2 else contrasts).max(axis=1) / np.linalg.norm(draws, axis=1)
        return cls(upper.shape[1], np.sort(largest).reshape(256, -1).mean(axis=1), len(upper), df, sides)

    def adjusted(self, p_values: Array) -> Array:
        """The chance that some contrast is as extreme as each one. It lies between its own and Bonferroni's."""
        if self.largest is None:
            return p_values
        own = np.clip(p_values / self.sides, 1e-300, 0.5)
        critical = -(ndtri(own) if np.isinf(self.df) else stdtrit(self.df, own))
        with np.errstate(over="ignore"):
            squares = (critical[..., None] / np.maximum(self.largest, 1e-9)) ** 2
        tails = chdtrc(self.rank, squares) if np.isinf(self.df) else fdtrc(self.rank, self.df, squares / self.rank)
        result: Array = np.clip(tails.mean(axis=-1), p_values, np.minimum(self.count * p_values, 1))
        return result

    def tail(self, tail: float) -> float:
        """What each interval may leave on a side, if all together are to leave `tail`."""
        if self.largest is None:
            return tail
        ends = np.array([[tail / self.count], [tail]])
        return float(roots(lambda own, _: self.adjusted(self.sides * own) - self.sides * tail, *ends)[0])


ALONE = Together()
