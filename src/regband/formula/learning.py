"""Learn levels, clusters and transforms from all the rows used, in as few passes as their nesting allows."""

import re
from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from regband import limits
from regband.arrays import Array
from regband.data.batch import Batch, Labels, Use
from regband.data.layout import fold
from regband.data.source import Source
from regband.errors import RegbandError, quote
from regband.formula.rows import no_rows, refuse_infinite, usable
from regband.formula.specification import Specification
from regband.formula.syntax import Node
from regband.formula.transforms import Transform
from regband.formula.variables import evaluate, learners


@dataclass(frozen=True)
class Learnt:
    levels: Mapping[Use, pl.Series] = field(default_factory=dict)
    sizes: Mapping[Use, Array] = field(default_factory=dict)  # the rows of each level
    transforms: Mapping[Node, Transform] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Tally:
    """The labels of a column and how many rows have each."""

    name: str
    table: pl.DataFrame
    ordered: bool
    limited: bool

    @classmethod
    def of(cls, name: str, column: Labels, limited: bool) -> "_Tally":
        counts = np.bincount(column.codes, minlength=len(column.labels))
        table = pl.DataFrame({"label": column.labels, "rows": counts})
        return cls(name, table if column.ordered else table.filter(counts > 0), column.ordered, limited)

    def __post_init__(self) -> None:
        if self.limited and (self.table["rows"] > 0).sum() > limits.COLUMNS:
            raise RegbandError(
                f"Column {quote(self.name)} has more than {limits.COLUMNS:,} different values, past the limit for a "
                "category. If it identifies groups of rows, leave it out of the formula and pass "
                f"cluster={quote(self.name)}."
            )

    def __add__(self, other: "_Tally") -> "_Tally":
        table = pl.concat([self.table, other.table]).group_by("label", maintain_order=True).sum()
        return _Tally(self.name, table, self.ordered and other.ordered, self.limited)

    def sorted(self) -> pl.DataFrame:
        table = self.table.filter(self.table["rows"] > 0)
        if self.ordered:
            return table
        numbers = table["label"].cast(pl.Float64, strict=False)
        if not numbers.has_nulls():
            return table.sort(numbers, "label")
        return table.sort(table["label"].str.to_lowercase(), "label", descending=[False, True])  # as R's locales do


def learn(spec: Specification, source: Source, scan: Callable[[Callable[[Batch], Any]], Any]) -> Learnt:
    """`scan` applies a kernel to every batch of the source and merges the results."""
    categories = [use for use in spec.uses if source.readings[use].kind == "category"]
    calls = [factor.node for factor in (spec.response, *spec.variables) if factor.node.kind != "name"]
    found = {call: learner for node in calls for call, learner in learners(node).items()}
    transforms = {call: ready for call, ready in found.items() if not isinstance(ready, Generator)}
    learning = {call: learner for call, learner in found.items() if isinstance(learner, Generator)}
    statistics = {call: next(learner) for call, learner in learning.items()}
    tallies: dict[Use, _Tally] = {}
    while statistics or len(tallies) < len(categories):
        due = {c: s for c, s in statistics.items() if not any(inner in statistics for inner in c.children[0].walk())}
        result = scan(_kernel(spec, [] if tallies else categories, due, dict(transforms)))
        counts, summaries, dropped = result or ({}, {}, {})
        if not counts and not summaries:
            raise no_rows(dropped)
        tallies |= counts
        for call, summary in summaries.items():
            try:
                statistics[call] = learning[call].send(summary)
            except StopIteration as finished:
                transforms[call] = finished.value
                del statistics[call]
    tables = {use: tally.sorted() for use, tally in tallies.items()}
    levels = {use: table["label"] for use, table in tables.items()}
    notes = tuple(note for use, labels in levels.items() for note in _lookalikes(use.name, labels))
    return Learnt(levels, {use: table["rows"].to_numpy() for use, table in tables.items()}, transforms, notes)


def _kernel(
    spec: Specification, categories: list[Use], due: Mapping[Node, Any], transforms: Mapping[Node, Transform]
) -> Callable[[Batch], Any]:
    def kernel(batch: Batch) -> Any:
        rows, dropped = usable(batch, spec.weights)
        batch = batch if len(rows) == len(batch) else batch[rows]
        if not len(batch):
            return {}, {}, dropped
        summaries = {}
        for call, statistic in due.items():
            with np.errstate(all="ignore"):
                values = evaluate(call.children[0], batch.values, transforms)
            refuse_infinite(values[None], [call.text], batch.place)
            summaries[call] = statistic(values)
        return (
            {use: _Tally.of(use.name, batch.labels[use], use in spec.predictors) for use in categories},
            summaries,
            dropped,
        )

    return kernel


def _lookalikes(name: str, labels: pl.Series) -> list[str]:
    """Note labels that differ only by case, spaces or punctuation. Signs and decimal points do count."""
    if not labels.cast(pl.Float64, strict=False).has_nulls() or len(labels) > 10 * limits.COLUMNS:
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
