"""What follows from the way that rows are related."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from regband.arrays import Array
from regband.covariance.base import Coefficients, Covariance
from regband.covariance.bootstrap.method import Bootstrap, Plan
from regband.covariance.cosines import cosine_count
from regband.covariance.levels import LevelErrors, Related, level_errors
from regband.data.batch import Use, Values
from regband.errors import RegbandError
from regband.fitting.passes import Passes
from regband.fitting.series import Series
from regband.fitting.subsample import SAMPLE_ROWS, join, lottery, take
from regband.fitting.working import Working
from regband.formula.specification import Specification
from regband.frozen import frozen, lazy
from regband.predictive import NORMAL, TEXTBOOK, ErrorKind
from regband.predictive.base import ErrorModel
from regband.predictive.scatter import NewErrors
from regband.predictive.training import Residuals, Training

FOLDS = 5
_FEW_LEVELS = SAMPLE_ROWS // 100  # which a sample estimates nearly as well as all rows do
Folds = tuple[Values, list[tuple[Array, Array]]]  # the rows, and each fold's rows to fit and to predict


@frozen
class Dependence(ABC):
    """It is also what error models are trained on."""

    passes: Passes
    argument: ClassVar[str | None] = None  # of `fit`, which declares it
    units: ClassVar[str]  # what is independent

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.passes,)

    @staticmethod
    def clock(spec: Specification) -> Use | None:
        """The column that puts the rows in order."""
        return None

    @property
    def series(self) -> Series | None:
        """The rows in that order."""
        return None

    @property
    @abstractmethod
    def covariance(self) -> Covariance:
        """The default, which checks and predictions lean on whichever method was chosen."""

    @lazy
    def coefficients(self) -> Coefficients:
        return Coefficients.of(self.covariance, self.passes.estimate)

    @property
    @abstractmethod
    def residuals(self) -> Residuals:
        """As if each row were new, and so left out together with the rows that it is related to."""

    @property
    def related(self) -> list[Related]:
        """The kinds of cluster within which errors may be related. A series is cut into stretches for this."""
        series, clock = self.series, self.clock(self.passes.estimate.design.spec)
        if series is None or clock is None:
            return []
        starts = series.times[:: -(-len(series.times) // (cosine_count(len(series.times)) + 1))]
        return [(lambda values: np.searchsorted(starts, values[clock], "right") - 1, len(starts))]

    @lazy
    def level_errors(self) -> LevelErrors:
        return level_errors(self.passes, self.related)

    @abstractmethod
    def resampling(self) -> Plan: ...

    @abstractmethod
    def folds(self) -> Folds: ...

    @abstractmethod
    def new_errors(self, kind: ErrorKind) -> NewErrors:
        """The error model, with what new rows share when they are summed."""

    @property
    def variance(self) -> tuple[float, int]:
        return self.passes.estimate.variance, self.passes.estimate.df_resid

    @lazy
    def wild_moves(self) -> Array:
        wild = Bootstrap("wild", interval="percentile", resamples=999)
        return wild.covariance(self.passes, self.resampling(), self.covariance).draws.moves

    def require_exchangeable(self, what: str) -> None:
        if self.argument:
            raise RegbandError(
                f"{what} holds for exchangeable rows only, which rules out {self.argument}=. Use errors='adaptive'."
            )

    def _learn(self, kind: ErrorKind, training: Training | None = None) -> ErrorModel:
        if self.passes.estimate.exact:
            kind = TEXTBOOK if self.passes.linearised else NORMAL
        return kind.learn(training or self)

    @lazy
    def _refitted(self) -> Working:
        """Rows to fit again, in an order that looks random. A sample must leave each level of an effect its rows."""
        passes, estimate = self.passes, self.passes.estimate
        if estimate.effects is None or estimate.nobs <= SAMPLE_ROWS or len(estimate.effects.rows) <= _FEW_LEVELS:
            return passes.sample
        sizes = estimate.effects.rows[estimate.effects.links.spans[0]]
        if sizes.max() > SAMPLE_ROWS / 20 or len(estimate.effects.rows) - len(sizes) > _FEW_LEVELS:
            values = passes.all_rows("A backtest with so many absorbed levels", "Backtest a part of the table.")
        else:  # whole levels of the largest effect
            chosen = np.random.default_rng(0).random(len(sizes)) < SAMPLE_ROWS / estimate.nobs
            values = join(passes.scan(lambda block: [take(block.rows.values, chosen[block.levels[0]])], "Sampling"))
        return passes.working(take(values, np.argsort(lottery(passes.working(values), np.sqrt(estimate.variance)))))

    def _dealt(self, units: Array) -> Folds:
        """Folds of that sample. Rows with the same number stay together."""
        held = [units % FOLDS == fold for fold in range(FOLDS)]
        return self._refitted.rows.values, [(np.flatnonzero(~out), np.flatnonzero(out)) for out in held if out.any()]
