"""The report: the answer to what was asked, then the findings, then a folded appendix with the evidence."""

from pathlib import Path
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from regband.errors import RegbandError, listing, switch
from regband.formula.usable import dropped_notes
from regband.inference import marginal
from regband.inference.confidence import Confidence
from regband.inference.forecast import future_rows
from regband.inference.new import NewRows
from regband.inference.prediction import Prediction
from regband.inference.regression import Fitted, Regression
from regband.predictive.scales import IDENTITY, can_undo
from regband.present.output import output_path, written
from regband.present.page import Point, Section, page
from regband.reporting import answers, findings
from regband.reporting.appendix import evidence
from regband.reporting.changes import MOST_LEVELS, Changes
from regband.reporting.estimates import listed, response_of
from regband.reporting.figures import draw
from regband.reporting.reproduce import code
from regband.reporting.response import ends
from regband.reporting.summary import checked

_MOST_LINES, _MOST_FINDINGS = 4, 10


class Request(NamedTuple):
    """The arguments of `Fit.report`."""

    new: Any
    keep: Any
    total: bool | None
    steps: int | None
    compare: str | None
    to: Any
    by: Any
    level: float
    errors: str | None
    back_transform: bool | None
    title: str | None

    def check(self) -> None:
        if self.keep and (self.new is None or self.steps is not None):
            raise RegbandError("keep= names the new rows, so it needs new= and has no use in a forecast.")
        if self.total is not None and switch("total", self.total) and self.new is None and self.steps is None:
            raise RegbandError("A total needs rows to sum. Give them with new= or ask for a forecast with steps=.")
        if self.compare is None and (self.to is not None or self.by):
            raise RegbandError("to= and by= belong to a comparison. Name its category with compare=.")
        if Confidence.of(self.level).listed:
            raise RegbandError("A report shows one level. Give a single number.")


def write_report(regression: Regression, path: object, asked: Request, command: str | None = None) -> Path:
    """`command` is the one that asked for it, if any did."""
    asked = asked._replace(keep=list(map(str, listed(asked.keep))), by=listed(asked.by))
    asked.check()
    fitted = regression.with_rows("A report")
    undo = can_undo(fitted.estimate.design.spec) if asked.back_transform is None else asked.back_transform
    question, rows = Prediction.of(fitted, "both", Confidence.of(asked.level), asked.errors, undo, False), None
    if asked.steps is not None:
        rows = future_rows(fitted, asked.steps, asked.new)
    elif asked.new is not None:
        rows = NewRows.open(fitted, asked.new, asked.keep, clusters=bool(asked.total), echo=True)
    target = output_path(path, [*fitted.dependence.passes.source.paths, *(rows.source.paths if rows else ())])

    found, check = _answers(question, asked, rows), checked(fitted, question.kind.name)
    sections = [section for answer in found for section in answer.sections]
    sections.append(_findings(question, fitted, found[-1].covers if found else None, asked.steps is not None))
    sections[0] = sections[0]._replace(trust=findings.trust(check), warning=not check.reliable)
    options = {name: value for name, value in asked._asdict().items() if name != "new"} | {"errors": question.kind.name}
    again = Section("How to reproduce this", code=command or code(fitted, target, asked.new, options))
    title = asked.title or (found[0].title if found else f"What explains {response_of(question).values.name}?")
    text = page(title, sections, _about(question, fitted), [*evidence(question, check, asked.steps), again])
    with written(target) as stream:
        stream.write(text.encode())
    return target


def _answers(question: Prediction, asked: Request, rows: NewRows | None) -> list[answers.Answer]:
    found = []
    if rows is not None and asked.steps is not None:
        found.append(answers.future(question, rows, total=asked.total is not False))
    elif rows is not None:
        found.append(answers.new_rows(question, rows, asked.keep, bool(asked.total)))
    if asked.compare is not None:
        found.append(answers.comparison(question, asked.compare, asked.to, asked.by))
    return found


def _about(question: Prediction, regression: Fitted) -> str:
    source = f" of {Path(regression.file.path).name}" if regression.file and regression.file.path != "-" else ""
    used = f"From {response_of(question).count(regression.estimate.nobs, 'row')}{source}."
    return " ".join([used, *dropped_notes(regression.dependence.passes.dropped)])


def _findings(question: Prediction, regression: Fitted, leave: str | None, forecast: bool) -> Section:
    response, estimate = response_of(question), regression.estimate
    changes = Changes(regression, response)
    found = changes.each(leave)
    points, notes = [point for change in found[:_MOST_FINDINGS] for point in change.points], []
    if rest := [change.name for change in found[_MOST_FINDINGS:]]:
        points.append(Point(f"The appendix has the weaker terms: {listing(rest)}."))
    if held := changes.held():
        notes.append(f"Differences between the levels of {listing(held)} are allowed for.")
    if estimate.design.terms:
        equal = "holds the other terms equal. It " * (len(estimate.design.terms) > 1)
        notes.append(f"Each finding {equal}is an association, and need not be a cause.")
    if not all(change.strength for change in found[:_MOST_FINDINGS]):
        notes.append("An open direction is not proof of no effect.")
    if estimate.design.terms and estimate.design.spec.intercept and not estimate.constant:
        share = response.values.units.marked(f"{estimate.r_squared:.1%}")
        notes.append(f"The model accounts for {share} of the variation in {estimate.design.spec.response.name}.")
    if not estimate.design.terms:
        mean = marginal.means(regression, [], None, question.levels, question.scale is not IDENTITY)
        points.append(Point(f"The mean of {response.values.name} is {response.value(ends(mean)[0], ends(mean))}."))
        notes += filter(None, mean["note"].tolist())
    return Section("Findings", points=points, notes=[" ".join(notes)], figures=_figures(question, leave, forecast))


def _figures(question: Prediction, leave: str | None, forecast: bool) -> list[tuple[str, Figure]]:
    design, clock = question.regression.estimate.design, question.regression.clock
    few = [use.name for use in design.spec.predictors if len(design.learnt.levels.get(use, ())) <= MOST_LEVELS]
    names = [name for name in dict.fromkeys(few) if name not in (leave, clock and clock.name)][:_MOST_LINES]
    history = (
        [("The series and what the model gives it.", draw(question, "observations"))] if clock and not forecast else []
    )
    return history + [(f"How the estimate changes with {name}.", draw(question, "line", x=name)) for name in names]
