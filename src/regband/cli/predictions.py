"""Tables of predictions and of forecasts, and the remarks that go with them."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from regband.cli.session import Session
from regband.errors import RegbandError
from regband.inference import totals
from regband.inference.forecast import forecast, future_rows
from regband.inference.new import NewRows
from regband.inference.outlook import FORECAST
from regband.inference.prediction import Prediction
from regband.predictive.scales import can_undo, scale_of
from regband.present.frames import to_polars
from regband.present.grids import ROW, Style, label, shows_median

_MEDIAN = "The median is the middle case: half of such cases lie below it."
_WANDERING = "wandering, as learnt from the series"
_KINDS = {"both": ("line", "predictions"), "confidence": ("line",), "prediction": ("predictions",), "none": ()}
_ROW_NUMBER = "\0"  # no column of a user's has this name
RELATED = "The steps' errors are related, so the interval of the total is not the sum of theirs."
STEPS = {"conf": "interval for the expected value", "pred": "interval for the actual value"}


def _style(question: Prediction, forecasts: bool) -> Style:
    levels = question.levels
    return Style(
        list(levels.values) if levels.listed else levels.values[0],
        STEPS if forecasts else ROW,
        of_response=True,
        back_transform=question.back_transform,
        errors=None if forecasts else question.kind.name,
        precise=not forecasts,
    )


def show_predictions(session: Session, question: Prediction, rows: NewRows) -> None:
    text, forecasts, medians = session.format == "text", set[bool](), set[bool]()

    def tables() -> Iterator[pl.DataFrame]:
        for table in _on_both_scales(question, rows) if text else session.answers(question, rows):
            if session.regression.clock:
                forecasts.update(table["note"].str.contains(FORECAST, literal=True).fill_null(False).unique())
            medians.add(shows_median(table))
            yield table

    def remarks() -> Iterator[str]:
        errors = [] if forecasts == {True} else [question.kind.name]
        if any(forecasts):
            errors.append(f"for forecasts, {_WANDERING}")
        undone = question.back_transform
        yield f"{session.units(undone, beside=text and not undone)} {_MEDIAN * any(medians)}"
        yield f"Method: {session.fit.method}." + f" Errors: {'; '.join(errors)}." * question.about_actual_values
        if kinds := _KINDS[question.interval]:
            yield session.verdict(question.kind.name, *kinds)

    session.show(tables(), _style(question, forecasts=False), remarks(), rows)


def show_forecast(session: Session, question: Prediction, steps: int, total: bool) -> None:
    clock = session.regression.clock
    if clock:
        session.require_at(leave=[clock.name])
        if clock.name in session.lists:
            raise RegbandError("The times of a forecast follow from --steps. For other times, use regband predict.")
    rows = session.opened(future_rows(session.regression, steps, session.new if session.file else session.at or None))
    assert clock is not None
    tables = [to_polars(forecast(question, rows))]
    if total:
        tables = with_total(tables[0], to_polars(totals.total(question, rows)), clock.name, session.format == "text")
    remarks = [
        f"{session.units(question.back_transform)} {_MEDIAN * shows_median(tables[0])}",
        RELATED * (total and steps > 1),
        f"Errors: {_WANDERING}, so the forecast starts from where it last stood.",
        session.verdict(None, "predictions"),
    ]
    session.show(tables, _style(question, forecasts=True), remarks)


def with_total(steps: pl.DataFrame, summed: pl.DataFrame, time: str, joined: bool) -> list[pl.DataFrame]:
    """The row of a total has the word 'total' for its time. Unless they are `joined`, the times keep their type."""
    note = summed["note"].str.replace(FORECAST, "", literal=True).str.strip_chars().replace("", None)
    summed = summed.with_columns(note, pl.lit("total").alias(time))
    summed = pl.concat([steps.drop(time).clear(), summed], how="diagonal").select(steps.columns)
    if not joined:
        return [steps, summed]
    return [pl.concat([steps.with_columns(pl.Series(time, [label(each) for each in steps[time]])), summed])]


def _on_both_scales(question: Prediction, rows: NewRows) -> Iterator[pl.DataFrame]:
    """Each row on the formula's scale and, below it, in the original units."""
    spec = question.regression.estimate.design.spec
    if question.back_transform or not can_undo(spec):
        yield from map(to_polars, rows.answers(question))
        return
    original = scale_of(spec, True)
    names = spec.response.name, original.name
    for results in zip(rows.answers(question), rows.answers(replace(question, scale=original))):
        tables = [to_polars(result) for result in results]
        place = tables[0].get_column_index("estimate")
        named = [table.insert_column(place, pl.lit(name).alias("units of")) for table, name in zip(tables, names)]
        both = pl.concat([table.with_row_index(_ROW_NUMBER) for table in reversed(named)], how="diagonal")
        yield both.sort(_ROW_NUMBER, both["units of"] != names[0]).drop(_ROW_NUMBER)
