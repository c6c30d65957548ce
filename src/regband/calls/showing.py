"""Plots and the report."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from regband.calls.base import Calls, public
from regband.inference.confidence import Level

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class ShowingCalls(Calls):
    @public
    def plot(
        self,
        kind: str = "coefficients",
        ax: "Axes | None" = None,
        *,
        x: str | Sequence[str] | None = None,
        at: Mapping[str, Any] | None = None,
        by: str | Sequence[str] | None = None,
        to: Any = None,
        terms: str | Sequence[str] | None = None,
        new: Any = None,
        keep: str | Sequence[str] | None = None,
        steps: int | None = None,
        order: str | None = None,
        interval: str | None = None,
        level: Level | None = None,
        errors: str | None = None,
        back_transform: bool = False,
        simultaneous: bool = False,
    ) -> "Figure":
        """Draw one plot, in a new figure or on `ax`, and return the Matplotlib figure.

        Parameters
        ----------
        kind
            ``"coefficients"``, ``"line"``, ``"observations"``, ``"actual"``, ``"predictions"``, ``"forecast"``,
            ``"means"``, ``"compare"``, ``"effects"``, ``"event"``, ``"bootstrap"`` or ``"diagnostics"``.
        x
            The predictor of ``"line"``, the category of ``"means"`` and ``"compare"``, or the variables of
            ``"effects"``.
        at, by, to
            As in `means`, `compare` and `effects`. For ``"line"``, `at` replaces the others' typical values. For
            ``"event"``, `to` is the reference.
        terms
            For ``"event"``: a term, such as ``"treated:C(year)"``, or a list of coefficients.
        new, keep, steps
            As in `predict` and `forecast`. The kept columns name the bars of ``"predictions"``.
        order
            Of ``"observations"``: ``"estimate"``, ``"rows"`` or, in a series, ``"time"``.
        interval, level
            As in `predict`. The default is both intervals at 0.95, and for ``"forecast"`` the prediction interval at
            0.8 and 0.95.

        Examples
        --------
        >>> fit.plot("line", x="area", interval="confidence", level=[0.8, 0.95]).axes[0].get_ylabel()
        'cost'
        """
        from regband.reporting.figures import plot

        return plot(
            self._regression, kind, ax, level, errors, back_transform, x=x, at=at, by=by, to=to, terms=terms, new=new,
            keep=keep, steps=steps, order=order, interval=interval, simultaneous=simultaneous,
        )  # fmt: skip

    @public
    def report(
        self,
        path: str | Path,
        new: Any = None,
        *,
        keep: str | Sequence[str] = (),
        total: bool | None = None,
        steps: int | None = None,
        compare: str | None = None,
        to: Any = None,
        by: str | Sequence[str] | None = None,
        level: float = 0.95,
        errors: str | None = None,
        back_transform: bool | None = None,
        title: str | None = None,
    ) -> Path:
        """Write one self-contained HTML page: the answer to what is asked, the findings, and a folded appendix.

        Parameters
        ----------
        new, keep
            Lead with these rows, named by the kept columns.
        steps
            Lead with a forecast. `new` then holds the future values of other predictors.
        total
            Whether to give the sum of the new rows or the steps. By default, only a forecast has one.
        compare, to, by
            Lead with the adjusted means of this category and their differences, as in `compare`.
        back_transform
            By default, a log or root response is reported in its original units.

        Examples
        --------
        >>> fit.report(folder / "costs.html", {"area": [400, 900], "type": "office"}, total=True).name
        'costs.html'
        """
        from regband.reporting.report import write_report
        from regband.reporting.request import Request

        asked = Request(new, keep, total, steps, compare, to, by, level, errors, back_transform, title)
        return write_report(self._regression, path, asked)
