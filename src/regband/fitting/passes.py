"""Passes over the rows of a fit, with their residuals and leverages. Nothing else reaches the data."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar, cast

import numpy as np

from regband import limits
from regband.arrays import Array
from regband.data.batch import Batch, Values
from regband.data.source import Source, batches, open_data
from regband.engine.scan import Engine
from regband.errors import RegbandError
from regband.fitting import extent, series, subsample
from regband.fitting.estimate import Estimate
from regband.fitting.linearised import Linearised
from regband.fitting.reweight import reweight
from regband.fitting.solve import solve
from regband.fitting.working import Working
from regband.formula.design import Design, encode
from regband.formula.learning import learn
from regband.formula.specification import Formula, Specification
from regband.formula.usable import Dropped, dropped_notes
from regband.frozen import frozen, lazy

Summary = TypeVar("Summary")


@frozen
class Lens:
    """Recasts blocks so that q accounts for the leverage of absorbed effects too. See covariance/absorbed.py."""

    recast: Callable[[Working], Array]
    added: int = 0  # columns of Q, after those of the terms
    orthonormal: bool = True  # whether Q'Q is still I
    doubt: float = 0.0  # a leverage this close to 1 may be 1


@frozen
class Passes:
    estimate: Estimate
    source: Source
    engine: Engine
    dropped: Dropped
    read: tuple[str, ...]  # the readers' notes on single rows
    linearised: Linearised | None = None
    lens: Lens | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Passes, (self.estimate, self.source, self.engine, self.dropped, self.read, self.linearised)

    @property
    def rank(self) -> int:
        """The number of columns of Q in the blocks of a scan."""
        return self.estimate.rank + (self.lens.added if self.lens else 0)

    @property
    def orthonormal(self) -> bool:
        return self.lens is None or self.lens.orthonormal

    def scan(
        self, kernel: Callable[[Working], Summary], task: str, rows: int = 0, basis: Array | None = None
    ) -> Summary:
        """A pass over the rows used. The kernel may travel to a worker, so it must not refer to this object.

        A `basis` takes the place of R⁻ᵀ in making the blocks' q.
        """
        estimate = self.estimate if basis is None else replace(self.estimate, whitening=basis)
        complete, lens = not self.dropped, self.lens
        block_of = self.linearised or Design.block

        def checked(batch: Batch) -> Any:
            with np.errstate(all="ignore"):
                try:
                    block = Working(block_of(estimate.design, batch, complete), estimate)
                except IndexError:  # a level of an absorbed effect has gone missing
                    raise _changed() from None
                squares = block.residuals.dot(block.residuals)
            if not math.isfinite(squares):
                raise _changed()
            if lens is not None and len(block):
                block = block.recast(lens.recast(block))
            return (kernel(block) if len(block) else None), len(block), squares

        found = self.engine.scan(self.source, checked, rows or estimate.design.block_rows, task)
        summary, count, squares = found or (None, 0, 0)
        # A change to any value used changes the sum of squared residuals, so every pass recomputes it.
        if count != estimate.nobs or not _same_residuals(estimate, squares):
            raise _changed()
        return cast(Summary, summary)

    def working(self, values: Values) -> Working:
        """Some of the rows used, from their values."""
        return Working((self.linearised or Design.block)(self.estimate.design, Batch.of(values), True), self.estimate)

    def all_rows(self, what: str, advice: str) -> Values:
        """The values of every row used, or a refusal if they and the work on them would not fit."""
        design = self.estimate.design
        limits.require_memory(self.estimate.nobs * (len(design.spec.uses) + 6 * len(design.shift)), what, advice)
        return subsample.join(self.scan(lambda block: [block.rows.values], "Reading rows"))

    @lazy
    def sample(self) -> Working:
        return subsample.sample(self)

    @lazy
    def extent(self) -> extent.Extent:
        return extent.extent(self)

    @lazy
    def series(self) -> series.Series:
        return series.series(self)

    def observed(self) -> "Passes | None":
        """Of a family, the working regression under the observed information, where that is not the expected."""
        if self.linearised is None or self.linearised.family.curvature is None:
            return None
        linearised = replace(self.linearised, observed=True)
        estimate = solve(self.estimate.design, self.source, self.engine, linearised).estimate
        same = np.array_equal(estimate.kept, self.estimate.kept)
        return replace(self, estimate=estimate, linearised=linearised) if same else None

    def subset(self, values: Values) -> "Passes":
        """The same design fitted to some of the rows."""
        design = self.estimate.design
        sizes = {
            use: np.bincount(values[use].astype(int), minlength=len(design.learnt.sizes[use]))
            for use in design.spec.clusters
        }
        design = replace(design, learnt=replace(design.learnt, sizes=sizes))
        return regress(design, Source.of(values, self.source.readings), Engine())

    @property
    def notes(self) -> list[str]:
        return [*self.source.notes, *self.read, *self.estimate.design.learnt.notes, *dropped_notes(self.dropped)]


def _same_residuals(estimate: Estimate, squares: float) -> bool:
    length = math.sqrt(estimate.residual_squares)
    if (excess := abs(math.sqrt(squares) - length) - 1e-10 * length) <= 0:
        return True
    lengths = estimate.lengths + estimate.effects.explained if estimate.effects else estimate.lengths
    return bool(excess <= 1e-13 * (np.abs(estimate.projection[-1]) @ lengths))  # the rounding of a close fit


def _changed() -> RegbandError:
    return RegbandError("The data has changed since the model was fitted. Fit it again, or fit a copy of the data.")


def regress(design: Design, source: Source, engine: Engine) -> Passes:
    solved, linearised = (
        reweight(design, source, engine) if design.spec.family else (solve(design, source, engine), None)
    )
    return Passes(solved.estimate, source, engine, solved.dropped, solved.notes, linearised)


def open_formula(formula: Formula, data: Any, engine: Engine) -> tuple[Specification, Source]:
    opened = open_data(data, formula.names())
    spec = formula.specify(opened)
    return spec, opened.source(spec.uses, engine.fold, {}, remote=engine.client is not None)


def learn_design(spec: Specification, source: Source, engine: Engine) -> Design:
    return encode(spec, learn(spec, source, lambda kernel: engine.scan(source, kernel, 2**22, "Finding levels")))


def fit_source(spec: Specification, source: Source, engine: Engine) -> Passes:
    design = learn_design(spec, source, engine)
    source = source.coded(design.learnt.levels)
    return regress(_centred(design, source, engine), source, engine)


def _centred(design: Design, source: Source, engine: Engine) -> Design:
    """Take the shift from the first usable rows."""

    def first(part: Any) -> Design | None:
        for batch in batches(part):
            start, size = 0, 256
            while start < len(batch):
                block = design.block(batch if len(batch) <= size else batch[start : start + size])
                if len(block):
                    return design.centred(block)
                start, size = start + size, min(2 * size, design.block_rows)
        return None

    for part in source.parts if design.spec.intercept or design.spec.effects else ():
        if found := first(part) if source.resident else engine.map(first, [part], "Fitting")[0]:
            return found
    return design
