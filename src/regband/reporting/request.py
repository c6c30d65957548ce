"""What a report is asked for."""

from typing import Any, NamedTuple

from regband.errors import RegbandError, listed, switch
from regband.inference.confidence import Confidence
from regband.inference.prediction import Prediction
from regband.inference.regression import Regression
from regband.predictive.scales import can_undo


class Request(NamedTuple):
    """The arguments of `Fit.report`."""

    new: Any
    keep: Any
    total: bool | None = None
    steps: int | None = None
    compare: str | None = None
    to: Any = None
    by: Any = None
    level: float = 0.95
    errors: str | None = None
    back_transform: bool | None = None
    title: str | None = None

    def checked(self) -> "Request":
        """With `keep` and `by` as lists."""
        keep, by = list(map(str, listed(self.keep))), listed(self.by)
        if keep and (self.new is None or self.steps is not None):
            raise RegbandError("keep= names the new rows, so it needs new= and has no use in a forecast.")
        if self.total is not None and switch("total", self.total) and self.new is None and self.steps is None:
            raise RegbandError("A total needs rows to sum. Give them with new= or ask for a forecast with steps=.")
        if self.compare is None and (self.to is not None or by):
            raise RegbandError("to= and by= belong to a comparison. Name its category with compare=.")
        if Confidence.of(self.level).listed:
            raise RegbandError("A report shows one level. Give a single number.")
        return self._replace(keep=keep, by=by)

    def question(self, regression: Regression) -> Prediction:
        """By default, in the original units of a log or root response."""
        undo = can_undo(regression.estimate.design.spec) if self.back_transform is None else self.back_transform
        return Prediction.of(regression, "both", Confidence.of(self.level), self.errors, undo, False)
