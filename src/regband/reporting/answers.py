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
from regband.errors import RegbandError, quote
from regband.formula.dates import LABELS
from regband.inference import forecast, marginal, scenarios, totals
from regband.inference.confidence import Confidence
from regband.inference.new import NewRows
from regband.inference.outlook import FORECAST
from regband.inference.prediction import Prediction
from regband.predictive.scales import IDENTITY
from regband.present.page import Section
from regband.reporting.estimates import cells, in_order, listed, response_of
from regband.reporting.figures import FORECAST_LEVELS, draw
from regband.reporting.plotted import row_names
from regband.reporting.response import Response, ends, tabled
from regband.results import Result

_MOST_ROWS, _MOST_SENTENCES, _MOST_COLUMNS = 60, 3, 5
_WHICH = "Plan by the interval for a single case. The other says where the average of many such cases lies."
_CANCEL = "The total's interval is not the sum of the rows' intervals, since their errors partly cancel."
_TOGETHER = "These intervals hold together, so any of them can be picked out after looking."


class Answer(NamedTuple):
    title: str
    sections: list[Section]
    intervals: tuple[str, ...]  # the kinds that it rests on, as the checks name it
    covers: str | None = None  # a predictor that then needs no finding and no figure


def _said(response: Response, verb: str, table: Result, row: int) -> str:
    """One row's value with its interval for a single case, and its note."""
    values, note = ends(table, "pred"), (table["note"].tolist()[row] or "").replace(FORECAST, "")
    said = f"cannot be {verb}" if np.isnan(values[row, 0]) else f"is {verb} at {response.value(values[row], values)}"
    return f"{response.values.name} {said}. {note.strip()}".strip()


def _total(question: Prediction, rows: NewRows) -> str:
    return f"the total of {_said(response_of(question), 'estimated', totals.total(question, rows), 0)}"


def _cut(shown: int, count: int) -> list[str]:
    return [f"The table shows the first {shown} of {count} rows."] * (shown < count)


def new_rows(question: Prediction, rows: NewRows, keep: Sequence[str], total: bool) -> Answer:
    response, first = response_of(question), rows.head(_MOST_ROWS)
    count = rows.source.rows or sum(len(batch) for part in rows.source.parts for batch in batches(part))
    if not count:
        raise RegbandError("There are no new rows to report on.")
    table, sentences, figures = first.answer(question), [], []
    if total:
        sentences = [f"Over the {response.count(count, 'new row')}, {_total(question, rows)}"]
    elif count <= _MOST_SENTENCES:
        names = row_names(table, keep) if keep or count > 1 else ["The new row"]
        sentences = [f"{name}: {_said(response, 'estimated', table, row)}" for row, name in enumerate(names)]
    if count > 1:
        figures = [("The new rows and their intervals.", draw(question, "predictions", new=first, keep=keep))]
    labels: dict[str, Any] = {} if keep or count == 1 else {"Row": range(1, len(table) + 1)}
    labels |= {name: table[name] for name in (rows.keep if len(rows.keep) <= _MOST_COLUMNS else keep)}
    numbers = response.value_columns("Estimate", table, {"pred": "for a single case", "conf": "for the average"})
    shown, notes = tabled(labels, numbers, table["note"]), [*_cut(len(table), count), *[_CANCEL] * total, _WHICH]
    section = Section("Estimates", sentences, table=shown, notes=notes, figures=figures)
    return Answer(f"Estimated {'total ' * total}{response.values.name}", [section], ("predictions", "line"))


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
    question = Prediction.for_forecasts(regression, "prediction", question.levels, question.scale is not IDENTITY)
    time, calendar = regression.clock, regression.timeline.calendar
    assert time is not None
    table, periods = forecast.forecast(question, rows), _periods(calendar, rows.first(limits.STEPS).values[time])
    named, notes = f"{time.name} " * (calendar.coding == "number"), _cut(_MOST_ROWS, len(table))
    first_and_last = dict.fromkeys([0, len(table) - 1])
    sentences = [f"For {named}{periods[row]}, {_said(response, 'forecast', table, row)}" for row in first_and_last]
    if total and len(table) > 1:
        sentences.insert(0, f"From {named}{periods[0]} to {periods[-1]}, {_total(question, rows)}")
        notes.append(_CANCEL)
    if any(use.name != time.name for use in regression.estimate.design.spec.predictors):
        notes.append("The future values of the other predictors are taken as known.")
    numbers = response.value_columns("Forecast", table, {"pred": ""})
    shown = tabled({time.name: periods[:_MOST_ROWS]}, numbers, table["note"].tolist()[:_MOST_ROWS])
    bands = replace(question, levels=Confidence((min(FORECAST_LEVELS), response.level)))
    figures = [("The latest values and the forecast.", draw(bands, "forecast", new=rows))]
    sections = [Section("Forecast", sentences, figures=figures), Section("Step by step", table=shown, notes=notes)]
    return Answer(f"Forecast of {response.values.name}", sections, ("predictions",))


def _pairs(table: Result, labels: Sequence[str]) -> list[tuple[str, str]]:
    """The two levels of each comparison. A label may itself hold a minus sign."""
    found = {f"{later} - {earlier}": (later, earlier) for later, earlier in permutations(labels, 2)}
    return [found[term] for term in table["term"]]


def _differences(response: Response, name: str, table: Result, pairs: list[tuple[str, str]]) -> list[str]:
    """All of a few comparisons, or the largest of many."""
    rows, where, sentences = ends(table), cells(table), []
    told = np.flatnonzero(~np.isnan(rows[:, 0]))
    if len(table) > _MOST_SENTENCES:
        clear = np.flatnonzero((rows[:, 1] > 0) | (rows[:, 2] < 0))
        told = clear[np.argsort(-np.abs(rows[clear, 0]))[:_MOST_SENTENCES]]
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
    means = marginal.means(regression, [*by, name], at, question.levels, question.scale is not IDENTITY)
    pairs, measured = _pairs(table, list(dict.fromkeys(means[name]))), response.values.name

    labels = {each: means[each][:_MOST_ROWS] for each in (*by, name)}
    meaning = f"An adjusted mean is the average {measured} if every row had that {name}, all else equal."
    lead = Section(
        "Adjusted means",
        _differences(response, name, table, pairs),
        table=tabled(labels, response.value_columns("Adjusted mean", means, {"conf": ""}), means["note"]),
        notes=[meaning, *_cut(_MOST_ROWS, len(means))],
        figures=[("The adjusted means and their intervals.", draw(question, "means", x=name, by=by))],
    )
    labels = {each: table[each] for each in by} | {name: [" against ".join(pair) for pair in pairs[:_MOST_ROWS]]}
    notes = [_TOGETHER, *[f"The differences are in {response.changes.name}."] * (response.changes.name != measured)]
    shown = tabled(labels, response.change_columns(ends(table)), table["note"])
    differences = Section("Differences", table=shown, notes=[*notes, *_cut(_MOST_ROWS, len(table))])
    return Answer(f"Comparison of {measured} by {name}", [lead, differences], ("coefficients", "line"), name)
