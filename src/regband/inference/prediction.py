"""Intervals for the average and for actual values, row by row."""

from collections.abc import Iterator

import numpy as np

from regband.arrays import Array
from regband.errors import RegbandError, choose, switch
from regband.frozen import frozen, lazy
from regband.inference.confidence import Confidence
from regband.inference.linked import prospect
from regband.inference.outlook import Outlook, Prospect
from regband.inference.predictor import Encoded, Predictor
from regband.inference.regression import Regression
from regband.predictive import ErrorKind
from regband.predictive.scales import IDENTITY, Scale, scale_of
from regband.results import Notes, Result

_MISSES = "The line misses the data here, and most cases lie {} it. Go by the bounds for actual values."
_IMPOSSIBLE = "No average can have this estimate, so its interval is kept in range and widened. Try a family=."
_WILD = "The average rests on rare, very large values. For a typical one, go by the median."
_LOOSE = "Rare large cases could raise the average, so it is less certain upward than a single case is."
_PULLED = "A few cases pull the average past the bounds that hold most of them."


@frozen
class Prediction:
    """A question about new rows, checked, and ready to answer block after block."""

    regression: Regression
    interval: str
    levels: Confidence
    kind: ErrorKind
    scale: Scale
    simultaneous: bool

    @classmethod
    def of(
        cls,
        regression: Regression,
        interval: object,
        levels: Confidence,
        errors: str | None,
        back_transform: object,
        simultaneous: object,
    ) -> "Prediction":
        interval = choose("interval", interval, ("both", "confidence", "prediction", "none"))
        if switch("simultaneous", simultaneous) and (levels.side != "both" or interval in ("prediction", "none")):
            raise RegbandError("simultaneous=True is a two-sided band for the line. Leave out side and interval.")
        scale = scale_of(regression.estimate.design.spec, back_transform)
        return cls(regression, interval, levels, regression.kind(errors), scale, bool(simultaneous))

    @classmethod
    def for_forecasts(
        cls, regression: Regression, interval: object, levels: Confidence, back_transform: object
    ) -> "Prediction":
        """Forecasts have errors of their own, so they take the error model that costs nothing to learn."""
        return cls.of(regression, interval, levels, regression.usual_kinds[1].name, back_transform, False)

    @property
    def back_transform(self) -> bool:
        return self.scale is not IDENTITY

    @property
    def about_actual_values(self) -> bool:
        return self.interval in ("both", "prediction") or self.back_transform

    @lazy
    def prospect(self) -> Prospect:
        return prospect(self.regression, self.kind, self.scale, self.about_actual_values)

    @property
    def predictor(self) -> Predictor:
        return self.prospect.predictor

    def __call__(self, rows: Encoded) -> list[Result]:
        """One table for each level."""
        rows = self.prospect.screened(rows)
        outlook = self.prospect.outlook(rows, band=self.simultaneous)
        return self.tables(outlook, 0 * rows.centre, rows.notes, median=self.about_actual_values)

    def of_forecasts(self, rows: Encoded) -> list[Result]:
        """The same, for rows that were asked for as forecasts and so need not be told."""
        outlook = self.prospect.outlook(rows, announce=False)
        return self.tables(outlook, 0 * rows.centre, rows.notes, median=self.about_actual_values)

    def tables(self, outlook: Outlook, blank: Array, notes: Notes, median: bool) -> list[Result]:
        """`blank` is NaN where nothing can be said of the actual value, and 0 elsewhere."""
        actual, levels, columns = outlook.actual, self.levels, {"estimate": outlook.estimate}
        if median and actual is not None:
            columns["median"] = actual.quantile(0.5) + blank
        columns["std_error"] = outlook.std_error

        def table(level: float) -> Result:
            bounds: dict[str, Array] = {}
            tail = levels.tail(level)
            if self.interval in ("both", "confidence"):
                bounds["conf_low"], bounds["conf_high"] = levels.between(outlook.expected, tail)
            if self.interval in ("both", "prediction") and actual is not None:
                low, high = actual.bounds(tail) if levels.side == "both" else levels.between(actual.quantile, tail)
                bounds["pred_low"], bounds["pred_high"] = low + blank, high + blank
            own = notes.copy()  # each level has its own
            for rows, text in self._oddities(columns | bounds, tail):
                own.add(rows, text)
            return Result(columns | bounds | {"note": own})

        return levels.each(table)

    def _oddities(self, table: dict[str, Array], tail: float) -> Iterator[tuple[Array, str]]:
        """Rows whose numbers would seem to contradict one another, and why they do not."""
        estimate = table["estimate"]
        if "pred_low" in table:
            low, high = table["pred_low"], table["pred_high"]
            if not self.regression.estimate.likelihood and (apart := (estimate < low) | (estimate > high)).any():
                apart &= ~np.isclose(estimate, low, rtol=1e-9, atol=0)
                pulled = (tail > 0.05) | ((low == high) & (estimate > 0) & (estimate < 1))
                yield apart & pulled, _PULLED
                yield apart & ~pulled & (estimate < low), _MISSES.format("above")
                yield apart & ~pulled & (estimate > high), _MISSES.format("below")
            if self.back_transform:
                yield (estimate > 5 * np.abs(table.get("median", high))) & (high > estimate) & (low > 0), _WILD
                yield table.get("conf_high", high) > high, _LOOSE
        if "conf_low" in table:
            low, high = table["conf_low"], table["conf_high"]
            if (apart := (estimate < low) | (estimate > high)).any():
                yield apart & ((low <= 0) | (high == 1)), _IMPOSSIBLE
