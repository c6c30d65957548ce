"""Find the table in a text file or a sheet: its header, and the rows under it that are not data."""

import csv
import re
import unicodedata
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np
import polars as pl

from regband.arrays import Array
from regband.data.batch import Place, Raw
from regband.data.chunks import COMMENT
from regband.data.labels import as_number
from regband.data.reading import Reading
from regband.data.totals import ENDING, find_totals, towering
from regband.errors import RegbandError, counted, listing, quote, suggest

HEAD_ROWS = 200  # the header is among this many first rows
SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}


def fold(name: str) -> str:
    """A name without the differences that people do not see or mean."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def locate(names: Collection[str], columns: Sequence[str], where: str, exact: bool = False) -> dict[str, int]:
    """The position of each name among the columns: as written, or else whatever its case and spaces."""
    places: dict[str, list[int]] = {}
    for position, column in enumerate(columns):
        places.setdefault(column, []).append(position)
    found = {}
    for name in names:
        matches = places.get(name) or [i for i, each in enumerate(columns) if not exact and fold(each) == fold(name)]
        if len(matches) > 1:
            raise RegbandError(f"{len(matches)} columns of {where} are named {quote(name)}. Rename all but one.")
        if not matches:
            hint = suggest(name, list(filter(None, columns)))
            if not exact and 2 * sum(as_number(column) is not None for column in columns) > len(columns):
                hint = "It seems to have no header. Add a first row that names the columns."
            raise RegbandError(f"There is no column {quote(name)} in {where}. {hint}")
        found[name] = matches[0]
    return found


@dataclass(frozen=True)
class Header:
    start: int
    end: int  # a wrapped heading takes several lines
    columns: list[str]
    below: list[list[str]]  # the next few rows
    names: Collection[str]  # of the formula, folded
    separator: str = ""

    def holds(self, column: str) -> bool:
        return not self.names or fold(column) in self.names

    def score(self) -> tuple[int, bool, int]:
        """The formula's names in it, whether the rows below are as wide, and its headings."""
        even = all(len(row) - len(self.columns) in (0, 1) for row in self.below[:3])
        if self.separator == " " and not even:  # a title can mention every name
            return 0, False, 0
        headings = sum(any(map(str.isalpha, cell or "x" * (not i))) for i, cell in enumerate(self.columns))
        prose = self.separator == " " and any(mark in cell for cell in self.columns for mark in ",;|")
        return len({*self.names} & {*map(fold, self.columns)}), even and not prose, headings

    def notes(self, origin: str) -> tuple[str, ...]:
        above = f"The header of {origin} was found in row {self.start + 1}; what is above it was skipped."
        return (above,) * (self.start > 0)


def best_header(candidates: Iterable[Sequence[Header]]) -> Header:
    """Of each row's ways to be a header, the first that scores highest."""
    found = []
    for ways in candidates:
        found.append(best := max(ways, key=Header.score))
        if len(best.columns) > 1 and best.score()[:2] == (len(best.names) or -1, True) and len(best.names) > 1:
            break
    return max(found, key=Header.score)


def find_header(lines: Sequence[str], names: Collection[str], separators: Iterable[str]) -> Header:
    folded = set(map(fold, names))

    def split(start: int, first: str, separator: str) -> Header:
        some = (line.strip() + "\n" if separator == " " else line for line in [first, *lines[start + 1 : start + 20]])
        rows = csv.reader(
            (line[:100_000] if i else line for i, line in enumerate(some)), delimiter=separator, skipinitialspace=True
        )
        try:
            columns, end = [" ".join(cell.split("\n")).strip() for cell in next(rows)], start + rows.line_num
            below = list(islice((row for row in rows if "".join(row).strip() and row[0][:2] not in ("#", "# ")), 8))
        except csv.Error:  # a cell past the module's limit
            columns, end, below = [], start + 1, []
        return Header(start, end, columns or [""], below, folded, separator)

    # NumPy's savetxt writes the header as a comment.
    return best_header(
        [split(i, first, mark) for first in dict.fromkeys([re.sub("^# ?", "", line), line]) for mark in separators]
        for i, line in enumerate(lines)
    )


def blank(grid: pl.DataFrame) -> pl.Series:
    if any(column.dtype == pl.Float64 and not column.has_nulls() for column in grid):
        return pl.Series(np.zeros(len(grid), bool))
    cells = grid.with_columns(pl.col(pl.String).str.strip_chars().replace(["", COMMENT], None))
    return cells.select(pl.all_horizontal(pl.all().is_null())).to_series()


def has_units(top: pl.DataFrame, used: Sequence[str]) -> bool:
    """The first row has no number and no cell that recurs, and has a word where the second has a number."""
    if len(top) < 2 or any(re.match(r"\s*[-+]?[\d.,]*\d", cell or "") for cell in top.row(0)) or not used:
        return False
    first, second = (pl.Series(top[used].row(i), dtype=pl.String) for i in (0, 1))
    words = Reading().present(first)
    recurs = any(word is not None and word in top[name][1:] for name, word in zip(used, words))
    return not recurs and (words.is_not_null() & second.str.contains(r"^\W*[\d., ]*\d\W*$")).any()


@dataclass(frozen=True)
class Layout:
    """The rows under a header. A grid names its columns by position, and `rest` holds a cell too many or too few."""

    origin: str
    columns: Sequence[str]
    first: int  # the number of the first row, as a spreadsheet shows it
    footer: int | None
    units: bool = False
    decimal: str | None = None
    totals: dict[tuple[str, ...], Array] = field(
        default_factory=dict
    )  # by the columns used, so later passes need not look

    def rows(
        self,
        grids: Iterable[tuple[pl.DataFrame, bool]],
        whole: Callable[[], Iterable[pl.DataFrame]],
        used: Mapping[str, str],
        new: bool,
    ) -> Iterator[Raw]:
        """The data in the grids, each given with whether it may hold a total. `whole` reads all again, as text."""
        positions, left_out = tuple(dict.fromkeys(used.values())), dict[str, list[Array]]()
        footer = deque[int](maxlen=self.footer)
        for _, rows, _ in self._filled(whole() if self.footer else (), 2**62, {}):
            footer.extend(rows[-(self.footer or 0) :])
        end = footer[0] if footer else 2**62

        def totals() -> Array:
            if positions not in self.totals:
                chunks = ((grid, rows) for grid, rows, _ in self._filled(whole(), end, {}))
                self.totals[positions] = find_totals(chunks, positions, self.decimal, self.origin, self.footer or 0)
            return self.totals[positions]

        watched = not new and self.footer != 0 and bool(used)
        held, ending, doubts = None, pl.DataFrame(), deque[bool]()
        for grid, rows, every in self._filled((doubts.append(doubt) or grid for grid, doubt in grids), end, left_out):
            if doubts.pop() and watched and (is_total := np.isin(rows, totals())).any():
                left_out.setdefault("as totals of other rows", []).append(rows[is_total])
                grid, rows = grid.filter(~is_total), rows[~is_total]
            if len(rows) or held is None:
                yield from [held] if held and len(held.place) else []
                place = Place(every if len(every) == len(rows) else rows, self.origin)
                held = Raw({name: grid[position] for name, position in used.items()}, place)
                ending = pl.concat([ending, grid.tail(ENDING)[list(positions)].cast(pl.String)], how="diagonal")[
                    -ENDING:
                ]
        if watched and len(ending) and towering(ending, self.decimal).any():
            totals()
        held = held or Raw(dict.fromkeys(used, pl.Series(dtype=pl.String)), Place(range(0), self.origin))
        yield replace(
            held, notes=tuple(self._note(reason, np.concatenate(rows)) for reason, rows in sorted(left_out.items()))
        )

    def _filled(
        self, grids: Iterable[pl.DataFrame], end: int, left_out: dict[str, list[Array]]
    ) -> Iterator[tuple[pl.DataFrame, Array, range]]:
        """Each grid without blank rows, comments, units and the footer; the numbers of its rows; those of all."""
        start, units = self.first, self.units
        for grid in grids:
            every, start = range(start, start + len(grid)), start + len(grid)
            rows, nothing = np.arange(every.start, every.stop), np.zeros(len(grid), bool)
            rest = grid["rest"].str.strip_chars().fill_null("") if "rest" in grid.columns else None
            comment = nothing if rest is None else (rest == COMMENT).to_numpy()
            # In a single column, an empty line is the only way to write a missing value.
            empty = comment if rest is None or len(self.columns) == 1 else blank(grid).to_numpy()
            reasons = {"as comments": comment, "as blank": empty & ~comment, "as the footer": (rows >= end) & ~empty}
            if units and not empty.all():
                reasons["as units or headings"], units = rows == rows[~empty][0], False
            keep = ~np.logical_or.reduce(list(reasons.values()))
            for reason in (reason for reason, some in reasons.items() if some.any()):
                left_out.setdefault(reason, []).append(rows[reasons[reason]])
            if (
                rest is not None
                and (not self.footer or end < 2**62)
                and (ragged := (rest != "").to_numpy() & keep).any()
            ):
                raise RegbandError(
                    f"The cells in row {rows[ragged][0]} of {self.origin} do not match the {len(self.columns)} of the "
                    "header. Put quotation marks around a cell that holds the separator or nothing, or name the "
                    "separator with --separator. If the row is a remark at the end, leave it out with --footer."
                )
            yield (grid, rows, every) if keep.all() else (grid.filter(keep), rows[keep], every)

    def _note(self, reason: str, rows: Array) -> str:
        return f"Left out {counted(len(rows), 'row')} of {self.origin} {reason}: row {listing(rows, 4)}."
