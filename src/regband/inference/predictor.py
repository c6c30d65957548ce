"""All that a question about new rows needs, as a plain value: no rows and no passes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from regband import limits
from regband.arrays import Array, column_dots
from regband.covariance.base import Covariance
from regband.data.batch import Batch
from regband.data.labels import UNSEEN
from regband.dependence import relation
from regband.errors import quote
from regband.fitting.estimate import Estimate
from regband.fitting.extent import Extent
from regband.formula.design import Design
from regband.formula.usable import refuse_weights
from regband.predictive.base import Cases
from regband.predictive.scatter import NewErrors
from regband.results import Notes, Result

POOLED = "It rests on a single row or cluster, so its interval uses a pooled variance."


@dataclass(frozen=True)
class Encoded:
    """A block of new rows. A row that cannot be answered has a NaN estimate, and harmless values in `cases`."""

    batch: Batch
    cases: Cases
    estimate: Array
    notes: Notes
    unweighted: Array | None  # rows of a weighted fit that have no weight

    @property
    def centre(self) -> Array:
        """The estimate, for answers about actual values, which also need a weight."""
        return self.estimate if self.unweighted is None else np.where(self.unweighted, np.nan, self.estimate)

    def result(self, columns: dict[str, Array]) -> Result:
        return Result({**columns, "note": self.notes})


@dataclass(frozen=True)
class Predictor:
    estimate: Estimate
    covariance: Covariance
    extent: Extent
    scatter: NewErrors | None  # None where the question is only about the average

    @property
    def errors(self) -> NewErrors:
        assert self.scatter is not None
        return self.scatter

    @property
    def block_rows(self) -> int:
        """How many rows to encode at a time."""
        size = min(self.covariance.block_rows, 2 * self.estimate.design.block_rows)
        return size if self.scatter is None else min(size, self.scatter.model.block_rows)

    def encode(self, batch: Batch, total: int = 0, ranges: bool = True) -> Encoded:
        """`total` is the number of rows in all blocks. With `ranges`, a row outside the data is told so."""
        fitted, notes = self.estimate, Notes(len(batch))
        design, spec = fitted.design, fitted.design.spec
        columns = design.matrix(batch.values, len(batch))
        valid: Any = np.True_
        if not np.vdot(columns, columns) <= limits.LARGEST**2:
            valid = (np.abs(columns) <= limits.LARGEST).all(axis=0)
            _explain(design, batch, columns, ~valid, notes)
            columns[:, ~valid] = 0
        offset = design.offset(batch.values)
        if spec.offsets and not (known := np.abs(offset) <= limits.LARGEST).all():
            notes.add(valid & ~known, "The offset is missing, undefined or infinite.")
            valid, offset = valid & known, np.where(known, offset, 0)
        if fitted.aliases:
            estimable = fitted.estimable(columns)
            notes.add(
                valid & ~estimable, "It cannot be estimated: it breaks a linear dependency that holds in the data."
            )
            valid = valid & estimable
        directions, on_line = fitted.whitening @ columns, np.dot(fitted.shifted, columns)
        outside = self._outside(batch, directions, valid, notes if ranges else Notes(len(batch)))
        line = self.covariance.sampling(directions, total)
        if line.student.pooled is not None:
            notes.add(line.student.pooled & valid, POOLED)
        roots: Any = 1.0
        unweighted = None
        if spec.weights and self.scatter is not None:
            weights = batch.values.get(spec.weights, np.full(len(batch), np.nan))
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
        )

    def _outside(self, batch: Batch, directions: Array, valid: Any, notes: Notes) -> Array:
        spec, beyond = self.estimate.design.spec, np.zeros(len(batch), bool)
        clock = relation(spec).clock(spec)
        for use, (low, high) in self.extent.ranges.items():
            values = batch.values[use]
            if use in spec.measured and (outside := (values < low) | (values > high)).any():
                ends = " to ".join(self.estimate.shown(use, end) for end in (low, high))
                ahead = values > high if clock and clock.name == use.name else False  # which is no news of a forecast
                notes.add(outside & valid & ~np.asarray(ahead), f"{use.name} is outside the data ({ends}).")
                beyond |= outside
        remote = self.extent.beyond(column_dots(directions, directions))
        notes.add(remote & ~beyond & (notes.codes == 0), "This combination of values is outside the data.")
        return beyond | remote


def _explain(design: Design, batch: Batch, columns: Array, unexplained: Array, notes: Notes) -> None:
    missing = batch.missing()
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
