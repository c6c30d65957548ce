"""What the printed fit says."""

from regband.checks import verdicts
from regband.errors import RegbandError, listing
from regband.inference.confidence import Confidence
from regband.inference.intervals import coefficients
from regband.inference.regression import Regression
from regband.present.frames import to_polars
from regband.present.grids import COEFFICIENT, grid
from regband.present.summary import Summary
from regband.present.verdicts import Check
from regband.present.words import number, plain

_VERSUS_R = (
    "R's lm and statsmodels assume independent errors of equal variance, so their intervals differ; "
    'method="classical" matches them.'
)


def summarise(regression: Regression, levels: Confidence, simultaneous: bool = False, check: bool = True) -> Summary:
    solution, spec = regression.estimate, regression.estimate.design.spec
    table = to_polars(coefficients(regression, levels, simultaneous))
    weighted = f" weighted by {spec.weights.name}" if spec.weights else ""
    facts = (
        f"{solution.nobs:,} rows{weighted}, R-squared {number(solution.r_squared)}, "
        f"residual standard deviation {number(solution.variance**0.5)}"
    )
    first = table[: len(regression.estimate.design.names)]
    unclear = first.filter((first["conf_low"] <= 0) & (first["conf_high"] >= 0))["term"]
    sentences = [
        f"Intervals that include 0: {listing(unclear, 12)}." if len(unclear) else "No interval includes 0.",
        *["The intervals hold together."] * simultaneous,
        f"Method: {regression.method.name}, {regression.coefficients.description}. "
        + _VERSUS_R * (not regression.method.textbook),
    ]
    return Summary(
        plain(spec.text), plain(facts), grid(table, levels.values[0], COEFFICIENT),
        tuple(plain(sentence.strip()) for sentence in sentences), tuple(map(plain, regression.notes)),
        _verdict(regression) if check else None,
    )  # fmt: skip


def checked(regression: Regression, errors: object = None, brief: bool = False) -> Check:
    found = verdicts(regression, errors, brief)
    return Check(found.findings, dict(found.vif), regression.pandas)


def _verdict(regression: Regression) -> str:
    try:
        return f"Checks: {checked(regression, brief=True).summary} See fit.check()."
    except RegbandError as error:  # the coefficients still stand when the file has gone
        return f"Checks: not run. {plain(error)}"
