"""Plots and the report."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from regband.inference.confidence import Confidence
from regband.inference.prediction import Prediction

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

from regband.calls.base import Calls, public


class ShowingCalls(Calls):
    @public
    def plot(
        self,
        kind: str = "coefficients",
        ax: "Axes | None" = None,
        *,
        x: str | None = None,
        at: Mapping[str, Any] | None = None,
        new: Any = None,
        level: float = 0.95,
        errors: str | None = None,
        back_transform: bool = False,
        simultaneous: bool = False,
    ) -> "Figure":
        """Draw one plot, in a new figure or on `ax`, and return the Matplotlib figure.

        Parameters
        ----------
        kind
            ``"coefficients"``, ``"line"``, ``"observations"``, ``"actual"``, ``"predictions"`` (of `new`),
            ``"bootstrap"`` or ``"diagnostics"``.
        x, at
            For ``"line"``: the predictor to plot against, and values for the others in place of typical ones.

        Examples
        --------
        >>> fit.plot("line", x="area").axes[0].get_ylabel()
        'cost'
        """
        from regband.reporting.figures import plot

        question = Prediction.of(self._regression, "both", Confidence.of(level), errors, back_transform, simultaneous)
        return plot(question, kind, ax, x=x, at=at, new=new)

    @public
    def report(
        self,
        path: str | Path,
        new: Any = None,
        *,
        level: float = 0.95,
        errors: str | None = None,
        back_transform: bool = False,
        title: str | None = None,
    ) -> Path:
        """Write one self-contained HTML file with findings, coefficients, predictions, checks and figures.

        Examples
        --------
        >>> fit.report(folder / "costs.html").name
        'costs.html'
        """
        from regband.reporting.report import write_report

        question = Prediction.of(self._regression, "both", Confidence.of(level), errors, back_transform, False)
        return write_report(question, path, new, title)
