"""What a command's workbook holds: the user's columns, the answers in the response's format, and what they are."""

import shlex
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, groupby, pairwise
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

import regband
from regband.arrays import Array
from regband.cli import own
from regband.cli.streams import for_shell
from regband.cli.writer import Writer
from regband.data.batch import Place
from regband.data.source import Source, batches
from regband.errors import RegbandError, listing, percent, quote
from regband.inference.new import NewRows
from regband.inference.regression import Fitted, Regression
from regband.predictive.scales import undoing
from regband.present.grids import VALUES, Style
from regband.present.workbook import Column, columns_of, number_format, require_room, write_workbook
from regband.reporting.summary import checked, facts, method

if TYPE_CHECKING:
    from regband.cli.session import Session

_JUDGED = 100  # the rows whose commonest format is taken for the response's


def write_answers(
    session: "Session", tables: Iterable[pl.DataFrame], style: Style, remarks: Iterable[str], rows: NewRows | None
) -> None:
    """With `rows`, each table answers one of their batches, level after level."""
    assert session.target is not None
    places = [] if rows is None else _places(rows, style)
    held = list(tables)
    require_room(sum(map(len, held)))
    held = held if rows is None else [table.drop(rows.keep) for table in held]
    blocks = list(map(_formatting(session.regression, style, held), held))
    if rows is not None:
        numbers = [
            table["row"].to_numpy() if style.selected else np.resize(place.positions(), len(table))
            for place, table in zip(places, held)
        ]
        blocks = list(map(_beside, _own_columns(session, rows.source, rows.keep, places, numbers), blocks))
    regression = session.regression
    about = [
        ("Formula", regression.estimate.design.spec.text),
        ("Fit", facts(regression)),
        ("Method", for_shell(method(regression))),
        *_explained(session, style, remarks, held[0].columns),
        *_verdicts(regression, style),
    ]
    write_workbook(session.target, blocks, [*about, _made_with()])


def write_groups(
    writer: Writer, one: Regression, tables: list[pl.DataFrame], style: Style, remarks: Iterable[str], own: list[Column]
) -> None:
    """`one` is any of the fits, and `own` has the user's columns for a single table."""
    assert writer.target is not None
    require_room(sum(map(len, tables)))
    blocks = [_beside(own, columns) for columns in map(_formatting(one, style, tables), tables)]
    about = [("Formula", one.estimate.design.spec.text), *_explained(writer, style, remarks, tables[0].columns)]
    write_workbook(writer.target, blocks, [*about, _made_with()])


def own_rows(writer: Writer, source: Source, keep: Sequence[str], rows: Array) -> list[Column]:
    """The user's columns at these positions among all rows of a source in memory. The position -1 is empty."""
    places = [batch.place for part in source.parts for batch in batches(part)]
    blocks = _own_columns(writer, source, keep, places, [place.positions() for place in places])
    columns = []
    for pieces in zip(*blocks):
        cells = [*chain.from_iterable(each.cells for each in pieces), None]
        codes = [*chain.from_iterable(each.formats for each in pieces), ""]
        columns.append(Column(pieces[0].name, [cells[row] for row in rows], [codes[row] for row in rows]))
    return columns


def _places(rows: NewRows, style: Style) -> list[Place]:
    """Of each batch. Too many rows are refused here, before any is answered."""
    places, count = [], 0
    for batch in rows.batches():
        places.append(batch.place)
        count += len(batch) * len(style.levels)
        require_room(0 if style.selected else count)
    return places


def _own_columns(
    writer: Writer, source: Source, keep: Sequence[str], places: list[Place], numbers: list[Array]
) -> list[list[Column]]:
    """For each batch, the user's columns in the rows with these numbers: those to keep, or else all."""
    opened = source.opened
    assert opened is not None
    files = {table.origin: table for table in (opened.table, *opened.more)}
    names = [opened.table.columns[i] for i in opened.locate(keep).values()]
    if not names:
        names = list({name: None for table in files.values() for name in own.named(table)})
        if twice := sorted({*opened.table.columns} - {*names, ""}):
            writer.tell([f"The workbook leaves out {listing(map(quote, twice))}, since the name repeats."])
    blocks = []
    for origin, group in groupby(zip(places, numbers), lambda batch: batch[0].origin):
        some = [batch[1] for batch in group]
        columns = own.read(opened, files.get(origin, opened.table), names, np.concatenate(some))
        for start, stop in pairwise(np.cumsum([0, *map(len, some)])):
            blocks.append([Column(name, cells[start:stop], codes[start:stop]) for name, cells, codes in columns])
    margin = not any(cell is not None for block in blocks for each in block if not each.name for cell in each.cells)
    return [[each for each in block if each.name or not margin] for block in blocks]


def _beside(theirs: list[Column], answers: list[Column]) -> list[Column]:
    taken = {column.name for column in theirs}
    return [*theirs, *(each._replace(name=each.name + " (result)" * (each.name in taken)) for each in answers)]


def _formatting(
    regression: Regression, style: Style, tables: list[pl.DataFrame]
) -> Callable[[pl.DataFrame], list[Column]]:
    """Values that are read together get one format: that of a whole table, or of each row where they are terms."""
    bounds = [f"{prefix}_{end}" for prefix in style.bounds for end in ("low", "high")]
    alike = [name for name in (*VALUES, *bounds) if tables[0].schema.get(name) == pl.Float64]
    values = pl.concat([table[name].alias("") for table in tables for name in alike] or [pl.Series(dtype=pl.Float64)])
    code = _response_format(regression, values, style.back_transform) if style.of_response else number_format(values)

    def columns(table: pl.DataFrame) -> list[Column]:
        if style.matrix:
            return [Column(each.name, each.to_list()) for each in table]
        by_row = alike and "term" in table.columns
        codes = [number_format(pl.Series(row, dtype=pl.Float64)) for row in table[alike].rows()] if by_row else code
        return [each._replace(formats=codes) if each.name in alike else each for each in columns_of(table)]

    return columns


def _response_format(regression: Regression, values: pl.Series, back_transform: bool) -> str:
    """Values in the units of the response's column get its format in a sheet, or else its sign."""
    spec = regression.estimate.design.spec
    scale, use = undoing(spec), spec.response.uses[0]
    if (scale.name if scale and back_transform else spec.response.name).strip("`") != use.name:
        return number_format(values)
    source = regression.dependence.passes.source if isinstance(regression, Fitted) else None
    if source and (opened := source.opened) and opened.table.sheet:
        name = opened.table.columns[opened.locate([use.name])[use.name]]
        first = next(batches(source.parts[0])).place[:_JUDGED].positions()
        code = Counter(own.read(opened, opened.table, [name], first)[0].formats).most_common(1)[0][0]
        if code.strip("#,0.@"):  # a plain one, as of a count, may hide the decimals of an average
            return code
    return number_format(values, regression.estimate.readings[use].unit)


def _explained(writer: Writer, style: Style, remarks: Iterable[str], names: list[str]) -> Iterator[tuple[str, str]]:
    for prefix, heading in style.bounds.items():
        if f"{prefix}_low" in names:
            yield (
                f"{prefix}_low, {prefix}_high",
                f"The {listing(percent(each) for each in style.levels if each)} {heading}.",
            )
    yield from (("Remark", for_shell(remark.strip())) for remark in remarks if remark)
    yield from (("Note", for_shell(note)) for note in writer.notes)


def _verdicts(regression: Regression, style: Style) -> Iterator[tuple[str, str]]:
    try:
        check = checked(regression, style.errors)
        yield "Checks", check.summary
        verdicts = dict.fromkeys((each.assumption, each.verdict, each.advice) for each in check.findings)
        for name, verdict, advice in verdicts:
            yield f"Check: {name}", for_shell(f"{verdict or 'no verdict'}: {advice}")
    except RegbandError as error:  # the table still stands
        yield "Checks", for_shell(f"Not run. {error}")


def _made_with() -> tuple[str, str]:
    return "Made with", f"regband {regband.__version__}: {shlex.join(['regband', *sys.argv[1:]])}"
