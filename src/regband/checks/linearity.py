"""Is the mean a straight function of the terms? Ramsey's RESET adds the square and the cube of the fitted value.

The textbook F test raises false alarms under unequal variance, clusters or serial errors. The verdict therefore
rests on the same two terms, tested with the default method.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from regband import verdicts
from regband.arrays import Array
from regband.checks import base
from regband.checks.base import NO_NUMBERS, Assumption, Numbers, Setting, Verdict
from regband.data.batch import Values
from regband.fitting.passes import regress
from regband.formula.design import Design

_MATTERS = 0.1  # the typical size of the bend, in residual standard deviations


@dataclass(frozen=True)
class _WithPowers(Design):
    plain: Design
    standardised: Array  # the coefficients of the fitted value, scaled to a spread of 1

    def matrix(self, values: Values, count: int, response: bool = False) -> Array:
        matrix = self.plain.matrix(values, count, response=True)
        fitted = np.dot(self.standardised, matrix[:-1])
        square = fitted * fitted
        return np.vstack([matrix[:-1], square, square * fitted, matrix[-1]])


class _Reset(NamedTuple):
    textbook: Numbers
    robust: Numbers
    bend: float


def _reset(setting: Setting) -> _Reset | None:
    passes = setting.passes
    design, estimate = passes.estimate.design, passes.estimate
    spread = np.sqrt((estimate.total_squares - estimate.residual_squares) / estimate.total_weight)
    if not spread > 1e-7 * np.sqrt(estimate.residual_squares / estimate.total_weight) or estimate.df_resid < 3:
        return None
    coefficients, upper = estimate.shifted.copy(), estimate.triangle
    coefficients[0] -= design.spec.intercept * upper[0, -1] / upper[0, 0]
    fields = vars(
        replace(design, names=(*design.names, "fitted^2", "fitted^3"), shift=np.insert(design.shift, -1, [0, 0]))
    )
    wider = regress(
        _WithPowers(**fields, plain=design, standardised=coefficients / spread), passes.source, passes.engine
    )
    gains = wider.estimate.triangle[estimate.rank : -1, -1]  # of the two terms, made orthogonal to the rest
    if not len(gains):
        return None
    if wider.estimate.exact:
        return _Reset((np.inf, 0.0), (np.inf, 0.0), np.inf)
    statistic = (gains**2).mean() / wider.estimate.variance
    sampling = type(setting.dependence)(wider).covariance.sampling(np.eye(wider.estimate.rank)[:, estimate.rank :])
    p_values = np.nan_to_num(2 * np.minimum(*sampling.tails(gains)), nan=1)
    best = p_values.argmin()
    return _Reset(
        (statistic, fdtrc(len(gains), wider.estimate.df_resid, statistic)),
        (abs(gains[best]) / (sampling.std_error[best] or np.nan), min(len(gains) * p_values[best], 1)),
        float(np.sqrt(gains @ gains / wider.estimate.residual_squares)),
    )


def _judge(setting: Setting, _: None) -> tuple[Verdict, list[Numbers]]:
    reset = _reset(setting)
    if reset is None and setting.estimate.df_resid < 3:
        return setting.quiet("curvature"), [NO_NUMBERS] * 2
    if reset is None:
        return Verdict(verdicts.NOT_APPLICABLE, "The terms already give each fitted value its own mean."), [
            NO_NUMBERS
        ] * 2
    # The adaptive errors follow a bend within the data, but a forecast goes beyond it.
    followed = setting.errors.adapts and not setting.dependence.series
    p_value, affects = reset.robust[1], base.MEANS + base.PREDICTIONS * (not followed)
    fix = "Try a logarithm, a square such as I(x^2), a spline such as bs(x, df=4), or an interaction."
    size = f"about {reset.bend:.2g} residual standard deviations"
    if p_value < base.ALARM and reset.bend >= _MATTERS:
        advice = f"The data bends away from the line by {size}, which biases the line under every method. {fix}"
        verdict = Verdict(verdicts.UNRELIABLE, advice, affects)
    elif (p_value < 0.05 or reset.textbook[1] < base.ALARM / 10) and reset.bend >= 2 * _MATTERS:
        verdict = Verdict(
            verdicts.CAUTION,
            f"The data may bend away from the line by {size}, though this could be chance. {fix}",
            affects,
        )
    else:
        verdict = setting.quiet("curvature", slight=p_value < base.ALARM)
    return verdict, [reset.textbook, reset.robust]


ASSUMPTION = Assumption("linearity", "curvature", ("reset", "reset-robust"), _judge)
