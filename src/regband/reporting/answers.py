"""What a report leads with: the new rows, the forecast or the comparison that was asked for."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np

from regband import limits
from regband.arrays import Array
from regband.data.calendar import Calendar, to_clock
from regband.data.source import batches
from regband.errors import RegbandError, listed, listing, quote
from regband.formula.dates import LABELS
from regband.formula.design import Term
from regband.inference import forecast, marginal, scenarios, totals
from regband.inference.confidence import Confidence
from regband.inference.new import NewRows
from regband.inference.outlook import FORECAST
from regband.inference.prediction import Prediction
from regband.present.grids import tabled
from regband.present.page import Section
from regband.reporting import events
from regband.reporting.estimates import cells, in_order, response_of
from regband.reporting.figures import FORECAST_LEVELS, draw
from regband.reporting.plotted import row_names
from regband.reporting.response import Response, ends, is_clear
from regband.results import Result

MOST_ROWS, MOST_SENTENCES, _MOST_COLUMNS = 60, 3, 5
_WHICH = "Plan by the interval for a single case. The other says where the average of many such cases lies."
_CHANCE = "The interval is for the chance among many such cases. A single case either has the event or has not."
_SHARE = "The average is the chance in each trial. A single case is the share in that row's trials."
_CANCEL = "The total's interval is not the sum of the rows' intervals, since their errors partly cancel."
_TOGETHER = "These intervals hold together, so any of them can be picked out after looking."


class Answer(NamedTuple):
    title: str
    sections: list[Section]
    intervals: tuple[str, ...]  # the kinds that it rests on, as the checks name it
    covers: tuple[str, ...] = ()  # predictors that then need no finding and no figure


def said(response: Response, verb: str, table: Result, row: int) -> str:
    """One row's value with its leading interval, and its note."""
    values, note = ends(table, response.leading), (table["note"].tolist()[row] or "").replace(FORECAST, "")
    clause = f"cannot be {verb}" if np.isnan(values[row, 0]) else f"is {verb} at {response.value(values[row], values)}"
    return f"{response.subject} {clause}. {note.strip()}".strip()


def _total(question: Prediction, rows: NewRows) -> str:
    response = response_of(question)
    clause = said(response.summed, "estimated", totals.total(question, rows), 0)
    return f"the {clause}" if response.event else f"the total of {clause}"


def cut(shown: int, count: int) -> list[str]:
    return [f"The table shows the first {shown} of {count} rows."] * (shown < count)


def new_rows(question: Prediction, rows: NewRows, keep: Sequence[str], total: bool) -> Answer:
    response, first = response_of(question), rows.head(MOST_ROWS)
    count = rows.source.rows or sum(len(batch) for part in rows.source.parts for batch in batches(part))
    if not count:
        raise RegbandError("There are no new rows to report on.")
    table, sentences, figures = first.answer(question), [], []
    if total:
        sentences = [f"Over the {response.count(count, 'new row')}, {_total(question, rows)}"]
    elif count <= MOST_SENTENCES:
        names = row_names(table, keep) if keep or count > 1 else ["The new row"]
        sentences = [f"{name}: {said(response, 'estimated', table, row)}" for row, name in enumerate(names)]
    if count > 1:
        figures = [("The new rows and their intervals.", draw(question, "predictions", new=first, keep=keep))]
    labels: dict[str, Any] = {} if keep or count == 1 else {"Row": range(1, len(table) + 1)}
    labels |= {name: table[name] for name in (rows.keep if len(rows.keep) <= _MOST_COLUMNS else keep)}
    numbers = response.value_columns("Estimate", table, response.purposes)
    shown, notes = tabled(labels, numbers, table["note"]), [*cut(len(table), count), *[_CANCEL] * total]
    notes.append(_CHANCE if response.chance else _SHARE if response.event else _WHICH)
    section = Section("Estimates", sentences, table=shown, notes=notes, figures=figures)
    name = (response.summed if total else response).values.name
    kinds = ("line",) if response.chance and not total else ("predictions", "line")
    return Answer(f"Estimated {'total ' * total}{name}", [section], kinds)


def _periods(calendar: Calendar, times: Array) -> list[str]:
    """Times named as finely as the step needs: 2026, Q1 2026, Jan 2026, or the day and hour."""
    if calendar.coding == "number":
        return [f"{time:.12g}" for time in times]
    moments = np.rint(to_clock(times, calendar.coding, calendar.zone)).astype("M8[s]")
    if calendar.days < 28:
        unit: Any = "D" if calendar.days >= 1 else "s" if calendar.days < 1 / 1441 else "m"
        return [text.replace("T", " ") for text in np.datetime_as_string(moments, unit)]
    years, months = np.divmod(moments.astype("M8[M]").astype(int) + 12 * 1970, 12)
    if calendar.word == "quarter":
        return [f"{LABELS['quarter'][month // 3]} {year}" for year, month in zip(years, months)]
    if calendar.days > 360:
        return list(map(str, years))
    return [f"{LABELS['month'][month]} {year}" for year, month in zip(years, months)]


def future(question: Prediction, rows: NewRows, total: bool) -> Answer:
    regression, response = question.regression, response_of(question)
    question = Prediction.for_forecasts(regression, "both", question.levels, question.back_transform)
    time, calendar = regression.clock, regression.timeline.calendar
    assert time is not None
    table, periods = forecast.forecast(question, rows), _periods(calendar, rows.first(limits.STEPS).values[time])
    named, notes = f"{time.name} " * (calendar.coding == "number"), cut(MOST_ROWS, len(table))
    first_and_last = dict.fromkeys([0, len(table) - 1])
    sentences = [f"For {named}{periods[row]}, {said(response, 'forecast', table, row)}" for row in first_and_last]
    if total and len(table) > 1:
        sentences.insert(0, f"From {named}{periods[0]} to {periods[-1]}, {_total(question, rows)}")
        notes.append(_CANCEL)
    if any(use.name != time.name for use in regression.estimate.design.spec.predictors):
        notes.append("The future values of the other predictors are taken as known.")
    numbers = response.value_columns("Forecast", table, {response.leading: ""})
    shown = tabled({time.name: periods[:MOST_ROWS]}, numbers, table["note"].tolist()[:MOST_ROWS])
    bands = replace(question, interval="prediction", levels=Confidence((min(FORECAST_LEVELS), response.level)))
    figures = [("The latest values and the forecast.", draw(bands, "forecast", new=rows))]
    sections = [Section("Forecast", sentences, figures=figures), Section("Step by step", table=shown, notes=notes)]
    return Answer(f"Forecast of {response.subject}", sections, ("predictions",))


def _pairs(table: Result, labels: Sequence[str]) -> list[tuple[str, str]]:
    """The two levels of each comparison. A label may itself hold a minus sign."""
    found = {f"{later} - {earlier}": (later, earlier) for later, earlier in permutations(labels, 2)}
    return [found[term] for term in table["term"]]


def _differences(response: Response, name: str, table: Result, pairs: list[tuple[str, str]]) -> list[str]:
    """All of a few comparisons, or the largest of many."""
    rows, where, sentences = ends(table), cells(table), []
    told = np.flatnonzero(~np.isnan(rows[:, 0]))
    if len(table) > MOST_SENTENCES:
        clear = np.flatnonzero(is_clear(rows))
        told = clear[np.argsort(-np.abs(rows[clear, 0]))[:MOST_SENTENCES]]
        share = f"{len(clear) or 'none'} of the {response.count(len(table), 'comparison')}"
        sentences.append(f"The direction is clear in {share}." + " These are the largest." * (len(told) < len(clear)))
    for row in told:
        levels = f"{name} is {pairs[row][0]} rather than {pairs[row][1]}" + (where[row] and f", at {where[row]}")
        sentences.append(f"Where {levels}, {response.change(rows[row], rows)}.")
    return sentences


def comparison(question: Prediction, category: object, to: object, by: Any) -> Answer:
    regression, response = question.regression, response_of(question).averaged
    (name, *by), at = in_order(regression, [category, *listed(by)], None)
    for each in (name, *by):
        if not scenarios.variable(regression.with_rows("A comparison"), each, {}).labels:
            raise RegbandError(f"{quote(each)} is a number, with no levels to compare. Write C({each}) in the formula.")
    table = marginal.compare(regression, name, to, by, at, question.levels, False)
    means = marginal.means(regression, [*by, name], at, question.levels, question.back_transform)
    pairs, measured = _pairs(table, list(dict.fromkeys(means[name]))), response.values.name

    labels = {each: means[each][:MOST_ROWS] for each in (*by, name)}
    average = "geometric mean of" if question.scale.logarithm else "average"
    meaning = f"An adjusted mean is the {average} {measured} if every row had that {name}, all else equal."
    lead = Section(
        "Adjusted means",
        _differences(response, name, table, pairs),
        table=tabled(labels, response.value_columns("Adjusted mean", means, {"conf": ""}), means["note"]),
        notes=[meaning, *cut(MOST_ROWS, len(means))],
        figures=[("The adjusted means and their intervals.", draw(question, "means", x=name, by=by))],
    )
    labels = {each: table[each] for each in by} | {name: [" against ".join(pair) for pair in pairs[:MOST_ROWS]]}
    notes = [_TOGETHER, *[f"The differences are in {response.changes.name}."] * (response.changes.name != measured)]
    numbers = response.change_columns(ends(table))
    if (linked := response_of(question)).family:
        ratios = marginal.compare(regression, name, to, by, at, question.levels, True)
        (heading, values), (_, bounds) = linked.change_columns(np.log(ends(ratios))).items()
        numbers |= {heading: values, "Its interval": bounds}
        notes.append(f"Each {linked.family.ratio} is that of the two adjusted means.")
    shown = tabled(labels, numbers, table["note"])
    differences = Section("Differences", table=shown, notes=[*notes, *cut(MOST_ROWS, len(table))])
    return Answer(f"Comparison of {response.subject} by {name}", [lead, differences], ("coefficients", "line"), (name,))


def event_study(question: Prediction, term: Term) -> Answer:
    response, view = response_of(question), events.event(question, term.name, None, False)
    (table,), periods, references = view.tables.values(), view.axis.labels, view.references
    assert periods is not None and references is not None
    rows, shown = ends(table), np.flatnonzero(~references)
    base = listing(periods[row] for row in np.flatnonzero(references))
    against = f" against {view.axis.name} {base}" if base else ""
    known = shown[~np.isnan(rows[shown, 0])]
    clear = is_clear(rows[known]).sum()
    sentences = [f"At {view.axis.name} {periods[row]}{against}, {response.change(rows[row])}." for row in known[-1:]]
    sentences.append(f"The direction is clear in {clear or 'none'} of the {response.count(len(known), 'period')}.")
    notes = [f"Each is the effect of {term.name}{against}. {view.caption}".strip()]
    notes.append("Periods before the event should show no difference. Each interval holds on its own.")
    labels = {view.axis.name: [periods[row] for row in shown]}
    steps = tabled(labels, response.change_columns(rows[shown]), [table["note"].tolist()[row] for row in shown])
    figures = [("The effect in each period.", draw(question, "event", terms=term.name))]
    sections = [
        Section("Event study", sentences, figures=figures),
        Section("Period by period", table=steps, notes=notes),
    ]
    covers = tuple(use.name for factor in term.factors for use in factor.variable.uses)
    return Answer(f"Event study of {response.subject}", sections, ("coefficients",), covers)
