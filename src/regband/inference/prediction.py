"""Intervals for the line and for actual values, and probabilities, row by row."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import fdtri

from regband.arrays import Array
from regband.covariance.base import Adjusted, Sampling, Student
from regband.errors import RegbandError, choose, switch
from regband.inference.analysis import Analysis
from regband.inference.levels import Levels
from regband.inference.original import IDENTITY, Scale, Smearing, scale_of, widened
from regband.inference.results import Result
from regband.inference.rows import Rows
from regband.predictive.base import Distribution
from regband.predictive.dependence import Predictive

FORECAST = "Its prediction bounds are a forecast, which carries the last residuals forward."


def actual_bounds(distribution: Distribution, centre: Array, levels: Levels, level: float) -> tuple[Array, Array]:
    if levels.side != "both":
        return levels.bounds(centre, distribution.quantile, levels.tail(level))
    low, high = distribution.bounds(levels.tail(level))
    return centre + low, centre + high


def actual(predictive: Predictive, rows: Rows) -> Distribution:
    """The distribution of the rows' actual values about the line."""
    future, time = predictive.future(rows.cases), predictive.regression.design.spec.time
    if future is not None:
        rows.notes.add(future & ~np.isnan(rows.centre), FORECAST)
    elif time and rows.cases.times is None and not predictive.regression.design.spec.cluster:
        rows.notes.add(~np.isnan(rows.centre), f"Give {time.name} to forecast from the last residuals.")
    return predictive.at(rows.cases)


@dataclass(frozen=True)
class Prediction:
    """A question about new rows, checked, and ready to answer block after block."""

    analysis: Analysis
    interval: str
    levels: Levels
    predictive: Predictive
    scale: Scale
    simultaneous: bool

    @classmethod
    def of(
        cls,
        analysis: Analysis,
        interval: object,
        levels: Levels,
        errors: str | None,
        back_transform: object,
        simultaneous: object,
    ) -> "Prediction":
        interval = choose("interval", interval, ("both", "confidence", "prediction", "none"))
        if switch("simultaneous", simultaneous) and (levels.side != "both" or interval in ("prediction", "none")):
            raise RegbandError("simultaneous=True is a two-sided band for the line. Leave out side and interval.")
        scale = scale_of(analysis.regression.design.spec, back_transform)
        return cls(analysis, interval, levels, analysis.predictive(errors), scale, bool(simultaneous))

    @property
    def about_actual_values(self) -> bool:
        return self.interval in ("both", "prediction") or self.scale is not IDENTITY

    def __call__(self, rows: Rows) -> list[Result]:
        """One table for each level."""
        cases, scale = rows.cases, self.scale
        line: Sampling = cases.line
        smearing, unknown = None, np.isnan(rows.estimate)
        std_error = np.where(unknown, np.nan, line.std_error) if unknown.any() else line.std_error
        columns = {"estimate": rows.estimate, "std_error": std_error}
        if scale is not IDENTITY:
            smearing = Smearing.of(scale, self._smearing_errors, cases, rows.centre)
            local = cases.directions * (np.sqrt(smearing.excess) * cases.roots)
            line = widened(line.student, self._smearing_errors, smearing.excess, local)
            columns = {
                "estimate": smearing.mean(),
                "median": scale.inverse(rows.estimate),
                "std_error": line.std_error * smearing.slope,
            }
        distribution = actual(self.predictive, rows) if self.interval in ("both", "prediction") else None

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

    @property
    def _smearing_errors(self) -> Predictive:
        """Jackknife+ gives bounds but no distribution to average over."""
        return self.analysis.predictive("adaptive") if self.predictive.name == "conformal" else self.predictive

    @cached_property
    def _whole(self) -> Any:
        return self.analysis.covariance.joint(np.eye(self.analysis.regression.solution.rank))

    def _band(self, line: Sampling, level: float) -> Callable[[float], Array]:
        """Working and Hotelling's band, √(k·F) standard errors wide. A row with few df of its own gets their F."""
        rank = self.analysis.regression.solution.rank
        critical = np.sqrt(rank * self._whole.quantile(level))
        if isinstance(self.analysis.covariance, Adjusted) and isinstance(line, Student):
            grid = np.linspace(1e-9, 1, 400)
            own = np.exp(np.interp(1 / line.df, grid, np.log(rank * fdtri(rank, 1 / grid, level)) / 2))
            critical = np.maximum(critical, own / np.sqrt(line.bias))
        return lambda probability: np.sign(probability - 0.5) * critical * line.std_error
