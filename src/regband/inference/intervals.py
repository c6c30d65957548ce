"""Intervals and tests for linear combinations of the coefficients, the coefficients themselves included."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from regband.arrays import Array
from regband.covariance.base import Sampling, Student
from regband.covariance.bootstrap.intervals import Resampled
from regband.errors import RegbandError, listing
from regband.fitting.estimate import Estimate
from regband.formula.specification import Specification
from regband.inference.confidence import Confidence
from regband.inference.predictor import POOLED
from regband.inference.regression import Regression
from regband.inference.together import ALONE, Together
from regband.predictive.scales import log_rate, undoing
from regband.results import Notes, Result, stacked


def linear(
    fitted: Estimate,
    names: Sequence[str],
    estimate: Array,
    sampling: Sampling,
    notes: Notes,
    levels: Confidence,
    family: Together = ALONE,
) -> list[Result]:
    """One table for each level. A `family` makes the intervals hold together."""
    known = ~np.isnan(estimate)
    if np.count_nonzero(known) < len(known):
        notes.add(~known, f"It cannot be estimated, because of {fitted.unknown}.")
    if fitted.exact and not sampling.std_error[known].any():
        notes.add(known, "The fit is exact, so there is no p-value.")
    if sampling.student.pooled is not None:
        notes.add(sampling.student.pooled & known, POOLED)
    return tabulated(names, estimate, sampling, notes, levels, family)


def tabulated(
    names: Any, estimate: Array, sampling: Sampling, notes: Notes, levels: Confidence, family: Together = ALONE
) -> list[Result]:
    blank = 0.0 * (estimate + sampling.std_error)  # NaN where either is
    above, below = sampling.tails(estimate)
    p_value = 2.0 * np.minimum(above, below) if levels.side == "both" else above if levels.side == "lower" else below
    student = sampling if isinstance(sampling, Student) else None
    common = {
        "term": names,
        "estimate": estimate,
        "std_error": sampling.std_error + blank,
        "statistic": sampling.statistic(estimate),
        "df": blank + (student.df if student else np.nan),
        "p_value": family.adjusted(p_value) + blank,
    }

    def table(level: float) -> Result:
        tail = family.tail(levels.tail(level))
        low, high = levels.bounds(estimate, sampling.offset, tail)
        critical = blank + (student.critical(1 - tail) if student else np.nan)
        return Result(common | {"critical": critical, "conf_low": low, "conf_high": high, "note": notes})

    return levels.each(table)


def coefficients(
    regression: Regression, levels: Confidence, simultaneous: bool = False, factors: bool = False
) -> Result:
    fitted, names = regression.estimate, regression.estimate.design.names
    notes = taken_in(fitted, np.eye(len(names))) if fitted.aliases else Notes(len(names))
    family = together(regression, fitted.coefficient_directions, levels) if simultaneous else ALONE
    table = stacked(linear(fitted, names, fitted.reported, regression.coefficients.sampling, notes, levels, family))
    return in_factors(regression.estimate.design.spec, table) if factors else table


def together(regression: Regression, directions: Array, levels: Confidence) -> Together:
    shared = regression.covariance.df if regression.method.textbook else np.inf
    return Together.of(regression.covariance.matrix, directions, shared, 2 if levels.side == "both" else 1)


def undone(table: Result, inverse: Callable[[Array], Array], slope: Callable[[Array], Array]) -> Result:
    """The same intervals and tests, carried to another scale."""
    moved = {name: inverse(table[name]) for name in ("estimate", "conf_low", "conf_high")}
    return replace(
        table, columns={**table.columns, **moved, "std_error": table["std_error"] * slope(table["estimate"])}
    )


def in_factors(spec: Specification, table: Result) -> Result:
    """Differences on a log scale as the factors that they multiply by."""
    rate, scale = log_rate(spec), undoing(spec)
    if scale and scale.floor:
        notes = table["note"].copy()
        shifted = f"{scale.name} {'+' if scale.floor < 0 else '-'} {abs(scale.floor):g}"
        notes.add(True, f"It multiplies {shifted}, and not {scale.name} itself.")
        table = replace(table, columns={**table.columns, "note": notes})
    with np.errstate(over="ignore"):
        return undone(table, lambda values: np.exp(rate * values), lambda values: rate * np.exp(rate * values))


def taken_in(fitted: Estimate, contrasts: Array) -> Notes:
    """Tell the contrasts whose value depends on which terms were dropped."""
    notes, names = Notes(contrasts.shape[1]), fitted.design.names
    for row in np.flatnonzero(~fitted.estimable(fitted.shift(contrasts))) if fitted.aliases else ():
        dropped = [names[column] for column, takers in fitted.takers.items() if contrasts[takers, row].any()]
        if dropped and not contrasts[[*fitted.aliases, *fitted.infinite], row].any():
            text = f"It has taken in the effect of {listing(dropped, 3)}, which the data cannot tell from it."
            if {names.index(name) for name in dropped} <= fitted.references:
                text = f"It is measured from {listing(dropped, 3)}, the reference."
            notes.add(np.arange(len(notes)) == row, text)
    return notes


def vcov(regression: Regression) -> Array:
    directions, blank = regression.estimate.coefficient_directions, 0 * regression.estimate.reported
    matrix = directions.T @ regression.covariance.matrix @ directions
    result: Array = (matrix + matrix.T) / 2 + blank + blank[:, None]
    return result


def draws(regression: Regression) -> Result:
    """The coefficients of each bootstrap resample."""
    if not isinstance(regression.covariance, Resampled):
        raise RegbandError('Only a bootstrap has draws. Fit with method="bootstrap".')
    fitted = regression.estimate
    values = fitted.reported + regression.covariance.draws.moves @ fitted.coefficient_directions
    return Result(dict(zip(fitted.design.names, values.T)))
