"""Plots of labelled estimates, such as coefficients, means and differences, and of bootstrap distributions."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes

from regband.arrays import Array
from regband.errors import listing, percent
from regband.present.plots.canvas import (
    BLUE,
    GREY,
    PALE,
    SERIES,
    VERMILION,
    canvas,
    dots,
    horizontal,
    in_units,
    label,
    legend,
    panels,
    short,
)
from regband.present.plots.contents import Estimates, Tables, widest
from regband.present.words import interval
from regband.results import Result

_MOST_TERMS, _MOST_PANELS, _MOST_GROUPS = 40, 12, 30


def _bounds(view: Estimates) -> list[tuple[Array, float]]:
    """At each level, the rows' two bounds and the thickness of their line."""
    several = len(view.tables) > 1
    return [
        (np.array([table["conf_low"], table["conf_high"]]), 1.2 + 2 * rank if several else 2)
        for rank, table in enumerate(view.tables.values())
    ]


def _levels(view: Estimates) -> str:
    return f"{listing(map(percent, view.tables))} intervals{', thin to thick' * (len(view.tables) > 1)}."


def down(view: Estimates, ax: Axes | None, own_scales: bool) -> Axes:
    """A line for each estimate, with its numbers. Those in different units get their own scales, and share the null."""
    table, (name, units, null) = widest(view.tables), view.measure
    assert null is not None and view.axis.labels is not None
    count, bounds = min(len(table), _MOST_TERMS), _bounds(view)
    series = view.series or [""] * count
    two_lines = any(series) or not own_scales
    ax, texts, gap = canvas(ax, 1.7 + (0.45 if two_lines else 0.34) * count), [], "\n" if two_lines else "  "
    for row in range(count):
        values = np.array([table["estimate"][row], *bounds[0][0][:, row]])
        place = units.place(values, [float(values[2]) - float(values[1])])
        estimate, low, high = (units.write(value, place) for value in values)
        texts.append("no estimate" if estimate == "-" else f"{estimate}{gap}({interval(low, high)})")
        origin, size = (null, np.abs(values - null).max() or 1) if own_scales else (0, 1)
        unclear = values[1] <= null <= values[2]
        colour = GREY if unclear else BLUE
        for ends, thickness in bounds:
            ax.plot(
                (ends[:, row] - origin) / size, [row, row], color=colour, linewidth=thickness, solid_capstyle="butt"
            )
        ax.plot((values[0] - origin) / size, row, "o", color=colour, markerfacecolor="white" if unclear else BLUE)
    ax.axvline(0 if own_scales else null, color="black", linewidth=0.8, zorder=0)
    ax.set_ylim(count - 0.5, -0.5)
    if own_scales:
        ax.set_xlim(-1.08, 1.08)
        ax.set_xticks([-0.55, 0, 0.55], ["lower", f"{null:g}", "higher"])
    else:
        in_units(ax.xaxis, units)
        ax.locator_params(axis="x", nbins=4)
    names = [f"{short(text, 28)}\n{short(cell, 28)}".strip() for text, cell in zip(view.axis.labels[:count], series)]
    ax.set_yticks(range(count), names, parse_math=False)
    numbers = ax.secondary_yaxis("right")
    numbers.set_yticks(range(count), texts, fontsize=9, parse_math=False)
    for each in (ax, numbers):
        each.tick_params(axis="both" if own_scales else "y", length=0)
        each.spines[["left", "right"]].set_visible(False)
    remarks = [_levels(view), f"Hollow: includes {null:g}.", *["Each has its own scale."] * own_scales, view.caption]
    remarks += [f"The first {count} of {len(table)}."] * (count < len(table))
    label(ax, view.title, "" if own_scales else name, caption=" ".join(remarks))
    return ax


def across(view: Estimates, ax: Axes | None) -> Axes:
    """Estimates in their order, on one scale."""
    estimate, (name, units, null) = widest(view.tables)["estimate"], view.measure
    ax, names = canvas(ax), list(dict.fromkeys(view.series or [""]))
    x = horizontal(ax, view.axis)
    fixed = np.zeros(len(x), bool) if view.references is None else view.references
    for rank, (series, (colour, marker)) in enumerate(zip(names, cycle(SERIES))):
        rows = (np.array(view.series or "") == series) & ~fixed
        beside = x[rows] + (rank - (len(names) - 1) / 2) * min(0.15, 0.7 / len(names))
        for ends, thickness in _bounds(view):
            ax.vlines(beside, *ends[:, rows], color=colour, linewidth=thickness)
        # Matplotlib leaves a label out of the legend if it starts with an underscore.
        key = "\N{ZERO WIDTH SPACE}" + short(series) if series else None
        ax.plot(beside, estimate[rows], marker, color=colour, markeredgecolor="white", markersize=8, label=key)
    if fixed.any():
        ax.plot(x[fixed], estimate[fixed], "o", color=GREY, markerfacecolor="white", label="Reference")
    if null is not None:
        ax.axhline(null, color="black", linewidth=0.8, zorder=0)
    ax.set_xlim(x.min() - 0.5, x.max() + 0.5)
    in_units(ax.yaxis, units)
    label(ax, view.title, view.axis.name, name, f"{_levels(view)} {view.caption}")
    if view.series or fixed.any():
        legend(ax)
    return ax


def distributions(tables: Tables, draws: Result, ax: Axes | None, of: str = "") -> Axes:
    table = widest(tables)
    rows = np.flatnonzero(~np.isnan(table["estimate"]))[:_MOST_PANELS]
    columns = min(len(rows), 2 if len(rows) <= 4 else 3)
    height = -(-len(rows) // columns)
    axes = panels(ax, height, columns, 0.7 + 1.8 * height)
    for each, row in zip(axes, rows):
        values = draws[table["term"][row]]
        each.hist(values, bins=40 if np.ptp(values) > 1e-12 * np.abs(values).max() else 1, color=PALE)
        each.axvline(table["estimate"][row], color=BLUE, label="Estimate")
        for (level, bounds), dashes in zip(tables.items(), cycle(("--", ":", "-."))):
            each.axvline(bounds["conf_low"][row], color=VERMILION, linestyle=dashes, label=f"{percent(level)} interval")
            each.axvline(bounds["conf_high"][row], color=VERMILION, linestyle=dashes)
        each.set_yticks([])
        each.spines["left"].set_visible(False)
        each.locator_params(axis="x", nbins=4)
        label(each, short(table["term"][row], 24), short(of, 30))
    for each in axes[len(rows) :]:
        each.set_axis_off()
    if ax is None:
        handles = axes[0].get_legend_handles_labels()
        axes[0].figure.legend(
            *handles,
            loc="outside upper left",
            ncols=1 + len(tables),
            frameon=False,
            title=f"{len(draws):,} bootstrap resamples",
            alignment="left",
        )
    return axes[0]


def forests(views: Sequence[Estimates], ax: Axes | None) -> Axes:
    """A panel for each term, with a line for each group. Many groups are sorted, and only some are named."""
    count, columns = max(len(view.axis.values) for view in views), min(len(views), 2)
    rows = -(-len(views) // columns)
    height = rows * (1.5 + 0.2 * min(max(count, 4), _MOST_GROUPS if count <= _MOST_GROUPS else 14))
    axes = [canvas(ax, height)] if len(views) == 1 else panels(ax, rows, columns, height)
    for each, view in zip(axes, views):
        _forest(each, view)
    for each in axes[len(views) :]:
        each.set_axis_off()
    return axes[0]


def _forest(ax: Axes, view: Estimates) -> None:
    estimate, (name, units, null) = widest(view.tables)["estimate"], view.measure
    assert null is not None and view.axis.labels is not None
    many, bounds, y = len(estimate) > _MOST_GROUPS, _bounds(view), np.arange(len(estimate))
    order = np.argsort(-estimate) if many else y
    low, high = bounds[0][0][:, order]
    colours = np.where((low <= null) & (null <= high), "#8C8C8C", BLUE).tolist()
    for ends, thickness in bounds:
        ax.hlines(
            y, ends[0, order], ends[1, order], colors=colours, linewidth=thickness / (1 + 2 * many), rasterized=many
        )
    dots(ax, estimate[order], y, color=GREY if many else colours, alpha=1, s=4 if many else 30)
    ax.axvline(null, color="black", linewidth=0.8, zorder=0)
    if many:  # the few widest intervals would flatten the rest
        ends = np.r_[np.nanquantile(low, 0.05), np.nanquantile(high, 0.95), estimate, null]
        least, most = ends[np.isfinite(ends)].min(), ends[np.isfinite(ends)].max()
        ax.set_xlim(least - (most - least or 1) / 20, most + (most - least or 1) / 20)
    named = np.linspace(0, len(y) - 1, 10).round().astype(int) if many else y
    ax.set_yticks(named, [short(view.axis.labels[order[i]], 18) for i in named], fontsize=9, parse_math=False)
    ax.set_ylim(len(y) * 1.02 - 0.5, -0.5 - len(y) * 0.02)
    in_units(ax.xaxis, units)
    ax.locator_params(axis="x", nbins=4)
    sorting = f"{view.axis.name}: {len(y):,}, sorted" if many else view.axis.name
    label(ax, short(view.title), short(name, 38), sorting, f"{_levels(view)} Grey: includes {null:g}.")
