"""What all plots share: colours, axes and labels. Nothing here touches pyplot or Matplotlib's settings."""

import io
import textwrap
from typing import Any

import numpy as np
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis as Ruler
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from regband.arrays import Array
from regband.errors import RegbandError
from regband.present.plots.contents import Axis
from regband.present.units import Units
from regband.present.words import plain

# Okabe and Ito's colours, which colour-blind readers can tell apart. Shapes repeat what colours say.
NAVY, BLUE, SKY, PALE, VERMILION, GREY = "#004A75", "#0072B2", "#56B4E9", "#C9E6F7", "#D55E00", "#3C3C3C"
SERIES = ((BLUE, "o"), (VERMILION, "s"), ("#009E73", "^"), ("#CC79A7", "D"), ("#E69F00", "v"), (GREY, "P"))
_MOST_LABELS = 40


class Picture(Figure):
    """A figure that a notebook shows without pyplot."""

    def _repr_png_(self) -> bytes:
        return image(self, "png")


def image(figure: Any, kind: str) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=kind, dpi=150)
    return buffer.getvalue()


def canvas(ax: Axes | None, height: float = 4.4) -> Axes:
    if ax is None:
        ax = Picture(figsize=(7, height), layout="constrained").add_subplot()
    elif not isinstance(ax, Axes):
        raise RegbandError(f"ax must be a Matplotlib Axes, not a {type(ax).__name__}.")
    return _tidy(ax)


def panels(ax: Axes | None, rows: int, columns: int, height: float) -> list[Axes]:
    """A grid of axes, in a new figure or inside the given axes."""
    if ax is None:
        grid = Picture(figsize=(7, height), layout="constrained").subplots(rows, columns, squeeze=False)
        return [_tidy(each) for each in grid.flat]
    canvas(ax).set_axis_off()
    boxes = [
        ((j + 0.2) / columns, 1 - (i + 0.8) / rows, 0.75 / columns, 0.65 / rows)
        for i in range(rows)
        for j in range(columns)
    ]
    return [_tidy(ax.inset_axes(box)) for box in boxes]


def figure_of(ax: Axes) -> Figure:
    figure = ax.get_figure(root=True)
    assert figure is not None
    return figure


def _tidy(ax: Axes) -> Axes:
    ax.spines[["top", "right"]].set_visible(False)
    for axis in (ax.xaxis, ax.yaxis):
        if isinstance(formatter := axis.get_major_formatter(), ticker.ScalarFormatter):
            formatter.set_powerlimits((-4, 9))
    return ax


def short(text: object, most: int = 34) -> str:
    text = plain(text)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def label(ax: Axes, title: str, x: str = "", y: str = "", caption: str = "") -> None:
    """A dollar sign in a user's name is not the start of a formula."""
    ax.set_title(short(title, 76), loc="left", fontsize=11, parse_math=False)
    below = textwrap.wrap(plain(caption), 72, max_lines=4)
    ax.set_xlabel("\n".join([short(x, 60), *below]).strip(), parse_math=False)
    ax.set_ylabel(short(y, 44), parse_math=False)


class _InUnits(ticker.Formatter):
    def __init__(self, units: Units) -> None:
        self._units = units
        self._step: float | None = None

    def set_locs(self, locs: Any) -> None:
        self._step = locs[1] - locs[0] if len(locs) > 1 else None

    def __call__(self, value: float, position: int | None = None) -> str:
        return self._units.exactly(value, self._step)


def in_units(ruler: Ruler, units: Units) -> None:
    ruler.set_major_formatter(_InUnits(units))
    if ruler.axis_name == "x":  # type: ignore[attr-defined]
        ruler.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10]))


def horizontal(ax: Axes, axis: Axis, values: Array | None = None) -> Array:
    """Set the horizontal axis up, and return the positions of the values on it."""
    values = axis.values if values is None else values
    if axis.labels is not None:
        shown = range(0, len(axis.labels), -(-len(axis.labels) // _MOST_LABELS) or 1)
        texts = [short(axis.labels[position], 20) for position in shown]
        crowded = len(texts) * (1 + max(map(len, texts), default=0)) > 66
        slanted: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
        ax.set_xticks(shown, texts, parse_math=False, **slanted)
    elif axis.units is not None and axis.units.sign:
        in_units(ax.xaxis, axis.units)
    elif axis.is_date:
        locator = dates.AutoDateLocator()  # type: ignore[no-untyped-call]
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
        values = values + float(dates.date2num(np.datetime64("1970-01-01")))  # type: ignore[no-untyped-call]
    elif (values == np.rint(values)).all():
        ax.xaxis.set_major_locator(ticker.MaxNLocator(integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    return values


def dots(ax: Axes, x: Array, y: Array, **style: Any) -> None:
    """Many points are smaller and fainter, and are drawn as pixels so that files stay small."""
    many = len(x) > 600
    look: dict[str, Any] = {
        "s": 5 if many else 14,
        "color": GREY,
        "alpha": 0.35 if many else 0.75,
        "linewidths": 0,
        "zorder": 3,
    } | style
    ax.scatter(x, y, rasterized=many, **look)


def legend(ax: Axes) -> None:
    """Above the plot, where it hides nothing."""
    handles, names = ax.get_legend_handles_labels()
    columns = 3 if max(map(len, names), default=0) < 24 and len(names) != 4 else 2
    key = ax.legend(
        loc="lower left", bbox_to_anchor=(0, 1), ncols=columns, frameon=False, fontsize=9, borderaxespad=0.2
    )
    for handle, drawn, text in zip(key.legend_handles, handles, key.get_texts()):
        text.set_parse_math(False)
        if isinstance(handle, Line2D) and isinstance(drawn, LineCollection):
            handle.set_linewidth(6)  # however thin the bars are
    ax.set_title(
        ax.get_title("left"), loc="left", fontsize=11, parse_math=False, pad=8 + 14 * -(-len(names) // columns)
    )
