"""Find the table in a text file or a sheet: its header, and the rows under it that are not data."""

import csv
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import field
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import polars as pl

from regband.arrays import Array
from regband.data.batch import Place, Raw
from regband.data.labels import as_number
from regband.data.reading import Reading
from regband.data.totals import ENDING, as_numbers, find_totals, towering
from regband.errors import RegbandError, counted, listing, quote, suggest
from regband.frozen import frozen

COMMENT = "\x01"  # stands for a comment, in the cell after the last column
HEAD_ROWS = 200  # the header is among this many first rows
Judged = tuple[pl.DataFrame, bool]  # a grid, and whether some row of it may not be data
Whole = Callable[[], Iterable[pl.DataFrame]]  # reads every cell again, as text


def fold(name: str) -> str:
    """A name without the differences that people do not see or mean."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def locate(names: Collection[str], columns: Sequence[str], where: str, exact: bool = False) -> dict[str, int]:
    """The position of each name among the columns: as written, or else whatever its case and spaces."""
    places, found = dict(zip(columns, range(len(columns)))), {}
    for name in names:
        if name in places and (len(places) == len(columns) or columns.count(name) == 1):
            found[name] = places[name]
            continue
        same: Callable[[str], str] = str if exact or name in places else fold
        matches = [i for i, each in enumerate(columns) if same(each) == same(name)]
        if len(matches) > 1:
            raise RegbandError(f"{len(matches)} columns of {where} are named {quote(name)}. Rename all but one.")
        if not matches:
            hint = suggest(name, list(filter(None, columns)))
            if not exact and 2 * sum(as_number(column) is not None for column in columns) > len(columns):
                hint = "It seems to have no header. Add a first row that names the columns."
            raise RegbandError(f"There is no column {quote(name)} in {where}. {hint}")
        found[name] = matches[0]
    return found


class Header(NamedTuple):
    start: int
    end: int  # a wrapped heading takes several lines
    columns: list[str]
    below: Sequence[list[str]] = ()  # the next few rows
    separator: str = ""

    def score(self, names: Collection[str]) -> tuple[int, bool, int]:
        """How many of the names it holds, whether it is shaped like a header, and how many of its cells are filled."""
        width, filled = len(self.columns), sum(map(bool, self.columns))
        even = all(len(row) - width in (0, 1) for row in self.below[:3])
        found = len({*map(fold, names)} & {*map(fold, self.columns)})
        if self.separator == " " and not (even and (found or not re.search("[,;|\t]", "".join(self.columns)))):
            return 0, False, 0  # a title can mention every name
        return found, even and width > 1 and 2 * filled > width, filled

    def notes(self, origin: str) -> tuple[str, ...]:
        above = f"The header of {origin} was found in row {self.start + 1}; what is above it was skipped."
        return (above,) * (self.start > 0)


def best_header(rows: Iterable[Iterable[Header]], names: Collection[str]) -> Header:
    """Each row comes in all the ways to split it. The first of the best wins."""
    scored = []
    for ways in rows:
        (found, shaped, filled), header = max(((each.score(names), each) for each in ways), key=lambda way: way[0])
        scored.append(((found, shaped, filled > 0), header))
        if shaped and found == len(names):
            break
    return max(scored, key=lambda way: way[0])[1]


def splits(lines: Sequence[str], start: int, separators: Iterable[str]) -> Iterator[Header]:
    """The ways to read a line as a header. NumPy's savetxt writes it as a comment."""
    for first in dict.fromkeys([re.sub("^# ?", "", lines[start]), lines[start]]):
        for mark in separators:
            some = (line.strip() if mark == " " else line for line in [first, *lines[start + 1 : start + 20]])
            rows = csv.reader(some, delimiter=mark, skipinitialspace=True)
            columns, end, below = [], start + 1, []
            with suppress(csv.Error):  # a cell past the module's limit, such as a long line under the wrong separator
                columns, end = [cell.replace("\n", " ").strip() for cell in next(rows)], start + rows.line_num
                below = list(islice((row for row in rows if any(row) and row[0][:2] not in ("#", "# ")), 8))
            yield Header(start, end, columns or [""], below, mark)


def blank(grid: pl.DataFrame) -> Array:
    rows = np.ones(len(grid), bool)
    for column in sorted(grid, key=lambda column: column.dtype == pl.String):  # numbers are quicker to look at
        cells = column.str.strip_chars().replace(["", COMMENT], None) if column.dtype == pl.String else column
        if not (rows := rows & (cells.has_nulls() and cells.is_null().to_numpy())).any():
            break
    return rows


def units_row(grid: pl.DataFrame) -> int:
    """Just past a first row with no number, no word that recurs, and a word above a number. Otherwise 0."""
    filled = ((i, row) for i, row in enumerate(grid.iter_rows(), 1) if "".join(filter(None, row)).strip(" " + COMMENT))
    (end, first), (_, second) = islice(chain(filled, [(0, ())] * 2), 2)
    if any(re.match(r"\s*[-+]?[\d.,]*\d", cell or "") for cell in first):
        return 0
    words = [(i, cell) for i, cell in enumerate(first) if (cell or "").strip().lower() not in Reading().spellings]
    above_number = second and any(re.fullmatch(r"\W*[\d., ]*\d\W*", second[i] or "") for i, _ in words)
    return end if above_number and not any(word in grid[end:, i] for i, word in words) else 0


@frozen
class Layout:
    """The rows under a header. A grid names its columns by position, and `rest` shows a cell too many or too few."""

    origin: str
    columns: Sequence[str]
    first: int  # the number of the first row, as a spreadsheet shows it
    footer: int | None
    units: bool = False
    decimal: str | None = None
    surveys: dict[tuple[str, ...], dict[str, Array]] = field(default_factory=dict)  # so later passes need none

    def rows(
        self, grids: Iterable[Judged], whole: Whole, used: Mapping[str, str], summed: Sequence[str]
    ) -> Iterator[Raw]:
        """The data in the grids. A doubt about any is settled from the whole table, so their size does not matter."""
        summed = tuple(map(str, {*locate(summed, self.columns, self.origin).values()})) if self.footer != 0 else ()
        start, ending, left_out, notes = self.first, [], dict[str, Array](), list[str]()
        for grid, doubtful in grids:
            place, start = Place(range(start, start + len(grid)), self.origin), start + len(grid)
            if not left_out and (doubtful or self.footer or self.units):
                left_out = self.surveys[summed] = self.surveys.get(summed) or self._survey(whole, summed)
                notes = [_note(reason, rows, self.origin) for reason, rows in left_out.items() if len(rows)]
            if left_out and not (keep := _others(place.positions(), left_out)).all():
                grid, place = grid.filter(keep), place[np.flatnonzero(keep)]
            columns = {name: grid[position] for name, position in used.items()}
            if summed and not left_out:
                ending.append(as_numbers([column[-ENDING:] for column in columns.values()], self.decimal))
            if len(place) or notes:
                yield Raw(columns, place, tuple(notes))
                notes = []
        if ending and not left_out and towering(np.concatenate(ending[-ENDING:], axis=-1)).any():
            self.surveys[summed] = self.surveys.get(summed) or self._survey(whole, summed)  # for its refusal

    def _numbered(self, whole: Whole, left_out: Mapping[str, Array]) -> Iterator[tuple[pl.DataFrame, Array]]:
        start = self.first
        for grid in whole():
            rows, start = np.arange(start, start + len(grid)), start + len(grid)
            if (keep := _others(rows, left_out)).any():
                yield grid.filter(keep), rows[keep]

    def _survey(self, whole: Whole, summed: Sequence[str]) -> dict[str, Array]:
        """The rows that are not data, by the reason."""
        found, footer = [], self.footer or 0
        for grid, rows in self._numbered(whole, {}):
            rest = grid["rest"].str.strip_chars().fill_null("")
            comment = (rest == COMMENT).to_numpy()
            empty = comment if len(self.columns) == 1 else blank(grid)  # a lone column's gaps are missing values
            kinds = comment, empty & ~comment, (rest != "").to_numpy() & ~comment
            found.append([*(rows[kind] for kind in kinds), rows[~empty][: self.units], rows[~empty][::-1][:footer]])
        comments, empties, ragged, firsts, lasts = (np.sort(np.concatenate(rows)) for rows in zip(*found))
        left_out = {"comments": comments, "blank": empties, "units": firsts[:1], "the footer": lasts[-footer:]}
        if len(ragged := ragged[_others(ragged, left_out)]):
            raise RegbandError(
                f"The cells in row {ragged[0]} of {self.origin} do not match the {len(self.columns)} of the header. "
                "Put quotation marks around a cell that holds the separator, or name the separator with --separator. "
                "If the row is a remark at the end, leave it out with --footer."
            )
        totals = find_totals(
            self._numbered(whole, left_out) if summed else (), summed, self.decimal, self.origin, footer
        )
        return left_out | {"totals of other rows": totals}


def _note(reason: str, rows: Array, origin: str) -> str:
    return f"Left out {counted(len(rows), 'row')} of {origin} as {reason}: row {listing(rows, 4)}."


def _others(rows: Array, left_out: Mapping[str, Array]) -> Array:
    return ~np.isin(rows, np.concatenate([rows[:0], *left_out.values()]))
