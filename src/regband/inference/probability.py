"""The chance that an actual value lies above or below a threshold, or between two."""

from typing import Any

import numpy as np

from regband.arrays import Array
from regband.errors import RegbandError, quote
from regband.frozen import frozen
from regband.inference.linked import prospect
from regband.inference.new import NewRows
from regband.inference.outlook import Outlook, Prospect
from regband.inference.predictor import Encoded, Predictor
from regband.inference.regression import Regression
from regband.inference.totals import summed
from regband.predictive.scales import IDENTITY, scale_of, undoing
from regband.results import Notes, Result

_SHARE = "The threshold is a share, from 0 to 1. For a number of events, divide it by the trials."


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


@frozen
class Chance:
    prospect: Prospect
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
        return cls(prospect(regression, regression.kind(errors), scale, actual=True), above, below)

    @property
    def predictor(self) -> Predictor:
        return self.prospect.predictor

    def _table(self, outlook: Outlook, blank: Array, notes: Notes, single: bool = False) -> Result:
        """Both thresholds are strict, which matters where values are tied."""
        assert outlook.actual is not None
        spec, (least, most) = self.predictor.estimate.design.spec, self.predictor.extent.responses
        if single and self.prospect.scale is IDENTITY and (scale := undoing(spec)):
            far = any(
                each is not None and not 2 * least - most < each < 2 * most - least for each in (self.above, self.below)
            )
            notes.add(
                far, f"The threshold is taken as {spec.response.name}. If it is {scale.name}, use back_transform=True."
            )
        if single and spec.family and spec.family.most == 1:
            notes.add(any(each is not None and each > 1 for each in (self.above, self.below)), _SHARE)
        upper = 1 if self.below is None else outlook.actual.below(np.full(len(blank), self.below))
        lower = 0 if self.above is None else outlook.actual.at_most(np.full(len(blank), self.above))
        return Result({"probability": np.maximum(upper - lower, 0) + blank, "note": notes})

    def __call__(self, rows: Encoded) -> list[Result]:
        rows = self.prospect.screened(rows)
        return [self._table(self.prospect.outlook(rows), 0 * rows.centre, rows.notes, single=True)]

    def of_total(self, new: NewRows) -> Result:
        return self._table(*summed(self.prospect, new))
