"""What the printed fit says."""

import numpy as np

from regband.checks import verdicts
from regband.covariance.base import Student
from regband.errors import RegbandError, listing
from regband.formula.design import Term
from regband.inference.confidence import Confidence
from regband.inference.intervals import coefficients
from regband.inference.joint import joint_test
from regband.inference.regression import Regression
from regband.present.frames import to_polars
from regband.present.grids import COEFFICIENT, Grid, grid
from regband.present.summary import Summary
from regband.present.verdicts import Check
from regband.present.words import number, p_value, plain

FACTORS = "Each estimate is a factor that multiplies the response: 1.05 is 5% more, and 1 is no change."
_VERSUS_R = (
    "R's lm and statsmodels assume independent errors of equal variance, so their intervals differ; "
    'method="classical" matches them.'
)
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
    table = table[[start + column for start in range(0, len(table), len(design.names)) for column in shown]]
    cells, first, null = grid(table, levels.values[0], COEFFICIENT), table[: len(shown)], int(factors)
    for term in reversed(many):
        cells.rows.insert(sum(column < term.columns.start for column in shown), _folded(regression, term, cells))
    unclear = first.filter((first["conf_low"] <= null) & (first["conf_high"] >= null))["term"]
    sentences = [
        *[FACTORS] * factors,
        f"Intervals that include {null}: {listing(unclear, 12)}."
        if len(unclear)
        else f"No interval{' shown' * bool(many)} includes {null}.",
        *[f"The line of {listing(term.name for term in many)} is a joint test. For each term, use fit.confint()."]
        * bool(many),
        *["The intervals hold together."] * simultaneous,
        about_t(regression, simultaneous, factors),
        f"Method: {method(regression)} " + _VERSUS_R * (not regression.method.textbook),
    ]
    return Summary(
        plain(design.spec.text), plain(facts(regression)), cells,
        tuple(plain(sentence.strip()) for sentence in sentences if sentence), tuple(map(plain, regression.notes)),
        _verdict(regression) if check else None,
    )  # fmt: skip


def facts(regression: Regression) -> str:
    solution, weights = regression.estimate, regression.estimate.design.spec.weights
    return (
        f"{solution.nobs:,} rows{f' weighted by {weights.name}' if weights else ''}, "
        f"R-squared {number(solution.r_squared)}, residual standard deviation {number(solution.variance**0.5)}"
    )


def method(regression: Regression) -> str:
    return f"{regression.method.name}, {regression.coefficients.description}."


def about_t(regression: Regression, together: bool, factors: bool) -> str:
    """How t, df and the p-value go together, where that is not the textbook's way."""
    sampling = regression.coefficients.sampling
    if not isinstance(sampling, Student):
        return "The p-values come from the resamples, and not from t."
    corrected = not np.allclose(sampling.bias, 1)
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
