"""Each fitted row beside the interval that the other rows give it.

Without row i, whose residual is e and whose leverage is h, no refit is needed (Cook and Weisberg, 1982):

    line = fitted − e·h/(1 − h)      s² = (RSS − e²/(1 − h))/(n − k − 1)      variance of the line = s²·h/(1 − h)

Under normal errors that is the textbook interval from the other rows. A sandwich variance of the line would hold the
row's own residual, so that an outlier could hide itself. Learnt errors would too, so they are learnt once for each
fold, without the rows of that fold.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from regband.arrays import Array
from regband.covariance.base import Student
from regband.covariance.sandwich import SINGULAR
from regband.data.batch import Batch
from regband.dependence import Independent
from regband.engine.threads import in_threads
from regband.errors import counted
from regband.fitting.links import reciprocal
from regband.fitting.passes import Passes
from regband.fitting.subsample import lottery
from regband.fitting.working import Working
from regband.frozen import frozen, lazy
from regband.inference.confidence import Confidence
from regband.inference.linked import prospect
from regband.inference.outlook import Outlook, Prospect
from regband.inference.predictor import Encoded, Predictor
from regband.inference.regression import Fitted, Regression
from regband.predictive.adaptive import Adaptive
from regband.predictive.base import Distribution, ErrorModel
from regband.predictive.normal import Normal
from regband.predictive.scales import IDENTITY, Scale, scale_of
from regband.predictive.training import Residuals
from regband.results import Notes, Result

# Each fold learns the errors afresh. Past 2,000 rows, fewer leave enough to learn from: on 26 real tables, three cost
# 0.2% in interval score at 10,000 rows, and 1% at 3,000.
_MOST_FOLDS, _FEWEST_FOLDS, _LEARNT_ROWS = 10, 3, 20_000
_SHARED_ROWS = 2_000  # on fewer, threads would only wait for one another


def _fold_count(passes: Passes) -> int:
    return min(max(_LEARNT_ROWS // passes.estimate.nobs, _FEWEST_FOLDS), _MOST_FOLDS)


def _folds(rows: Working, passes: Passes) -> Array:
    return (lottery(rows, np.sqrt(passes.estimate.variance), turns=7_919.3) * _fold_count(passes)).astype(int)


@frozen
class _Without(Independent):
    """What errors are learnt from, less one fold. A fitted row's cluster and neighbours are among its other rows."""

    fold: int

    @lazy
    def residuals(self) -> Residuals:
        whole = Independent(self.passes).residuals
        rows, kept = whole.rows, np.ones(len(whole.rows), bool)
        # Equal rows share a fold. Only one of them goes, or a common value would look as if it never occurred.
        distinct = np.unique(rows.response + 1j * rows.centre, return_index=True)[1]
        kept[distinct] = _folds(rows, self.passes)[distinct] != self.fold
        return whole.among(kept, self.passes)


@frozen
class LeftOut:
    """A question for the rows of the fit."""

    regression: Fitted
    levels: Confidence
    scale: Scale

    @classmethod
    def of(cls, regression: Regression, levels: Confidence, back_transform: object) -> "LeftOut":
        scale = scale_of(regression.estimate.design.spec, back_transform)
        return cls(regression.with_rows("A table of residuals"), levels, scale)

    @lazy
    def _prospect(self) -> Prospect:
        return prospect(self.regression, self.regression.kind(None), IDENTITY, actual=False)

    @lazy
    def predictor(self) -> Predictor:
        _ = self._learnt  # as for a prediction, the errors are learnt here, before threads share them
        return self._prospect.predictor.plain()

    @lazy
    def _learnt(self) -> list[ErrorModel]:
        """The errors for each fold, or none where they rest on s alone."""
        kind, passes = self._prospect.kind, self.regression.dependence.passes
        if not passes.linearised and (kind.normal or passes.estimate.exact or passes.estimate.df_resid < 2):
            return []
        _ = passes.sample  # which all folds share
        folds = [_Without(passes, fold) for fold in range(_fold_count(passes))]
        each = in_threads if passes.estimate.nobs > _SHARED_ROWS else map
        return list(each(lambda rows: rows.new_errors(kind).model, folds))

    def by_chance(self, level: float) -> str:
        count = self.regression.estimate.nobs
        expected = f"{(1 - level) * count:,.0f}" if (1 - level) * count >= 10 else f"{(1 - level) * count:.2g}"
        tied = any(isinstance(each, Adaptive) and each.ties for each in self._learnt)
        about = (
            "up to about" if self.regression.estimate.likelihood or tied else "about"
        )  # a bound on a tie covers more
        return f"By chance alone, {about} {expected} of the {counted(count, 'row')} would be outside."

    def _actual(self, batch: Batch, learnt: ErrorModel | None) -> Distribution:
        """Of each row's value, going by the other rows."""
        estimate, block = self.regression.estimate, self.regression.dependence.passes.working(batch.values)
        leverage, df = np.where(block.leverage < SINGULAR, block.leverage, 0), max(estimate.df_resid - 1, 1)
        variance = np.maximum(estimate.residual_squares - block.residuals**2 / (1 - leverage), 0) / df
        odds, rows = leverage / (1 - leverage), self.predictor.encode(batch, estimate.nobs, ranges=False)
        spread, roots = reciprocal(block.roots), np.sqrt(block.given_weights)
        pull, line = odds * block.residuals * spread, Student(np.sqrt(variance * odds) * spread, df)
        cases = replace(
            rows.cases, fitted=rows.cases.fitted - pull, centre=rows.cases.centre - pull, line=line, roots=roots
        )
        actual = (learnt or Normal(variance, df)).actual(cases)
        outlook = Outlook(cases.centre, line.std_error, line.offset, actual)
        return self._prospect.possible(outlook, self._prospect.limits(rows), forecast=False).actual or actual

    def __call__(self, rows: Encoded) -> list[Result]:
        passes = self.regression.dependence.passes
        block, estimate, undo = passes.working(rows.batch.values), passes.estimate, self.scale.inverse
        folds = _folds(block, passes) if self._learnt else np.zeros(len(block), int)
        parts = [
            (some, self._actual(rows.batch[some], learnt))
            for fold, learnt in enumerate([*self._learnt] or [None])
            if len(some := np.flatnonzero(folds == fold))
        ]
        alone = (block.leverage >= SINGULAR) | (estimate.df_resid < 2) | (block.roots == 0)
        value = block.response
        line = value - block.residuals / block.roots if block.means is None else block.means
        columns = {"actual": undo(value), "estimate": undo(line), "residual": undo(value) - undo(line)}
        rounding = 1e-12 * (np.abs(value) + np.abs(block.fitted)) + 1e-9 * np.sqrt(estimate.variance)

        def table(level: float) -> Result:
            bounds, notes = np.empty((2, len(block))), Notes(len(block))
            for some, actual in parts:
                bounds[:, some] = actual.bounds(self.levels.tail(level))
            low, high = np.where(alone, np.nan, bounds)
            outside = ((value < low - rounding) | (value > high + rounding)) & (not estimate.exact)
            notes.add(alone, "The other rows give it no interval: without it, a coefficient or the scatter is unknown.")
            notes.add(outside, self.by_chance(level))
            flags = pl.Series(outside).scatter(np.flatnonzero(alone), None)
            rest = {"leverage": block.leverage, "pred_low": undo(low), "pred_high": undo(high), "outside": flags}
            return Result(columns | rest | {"note": notes})

        return self.levels.each(table)
