"""fit() and Fit: a thin front that only delegates."""

import functools
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from regband.arrays import Array
from regband.engine.threads import single_blas
from regband.errors import RegbandError, quote, suggest, switch
from regband.formula.specification import Formula
from regband.inference import backtest, contrasts, intervals, inverse, joint, totals
from regband.inference.confidence import Confidence, Level
from regband.inference.new import NewRows, Question
from regband.inference.prediction import Prediction
from regband.inference.probability import Chance
from regband.inference.regression import Regression, regress
from regband.inference.tolerance import Tolerance
from regband.methods import Choice
from regband.present.frames import to_frame
from regband.present.verdicts import Check
from regband.reporting.summary import checked, summarise
from regband.results import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_Arguments = ParamSpec("_Arguments")
_Returned = TypeVar("_Returned")
_ELSEWHERE = {"alpha": "level", "conf_level": "level", "newdata": "new", "cov_type": "method", "groups": "cluster"}


class _UnknownArgument(RegbandError, TypeError):
    """Also a TypeError, as Python's own would be."""


def _public(function: Callable[_Arguments, _Returned]) -> Callable[_Arguments, _Returned]:
    """Refuse an unknown argument with the nearest name, and leave the cores to the passes."""
    parameters = inspect.signature(function).parameters.values()
    known = [each.name for each in parameters if each.name != "self" and each.kind != each.VAR_POSITIONAL]

    @functools.wraps(function)
    def guarded(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> _Returned:
        for name in options:
            if name not in known:
                hint = suggest(_ELSEWHERE.get(name, name), known)
                raise _UnknownArgument(f"{function.__name__}() has no argument {quote(name)}. {hint}")
        with single_blas():
            return function(*arguments, **options)

    return guarded


@_public
def fit(
    formula: str,
    data: Any,
    *,
    weights: str | None = None,
    cluster: str | None = None,
    time: str | None = None,
    method: Choice = "robust",
    client: Any = None,
) -> "Fit":
    """Fit a linear regression by least squares.

    Parameters
    ----------
    formula
        In R's notation, such as ``"cost ~ area + type"``. Nothing in it is run as Python.
    data
        A pandas, Polars, Arrow or Dask frame, a LazyFrame, a dict of columns, a path, a glob or a `File`.
    weights
        The column of inverse variances.
    cluster
        The column that groups rows whose errors may be related.
    time
        The column, of numbers or dates, that orders a series.
    method
        How the uncertainty of the coefficients and of the line is measured: ``"robust"``, ``"jackknife"``,
        ``"classical"``,
        ``"hc0"`` to ``"hc3"``, ``"cr1"``, ``"cr2"``, ``"newey-west"``, ``"bootstrap"``, a `NeweyWest` or a `Bootstrap`.
    client
        A ``distributed.Client``, whose workers then read and reduce the files.

    Examples
    --------
    >>> import regband as rb
    >>> list(rb.fit("cost ~ area + type", rb.example()).coef)
    ['Intercept', 'area', 'type[office]', 'type[school]']
    """
    return Fit(regress(Formula(formula, weights, cluster, time), data, method, client))


@_public
def load(path: str | Path) -> "Fit":
    """Read a model that `Fit.save` wrote. It answers as the fit did, except where that needs the rows.

    Examples
    --------
    >>> rb.load(fit.save(folder / "costs.json")).coef == fit.coef
    True
    """
    from regband import storage

    return Fit(storage.load(path))


@dataclass(frozen=True, repr=False, eq=False)
class Fit:
    """A fitted regression. It is immutable. Print it for a summary, and `save` it to keep or share it.

    Tables come back as pandas where pandas came in, and otherwise as Polars. A number that cannot be given is null,
    and the row's ``note`` says why. These arguments mean the same in every method:

    level
        From 0.5 to below 1. A list gives a long table with a ``level`` column.
    side
        ``"both"``, ``"lower"`` for a lower bound alone, or ``"upper"``.
    errors
        How actual values scatter around the line: ``"adaptive"``, ``"normal"``, ``"student-t"``, ``"laplace"``,
        ``"logistic"``, ``"skew-normal"``, ``"bootstrap"`` or ``"conformal"``. The default is ``"adaptive"``, or
        ``"normal"`` under ``method="classical"``.
    back_transform
        Work in the original units of a log or square-root response.
    new
        New rows, in any form that `fit` takes. In a dict, a single value stands for every row.
    """

    _regression: Regression

    @property
    def coef(self) -> dict[str, float]:
        """Each term's estimate. It is NaN for a term that depends on earlier ones."""
        return dict(zip(self._regression.estimate.design.names, self._regression.estimate.reported.tolist()))

    @property
    def nobs(self) -> int:
        """The number of rows used."""
        return self._regression.estimate.nobs

    @property
    def df_resid(self) -> int:
        """The rows used, less the coefficients estimated."""
        return self._regression.estimate.df_resid

    @property
    def sigma(self) -> float:
        """The residual standard deviation."""
        return float(self._regression.estimate.variance**0.5)

    @property
    def r_squared(self) -> float:
        """The share of variation explained; about 0 rather than the mean if there is no intercept, as in R."""
        return self._regression.estimate.r_squared

    @property
    def method(self) -> str:
        """The name of the method in use."""
        return self._regression.method.name

    @property
    def notes(self) -> tuple[str, ...]:
        """What was dropped, guessed or found, as sentences."""
        return self._regression.notes

    def vcov(self) -> Array:
        """The covariance of the coefficients, in the order of `coef`.

        Examples
        --------
        >>> fit.vcov().shape
        (4, 4)
        """
        return intervals.vcov(self._regression)

    def draws(self) -> Any:
        """The coefficients of each resample of a bootstrap, one column for each term. See `Bootstrap`."""
        return self._table(intervals.draws(self._regression))

    @_public
    def confint(self, level: Level = 0.95, *, side: str = "both", simultaneous: bool = False) -> Any:
        """Intervals and tests for the coefficients. With `simultaneous`, all hold together (Bonferroni).

        Examples
        --------
        >>> fit.confint().columns
        ['term', 'estimate', 'std_error', 'statistic', 'df', 'p_value', 'critical', 'conf_low', 'conf_high', 'note']
        """
        return self._table(
            intervals.coefficients(self._regression, Confidence.of(level, side), switch("simultaneous", simultaneous))
        )

    @_public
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
            Columns of the new rows to copy into the result, as text.

        Examples
        --------
        >>> fit.predict({"area": [400, 900], "type": "office"}).shape
        (2, 7)
        """
        question = Prediction.of(
            self._regression, interval, Confidence.of(level, side), errors, back_transform, simultaneous
        )
        return self._answer(question, NewRows.open(self._regression, new, keep))

    @_public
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

    @_public
    def contrast(self, *expressions: str, level: Level = 0.95, simultaneous: bool = False) -> Any:
        """Intervals for linear combinations of terms, and for ratios of two by Fieller's method.

        Examples
        --------
        >>> fit.contrast("type[school] - type[office]", "type[office] / area").shape
        (2, 10)
        """
        return self._table(
            contrasts.contrasts(
                self._regression, expressions, Confidence.of(level), switch("simultaneous", simultaneous)
            )
        )

    @_public
    def test(self, *terms: str) -> Any:
        """A joint test that some terms or contrasts are all 0. A category's name stands for all its levels.

        Examples
        --------
        >>> fit.test("type")["p_value"][0] < 0.001
        True
        """
        return self._table(joint.joint_test(self._regression, terms))

    @_public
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

    @_public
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

    @_public
    def inverse(
        self,
        observed: Any,
        *,
        solve_for: str | None = None,
        at: Mapping[str, Any] | None = None,
        level: Level = 0.95,
        errors: str | None = None,
        back_transform: bool = False,
    ) -> Any:
        """Calibration: the value of one predictor that would produce an observed response.

        Parameters
        ----------
        observed
            One reading, a list of replicates of one unknown, or a list of such lists for several unknowns.
        solve_for
            The predictor to find. It can be left out where `at` fixes all the others.
        at
            The values of the other predictors, and of the weight in a weighted fit.

        Examples
        --------
        >>> fit.inverse(1500, at={"type": "office"}).columns
        ['estimate', 'conf_low', 'conf_high', 'note']
        """
        return self._table(
            inverse.calibrate(self._regression, errors, back_transform, observed, solve_for, at, Confidence.of(level))
        )

    @_public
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

    @_public
    def backtest(self, level: Level = 0.95, *, errors: str | Sequence[str] | None = None) -> Any:
        """Held-out coverage, misses, width and score of each error model. Folds respect clusters and time.

        Examples
        --------
        >>> fit.backtest(errors=["adaptive", "normal"]).shape
        (2, 7)
        """
        return self._table(backtest.backtest(self._regression, Confidence.of(level), errors))

    @_public
    def check(self, *, errors: str | None = None) -> Check:
        """Check the assumptions behind the intervals in use. Print the result, or read its ``table``.

        Examples
        --------
        >>> fit.check().reliable
        True
        """
        return checked(self._regression, errors)

    @_public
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

    @_public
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

    @_public
    def save(self, path: str | Path, *, errors: str | Sequence[str] = ()) -> Path:
        """Write the model without its rows, as JSON that `load` reads.

        The errors ``"adaptive"`` and ``"normal"`` are always saved. `errors` names others to save as well.

        Examples
        --------
        >>> fit.save(folder / "costs.json", errors="student-t").name
        'costs.json'
        """
        from regband import storage

        return storage.save(self._regression, path, errors)

    def __str__(self) -> str:
        return summarise(self._regression, Confidence((0.95,))).text()

    def __repr__(self) -> str:
        return f"<Fit {self._regression.estimate.design.spec.text!r}, {self.nobs:,} rows, method {self.method!r}>"

    def _repr_html_(self) -> str:
        return summarise(self._regression, Confidence((0.95,))).html()

    def _answer(self, question: Question, rows: NewRows) -> Any:
        return self._table(rows.answer(question), rows)

    def _table(self, result: Result, rows: NewRows | None = None) -> Any:
        """The kind of frame follows the new rows where they are a frame, and otherwise the fitted data."""
        pandas = (
            rows.source.library == "pandas" if rows is not None and rows.source.library else self._regression.pandas
        )
        return to_frame(result, pandas, rows and rows.source.index)
