"""Learn levels, clusters and transforms from all the rows used, in as few passes as their nesting allows."""

import re
from collections.abc import Callable, Generator, Iterable, Mapping
from dataclasses import field, replace
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np

from regband import limits
from regband.arrays import Array
from regband.data.batch import Batch, Use
from regband.data.labels import Levels
from regband.data.layout import fold
from regband.data.source import Source
from regband.errors import quote
from regband.formula.comparisons import as_they_are, settle
from regband.formula.groups import Groups, Occurring
from regband.formula.specification import Specification
from regband.formula.syntax import Node
from regband.formula.tallies import Tally
from regband.formula.transforms import Transform
from regband.formula.usable import no_rows, refuse_infinite, usable
from regband.formula.variables import evaluate, learners
from regband.frozen import frozen


@frozen
class Learnt:
    levels: Mapping[Use, Levels] = field(default_factory=dict)
    sizes: Mapping[Use, Array] = field(default_factory=dict)  # the rows of each level
    transforms: Mapping[Node, Transform] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    combinations: Mapping[tuple[Use, ...], Array] = field(default_factory=dict)  # the keys of effects such as a:b


def learn(spec: Specification, source: Source, scan: Callable[[Callable[[Batch], Any]], Any]) -> Learnt:
    """`scan` applies a kernel to every batch of the source and merges the results."""
    categories = [use for use in spec.uses if source.readings[use].kind == "category"]
    if not categories and not spec.nodes:
        return Learnt()
    found = learners(spec.nodes, source.readings)
    comparisons = [node for node in spec.nodes if node.kind == "comparison"]
    transforms = {call: ready for call, ready in found.items() if not isinstance(ready, Generator)}
    learning = {call: learner for call, learner in found.items() if isinstance(learner, Generator)}
    statistics = {call: next(learner) for call, learner in learning.items()}
    sizes: dict[Use, Array] = {}
    levels: dict[Use, Levels] = {}
    while statistics or comparisons or len(levels) < len(categories):
        if comparisons and len(levels) == len(categories):  # they wait for the levels
            transforms |= {node: known for node in comparisons if (known := settle(node, source.readings, levels))}
            comparisons = []
            continue
        waiting = {*statistics, *comparisons}
        due = {call: statistic for call, statistic in statistics.items() if waiting.isdisjoint(call.children[0].walk())}
        compared = {use: levels[use] for use in _compared(due) if use in levels}
        result = scan(_kernel(spec, [] if levels else categories, due, dict(transforms), compared))
        counts, summaries, dropped = result or ({}, {}, {})
        if not counts and not summaries:
            raise no_rows(dropped)
        for use, tally in counts.items():
            levels[use], sizes[use] = tally.levels()
        for call, summary in summaries.items():
            try:
                statistics[call] = learning[call].send(summary)
            except StopIteration as finished:
                transforms[call] = finished.value
                del statistics[call]
    notes = tuple(note for use, labels in levels.items() for note in _lookalikes(use.name, labels))
    crossed = [Groups.of(effect, levels) for effect in spec.effects if len(effect) > 1]
    occurring = scan(partial(_combinations, spec, crossed, levels)) if crossed else {}
    return Learnt(levels, sizes, transforms, notes, {uses: each.counted()[0] for uses, each in occurring.items()})


def levels_in(use: Use, batches: Iterable[Batch]) -> Levels:
    """Among all rows, usable or not."""
    columns = (batch.labels[use] for batch in batches)
    return reduce(add, (Tally.of(use.name, each[each.codes >= 0], False) for each in columns)).levels()[0]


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
            {use: Tally.of(use.name, batch.labels[use], use in spec.in_terms) for use in categories},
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
