"""Independent rows of unequal variance: the jackknife, and White's estimators HC0 to HC3."""

from dataclasses import replace

import numpy as np

from regband.arrays import Array, gram
from regband.covariance.jackknife import SINGULAR, Jackknife, Light, Pooled, inflation, light_below
from regband.covariance.moments import Moments
from regband.errors import listing
from regband.leastsq.regression import Fitted, Regression


def jackknife(regression: Regression) -> Jackknife:
    solution = regression.solution
    floor = light_below(solution.nobs, solution.nobs, solution.rank)
    return _estimate(regression, 1, floor, "a jackknife over rows, which allows for unequal variance")


def sandwich(regression: Regression, kind: int) -> Jackknife:
    solution = regression.solution
    description = f"HC{kind} standard errors with t(n - k), which allow for unequal variance in large samples"
    estimate = _estimate(regression, (0, 0, 0.5, 1)[kind], SINGULAR, description)
    return replace(
        estimate, matrix=estimate.matrix * (solution.nobs / solution.df_resid if kind == 1 else 1), moments=None
    )


def _estimate(regression: Regression, power: float, floor: float, description: str) -> Jackknife:
    """Σ q q'e²/(1 − h)^(2·power). Rows with leverage from `floor` up are kept for the degrees of freedom."""

    def kernel(block: Fitted) -> tuple[Array, list[Array], Light, list[str]]:
        leverage = block.leverage
        kept = np.flatnonzero(leverage >= floor)
        axes, heavy = block.q.take(kept, axis=1), leverage[kept]
        light = Light()
        if len(kept) < len(block):
            light = Light(len(block) - len(kept), leverage.sum() - heavy.sum(), leverage @ leverage - heavy @ heavy)
        alone = [block.rows.place.name(row) for row in kept[heavy >= SINGULAR]]
        block.q *= block.residuals * inflation(leverage, power)  # in place, while the block is in cache
        return gram(block.q), [axes], light, alone

    solution = regression.solution
    meat, pieces, light, alone = regression.scan(kernel, "Jackknife")
    axes = np.concatenate(pieces, axis=1)
    leverage, pooled, notes = np.einsum("ij,ij->j", axes, axes), None, []
    if alone:
        singular = leverage >= SINGULAR
        outcome = "Intervals that depend on it are too narrow; the default method allows for that."
        if power:
            pooled = Pooled(axes[:, singular], np.full(singular.sum(), solution.variance), solution.df_resid)
            meat, outcome = meat + pooled.matrix, "Intervals that depend on it use the pooled variance for that part."
        notes.append(f"The fit passes exactly through {listing(alone, 4)} (leverage 1). {outcome}")
        axes, leverage = axes[:, ~singular], leverage[~singular]
    return Jackknife(
        matrix=meat, df=solution.df_resid, description=description, notes=tuple(notes),
        moments=Moments(axes, leverage, None, power, exact=not floor), light=light, pooled=pooled,
    )  # fmt: skip
