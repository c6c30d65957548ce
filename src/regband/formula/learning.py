"""Learn levels, clusters and transforms from all the rows used, in as few passes as their nesting allows."""

import re
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from itertools import count
from operator import add
from typing import Any

import numpy as np

from regband import limits
from regband.arrays import Array
from regband.data.batch import Batch, Use
from regband.data.labels import Labels, Levels, as_number
from regband.data.layout import fold
from regband.data.source import Source
from regband.errors import quote
from regband.formula.comparisons import as_they_are, settle
from regband.formula.groups import Groups, Occurring
from regband.formula.specification import Specification
from regband.formula.syntax import Node
from regband.formula.transforms import Transform
from regband.formula.usable import no_rows, refuse_infinite, usable
from regband.formula.variables import evaluate, learners


@dataclass(frozen=True)
class Learnt:
    levels: Mapping[Use, Levels] = field(default_factory=dict)
    sizes: Mapping[Use, Array] = field(default_factory=dict)  # the rows of each level
    transforms: Mapping[Node, Transform] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    combinations: Mapping[tuple[Use, ...], Array] = field(default_factory=dict)  # the keys of effects such as a:b


@dataclass(frozen=True)
class _Tally:
    """The labels of a column, in the order met, and how many rows have each."""

    name: str
    labels: Sequence[str]
    rows: Array
    ordered: bool  # by the column's type
    rising: bool  # they are numbers that need no sorting
    limited: bool

    def __post_init__(self) -> None:
        limits.require_few_levels(self.name, int(np.count_nonzero(self.rows)) * self.limited)

    @classmethod
    def of(cls, name: str, column: Labels, limited: bool) -> "_Tally":
        counts = np.bincount(column.codes, minlength=len(column.labels))
        return cls(name, column.labels, counts, column.ordered, column.rising, limited)

    def __add__(self, other: "_Tally") -> "_Tally":
        ordered = self.ordered and other.ordered
        if self.labels == other.labels:
            return replace(self, rows=self.rows + other.rows, ordered=ordered)
        places = dict(zip(self.labels, count()))
        theirs = [places.setdefault(label, len(places)) for label in other.labels]
        rows = np.pad(self.rows, (0, len(places) - len(self.rows)))
        rows[theirs] += other.rows
        return _Tally(self.name, list(places), rows, ordered, False, self.limited)

    @cached_property
    def order(self) -> Array:
        """Of the labels that occur. Numbers sort as numbers, and words as in R's usual locales."""
        some = np.flatnonzero(self.rows)
        if self.ordered or self.rising:
            return some
        labels = list(map(self.labels.__getitem__, some.tolist()))
        numbers: list[Any] = list(map(as_number, labels))
        words = None in numbers
        keys: list[Any] = (
            [(label.lower(), label.swapcase()) for label in labels] if words else list(zip(numbers, labels))
        )
        return some[sorted(range(len(keys)), key=keys.__getitem__)]

    def levels(self) -> Levels:
        if len(self.order) == len(self.labels) and (self.ordered or self.rising):
            return Levels(self.labels)
        return Levels(map(self.labels.__getitem__, self.order.tolist()))


def learn(spec: Specification, source: Source, scan: Callable[[Callable[[Batch], Any]], Any]) -> Learnt:
    """`scan` applies a kernel to every batch of the source and merges the results."""
    categories = [use for use in spec.uses if source.readings[use].kind == "category"]
    found = learners(spec.nodes, source.readings)
    comparisons = [node for node in spec.nodes if node.kind == "comparison"]
    transforms = {call: ready for call, ready in found.items() if not isinstance(ready, Generator)}
    learning = {call: learner for call, learner in found.items() if isinstance(learner, Generator)}
    statistics = {call: next(learner) for call, learner in learning.items()}
    tallies: dict[Use, _Tally] = {}
    levels: dict[Use, Levels] = {}
    while statistics or comparisons or len(tallies) < len(categories):
        if comparisons and len(tallies) == len(categories):  # they wait for the levels
            transforms |= {node: known for node in comparisons if (known := settle(node, source.readings, levels))}
            comparisons = []
            continue
        waiting = {*statistics, *comparisons}
        due = {call: statistic for call, statistic in statistics.items() if waiting.isdisjoint(call.children[0].walk())}
        compared = {use: levels[use] for use in _compared(due) if use in levels}
        result = scan(_kernel(spec, [] if tallies else categories, due, dict(transforms), compared))
        counts, summaries, dropped = result or ({}, {}, {})
        if not counts and not summaries:
            raise no_rows(dropped)
        tallies |= counts
        levels |= {use: tally.levels() for use, tally in counts.items()}
        for call, summary in summaries.items():
            try:
                statistics[call] = learning[call].send(summary)
            except StopIteration as finished:
                transforms[call] = finished.value
                del statistics[call]
    sizes = {use: tally.rows[tally.order] for use, tally in tallies.items()}
    notes = tuple(note for use, labels in levels.items() for note in _lookalikes(use.name, labels))
    crossed = [Groups.of(effect, levels) for effect in spec.effects if len(effect) > 1]
    occurring = scan(partial(_combinations, spec, crossed, levels)) if crossed else {}
    return Learnt(levels, sizes, transforms, notes, {uses: each.counted()[0] for uses, each in occurring.items()})


def levels_in(use: Use, batches: Iterable[Batch]) -> Levels:
    """Among all rows, usable or not."""
    columns = (batch.labels[use] for batch in batches)
    return reduce(add, (_Tally.of(use.name, each[each.codes >= 0], False) for each in columns)).levels()


def _combinations(
    spec: Specification, crossed: list[Groups], levels: Mapping[Use, Levels], batch: Batch
) -> dict[tuple[Use, ...], Occurring]:
    values = batch[usable(batch, spec.weights)[0]].coded(levels).values
    return {groups.uses: Occurring.of(groups, values) for groups in crossed}


def _compared(calls: Iterable[Node]) -> list[Use]:
    return [use for call in calls for node in call.walk() if node.kind == "comparison" for use in as_they_are(node)]


def _kernel(
    spec: Specification,
    categories: list[Use],
    due: Mapping[Node, Any],
    transforms: Mapping[Node, Transform],
    levels: Mapping[Use, Levels],
) -> Callable[[Batch], Any]:
    def kernel(batch: Batch) -> Any:
        rows, dropped = usable(batch, spec.weights)
        if not len(rows):
            return {}, {}, dropped
        batch = batch.coded(levels) if due else replace(batch, values={})  # levels need no values
        batch = batch if len(rows) == len(batch) else batch[rows]
        summaries = {}
        for call, statistic in due.items():
            with np.errstate(all="ignore"):
                values = evaluate(call.children[0], batch.values, transforms)
            refuse_infinite(values[None], [call.text], batch.place)
            summaries[call] = statistic(values)
        return (
            {use: _Tally.of(use.name, batch.labels[use], use in spec.in_terms) for use in categories},
            summaries,
            dropped,
        )

    return kernel


def _lookalikes(name: str, labels: Levels) -> list[str]:
    """Note labels that differ only by case, spaces or punctuation. Signs and decimal points do count."""
    if len(labels) > 10 * limits.COLUMNS or all(map(str.isdigit, labels)):
        return []
    seen: dict[str, str] = {}
    notes = []
    for label in labels:
        key = re.sub(r"""[\s_,;:!?'"()]|\.(?!\d)|(?<=[^\W\d])-(?=\w)""", "", fold(label))
        if seen.setdefault(key, label) != label:
            notes.append(
                f"In {quote(name)}, {quote(seen[key])} and {quote(label)} differ only by case or punctuation, "
                "and count as different. Correct the data if they are the same."
            )
    return notes[:5]
