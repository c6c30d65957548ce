"""The scikit-learn front. It needs the extra: pip install ".[sklearn]"."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from regband.arrays import Array
from regband.errors import choose
from regband.methods import Choice
from regband.model import fit

_PREFIXES = {"prediction": "pred", "confidence": "conf"}


class IntervalRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Linear regression with regband's intervals.

    Parameters
    ----------
    method, errors
        As in `regband.fit` and `Fit.predict`.
    fit_intercept
        Whether the model has an intercept.

    Attributes
    ----------
    coef_, intercept_
        As in ``LinearRegression``. A column that depends on earlier ones gets 0.
    fit_ : Fit
        The underlying fit, whose columns are named x0, x1 and so on.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(100, 2))
    >>> model = IntervalRegressor().fit(X, X[:, 0] + np.sin(40 * X[:, 1]))
    >>> model.predict_interval(X[:3], level=0.9).shape
    (3, 2)
    """

    def __init__(self, *, method: Choice = "robust", errors: str | None = None, fit_intercept: bool = True) -> None:
        self.method = method
        self.errors = errors
        self.fit_intercept = fit_intercept

    def fit(self, X: Any, y: Any, *, weights: Any = None, cluster: Any = None, time: Any = None) -> Self:
        """Each option holds a value for each row. Weights are inverse variances, not counts as `sample_weight` is."""
        X, y = validate_data(self, X, y, y_numeric=True, dtype=np.float64, order="F", ensure_min_samples=2)
        given = _given(weights=weights, cluster=cluster, time=time)
        formula = "y ~ ." if self.fit_intercept else "y ~ 0 + ."
        self.fit_ = fit(formula, _columns(X) | given | {"y": y}, method=self.method, **{name: name for name in given})
        coefficients = np.nan_to_num(list(self.fit_.coef.values()))
        self.intercept_, self.coef_ = coefficients[0] if self.fit_intercept else 0.0, coefficients[-X.shape[1] :]
        return self

    def predict(self, X: Any) -> Array:
        check_is_fitted(self)
        result: Array = validate_data(self, X, reset=False, dtype=np.float64) @ self.coef_ + self.intercept_
        return result

    def predict_interval(
        self, X: Any, level: float = 0.95, *, interval: str = "prediction", weights: Any = None, time: Any = None
    ) -> Array:
        """The lower and upper bound for each row: for a single case, or with ``interval="confidence"`` its mean."""
        check_is_fitted(self)
        prefix = _PREFIXES[choose("interval", interval, _PREFIXES)]
        new = _columns(validate_data(self, X, reset=False, dtype=np.float64)) | _given(weights=weights, time=time)
        table = self.fit_.predict(new, interval=interval, level=level, errors=self.errors)
        return np.asarray(table[[f"{prefix}_low", f"{prefix}_high"]].to_numpy())


def _columns(X: Array) -> dict[str, Any]:
    return {f"x{i}": column for i, column in enumerate(X.T)}


def _given(**columns: Any) -> dict[str, Any]:
    return {name: column for name, column in columns.items() if column is not None}
