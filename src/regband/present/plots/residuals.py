"""The diagnostic panel."""

import numpy as np
from matplotlib.axes import Axes

from regband.arrays import Array
from regband.present.plots.canvas import BLUE, PALE, VERMILION, canvas, dots, in_units, label, panels, short
from regband.present.plots.contents import Diagnostics, GroupedMeans, Measure


def panel(found: Diagnostics, response: str, ax: Axes | None) -> Axes:
    curvature, spread, normality, influence = panels(ax, 2, 2, 6)
    fitted, residual = f"Fitted {short(response, 24)}", "Standardised residual"
    centres, means, sizes = found.trend
    for each, values, trend in ((curvature, found.standardised, means), (spread, np.abs(found.standardised), sizes)):
        dots(each, found.fitted, values)
        each.plot(centres, trend, "s-", color=VERMILION, markersize=3, zorder=4)
        each.locator_params(axis="x", nbins=4)
    label(curvature, "Curvature: should stay near 0", fitted, residual)
    label(spread, "Spread: level if it is constant", fitted, "Size of residual")
    scores, ordered, low, high = found.quantiles
    normality.fill_between(scores, low, high, color=PALE, linewidth=0)
    normality.plot(scores, scores, color=BLUE, linewidth=0.8)
    dots(normality, scores, ordered)
    label(normality, "Normality: 95% within the band", "Normal quantile", residual)
    curvature.axhline(0, color=BLUE, linewidth=0.8)
    _influence(influence, found.leverage, found.standardised)
    return curvature


def _influence(ax: Axes, leverage: Array, standardised: Array) -> None:
    dots(ax, leverage, standardised)
    ax.axhline(0, color=BLUE, linewidth=0.8)
    ax.locator_params(axis="x", nbins=4)
    label(ax, "Influence: beware right corners", "Leverage", "Standardised residual")


def _groups(ax: Axes, found: GroupedMeans, centre: Array) -> None:
    """The groups, about a line at `centre` with the band that chance allows."""
    ax.fill_between(found.fitted, centre - found.margin, centre + found.margin, color=PALE, linewidth=0)
    ax.plot(found.fitted, centre, color=BLUE, linewidth=0.8)
    dots(ax, found.fitted, centre + found.actual - found.fitted)


def calibration(found: GroupedMeans, response: Measure, ax: Axes | None) -> Axes:
    ax = canvas(ax)
    _groups(ax, found, found.fitted)
    in_units(ax.xaxis, response.units)
    in_units(ax.yaxis, response.units)
    label(ax, "Calibration: 95% within the band", f"Fitted {short(response.name, 28)}", "Actual, in groups of rows")
    return ax


def family_panel(found: GroupedMeans, response: Measure, ax: Axes | None) -> Axes:
    calibrated, binned, spread, influence = panels(ax, 2, 2, 6)
    fitted = calibration(found, response, calibrated).get_xlabel()
    _groups(binned, found, np.zeros_like(found.fitted))
    in_units(binned.yaxis, response.units)
    label(binned, "Binned residuals: no pattern", fitted, "Actual less fitted")
    dots(spread, found.fitted, found.spread)
    spread.axhline(1, color=BLUE, linewidth=0.8)
    spread.set_ylim(bottom=0)
    label(spread, "Spread: level if the family fits", fitted, "Size of residuals")
    _influence(influence, found.leverage, found.standardised)
    for each in (binned, spread):
        in_units(each.xaxis, response.units)
    for each in (calibrated, binned, spread):
        each.locator_params(axis="x", nbins=4)
    return calibrated
