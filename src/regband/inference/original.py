"""Back to the units of the response, where the formula takes its logarithm or root.

Undoing the transformation gives the median. The mean is the average of g(ŷ + e) over the errors (Duan's smearing,
1983), here over the error model's distribution at each row, so that it can follow a changing spread.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from regband.arrays import Array, column_dots
from regband.covariance.base import Student
from regband.errors import RegbandError, quote, switch
from regband.fitting.subsample import SAMPLE_ROWS
from regband.formula.specification import Specification
from regband.inference.predictor import Predictor
from regband.predictive.base import Cases
from regband.predictive.scatter import NewErrors, Scatter


class Scale(NamedTuple):
    forward: Callable[[Any], Any]
    inverse: Callable[[Any], Any]
    slope: Callable[[Any], Any]  # of the inverse
    floor: float | None = None  # the least value in the original units


def _logarithm(base: float, shift: float = 0.0) -> Scale:
    rate = np.log(base)

    def power(values: Any) -> Any:
        with np.errstate(over="ignore"):
            return np.exp(rate * values)

    return Scale(lambda y: np.log(y + shift) / rate, lambda z: power(z) - shift, lambda z: rate * power(z), -shift)


IDENTITY = Scale(np.asarray, np.asarray, np.ones_like)
_SCALES = {
    "log": _logarithm(np.e), "log2": _logarithm(2), "log10": _logarithm(10), "log1p": _logarithm(np.e, 1),
    "sqrt": Scale(np.sqrt, lambda z: np.maximum(z, 0) ** 2, lambda z: 2 * np.maximum(z, 0), 0.0),
}  # fmt: skip


def can_undo(spec: Specification) -> bool:
    return spec.response.node.kind == "call" and spec.response.node.value in _SCALES


def scale_of(spec: Specification, back_transform: object) -> Scale:
    if switch("back_transform", back_transform) and not can_undo(spec):
        raise RegbandError(
            f"back_transform undoes log, log2, log10, log1p or sqrt, and the response {quote(spec.response.name)} "
            "is none of these. Leave it out."
        )
    return _SCALES[spec.response.node.value] if back_transform else IDENTITY


def to_line(scale: Scale, values: Array) -> Array:
    """Values in the original units on the scale of the formula. What is below the floor is below every row."""
    if scale.floor is None:
        return values
    with np.errstate(all="ignore"):
        return np.where(values < scale.floor, -np.inf, scale.forward(values))


@dataclass(frozen=True)
class Smearing:
    scale: Scale
    line: Array
    scatter: Scatter

    @classmethod
    def of(cls, scale: Scale, predictive: NewErrors, cases: Cases, line: Array) -> "Smearing":
        return cls(scale, line, predictive.scatter(cases))

    def outcomes(self, offset: Any = 0.0) -> Array:
        result: Array = self.scale.inverse(self.line + offset + self.scatter.points)
        return result

    def mean(self, offset: Any = 0.0) -> Array:
        """The mean if the line were higher by this much."""
        return self.scatter.weights @ self.outcomes(offset)

    @cached_property
    def slope(self) -> Array:
        result: Array = np.maximum(self.scatter.weights @ self.scale.slope(self.line + self.scatter.points), 1e-300)
        return result

    @cached_property
    def excess(self) -> Array:
        """The variance that one row adds by not knowing the errors' distribution, on the scale of the line."""
        points, weights, _ = self.scatter
        with np.errstate(all="ignore"):
            relative = (self.outcomes() - self.mean()) / self.slope
            result: Array = np.nan_to_num(
                np.maximum(weights @ (relative**2 - points**2), weights @ (relative - points) ** 2)
            )
            return result


def widened(line: Student, predictor: Predictor, whole: Array, local: Array) -> Student:
    """Add the uncertainty of the smearing to that of the line.

    A single spread is learnt from all rows (`whole` is the excess). A flexible one is learnt about as locally as the
    line (`local` holds the directions, each times the root of its excess), and costs more as more rows let its
    curves bend; that multiple is set by simulation. On large data, the errors are learnt from a sample.
    """
    model = predictor.errors.model
    extra = whole / model.df
    if model.flexible:
        extra = (1 + 4 * model.df / (model.df + 1_000)) * np.maximum(extra, column_dots(local, local))
    if not predictor.errors.kind.normal:
        extra = extra * max(predictor.estimate.nobs / SAMPLE_ROWS, 1)
    own = line.std_error**2 / line.bias
    share = np.divide(extra, own + extra, out=np.zeros_like(own), where=extra > 0)
    return Student(np.sqrt(own + extra), 1 / (share / model.df + (1 - share) / line.df))
