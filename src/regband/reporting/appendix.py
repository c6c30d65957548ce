"""What a report folds away: the model, the checks and the backtest, for the reader who wants to judge them."""

from dataclasses import replace

import numpy as np

from regband.errors import RegbandError, percent
from regband.inference.backtest import backtest
from regband.inference.prediction import Prediction
from regband.predictive.scales import IDENTITY
from regband.present.frames import to_polars
from regband.present.grids import grid
from regband.present.page import Section
from regband.present.verdicts import Check
from regband.reporting.estimates import response_of
from regband.reporting.figures import draw
from regband.reporting.summary import summarise

_MOST_HORIZONS = 24


def evidence(question: Prediction, check: Check, steps: int | None) -> list[Section]:
    regression, summary = question.regression, summarise(question.regression, question.levels, check=False)
    drawn = {"coefficients": "The coefficients and their intervals."}
    if regression.method.resamples:
        drawn["bootstrap"] = "The coefficients over the bootstrap's resamples."
    model = Section(
        "Coefficients",
        [f"{summary.formula}: {summary.facts}."],
        table=summary.table,
        notes=[*summary.sentences, *(f"Note: {note}" for note in summary.notes)],
        figures=[(caption, draw(replace(question, scale=IDENTITY), kind)) for kind, caption in drawn.items()],
    )
    drawn = {}
    if not response_of(question).chance:  # whose diagnostics start with the same plot
        drawn["actual"] = "Each row's actual value against what the model gives it."
    if not regression.estimate.exact:
        drawn["diagnostics"] = "The residuals, seen four ways."
    checks = Section(
        "Checks", check=check, figures=[(caption, draw(question, kind)) for kind, caption in drawn.items()]
    )
    return [model, checks, _backtest(question, steps and min(steps, _MOST_HORIZONS))]


def _backtest(question: Prediction, steps: int | None) -> Section:
    regression, level, errors = question.regression, question.levels.values[0], question.kind.name
    compared = list(dict.fromkeys(kind.name for kind in (question.kind, *regression.usual_kinds)))
    try:
        table = to_polars(backtest(regression, question.levels, compared, steps))
    except RegbandError as error:
        return Section("Backtest", [str(error)])
    if regression.clock:
        how = "The series was cut short at several points, and forecast from each. The horizon is the steps ahead."
        scored = table.drop_nulls("coverage")
        coverage = np.average(scored["coverage"], weights=scored["forecasts"]) if len(scored) else None
    else:
        how = f"Parts of the data were held out and predicted from the rest. This report uses the {errors} errors."
        coverage = table.filter(table["errors"] == errors)["coverage"][0]
    found = [] if coverage is None else [f"The {percent(level)} intervals for single cases covered {coverage:.1%}."]
    name = regression.estimate.design.spec.response.name
    scores = f"Width and score are in units of {name}. The score adds a penalty for each miss, so lower is better."
    return Section("Backtest", [" ".join([how, *found])], table=grid(table, level), notes=[scores])
