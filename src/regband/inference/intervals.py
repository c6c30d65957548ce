"""Intervals and tests for linear combinations of the coefficients, the coefficients themselves included."""

import numpy as np

from regband.arrays import Array
from regband.covariance.base import Sampling, Student
from regband.inference.analysis import Analysis
from regband.inference.levels import Levels
from regband.inference.results import Notes, Result, stacked

POOLED = "It rests on a single row or cluster, so its interval uses a pooled variance."


def linear(
    analysis: Analysis, names: list[str], estimate: Array, sampling: Sampling, levels: Levels, family: int = 1
) -> list[Result]:
    """One table for each level. With a `family` of several, Bonferroni's rule makes the intervals hold together."""
    count = len(names)
    known = ~np.isnan(estimate)
    std_error = np.where(known, sampling.std_error, np.nan)
    above, below = sampling.tails(estimate)
    p_value = {"both": 2 * np.minimum(above, below), "lower": above, "upper": below}[levels.side]
    notes = Notes(count)
    if not known.all():
        notes.add(~known, "It cannot be estimated, because of a linear dependency among the terms.")
    if analysis.regression.solution.exact:
        notes.add(known, "The fit is exact, so there is no p-value.")
    if sampling.student.pooled is not None:
        notes.add(sampling.student.pooled & known, POOLED)
    blank = 0 * std_error
    common = {
        "term": names,
        "estimate": estimate,
        "std_error": std_error,
        "statistic": estimate / np.where(std_error > 0, std_error, np.nan),
        "df": blank + (sampling.df if isinstance(sampling, Student) else np.nan),
        "p_value": np.minimum(family * p_value, 1) + blank,
    }

    def table(level: float) -> Result:
        tail = levels.tail(level) / family
        low, high = levels.bounds(estimate, sampling.offset, tail)
        critical = blank + (sampling.critical(1 - tail) if isinstance(sampling, Student) else np.nan)
        return Result(common | {"critical": critical, "conf_low": low, "conf_high": high, "note": notes})

    return levels.each(table)


def estimates(analysis: Analysis) -> Array:
    """The coefficients, with NaN where a term is aliased."""
    solution = analysis.regression.solution
    values = solution.coefficients.copy()
    values[list(solution.factor.dependencies)] = np.nan
    return values


def coefficients(analysis: Analysis, levels: Levels, simultaneous: bool = False) -> Result:
    regression = analysis.regression
    names, family = list(regression.design.names), regression.solution.rank if simultaneous else 1
    sampling = analysis.covariance.coefficients(regression.coefficient_directions)
    return stacked(linear(analysis, names, estimates(analysis), sampling, levels, family))


def vcov(analysis: Analysis) -> Array:
    directions, blank = analysis.regression.coefficient_directions, 0 * estimates(analysis)
    matrix = directions.T @ analysis.covariance.matrix @ directions
    result: Array = (matrix + matrix.T) / 2 + blank + blank[:, None]
    return result
