"""The diagnostic panel."""

import numpy as np
from matplotlib.axes import Axes

from regband.present.plots.canvas import BLUE, PALE, VERMILION, dots, label, panels, short
from regband.present.plots.contents import Diagnostics


def panel(found: Diagnostics, response: str, ax: Axes | None) -> Axes:
    curvature, spread, normality, influence = panels(ax, 2, 2, 6)
    fitted, residual = f"Fitted {short(response, 24)}", "Standardised residual"
    for each, values, trend in ((curvature, found.standardised, 1), (spread, np.abs(found.standardised), 2)):
        dots(each, found.fitted, values)
        each.plot(found.trend[0], found.trend[trend], "s-", color=VERMILION, markersize=3, zorder=4)
        each.locator_params(axis="x", nbins=4)
    label(curvature, "Curvature: should stay near 0", fitted, residual)
    label(spread, "Spread: level if it is constant", fitted, "Size of residual")
    scores, ordered, low, high = found.quantiles
    normality.fill_between(scores, low, high, color=PALE, linewidth=0)
    normality.plot(scores, scores, color=BLUE, linewidth=0.8)
    dots(normality, scores, ordered)
    label(normality, "Normality: 95% within the band", "Normal quantile", residual)
    dots(influence, found.leverage, found.standardised)
    influence.locator_params(axis="x", nbins=4)
    label(influence, "Influence: beware right corners", "Leverage", residual)
    for each in (curvature, influence):
        each.axhline(0, color=BLUE, linewidth=0.8)
    return curvature
