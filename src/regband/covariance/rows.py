"""Independent rows of unequal variance: the jackknife, and White's estimators HC0 to HC3."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from regband.arrays import Array, column_dots, gram
from regband.covariance.base import Joint, Student
from regband.covariance.jackknife import EXACT_UNITS, LIGHT, SINGULAR, Jackknife, Light, Pooled, inflation, light_below
from regband.covariance.moments import SLACK, Moments
from regband.engine.merge import Largest
from regband.errors import listing
from regband.leastsq.regression import Fitted, Regression

_DESCRIPTION = "a jackknife over rows, which allows for unequal variance"


class _Sums(NamedTuple):
    meat: Array
    heavy: list[Array]  # the rows of Q that are kept for the degrees of freedom
    light: Light
    alone: list[str]  # rows of leverage 1
    largest: Largest
    shares: Array | None  # for each coefficient, tr K − 1 and the upper bound of ‖K‖²


def _sums(power: float, floor: float, directions: Array | None, block: Fitted) -> _Sums:
    """The meat is Σ qq'e²/(1 − h)^(2·power). Rows with leverage from `floor` up are kept."""
    leverage, shares = block.leverage, None
    kept, factor = np.flatnonzero(leverage >= floor), inflation(leverage, power)
    axes, heavy = block.q.take(kept, axis=1), leverage[kept]
    light = Light()
    if len(kept) < len(block):
        light = Light(len(block) - len(kept), leverage.sum() - heavy.sum(), leverage @ leverage - heavy @ heavy)
    if directions is not None:
        squares = directions.T @ block.q
        squares *= squares
        excess = squares @ (factor - 1)
        squares *= squares
        shares = np.array([excess, squares @ (factor**2 * factor)])
    alone = [block.rows.place.name(row) for row in kept[heavy >= SINGULAR]]
    block.q *= block.residuals * factor  # in place, while the block is in cache
    return _Sums(gram(block.q), [axes], light, alone, Largest(leverage.max()), shares)


def _estimate(regression: Regression, power: float, floor: float, description: str) -> Jackknife:
    solution, sums = regression.solution, regression.scan(partial(_sums, power, floor, None), "Jackknife")
    meat, axes = sums.meat, np.concatenate(sums.heavy, axis=1)
    leverage, pooled, notes = column_dots(axes, axes), None, []
    if sums.alone:
        singular = leverage >= SINGULAR
        outcome = "Intervals that depend on it are too narrow; the default method allows for that."
        if power:
            pooled = Pooled(axes[:, singular], np.full(singular.sum(), solution.variance), solution.df_resid)
            meat, outcome = meat + pooled.matrix, "Intervals that depend on it use the pooled variance for that part."
        notes.append(f"The fit passes exactly through {listing(sums.alone, 4)} (leverage 1). {outcome}")
        axes, leverage = axes[:, ~singular], leverage[~singular]
    moments = Moments(axes, leverage, None, power, exact=not floor)
    return Jackknife(
        matrix=meat,
        df=solution.df_resid,
        description=description,
        notes=tuple(notes),
        moments=moments,
        light=sums.light,
        pooled=pooled,
        floor=floor,
    )


def sandwich(regression: Regression, kind: int) -> Jackknife:
    solution = regression.solution
    description = f"HC{kind} standard errors with t(n - k), which allow for unequal variance in large samples"
    estimate = _estimate(regression, (0, 0, 0.5, 1)[kind], SINGULAR, description)
    factor = solution.nobs / solution.df_resid if kind == 1 else 1
    return replace(estimate, matrix=estimate.matrix * factor, moments=None)


def _for_any_contrast(regression: Regression) -> Jackknife:
    solution = regression.solution
    return _estimate(regression, 1, light_below(solution.nobs, solution.nobs, solution.rank), _DESCRIPTION)


@dataclass(frozen=True, kw_only=True)
class _CoefficientsFirst(Jackknife):
    """Knows the df and bias of the coefficients. Any other contrast takes one more pass, on first use."""

    regression: Regression
    adjustment: tuple[Array, Array]

    def coefficients(self, directions: Array) -> Student:
        return Student(self.std_error(directions), *self.adjustment)

    def prepare(self) -> None:
        self.regression.once(_for_any_contrast)

    def sampling(self, directions: Array, rows: int = 0) -> Student:
        return self.regression.once(_for_any_contrast).sampling(directions, rows)

    def joint(self, basis: Array) -> Joint:
        return self.regression.once(_for_any_contrast).joint(basis)


def jackknife(regression: Regression) -> Jackknife:
    """Where most rows would have to be kept, the coefficients' df are summed in the pass instead."""
    solution = regression.solution
    typical = solution.rank / solution.nobs
    too_many = light_below(solution.nobs, solution.nobs, solution.rank) > LIGHT  # to keep them
    if solution.nobs <= EXACT_UNITS or not (too_many or 0.6 * LIGHT < typical < 0.05):
        return regression.once(_for_any_contrast)
    directions = regression.coefficient_directions
    units = directions / np.maximum(np.sqrt(column_dots(directions, directions)), 1e-300)
    sums = regression.scan(partial(_sums, 1, np.inf, units), "Jackknife")
    assert sums.shares is not None
    bias, squares, largest = 1 + sums.shares[0], sums.shares[1], sums.largest.value
    if largest >= SINGULAR or (largest * (squares / bias**2).max() > SLACK and not too_many):  # the bound is too rough
        return regression.once(_for_any_contrast)
    df = np.clip(bias**2 / np.maximum(squares, 1e-300), 1, solution.df_resid)
    return _CoefficientsFirst(
        matrix=sums.meat,
        df=solution.df_resid,
        description=_DESCRIPTION,
        moments=None,
        light=sums.light,
        pooled=None,
        regression=regression,
        adjustment=(df, bias),
    )
