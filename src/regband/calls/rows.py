"""Questions about rows."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from regband.calls.base import Calls, public
from regband.errors import switch
from regband.inference import forecast, inverse, totals
from regband.inference.confidence import Confidence, Level
from regband.inference.new import NewRows
from regband.inference.prediction import Prediction
from regband.inference.probability import Chance
from regband.inference.tolerance import Tolerance
from regband.results import stacked


class RowCalls(Calls):
    @public
    def predict(
        self,
        new: Any = None,
        *,
        interval: str = "both",
        level: Level = 0.95,
        side: str = "both",
        errors: str | None = None,
        back_transform: bool = False,
        simultaneous: bool = False,
        keep: Sequence[str] = (),
    ) -> Any:
        """Intervals for the average (``conf_*``) and for a single new case (``pred_*``), one row for each row given.

        Parameters
        ----------
        new
            By default, the rows used in the fit.
        interval
            ``"both"``, ``"confidence"``, ``"prediction"`` or ``"none"``.
        simultaneous
            Make ``conf_*`` a band for the whole line (Working and Hotelling).
        keep
            Columns to copy into the result, as text.

        Examples
        --------
        >>> fit.predict({"area": [400, 900], "type": "office"}).shape
        (2, 8)
        """
        question = Prediction.of(
            self._regression, interval, Confidence.of(level, side), errors, back_transform, simultaneous
        )
        return self._answer(question, NewRows.open(self._regression, new, keep))

    @public
    def predict_batches(
        self,
        new: Any = None,
        *,
        interval: str = "both",
        level: Level = 0.95,
        side: str = "both",
        errors: str | None = None,
        back_transform: bool = False,
        simultaneous: bool = False,
        keep: Sequence[str] = (),
    ) -> Iterator[Any]:
        """As `predict`, but a table at a time, for more rows than fit in memory.

        Examples
        --------
        >>> sum(len(table) for table in fit.predict_batches(rb.example()))
        80
        """
        question = Prediction.of(
            self._regression, interval, Confidence.of(level, side), errors, back_transform, simultaneous
        )
        rows = NewRows.open(self._regression, new, keep)
        return (self._table(result, rows) for result in rows.answers(question))

    @public
    def residuals(self, level: Level = 0.95, *, keep: Sequence[str] = (), back_transform: bool = False) -> Any:
        """Each row used in the fit, beside the interval that the other rows give it.

        ``estimate`` and ``residual`` are those of the whole fit. The note of a row that is ``outside`` says how many
        would be by chance.

        Parameters
        ----------
        keep
            Columns of the data to copy into the result, as text.
        back_transform
            Carry ``actual``, ``estimate`` and the bounds back to the original units. ``estimate`` is then a typical
            value, and not the mean.

        Examples
        --------
        >>> fit.residuals(keep="type").columns
        ['type', 'actual', 'estimate', 'residual', 'leverage', 'pred_low', 'pred_high', 'outside', 'note']
        """
        from regband.inference.residuals import LeftOut

        question = LeftOut.of(self._regression, Confidence.of(level), back_transform)
        return self._answer(question, NewRows.open(self._regression, None, keep))

    @public
    def forecast(
        self,
        steps: int,
        new: Any = None,
        *,
        interval: str = "both",
        level: Level = 0.95,
        side: str = "both",
        back_transform: bool = False,
        total: bool = False,
    ) -> Any:
        """The next `steps` times of a series, on its own calendar, each with its forecast.

        Parameters
        ----------
        new
            Future values of the other predictors, and of the weight: a row for each step, or one for all.
        total
            Give one row for the sum of the steps instead.

        Examples
        --------
        >>> sales = rb.fit("sales ~ month + season(month)", rb.example("sales"), time="month")
        >>> sales.forecast(12)["month"][-1]
        datetime.date(2026, 12, 1)
        """
        question = Prediction.for_forecasts(self._regression, interval, Confidence.of(level, side), back_transform)
        rows = forecast.future_rows(self._regression, steps, new)
        return self._table(
            totals.total(question, rows) if switch("total", total) else forecast.forecast(question, rows), rows
        )

    @public
    def total(
        self,
        new: Any,
        level: Level = 0.95,
        *,
        side: str = "both",
        errors: str | None = None,
        back_transform: bool = False,
    ) -> Any:
        """Intervals for the sum of the new rows, which share the uncertainty of the line.

        Examples
        --------
        >>> fit.total({"area": [400, 900, 650], "type": "office"}).shape
        (1, 7)
        """
        question = Prediction.of(self._regression, "both", Confidence.of(level, side), errors, back_transform, False)
        rows = NewRows.open(self._regression, new, clusters=True)
        return self._table(totals.total(question, rows), rows)

    @public
    def probability(
        self,
        new: Any,
        *,
        above: float | None = None,
        below: float | None = None,
        total: bool = False,
        errors: str | None = None,
        back_transform: bool = False,
    ) -> Any:
        """The chance that each new case, or their total, is above or below a threshold, or between two.

        Examples
        --------
        >>> row = {"area": 400, "type": "office"}
        >>> round(fit.probability(row, above=fit.predict(row)["pred_high"][0])["probability"][0], 6)
        0.025
        """
        question = Chance.of(self._regression, errors, back_transform, above, below)
        rows = NewRows.open(self._regression, new, clusters=switch("total", total))
        return self._table(question.of_total(rows), rows) if total else self._answer(question, rows)

    @public
    def inverse(
        self,
        observed: Any,
        *,
        solve_for: str | None = None,
        at: Mapping[str, Any] | None = None,
        level: Level = 0.95,
        errors: str | None = None,
        back_transform: bool = False,
        keep: Sequence[str] = (),
    ) -> Any:
        """Calibration: the value of one predictor that would produce an observed response.

        Parameters
        ----------
        observed
            One reading, a list of replicates of one unknown, or a list of such lists for several unknowns. Or a
            table with an unknown in each row: the response's column, and any of the other predictors.
        solve_for
            The predictor to find. It can be left out where `at` fixes all the others.
        at
            The values of the other predictors, and of the weight in a weighted fit.
        keep
            Columns of a table of unknowns to copy into the result, as text.

        Examples
        --------
        >>> fit.inverse(1500, at={"type": "office"}).columns
        ['estimate', 'conf_low', 'conf_high', 'note']
        """
        question = inverse.Calibration.of(
            self._regression, errors, back_transform, observed, solve_for, at, Confidence.of(level), keep
        )
        table = stacked(list(question.each_row())) if question.rows else question.of_readings(observed)
        return self._table(table, question.rows)

    @public
    def tolerance(
        self,
        new: Any,
        *,
        content: float = 0.9,
        level: Level = 0.95,
        side: str = "both",
        errors: str | None = None,
        back_transform: bool = False,
    ) -> Any:
        """Limits that hold the share `content` of cases like each new row, with confidence `level`.

        Rows must be independent and the line right. ``errors="normal"`` also assumes normal errors of constant
        spread; the default learns them, and refuses where the rows are too few for that.

        Examples
        --------
        >>> fit.tolerance({"area": 400, "type": "office"}, errors="normal").columns
        ['estimate', 'tol_low', 'tol_high', 'note']
        """
        question = Tolerance.of(self._regression, errors, back_transform, content, Confidence.of(level, side))
        return self._answer(question, NewRows.open(self._regression, new))
