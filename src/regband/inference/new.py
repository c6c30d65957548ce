"""New rows: read as the data was, and handed to a question in blocks."""

import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol

import numpy as np
import polars as pl

from regband import limits
from regband.arrays import Array, slices
from regband.data.batch import Batch, Place, Use, Values
from regband.data.source import Source, batches, open_data
from regband.engine.progress import Progress
from regband.engine.scan import Engine
from regband.engine.threads import in_threads
from regband.errors import RegbandError, quote
from regband.formula.usable import usable
from regband.inference.analysis import Analysis
from regband.inference.results import Filling, Result, stacked
from regband.inference.rows import Rows, prepare
from regband.leastsq.extent import extent
from regband.leastsq.sample import join
from regband.predictive.dependence import Predictive

_ECHOED = 6
_OWN_COLUMNS = ("level", "estimate", "median", "std_error", "probability", "note")


class Question(Protocol):
    """Something to say about each new row."""

    @property
    def about_actual_values(self) -> bool: ...

    @property
    def predictive(self) -> Predictive: ...

    def __call__(self, rows: Rows) -> list[Result]:
        """One table for each level."""


@dataclass(frozen=True)
class NewRows:
    analysis: Analysis
    source: Source
    fitted: bool = False  # these are the rows of the fit
    keep: tuple[str, ...] = ()  # columns to copy into the answer

    @classmethod
    def open(
        cls,
        analysis: Analysis,
        new: Any,
        keep: Sequence[str] = (),
        leave: Collection[str] = (),
        clusters: bool = False,
        echo: bool = False,
    ) -> "NewRows":
        """`leave` names predictors not to read, `clusters` reads that column, and `echo` keeps the predictors."""
        if isinstance(new, NewRows):
            return new
        regression = analysis.regression
        keep = (keep,) if isinstance(keep, str) else tuple(dict.fromkeys(map(str, keep)))
        if new is None:
            if keep:
                raise RegbandError("keep copies columns of the new rows. Give the data again as the new rows.")
            return cls(analysis, regression.source, fitted=True)
        spec = regression.design.spec
        uses = [use for use in spec.predictors if use.name not in leave]
        if isinstance(new, str | os.PathLike) and regression.source.file is not None:  # the data's options carry over
            new = replace(regression.source.file, path=new, sheet=None, footer=None)
        opened = open_data(new, [use.name for use in uses], "the new rows")
        optional = (spec.weights, spec.cluster if clusters else None, None if spec.cluster else spec.time)
        uses += [use for use in optional if use and use.name not in leave and opened.has(use.name)]
        if echo and len(names := dict.fromkeys([*keep, *(use.name for use in uses)])) <= _ECHOED:
            keep = tuple(name for name in names if name in keep or name not in _OWN_COLUMNS)
        uses += [Use(name, "label") for name in keep]
        source = opened.source(list(dict.fromkeys(uses)), Engine().fold, regression.source.readings)
        levels = regression.design.learnt.levels
        return cls(analysis, source.coded({use: levels[use] for use in spec.predictors if use in levels}), keep=keep)

    @classmethod
    def of(cls, analysis: Analysis, values: Values) -> "NewRows":
        """From values that are already coded."""
        return cls(analysis, Source.of(values, analysis.regression.source.readings))

    def _batches(self) -> Iterator[Batch]:
        regression = self.analysis.regression
        if self.fitted:
            regression.scan(lambda block: None, "Verifying")
        for part in self.source.parts:
            for batch in batches(part):
                dropped = self.fitted and regression.solution.dropped
                yield batch[usable(batch, regression.design.spec.weights)[0]] if dropped else batch
                del batch

    def _prepared(self, batch: Batch, actual: bool, total: int) -> Rows:
        rows = prepare(
            self.analysis, batch, None if self.fitted else self.analysis.regression.once(extent), actual, total
        )
        if batch.notes and not self.fitted:
            rows.notes.add(np.arange(len(batch)) == 0, " ".join(batch.notes))
        return rows

    def answers(self, question: Question) -> Iterator[Result]:
        """A table for each batch, so that a stream stays one. All rows at the first level come first."""
        return map(stacked, self._answers(question))

    def answer(self, question: Question) -> Result:
        return stacked([table for level in zip(*self._answers(question)) for table in level])

    def _answers(self, question: Question) -> Iterator[list[Result]]:
        regression, actual = self.analysis.regression, question.about_actual_values
        size = min(self.analysis.covariance.block_rows, 2 * regression.design.block_rows)
        size = min(size, question.predictive.model.block_rows) if actual else size
        # What is computed on first use may need a pass of its own, so it is done before the threads start.
        self.analysis.covariance.prepare()
        if not self.fitted:
            regression.once(extent)

        def fill(batch: Batch, tables: dict[int, Filling], some: slice) -> None:
            for level, table in enumerate(question(self._prepared(batch[some], actual, self.source.rows or 2**31))):
                tables.setdefault(level, Filling(len(batch))).put(some.start, table)
            progress.advance(some.stop - some.start)

        with Progress("Predicting", self.source.rows) as progress:
            for batch in self._batches():
                tables: dict[int, Filling] = {}
                in_threads(partial(fill, batch, tables), slices(len(batch), size | 1) or [slice(0, 0)])
                yield [self._with_kept(tables[level].result(), batch) for level in sorted(tables)]
                del batch, tables  # so that one batch at a time is held

    def _with_kept(self, table: Result, batch: Batch) -> Result:
        if clash := set(self.keep) & set(table.columns):
            raise RegbandError(f"The result has its own column {quote(clash.pop())}. Rename the one to keep.")
        kept = {name: batch.labels[Use(name, "label")].text() for name in self.keep}
        return Result({**kept, **table.columns}, None if batch.place.index is None else batch.place.rows)

    def whole(self) -> Rows:
        """All rows in one block."""
        design, pieces = self.analysis.regression.design, []
        for batch in self._batches():
            pieces.append(batch)
            count = sum(map(len, pieces))
            limits.require_memory(count * (3 * len(design.shift) + 100), "A total", "Sum fewer rows at a time.")
        batch = pieces[0] if len(pieces) == 1 else Batch(join([each.values for each in pieces]), Place(range(count)))
        rows = self._prepared(batch, True, count)
        if design.spec.cluster is None or design.spec.cluster not in pieces[0].labels:
            return rows
        clusters = pl.concat([each.labels[design.spec.cluster].text() for each in pieces]).rank("dense").to_numpy()
        return replace(rows, cases=replace(rows.cases, clusters=clusters))

    def first(self, count: int = 1) -> Batch:
        return next(batches(self.source.parts[0]))[:count]

    def head(self, count: int) -> "NewRows":
        batch = self.first(count)
        return replace(self, source=replace(self.source, parts=[batch], rows=len(batch)))

    def varied(self, name: str, values: Array) -> Rows:
        """The first row, repeated with these values of one predictor."""
        spec, first = self.analysis.regression.design.spec, self.first()[np.zeros(len(values), int)]
        uses = {use: values for use in (*spec.predictors, spec.weights) if use and use.name == name}
        return prepare(self.analysis, replace(first, values=first.values | uses), None, total=len(values))
