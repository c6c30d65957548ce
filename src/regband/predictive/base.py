"""What an error model provides: for some new rows, the distribution of actual values about the line."""

from abc import ABC, abstractmethod
from typing import Any, Protocol

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from regband.arrays import Array, roots
from regband.covariance.base import Sampling
from regband.frozen import frozen

_SCORES = np.linspace(-8, 8, 65)  # normal scores that span every probability that float64 can tell from 0 and 1
_HALVINGS = 12  # of that span, in a table of the law


@frozen
class Cases:
    """New rows, one in each column."""

    predictors: Array  # the shifted columns of the design, without the intercept
    directions: Array
    fitted: Array  # less the shift of the response and any offset
    centre: Array  # the line itself
    line: Sampling
    outside: Array  # of the data
    roots: Any = 1.0  # of the weights
    times: Array | None = None
    clusters: Array | None = None

    def __len__(self) -> int:
        return len(self.fitted)


class Distribution(ABC):
    """One distribution for each row."""

    @abstractmethod
    def quantile(self, probability: Any) -> Array:
        """At one probability, or at one for each row. It never decreases."""

    def bounds(self, tail: float) -> tuple[Array, Array]:
        """A two-sided interval that leaves `tail` on each side."""
        return self.quantile(tail), self.quantile(1 - tail)

    def at_most(self, values: Array) -> Array:
        """It differs from `below` where single values have a chance."""
        return self.below(values)

    def below(self, values: Array) -> Array:
        """The inverse of `quantile`."""
        passed = np.sum([self.quantile(_chance(score)) < values for score in _SCORES], axis=0)
        inside, scores = np.flatnonzero((passed > 0) & (passed < len(_SCORES))), np.zeros(len(passed))

        def miss(trials: Array, which: Array) -> Array:
            scores[inside[which]] = trials
            gap: Array = (self.quantile(_chance(scores)) - values)[inside[which]]
            return gap

        scores[inside] = roots(miss, _SCORES[passed[inside] - 1], _SCORES[passed[inside]], within=1e-9)
        return np.where(passed == 0, 0, np.where(passed == len(_SCORES), 1, _chance(scores)))


def _chance(score: Any) -> Any:
    return np.clip(ndtr(score), 1e-16, 1 - 1e-16)


class ErrorModel(ABC):
    df: float

    @property
    def block_rows(self) -> int:
        """How many rows to ask for at a time."""
        return 32_000

    @abstractmethod
    def at(self, cases: Cases, line_variance: Array) -> Distribution:
        """Of the offsets from the line, each times `precision`."""

    def precision(self, cases: Cases) -> Any:
        """What makes the errors of rows with different weights alike."""
        return cases.roots

    def offsets(self, cases: Cases, line_variance: Array) -> Distribution:
        if not isinstance(precision := self.precision(cases), np.ndarray):
            return self.at(cases, line_variance)
        return Placed(self.at(cases, line_variance * precision**2), 0.0, 1 / precision)

    def alone(self, cases: Cases) -> Distribution:
        """Of the offsets if the line were known."""
        return self.offsets(cases, np.zeros(len(cases)))

    def actual(self, cases: Cases, smooth: bool = False) -> Distribution:
        """Of the values themselves. With `smooth`, its quantiles have no steps."""
        return Placed(self.offsets(cases, self.line_variance(cases.line)), cases.centre)

    def line_variance(self, line: Sampling) -> Array:
        """The variance that, with this model's df, gives the line the 95% interval that its own df gives it."""
        result: Array = (line.student.offset(0.975) / stdtrit(self.df, 0.975)) ** 2
        return result

    def nodes(self) -> tuple[Array, Array]:
        """Probabilities and weights for averages over the errors.

        Quantiles are as wide as Student's t because the scale is uncertain. Reading them at the t-probability of a
        normal score takes that out. They stop about where the data does, since g(e) can magnify a guessed tail.
        """
        scores = np.linspace(-4, 4, 41)
        weights, reach = np.exp(-(scores**2) / 2), max(-ndtri(0.5 / min(self.df + 2, 20_000)), 2.8)
        return stdtr(self.df, np.clip(scores, -reach, reach)), weights / weights.sum()


class Law(Protocol):
    """Standardised errors about their median."""

    @property
    def df(self) -> float: ...

    def quantile(self, probability: Array, student: Array) -> Array:
        """`student` is the t quantile at the same probability."""


@frozen
class WithLine(Distribution):
    """centre ± √((width·q)² + line_variance·t²), which adds the line's error exactly where both are normal."""

    law: Law
    centre: Any
    widths: Any  # below and above the centre
    line_variance: Array

    def quantile(self, probability: Any) -> Array:
        p = np.asarray(probability, dtype=float)
        student = np.copysign(stdtrit(self.law.df, np.minimum(p, 1 - p)), p - 0.5)
        width = np.where(p < 0.5, *self.widths) if p.ndim else self.widths[int(p >= 0.5)]
        scatter = width * self.law.quantile(p, student)
        result: Array = self.centre + np.sign(p - 0.5) * np.sqrt(scatter**2 + self.line_variance * student**2)
        return result

    def below(self, values: Array) -> Array:
        """All rows share q(p) and t(p), so those are tabulated, and each row finds its place by bisection."""
        scores, squares = self._table
        gaps = values - self.centre
        scatter, line = np.where(gaps < 0, *self.widths) ** 2, self.line_variance

        def height(places: Array) -> Array:
            return np.asarray(scatter * squares[0].take(places) + line * squares[1].take(places))

        target, places = gaps * np.abs(gaps), np.zeros(len(gaps), np.intp)
        for step in 2 ** np.arange(_HALVINGS)[::-1]:
            places += step * (height(places + step) < target)
        low, high = (np.sqrt(np.abs(height(places + i))) * np.sign(scores.take(places + i)) for i in (0, 1))
        start, cell = scores.take(places), scores[1] - scores[0]
        with np.errstate(all="ignore"):  # interpolate, and mend that by one step along the same chord
            share = np.nan_to_num((gaps - low) / (high - low)).clip(0, 1)
            miss = values - self.quantile(_chance(start + share * cell))
            share = np.nan_to_num(share + miss / (high - low)).clip(0, 1)
        return np.where((places == 0) & (share == 0), 0, ndtr(start + share * cell))

    @property
    def _table(self) -> tuple[Array, Array]:
        """Normal scores, and the signed squares of q and t at each."""
        scores = np.linspace(_SCORES[0], _SCORES[-1], 2**_HALVINGS + 1)
        lower = stdtrit(self.law.df, ndtr(scores[: len(scores) // 2]))
        student = np.r_[lower, 0, -lower[::-1]]
        return scores, np.sign(scores) * np.array([self.law.quantile(_chance(scores), student), student]) ** 2


@frozen
class Placed(Distribution):
    """centre + scale·inner."""

    inner: Distribution
    centre: Any
    scale: Any = None

    def _placed(self, values: Array) -> Array:
        result: Array = self.centre + (values if self.scale is None else values * self.scale)
        return result

    def quantile(self, probability: Any) -> Array:
        return self._placed(self.inner.quantile(probability))

    def bounds(self, tail: float) -> tuple[Array, Array]:
        low, high = self.inner.bounds(tail)
        return self._placed(low), self._placed(high)

    def below(self, values: Array) -> Array:
        return self.inner.below((values - self.centre) / (1 if self.scale is None else self.scale))
