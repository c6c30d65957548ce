"""Rows that add up other rows. Their label must say so and their numbers must bear it out, or nothing is left out."""

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from regband.arrays import Array
from regband.data.numbers import parse_numbers
from regband.errors import RegbandError, quote

ENDING = 20  # a last row with no label is held against this many
_SUM, _MEAN = r"(?:(?:sub)?totals?|sum|summe|gesamt|totale|totaal)", r"(?:average|mean|avg)"
WORDS = f"(?:{_SUM}|{_MEAN})"
_LABEL, _BARE = rf"(?i)^\W*(?:{_SUM}\b.*|.*\b{_SUM}|{_MEAN})\W*$", rf"(?i)^\W*(?:grand |sub-)?{_SUM}\W*$"


def _numbers(grid: pl.DataFrame, decimal: str | None) -> Array:
    """By decimal mark, column and row. While the mark is open, a total may show under either."""
    columns = [column.str.strip_chars() for column in grid]
    values = np.array([[parse_numbers(cells, mark).to_numpy() for cells in columns] for mark in decimal or ".,"])
    return np.where(np.isfinite(values), values, np.nan)


def towering(ending: pl.DataFrame, decimal: str | None) -> Array:
    """For each column, whether the last row with numbers stands far above those before. A small sum can be chance."""
    sizes = np.nan_to_num(np.abs(_numbers(ending, decimal)))
    sizes = sizes[..., sizes.any(axis=(0, 1))]
    result: Array = (sizes[..., -1:].sum(axis=-1) > 2.5 * sizes[..., :-1].max(axis=-1, initial=0)).any(axis=0)
    return result


def _close(values: Array, targets: Array) -> Array:
    """Equal up to the rounding with which totals are shown, under some decimal mark."""
    result: Array = ((np.abs(values - targets) <= 1e-3 * np.abs(targets)) & (targets != 0)).any(axis=0)
    return result


def _agreement(own: Array, *groups: Array) -> dict[str, Array]:
    """Hold rows against groups of other rows, each given as its sums and its counts."""
    sums = np.any([_close(own, np.where(count > 1, total, 0)) for total, count in groups], axis=0)
    means = np.any([_close(own, total / np.maximum(count, 1)) for total, count in groups], axis=0)
    absent = np.isnan(own).all(axis=0)
    return {"sums": sums.any(axis=0), "agrees": (sums | means | absent).all(axis=0) & ~absent.all(axis=0)}


def find_totals(
    chunks: Iterable[tuple[pl.DataFrame, Array]], used: Sequence[str], decimal: str | None, origin: str, footer: int
) -> Array:
    """The numbers of the rows to leave out, from grids of text and the numbers of their rows."""
    whole = at_label = np.zeros((2, len(decimal or ".,"), len(used), 1))
    found, ending, top, last, last_row = [], pl.DataFrame(), None, whole[0], 0
    for grid, rows in (chunk for chunk in chunks if len(chunk[0])):
        values = _numbers(grid[list(used)], decimal)
        marks = grid.select(pl.when(pl.col(name).str.contains(_LABEL)).then(pl.col(name)) for name in grid.columns)
        labels = marks.select(pl.coalesce(pl.all())).to_series()
        marked = labels.is_not_null().to_numpy()
        data = ~np.isnan(values) & ~marked
        running = whole + np.cumsum([np.where(data, values, 0), data], axis=-1)
        above = np.concatenate([at_label, running[..., marked]], axis=-1)
        flags = _agreement(values[..., marked], above[..., 1:], np.diff(above))
        # A row that has its label and all its values in the columns used could be a level of a category.
        level = marks[list(used)].select(pl.any_horizontal(pl.all().is_not_null())).to_series().to_numpy()
        level = level & grid[list(used)].select(pl.all_horizontal(pl.all().fill_null("") != "")).to_series().to_numpy()
        found.append(pl.DataFrame({"row": rows[marked], "label": labels.drop_nulls(), "level": level[marked], **flags}))
        top = values[..., :1] * (1 if marked[0] else np.nan) if top is None else top
        if len(filled := np.flatnonzero(data.any(axis=(0, 1)))):
            last, last_row = values[..., filled[-1:]], rows[filled[-1]]
        whole, at_label = running[..., -1:], above[..., -1:]
        ending = pl.concat([ending, grid.filter(~marked)[list(used)]], how="diagonal")[-ENDING:]
    if top is None:
        return np.empty(0, int)
    sums = _close(2 * last, np.where(whole[1] > 2, whole[0], 0))[:, 0] & towering(ending, decimal)
    if sums.sum() > 1 or (sums.any() and (sums | np.isnan(last).all(axis=0)[:, 0]).all()):
        raise _doubtful(f"Row {last_row} of {origin} holds the sums of the rows above it", footer)
    labelled = pl.concat(found)
    if all(flag[0] for flag in _agreement(top, whole).values()):
        labelled[0, "sums"], labelled[0, "agrees"] = True, True
    return _verdict(labelled, last_row, origin, footer)


def _verdict(labelled: pl.DataFrame, last_row: int, origin: str, footer: int) -> Array:
    label, sums, agrees, level = map(pl.col, ("label", "sums", "agrees", "level"))
    single, at_end, mean = pl.len().over(label) == 1, pl.col("row") > last_row, label.str.contains(rf"(?i)^\W*{_MEAN}")
    # Among subtotals, that of a group of one row only repeats it.
    adds_up = agrees & (sums | (~mean & (sums & agrees).any()) | (mean & single & at_end))
    sure = adds_up & (adds_up.mean().over(label) > 0.5) & (~level | (single & sums))
    suspect = ((sums | adds_up).mean().over(label) > 0.5) | (
        single & ((mean & agrees) | (at_end & label.str.contains(_BARE)))
    )
    judged = labelled.with_columns(sure=sure, doubtful=suspect & ~sure)
    for row, word in judged.filter("doubtful").select("row", "label").tail(1).rows():
        raise _doubtful(f"Row {row} of {origin} is labelled {quote(word)}", footer)
    return judged.filter("sure")["row"].to_numpy()


def _doubtful(finding: str, footer: int) -> RegbandError:
    return RegbandError(
        f"{finding}, so it may be a total and not data. If it is a total, delete it, or if it ends the table pass "
        f"--footer {footer + 1}. If every row is data, pass --footer 0 (in Python, rb.File(path, footer=...))."
    )
