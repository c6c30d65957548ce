"""The plot and the report of one fit for each group."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from regband.data.files import expand
from regband.data.options import File
from regband.errors import RegbandError, choose, listed, listing, switch
from regband.inference import by_group
from regband.inference.confidence import Confidence
from regband.inference.grouped import Grouped
from regband.inference.prediction import Prediction
from regband.inference.regression import Fitted
from regband.predictive.scales import log_rate
from regband.present.frames import to_polars
from regband.present.grids import COEFFICIENT, grid, tabled
from regband.present.output import output_path, written
from regband.present.page import Point, Section, page
from regband.present.plots.canvas import figure_of
from regband.present.plots.contents import Axis, Estimates
from regband.present.plots.terms import forests
from regband.reporting import steps
from regband.reporting.answers import MOST_ROWS, MOST_SENTENCES, cut, said
from regband.reporting.estimates import differences, multiplies, response_of
from regband.reporting.reproduce import reproducing
from regband.reporting.request import Request
from regband.reporting.response import Response, ends, is_clear
from regband.results import Result

_MOST_TERMS, _EXTREMES, _MOST_LISTED = 6, 10, 2_000
_UNCHECKED = "The checks are not run for each group. A report on one group's fit has them."
_BOUNDS = ("estimate", "conf_low", "conf_high")


def _numbers(table: pl.DataFrame) -> Result:
    """With NaN for null, as the wording takes them."""
    return Result({each.name: each.to_numpy() for each in table})


def _names(table: pl.DataFrame, columns: Sequence[str]) -> list[str]:
    return [", ".join(str(cell) for cell in row if cell is not None) for row in table.select(columns).rows()]


def _called(table: pl.DataFrame, columns: Sequence[str], row: int) -> str:
    """In a sentence, a bare number would name nothing."""
    return ", ".join(f"{name} {cell}" for name, cell in table.select(columns).row(row, named=True).items())


def _terms(table: pl.DataFrame) -> list[str]:
    """The intercept only where it is alone."""
    terms = table["term"].drop_nulls().unique(maintain_order=True).to_list()
    return [term for term in terms if term != "Intercept"] or terms


def _of_term(table: pl.DataFrame, term: str) -> pl.DataFrame:
    return table.filter(pl.col("term") == term, pl.col("estimate").is_not_null())


def _coefficients(grouped: Grouped, level: float) -> pl.DataFrame:
    return to_polars(by_group.confint(grouped, Confidence((level,)), False, False))


def _drawn(
    grouped: Grouped, question: Prediction, tables: dict[float, pl.DataFrame], terms: Sequence[str], ax: Axes | None
) -> Figure:
    factors, by, views = multiplies(question), grouped.keys.columns, []
    for term in terms:
        own = {level: _of_term(table, term) for level, table in tables.items()}
        bounds = (pl.col(_BOUNDS) * log_rate(grouped.spec)).exp() if factors else pl.col(_BOUNDS)
        if names := _names(next(iter(own.values())), by):
            axis = Axis(", ".join(by), np.arange(len(names)), labels=names)
            numbers = {level: _numbers(table.select(bounds)) for level, table in own.items()}
            views.append(Estimates(term, differences(question, factors), axis, numbers))
    if not views:
        raise RegbandError(f"No group has an estimate of {listing(terms, last='or')}.")
    return figure_of(forests(views, ax))


def plot_groups(grouped: Grouped, terms: Any, ax: Axes | None, level: Any, back_transform: object) -> Figure:
    levels, undo = Confidence.of(level), switch("back_transform", back_transform) and not grouped.spec.family
    question = Prediction.of(grouped.example, "confidence", levels, None, undo, False)
    tables = {each: _coefficients(grouped, each) for each in sorted(levels.values, reverse=True)}
    first = next(iter(tables.values()))
    known = first["term"].drop_nulls().unique(maintain_order=True).to_list()
    chosen = [choose("terms", term, known) for term in listed(terms)] or _terms(first)[:_MOST_TERMS]
    return _drawn(grouped, question, tables, chosen, ax)


def _step(example: Fitted, name: str) -> steps.Step:
    """In words where the coefficient is a number's whole effect."""
    terms = example.estimate.design.terms
    for term in terms:
        factor, *others = term.factors
        if term.name == name and not others and factor.levels is None and not factor.variable.width:
            rest = {
                use.name for each in terms if each is not term for part in each.factors for use in part.variable.uses
            }
            if not rest & {use.name for use in factor.variable.uses} and (step := steps.of_term(example, term)):
                return step
    return steps.Step(1, f"By the coefficient of {name}")


def _effect(grouped: Grouped, question: Prediction, table: pl.DataFrame, term: str) -> Section:
    response, by, step = response_of(question), grouped.keys.columns, _step(grouped.example, term)
    own = _of_term(table, term).sort("estimate", descending=True)
    if own.is_empty():
        return Section(term, ["No group has an estimate of it."])
    rows, count = step.size * own.select(_BOUNDS).to_numpy(), len(own)
    clear = np.flatnonzero(is_clear(rows)).tolist()
    told = dict.fromkeys(clear[:1] + clear[-1:] or [0, count - 1])
    higher, lower = int((rows[:, 1] > 0).sum()), int((rows[:, 2] < 0).sum())
    sentences = [
        f"The effect is clearly upward in {higher or 'none'} of the {response.count(count, 'group')}, "
        f"and clearly downward in {lower or 'none'}.",
        *(f"{step.words} ({_called(own, by, i)}), {response.change(rows[i])}." for i in told),
    ]
    shown = np.r_[:_EXTREMES, count - _EXTREMES : count] if count > 3 * _EXTREMES else np.arange(count)
    notes = [f"The table shows the {_EXTREMES} highest and the {_EXTREMES} lowest."] * (len(shown) < count)
    notes.append(
        f"Each row is the change in {response.changes.name} {step.words[0].lower()}{step.words[1:]}. "
        "The highest and the lowest owe part of their place to chance."
    )
    cells = tabled(own[shown].select(by).to_dict(), response.change_columns(rows[shown]), own["note"][shown].to_list())
    figure = _drawn(grouped, question, {response.level: table}, [term], None)
    return Section(
        term, sentences, table=cells, notes=notes, figures=[(f"The coefficient of {term} in each group.", figure)]
    )


def _estimates(heading: str, response: Response, table: pl.DataFrame, named: Sequence[str], verb: str) -> Section:
    """Rows of estimates, of which a few are also put in words."""
    if table.is_empty():
        raise RegbandError("There are no new rows to report on.")
    first = table[:_MOST_LISTED]
    numbers, few = _numbers(first), range(len(table) if len(table) <= MOST_SENTENCES else 0)
    sentences = [f"For {_called(first, named, row)}, {said(response, verb, numbers, row)}" for row in few]
    values = ends(numbers, response.leading)[:, 0]
    if not few and len(first) == len(table) and not np.isnan(values).all():
        for word, row in (("highest", int(np.nanargmax(values))), ("lowest", int(np.nanargmin(values)))):
            sentences.append(f"The {word} is for {_called(first, named, row)}: {said(response, verb, numbers, row)}")
    columns = response.value_columns("Estimate", numbers, response.purposes)
    cells = tabled(first.select(named).to_dict(), columns, first["note"].to_list())
    return Section(heading, sentences, table=cells, notes=cut(len(first), len(table)))


def _answers(grouped: Grouped, question: Prediction, asked: Request) -> tuple[str, list[Section]]:
    response, by, levels = response_of(question), grouped.keys.columns, question.levels
    undo = question.back_transform
    if asked.steps is not None:

        def ahead(total: bool) -> pl.DataFrame:
            return to_polars(
                by_group.forecast(
                    grouped,
                    asked.steps,
                    asked.new,
                    total,
                    lambda one: Prediction.for_forecasts(one, "both", levels, undo),
                )
            )

        each, clock = ahead(False), grouped.example.clock
        assert clock is not None
        sections = [_estimates("Step by step", response, each, [*by, clock.name], "forecast")]
        if asked.steps > 1:
            name = f"the {'total of ' * (not response.event)}{response.summed.values.name}"
            summed = replace(response.summed, values=response.summed.values._replace(name=name))
            total = _estimates(f"The next {asked.steps} steps", summed, ahead(True), by, "forecast")
            sections = [total, sections[0]._replace(sentences=())]
        return f"Forecast of {response.values.name}", sections
    if asked.new is not None:
        found, *_ = by_group.predict(
            grouped, asked.new, asked.keep, lambda one: Prediction.of(one, "both", levels, asked.errors, undo, False)
        )
        named = list(dict.fromkeys([*by, *asked.keep]))
        return f"Estimated {response.values.name}", [
            _estimates("Estimates", response, to_polars(found), named, "estimated")
        ]
    return f"What explains {response.subject}", []


def write_group_report(grouped: Grouped, path: object, asked: Request, command: str | None = None) -> Path:
    """`command` is the one that asked for it, if any did."""
    asked = asked.checked()
    question = asked.question(grouped.example)
    new = asked.new.path if isinstance(asked.new, File) else asked.new
    target = output_path(
        path, [*grouped.split.source.paths, *(expand(str(new)) if isinstance(new, str | Path) else ())]
    )

    (title, answers), table = _answers(grouped, question, asked), _coefficients(grouped, asked.level)
    by, terms = grouped.keys.columns, _terms(table) if grouped.example.estimate.design.terms else []
    sections, appendix = list[Section](), list[Section]()
    for section in answers:  # a long table is folded away, and its start is shown
        assert section.table is not None
        if (count := len(section.table.rows)) > MOST_ROWS:
            appendix.append(section._replace(sentences=()))
            start = replace(section.table, rows=section.table.rows[: 2 * _EXTREMES])
            section = section._replace(table=start, notes=[*cut(2 * _EXTREMES, count), "The appendix goes on."])
        sections.append(section)
    sections += [_effect(grouped, question, table, term) for term in terms[:_MOST_TERMS]]
    notes = [f"The appendix has the other terms: {listing(terms[_MOST_TERMS:])}."] * (len(terms) > _MOST_TERMS)
    notes += [*grouped.notes, "Each interval holds on its own. An effect is an association, and need not be a cause."]
    failed = [Point(f"{grouped.split.groups.label(group)}: {why}") for group, why in grouped.failed.items()]
    sections.append(Section("About the groups", points=failed[:_EXTREMES], notes=[*notes, _UNCHECKED]))

    fitted = f"{grouped.spec.text}, by the method {grouped.method.name}."
    if family := grouped.spec.family:
        fitted += f" They are on the scale of the log {'odds' if family.most == 1 else 'mean'}."
    appendix.append(
        Section(
            "Coefficients",
            [fitted],
            table=grid(table[:_MOST_LISTED], asked.level, COEFFICIENT),
            notes=cut(_MOST_LISTED, len(table)),
        )
    )
    appendix.append(reproducing(grouped.example, target, asked, command, grouped))
    about = f"Each of the {response_of(question).count(len(grouped), 'group')} of {listing(by)} is fitted on its own."
    text = page(asked.title or f"{title}, by {listing(by)}", sections, about, appendix)
    with written(target) as stream:
        stream.write(text.encode())
    return target
