"""The rows that follow a series, on its own calendar."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from regband import limits
from regband.arrays import Array
from regband.data.batch import Place
from regband.data.reading import Reading
from regband.errors import RegbandError, counted, listing, quote, whole_number
from regband.inference.new import NewRows
from regband.inference.prediction import Prediction
from regband.inference.regression import Regression
from regband.results import Result, stacked


def future_rows(regression: Regression, steps: object, new: Any) -> NewRows:
    """`new` holds the other predictors: one row for each step, or one for all."""
    time, spec = regression.clock, regression.estimate.design.spec
    if time is None:
        fix = "Fit one series, without cluster=." if spec.time else "Fit with time= and the column of times."
        raise RegbandError(f"A forecast needs a series. {fix}")
    if (count := whole_number("steps", steps, 1)) > limits.STEPS:
        raise RegbandError(f"{count:,} steps are past the limit of {limits.STEPS:,}.")
    others = list(dict.fromkeys(use.name for use in spec.predictors if use.name != time.name))
    if others and new is None:
        raise RegbandError(f"A forecast needs the future values of {listing(map(quote, others))}. Give them with new=.")
    timeline = regression.timeline
    times = timeline.calendar.after(timeline.end, count)
    rows = NewRows.open(regression, {} if new is None else new, leave=[time.name])
    if rows.source.opened and rows.source.opened.has(time.name) and rows is not new:
        given = NewRows.open(regression, rows.source.opened, leave=others).first(count).values[time]
        if not np.allclose(given, times[: len(given)], rtol=0, atol=0.01 * (times[0] - timeline.end)):
            raise RegbandError(
                f"The new rows' {quote(time.name)} is not that of the next {counted(count, 'step')}. "
                "Leave the column out, or use predict for those times."
            )
    batch = rows.first(count + 1)
    if len(batch) not in (1, count):
        found = "more" if len(batch) > count else counted(len(batch), "row")
        raise RegbandError(
            f"Give the other predictors one row for each of the {count:,} steps, or one for all, not {found}."
        )
    batch = batch[np.arange(count) % len(batch)]
    values = batch.values | {use: times for use in spec.uses if use.name == time.name and use.role != "label"}
    if any(use.name == time.name and use not in values for use in spec.predictors):
        raise RegbandError(f"As a category, {quote(time.name)} has no future levels. Use season({time.name}).")
    batch = replace(batch, values=values, place=Place(range(count)))
    return replace(rows, source=replace(rows.source, parts=[batch], rows=count))


def forecast(question: Prediction, rows: NewRows) -> Result:
    regression, batch = question.regression, rows.first(limits.STEPS)
    assert regression.clock is not None
    name, times = (
        regression.clock.name,
        _typed(batch.values[regression.clock], regression.estimate.readings[regression.clock]),
    )
    tables = question.of_forecasts(question.predictor.encode(batch, len(batch)))
    if name in tables[0].columns:
        raise RegbandError(f"A forecast has its own column {quote(name)}. Rename the column of times.")
    return stacked([Result({name: times, **table.columns}) for table in tables])


def _typed(times: Array, reading: Reading) -> pl.Series:
    """Times in the type that the data had."""
    whole = (times == np.rint(times)).all()
    if reading.kind != "date" and reading.stored != "duration":
        return pl.Series(times.astype(np.int64) if whole and reading.stored == "integer" else times)
    if reading.stored == "date" and whole:
        return pl.Series(times.astype(np.int32)).cast(pl.Date)
    moments = pl.Series(np.rint(times * 86_400e3).astype(np.int64) * 1_000)  # float64 days miss by a microsecond
    if reading.stored == "duration":
        return moments.cast(pl.Duration("us"))
    moments = moments.cast(pl.Datetime("us"))
    return moments.dt.replace_time_zone("UTC").dt.convert_time_zone(reading.zone) if reading.zone else moments
