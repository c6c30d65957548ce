"""Decide from a column's text what it holds: numbers, dates or categories, and in which spelling."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import islice, pairwise
from typing import Literal, NamedTuple

import polars as pl

from regband import limits
from regband.data.batch import Column, Mixed, Place, Table, Use
from regband.data.dates import DATE_SHAPE, ORDERS
from regband.data.forks import require_threads
from regband.data.labels import Labels
from regband.data.numbers import MEASURE, SPELLINGS, UNIT, customary_mark
from regband.data.options import File
from regband.errors import RegbandError, listing, quote
from regband.frozen import frozen

_ERRORS = ("#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!", "#nv", "#wert!")
_NO_VALUE = ("", "na", "n/a", "nan", "null", "<na>", "\\n", *_ERRORS)
_NO_NUMBER = (*_NO_VALUE, "none", "nil", "missing", "nat", "n.a.", "-", "--", "\u2013", "\u2014", ".", "..")
_DOUBTFUL = re.compile(rf"(?i)\s*(?:[\W\d]|inf|[^ -~]\d|[a-z]{{1,3}}[^\w-]+\d|{DATE_SHAPE})")  # not plainly a word
SEEN = limits.COLUMNS + 50  # the first distinct cells decide a column's kind; a category cannot have so many
_COMMAS = ("commas between thousands", "a decimal comma")
_FEW = 20  # text with no more distinct values than this can be a code, such as "1", "2" or "10mg"


@dataclass(frozen=True)
class Reading:
    """How a column is read. It is frozen at the fit, and new rows start from it."""

    kind: Literal["number", "date", "category"] = "number"
    decimal: str | None = None  # None where nothing has settled it
    dates: str | None = None
    missing: tuple[str, ...] = ()  # the user's own spellings of a missing value
    typed: bool = True  # false for a file's cells, whose spaces and spellings of missing values mean nothing
    zone: str | None = None  # of a column of times, whose calendar and clock are that zone's
    stored: str = "float"  # or "integer", "duration", "date", "datetime", "category"; text goes by its first cells
    unit: str = ""  # a currency sign, or "%" where 5% was read as 0.05

    @classmethod
    def of(cls, file: File) -> "Reading":
        """What the user has said of every column."""
        return cls(decimal=file.decimal, dates=file.dates, missing=tuple(file.missing))

    @property
    def spellings(self) -> frozenset[str]:
        """Of a missing value, in lower case. A frame's labels are taken as they are."""
        usual = _NO_NUMBER if self.kind != "category" else () if self.typed or self.missing == ("",) else _NO_VALUE
        return frozenset([*usual, *map(str.lower, self.missing)])

    def present(self, cells: pl.Series) -> pl.Series:
        """The cells stripped, and null where they spell a missing value."""
        text = pl.first().str.strip_chars()
        return cells.to_frame().select(pl.when(~text.str.to_lowercase().is_in([*self.spellings])).then(text))[:, 0]


NUMBER, INTEGER, CATEGORY = Reading(), Reading(stored="integer"), Reading("category", stored="category")


def native(dtype: pl.DataType) -> Reading | None:
    """What a type says of its column. Text says nothing."""
    if isinstance(dtype, pl.Datetime | pl.Date):
        return Reading("date", zone=getattr(dtype, "time_zone", None), stored=type(dtype).__name__.lower())
    if dtype.is_numeric() or isinstance(dtype, pl.Duration | pl.Time):
        return Reading(stored="integer" if dtype.is_integer() else "float" if dtype.is_numeric() else "duration")
    return None if isinstance(dtype, pl.String | pl.Null) else CATEGORY


class Cell(NamedTuple):
    text: str
    row: str


@frozen
class Evidence:
    """What the cells show. Only firsts are kept, so the sum over batches is the same however the rows are cut."""

    native: Reading | None = None
    cells: tuple[str, ...] = ()  # the first distinct ones
    rows: int = 0
    firsts: Mapping[str, Cell] = field(default_factory=dict)  # the first cell of each telling shape, in their order

    def __add__(self, other: "Evidence") -> "Evidence":
        cells = tuple(islice(dict.fromkeys(self.cells + other.cells), SEEN))
        firsts = {**self.firsts, **other.firsts, **self.firsts}
        return Evidence(self.native or other.native, cells, self.rows + other.rows, firsts)

    @property
    def unit(self) -> str:
        return re.sub(r"[-+−\d.,'’()\s]|[eE](?=[-+]?\d)", "", self.firsts["unit"].text) if "unit" in self.firsts else ""

    def first(self, *shapes: str) -> str | None:
        return next((shape for shape in self.firsts if shape in shapes), None)


def examine(column: Column, place: Place) -> Evidence:
    if isinstance(column, Labels):
        if column.ordered:
            return Evidence(CATEGORY)
        if len(column.labels) <= SEEN and not any(map(_DOUBTFUL.match, column.labels)):
            return Evidence(None, tuple(column.labels), len(column.codes))
        column = column.text()
    if not isinstance(column, pl.Series | Mixed):
        return Evidence(NUMBER if column.dtype.kind == "f" else INTEGER)
    spelt, text = (column.spelt, column.text()) if isinstance(column, Mixed) else (column, column)
    if text.dtype != pl.String:
        return Evidence(native(text.dtype) if text.count() else None)
    require_threads()
    cells = spelt[: 4 * SEEN].drop_nulls().unique(maintain_order=True)
    cells = spelt.drop_nulls().unique(maintain_order=True) if len(cells) < SEEN else cells
    firsts = _firsts(text[: 4 * SEEN], place)
    if len(text) > 4 * SEEN and not firsts.keys() & {".", ",", *ORDERS}:
        firsts = _firsts(text, place)
    return Evidence(None, tuple(cells[:SEEN]), len(spelt), firsts)


def _firsts(text: pl.Series, place: Place) -> dict[str, Cell]:
    """The first cell that settles a decimal mark or an order of dates, that leaves one open, or that has a unit."""
    cells = text.unique(maintain_order=True)
    has = (stripped := cells.str.strip_chars()).str.contains
    point, comma = has(SPELLINGS["."]), has(SPELLINGS[","])
    one, two = stripped.str.extract_groups(r"^([0-9]{1,2})[-/.]([0-9]{1,2})[-/.][0-9]{2}").struct.unnest().cast(pl.Int8)
    shapes = {".": point & ~comma, ",": comma & ~point, "unit": (point | comma) & has(UNIT)}
    shapes |= {f"open {mark}": point & comma & has(mark, literal=True) for mark in ".,"}
    shapes |= {ORDERS[0]: one > 12, ORDERS[1]: two > 12, "open date": (one != two) & (one <= 12) & (two <= 12)}
    found = sorted((test.arg_true()[0], shape) for shape, test in shapes.items() if test.any())
    return {shape: Cell(stripped[i], place.name(text.index_of(cells[i]) or 0)) for i, shape in found}


def kind_of(use: Use, found: Evidence, options: Reading) -> Reading:
    """By the column's type, or else by most of its first distinct cells."""
    if use.role in ("label", "text"):
        return CATEGORY
    if found.native:
        return NUMBER if found.native == CATEGORY and use.role == "number" else found.native
    absent = options.spellings
    words = [cell for cell in map(str.strip, found.cells) if cell.lower() not in absent]
    if not any(map(_DOUBTFUL.match, words)):
        return CATEGORY if words and use.role == "either" else NUMBER
    has = pl.Series(words).str.contains
    numbers, count = int((has(SPELLINGS["."]) | has(SPELLINGS[","])).sum()), len(words)
    if (dates := int(has(f"(?i)^{DATE_SHAPE}").sum())) > numbers and 2 * dates >= count:
        return Reading("date", stored="datetime" if has(r"\d:\d\d").any() else "date")
    fractions, measures = has(r"\d[.,]\d|%").any(), int(has(MEASURE).sum())
    coded = count <= _FEW and not fractions and has(r"^\(\d+\)$" if not options.typed else r"^\(?-?\d+\)?$").all()
    if use.role == "either" and coded and 2 * count <= found.rows:
        return CATEGORY  # a few repeated whole numbers that the user stored as text, or labels such as (1)
    measures *= count > _FEW or (fractions and numbers + measures == count)
    number = use.role == "number" or 2 * (numbers + measures) > count
    return (NUMBER if fractions else INTEGER) if number else CATEGORY


def decide(
    kinds: Mapping[Use, Reading], evidence: Mapping[Use, Evidence], table: Table, options: Reading, known: bool
) -> tuple[dict[Use, Reading], list[str]]:
    """Settle the spellings of one file: by the options, a column's own cells, the other columns, then `kinds`."""
    marks = {table.decimal, *(evidence[use].first(".", ",") for use in kinds if kinds[use].kind == "number")} - {None}
    orders = {evidence[use].first(*ORDERS) for use in kinds if kinds[use].kind == "date"} - {None}
    readings, notes = {}, list[str]()
    for use, before in kinds.items():
        found, name = evidence[use], quote(use.name)
        reading = replace(before, missing=options.missing or before.missing, typed=table.typed)
        if reading.kind == "number":
            cell, unit = found.firsts.get("open ,") or found.firsts.get("open ."), found.unit
            mark = options.decimal or found.first(".", ",") or (next(iter(marks)) if len(marks) == 1 else None)
            if cell and not mark and not {"open ,", "open ."} <= found.firsts.keys():
                customary = customary_mark(cell.text, table.separator)
                mark = customary if before.decimal in (None, customary) else None
            if cell and not mark and "." in cell.text and table.separator in (",", ""):
                mark = "."  # only files with other separators write 1.234 for a thousand
            mark = table.decimal if found.native and not found.cells else mark or before.decimal
            if cell and not mark and ("," in cell.text or table.separator == ";"):
                raise ambiguous_number(use.name, cell)
            reading = replace(reading, decimal=mark, unit=unit)
            if not options.decimal and (found.first(",", "open ,") or (cell and mark == ",")):
                notes.append(f"Numbers in {name} were read with {_COMMAS[mark == ',']}.")
            elif cell and not mark:
                notes.append(f"Numbers in {name} were read with a decimal point.")
            if unit and not known:
                notes.append(f"In {name}, 5% counts as 0.05." if unit == "%" else f"Numbers in {name} are in {unit}.")
        elif reading.kind == "date":
            order = options.dates or found.first(*ORDERS) or (next(iter(orders)) if len(orders) == 1 else before.dates)
            reading = replace(reading, dates=_order(name, found, order))
            if not options.dates and found.first("open date", *ORDERS):
                notes.append(f"Dates in {name} were read {reading.dates}.")
        if table.typed and found.cells and use.role in ("number", "either") and not known:
            if reading.kind != "category":
                notes.append(f"{name} holds text, read as {reading.kind}s. Write C({use.name}) for categories.")
            elif all(map(str.isdigit, found.cells)):
                notes.append(f"{name} holds numbers stored as text, which were read as categories.")
        absent = reading.spellings - {"", *["na", "nan"] * (reading.kind != "category")}
        if absent and (spelt := sorted({cell for cell in map(str.strip, found.cells) if cell.lower() in absent})):
            level = " For a level, pass --missing '' (in Python, rb.File(path, missing=[]))."
            notes.append(f"In {name}, {listing(map(quote, spelt))} counted as missing.{level * (spelt == ['NA'])}")
        readings[use] = reading
    return readings, notes


def _order(name: str, found: Evidence, order: str | None) -> str | None:
    """The order of day and month. Dates that can be read in two ways are refused."""
    cell = found.firsts.get("open date")
    if cell and not order and cell.text.count(".") < 2:  # dates with dots put the day first everywhere
        raise RegbandError(
            f"In column {name}, {quote(cell.text)} ({cell.row}) could have the day or the month first, and no other "
            "date settles it. Pass --dates day-first or --dates month-first (in Python, rb.File(path, dates=...)), "
            "or write dates as 2025-04-03."
        )
    cells = "\n".join(found.cells)
    months = re.findall(r"(?m)^[a-zA-Z]{3,9}[- ]\d\d$", cells)
    if 2 * sum(a[:3] == b[:3] for a, b in pairwise(months)) >= len(months) > 1 and max(m[-2:] for m in months) < "32":
        raise RegbandError(f"In column {name}, {quote(months[0])} could be a month or a day. Write the years in full.")
    if {"68", "69"} <= {*re.findall(r"(?m)[-/. ](6[89])(?:$| \d+:)", cells)}:
        raise RegbandError(f"In column {name}, the years 68 and 69 would be 2068 and 1969. Write the years in full.")
    return order or (ORDERS[0] if cell else None)


def ambiguous_number(name: str, cell: Cell) -> RegbandError:
    return RegbandError(
        f"In column {quote(name)}, {quote(cell.text)} ({cell.row}) could hold a decimal mark or a thousands "
        "separator. Name the decimal mark with --decimal . or --decimal , (in Python, rb.File(path, decimal=...))."
    )
