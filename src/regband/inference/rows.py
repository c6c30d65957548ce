"""A block of new rows, encoded and checked one by one."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from regband import limits
from regband.arrays import Array, column_dots
from regband.data.batch import Batch, Use
from regband.data.dates import date_text
from regband.data.labels import UNSEEN
from regband.errors import quote
from regband.formula.usable import refuse_weights
from regband.inference.analysis import Analysis
from regband.inference.intervals import POOLED
from regband.inference.results import Notes, Result
from regband.leastsq.extent import Extent
from regband.leastsq.regression import Regression
from regband.predictive.base import Cases


@dataclass(frozen=True)
class Rows:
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


def shown(regression: Regression, use: Use, value: float) -> str:
    """A predictor's value as the user would write it."""
    if use in regression.design.learnt.levels:
        return str(regression.design.learnt.levels[use][int(value)]) if value >= 0 else "?"
    return date_text(value) if regression.source.readings[use].kind == "date" else f"{value:.6g}"


def prepare(analysis: Analysis, batch: Batch, reach: Extent | None, actual: bool = True, total: int = 0) -> Rows:
    """`actual` says that the question is about actual values. `total` is the number of rows in all blocks."""
    regression, notes = analysis.regression, Notes(len(batch))
    design, solution, spec = regression.design, regression.solution, regression.design.spec
    columns = design.matrix(batch.values, len(batch))
    valid: Any = np.True_
    if not np.vdot(columns, columns) <= limits.LARGEST**2:
        valid = (np.abs(columns) <= limits.LARGEST).all(axis=0)
        _explain(analysis, batch, columns, ~valid, notes)
        columns[:, ~valid] = 0
    if solution.factor.dependencies:
        estimable = solution.estimable(columns)
        notes.add(valid & ~estimable, "It cannot be estimated: it breaks a linear dependency that holds in the data.")
        valid = valid & estimable
    directions, fitted = solution.whitening @ columns, np.dot(solution.shifted, columns)
    if reach is not None:
        for use, (low, high) in reach.ranges.items():
            values = batch.values[use]
            if (outside := (values < low) | (values > high)).any():
                ends = " to ".join(shown(regression, use, end) for end in (low, high))
                notes.add(
                    outside if valid is np.True_ else outside & valid, f"{use.name} is outside the data ({ends})."
                )
        remote = reach.beyond(column_dots(directions, directions))
        notes.add(remote & (notes.codes == 0), "This combination of values is outside the data.")
    line = analysis.covariance.sampling(directions, total)
    if line.student.pooled is not None:
        notes.add(line.student.pooled & valid, POOLED)
    roots: Any = 1.0
    unweighted = None
    if spec.weights and actual:
        weights = batch.values.get(spec.weights, np.full(len(batch), np.nan))
        refuse_weights(weights, spec.weights.name, batch.place)
        unweighted = ~(weights > 0)
        notes.add(
            unweighted & valid, f"Bounds for an actual value need a positive weight in {quote(spec.weights.name)}."
        )
        roots = np.sqrt(np.where(unweighted, 1, weights))
    estimate = fitted + design.shift[-1]
    estimate[~valid] = np.nan
    cases = Cases(columns[spec.intercept :], directions, fitted, line, roots, spec.time and batch.values.get(spec.time))
    return Rows(batch, cases, estimate, notes, unweighted)


def _explain(analysis: Analysis, batch: Batch, columns: Array, unexplained: Array, notes: Notes) -> None:
    design, missing = analysis.regression.design, batch.missing()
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
        notes.add(
            unexplained & ~(np.abs(columns[term.columns]) <= limits.LARGEST).all(axis=0),
            f"{term.name} is undefined, infinite or too large.",
        )
