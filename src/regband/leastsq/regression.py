"""A fitted regression, and passes over its rows with their residuals and leverages."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar, cast

import numpy as np

from regband.arrays import Array, column_dots
from regband.data.batch import Batch, Values
from regband.data.source import Source, batches, open_data
from regband.engine.scan import Engine
from regband.errors import RegbandError, listing, quote
from regband.formula.design import Block, Design, encode
from regband.formula.learning import Learnt, learn
from regband.formula.specification import Formula
from regband.formula.usable import dropped_notes
from regband.leastsq.solve import Solution, solve

Summary = TypeVar("Summary")
Kept = TypeVar("Kept")


class Fitted:
    """A block of the rows used. `q` (their rows of Q) and `residuals` are multiplied by the root of the weight."""

    def __init__(self, block: Block, solution: Solution, design: Design) -> None:
        self._block, self.matrix = block, block.matrix
        self.root_weights = None if block.weights is None else np.sqrt(block.weights)
        self.augmented = solution.projection @ block.matrix
        if self.root_weights is not None:
            self.augmented *= self.root_weights
        self.q, self.residuals = self.augmented[:-1], self.augmented[-1]
        self._coefficients, self._spec = solution.shifted, design.spec

    def __len__(self) -> int:
        return len(self.residuals)

    @property
    def rows(self) -> Batch:
        return self._block.rows

    @cached_property
    def leverage(self) -> Array:
        return column_dots(self.q, self.q)

    @cached_property
    def fitted(self) -> Array:
        """Unweighted, and less the shift of the response."""
        values: Array = np.dot(self._coefficients, self.matrix[:-1])
        return values

    @property
    def roots(self) -> Array:
        return np.ones(len(self)) if self.root_weights is None else self.root_weights

    @cached_property
    def clusters(self) -> Array:
        assert self._spec.cluster is not None
        return self.rows.values[self._spec.cluster].astype(np.intp)


@dataclass(frozen=True)
class Regression:
    design: Design
    source: Source
    solution: Solution
    engine: Engine
    _memo: dict[Any, Any] = field(default_factory=dict, repr=False, compare=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return Regression, (self.design, self.source, self.solution, self.engine)

    def once(self, compute: Callable[["Regression"], Kept]) -> Kept:
        """Compute something about this regression on first use, and keep it."""
        if compute not in self._memo:
            self._memo[compute] = compute(self)
        result: Kept = self._memo[compute]
        return result

    def forget(self) -> None:
        """What is kept may refer back to this object. Without this, its data would wait for the cycle collector."""
        self._memo.clear()

    def scan(self, kernel: Callable[[Fitted], Summary], task: str, rows: int = 0) -> Summary:
        """A pass over the rows used. The kernel may travel to a worker, so it must not refer to this object."""
        design, solution = self.design, self.solution
        complete = not solution.dropped

        def checked(batch: Batch) -> Any:
            with np.errstate(all="ignore"):
                block = Fitted(design.block(batch, complete), solution, design)
                squares = np.dot(block.residuals, block.residuals)
            if not np.isfinite(squares):
                raise _changed()
            return (kernel(block) if len(block) else None), len(block), squares

        summary, count, squares = self.engine.scan(self.source, checked, rows or design.block_rows, task) or (
            None,
            0,
            0,
        )
        self.verify(count, squares)
        return cast(Summary, summary)

    def verify(self, count: int, squares: float) -> None:
        """A change to any value used changes the sum of squared residuals, so every pass recomputes it."""
        solution = self.solution
        length = np.sqrt(solution.residual_squares)
        rounding = 1e-13 * (np.abs(solution.projection[-1]) @ solution.lengths)
        if count != solution.nobs or abs(np.sqrt(squares) - length) > 1e-10 * length + rounding:
            raise _changed()

    def fitted(self, values: Values) -> Fitted:
        """Some of the rows used, from their values."""
        return Fitted(self.design.block(Batch.of(values), complete=True), self.solution, self.design)

    def directions(self, contrasts: Array) -> Array:
        """Contrasts of the user's coefficients, one in each column, in the coordinates of Q."""
        result: Array = self.solution.whitening @ (contrasts - self.design.shift[:-1, None] * contrasts[0])
        return result

    @cached_property
    def coefficient_directions(self) -> Array:
        return self.directions(np.eye(len(self.design.names)))

    def subset(self, values: Values) -> "Regression":
        """The same design fitted to some of the rows."""
        design, cluster = self.design, self.design.spec.cluster
        if cluster:
            sizes = np.bincount(values[cluster].astype(int), minlength=len(design.learnt.sizes[cluster]))
            design = replace(design, learnt=replace(design.learnt, sizes={cluster: sizes}))
        return regress(design, Source.of(values, self.source.readings), Engine())

    @property
    def notes(self) -> list[str]:
        design, solution = self.design, self.solution
        notes = [*self.source.notes, *solution.notes, *design.learnt.notes, *dropped_notes(solution.dropped)]
        for use in (*design.spec.response.uses, *design.spec.predictors):
            if self.source.readings[use].kind == "date":
                notes.append(f"{quote(use.name)} is a date and counts days since 1970-01-01.")
        aliased = [self._dependency(column, weights) for column, weights in solution.factor.dependencies.items()]
        notes += aliased if len(aliased) <= 8 else [*aliased[:7], f"{len(aliased) - 7:,} more terms have no estimate."]
        if solution.exact:
            cause = "The response is constant" if solution.constant else "The terms fit the response exactly"
            notes.append(f"{cause}, so there is no scatter to measure and no p-value to give.")
        return list(dict.fromkeys(notes))

    def _dependency(self, column: int, weights: Array) -> str:
        names, shift = self.design.names, self.design.shift[:-1]
        weights = weights.copy()
        if self.design.spec.intercept:
            weights[0] += shift[column] - weights @ shift
            weights[0] *= abs(weights[0]) > 1e-8 * (abs(shift[column]) + np.abs(weights) @ np.abs(shift))
        others = [names[i] for i in np.flatnonzero(weights)]
        cause = "constant" if others == ["Intercept"] else f"a linear combination of {listing(others)}"
        return f"{names[column]} has no estimate: it is {cause if others else '0 in every row'}."


def _changed() -> RegbandError:
    return RegbandError("The data has changed since the model was fitted. Fit it again, or fit a copy of the data.")


def regress(design: Design, source: Source, engine: Engine) -> Regression:
    design, solution = solve(design, source, engine)
    return Regression(design, source, solution, engine)


def fit_formula(formula: Formula, data: Any, engine: Engine) -> Regression:
    """Open the data, learn the encoding and solve."""
    opened = open_data(data, formula.names())
    spec = formula.specify(opened)
    source = opened.source(spec.uses, engine.fold, {}, remote=engine.client is not None)
    learnt: Learnt = learn(spec, source, lambda kernel: engine.scan(source, kernel, 2**22, "Finding levels"))
    design = encode(spec, learnt)
    source = source.coded(learnt.levels)
    return regress(_centred(design, source, engine), source, engine)


def _centred(design: Design, source: Source, engine: Engine) -> Design:
    """Take the shift from the first usable rows."""

    def first(part: Any) -> Array | None:
        for batch in batches(part):
            start, size = 0, 256
            while start < len(batch):
                block = design.block(batch if len(batch) <= size else batch[start : start + size])
                if len(block):
                    return design.centre(block)
                start, size = start + size, min(2 * size, design.block_rows)
        return None

    for part in source.parts if design.spec.intercept else ():
        shift = first(part) if source.resident else engine.map(first, [part], "Fitting")[0]
        if shift is not None:
            return replace(design, shift=shift)
    return design
