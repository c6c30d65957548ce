"""Plots of the two intervals: the narrow one for the average, and the wide one for a single case."""

import numpy as np
from matplotlib.axes import Axes

from regband.arrays import Array
from regband.errors import percent
from regband.present.plots.canvas import (
    BLUE,
    GREY,
    PALE,
    SKY,
    VERMILION,
    canvas,
    dots,
    horizontal,
    label,
    legend,
    short,
)
from regband.present.plots.contents import Intervals
from regband.results import Result


def _names(level: float) -> tuple[str, str]:
    return f"{percent(level)} for a single case", f"{percent(level)} for the average"


def _bands(ax: Axes, x: Array, table: Result, level: float, forecast: bool = False) -> None:
    """A forecast can be surer than the line, so there the band for the average is only an outline."""
    order, (single, average) = np.argsort(x), _names(level)
    x, low, high = x[order], table["conf_low"][order], table["conf_high"][order]
    ax.fill_between(x, table["pred_low"][order], table["pred_high"][order], color=PALE, linewidth=0, label=single)
    if forecast:
        ax.plot(np.r_[x, np.nan, x], np.r_[low, np.nan, high], "--", color=BLUE, linewidth=1, label=average)
    else:
        ax.fill_between(x, low, high, color=SKY, alpha=0.7, linewidth=0, label=average)
    ax.plot(x, table["estimate"][order], color=BLUE, label="Estimate")


def _bars(ax: Axes, x: Array, table: Result, level: float) -> None:
    """Separate rows get separate bars: a line through them would zigzag and mean nothing."""
    width = np.clip(280 / max(len(x), 1), 0.8, 9)
    for prefix, name, colour in zip(("pred", "conf"), _names(level), (PALE, SKY)):
        ax.vlines(
            x,
            table[f"{prefix}_low"],
            table[f"{prefix}_high"],
            color=colour,
            linewidth=width,
            label=name,
            rasterized=len(x) > 600,
        )
    if len(x) <= 40:
        ax.plot(x, table["estimate"], "_", color="black", markersize=width + 6, label="Estimate", zorder=4)
        ax.margins(x=0.5 / max(len(x), 1))


def _marked(ax: Axes, x: Array, actual: Array, table: Result) -> None:
    outside = (actual < table["pred_low"]) | (actual > table["pred_high"])
    dots(ax, x[~outside], actual[~outside], label="Actual")
    name = f"Outside ({outside.sum():,} of {len(x):,})"
    dots(
        ax,
        x[outside],
        actual[outside],
        color=VERMILION,
        marker="x",
        s=12 if len(x) > 600 else 26,
        linewidths=1.2,
        alpha=1,
        label=name,
    )


def line(view: Intervals, response: str, level: float, ax: Axes | None) -> Axes:
    assert view.data is not None
    ax = canvas(ax)
    x, (positions, actual) = horizontal(ax, view.axis), view.data
    if view.axis.labels is None:
        _bands(ax, x, view.table, level)
    else:
        _bars(ax, x, view.table, level)
        positions = positions + 0.08 + 0.2 * (np.arange(len(positions)) * 0.618 % 1)  # beside the bar, spread out
    dots(ax, horizontal(ax, view.axis, positions), actual, label="Data")
    label(ax, f"{short(response)} against {short(view.axis.name)}", view.axis.name, response, view.caption)
    legend(ax)
    return ax


def observations(view: Intervals, response: str, level: float, ax: Axes | None) -> Axes:
    assert view.data is not None
    ax = canvas(ax)
    x = horizontal(ax, view.axis)
    _bars(ax, x, view.table, level)
    _marked(ax, x, view.data[1], view.table)
    label(ax, f"Intervals for {short(response)}, row by row", view.axis.name, response, view.caption)
    legend(ax)
    return ax


def actual(view: Intervals, response: str, level: float, ax: Axes | None) -> Axes:
    assert view.data is not None
    ax, x = canvas(ax), view.table["estimate"]
    _bars(ax, x, view.table, level)
    ax.plot(x, x, color=BLUE, linewidth=0.8)
    _marked(ax, x, view.data[1], view.table)
    label(ax, f"Actual against fitted {short(response)}", f"Fitted {response}", f"Actual {response}", view.caption)
    legend(ax)
    return ax


def predictions(view: Intervals, response: str, level: float, ax: Axes | None) -> Axes:
    ax = canvas(ax)
    x = horizontal(ax, view.axis)
    if view.data is not None:
        ax.plot(
            horizontal(ax, view.axis, view.data[0]),
            view.data[1],
            ".-",
            color=GREY,
            linewidth=0.8,
            markersize=4,
            label="Data",
        )
    if view.data is not None and len(np.unique(x)) == len(x) > 3:
        _bands(ax, x, view.table, level, forecast=True)
    else:
        _bars(ax, x, view.table, level)
    label(
        ax,
        f"{'Predictions' if view.data is None else 'Forecast'} of {short(response)}",
        view.axis.name,
        response,
        view.caption,
    )
    legend(ax)
    return ax
