"""The average response at some rows, in the units asked for, and how uncertain it and its sums are."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from regband.arrays import Array, column_dots, quadratic
from regband.covariance.base import Sampling, Student
from regband.fitting.subsample import SAMPLE_ROWS
from regband.frozen import frozen, lazy
from regband.inference.predictor import Encoded, Predictor
from regband.predictive.adaptive import Adaptive
from regband.predictive.mean import Guess, LearntMean
from regband.predictive.scales import IDENTITY, Scale

_SURE = 2.5  # past this logarithm of a factor, the error says only that little is known, and a bound grows linearly
_LEAN = 0.4  # chosen on the lognormal designs of benchmarks/simulate.py predictions


@frozen
class Averages(ABC):
    """Intervals are made on a scale where the error is about symmetric, and `at` takes them to the units."""

    predictor: Predictor
    scale: Scale
    rows: Encoded

    @abstractmethod
    def at(self, offset: Any = 0.0) -> Array:
        """The averages if they were off by this much on that scale."""

    @property
    @abstractmethod
    def slope(self) -> Any: ...

    @property
    @abstractmethod
    def sampling(self) -> Sampling:
        """Of each row, on that scale."""

    @abstractmethod
    def summed(self) -> Sampling:
        """Of their sum, in the units."""

    def _line_of(self, multiples: Array) -> Sampling:
        return self.predictor.summed(self.rows, np.nan_to_num(multiples)[:, None])


class OnLine(Averages):
    slope = 1.0

    def at(self, offset: Any = 0.0) -> Array:
        result: Array = self.rows.estimate + offset
        return result

    @property
    def sampling(self) -> Sampling:
        return self.rows.cases.line

    def summed(self) -> Sampling:
        return self._line_of(np.ones(len(self.rows.cases)))


def _plus(line: Student, own: Array, extra: Array, df: Any) -> Student:
    """The line's variance, now `own`, and one more. Both come from the same residuals, so 1/df averages."""
    share = np.divide(extra, own + extra, out=np.zeros_like(own), where=extra > 0)
    return Student(np.sqrt(own + extra), 1 / (share / df + (1 - share) / line.df))


class Smeared(Averages):
    """Over normal errors, which for a logarithm gives exp(ŷ + s²/2)."""

    @lazy
    def _errors(self) -> tuple[Array, Array]:
        points, weights, _ = self.predictor.errors.scatter(self.rows.cases)
        return points, weights

    def at(self, offset: Any = 0.0) -> Array:
        points, weights = self._errors
        result: Array = weights @ self.scale.inverse(self.rows.centre + offset + points)
        return result

    @lazy
    def slope(self) -> Array:
        points, weights = self._errors
        result: Array = np.maximum(weights @ self.scale.slope(self.rows.centre + points), 1e-300)
        return result

    @lazy
    def _excess(self) -> Array:
        """The variance that comes of not knowing the errors' distribution, on the scale of the line."""
        points, weights = self._errors
        values = points + self.rows.centre * (not self.scale.logarithm)  # under a logarithm, all rows are alike
        with np.errstate(all="ignore"):
            outcomes = self.scale.inverse(values)
            relative = (outcomes - weights @ outcomes) / np.maximum(weights @ self.scale.slope(values), 1e-300)
            excess = np.maximum(weights @ (relative**2 - points**2), weights @ (relative - points) ** 2)
        result: Array = np.nan_to_num(excess) / self.predictor.errors.model.df
        return result

    def _widened(self, line: Student, extra: Array) -> Student:
        return _plus(line, line.std_error**2 / line.bias, extra, self.predictor.errors.model.df)

    @lazy
    def sampling(self) -> Student:
        return self._widened(self.rows.cases.line.student, self._excess)

    def summed(self) -> Student:
        extra = np.nansum(self.slope * np.sqrt(self._excess), keepdims=True) ** 2
        return self._widened(self._line_of(self.slope).student, extra)


@frozen
class Multiplied(Averages):
    """By predictive/mean.py. Intervals are made for the logarithm of the height above the floor."""

    model: Adaptive
    mean: LearntMean

    @lazy
    def _guesses(self) -> list[Guess]:
        return self.model.guesses(self.scale, self.rows.cases, [1, 1.01])

    @lazy
    def _guess(self) -> tuple[Array, Array, Array]:
        """The first guess, the slope of its logarithm, and that of the same in the log of the spread."""
        guess, wider = self._guesses
        height = self.mean.reach.held(self.scale, guess.height, self.rows.cases.centre)
        return height, guess.slope, np.nan_to_num(100 * (wider.height / guess.height - 1))

    @lazy
    def _hats(self) -> Array:
        return self.mean.hats(self.rows.cases.centre)

    @lazy
    def slope(self) -> Array:
        result: Array = self._guess[0] * np.exp(self.mean.multiples @ self._hats) + 0 * self.rows.centre
        return result

    @property
    def variances(self) -> Array:
        """Of the actual values."""
        variation, guess = self.mean.variation @ self._hats, self._guesses[0]
        if self.model.above is not None:  # the chance of the pile tells the rows apart better than the line does
            variation = np.maximum(variation, (guess.slope * guess.spread) ** 2)
        result: Array = self.slope**2 * variation
        return result

    def at(self, offset: Any = 0.0) -> Array:
        """A sample that lacks the largest values understates both the mean and its error, so bounds lean upward."""
        leaning = offset + _LEAN * offset * np.tanh(offset)
        if self.model.above is not None:  # but a chance of lying above the pile is as easily overstated
            leaning = np.where(offset < 0, offset, leaning)
        if not self.scale.logarithm:  # the error of a root can raise the mean only by a square
            leaning = np.minimum(leaning, 0) + 2 * np.log1p(np.maximum(leaning, 0) / 2)
        leaning = np.minimum(leaning, _SURE) + np.log1p(np.maximum(leaning - _SURE, 0))
        with np.errstate(over="ignore"):
            result: Array = self.slope * np.exp(leaning) + self.scale.floor
        return result

    @lazy
    def sampling(self) -> Student:
        line, (_, slope, bend) = self.rows.cases.line.student, self._guess
        scaled = Student(line.std_error * slope, line.df, line.bias)
        return self._error(scaled, self.rows.cases.directions * slope, self._hats, bend / np.maximum(slope, 1e-300))

    def summed(self) -> Student:
        heights, (_, slope, bend) = np.nan_to_num(self.slope), self._guess
        multiples = heights * slope
        directions, hats = (self.rows.cases.directions @ multiples)[:, None], (self._hats @ heights)[:, None]
        return self._error(
            self._line_of(multiples).student, directions, hats, heights @ bend / max(multiples.sum(), 1e-300)
        )

    def _error(self, line: Student, directions: Array, hats: Array, bend: Any) -> Student:
        """The multiples' own error, and what they leave of the errors of the line and of the spread's curve."""
        matrix, left = self.predictor.covariance.matrix, directions - self.mean.mended.T @ hats
        own = np.maximum(line.std_error**2 - quadratic(matrix, directions), 0) + np.maximum(quadratic(matrix, left), 0)
        estimate = self.predictor.estimate
        rows_per_weight = estimate.total_weight / estimate.nobs * max(estimate.nobs / SAMPLE_ROWS, 1)
        extra = self.mean.variance(hats) + bend**2 * column_dots(left, left) * rows_per_weight
        df = np.maximum(hats.sum(axis=0), 1e-300) / np.maximum((1 / self.mean.df) @ hats, 1e-300)
        return _plus(line, own / line.bias, extra, df)


def averages(predictor: Predictor, scale: Scale, rows: Encoded) -> Averages:
    """In the original units, the predictor's errors are adaptive or normal."""
    if scale is IDENTITY:
        return OnLine(predictor, scale, rows)
    model = predictor.errors.model
    if isinstance(model, Adaptive) and model.mean is not None:
        return Multiplied(predictor, scale, rows, model, model.mean)
    return Smeared(predictor, scale, rows)
