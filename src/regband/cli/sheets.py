"""What a command's workbook holds: the user's columns, the answers in the response's format, and what they are."""

import shlex
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

import regband
from regband.cli import own
from regband.cli.streams import for_shell
from regband.data.batch import Place
from regband.errors import RegbandError, listing, percent, quote
from regband.inference.new import NewRows
from regband.inference.regression import Fitted, Regression
from regband.predictive.scales import undoing
from regband.present.grids import VALUES, Style
from regband.present.workbook import Column, columns_of, number_format, require_room, write_workbook
from regband.reporting.summary import checked, facts, method

if TYPE_CHECKING:
    from regband.cli.session import Session


def write_answers(
    session: "Session", tables: Iterable[pl.DataFrame], style: Style, remarks: Iterable[str], rows: NewRows | None
) -> None:
    """With `rows`, each table answers one of their batches, level after level, and may hold only some of its rows."""
    assert session.target is not None
    names: list[str] = []
    places = None if rows is None else _places(rows, style)
    code = _response_format(session.regression, style)

    def blocks() -> Iterator[list[Column]]:
        theirs = None if rows is None else _Theirs(session, rows)
        for number, table in enumerate(tables):
            names[:] = table.columns
            if theirs is None or places is None:
                yield _formatted(table, style, code)
            else:
                yield theirs.beside(places[number], table, style, code)

    write_workbook(session.target, blocks(), _about(session, style, remarks, names))


def _places(rows: NewRows, style: Style) -> list[Place]:
    """Of each batch. Too many rows are refused here, before any is answered."""
    places, count = [], 0
    for batch in rows.batches():
        places.append(batch.place)
        count += len(batch) * (len(style.level) if isinstance(style.level, list) else 1)
        require_room(0 if style.selected else count)
    return places


class _Theirs:
    """The columns of the files that some rows came from, one file at a time."""

    def __init__(self, session: "Session", rows: NewRows) -> None:
        assert rows.source.opened is not None
        self.opened, self.keep = rows.source.opened, rows.keep
        self.tables = {table.origin: table for table in (self.opened.table, *self.opened.more)}
        self.names = [list(self.opened.table.columns)[i] for i in self.opened.locate(self.keep).values()] or [
            *{name: None for table in self.tables.values() for name in own.named(table)}
        ]
        self.held: dict[str, own.Own] = {}
        if not self.keep and (twice := {name for name in self.opened.table.columns if name} - {*self.names}):
            session.tell([f"The workbook leaves out {listing(map(quote, sorted(twice)))}, since the name repeats."])

    def beside(self, place: Place, table: pl.DataFrame, style: Style, code: str) -> list[Column]:
        if place.origin not in self.held:
            file = self.tables.get(place.origin, self.opened.table)
            self.held = {place.origin: own.read(self.opened, file, self.names)}
        table = table.drop(self.keep)
        rows = table["row"].to_numpy() if style.selected else np.resize(place.positions(), len(table))
        answers = [
            each._replace(name=f"{each.name} (result)") if each.name in self.names else each
            for each in _formatted(table, style, code)
        ]
        return [*self.held[place.origin].at(rows), *answers]


def _formatted(table: pl.DataFrame, style: Style, code: str) -> list[Column]:
    """Values that are read together get one format. `code` is a format, a bare unit, or empty."""
    bounds = [f"{prefix}_{end}" for prefix in style.bounds for end in ("low", "high")]
    alike = [name for name in (*VALUES, *bounds) if name in table.columns and table[name].dtype.is_float()]
    if alike and "0" not in code and "#" not in code:
        code = number_format(pl.concat([table[name].alias("") for name in alike]), code)
    return [each._replace(formats=code) if each.name in alike else each for each in columns_of(table)]


def _response_format(regression: Regression, style: Style) -> str:
    """Where values are in the units of the response's column: its format in a sheet, or else its sign."""
    spec = regression.estimate.design.spec
    scale, use = undoing(spec), spec.response.uses[0]
    name = scale.name if scale and style.back_transform else spec.response.name
    if not style.of_response or name.strip("`") != use.name:
        return ""
    opened = regression.dependence.passes.source.opened if isinstance(regression, Fitted) else None
    if opened is None or opened.table.sheet is None:
        return regression.estimate.readings[use].unit
    column = opened.table.columns[opened.locate([use.name])[use.name]]
    codes = Counter(own.read(opened, opened.table, [column], first=True).columns[0].formats)
    code = codes.most_common(1)[0][0]
    return code if code.strip("#,0.") else regression.estimate.readings[use].unit  # plain ones may hide the decimals


def _about(session: "Session", style: Style, remarks: Iterable[str], names: list[str]) -> Iterator[tuple[str, str]]:
    regression, levels = session.regression, style.level if isinstance(style.level, list) else [style.level]
    yield "Formula", regression.estimate.design.spec.text
    yield "Fit", facts(regression)
    yield "Method", for_shell(method(regression))
    for prefix, heading in style.bounds.items():
        if f"{prefix}_low" in names:
            yield f"{prefix}_low, {prefix}_high", f"The {listing(percent(each) for each in levels if each)} {heading}."
    yield from (("Remark", for_shell(remark)) for remark in remarks if remark)
    yield from (("Note", for_shell(note)) for note in session.notes)
    try:
        check = checked(regression, style.errors)
        yield "Checks", check.summary
        for name, verdict, advice in (
            check.table.select("assumption", "verdict", "advice").unique(maintain_order=True).rows()
        ):
            yield f"Check: {name}", for_shell(f"{(verdict or 'no verdict').capitalize()}. {advice}")
    except RegbandError as error:  # the table still stands
        yield "Checks", for_shell(f"Not run. {error}")
    yield "Made with", f"regband {regband.__version__}: {shlex.join(['regband', *sys.argv[1:]])}"
