"""What the printed fit says."""

import numpy as np
import polars as pl

from regband.checks import verdicts
from regband.covariance.base import Student
from regband.errors import RegbandError, counted, listing
from regband.fitting.estimate import Estimate
from regband.formula.design import Term
from regband.inference.confidence import Confidence
from regband.inference.intervals import coefficients
from regband.inference.joint import joint_test
from regband.inference.regression import Regression
from regband.present.frames import to_polars
from regband.present.grids import COEFFICIENT, Grid, grid
from regband.present.summary import Summary
from regband.present.verdicts import Check
from regband.present.words import alike, interval, number, p_value, plain

TOGETHER = "The intervals hold together."
_VERSUS_R = "R's lm and statsmodels assume independent errors of equal variance"
_VERSUS_GLM = "R's glm and statsmodels assume independent rows that scatter as the family says"
_LONG, _MANY = 20, 10  # the coefficients of a long table, and those of a category that is folded in it


def summarise(
    regression: Regression,
    levels: Confidence,
    simultaneous: bool = False,
    check: bool = True,
    factors: bool = False,
    fold: bool = False,
) -> Summary:
    """With `factors`, those of a log response. With `fold`, a category of many levels takes one line."""
    design = regression.estimate.design
    table = to_polars(coefficients(regression, levels, simultaneous, factors))
    many = [term for term in design.terms if fold and len(design.names) > _LONG and _has_many_levels(term)]
    hidden = {column for term in many for column in range(len(design.names))[term.columns]}
    shown = [column for column in range(len(design.names)) if column not in hidden]
    if hidden:
        table = table[[start + column for start in range(0, len(table), len(design.names)) for column in shown]]
    cells, first, null = grid(table, levels.values[0], COEFFICIENT), table[: len(shown)], int(factors)
    if ratios := bool(design.spec.family) and not factors:
        _add_ratios(cells, table, regression)
    for term in reversed(many):
        cells.rows.insert(sum(column < term.columns.start for column in shown), _folded(regression, term, cells))
    unclear = [
        term
        for term, low, high in zip(first["term"], first["conf_low"], first["conf_high"])
        if low is not None and high is not None and low <= null <= high
    ]
    sentences = [
        *[about_factors(regression)] * factors,
        _about_ratios(regression) if ratios else "",
        f"Intervals that include {null}: {listing(unclear, 12)}."
        if unclear
        else f"No interval{' shown' * bool(many)} includes {null}.",
        *[f"The line of {listing(term.name for term in many)} is a joint test. For each term, use fit.confint()."]
        * bool(many),
        *[TOGETHER] * simultaneous,
        about_t(regression, simultaneous, factors),
        f"Method: {method(regression)} {_versus(regression)}",
    ]
    return Summary(
        plain(design.spec.text), plain(facts(regression)), cells,
        tuple(plain(sentence.strip()) for sentence in sentences if sentence), tuple(map(plain, regression.notes)),
        _verdict(regression) if check else None,
    )  # fmt: skip


def _versus(regression: Regression) -> str:
    spec = regression.estimate.design.spec
    if regression.method.textbook:
        return ""
    given = [name for name, use in (("cluster=", spec.cluster), ("time=", spec.time)) if use]
    classical = 'method="classical"' + f" without {listing(given)}" * bool(given)
    return f"{_VERSUS_GLM if spec.family else _VERSUS_R}, so their intervals differ; {classical} matches them."


def facts(regression: Regression) -> str:
    solution, spec = regression.estimate, regression.estimate.design.spec
    said = f"{solution.nobs:,} rows{f' weighted by {spec.weights.name}' if spec.weights else ''}, "
    if spec.family:
        said += f"{spec.family.name} family, share of deviance explained {number(solution.r_squared)}, "
        said += f"dispersion {number(solution.variance)}"
    else:
        said += f"R-squared {number(solution.r_squared)}, residual standard deviation {number(solution.variance**0.5)}"
    if solution.effects:
        counts = listing(f"{name} ({counted(count, 'level')})" for name, count in solution.absorbed.items())
        said += f". Absorbed effects of {counts}"
        said += f"; within R-squared {number(solution.within_r_squared)}" * (not spec.family)
    return said


def event(estimate: Estimate) -> str:
    """What a binomial response counts."""
    response = estimate.design.spec.response
    levels = estimate.design.learnt.levels.get(response.uses[0]) if response.node.kind == "name" else None
    return f"{response.name} = {levels[1]}" if levels else response.name


def about_factors(regression: Regression) -> str:
    family = regression.estimate.design.spec.family
    what = "the odds" if family and family.most == 1 else "the mean" if family else "the response"
    named = f" (the {family.ratio})" if family else ""
    return f"Each estimate is a factor that multiplies {what}{named}: 1.05 is 5% more, and 1 is no change."


def _about_ratios(regression: Regression) -> str:
    family = regression.estimate.design.spec.family
    assert family is not None
    what = f"odds of {event(regression.estimate)}" if family.most == 1 else "mean"
    return f"Estimates are on the scale of the log {what}. The {family.ratio} is their exponential, and 1 is no change."


def _add_ratios(cells: Grid, table: pl.DataFrame, regression: Regression) -> None:
    """After the interval. The intercept is no ratio."""
    spec = regression.estimate.design.spec
    assert spec.family is not None
    place = cells.headings.index("std. error")
    cells.headings[place:place], cells.numeric[place:place] = [spec.family.ratio, "its interval"], [True, True]
    ratios = table.select("term", pl.col("estimate", "conf_low", "conf_high").exp())
    for row, (term, ratio, low, high) in zip(cells.rows, ratios.rows()):
        blank = ratio is None or (spec.intercept and term == "Intercept")
        values = [] if blank else alike([ratio, low, high], min(ratio - low, high - ratio, ratio), 2, 3)
        row[place:place] = [values[0], interval(*values[1:])] if values else ["", ""]


def method(regression: Regression) -> str:
    return f"{regression.method.name}, {regression.coefficients.description}."


def about_t(regression: Regression, together: bool, factors: bool) -> str:
    """How t, df and the p-value go together, where that is not the textbook's way."""
    sampling = regression.coefficients.sampling
    if not isinstance(sampling, Student):
        return "The p-values come from the resamples, and not from t."
    corrected = bool(np.any(np.abs(sampling.bias - 1) > 1e-5))
    if not (corrected or together or factors):
        return ""
    ratio = "estimate / std. error" + " on the log scale" * factors + ", corrected for that error's bias" * corrected
    return f"t is {ratio}. The p-value is that of t at df{', raised to allow for the other rows' * together}."


def _has_many_levels(term: Term) -> bool:
    return term.columns.stop - term.columns.start >= _MANY and any(each.levels is not None for each in term.factors)


def _folded(regression: Regression, term: Term, cells: Grid) -> list[str]:
    test = to_polars(joint_test(regression, [term.name])).row(0, named=True)
    said = {"term": plain(f"{term.name} ({term.columns.stop - term.columns.start:,} terms)")}
    said["p-value"] = p_value(test["p_value"])
    if test["statistic"] is not None:
        said |= {"t": f"F = {number(test['statistic'], 3)}"}
        said |= {"df": f"{number(test['df_terms'], 3)} and {number(test['df'], 3)}"}
    return [said.get(heading, "") for heading in cells.headings]


def checked(regression: Regression, errors: object = None, brief: bool = False) -> Check:
    found = verdicts(regression, errors, brief)
    return Check(found.findings, dict(found.vif), regression.pandas)


def _verdict(regression: Regression) -> str:
    try:
        return f"Checks: {checked(regression, brief=True).summary} See fit.check()."
    except RegbandError as error:  # the coefficients still stand when the file has gone
        return f"Checks: not run. {plain(error)}"
