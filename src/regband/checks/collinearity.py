"""Can the terms be told apart? The variance inflation factor, generalised by Fox and Monette (1992)."""

import numpy as np

from regband import verdicts
from regband.arrays import triangle
from regband.checks.base import NO_NUMBERS, Assumption, Numbers, Setting, Verdict
from regband.errors import listing
from regband.fitting.estimate import Estimate

_MATTERS = 10


def inflation_factors(estimate: Estimate) -> dict[str, float]:
    """For a term of d columns, GVIF^(1/d), which compares with a plain VIF. Uncentred with no intercept."""
    design = estimate.design
    start, kept = design.spec.intercept, estimate.kept
    upper, inverse, factors = estimate.triangle[start:-1, :-1], estimate.whitening[start:, kept], {}
    for term in design.terms:
        own = (kept >= term.columns.start) & (kept < term.columns.stop)
        if own.any():
            diagonals = [triangle(matrix[:, own].T).diagonal() for matrix in (upper, inverse)]
            factors[term.name] = float(np.exp(2 * np.log(np.abs(diagonals)).sum() / own.sum()))
    return factors


def _judge(setting: Setting, _: None) -> tuple[Verdict, list[Numbers]]:
    estimate = setting.estimate
    factors = inflation_factors(estimate)
    numbers = [(max(factors.values()), np.nan) if factors else NO_NUMBERS]
    if aliased := [estimate.design.names[i] for i in estimate.aliases]:
        advice = (
            f"{listing(aliased)} cannot be told from the other terms, whose coefficients absorb the effect. "
            "Remove or merge terms."
        )
        return Verdict(verdicts.CAUTION, advice, ("coefficients",)), numbers
    if len(factors) < 2:
        return Verdict(verdicts.NOT_APPLICABLE, "There are no two terms to confuse."), numbers
    if high := [f"{name} (VIF {factor:.3g})" for name, factor in factors.items() if factor > _MATTERS]:
        advice = (
            f"The effects of {listing(high, 4)} are hard to separate. Their intervals are valid but wide, and "
            "predictions do not suffer. Drop or combine such terms, or use center() in powers and interactions."
        )
        return Verdict(verdicts.CAUTION, advice, ("coefficients",)), numbers
    return Verdict(verdicts.OK, "The terms can be told apart."), numbers


ASSUMPTION = Assumption("collinearity", "collinear terms", ("vif",), _judge)
