"""One regression for each group of rows. Plain ones are solved together, and any other alone."""

from collections.abc import Iterable, Sequence
from dataclasses import field
from typing import Any

import numpy as np
import polars as pl

from regband.arrays import Array, slices
from regband.covariance import stacked as together
from regband.covariance.large.light import EXACT_UNITS
from regband.covariance.stacked import Stack
from regband.data.batch import Use
from regband.data.labels import Levels
from regband.data.source import open_data
from regband.dependence import Independent, relation
from regband.engine.progress import Progress
from regband.engine.scan import Engine
from regband.engine.threads import in_threads
from regband.errors import RegbandError, counted, listed, listing, quote
from regband.fitting.passes import fit_source, learn_design
from regband.fitting.split import Split, find_groups, held, keys
from regband.formula.design import Design
from regband.formula.learning import levels_in
from regband.formula.specification import Formula, Specification
from regband.formula.usable import dropped_notes, usable
from regband.frozen import frozen, lazy
from regband.inference.regression import Fitted
from regband.methods import Choice, Method, select

_VALUES = 100_000  # of a stack, which then stays in cache


@frozen
class Grouped:
    spec: Specification
    method: Method
    split: Split
    keys: pl.DataFrame  # a row for each group
    _alone: dict[int, Fitted | str] = field(default_factory=dict, init=False)  # or why it cannot be fitted

    @classmethod
    def of(cls, formula: Formula, data: Any, by: Any, choice: Choice) -> "Grouped":
        names = listed(by)
        if not names or not all(isinstance(name, str) for name in names) or len(set(names)) < len(names):
            raise RegbandError("by names a column, or is a list of different ones, as in by='store'.")
        method, opened = select(choice, relation(formula)), open_data(data, [*formula.names(), *names])
        spec, uses = formula.specify(opened, names), tuple(Use(name, "label") for name in names)
        if clash := [name for name in names if name in [use.name for use in spec.uses]]:
            raise RegbandError(
                f"{quote(clash[0])} is the same in all rows of a group, so the model cannot also use it."
            )
        source = held(opened.source([*spec.uses, *uses], Engine().fold, {}))
        groups = find_groups(source, uses)
        grouped = cls(spec, method, Split(source, groups), keys(groups, opened))
        if len(grouped.failed) == len(grouped):  # now, so that what cannot be done is refused by the fit
            raise RegbandError(f"No group can be fitted. {next(iter(grouped.failed.values()), 'There are no rows.')}")
        return grouped

    def __len__(self) -> int:
        return len(self.split.groups)

    @property
    def example(self) -> Fitted:
        """Any one of the fits, for what they share."""
        return next(found for group in range(len(self)) if not isinstance(found := self.regression(group), str))

    def regression(self, group: int) -> Fitted | str:
        if group not in self._alone:
            try:
                passes = fit_source(self.spec, self.split.of_group(group), Engine())
                self._alone[group] = fitted = Fitted.of(relation(self.spec)(passes), self.method)
                _ = fitted.coefficients
            except RegbandError as error:
                self._alone[group] = str(error)
        return self._alone[group]

    @lazy
    def failed(self) -> dict[int, str]:
        others = np.setdiff1d(
            np.arange(len(self)), self.stacked[0] if self.stacked else [], assume_unique=True
        ).tolist()
        return {
            group: found for group in counting(others, "Fitting") if isinstance(found := self.regression(group), str)
        }

    @lazy
    def _levels(self) -> dict[Use, Levels]:
        """Of the response and the terms, in all groups together."""
        uses, parts = (*self.spec.response.uses, *self.spec.in_terms), self.split.parts
        return {use: levels_in(use, parts) for use in uses if use in parts[0].labels}

    def differences(self, fitted: Fitted) -> str:
        """Where a group's coefficients are measured from other levels than those of the rest."""
        own, response = fitted.estimate.design.learnt.levels, self.spec.response.uses
        chosen = {use for each in self.spec.variables if each.reference or each.derived for use in each.uses}
        said = [
            f"Its event is {quote(own[use][-1])}."
            for use in response
            if self.spec.response.node.kind == "name" and len(self._levels.get(use, ())) > 2
        ]
        return " ".join(said + [
            f"Its reference level of {use.name} is {quote(own[use][0])}."
            for use, levels in self._levels.items()
            if use not in (*response, *chosen) and own[use][0] != levels[0]
        ])  # fmt: skip

    @property
    def notes(self) -> tuple[str, ...]:
        source, parts, by = self.split.source, self.split.parts, listing(self.keys.columns, last="or")
        dropped = Engine().scan(source, lambda batch: usable(batch, None)[1], 2**22, "Counting")
        notes = [*source.notes, *(note for part in parts for note in part.notes), *dropped_notes(dropped or {})]
        events: Sequence[str] = self._levels.get(self.spec.response.uses[0], ())
        if len(events) == 2 and self.spec.response.node.kind == "name":
            notes.append(f"The event is {self.spec.response.name} = {quote(events[1])}, as against {quote(events[0])}.")
        if self.failed:
            labels = listing(quote(self.split.groups.label(group)) for group in self.failed)
            notes.append(f"{counted(len(self.failed), 'group')} of {by} cannot be fitted: {labels}.")
        return tuple(dict.fromkeys(notes))

    @lazy
    def _design(self) -> Design | None:
        """One for all groups, where the groups can be stacked."""
        spec, source = self.spec, self.split.source
        if not self.method.stacks or relation(spec) is not Independent or spec.family or spec.effects:
            return None
        try:
            design = learn_design(spec, source, Engine())
        except RegbandError:
            return None  # each group will say so, if it is true of that group
        learnt = any(node.kind != "comparison" for node in design.learnt.transforms)
        return None if learnt or len(design.names) > together.WIDEST else design

    def _encoded(self, design: Design) -> tuple[Array, Array]:
        """The model matrix, and the weights, which are 0 for a row that is dropped."""
        matrices, weights = [], []
        for part in self.split.parts:
            values = part.coded(design.learnt.levels).values
            matrices.append(matrix := design.matrix(values, len(part), response=True))
            weights.append(self.spec.weights.of(values).copy() if self.spec.weights else np.ones(len(part)))
            if not np.isfinite(np.vdot(matrix, matrix) + weights[-1].sum()):  # what else is wrong spoils its own group
                missing = np.logical_or.reduce(list(part.missing().values()))
                matrix[:, missing], weights[-1][missing] = 0, 0
        return (matrices[0] if len(matrices) == 1 else np.hstack(matrices)), np.concatenate(weights)

    @lazy
    def stacked(self) -> tuple[Array, Sequence[str], Stack] | None:
        """The groups that were solved together, the names of their terms, and their numbers."""
        design, starts = self._design, self.split.starts
        sizes = np.diff(starts)
        small = np.flatnonzero(sizes <= EXACT_UNITS)
        if design is None or not len(small):
            return None
        small, (matrix, weights), order = small[np.argsort(sizes[small])], self._encoded(design), self.split.order

        def solve(groups: Array) -> Stack:
            places = np.arange(sizes[groups[-1]])
            rows = order.take(starts[groups, None] + np.minimum(places, sizes[groups, None] - 1))
            own = np.ascontiguousarray(matrix.take(rows, axis=1).transpose(1, 0, 2))
            with np.errstate(all="ignore"):
                given = (weights.take(rows) * (places < sizes[groups, None]))[:, None]
                return together.solve_stack(own, given, self.spec.intercept, self.method.textbook, self.method.default)

        alike = np.split(small, np.flatnonzero(np.diff(np.floor(4 * np.log2(sizes[small])))) + 1)
        stacks = [some[part] for some in alike for part in slices(len(some), _VALUES // len(matrix) // sizes[some[-1]])]
        found = Stack(*map(np.concatenate, zip(*in_threads(solve, stacks))))
        return small[found.plain], design.names, Stack(*(each[found.plain] for each in found))


def counting(groups: Sequence[int], task: str) -> Iterable[int]:
    with Progress(task, len(groups)) as progress:
        for group in groups:
            yield group
            progress.advance(1)
