"""All that a question about new rows needs, as a plain value: no rows and no passes."""

from dataclasses import replace
from typing import Any

import numpy as np

from regband import limits
from regband.arrays import Array, column_dots
from regband.covariance.base import Covariance, Sampling
from regband.covariance.levels import LevelErrors
from regband.data.batch import Batch
from regband.data.labels import UNSEEN
from regband.dependence import relation
from regband.errors import quote
from regband.fitting.absorb import dummies
from regband.fitting.estimate import Estimate
from regband.fitting.extent import Extent
from regband.fitting.links import reciprocal
from regband.formula.design import Design
from regband.formula.usable import refuse_weights
from regband.frozen import frozen
from regband.predictive.base import Cases
from regband.predictive.scatter import NewErrors
from regband.results import Notes, Result

POOLED = "It rests on a single row or cluster, so its interval uses a pooled variance."
SEPARATED = "It cannot be estimated: rows like it all had the same outcome (separation), or there were none."
_DEPENDENT = "It cannot be estimated: it breaks a linear dependency that holds in the data."


@frozen
class Encoded:
    """A block of new rows. A row that cannot be answered has a NaN estimate, and harmless values in `cases`."""

    batch: Batch
    cases: Cases
    estimate: Array
    notes: Notes
    unweighted: Array | None  # rows of a weighted fit that have no weight
    levels: Array | None = None  # of absorbed effects, as [effect, row]
    absorbed_leverage: Any = 0.0  # their part of x'(X'WX)⁻¹x, which the directions leave out

    @property
    def centre(self) -> Array:
        """The estimate, for answers about actual values, which also need a weight."""
        return self.estimate if self.unweighted is None else np.where(self.unweighted, np.nan, self.estimate)

    def result(self, columns: dict[str, Array]) -> Result:
        return Result({**columns, "note": self.notes})


@frozen
class Predictor:
    estimate: Estimate
    covariance: Covariance
    extent: Extent
    scatter: NewErrors | None  # None where the question is only about the average
    level_errors: LevelErrors | None = None  # of absorbed effects

    @property
    def errors(self) -> NewErrors:
        assert self.scatter is not None
        return self.scatter

    @property
    def block_rows(self) -> int:
        """How many rows to encode at a time."""
        size = min(self.covariance.block_rows, 2 * self.estimate.design.block_rows)
        return size if self.scatter is None else min(size, self.scatter.model.block_rows)

    def plain(self) -> "Predictor":
        """For estimates alone: without the df of each row, which are costly in a wide model."""
        covariance = Covariance(matrix=self.covariance.matrix, df=self.covariance.df, description="")
        return replace(self, covariance=covariance, level_errors=None)

    def encode(self, batch: Batch, total: int = 0, ranges: bool = True) -> Encoded:
        """`total` is the number of rows in all blocks. With `ranges`, a row outside the data is told so."""
        fitted, notes = self.estimate, Notes(len(batch))
        design, spec = fitted.design, fitted.design.spec
        columns = design.matrix(batch.values, len(batch))
        valid: Any = np.True_
        explained = False
        if not np.vdot(columns, columns) <= limits.LARGEST**2:
            valid = (np.abs(columns) <= limits.LARGEST).all(axis=0)
            _explain(design, batch, columns, ~valid, notes)
            columns[:, ~valid], explained = 0, True
        offset = design.offset(batch.values)
        if spec.offsets and not (known := np.abs(offset) <= limits.LARGEST).all():
            notes.add(valid & ~known, "The offset is missing, undefined or infinite.")
            valid, offset = valid & known, np.where(known, offset, 0)
        within, on_line, levels = columns, np.dot(fitted.shifted, columns), None
        leverage: Any = 0.0
        if fitted.effects:
            levels, valid = self._levels(batch, valid, notes, explained)
            within = fitted.effects.removed(columns, levels) * valid
            on_line += fitted.level_effects[levels].sum(axis=0)
        if fitted.aliases:
            estimable = fitted.estimable(within, absorbed=True)
            notes.add(valid & ~estimable, SEPARATED if fitted.separated else _DEPENDENT)
            valid = valid & estimable
        directions = fitted.whitening @ within
        outside = self._outside(batch, directions, valid, notes if ranges else Notes(len(batch)))
        line = self.covariance.sampling(directions, total)
        if fitted.effects and levels is not None and self.level_errors:
            leverage = np.zeros(len(batch))
            leverage[valid] = fitted.effects.links.new_leverage(levels[:, valid])
            shares = reciprocal(fitted.effects.links.weights[levels])
            shares *= reciprocal(shares.sum(axis=0))
            line = self.level_errors.added(line, leverage, lambda values: column_dots(values[levels], shares))
        if line.student.pooled is not None:
            notes.add(line.student.pooled & valid, POOLED)
        roots: Any = 1.0
        unweighted = None
        if spec.weights and self.scatter is not None:
            weights = spec.weights.of(batch.values, len(batch))
            refuse_weights(weights, spec.weights.name, batch.place)
            unweighted = ~(weights > 0)
            notes.add(
                unweighted & valid, f"Bounds for an actual value need a positive weight in {quote(spec.weights.name)}."
            )
            roots = np.sqrt(np.where(unweighted, 1, weights))
        centre = on_line + (design.shift[-1] + offset)
        estimate = centre if valid is np.True_ else np.where(valid, centre, np.nan)
        times = spec.time and batch.values.get(spec.time)
        return Encoded(
            batch,
            Cases(columns[spec.intercept :], directions, on_line, centre, line, outside, roots, times),
            estimate,
            notes,
            unweighted,
            levels,
            leverage,
        )

    def summed(self, rows: Encoded, weights: Array) -> Sampling:
        """Of weighted sums of the rows' estimates. `weights` has a row for each of them, and a column for each sum."""
        effects, totals = self.estimate.effects, None
        if effects is not None and rows.levels is not None:
            totals = dummies(rows.levels, 1.0 * ~np.isnan(rows.estimate), len(effects.rows)) @ weights
        return self.sampling(rows.cases.directions @ weights, totals)

    def sampling(self, directions: Array, totals: Array | None) -> Sampling:
        """Of contrasts that also hold these multiples of the absorbed effects, as [level, contrast]."""
        line, effects = self.covariance.sampling(directions), self.estimate.effects
        if effects is None or totals is None or self.level_errors is None or not totals.any():
            return line
        shares = totals**2 * reciprocal(effects.links.weights)[:, None]
        shares *= reciprocal(shares.sum(axis=0))
        return self.level_errors.added(line, effects.links.variance(totals), lambda values: values @ shares)

    def _levels(self, batch: Batch, valid: Any, notes: Notes, explained: bool) -> tuple[Array, Array]:
        """Each row's level of each absorbed effect, and which rows are still valid. The others get the level 0."""
        effects, groups = self.estimate.effects, self.estimate.groups
        assert effects is not None
        found = np.array([each.find(batch.values) for each in groups])
        levels = np.maximum(found, 0) + effects.links.starts[:-1, None]
        seen = (found >= 0) & (effects.rows[levels] > 0)
        if not seen.all():
            if not explained:
                _explain_values(self.estimate.design, batch, notes)
            for each, known in zip(groups, seen):
                spelt = np.logical_and.reduce([batch.values[use] >= 0 for use in each.uses])
                spelt &= ~known
                if self.estimate.separated:
                    notes.add(spelt, SEPARATED)
                else:
                    notes.add(spelt, f"{each.name} has a level that is not in the data.")
        valid = valid & seen.all(axis=0)
        if len(groups) > 1:
            linked = effects.links.estimable(levels)
            notes.add(valid & ~linked, "It cannot be estimated: no rows of the data link its levels to one another.")
            valid = valid & linked
        return levels, valid

    def _outside(self, batch: Batch, directions: Array, valid: Any, notes: Notes) -> Array:
        spec, beyond = self.estimate.design.spec, np.zeros(len(batch), bool)
        clock = relation(spec).clock(spec)
        for use, (low, high) in self.extent.ranges.items():
            values = batch.values[use]
            if use in spec.measured and len(rows := ((values < low) | (values > high)).nonzero()[0]):
                beyond[rows] = True
                if clock and clock.name == use.name:  # a later time is no news of a forecast
                    rows = rows[values[rows] < low]
                ends = " to ".join(self.estimate.shown(use, end) for end in (low, high))
                notes.add_to(rows[valid[rows]] if valid.ndim else rows, f"{use.name} is outside the data ({ends}).")
        remote = self.extent.beyond(column_dots(directions, directions))
        rows = remote.nonzero()[0]
        notes.add_to(rows[~beyond[rows] & (notes.codes[rows] == 0)], "This combination of values is outside the data.")
        return beyond | remote


def _explain_values(design: Design, batch: Batch, notes: Notes) -> Array:
    """Note missing values and unseen levels. Returns the rows that have neither."""
    missing, unexplained = batch.missing(), np.ones(len(batch), bool)
    for name in dict.fromkeys(use.name for use in design.spec.predictors):
        notes.add(missing[name], f"{name} is missing.")
        unexplained = unexplained & ~missing[name]
    for use in design.spec.predictors:
        if use in batch.labels:
            unseen, labels = batch.values[use] == UNSEEN, batch.labels[use]
            unexplained = unexplained & ~unseen
            for code in np.unique(labels.codes[unseen])[:50]:
                notes.add(
                    labels.codes == code,
                    f"{use.name} has the level {quote(labels.labels[int(code)])}, which is not in the data.",
                )
                unseen &= labels.codes != code
            notes.add(unseen, f"{use.name} has a level that is not in the data.")
    return unexplained


def _explain(design: Design, batch: Batch, columns: Array, invalid: Array, notes: Notes) -> None:
    unexplained = invalid & _explain_values(design, batch, notes)
    for term in design.terms:
        for factor in term.factors:
            if factor.variable.derived is not None:
                unseen = unexplained & (design.codes(factor, batch.values) == UNSEEN)
                notes.add(unseen, f"{factor.variable.name} has a value that is not in the data.")
                unexplained = unexplained & ~unseen
        notes.add(
            unexplained & ~(np.abs(columns[term.columns]) <= limits.LARGEST).all(axis=0),
            f"{term.name} is undefined, infinite or too large.",
        )
