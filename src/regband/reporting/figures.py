"""The kinds of plot. Importing this imports Matplotlib, so it waits until a plot is asked for."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from regband.errors import RegbandError, choose, listed, quote, switch
from regband.inference.confidence import Confidence
from regband.inference.intervals import coefficients, draws
from regband.inference.prediction import Prediction
from regband.inference.regression import Regression
from regband.predictive.scales import IDENTITY
from regband.present.plots import bands, residuals, terms
from regband.present.plots.canvas import figure_of
from regband.reporting import estimates, events, plotted
from regband.reporting.response import Response
from regband.results import Result

# Each kind, with the options that not all take.
KINDS = {
    "coefficients": ("simultaneous",),
    "line": ("x", "at", "interval", "simultaneous"),
    "observations": ("order", "interval", "simultaneous"),
    "actual": ("interval", "simultaneous"),
    "predictions": ("new", "keep", "interval", "simultaneous"),
    "forecast": ("steps", "new", "interval"),
    "means": ("x", "by", "at"),
    "compare": ("x", "to", "by", "at", "simultaneous"),
    "effects": ("x", "by", "at"),
    "event": ("terms", "to", "simultaneous"),
    "bootstrap": (),
    "diagnostics": (),
}
FORECAST_LEVELS = (0.8, 0.95)
_POINTS, _BARS = 3_000, 150


def plot(
    regression: Regression, kind: str, ax: Axes | None, level: Any, errors: str | None, undo: object, **options: Any
) -> Figure:
    """Check what was asked for, and draw it."""
    taken = KINDS[choose("kind", kind, KINDS)]
    for option, value in options.items():
        if value is not None and value is not False and option not in taken:
            raise RegbandError(f"The plot {quote(kind)} has no use for {option}=. Leave it out.")
    forecast, interval = kind == "forecast", options.pop("interval")
    levels = Confidence.of((FORECAST_LEVELS if forecast else 0.95) if level is None else level)
    if regression.estimate.design.spec.family and kind in ("coefficients", "compare", "effects", "event", "bootstrap"):
        options["ratios"], undo = switch("back_transform", undo), False
    if interval == "prediction" and Response.of(regression, IDENTITY, 0.95).chance:
        raise RegbandError("A single case is 0 or 1, so only the chance has an interval to draw. Leave interval out.")
    if forecast:
        question = Prediction.for_forecasts(regression, "prediction" if interval is None else interval, levels, undo)
    else:
        interval = "both" if interval is None else interval
        question = Prediction.of(regression, interval, levels, errors, undo, options.pop("simultaneous"))
    return draw(question, kind, ax, **options)


def draw(question: Prediction, kind: str, ax: Axes | None = None, **options: Any) -> Figure:
    regression, wording = question.regression, estimates.response_of(question)
    response, factors = wording.values, options.get("ratios") or question.scale.logarithm
    if wording.chance and question.interval != "none":
        question = replace(question, interval="confidence")
    x, at, by, to, new = map(options.get, ("x", "at", "by", "to", "new"))
    match kind:
        case "coefficients":
            ax = terms.down(estimates.coefficients(question), ax, own_scales=True)
        case "means":
            ax = terms.across(estimates.means(question, x, by, at), ax)
        case "compare":
            ax = terms.down(estimates.compare(question, x, to, by, at, factors), ax, own_scales=False)
        case "effects":
            view_of_effects = estimates.effects(question, x, by, at, factors)
            ax = terms.down(view_of_effects, ax, own_scales=len(listed(x)) != 1)
        case "event":
            ax = terms.across(events.event(question, options.get("terms"), to, estimates.multiplies(question)), ax)
        case "bootstrap":
            ratios, drawn = wording.family is not None, draws(regression)
            tables = estimates.each_level(question, lambda level: coefficients(regression, level, factors=ratios))
            if ratios:
                drawn = Result({term: np.exp(values) for term, values in drawn.columns.items()})
            ax = terms.distributions(tables, drawn, ax, wording.ratios.name * ratios)
        case "diagnostics" if wording.family:
            ax = residuals.family_panel(plotted.calibration(regression, _POINTS), response, ax)
        case "actual" if wording.chance:
            ax = residuals.calibration(plotted.calibration(regression, _POINTS), response, ax)
        case "diagnostics":
            name = regression.estimate.design.spec.response.name
            ax = residuals.panel(plotted.diagnostics(regression, _POINTS), name, ax)
        case "line":
            ax = bands.line(plotted.along_predictor(question, x, at, _POINTS), response, ax)
        case "observations":
            ax = bands.observations(plotted.observations(question, _BARS, options.get("order")), response, ax)
        case "actual":
            ax = bands.actual(plotted.observations(question, _POINTS, "estimate"), response, ax)
        case "forecast":
            ax = bands.forecast(plotted.future(question, options.get("steps"), new), response, ax)
        case _:
            view = plotted.new_rows(question, new, options.get("keep") or (), _BARS)
            ax = (bands.predictions if view.data is None else bands.forecast)(view, response, ax)
    return figure_of(ax)
