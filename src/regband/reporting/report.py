"""The report: the answer to what was asked, then the findings, then a folded appendix with the evidence."""

from pathlib import Path

from regband.formula.usable import dropped_notes
from regband.inference.forecast import future_rows
from regband.inference.new import NewRows
from regband.inference.prediction import Prediction
from regband.inference.regression import Fitted, Regression
from regband.present.output import output_path, written
from regband.present.page import page
from regband.reporting import answers
from regband.reporting.appendix import evidence
from regband.reporting.estimates import response_of
from regband.reporting.events import studied
from regband.reporting.figures import draw
from regband.reporting.findings import findings, judged
from regband.reporting.reproduce import reproducing
from regband.reporting.request import Request
from regband.reporting.summary import checked


def write_report(regression: Regression, path: object, asked: Request, command: str | None = None) -> Path:
    """`command` is the one that asked for it, if any did."""
    asked, fitted = asked.checked(), regression.with_rows("A report")
    question, rows = asked.question(fitted), None
    if asked.steps is not None:
        rows = future_rows(fitted, asked.steps, asked.new)
    elif asked.new is not None:
        rows = NewRows.open(fitted, asked.new, asked.keep, clusters=bool(asked.total), echo=True)
    target = output_path(path, [*fitted.dependence.passes.source.paths, *(rows.source.paths if rows else ())])

    found, check = _answers(question, asked, rows), checked(fitted, question.kind.name)
    sections = [each for one in found for each in (judged(one.sections[0], check, one.intervals), *one.sections[1:])]
    rest = findings(question, fitted, {name for answer in found for name in answer.covers})
    if fitted.clock and asked.steps is None:
        series = "The series and what the model gives it.", draw(question, "observations")
        rest = rest._replace(figures=[series, *rest.figures])
    unsaid = [kind for kind in check.intervals if not any(kind in answer.intervals for answer in found)]
    sections.append(judged(rest, check, list(dict.fromkeys(["coefficients", *unsaid]))))
    again = reproducing(fitted, target, asked._replace(errors=question.kind.name), command)
    title = asked.title or (found[0].title if found else f"What explains {response_of(question).subject}?")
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
    if term := studied(question.regression.with_rows("A report")):
        found.append(answers.event_study(question, term))
    return found


def _about(question: Prediction, regression: Fitted) -> str:
    source = f" of {Path(regression.file.path).name}" if regression.file and regression.file.path != "-" else ""
    used = f"From {response_of(question).count(regression.estimate.nobs, 'row')}{source}."
    return " ".join([used, *dropped_notes(regression.dependence.passes.dropped)])
