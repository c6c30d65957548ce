"""The kinds of plot. Importing this imports Matplotlib, so it waits until a plot is asked for."""

from dataclasses import replace
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from regband.errors import RegbandError, choose, quote
from regband.inference.intervals import coefficients, draws
from regband.inference.prediction import Prediction
from regband.predictive.scales import IDENTITY
from regband.present.plots import bands, residuals, terms
from regband.reporting import plotted

# Each kind, with the options that only it takes.
KINDS = {
    "coefficients": (), "line": ("x", "at"), "observations": (), "actual": (), "predictions": ("new",),
    "bootstrap": (), "diagnostics": (),
}  # fmt: skip
_POINTS, _BARS = 3_000, 150


def response_name(question: Prediction) -> str:
    response = question.regression.estimate.design.spec.response
    return response.name if question.scale is IDENTITY else question.scale.name


def plot(question: Prediction, kind: str, ax: Axes | None = None, **options: Any) -> Figure:
    regression, (level, *more), name = question.regression, question.levels.values, response_name(question)
    for option, value in options.items():
        if value is not None and option not in KINDS[choose("kind", kind, KINDS)]:
            raise RegbandError(f"The plot {quote(kind)} has no use for {option}=. Leave it out.")
    if more:
        raise RegbandError("A plot shows one level. Give a single number.")
    question = replace(question, levels=replace(question.levels, listed=False))
    on_line = regression.estimate.design.spec.response.name
    match choose("kind", kind, KINDS):
        case "coefficients":
            ax = terms.intervals(coefficients(regression, question.levels, question.simultaneous), on_line, level, ax)
        case "bootstrap":
            ax = terms.distributions(coefficients(regression, question.levels), draws(regression), level, ax)
        case "diagnostics":
            ax = residuals.panel(plotted.diagnostics(regression, _POINTS), on_line, ax)
        case "line":
            ax = bands.line(
                plotted.along_predictor(question, options.get("x"), options.get("at"), _POINTS), name, level, ax
            )
        case "observations":
            ax = bands.observations(plotted.observations(question, _BARS, in_time=True), name, level, ax)
        case "actual":
            ax = bands.actual(plotted.observations(question, _POINTS), name, level, ax)
        case _:
            ax = bands.predictions(plotted.new_rows(question, options.get("new"), _BARS), name, level, ax)
    figure = ax.get_figure(root=True)
    assert figure is not None
    return figure
