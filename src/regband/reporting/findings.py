"""A fit's findings as sentences, for readers who do not read coefficient tables."""

import numpy as np

from regband import verdicts
from regband.checks.collinearity import entangled, inflation_factors
from regband.errors import listing, percent
from regband.formula.design import Design, Term
from regband.inference.regression import Regression
from regband.predictive.scales import can_undo, scale_of
from regband.present.verdicts import Check
from regband.present.words import alike, plain
from regband.results import Result

_MOST = 8


def trust(check: Check) -> str:
    failed = dict.fromkeys(finding.advice for finding in check.findings if finding.verdict == verdicts.UNRELIABLE)
    return plain(" ".join([check.summary, *failed]))


def effects(regression: Regression, table: Result, level: float) -> list[str]:
    """One sentence for each term that can be read alone, the clearest first."""
    design, solution = regression.estimate.design, regression.estimate
    uses = [{use.name for factor in term.factors for use in factor.variable.uses} for term in design.terms]
    clear, unclear, joint = [], [], []
    for term, own in zip(design.terms, uses):
        (variable, levels), *others = term.factors
        contrasted = levels is None or len(levels) < len(design.labels(term.factors[0]) or ())
        if others or variable.width or not contrasted or sum(bool(own & names) for names in uses) > 1:
            joint.append(term.name)
            continue
        for row in range(term.columns.start, term.columns.stop):
            if table["conf_low"][row] > 0 or table["conf_high"][row] < 0:
                clear.append(
                    (-np.nan_to_num(abs(table["statistic"][row])), _effect(regression, term, row, table, level))
                )
            elif not np.isnan(table["estimate"][row]):
                unclear.append(design.names[row])
    response = design.spec.response.name
    sentences = [sentence for _, sentence in sorted(clear)[:_MOST]]
    if len(clear) > _MOST:
        sentences.append(f"{len(clear) - _MOST} more terms have a clear effect; see the table.")
    spans_zero = (np.asarray(table["conf_low"]) <= 0) & (np.asarray(table["conf_high"]) >= 0)
    if together := entangled(regression, inflation_factors(solution), spans_zero):
        sentences.append(
            f"{listing(together)} matter together but not separately. They move together, so the data cannot say "
            "which of them has the effect."
        )
    if unclear := [name for name in unclear if name not in together]:
        sentences.append(f"The data leaves open the direction of {listing(unclear)}. That is not proof of no effect.")
    if joint:
        sentences.append(f"Read {listing(joint)} from the figures, since these coefficients mean little one by one.")
    if clear and len(design.terms) > 1:
        sentences.append("Each effect holds the other terms equal. It is an association, and need not be a cause.")
    if design.spec.intercept and not solution.constant:
        sentences.insert(
            0,
            f"The model accounts for {solution.r_squared:.1%} of the variation in {response}, over "
            f"{solution.nobs:,} rows.",
        )
    return [plain(sentence) for sentence in sentences]


def _effect(regression: Regression, term: Term, row: int, table: Result, level: float) -> str:
    spec = regression.estimate.design.spec
    values, error = (
        np.array([table[name][row] for name in ("estimate", "conf_low", "conf_high")]),
        table["std_error"][row],
    )
    response, unit = spec.response.name, ""
    size, step = _step(regression, term, row)
    values, error = size * values, size * error
    if can_undo(spec) and spec.response.node.value in ("log", "log2", "log10") and np.abs(values).max() < 10:
        scale = scale_of(spec, True)
        response, unit = spec.response.node.children[0].text, "%"
        values, error = 100 * (scale.inverse(values) - 1), 100 * error * scale.slope(values[0])
    estimate, low, high = (text + unit for text in alike([abs(values[0]), *sorted(np.abs(values[1:]))], error, 2))
    change = (
        f"{response} is {'higher' if values[0] > 0 else 'lower'} by {estimate} ({percent(level)} interval {low} "
        f"to {high})"
    )
    return f"{step}, {change}."


def _step(regression: Regression, term: Term, row: int) -> tuple[float, str]:
    """The change that a sentence speaks of: a round amount near the term's spread, or a change of level."""
    design: Design = regression.estimate.design
    variable, levels = term.factors[0]
    use = variable.uses[0]
    if levels is None:
        solution = regression.estimate
        column = solution.triangle[design.spec.intercept :, np.searchsorted(solution.kept, row)]
        size = 10.0 ** np.floor(np.log10(np.linalg.norm(column) / np.sqrt(solution.total_weight)) + 0.5)
        if variable.node.kind == "name" and regression.estimate.readings[use].kind == "date":
            return size, f"For every {size:,.10g} days later in {variable.name}"
        return size, f"For every {size:,.10g} more in {variable.name}"
    labels = design.labels(term.factors[0]) or ()
    reference = next(label for i, label in enumerate(labels) if i not in levels)
    level = labels[int(levels[row - term.columns.start])]
    return 1, f"Where {variable.name if variable.derived else use.name} is {level} rather than {reference}"
