"""Tolerance limits: with confidence `level`, they hold at least the share `content` of cases like a given row."""

import math
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import special

from regband.arrays import Array, column_dots, roots
from regband.dependence import Independent, relation
from regband.errors import RegbandError, percent, quote
from regband.frozen import frozen
from regband.inference.confidence import Confidence, share
from regband.inference.outlook import Prospect
from regband.inference.predictor import Encoded, Predictor
from regband.inference.regression import Regression
from regband.predictive.base import Placed
from regband.predictive.scales import Scale, scale_of
from regband.results import Result

# For learnt limits, set by simulation: the rows needed, as a multiple of those for one bound by order statistics;
# the curves' bias, as a leverage; the margin, in widths for each unit of error; and the leverage that is too remote.
_ROWS, _BIAS, _MARGIN, _REMOTE = 4, 1 / 500, 0.4, 0.1
_GRID = np.sinh(np.linspace(0, 1, 161) ** 2 * 12)  # the line's standard error over σ, for long lists of rows


@frozen
class Tolerance:
    prospect: Prospect
    content: float
    levels: Confidence

    @property
    def predictor(self) -> Predictor:
        return self.prospect.predictor

    @property
    def scale(self) -> Scale:
        return self.prospect.scale

    @classmethod
    def of(
        cls, regression: Regression, errors: str | None, back_transform: object, content: object, levels: Confidence
    ) -> "Tolerance":
        regression.require_least_squares("A tolerance limit", "For the range of a single case, use predict.")
        scale = scale_of(regression.estimate.design.spec, back_transform)
        kind, content = regression.kind(errors), share("content", content)
        if relation(regression.estimate.design.spec) is not Independent:
            raise RegbandError("Tolerance limits need independent rows, so they are not given with cluster= or time=.")
        if not (kind.adapts or kind.normal):
            raise RegbandError(f"Tolerance limits take errors='adaptive' or 'normal', not {quote(kind.name)}.")
        return cls(Prospect(regression, kind, scale, actual=True), content, levels)

    def __call__(self, rows: Encoded) -> list[Result]:
        rows = self.prospect.screened(rows)
        estimate = replace(self.prospect, actual=False).outlook(rows).estimate

        def table(level: float) -> Result:
            low, high = (self._learnt if self.predictor.errors.kind.adapts else self._normal)(rows, level)
            low, high = self.levels.bounds(rows.centre, lambda p: low if p < 0.5 else high, 0.25)
            bounds = {"tol_low": self.scale.inverse(low), "tol_high": self.scale.inverse(high)}
            if self.predictor.errors.kind.adapts and (limits := self.prospect.limits(rows)):
                bounds = {name: np.where(np.isinf(each), each, each.clip(*limits)) for name, each in bounds.items()}
            return rows.result({"estimate": estimate, **bounds})

        return self.levels.each(table)

    def _normal(self, rows: Encoded, level: float) -> tuple[Array, Array]:
        solution, line = self.predictor.estimate, rows.cases.line.student
        sigma = np.sqrt(solution.variance) / rows.cases.roots
        ratio = line.offset(0.975) / special.stdtrit(solution.df_resid, 0.975) / np.where(sigma > 0, sigma, 1)
        settings = solution.df_resid, self.content, level, self.levels.side == "both"
        if len(ratio) <= len(_GRID):
            factor = normal_factor(ratio, *settings)
        else:
            factor = _interpolated(*settings)(np.arcsinh(ratio)) * (1 + ratio)
        return -factor * sigma, factor * sigma

    def _learnt(self, rows: Encoded, level: float) -> tuple[Array, Array]:
        """A prediction interval, widened for the error of the learnt curves. Its confidence is measured, not proved.

        The curves draw on about 1/leverage rows at each point. The level is raised as for the share of that many
        rows, and both limits move out as for a quantile of them.
        """
        model, cases, z = self.predictor.errors.model, rows.cases, special.ndtri(level)
        fewest = math.ceil(_ROWS * np.log(1 - level) / np.log(self.content))
        if model.df < fewest:
            raise RegbandError(
                f"Learning limits that hold {percent(self.content)} with {percent(level)} confidence takes at least "
                f"{fewest + self.predictor.estimate.rank:,} rows. "
                "If the errors are normal with constant spread, pass errors='normal'."
            )
        length = column_dots(cases.directions, cases.directions)
        leverage = (length + rows.absorbed_leverage) * cases.roots**2
        error, miss = z * np.sqrt(leverage + _BIAS), 1 - self.content
        tail = miss * np.exp(-error * np.sqrt(self.content / miss)) / (2 if self.levels.side == "both" else 1)
        remote = (leverage > _REMOTE) | self.predictor.extent.beyond(length)
        rows.notes.add(remote & ~np.isnan(rows.centre), "Too few rows are like this one to learn limits for it.")
        distribution = Placed(model.actual(cases), -cases.centre)
        low, high = distribution.quantile(np.maximum(tail, 1e-12)), distribution.quantile(1 - np.maximum(tail, 1e-12))
        margin = np.where(remote, np.nan, _MARGIN * error * (high - low))
        return low - margin, high + margin


def normal_factor(ratio: Array, df: float, content: float, level: float, two_sided: bool) -> Array:
    """The exact multiple of s, where the line's standard error is ratio·σ.

    The limits suffice if k·s exceeds the distance that a normal curve needs when they are off centre by the line's
    error. The multiple k makes the chance of that `level`.
    """
    if not two_sided:
        ratio = np.maximum(ratio, 2e-4)  # below that the noncentral t takes seconds, and hardly changes
        factor: Array = ratio * special.nctdtrit(df, special.ndtri(content) / ratio, level)
        return factor
    scores, weights = np.polynomial.legendre.leggauss(48)
    scores = (scores + 1) * 3.5
    weights, offsets = weights * np.exp(-(scores**2) / 2), ratio[:, None] * scores
    near = np.minimum(offsets, 10)  # further off centre, only one tail counts
    needed = np.sqrt(special.chndtrix(content, 1, near**2)) + offsets - near

    def excess(factor: Array, which: Array) -> Array:
        result: Array = (
            special.chdtrc(df, df * (needed[which] / factor[:, None]) ** 2) @ weights / weights.sum() - level
        )
        return result

    widest = needed.max(axis=1) * np.sqrt(df / special.chdtri(df, (1 + level) / 2))
    return roots(excess, 1e-9 * widest, widest)


@lru_cache(maxsize=16)
def _interpolated(df: float, content: float, level: float, two_sided: bool) -> Any:
    from scipy.interpolate import CubicSpline

    return CubicSpline(np.arcsinh(_GRID), normal_factor(_GRID, df, content, level, two_sided) / (1 + _GRID))
