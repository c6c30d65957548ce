"""What every question is asked of: a regression that has its rows, or one that was saved without them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import field, replace
from typing import Any

import numpy as np

from regband.arrays import Array
from regband.covariance.base import Coefficients, Covariance
from regband.covariance.levels import LevelErrors
from regband.covariance.rebased import Rebased
from regband.data.batch import Use
from regband.data.options import File
from regband.dependence import Dependence, Serial, relation
from regband.engine.scan import Engine
from regband.engine.threads import single_blas
from regband.errors import RegbandError, choose, listing, quote
from regband.fitting import likelihood
from regband.fitting.estimate import Estimate
from regband.fitting.extent import Extent
from regband.fitting.passes import fit_source, open_formula
from regband.fitting.series import Timeline
from regband.formula.families import BINOMIAL
from regband.formula.specification import Formula
from regband.frozen import frozen, lazy
from regband.inference.predictor import Predictor
from regband.methods import Choice, Method, select
from regband.predictive import ERRORS, FAMILY_ERRORS, ErrorKind
from regband.predictive.scatter import NewErrors
from regband.predictive.wander import Wander
from regband.verdicts import Verdicts

_UNSHARED_ROWS = 1_000  # so few take no threads, and limiting those of BLAS would cost a tenth of the fit
_TABLED = (
    "Each row is taken as one case, whatever its weight. If the weights count cases, as in a frequency table, these "
    'intervals are too wide: use method="classical", or give each case its own row.'
)


@frozen
class Regression(ABC):
    estimate: Estimate
    method: Method
    file: File | None  # how the data was read, where it was a file
    pandas: bool  # the data was a pandas frame
    verdicts: dict[tuple[str, bool], Verdicts]  # by error model, and whether they are brief

    @property
    @abstractmethod
    def notes(self) -> tuple[str, ...]: ...

    @property
    @abstractmethod
    def coefficients(self) -> Coefficients: ...

    @property
    @abstractmethod
    def covariance(self) -> Covariance: ...

    @property
    @abstractmethod
    def aic(self) -> float: ...

    @abstractmethod
    def predictor(self, kind: ErrorKind | None) -> Predictor:
        """For questions about new rows. With no kind, it answers only about their average."""

    @abstractmethod
    def with_rows(self, what: str) -> "Fitted":
        """Itself, or a refusal that says what needed the rows."""

    @property
    @abstractmethod
    def timeline(self) -> Timeline:
        """Of a series."""

    @property
    @abstractmethod
    def wander(self) -> Wander:
        """Of a series: what its forecasts start from."""

    def kind(self, errors: object) -> ErrorKind:
        if errors is None:
            return self.usual_kinds[self.method.textbook]
        return self.kinds[choose("errors", errors, self.kinds)]

    @property
    def kinds(self) -> Mapping[str, ErrorKind]:
        return FAMILY_ERRORS if self.estimate.likelihood else ERRORS

    @property
    def usual_kinds(self) -> list[ErrorKind]:
        """The default, and the textbook's."""
        return list(self.kinds.values())[:2]

    def require_least_squares(self, what: str, advice: str = "") -> None:
        if family := self.estimate.design.spec.family:
            raise RegbandError(f"{what} is for least squares, and not for family={family.name!r}. {advice}".strip())

    @property
    def clock(self) -> Use | None:
        spec = self.estimate.design.spec
        return relation(spec).clock(spec)


@frozen
class Fitted(Regression):
    """Each part is worked out from the rows on first use."""

    dependence: Dependence
    _errors: dict[str, NewErrors] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, dependence: Dependence, method: Method) -> "Fitted":
        passes = dependence.passes
        return cls(passes.estimate, method, passes.source.file, passes.source.library == "pandas", {}, dependence)

    def __reduce__(self) -> tuple[Any, ...]:
        return Fitted.of, (self.dependence, self.method), {"coefficients": self.coefficients}

    @property
    def notes(self) -> tuple[str, ...]:
        estimate, spec = self.estimate, self.estimate.design.spec
        events = estimate.likelihood and estimate.likelihood.whole and spec.family is BINOMIAL
        tabled = [_TABLED] * bool(events and spec.weights and estimate.variance > 2 and self.method.unequal_variance)
        return tuple(dict.fromkeys([*self.dependence.passes.notes, *estimate.notes, *self.coefficients.notes, *tabled]))

    @lazy
    def coefficients(self) -> Coefficients:
        if self.method.default and (not self.estimate.likelihood or (self._bias is None and self._observed is None)):
            return self.dependence.coefficients
        return Coefficients.of(self.covariance, self.estimate)

    @lazy
    def _observed(self) -> Dependence | None:
        """The expected information is right only if the mean's shape is, and it misses the pull of a large amount."""
        passes = self.dependence.passes.observed() if self.method.default and not self.estimate.exact else None
        return None if passes is None else type(self.dependence)(passes)

    @lazy
    def _bias(self) -> Array | None:
        return likelihood.bias(self.dependence.passes) if self.method.default else None

    @lazy
    def aic(self) -> float:
        return likelihood.aic(self.dependence.passes)

    @lazy
    def covariance(self) -> Covariance:
        rows, effects = self._observed or self.dependence, self.estimate.effects
        covariance = self.method.estimators[type(rows)](rows)
        if self._observed:
            covariance = Rebased.of(covariance, rows.passes.estimate, self.estimate)
        if self._bias is not None:
            covariance = _allowing_for(self._bias, covariance, self.estimate)
        return covariance if effects is None else replace(covariance, absorbed=effects.rank)

    @lazy
    def _level_errors(self) -> LevelErrors | None:
        if self.estimate.effects is None:
            return None
        return self.dependence.level_errors if self.method.unequal_variance else LevelErrors.alike(self.estimate)

    def predictor(self, kind: ErrorKind | None) -> Predictor:
        if kind is not None and kind.name not in self._errors:
            self._errors[kind.name] = self.dependence.new_errors(kind)
        errors = None if kind is None else self._errors[kind.name]
        return Predictor(self.estimate, self.covariance, self.dependence.passes.extent, errors, self._level_errors)

    def with_rows(self, what: str) -> "Fitted":
        return self

    @property
    def timeline(self) -> Timeline:
        series = self.dependence.passes.series
        return Timeline(series.calendar, float(series.times[-1]))

    @property
    def wander(self) -> Wander:
        assert isinstance(self.dependence, Serial)
        return self.dependence.wander


def _allowing_for(bias: Array, covariance: Covariance, estimate: Estimate) -> Covariance:
    """The mean squared error in place of the variance. That covers a bias of any size, even if it is judged at half."""
    directions = estimate.coefficient_directions[:, estimate.kept]
    large = np.abs(bias @ directions) > covariance.std_error(directions) / 2
    names = [estimate.design.names[column] for column in estimate.kept[large] if column not in estimate.infinite]
    note = (
        f"With so few rows for each coefficient or level, the estimate of {listing(names)} is biased away from 0. "
        "The intervals are widened to allow for that."
    )
    return replace(covariance.plus(np.outer(bias, bias)), notes=covariance.notes + (note,) * bool(names))


@frozen
class Saved(Regression):
    saved_notes: tuple[str, ...]
    saved_coefficients: Coefficients
    saved_covariance: Covariance
    extent: Extent
    errors: Mapping[str, NewErrors]
    level_errors: LevelErrors | None
    series: tuple[Timeline, Wander] | None
    saved_aic: float

    @property
    def aic(self) -> float:
        return self.saved_aic

    @property
    def timeline(self) -> Timeline:
        assert self.series is not None
        return self.series[0]

    @property
    def wander(self) -> Wander:
        assert self.series is not None
        return self.series[1]

    @property
    def notes(self) -> tuple[str, ...]:
        return self.saved_notes

    @property
    def coefficients(self) -> Coefficients:
        return self.saved_coefficients

    @property
    def covariance(self) -> Covariance:
        return self.saved_covariance

    def predictor(self, kind: ErrorKind | None) -> Predictor:
        if kind is not None and kind.name not in self.errors:
            fix = "Fit the data again" + f", and save it with errors={kind.name!r}" * (not kind.holds_residuals)
            raise RegbandError(
                f"This model was saved with the errors {listing(map(quote, self.errors))}, and {quote(kind.name)} "
                f"needs the rows, which it does not hold. {fix}."
            )
        errors = None if kind is None else self.errors[kind.name]
        return Predictor(self.estimate, self.covariance, self.extent, errors, self.level_errors)

    def with_rows(self, what: str) -> Fitted:
        raise RegbandError(f"{what} needs the rows, which a saved model does not hold. Fit the data again for that.")


def regress(formula: Formula, data: Any, choice: Choice, client: Any) -> Fitted:
    kind = relation(formula)
    method = select(choice, kind)  # a misspelt method is refused before any data is read
    spec, source = open_formula(formula, data, engine := Engine(client))
    with nullcontext() if source.resident and (source.rows or 0) <= _UNSHARED_ROWS else single_blas():
        fitted = Fitted.of(kind(fit_source(spec, source, engine)), method)
        _ = fitted.coefficients  # now, so that what cannot be done is refused by the fit
    return fitted
