"""A fit's findings as sentences, for readers who do not read coefficient tables."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from regband import verdicts
from regband.checks.collinearity import entangled, inflation_factors
from regband.errors import listing
from regband.fitting.estimate import Estimate
from regband.inference import marginal
from regband.inference.intervals import coefficients
from regband.inference.prediction import Prediction
from regband.inference.regression import Fitted
from regband.present.page import Point, Section
from regband.present.verdicts import Check
from regband.reporting.changes import MOST_LEVELS, Changes
from regband.reporting.estimates import response_of
from regband.reporting.figures import draw
from regband.reporting.response import Response, ends

_MOST_LINES, _MOST_FINDINGS = 4, 10


def judged(section: Section, check: Check, kinds: Sequence[str]) -> Section:
    """With the verdict on the kinds of interval that it gives."""
    if not kinds:
        return section
    found = {check.intervals[kind] for kind in kinds}
    more = " The appendix says more." * bool(found & {verdicts.UNRELIABLE, verdicts.CAUTION})
    return section._replace(trust=check.about(*kinds) + more, warning=verdicts.UNRELIABLE in found)


def findings(question: Prediction, regression: Fitted, leave: set[str]) -> Section:
    """`leave` has the predictors that the answer has shown already."""
    response, estimate = response_of(question), regression.estimate
    if not estimate.design.terms:
        return _mean(question)
    changes, table = Changes(regression, response), coefficients(regression, question.levels)
    found = changes.each(leave)
    points = [point for change in found[:_MOST_FINDINGS] for point in change.points]
    if rest := [change.name for change in found[_MOST_FINDINGS:]]:
        points.append(Point(f"The appendix has the weaker terms: {listing(rest)}."))
    unclear = (table["conf_low"] <= 0) & (table["conf_high"] >= 0)
    if together := entangled(regression, inflation_factors(estimate), unclear):
        why = "They move together, so the data cannot say which of them has the effect."
        points.insert(0, Point(f"{listing(together)} matter together but not separately. {why}"))
    equal = "holds the other terms equal. It " * (len(estimate.design.terms) > 1)
    notes = [f"Each finding {equal}is an association, and need not be a cause."] * bool(found)
    if not all(change.strength for change in found[:_MOST_FINDINGS]):
        notes.append("An open direction is not proof of no effect.")
    if held := changes.held():
        counts = {name: f" ({response.count(count, 'level')})" for name, count in estimate.absorbed.items()}
        named = listing(name + counts.get(name, "") for name in held)
        notes.append(f"Differences between the levels of {named} are allowed for.")
    if (estimate.design.spec.intercept or estimate.effects) and not estimate.constant:
        notes.append(_explained(estimate, response))
    return Section("Findings", points=points, notes=[" ".join(notes)], figures=_lines(question, leave))


def _explained(estimate: Estimate, response: Response) -> str:
    spec, marked = estimate.design.spec, response.values.units.marked
    what = "deviance, which measures the variation" if spec.family else "variation"
    said = f"The model accounts for {marked(f'{estimate.r_squared:.1%}')} of the {what} in {spec.response.name}."
    if estimate.effects and not spec.family:
        within = marked(f"{estimate.within_r_squared:.1%}")
        said += f" Of what the absorbed effects leave, the terms account for {within}."
    return said


def _mean(question: Prediction) -> Section:
    response = response_of(question)
    table = marginal.means(question.regression, [], None, question.levels, question.back_transform)
    name = response.values.name if response.chance else f"mean of {response.values.name}"
    said = f"The {name} is {response.value(ends(table)[0], ends(table))}."
    return Section("Findings", [said], notes=list(filter(None, table["note"].tolist())))


def _lines(question: Prediction, leave: set[str]) -> list[tuple[str, Figure]]:
    """The time of a series is shown by the series itself."""
    design, clock = question.regression.estimate.design, question.regression.clock
    few = [use.name for use in design.spec.in_terms if len(design.learnt.levels.get(use, ())) <= MOST_LEVELS]
    names = [name for name in dict.fromkeys(few) if name not in (*leave, clock and clock.name)][:_MOST_LINES]
    return [(f"How the estimate changes with {name}.", draw(question, "line", x=name)) for name in names]
