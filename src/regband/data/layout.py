"""Find the table in a sheet of text: its header, and the rows in it that are not data."""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence

import numpy as np
import polars as pl

from regband.arrays import Array
from regband.data.batch import Place, Raw
from regband.data.numbers import parse_numbers
from regband.data.reading import Reading
from regband.errors import RegbandError, listing, quote, suggest

HEAD_LINES = 200  # the header is among this many first lines
_SUM = r"(?:(?:grand |sub-?)?totals?|sum|summe|gesamt|totale|totaal)"
_HINTS = (b"tota", b"sum", b"gesamt", b"average", b"mean", b"avg", b"```", b"# ")
_TOTAL = rf"(?i)^{_SUM}\W*$"
_SUMMARY = rf"(?i)^(?:{_SUM}\b.*|.*\b{_SUM}|average|mean|avg)\W*$"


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
        matches = places.get(name) or [
            i for i, column in enumerate(columns) if not exact and fold(column) == fold(name)
        ]
        if len(matches) > 1:
            raise RegbandError(f"{len(matches)} columns of {where} are named {quote(name)}. Rename all but one.")
        if not matches:
            raise RegbandError(
                f"There is no column {quote(name)} in {where}. {suggest(name, list(filter(None, columns)))}"
            )
        found[name] = matches[0]
    return found


def find_header(lines: Sequence[str], names: Collection[str]) -> tuple[int, int]:
    """The line that holds the most of the formula's names as whole cells, and how many it holds."""
    edge = r"""(?:^|$|[,;\t|"]| {2})"""
    patterns = [re.escape(fold(name)).replace(r"\ ", r"\s+") for name in list(names)[:50]]

    def score(line: str) -> tuple[int, int, int]:
        text = unicodedata.normalize("NFKC", line).casefold()
        words = [pattern for pattern in patterns if re.search(rf"(?<!\w){pattern}(?!\w)", text)]
        cells = sum(bool(re.search(rf"{edge}\s*{pattern}\s*{edge}", text)) for pattern in words)
        return len(words), cells, -len(text.split()) if words else min(len(re.findall(r"[^,;\t|\s][^,;\t|]*", text)), 2)

    best = 0, (-1, 0, 0)
    for number, line in enumerate(lines):
        if (found := score(line)) > best[1]:
            best = number, found
        if patterns and found[1] == len(patterns):
            break
    return best[0], best[1][0]


def above_header(header: int, origin: str) -> tuple[str, ...]:
    return (f"The header of {origin} was found in row {header + 1}; what is above it was skipped.",) * (header > 0)


def may_hold_remarks(chunk: bytes, last: bool) -> bool:
    """Whether text may hold a total or a comment. Before the end of a file, only the word "total" is looked for."""
    if last:
        return any(map(chunk.lower().__contains__, _HINTS))
    words = [word for word in (b"otal", b"OTAL") if word[-1:] in chunk]  # one letter is found at once
    return bool(words) and any(pl.Series([chunk]).bin.contains(word).item() for word in words)  # faster than `in`


def is_tidy(frame: pl.DataFrame, last: bool, first: bool) -> bool:
    """Whether typed columns can be used as they are: no row is blank, the first has a number, the last is no sum."""
    if sum(not column.has_nulls() for column in frame) <= 1:  # a line of spaces leaves them in its first cell
        cells = frame.with_columns(pl.col(pl.String).str.strip_chars().replace("", None))
        if cells.select(pl.all_horizontal(pl.all().is_null()).any()).item():
            return False
    if not (first or last):
        return True
    numbers = [column for column in frame if column.dtype == pl.Float64]
    if not len(frame) or all(column[0] is None for column in numbers):
        return False
    return not (last and _ends_with_sums(np.array([column.to_numpy() for column in numbers])))


def _ends_with_sums(values: Array) -> bool:
    """Two columns end with their sum, or all that have a last value do. A small sum can match by chance."""
    above, last = np.where(np.isfinite(values[:, :-1]), values[:, :-1], 0), values[:, -1]
    sums = _close(last, above.sum(axis=1)) & (np.abs(last) > 2.5 * np.abs(above).max(axis=1, initial=0))
    return bool(sums.sum() > 1 or (sums.any() and (sums == np.isfinite(last)).all()))


def tidy(grid: pl.DataFrame, place: Place, used: Mapping[str, int], first: bool, last: bool, footer: int | None) -> Raw:
    """Keep the used columns of the rows that are data. `grid` holds every column as text."""
    grid = grid.select(pl.all().str.strip_chars().replace("", None))
    filled = grid.select(pl.sum_horizontal(pl.all().is_not_null())).to_series().to_numpy()
    remark = grid.to_series().str.contains(r"^(?:```|# )").fill_null(False).to_numpy()
    keep = (filled > 0) & ~remark
    if grid.width == 1 and keep.any():  # here an empty line is the only way to write a missing value
        keep[: np.flatnonzero(keep)[-1]] |= filled[: np.flatnonzero(keep)[-1]] == 0
    rows, notes = np.flatnonzero(keep), []
    if remark.any():
        notes.append(f"Left out as a comment: {listing(map(place.name, np.flatnonzero(remark)), 3)}.")
    if last and footer:
        rows = rows[:-footer]
    columns = [grid.to_series(position) for position in used.values()]
    if first and len(rows) > 1 and _is_units(grid[rows[:2]]):
        notes.append(f"Left out as a row of units or headings: {place.name(rows[0])}.")
        rows = rows[1:]
    if footer is None and len(rows) > 2:
        totals = _totals(grid[rows], [column[rows] for column in columns], place[rows], last)
        if len(totals):
            notes.append(f"Left out as a total of other rows: {listing(map(place.name, rows[totals]), 3)}.")
            rows = np.delete(rows, totals)
    if len(rows) == len(grid):
        return Raw(dict(zip(used, columns)), place)
    return Raw({name: column[rows] for name, column in zip(used, columns)}, place[rows], tuple(notes))


def _is_units(top: pl.DataFrame) -> bool:
    """The first row has no number at all, and has a word where the second has a number."""
    first, second = (pl.Series(row, dtype=pl.String) for row in top.rows())
    if first.str.contains(r"^[-+]?[\d.,]*\d").any():
        return False
    return (Reading().present(first).is_not_null() & second.str.contains(r"^[-+]?[\d., ]*\d$")).any()


def _totals(grid: pl.DataFrame, used: list[pl.Series], place: Place, last: bool) -> Array:
    """Rows that are labelled as a total or a mean and that are one. A doubtful last row is refused."""
    numbers = [_as_numbers(column) for column in _numeric(used)]
    values = np.array([column.to_numpy() for column in numbers]).reshape(len(numbers), len(grid))
    marks = grid.select(
        pl.coalesce(pl.when(pl.nth(i).str.contains(_SUMMARY)).then(pl.nth(i)) for i in range(grid.width))
    )
    labels = marks.to_series()
    marked = labels.is_not_null().to_numpy()
    plain = np.where(marked | ~np.isfinite(values), 0, values)
    running, count = np.cumsum(plain, axis=1), np.cumsum(~marked)
    rows = np.flatnonzero(marked)
    before = np.r_[0, rows[:-1]][: len(rows)]
    since = running[:, rows] - np.where(np.arange(len(rows)) > 0, running[:, before], 0)
    at_end = count[rows] == count[-1]
    own, whole = values[:, rows], running[:, -1:]
    subtotal = _close(own, since)
    alone = np.diff(count[rows], prepend=0) < 2  # a row can equal its neighbour in one column by chance
    confirmed = (
        np.where(alone, (subtotal | np.isnan(own)).all(axis=0), True) & subtotal.any(axis=0)
        | _close(own, whole).any(axis=0)
        | _close(own, whole / max(count[-1], 1)).any(axis=0) & at_end
    )
    words = labels[rows].to_numpy()
    kinds = np.unique(words, return_inverse=True)[1]
    confirmed = (np.bincount(kinds, confirmed) > np.bincount(kinds) / 2)[kinds]  # a level called "Total" is data
    if last and len(rows) and at_end[-1] and not confirmed[-1]:
        if re.match(_TOTAL, words[-1]) and (words == words[-1]).sum() == 1:
            raise _doubtful(place.name(rows[-1]), f"is labelled {quote(words[-1])}")
    elif last and not marked[-1] and _ends_with_sums(values[:, ~marked]):
        raise _doubtful(place.name(len(grid) - 1), "holds the sums of the rows above it")
    found: Array = rows[confirmed]
    return found


def _as_numbers(cells: pl.Series) -> pl.Series:
    numbers = parse_numbers(cells, ".")
    return numbers if numbers.count() == cells.count() else max(numbers, parse_numbers(cells, ","), key=pl.Series.count)


def _numeric(columns: list[pl.Series]) -> list[pl.Series]:
    return [column for column in columns if column.tail(20).str.contains(r"^[-+]?[\d.,'\s]+(?:[eE][-+]?\d+)?$").any()]


def _close(values: Array, targets: Array) -> Array:
    """Equal up to the rounding with which totals are shown."""
    result: Array = (np.abs(values - targets) <= 1e-3 * np.abs(targets)) & (targets != 0)
    return result


def _doubtful(row: str, reason: str) -> RegbandError:
    return RegbandError(
        f"The last row ({row}) {reason}, so it looks like a total and not like data. Pass --footer 1 to leave it out, "
        "or --footer 0 to keep it (in Python, rb.File(path, footer=...))."
    )
