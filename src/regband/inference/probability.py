"""The chance that an actual value lies above or below a threshold, or between two."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from regband.arrays import Array
from regband.errors import RegbandError, quote
from regband.inference.new import NewRows
from regband.inference.original import Scale, scale_of, to_line
from regband.inference.prediction import actual
from regband.inference.predictor import Encoded, Predictor
from regband.inference.regression import Regression
from regband.inference.totals import Total
from regband.predictive.base import Distribution
from regband.results import Result


def numbers(argument: str, values: Any) -> Array:
    try:
        if isinstance(values, str | bool):
            raise TypeError
        array = np.asarray(values, dtype=float)
    except (TypeError, ValueError):
        raise RegbandError(f"{argument} must be a number or a regular list of numbers, not {quote(values)}.") from None
    if not array.size or not np.isfinite(array).all():
        raise RegbandError(f"{argument} must hold finite numbers, and at least one.")
    return array


@dataclass(frozen=True)
class Chance:
    predictor: Predictor
    scale: Scale
    above: Array | None
    below: Array | None

    @classmethod
    def of(cls, regression: Regression, errors: str | None, back_transform: object, above: Any, below: Any) -> "Chance":
        if above is None and below is None:
            raise RegbandError("Give a threshold as above= or below=, or both for the chance of lying between them.")
        above, below = (
            None if value is None else numbers(name, value) for name, value in (("above", above), ("below", below))
        )
        if any(value is not None and value.ndim for value in (above, below)):
            raise RegbandError("above and below each take one number.")
        if above is not None and below is not None and not above < below:
            raise RegbandError(
                f"Nothing is above {above:g} and below {below:g}. For the chance between them, swap the two."
            )
        scale = scale_of(regression.estimate.design.spec, back_transform)
        return cls(regression.predictor(regression.kind(errors)), scale, above, below)

    def _within(self, distribution: Distribution, centre: Array, above: Array | None, below: Array | None) -> Array:
        known = np.nan_to_num(centre)
        upper = 1 if below is None else distribution.below(below - known)
        result: Array = upper - (0 if above is None else distribution.below(above - known)) + 0 * centre
        return result

    def __call__(self, rows: Encoded) -> list[Result]:
        limits = (None if value is None else to_line(self.scale, value) for value in (self.above, self.below))
        return [rows.result({"probability": self._within(actual(self.predictor, rows), rows.centre, *limits)})]

    def of_total(self, new: NewRows) -> Result:
        rows = new.whole(self.predictor)
        if len(rows.cases) == 1:
            return self(rows)[0]
        total = Total(self.predictor, self.scale, rows)
        centre = 0 * total.rows.centre.sum(keepdims=True)
        return Result(
            {"probability": self._within(total.distribution, centre, self.above, self.below), "note": total.notes}
        )
