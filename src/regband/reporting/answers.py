"""What a report leads with: the new rows, the forecast or the comparison that was asked for."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np

from regband import limits
from regband.arrays import Array
from regband.data.calendar import DAY, Calendar, to_clock
from regband.data.dates import date_text
from regband.data.source import batches
from regband.errors import RegbandError
from regband.formula.dates import LABELS
from regband.inference import forecast, marginal, totals
from regband.inference.confidence import Confidence
from regband.inference.new import NewRows
from regband.inference.prediction import Prediction
from regband.predictive.scales import IDENTITY
from regband.present.page import Section
from regband.reporting.estimates import cells, in_order, listed, response_of
from regband.reporting.figures import FORECAST_LEVELS, draw
from regband.reporting.plotted import row_names
from regband.reporting.response import Response, ends, tabled
from regband.results import Result

_MOST_ROWS, _MOST_SENTENCES, _MOST_COLUMNS = 60, 3, 5


class Answer(NamedTuple):
    title: str
    sections: list[Section]
    intervals: str  # the kind that it rests on, as the checks name it
    covers: str | None = None  # a predictor that then needs no finding and no figure


def _total(question: Prediction, rows: NewRows, response: Response, lead: str) -> tuple[str, list[str]]:
    """The sentence, and the notes to it."""
    table = totals.total(question, rows)
    (row,), (note,) = ends(table, "pred"), table["note"].tolist()
    if np.isnan(row[0]):
        return f"No total can be given. {note}", []
    why = "The total's interval is not the sum of the rows' intervals, since their errors partly cancel."
    return f"{lead}, the total of {response.values.name} is estimated at {response.value(row)}.", [why]


def _cut(shown: int, count: int) -> list[str]:
    return [f"The table shows the first {shown} of {count} rows."] * (shown < count)


def new_rows(question: Prediction, rows: NewRows, keep: Sequence[str], total: bool) -> Answer:
    response, first = response_of(question), rows.head(_MOST_ROWS)
    table, name = first.answer(question), response.values.name
    count = rows.source.rows or sum(len(batch) for part in rows.source.parts for batch in batches(part))
    if not count:
        raise RegbandError("There are no new rows to report on.")
    names = row_names(table, keep) if keep else [f"Row {i + 1}" for i in range(len(table))]
    shown = rows.keep if len(rows.keep) <= _MOST_COLUMNS else keep
    labels = ({} if keep or (shown and count == 1) else {"Row": range(1, len(table) + 1)}) | {
        each: table[each] for each in shown
    }
    sentences, notes = [], _cut(len(table), count)
    if total:
        sentence, why = _total(question, rows, response, f"Over the {response.count(count, 'new row')}")
        sentences, notes = [sentence], notes + why
    elif count <= _MOST_SENTENCES:
        for label, row, note in zip(names, ends(table, "pred"), table["note"].tolist()):
            said = "cannot be estimated" if np.isnan(row[0]) else f"is estimated at {response.value(row)}"
            sentences.append(f"{label if keep or count > 1 else 'The new row'}: {name} {said}. {note or ''}".strip())
    notes.append("Plan by the interval for a single case. The other says where the average of many such cases lies.")
    numbers = response.value_columns("Estimate", table, {"pred": "for a single case", "conf": "for the average"})
    figures = (
        [("The new rows and their intervals.", draw(question, "predictions", new=first, keep=keep))]
        if count > 1
        else []
    )
    section = Section(
        "Estimates", sentences, table=tabled(labels, numbers, table["note"]), notes=notes, figures=figures
    )
    return Answer(f"Estimated {'total ' * total}{name}", [section], "predictions")


def _periods(calendar: Calendar, times: Array) -> list[str]:
    """Times named as finely as the step needs: 2026, Q1 2026, Jan 2026, or the day and hour."""
    if calendar.coding == "number":
        return [f"{time:.12g}" for time in times]
    texts = [date_text(seconds / DAY) for seconds in to_clock(times, calendar.coding, calendar.zone)]
    if calendar.days < 28:
        return (
            [text.removesuffix(":00") for text in texts]
            if calendar.days >= 1
            else [f"{t} 00:00:00"[:19].removesuffix(":00") for t in texts]
        )
    dates = [datetime.fromisoformat(text) for text in texts]
    if calendar.word == "quarter":
        return [f"{LABELS['quarter'][(date.month - 1) // 3]} {date.year}" for date in dates]
    return [
        str(date.year) if calendar.days > 360 else f"{LABELS['month'][date.month - 1]} {date.year}" for date in dates
    ]


def future(question: Prediction, rows: NewRows, total: bool) -> Answer:
    regression, response = question.regression, response_of(question)
    question = Prediction.for_forecasts(regression, "prediction", question.levels, question.scale is not IDENTITY)
    time, calendar, name = regression.clock, regression.timeline.calendar, response.values.name
    assert time is not None
    table, periods = forecast.forecast(question, rows), _periods(calendar, rows.first(limits.STEPS).values[time])
    values, sentences, notes = ends(table, "pred"), [], _cut(_MOST_ROWS, len(table))
    if total and len(table) > 1:
        sentence, why = _total(question, rows, response, f"From {periods[0]} to {periods[-1]}")
        sentences, notes = [sentence], notes + why
    for row in dict.fromkeys([0, len(table) - 1]):
        said = "cannot be forecast" if np.isnan(values[row, 0]) else f"is forecast at {response.value(values[row])}"
        sentences.append(f"For {f'{time.name} ' * (calendar.coding == 'number')}{periods[row]}, {name} {said}.")
    if len({use.name for use in regression.estimate.design.spec.predictors} - {time.name}):
        notes.append("The future values of the other predictors are taken as known.")
    numbers = response.value_columns("Forecast", table, {"pred": ""})
    shown = tabled({time.name: periods[:_MOST_ROWS]}, numbers, table["note"])
    bands = replace(question, levels=Confidence((min(FORECAST_LEVELS), response.level)))
    figures = [("The latest values and the forecast.", draw(bands, "forecast", new=rows))]
    sections = [Section("Forecast", sentences, figures=figures), Section("Step by step", table=shown, notes=notes)]
    return Answer(f"Forecast of {name}", sections, "predictions")


def _pairs(table: Result, labels: Sequence[str]) -> list[tuple[str, str]]:
    """The two levels of each comparison. A label may itself hold a minus sign."""
    found = {f"{later} - {earlier}": (later, earlier) for later, earlier in permutations(labels, 2)}
    return [found[term] for term in table["term"]]


def comparison(question: Prediction, category: object, to: object, by: Any) -> Answer:
    regression, response = question.regression, response_of(question)
    (name, *by), at = in_order(regression, [category, *listed(by)], None)
    if not any(
        name in (each.variable.name, each.variable.uses[0].name) and each.levels is not None
        for term in regression.estimate.design.terms
        for each in term.factors
    ):
        raise RegbandError(f"compare takes a category, and {name!r} is a number. Write C({name}) in the formula.")
    table = marginal.compare(regression, name, to, by, at, question.levels, False)
    means = marginal.means(regression, [*by, name], at, question.levels, question.scale is not IDENTITY)
    pairs, rows = _pairs(table, list(dict.fromkeys(means[name]))), ends(table)
    known = np.flatnonzero(~np.isnan(rows[:, 0]))
    clear = known[(rows[known, 1] > 0) | (rows[known, 2] < 0)]
    told = (
        known
        if len(table) <= _MOST_SENTENCES
        else np.sort(clear[np.argsort(-np.abs(rows[clear, 0]))[:_MOST_SENTENCES]])
    )
    sentences = []
    if len(told) < len(table):
        largest = " These are the largest." * (len(told) < len(clear))
        sentences.append(
            f"The direction is clear in {len(clear)} of the {response.count(len(table), 'comparison')}.{largest}"
        )
    for row, cell in zip(told, np.array(cells(table))[told]):
        where = f"Where {name} is {pairs[row][0]} rather than {pairs[row][1]}" + (f", at {cell}" if cell else "")
        sentences.append(f"{where}, {response.change(rows[row])}.")
    numbers = response.value_columns("Adjusted mean", means, {"conf": ""})
    lead = Section(
        "Adjusted means",
        sentences,
        table=tabled({each: means[each][:_MOST_ROWS] for each in (*by, name)}, numbers, means["note"]),
        notes=[
            f"An adjusted mean is the average {response.values.name} if every row had that {name}, all else equal.",
            *_cut(_MOST_ROWS, len(means)),
        ],
        figures=[("The adjusted means and their intervals.", draw(question, "means", x=name, by=by))],
    )
    labels = {each: table[each] for each in by} | {name: [" against ".join(pair) for pair in pairs[:_MOST_ROWS]]}
    notes = [
        "These intervals hold together, so any of them can be picked out after looking.",
        *_cut(_MOST_ROWS, len(table)),
    ]
    differences = Section(
        "Differences", table=tabled(labels, response.change_columns(rows), table["note"]), notes=notes
    )
    return Answer(f"{response.values.name} by {name}", [lead, differences], "coefficients", name)
