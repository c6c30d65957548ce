"""Questions put to every group, answered in one table with the columns of the groups first."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from regband.arrays import Array
from regband.covariance.base import Student
from regband.data.batch import Use
from regband.data.source import Source
from regband.engine.scan import Engine
from regband.errors import RegbandError, listing, quote
from regband.fitting.split import Split, held, parsed
from regband.formula.usable import usable
from regband.inference import totals
from regband.inference.confidence import Confidence
from regband.inference.forecast import forecast as forecast_of
from regband.inference.forecast import future_rows
from regband.inference.grouped import Grouped, counting
from regband.inference.intervals import coefficients, in_factors, tabulated
from regband.inference.new import NewRows, open_new
from regband.inference.prediction import Prediction
from regband.inference.regression import Fitted
from regband.present.frames import to_polars
from regband.results import Notes, Result, stacked

_GROUP, _ROW = "\0group", "\0row"  # columns that no user's can be named
Asking = Callable[[Fitted], Prediction]


def confint(grouped: Grouped, levels: Confidence, simultaneous: bool, factors: bool) -> Result:
    groups, tables = np.zeros(0, int), []
    if grouped.stacked and not simultaneous:
        groups, names, stack = grouped.stacked
        estimate, std_error, df, bias = (each.ravel() for each in stack[1:])
        terms = pl.Series(names).gather(np.arange(len(estimate)) % len(names))
        table = stacked(tabulated(terms, estimate, Student(std_error, df, bias), Notes(len(estimate)), levels))
        owners = np.tile(np.repeat(groups, len(names)), len(levels.values))
        tables.append(_owned(in_factors(grouped.spec, table) if factors else table, owners))

    def answer(fitted: Fitted, _: int) -> Result:
        table = coefficients(fitted, levels, simultaneous, factors)
        table["note"].add(True, grouped.differences(fitted))
        return table

    others = np.setdiff1d(np.arange(len(grouped)), groups, assume_unique=True).tolist()
    tables += _tables(grouped, others, answer)
    return _by_group(grouped, tables)


def predict(grouped: Grouped, new: Any, keep: Sequence[str], asking: Asking) -> tuple[Result, Source, Array]:
    """And where the rows came from, with each one's position there. The row of a group that failed has -1."""
    question, keep = asking(grouped.example), (keep,) if isinstance(keep, str) else keep
    keep = [name for name in dict.fromkeys(keep) if name not in grouped.keys.columns]
    if new is None:
        split = _with_kept(grouped, keep) if keep else grouped.split
        rows = NewRows(grouped.example, split.source, keep=tuple(keep))
        used = np.concatenate([np.isin(np.arange(len(part)), usable(part, None)[0]) for part in split.parts])
    else:
        rows, found = _new_rows(grouped, new, keep)
        if found is None:
            return _to_every_group(grouped, rows, asking)
        split, used = found, np.ones(len(found.codes), bool)
    count, levels = len(split.codes), question.levels

    def answer(fitted: Fitted, group: int) -> Result:
        table = _for(fitted, replace(rows, keep=()), split.of_group(group)).answer(asking(fitted))
        return Result(
            {**table.columns, _ROW: (split.rows(group) + count * np.arange(len(levels.values))[:, None]).ravel()}
        )

    *answered, refused = _tables(grouped, np.flatnonzero(np.diff(split.starts)).tolist(), answer)
    blank = to_polars(_for(grouped.example, replace(rows, keep=()), split.source).head(0).answer(question))
    places = np.flatnonzero(np.tile(used, len(levels.values)))
    table = pl.DataFrame({_ROW: places, _GROUP: split.codes[places % count]}).join(
        pl.concat([blank.with_columns(pl.Series(_ROW, [], pl.Int64)), *(each.drop(_GROUP) for each in answered)]),
        _ROW, how="left", maintain_order="left",
    )  # fmt: skip
    reasons = dict(refused.rows()) | {-1: f"The data has no group with this {listing(grouped.keys.columns)}."}
    table = table.with_columns(pl.coalesce("note", pl.col(_GROUP).replace_strict(reasons, default=None)))
    if levels.listed:
        table = table.with_columns(level=np.array(levels.values)[places // count])
    kept = [
        pl.concat([part.labels[Use(name, "text")].text() for part in split.parts]).alias(name) for name in rows.keep
    ]
    first = pl.DataFrame([*_own_keys(grouped, split), *kept])[places % count]
    positions = np.concatenate([part.place.positions() for part in split.parts])[places % count]
    return replace(_with_keys(first, table.drop(_ROW, _GROUP)), rows=positions), split.source, places % count


def _with_kept(grouped: Grouped, keep: Sequence[str]) -> Split:
    """The data read again, with these columns beside."""
    opened, groups = grouped.split.source.opened, grouped.split.groups
    if opened is None:
        raise RegbandError("Pickled fits hold only the columns that they used. To keep others, fit the data again.")
    uses = [*grouped.spec.uses, *groups.uses, *(Use(name, "text") for name in keep)]
    return Split(held(opened.source(uses, Engine().fold, {})), groups)


def _to_every_group(grouped: Grouped, rows: NewRows, asking: Asking) -> tuple[Result, Source, Array]:
    count = sum(len(batch) for batch in rows.batches())

    def answer(fitted: Fitted, _: int) -> Result:
        table = _for(fitted, rows, rows.source).answer(asking(fitted))
        return Result({**table.columns, _ROW: np.arange(len(table)) % max(count, 1)})

    columns = dict(_by_group(grouped, _tables(grouped, range(len(grouped)), answer)).columns)
    positions = columns.pop(_ROW).fill_null(-1).to_numpy()
    return Result(columns), rows.source, positions


def forecast(grouped: Grouped, steps: object, new: Any, total: bool, asking: Asking) -> Result:
    clock = grouped.example.clock
    rows, split = _new_rows(grouped, new, (), [clock.name]) if clock and new is not None else (None, None)

    if split and split.starts[0]:
        values = pl.DataFrame(_own_keys(grouped, split)).row(int(split.order[0]))
        raise RegbandError(f"The new rows name {listing(map(quote, values))}, which is no group of the data.")

    def answer(fitted: Fitted, group: int) -> Result:
        if split and not len(split.rows(group)):
            raise RegbandError("The new rows give no future values for this group.")
        own = rows and _for(fitted, rows, split.of_group(group) if split else rows.source)
        future = future_rows(fitted, steps, own)
        return (totals.total if total else forecast_of)(asking(fitted), future)

    return _by_group(grouped, _tables(grouped, range(len(grouped)), answer))


def _new_rows(
    grouped: Grouped, new: Any, keep: Sequence[str], leave: Collection[str] = ()
) -> tuple[NewRows, Split | None]:
    """They are split where they name their groups."""
    example, groups = grouped.example, grouped.split.groups
    opened = open_new(example, new, [use.name for use in grouped.spec.predictors if use.name not in leave])
    named = any(opened.has(use.name) for use in groups.uses)
    rows = NewRows.open(example, opened, keep, leave, also=groups.uses * named)
    rows = replace(rows, source=held(rows.source))
    return rows, Split(rows.source, groups) if named else None


def _for(fitted: Fitted, rows: NewRows, source: Source) -> NewRows:
    levels = fitted.estimate.design.learnt.levels
    coded = source.coded({use: levels[use] for use in fitted.estimate.design.spec.predictors if use in levels})
    return replace(rows, regression=fitted, source=coded)


def _own_keys(grouped: Grouped, split: Split) -> list[pl.Series]:
    """Each row's values, also where they are of no group."""
    known = grouped.keys[np.maximum(split.codes, 0)]
    unknown = np.flatnonzero(split.codes < 0)
    if not len(unknown):
        return known.get_columns()
    texts = [pl.concat([part.labels[use].text() for part in split.parts])[unknown] for use in split.groups.uses]
    return [column.scatter(unknown, parsed(text, column.dtype)) for column, text in zip(known, texts)]


def _owned(table: Result, groups: Any) -> pl.DataFrame:
    return to_polars(Result({**table.columns, _GROUP: np.full(len(table), groups, np.int64)}))


def _tables(grouped: Grouped, groups: Sequence[int], answer: Callable[[Fitted, int], Result]) -> list[pl.DataFrame]:
    """The last holds the groups without an answer, and their reasons. A fault that all of them share is raised."""
    tables, reasons, faults = [], {}, set()
    for group in counting(groups, "Answering"):
        if isinstance(fitted := grouped.regression(group), str):
            reasons[group] = fitted
            continue
        try:
            tables.append(_owned(answer(fitted, group), group))
        except RegbandError as error:
            reasons[group] = str(error)
            faults.add(str(error))
    if len(faults) == 1 and not tables:
        raise RegbandError(faults.pop())
    return [
        *tables,
        pl.DataFrame([list(reasons), list(reasons.values())], {_GROUP: pl.Int64, "note": pl.String}, orient="col"),
    ]


def _by_group(grouped: Grouped, tables: list[pl.DataFrame]) -> Result:
    table = pl.concat(tables, how="diagonal_relaxed").sort(_GROUP, maintain_order=True)
    return _with_keys(grouped.keys[table[_GROUP]], table.drop(_GROUP))


def _with_keys(first: pl.DataFrame, table: pl.DataFrame) -> Result:
    if clash := set(first.columns) & set(table.columns):
        raise RegbandError(f"The result has its own column {quote(clash.pop())}. Rename the one in the data.")
    return Result({column.name: column for column in (*first, *table.drop("note"), table["note"])})
