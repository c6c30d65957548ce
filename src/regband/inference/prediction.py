"""Intervals for the line and for actual values, and probabilities, row by row."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from regband.arrays import Array
from regband.covariance.base import Sampling
from regband.dependence import relation
from regband.errors import RegbandError, choose, switch
from regband.inference.confidence import Confidence
from regband.inference.original import IDENTITY, Scale, Smearing, scale_of, widened
from regband.inference.predictor import Encoded, Predictor
from regband.inference.regression import Regression
from regband.predictive import ADAPTIVE, ErrorKind
from regband.predictive.base import Distribution
from regband.results import Result

FORECAST = "Its prediction bounds are a forecast, which carries the last residuals forward."


def actual_bounds(distribution: Distribution, centre: Array, levels: Confidence, level: float) -> tuple[Array, Array]:
    if levels.side != "both":
        return levels.bounds(centre, distribution.quantile, levels.tail(level))
    low, high = distribution.bounds(levels.tail(level))
    return centre + low, centre + high


def actual(predictor: Predictor, rows: Encoded) -> Distribution:
    """The distribution of the rows' actual values about the line."""
    spec = predictor.estimate.design.spec
    future, time = predictor.errors.future(rows.cases), relation(spec).clock(spec)
    if future is not None:
        rows.notes.add(future & ~np.isnan(rows.centre), FORECAST)
    elif time and rows.cases.times is None:
        rows.notes.add(~np.isnan(rows.centre), f"Give {time.name} to forecast from the last residuals.")
    return predictor.errors.at(rows.cases)


@dataclass(frozen=True)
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

    @property
    def about_actual_values(self) -> bool:
        return self.interval in ("both", "prediction") or self.scale is not IDENTITY

    @cached_property
    def predictor(self) -> Predictor:
        return self.regression.predictor(self.kind if self.about_actual_values else None)

    def __call__(self, rows: Encoded) -> list[Result]:
        """One table for each level."""
        cases, scale = rows.cases, self.scale
        line: Sampling = cases.line
        smearing, unknown = None, np.isnan(rows.estimate)
        std_error = np.where(unknown, np.nan, line.std_error) if unknown.any() else line.std_error
        columns = {"estimate": rows.estimate, "std_error": std_error}
        if scale is not IDENTITY:
            smearing = Smearing.of(scale, self._averaged.errors, cases, rows.centre)
            local = cases.directions * (np.sqrt(smearing.excess) * cases.roots)
            line = widened(line.student, self._averaged, smearing.excess, local)
            columns = {
                "estimate": smearing.mean(),
                "median": scale.inverse(rows.estimate),
                "std_error": line.std_error * smearing.slope,
            }
        distribution = actual(self.predictor, rows) if self.interval in ("both", "prediction") else None

        def table(level: float) -> Result:
            bounds: dict[str, Array] = {}
            if self.interval in ("both", "confidence"):
                offset = self._band(line, level) if self.simultaneous else line.offset
                ends = self.levels.bounds(
                    np.zeros(len(cases)) if smearing else rows.estimate, offset, self.levels.tail(level)
                )
                bounds |= dict(zip(("conf_low", "conf_high"), map(smearing.mean, ends) if smearing else ends))
            if distribution is not None:
                low, high = actual_bounds(distribution, rows.centre, self.levels, level)
                bounds |= {"pred_low": scale.inverse(low), "pred_high": scale.inverse(high)}
            return rows.result(columns | bounds)

        return self.levels.each(table)

    @cached_property
    def _averaged(self) -> Predictor:
        return self.regression.predictor(ADAPTIVE) if self.kind.bounds_only else self.predictor

    def _band(self, line: Sampling, level: float) -> Callable[[float], Array]:
        half = self.predictor.covariance.band(line, level) * line.std_error
        return lambda probability: np.sign(probability - 0.5) * half
