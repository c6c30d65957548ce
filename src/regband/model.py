"""fit() and Fit: a thin front that only delegates."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from regband.arrays import Array
from regband.calls.base import named, public
from regband.calls.papers import PaperCalls
from regband.calls.rows import RowCalls
from regband.calls.showing import ShowingCalls
from regband.calls.terms import TermCalls
from regband.formula.specification import Formula
from regband.inference import backtest, intervals
from regband.inference.confidence import Confidence, Level
from regband.inference.regression import regress
from regband.methods import Choice
from regband.present.verdicts import Check
from regband.reporting.summary import checked, summarise


@named
def fit(
    formula: str,
    data: Any,
    *,
    family: str = "normal",
    weights: str | None = None,
    cluster: str | Sequence[str] | None = None,
    time: str | None = None,
    method: Choice = "robust",
    client: Any = None,
) -> "Fit":
    """Fit a regression: by least squares, or by the likelihood of a family.

    Parameters
    ----------
    formula
        In R's notation, such as ``"cost ~ area + type"``. Nothing in it is run as Python.
    data
        A pandas, Polars, Arrow or Dask frame, a LazyFrame, a dict of columns, a path, a glob or a `File`.
    family
        ``"normal"`` for least squares, ``"binomial"`` for yes or no, ``"poisson"`` for counts, ``"gamma"`` for amounts.
    weights
        Inverse variances, or the trials of a binomial share: a column, or arithmetic such as ``"1 / conc^2"``.
    cluster
        The column that groups rows whose errors may be related, or a list of two.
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
    return Fit(regress(Formula.of(formula, family, weights, cluster, time), data, method, client))


@public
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
class Fit(TermCalls, RowCalls, ShowingCalls, PaperCalls):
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
        """The residual standard deviation. Of a family, the root of Pearson's dispersion."""
        return float(self._regression.estimate.variance**0.5)

    @property
    def r_squared(self) -> float:
        """The share of variation explained; about 0 rather than the mean if there is no intercept, as in R.

        Of a family, it is the share of the deviance of a fit with only an intercept and any offset.
        """
        return self._regression.estimate.r_squared

    @property
    def adjusted_r_squared(self) -> float:
        """The same, with a penalty for each coefficient and absorbed level."""
        return self._regression.estimate.adjusted_r_squared

    @property
    def aic(self) -> float:
        """Akaike's criterion, as R's ``AIC`` gives it. Among fits to the same rows and response, lower is better."""
        return self._regression.aic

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

    @public
    def backtest(
        self, level: Level = 0.95, *, errors: str | Sequence[str] | None = None, steps: int | None = None
    ) -> Any:
        """Held-out coverage, misses, width and score of each error model. Folds keep clusters whole.

        A series is forecast from rolling origins in its later half, and gets a row for each horizon up to `steps`.

        Examples
        --------
        >>> fit.backtest(errors=["adaptive", "normal"]).shape
        (2, 7)
        """
        return self._table(backtest.backtest(self._regression, Confidence.of(level), errors, steps))

    @public
    def check(self, *, errors: str | None = None) -> Check:
        """Check the assumptions behind the intervals in use. Print the result, or read its ``table``.

        Examples
        --------
        >>> fit.check().reliable
        True
        """
        return checked(self._regression, errors)

    @public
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
        return summarise(self._regression, Confidence((0.95,)), fold=True).text()

    def __repr__(self) -> str:
        return f"<Fit {self._regression.estimate.design.spec.text!r}, {self.nobs:,} rows, method {self.method!r}>"

    def _repr_html_(self) -> str:
        return summarise(self._regression, Confidence((0.95,)), fold=True).html()
