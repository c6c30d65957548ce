"""Plots of the two intervals: the narrow one for the average, and the wide one for a single case."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb

from regband.arrays import Array
from regband.errors import percent
from regband.present.plots.canvas import (
    BLUE,
    GREY,
    NAVY,
    PALE,
    SKY,
    VERMILION,
    canvas,
    dots,
    horizontal,
    in_units,
    label,
    legend,
    short,
)
from regband.present.plots.contents import Intervals, Measure, Tables, widest

# What each interval is for, and its colour at the highest level and at the lowest.
_KINDS = {"pred": ("a single case", PALE, "#9CCFEF"), "conf": ("the average", SKY, "#3399D6")}


def _layers(tables: Tables) -> Iterator[tuple[Array, Array, dict[str, Any]]]:
    """The bounds that were asked for, the widest first, with their look."""
    for prefix, (purpose, palest, darkest) in _KINDS.items():
        for (level, table), colour in zip(tables.items(), np.linspace(to_rgb(palest), to_rgb(darkest), len(tables))):
            if f"{prefix}_low" in table.columns:
                look = {"color": tuple(colour), "label": f"{percent(level)} for {purpose}"}
                yield table[f"{prefix}_low"], table[f"{prefix}_high"], look


def _bands(ax: Axes, x: Array, tables: Tables, name: str = "Estimate") -> None:
    order = np.argsort(x)
    for low, high, look in _layers(tables):
        ax.fill_between(x[order], low[order], high[order], linewidth=0, **look)
    ax.plot(x[order], widest(tables)["estimate"][order], color=NAVY, label=name)


def _bars(ax: Axes, x: Array, tables: Tables, name: str = "Estimate") -> None:
    """Separate rows get separate bars: a line through them would zigzag and mean nothing."""
    width, few = np.clip(280 / max(len(x), 1), 0.8, 9), len(x) <= 40
    for low, high, look in _layers(tables):
        ax.vlines(x, low, high, linewidth=width, rasterized=len(x) > 600, **look)
    if name:
        ax.plot(x, widest(tables)["estimate"], "_", color="black", markersize=width + (6 if few else 2), label=name)
    if few:
        ax.margins(x=0.5 / max(len(x), 1))


def _marked(ax: Axes, x: Array, actual: Array, tables: Tables) -> None:
    """A single case can be held only against the interval for one."""
    table = widest(tables)
    if "pred_low" not in table.columns:
        dots(ax, x, actual, label="Actual")
        return
    outside = (actual < table["pred_low"]) | (actual > table["pred_high"])
    dots(ax, x[~outside], actual[~outside], label="Actual")
    name, size = f"Outside ({outside.sum():,} of {len(x):,})", 12 if len(x) > 600 else 26
    dots(ax, x[outside], actual[outside], color=VERMILION, marker="x", s=size, linewidths=1.2, alpha=1, label=name)


def _finished(ax: Axes, view: Intervals, response: Measure, title: str) -> Axes:
    in_units(ax.yaxis, response.units)
    label(ax, title, view.axis.name, response.name, view.caption)
    legend(ax)
    return ax


def line(view: Intervals, response: Measure, ax: Axes | None) -> Axes:
    assert view.data is not None
    ax = canvas(ax)
    x, (positions, actual) = horizontal(ax, view.axis), view.data
    if view.axis.labels is None:
        _bands(ax, x, view.tables)
    else:
        _bars(ax, x, view.tables)
        positions = positions + 0.08 + 0.2 * (np.arange(len(positions)) * 0.618 % 1)  # beside the bar, spread out
    dots(ax, horizontal(ax, view.axis, positions), actual, label=view.points)
    return _finished(ax, view, response, f"{short(response.name)} against {short(view.axis.name)}")


def observations(view: Intervals, response: Measure, ax: Axes | None) -> Axes:
    assert view.data is not None
    ax = canvas(ax)
    x = horizontal(ax, view.axis)
    _bars(ax, x, view.tables)
    _marked(ax, x, view.data[1], view.tables)
    return _finished(ax, view, response, f"Intervals for {short(response.name)}, row by row")


def actual(view: Intervals, response: Measure, ax: Axes | None) -> Axes:
    assert view.data is not None
    ax, x, name = canvas(ax), widest(view.tables)["estimate"], response.name
    _bars(ax, x, view.tables, name="")
    ax.plot(x, x, color=BLUE, linewidth=0.8)
    _marked(ax, x, view.data[1], view.tables)
    in_units(ax.xaxis, response.units)
    view = view._replace(axis=view.axis._replace(name=f"Fitted {name}"))
    return _finished(ax, view, response._replace(name=f"Actual {name}"), f"Actual against fitted {short(name)}")


def predictions(view: Intervals, response: Measure, ax: Axes | None) -> Axes:
    ax = canvas(ax)
    _bars(ax, horizontal(ax, view.axis), view.tables)
    return _finished(ax, view, response, f"Predictions of {short(response.name)}")


def forecast(view: Intervals, response: Measure, ax: Axes | None) -> Axes:
    ax = canvas(ax)
    x = horizontal(ax, view.axis)
    if view.data is not None:
        past = horizontal(ax, view.axis, view.data[0])
        ax.plot(past, view.data[1], ".-", color=GREY, linewidth=0.8, markersize=4, label="History")
    (_bands if len(np.unique(x)) == len(x) > 3 else _bars)(ax, x, view.tables, "Forecast")
    ax.margins(x=0.04)
    return _finished(ax, view, response, f"Forecast of {short(response.name)}")
