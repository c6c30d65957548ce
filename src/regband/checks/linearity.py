"""Is the mean a straight function of the terms? Ramsey's RESET adds the square and the cube of the fitted value.

The textbook F test raises false alarms under unequal variance, clusters or serial errors. The verdict therefore
rests on the same two terms, tested with the default method.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from regband.arrays import Array
from regband.checks import base
from regband.checks.base import NO_NUMBERS, Assumption, Numbers, Setting, Verdict
from regband.covariance import default
from regband.data.batch import Values
from regband.formula.design import Design
from regband.leastsq.regression import Regression, regress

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


def _reset(regression: Regression) -> _Reset | None:
    design, solution = regression.design, regression.solution
    spread = np.sqrt((solution.total_squares - solution.residual_squares) / solution.total_weight)
    if not spread > 1e-7 * np.sqrt(solution.residual_squares / solution.total_weight) or solution.df_resid < 3:
        return None
    coefficients, upper = solution.shifted.copy(), solution.factor.triangle
    coefficients[0] -= design.spec.intercept * upper[0, -1] / upper[0, 0]
    fields = vars(
        replace(design, names=(*design.names, "fitted^2", "fitted^3"), shift=np.insert(design.shift, -1, [0, 0]))
    )
    wider = regress(
        _WithPowers(**fields, plain=design, standardised=coefficients / spread), regression.source, regression.engine
    )
    gains = wider.solution.factor.triangle[solution.rank : -1, -1]  # of the two terms, made orthogonal to the rest
    if not len(gains):
        return None
    if wider.solution.exact:
        return _Reset((np.inf, 0.0), (np.inf, 0.0), np.inf)
    statistic = (gains**2).mean() / wider.solution.variance
    sampling = default(wider).sampling(np.eye(wider.solution.rank)[:, solution.rank :])
    wider.forget()
    p_values = np.nan_to_num(2 * np.minimum(*sampling.tails(gains)), nan=1)
    best = p_values.argmin()
    return _Reset(
        (statistic, fdtrc(len(gains), wider.solution.df_resid, statistic)),
        (abs(gains[best]) / (sampling.std_error[best] or np.nan), min(len(gains) * p_values[best], 1)),
        float(np.sqrt(gains @ gains / wider.solution.residual_squares)),
    )


def _judge(setting: Setting, _: None) -> tuple[Verdict, list[Numbers]]:
    reset = setting.regression.once(_reset)
    if reset is None and setting.regression.solution.df_resid < 3:
        return setting.quiet("curvature"), [NO_NUMBERS] * 2
    if reset is None:
        return Verdict(base.NOT_APPLICABLE, "The terms already give each fitted value its own mean."), [NO_NUMBERS] * 2
    # The adaptive errors follow a bend within the data, but a forecast goes beyond it.
    followed = setting.errors == "adaptive" and setting.regression.design.spec.time is None
    p_value, affects = reset.robust[1], base.MEANS + base.PREDICTIONS * (not followed)
    fix = "Try a logarithm, a square such as I(x^2), a spline such as bs(x, df=4), or an interaction."
    size = f"about {reset.bend:.2g} residual standard deviations"
    if p_value < base.ALARM and reset.bend >= _MATTERS:
        advice = f"The data bends away from the line by {size}, which biases the line under every method. {fix}"
        verdict = Verdict(base.UNRELIABLE, advice, affects)
    elif (p_value < 0.05 or reset.textbook[1] < base.ALARM / 10) and reset.bend >= 2 * _MATTERS:
        verdict = Verdict(
            base.CAUTION, f"The data may bend away from the line by {size}, though this could be chance. {fix}", affects
        )
    else:
        verdict = setting.quiet("curvature", slight=p_value < base.ALARM)
    return verdict, [reset.textbook, reset.robust]


ASSUMPTION = Assumption("linearity", "curvature", ("reset", "reset-robust"), _judge)
