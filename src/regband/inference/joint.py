"""Joint tests that some terms or contrasts are all 0."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from regband.arrays import Array, triangle
from regband.covariance.base import NO_TEST
from regband.errors import RegbandError, listing, quote
from regband.fitting.aliases import containing
from regband.fitting.estimate import Estimate
from regband.fitting.factor import from_triangle
from regband.formula.design import Term
from regband.inference.contrasts import resolve
from regband.inference.expressions import Ratio, read_contrast
from regband.inference.names import find_term
from regband.inference.regression import Regression
from regband.results import Notes, Result, stacked


def joint_test(regression: Regression, texts: Sequence[Any]) -> Result:
    """A term's name stands for all its columns."""
    fitted, notes = regression.estimate, Notes(1)
    names = fitted.design.names
    if not texts:
        raise RegbandError("Give at least one term or contrast to test.")
    terms, forms = [], []
    for text in texts:
        if term := find_term(fitted.design, text):
            terms.append(term)
        elif isinstance(ratio := read_contrast(text, fitted.design), Ratio) and ratio.is_linear:
            forms.append(ratio.numerator)
        else:
            raise RegbandError(
                f"{quote(text)} is a ratio or a curve. Test a linear form of it, as in 'a - 2 * b' for a / b = 2."
            )
    values, directions = resolve(fitted, np.array(forms).reshape(-1, len(names) + 1).T)
    if terms:
        ignored = {wider.name: wider for term in terms for wider in containing(fitted.design, term)}
        ignored = {name: term for name, term in ignored.items() if name not in [each.name for each in terms]}
        basis = added_by(fitted, terms, list(ignored.values()))
        values, directions = np.r_[values, fitted.triangle[:-1, -1] @ basis], np.c_[directions, basis]
        if lost := [names[i] for i in fitted.infinite if any(i in range(len(names))[t.columns] for t in terms)]:
            notes.add(
                True, f"This leaves out the rows that {listing(lost)} separate, so the effect may be clearer still."
            )
        if ignored:
            notes.add(True, f"This is the overall effect, leaving aside {listing(ignored)} (a type II test).")
    test = NO_TEST
    if not len(values) or np.isnan(values).any():
        notes.add(True, f"It cannot be tested, because of {fitted.unknown}.")
    else:
        lengths = np.linalg.norm(directions, axis=0)
        left, sizes, right = np.linalg.svd(directions / lengths, full_matrices=False)
        real = sizes > 1e-13
        test = regression.covariance.test(left[:, real], right[real] @ (values / lengths) / sizes[real])
        if np.isnan(test.statistic):
            test = NO_TEST
            notes.add(True, "The fit is exact, or has too few clusters or rows, to test so many terms at once.")
    numbers = {name: np.array([value], float) for name, value in test._asdict().items()}
    return Result({"terms": [", ".join(texts)], **numbers, "note": notes})


def anova(regression: Regression) -> Result:
    terms = regression.estimate.design.terms
    if not terms:
        raise RegbandError("The formula has no terms to test.")
    return stacked([joint_test(regression, [term.name]) for term in terms])


def added_by(fitted: Estimate, terms: Sequence[Term], ignored: Sequence[Term]) -> Array:
    """Orthonormal directions for what these terms add to all others but the ignored ones.

    That compares two nested models, so it depends neither on the coding of levels nor on which columns were dropped.
    """
    count = len(fitted.design.names)
    columns = np.zeros((fitted.rank, count))  # of the design, in the coordinates of Q
    columns[:, fitted.kept] = fitted.triangle[:-1, :-1]
    for column, weights in fitted.aliases.items():
        columns[:, column] = columns @ weights
    part = np.zeros(count, int)
    for number, some in enumerate((terms, ignored), 1):
        for term in some:
            part[term.columns] = number
    order = np.r_[np.flatnonzero(part == 0), np.flatnonzero(part == 1)]
    if fitted.aliases:
        with_response = np.c_[columns[:, order], fitted.triangle[:-1, -1]]
        order = order[from_triangle(triangle(with_response.T), np.zeros(len(order) + 1)).kept]
    basis: Array = np.linalg.qr(columns[:, order])[0][:, part[order] == 1]
    return basis
