"""Decide from all of a column's text what it holds: numbers, dates or categories, and in which spelling."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import polars as pl

from regband.data.batch import Place, Table, Use
from regband.data.dates import DATE_SHAPE, ORDERS, parse_dates
from regband.data.labels import Labels
from regband.data.numbers import MEASURE, MONEY, parse_numbers
from regband.errors import RegbandError, listing, quote

_ERRORS = ("#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!", "#nv", "#wert!")
_NO_VALUE = ("", "na", "n/a", "nan", "null", "<na>", "\\n", *_ERRORS)
_NO_NUMBER = (*_NO_VALUE, "none", "nil", "missing", "nat", "n.a.", "-", "--", "\u2013", "\u2014", ".", "..")
_DOUBTFUL = rf"(?i)^(?:[\W\d]|inf|[a-z]{{1,3}}[^\w-]+\d|{DATE_SHAPE})"  # it may be a number, an amount or a date
_FEW = 20  # text with no more distinct values than this can be a code, such as "1", "2" or "10mg"


@dataclass(frozen=True)
class Reading:
    """How a column's text is read. It is frozen at the fit, and new rows start from it."""

    kind: Literal["number", "date", "category"] = "number"
    decimal: str | None = None  # None where nothing has settled it
    dates: str | None = None
    missing: tuple[str, ...] = ()  # the user's own spellings of a missing value
    typed: bool = True  # false for a file's cells, whose spaces and spellings of missing values mean nothing
    zone: str | None = None  # of a column of times, whose calendar and clock are that zone's

    @property
    def spellings(self) -> frozenset[str]:
        """Of a missing value, in lower case. A frame's text is taken as it is."""
        usual = _NO_NUMBER if self.kind != "category" else () if self.typed else _NO_VALUE
        return frozenset([*usual, *map(str.lower, self.missing)])

    def present(self, cells: pl.Series) -> pl.Series:
        """The cells stripped, and null where they spell a missing value."""
        text = pl.first().str.strip_chars()
        return (
            cells.to_frame()
            .select(pl.when(~text.str.to_lowercase().is_in(list(self.spellings))).then(text))
            .to_series()
        )


class Cell(NamedTuple):
    text: str
    row: str


@dataclass(frozen=True)
class Evidence:
    """How many distinct cells each way of reading can account for. It adds up over batches."""

    counts: Mapping[str, int]
    ambiguous: Mapping[str, Cell]  # a cell that two spellings read differently, under "number" or "date"
    absent: frozenset[str] = frozenset()  # the spellings of missing values that occur

    def __add__(self, other: "Evidence") -> "Evidence":
        counts = {key: self[key] + other[key] for key in {*self.counts, *other.counts}}
        return Evidence(counts, {**other.ambiguous, **self.ambiguous}, self.absent | other.absent)

    def __getitem__(self, key: str) -> int:
        return self.counts.get(key, 0)

    def winner(self, first: str, second: str) -> str | None:
        return None if self[first] == self[second] else max(first, second, key=self.__getitem__)


def examine(column: object, place: Place, missing: tuple[str, ...]) -> Evidence:
    """Count what the cells of one batch could be."""
    if isinstance(column, Labels):
        if column.ordered:
            return Evidence({"is category": 1}, {})
        if len(column.labels) <= len(column.codes) and (words := _words(column.labels, missing)) is not None:
            return words
        column = column.text()
    if not isinstance(column, pl.Series) or column.dtype != pl.String:
        return Evidence({_native_kind(column): 1}, {})
    plain = column.cast(pl.Float64, strict=False)
    if not missing and plain.null_count() == column.null_count() and not plain.is_nan().any():
        certain = (plain != plain.round(0)).any() and not column.str.contains(r"^[-+]?\d{1,3}(\.\d{3})?$").all()
        if certain:  # the clean case costs one cast
            return Evidence({"cells": len(column), ".": len(column), "fractions": 1}, {})
    spelt = column.unique(maintain_order=True).drop_nulls()
    cells = Reading(missing=missing).present(spelt)
    absent = frozenset(spelt.filter(cells.is_null()).str.strip_chars()) - {""}
    spelt, cells = spelt.filter(cells.is_not_null()), cells.drop_nulls()
    counts, ambiguous = {"cells": len(cells), "rows": column.count()}, {}
    if cells.str.contains(r"\d").any():
        for kind, parse, spellings in (("number", parse_numbers, ".,"), ("date", parse_dates, ORDERS)):
            one, other = (parse(cells, spelling) for spelling in spellings)
            counts |= {spellings[0]: one.count(), spellings[1]: other.count()}
            if len(differ := (one != other).arg_true()):
                row = column.index_of(spelt[differ[0]])
                ambiguous[kind] = Cell(cells[differ[0]], place.name(row or 0))
            if max(one.count(), other.count()) == len(cells):
                break
        for key, pattern in (("money", MONEY), ("measures", MEASURE), ("fractions", r"\d[.,]\d")):
            counts[key] = int(cells.str.contains(pattern).sum())
    return Evidence(counts, ambiguous, absent)


def _words(labels: Sequence[str], missing: tuple[str, ...]) -> Evidence | None:
    """The evidence of labels that are all plainly words or missing, which spares trying to read them."""
    spellings, text = Reading(missing=missing).spellings, list(map(str.strip, labels))
    absent = {label for label in text if label.lower() in spellings}
    cells = [label for label in text if label not in absent] if absent else text
    doubtful = (
        pl.Series(cells).str.contains(_DOUBTFUL).any()
        if len(cells) > 200
        else any(map(re.compile(_DOUBTFUL).match, cells))
    )
    return None if doubtful else Evidence({"cells": len(cells)}, {}, frozenset(absent - {""}))


def _native_kind(column: object) -> str:
    if not isinstance(column, pl.Series):
        return "is number"
    if column.dtype == pl.Null:
        return "is empty"
    if column.dtype in (pl.Date, pl.Datetime):
        return "is date"
    return "is category" if column.dtype in (pl.Boolean, pl.Enum, pl.Categorical) else "is number"


def kind_of(use: Use, found: Evidence, typed: bool) -> Literal["number", "date", "category"]:
    if use.role == "label" or (found["is category"] and use.role == "either"):
        return "category"
    numbers, dates = max(found["."], found[","]), max(found[order] for order in ORDERS)
    if found["is date"] or (dates > numbers and 2 * dates >= found["cells"]):
        return "date"
    if use.role == "number" or found["is number"] or not found["cells"]:
        return "number"
    coded = not found["fractions"] and found["cells"] <= _FEW
    if typed and coded and numbers == found["cells"] and 2 * numbers <= found["rows"]:
        return "category"  # the user stored a few repeated whole numbers as text
    quantities = numbers + found["money"] + (0 if coded else found["measures"])
    return "number" if 2 * quantities > found["cells"] else "category"


def decide(
    evidence: Mapping[Use, Evidence], table: Table, options: Reading, known: Mapping[Use, Reading]
) -> tuple[dict[Use, Reading], list[str]]:
    """Settle each column's reading: by the options, its own cells, the other columns, then the fitted data."""
    kinds = {u: known[u].kind if u in known else kind_of(u, found, table.typed) for u, found in evidence.items()}
    marks = {found.winner(".", ",") for use, found in evidence.items() if kinds[use] == "number"} - {None}
    orders = {found.winner(*ORDERS) for use, found in evidence.items() if kinds[use] == "date"} - {None}
    readings, notes = {}, list[str]()
    for use, found in evidence.items():
        before = known.get(use, options)
        reading = Reading(kinds[use], missing=options.missing or before.missing, typed=table.typed)
        if reading.kind == "number":
            cell = found.ambiguous.get("number")
            mark = options.decimal or found.winner(".", ",") or (next(iter(marks)) if len(marks) == 1 else None)
            if cell and not mark and "." in cell.text and table.separator in (",", ""):
                mark = "."  # only files with other separators write 1.234 for a thousand
            mark = mark or before.decimal
            if cell and not mark and ("," in cell.text or table.separator == ";"):
                raise ambiguous_number(use.name, cell)
            reading = replace(reading, decimal=mark)
        elif reading.kind == "date":
            cell = found.ambiguous.get("date")
            order = options.dates or found.winner(*ORDERS) or (next(iter(orders)) if len(orders) == 1 else before.dates)
            if cell and not order and cell.text.count(".") < 2:  # dates with dots put the day first everywhere
                raise RegbandError(
                    f"In column {quote(use.name)}, {quote(cell.text)} ({cell.row}) could have the day or the month "
                    "first, and no other date settles it. Pass --dates day-first or --dates month-first "
                    "(in Python, rb.File(path, dates=...)), or write dates as 2025-04-03."
                )
            reading = replace(reading, dates=order or (ORDERS[0] if cell else None))
        readings[use] = reading
        notes += _guesses(use, found, reading, options, use in known)
    return readings, list(dict.fromkeys(notes))


def ambiguous_number(name: str, cell: Cell) -> RegbandError:
    return RegbandError(
        f"In column {quote(name)}, {quote(cell.text)} ({cell.row}) could hold a decimal mark or a thousands "
        "separator, and no other cell settles it. Name the decimal mark with --decimal . or --decimal , "
        "(in Python, rb.File(path, decimal=...))."
    )


def _guesses(use: Use, found: Evidence, reading: Reading, options: Reading, known: bool) -> list[str]:
    name, notes = quote(use.name), []
    if reading.kind == "number" and not options.decimal:
        cell = found.ambiguous.get("number")
        if reading.decimal == "," and (cell or found.winner(".", ",")):
            notes.append(f"Numbers in {name} were read with a decimal comma.")
        elif cell and "," in cell.text:
            notes.append(f"Commas in {name} were read as thousands separators.")
    if reading.kind == "date" and not options.dates and ("date" in found.ambiguous or found.winner(*ORDERS)):
        notes.append(f"Dates in {name} were read {reading.dates}.")
    if reading.typed and found["cells"] and use.role != "label" and not known:
        if reading.kind != "category":
            notes.append(f"{name} holds text, which was read as {reading.kind}s. Write C({use.name}) for categories.")
        elif found["."] == found["cells"]:
            notes.append(f"{name} holds numbers stored as text, which were read as categories.")
    if absent := sorted(text for text in found.absent if text.lower() in reading.spellings):
        notes.append(f"In {name}, {listing(map(quote, absent))} counted as missing.")
    return notes
