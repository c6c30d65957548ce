"""New rows: read as the data was, and handed to a question in blocks."""

import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

import numpy as np
import polars as pl

from regband import limits
from regband.arrays import Array, slices
from regband.data.batch import Batch, Place, Use, Values
from regband.data.source import Opened, Source, batches, open_data
from regband.engine.progress import Progress
from regband.engine.scan import Engine
from regband.engine.threads import in_threads
from regband.errors import RegbandError, quote
from regband.fitting.subsample import join
from regband.formula.usable import usable
from regband.frozen import frozen
from regband.inference.predictor import Encoded, Predictor
from regband.inference.regression import Regression
from regband.results import Filling, Result, stacked

_ECHOED = 6
_OWN_COLUMNS = ("level", "estimate", "median", "std_error", "probability", "note")


class Question(Protocol):
    """Something to say about each new row."""

    @property
    def predictor(self) -> Predictor: ...

    def __call__(self, rows: Encoded) -> list[Result]:
        """One table for each level."""


def open_new(regression: Regression, new: Any, names: Collection[str]) -> Opened:
    if isinstance(new, str | os.PathLike) and regression.file is not None:  # the data's options carry over
        new = replace(regression.file, path=new, sheet=None, footer=None)
    return new if isinstance(new, Opened) else open_data(new, names, "the new rows")


def _fitted_rows(regression: Regression, keep: Sequence[str]) -> Source:
    """To keep columns, the data is read again as the fit read it, with those columns beside."""
    passes = regression.with_rows("Predicting without new rows").dependence.passes
    source, engine, design = passes.source, passes.engine, passes.estimate.design
    if not keep:
        return source
    if source.opened is None and (source.file is None or "-" in source.paths):
        raise RegbandError("A pickled fit holds only the columns that it used. To keep others, fit the data again.")
    opened = source.opened or open_data(source.file, [use.name for use in design.spec.uses])
    uses = [*design.spec.uses, *(Use(name, "text") for name in keep)]
    return opened.source(uses, engine.fold, {}, remote=engine.client is not None).coded(design.learnt.levels)


@frozen
class NewRows:
    regression: Regression
    source: Source
    fitted: bool = False  # these are the rows of the fit
    keep: tuple[str, ...] = ()  # columns to copy into the answer

    @classmethod
    def open(
        cls,
        regression: Regression,
        new: Any,
        keep: Sequence[str] = (),
        leave: Collection[str] = (),
        clusters: bool = False,
        echo: bool = False,
        also: Sequence[Use] = (),
    ) -> "NewRows":
        """`leave` names predictors not to read, `clusters` and `also` read more, and `echo` keeps predictors."""
        if isinstance(new, NewRows):
            return new
        keep = (keep,) if isinstance(keep, str) else tuple(dict.fromkeys(map(str, keep)))
        if new is None:
            return cls(regression, _fitted_rows(regression, keep), fitted=True, keep=keep)
        spec = regression.estimate.design.spec
        uses = [use for use in spec.predictors if use.name not in leave]
        uses += also
        opened = open_new(regression, new, [use.name for use in uses])
        optional = (*spec.in_weights, *(spec.clusters if clusters else ()), regression.clock)
        uses += [use for use in optional if use and use.name not in leave and opened.has(use.name)]
        if echo and len(names := dict.fromkeys([*keep, *(use.name for use in uses)])) <= _ECHOED:
            keep = tuple(name for name in names if name in keep or name not in _OWN_COLUMNS)
        uses += [Use(name, "text") for name in keep]
        source = opened.source(list(dict.fromkeys(uses)), Engine().fold, regression.estimate.readings)
        levels = regression.estimate.design.learnt.levels
        return cls(regression, source.coded({use: levels[use] for use in spec.predictors if use in levels}), keep=keep)

    @classmethod
    def of(cls, regression: Regression, values: Values) -> "NewRows":
        """From values that are already coded."""
        return cls(regression, Source.of(values, regression.estimate.readings))

    def batches(self) -> Iterator[Batch]:
        passes = self.regression.with_rows("").dependence.passes if self.fitted else None
        if passes:
            replace(passes, source=self.source).scan(lambda block: None, "Verifying")
        for part in self.source.parts:
            for batch in batches(part):
                yield (
                    batch[usable(batch, passes.estimate.design.spec.weights)[0]] if passes and passes.dropped else batch
                )
                del batch

    def _encoded(self, predictor: Predictor, batch: Batch, total: int) -> Encoded:
        rows = predictor.encode(batch, total, ranges=not self.fitted)
        if batch.notes and not self.fitted:
            rows.notes.add(np.arange(len(batch)) == 0, " ".join(batch.notes))
        return rows

    def answers(self, question: Question) -> Iterator[Result]:
        """A table for each batch, so that a stream stays one. All rows at the first level come first."""
        return map(stacked, self._answers(question))

    def answer(self, question: Question) -> Result:
        return stacked([table for level in zip(*self._answers(question)) for table in level])

    def _answers(self, question: Question) -> Iterator[list[Result]]:
        predictor = question.predictor

        def fill(batch: Batch, tables: dict[int, Filling], some: slice) -> None:
            for level, table in enumerate(question(self._encoded(predictor, batch[some], self.source.rows or 2**31))):
                tables.setdefault(level, Filling(len(batch))).put(some.start, table)
            progress.advance(some.stop - some.start)

        with Progress("Predicting", self.source.rows) as progress:
            for batch in self.batches():
                tables: dict[int, Filling] = {}
                in_threads(partial(fill, batch, tables), slices(len(batch), predictor.block_rows | 1) or [slice(0, 0)])
                yield [self.with_kept(tables[level].result(), batch) for level in sorted(tables)]
                del batch, tables  # so that one batch at a time is held

    def with_kept(self, table: Result, batch: Batch) -> Result:
        if clash := set(self.keep) & set(table.columns):
            raise RegbandError(f"The result has its own column {quote(clash.pop())}. Rename the one to keep.")
        kept = {name: batch.labels[Use(name, "text")].text() for name in self.keep}
        return Result({**kept, **table.columns}, None if batch.place.index is None else batch.place.rows)

    def whole(self, predictor: Predictor) -> Encoded:
        """All rows in one block."""
        design, pieces = self.regression.estimate.design, []
        for batch in self.batches():
            pieces.append(batch)
            count = sum(map(len, pieces))
            limits.require_memory(count * (3 * len(design.shift) + 100), "A total", "Sum fewer rows at a time.")
        batch = pieces[0] if len(pieces) == 1 else Batch(join([each.values for each in pieces]), Place(range(count)))
        rows = self._encoded(predictor, batch, count)
        if not design.spec.clusters or any(use not in pieces[0].labels for use in design.spec.clusters):
            return rows
        texts = (pl.concat([each.labels[use].text() for each in pieces]) for use in design.spec.clusters)
        clusters = np.array([text.rank("dense").to_numpy() for text in texts])  # [column of clusters, row]
        return replace(rows, cases=replace(rows.cases, clusters=clusters))

    def first(self, count: int = 1) -> Batch:
        return next(batches(self.source.parts[0]))[:count]

    def head(self, count: int) -> "NewRows":
        batch = self.first(count)
        return replace(self, source=replace(self.source, parts=[batch], rows=len(batch)))

    def varied(self, predictor: Predictor, name: str, values: Array) -> Encoded:
        """The first row, repeated with these values of one predictor."""
        spec, first = self.regression.estimate.design.spec, self.first()[np.zeros(len(values), int)]
        uses = {use: values for use in (*spec.predictors, *spec.in_weights) if use.name == name}
        return predictor.encode(replace(first, values=first.values | uses), len(values), ranges=False)
