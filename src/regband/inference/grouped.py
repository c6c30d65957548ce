"""One regression for each group of rows. Plain ones are solved together, and any other alone."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from regband.arrays import Array, slices
from regband.covariance import stacked as together
from regband.covariance.base import Student
from regband.covariance.large.light import EXACT_UNITS
from regband.covariance.stacked import Stack
from regband.data.batch import Use
from regband.data.source import open_data
from regband.dependence import Independent, relation
from regband.engine.progress import Progress
from regband.engine.scan import Engine
from regband.engine.threads import in_threads
from regband.errors import RegbandError, counted, listing, quote
from regband.fitting.passes import fit_source
from regband.fitting.split import Split, find_groups, held, keys
from regband.formula.design import Design, encode
from regband.formula.learning import learn
from regband.formula.specification import Formula, Specification
from regband.formula.usable import dropped_notes, usable
from regband.inference.confidence import Confidence
from regband.inference.intervals import coefficients, in_factors, tabulated
from regband.inference.regression import Fitted
from regband.methods import Choice, Method, select
from regband.present.frames import to_polars
from regband.results import Notes, Result, stacked

GROUP = "\0group"  # a column that no user's can be named
_VALUES = 100_000  # of a stack, which then stays in cache


@dataclass(frozen=True)
class Grouped:
    spec: Specification
    method: Method
    split: Split
    _alone: dict[int, Fitted | str] = field(default_factory=dict, init=False)  # or why it cannot be fitted

    @classmethod
    def of(cls, formula: Formula, data: Any, by: object, choice: Choice) -> "Grouped":
        names = list(by) if isinstance(by, list | tuple) else [by]
        if not names or not all(isinstance(name, str) for name in names) or len(set(names)) < len(names):
            raise RegbandError("by names a column, or is a list of different ones, as in by='store'.")
        method, opened = select(choice, relation(formula)), open_data(data, [*formula.names(), *names])
        spec, uses = formula.specify(opened, names), tuple(Use(name, "label") for name in names)
        if clash := [name for name in names if name in [use.name for use in spec.uses]]:
            raise RegbandError(f"{quote(clash[0])} is the same in all rows of a group, so the model cannot also use it.")
        source = held(opened.source([*spec.uses, *uses], Engine().fold, {}))
        grouped = cls(spec, method, Split(source, find_groups(source, uses)))
        if len(grouped.failed) == len(grouped):  # now, so that what cannot be done is refused by the fit
            raise RegbandError(f"No group can be fitted. {next(iter(grouped.failed.values()), 'There are no rows.')}")
        return grouped

    def __len__(self) -> int:
        return len(self.split.groups)

    @cached_property
    def keys(self) -> pl.DataFrame:
        groups = self.split.groups
        return pl.DataFrame(keys(groups, [self.split.source.readings[use] for use in groups.uses]))

    def regression(self, group: int) -> Fitted | str:
        if group not in self._alone:
            try:
                passes = fit_source(self.spec, self.split.of_group(group), Engine())
                self._alone[group] = fitted = Fitted.of(relation(self.spec)(passes), self.method)
                _ = fitted.coefficients
            except RegbandError as error:
                self._alone[group] = str(error)
        return self._alone[group]

    @cached_property
    def failed(self) -> dict[int, str]:
        others = np.setdiff1d(np.arange(len(self)), self._stacked[0], assume_unique=True).tolist()
        return {group: found for group in _counted(others, "Fitting") if isinstance(found := self.regression(group), str)}

    @property
    def notes(self) -> tuple[str, ...]:
        source, parts, by = self.split.source, self.split.parts, listing(self.keys.columns, last="or")
        dropped = Engine().scan(source, lambda batch: usable(batch, self.spec.weights)[1], 2**22, "Counting")
        notes = [*source.notes, *(note for part in parts for note in part.notes), *dropped_notes(dropped or {})]
        if self.failed:
            labels = listing(quote(self.split.groups.label(group)) for group in self.failed)
            notes.append(f"{counted(len(self.failed), 'group')} of {by} cannot be fitted: {labels}.")
        return tuple(dict.fromkeys(notes))

    @cached_property
    def _design(self) -> Design | None:
        """One for all groups, where the groups can be stacked."""
        spec, source = self.spec, self.split.source
        if self.method.name not in together.METHODS or relation(spec) is not Independent or spec.family or spec.effects:
            return None
        try:
            design = encode(spec, learn(spec, source, lambda kernel: Engine().scan(source, kernel, 2**22, "Finding levels")))
        except RegbandError:
            return None  # each group will say so, if it is true of that group
        learnt = any(node.kind != "comparison" for node in design.learnt.transforms)
        return None if learnt or len(design.names) > together.WIDEST else design

    def _encoded(self, design: Design) -> tuple[Array, Array]:
        """The model matrix, a row at a time, and the weights, which are 0 for a row that is dropped."""
        matrices, weights = [], []
        for part in self.split.parts:
            values = part.coded(design.learnt.levels).values
            matrices.append(matrix := design.matrix(values, len(part), response=True))
            weights.append(self.spec.weights.of(values).copy() if self.spec.weights else np.ones(len(part)))
            if not np.isfinite(np.vdot(matrix, matrix) + weights[-1].sum()):
                missing = np.logical_or.reduce(list(part.missing().values()))
                matrix[:, missing], weights[-1][missing] = 0, 0
        return (matrices[0] if len(matrices) == 1 else np.hstack(matrices)), np.concatenate(weights)

    @cached_property
    def _stacked(self) -> tuple[Array, Stack | None]:
        """The groups that were solved together, and their numbers."""
        design, starts = self._design, self.split.starts
        sizes = np.diff(starts)
        small = np.flatnonzero(sizes <= EXACT_UNITS)
        if design is None or not len(small):
            return np.zeros(0, int), None
        small, (matrix, weights), order = small[np.argsort(sizes[small])], self._encoded(design), self.split.order

        def solve(groups: Array) -> Stack:
            places = np.arange(sizes[groups[-1]])
            rows = order.take(starts[groups, None] + np.minimum(places, sizes[groups, None] - 1))
            own = np.ascontiguousarray(matrix.take(rows, axis=1).transpose(1, 0, 2))
            with np.errstate(all="ignore"):
                given = (weights.take(rows) * (places < sizes[groups, None]))[:, None]
                return together.solve_stack(own, given, self.spec.intercept, self.method.name)

        alike = np.split(small, np.flatnonzero(np.diff(np.floor(4 * np.log2(sizes[small])))) + 1)
        stacks = [some[part] for some in alike for part in slices(len(some), _VALUES // len(matrix) // sizes[some[-1]])]
        found = Stack(*map(np.concatenate, zip(*in_threads(solve, stacks))))
        return small[found.plain], Stack(*(each[found.plain] for each in found))

    def confint(self, levels: Confidence, simultaneous: bool, factors: bool) -> Result:
        (groups, stack), tables = self._stacked, []
        if stack is None or self._design is None or simultaneous:
            groups = np.zeros(0, int)
        else:
            names = pl.Series(self._design.names)
            estimate, std_error, df, bias = (each.ravel() for each in stack[1:])
            terms = names.gather(np.arange(len(estimate)) % len(names))
            table = stacked(tabulated(terms, estimate, Student(std_error, df, bias), Notes(len(estimate)), levels))
            table = in_factors(self.spec, table) if factors else table
            owners = np.tile(np.repeat(groups, len(names)), len(levels.values))
            tables.append(to_polars(table).with_columns(pl.Series(GROUP, owners)))
        others = np.setdiff1d(np.arange(len(self)), groups, assume_unique=True).tolist()
        tables += self.tables(others, lambda fitted, _: coefficients(fitted, levels, simultaneous, factors))
        return self.keyed(tables)

    def tables(self, groups: Sequence[int], answer: Callable[[Fitted, int], Result]) -> list[pl.DataFrame]:
        """A group without an answer gets one row with the reason. A fault of the question itself is raised."""
        tables, reasons, faults = [], {}, set()
        for group in _counted(groups, "Answering"):
            if isinstance(fitted := self.regression(group), str):
                reasons[group] = fitted
                continue
            try:
                tables.append(to_polars(answer(fitted, group)).with_columns(pl.lit(group, pl.Int64).alias(GROUP)))
            except RegbandError as error:
                reasons[group] = str(error)
                faults.add(str(error))
        if len(faults) == 1 and not tables:
            raise RegbandError(faults.pop())
        return [*tables, pl.DataFrame({GROUP: list(reasons), "note": list(reasons.values())}, {GROUP: pl.Int64, "note": pl.String})]

    def keyed(self, tables: list[pl.DataFrame]) -> Result:
        table = pl.concat(tables, how="diagonal_relaxed").sort(GROUP, maintain_order=True)
        return with_keys(self.keys[table[GROUP]], table.drop(GROUP))


def with_keys(first: pl.DataFrame, table: pl.DataFrame) -> Result:
    if clash := set(first.columns) & set(table.columns):
        raise RegbandError(f"The result has its own column {quote(clash.pop())}. Rename the one that makes the groups.")
    return Result({column.name: column for column in (*first, *table.drop("note"), table["note"])})


def _counted(groups: Sequence[int], task: str) -> Iterable[int]:
    with Progress(task, len(groups)) as progress:
        for group in groups:
            yield group
            progress.advance(1)
