"""Can the terms be told apart? The variance inflation factor, generalised by Fox and Monette (1992)."""

from collections.abc import Mapping

import numpy as np

from regband import verdicts
from regband.arrays import Flags, triangle
from regband.checks.base import ALARM, COEFFICIENTS, NO_NUMBERS, Assumption, Numbers, Setting, Verdict
from regband.errors import listing
from regband.fitting.estimate import Estimate
from regband.inference.regression import Regression

_MATTERS = 10
_SHARED = 2  # at this VIF, the other terms explain half of a term


def inflation_factors(estimate: Estimate) -> dict[str, float]:
    """For a term of d columns, GVIF^(1/d), which compares with a plain VIF. Uncentred with no intercept."""
    design = estimate.design
    start, kept = design.spec.intercept, estimate.kept
    upper, inverse, factors = estimate.triangle[start:-1, :-1], estimate.whitening[start:, kept], {}
    single = (upper**2).sum(axis=0) * (inverse**2).sum(axis=0)
    edges = np.searchsorted(kept, [(term.columns.start, term.columns.stop) for term in design.terms]).tolist()
    for term, (first, stop) in zip(design.terms, edges):
        if stop - first == 1:
            factors[term.name] = float(single[first])
        elif stop > first:
            diagonals = [triangle(matrix[:, first:stop].T).diagonal() for matrix in (upper, inverse)]
            factors[term.name] = float(np.exp(2 * np.log(np.abs(diagonals)).sum() / (stop - first)))
    return factors


def entangled(regression: Regression, factors: Mapping[str, float], unclear: Flags) -> list[str]:
    """Correlated terms whose intervals each include 0, if a joint test shows that they matter together."""
    estimate = regression.estimate
    columns = {
        term.name: term.columns.start
        for term in estimate.design.terms
        if term.columns.stop == term.columns.start + 1 and unclear[term.columns.start]
        if factors.get(term.name, 0) > _SHARED
    }
    if len(columns) < 2:
        return []
    basis = np.linalg.qr(estimate.coefficient_directions[:, list(columns.values())])[0]
    test = regression.covariance.test(basis, estimate.triangle[:-1, -1] @ basis)
    return list(columns) if test.p_value < ALARM else []


def _judge(setting: Setting, _: None) -> tuple[Verdict, list[Numbers]]:
    estimate, factors = setting.estimate, setting.inflation
    numbers = [(max(factors.values()), np.nan) if factors else NO_NUMBERS]
    if aliased := [estimate.design.names[i] for i in estimate.aliases if i not in estimate.infinite]:
        advice = (
            f"{listing(aliased)} cannot be told from the other terms, whose coefficients absorb the effect. "
            "Remove or merge terms."
        )
        return Verdict(verdicts.CAUTION, advice, COEFFICIENTS), numbers
    if len(factors) < 2:
        return Verdict(verdicts.NOT_APPLICABLE, "There are no two terms to confuse."), numbers
    if numbers[0][0] > _SHARED:
        unclear = np.minimum(*setting.regression.coefficients.sampling.tails(estimate.coefficients)) > 0.025
        if names := entangled(setting.regression, factors, unclear):
            advice = (
                f"{listing(names)} matter together but not separately: they move together, so the data cannot say "
                "which has the effect. Their intervals are valid but wide, and predictions do not suffer. "
                "Test them jointly, or keep one."
            )
            return Verdict(verdicts.CAUTION, advice), numbers
    if high := [f"{name} (VIF {factor:.3g})" for name, factor in factors.items() if factor > _MATTERS]:
        advice = (
            f"The effects of {listing(high, 4)} are hard to separate. Their intervals are valid but wide, and "
            "predictions do not suffer. Drop or combine such terms, or use center() in powers and interactions."
        )
        return Verdict(verdicts.CAUTION, advice), numbers
    return Verdict(verdicts.OK, "The terms can be told apart."), numbers


ASSUMPTION = Assumption("collinearity", "collinear terms", ("vif",), _judge)
