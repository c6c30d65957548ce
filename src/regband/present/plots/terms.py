"""Plots of the coefficients: their intervals, and their bootstrap distributions."""

import numpy as np
from matplotlib.axes import Axes

from regband.errors import percent
from regband.present.plots.canvas import BLUE, GREY, PALE, VERMILION, canvas, label, panels, short
from regband.present.words import alike, interval
from regband.results import Result

_MOST_TERMS, _MOST_PANELS = 40, 12


def intervals(table: Result, response: str, level: float, ax: Axes | None) -> Axes:
    """Terms come in different units, so each has its own scale. They share the line at 0."""
    count = min(len(table), _MOST_TERMS)
    ax, rows, texts = canvas(ax, 1.5 + 0.34 * count), np.arange(count), []
    for row in rows:
        values = np.array([table[name][row] for name in ("estimate", "conf_low", "conf_high")])
        estimate, low, high = alike(list(values), table["std_error"][row], 2)
        texts.append("no estimate" if estimate == "-" else f"{estimate}  ({interval(low, high)})")
        values /= np.abs(values).max() or 1
        unclear = values[1] <= 0 <= values[2]
        ax.plot(values[1:], [row, row], color=GREY if unclear else BLUE, linewidth=2)
        ax.plot(values[0], row, "o", color=GREY if unclear else BLUE, markerfacecolor="white" if unclear else BLUE)
    ax.axvline(0, color="black", linewidth=0.8, zorder=0)
    ax.set(xlim=(-1.08, 1.08), ylim=(count - 0.5, -0.5))
    ax.set_xticks([-0.55, 0, 0.55], ["lower", "0", "higher"])
    ax.set_yticks(rows, [short(term, 28) for term in table["term"][:count]], parse_math=False)
    numbers = ax.secondary_yaxis("right")
    numbers.set_yticks(rows, texts, fontsize=9)
    for each in (ax, numbers):
        each.tick_params(length=0)
        each.spines[["left", "right"]].set_visible(False)
    more = f" The first {count} of {len(table)} terms." * (count < len(table))
    label(
        ax,
        f"Effects on {short(response, 24)}, with {percent(level)} intervals",
        caption=f"Each term has its own scale. Hollow: includes 0.{more}",
    )
    return ax


def distributions(table: Result, draws: Result, level: float, ax: Axes | None) -> Axes:
    rows = np.flatnonzero(~np.isnan(table["estimate"]))[:_MOST_PANELS]
    columns = min(len(rows), 2 if len(rows) <= 4 else 3)
    height = -(-len(rows) // columns)
    axes = panels(ax, height, columns, 0.7 + 1.8 * height)
    for each, row in zip(axes, rows):
        values = draws[table["term"][row]]
        each.hist(values, bins=40 if np.ptp(values) > 1e-12 * np.abs(values).max() else 1, color=PALE)
        each.axvline(table["estimate"][row], color=BLUE, label="Estimate")
        each.axvline(table["conf_low"][row], color=VERMILION, linestyle="--", label=f"{percent(level)} interval")
        each.axvline(table["conf_high"][row], color=VERMILION, linestyle="--")
        each.set_yticks([])
        each.spines["left"].set_visible(False)
        each.locator_params(axis="x", nbins=4)
        label(each, short(table["term"][row], 24))
    for each in axes[len(rows) :]:
        each.set_axis_off()
    if ax is None:
        handles = axes[0].get_legend_handles_labels()
        axes[0].figure.legend(
            *handles,
            loc="outside upper left",
            ncols=2,
            frameon=False,
            title=f"{len(draws):,} bootstrap resamples",
            alignment="left",
        )
    return axes[0]
