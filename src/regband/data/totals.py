"""Rows that add up other rows. Their label must say so and their numbers must bear it out, or nothing is left out."""

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from regband.arrays import Array
from regband.data.numbers import parse_numbers
from regband.errors import RegbandError, quote

ENDING = 20  # a last row with no label is held against this many
_SUM, _MEAN = r"(?:(?:sub)?totals?|sum|summe|gesamt|totale|totaal)", r"(?:average|mean|avg)"
_LABEL, _LEADING = rf"(?i)^\W*(?:{_SUM}\b.*|.*\b{_SUM}|{_MEAN})\W*$", rf"(?i)^\W*(?:grand |sub-)?{_SUM}\b"


def mentions_totals(chunk: bytes) -> bool:
    """A quick look at text, which spares a clean file the rest. The word for a mean counts only where it is single."""
    if not any(letter in chunk for letter in b"lLmMvV"):  # each word has one, and one letter is found at once
        return False
    text = pl.Series([chunk]).cast(pl.String, strict=False)
    found = text.str.extract_all(rf"(?i-u)\b(?:{_SUM}|{_MEAN})\b[ -/:-@]?")[0]
    return found is None or bool((found.is_unique() | found.str.contains(f"(?i){_SUM}")).any())


def as_numbers(columns: Iterable[pl.Series], decimal: str | None) -> Array:
    """By decimal mark, column and row. While the mark is open, a total may show under either."""
    columns = [cells if cells.dtype == pl.Float64 else cells.str.strip_chars() for cells in columns]
    values = np.array([[parse_numbers(cells, mark).to_numpy() for cells in columns] for mark in decimal or ".,"])
    return np.where(np.isfinite(values), values, np.nan)


def towering(values: Array) -> Array:
    """For each column, whether the last row with numbers stands far above those before. A small sum can be chance."""
    sizes = np.nan_to_num(np.abs(values[..., -ENDING:]))
    sizes = sizes[..., sizes.any(axis=(0, 1))]
    return np.asarray((sizes[..., -1:].sum(axis=-1) > 2.5 * sizes[..., :-1].max(axis=-1, initial=0)).any(axis=0))


def _close(values: Array, targets: Array) -> Array:
    """Equal up to the rounding with which totals are shown, under some decimal mark."""
    return np.asarray(((np.abs(values - targets) <= 1e-3 * np.abs(targets)) & (targets != 0)).any(axis=0))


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
    whole = at_label = np.zeros((2, len(decimal or ".,"), len(used), 1))  # sums and counts
    found, singles, ending, last_row = [], [], whole[0], 0
    marks = pl.when(pl.all().str.contains(_LABEL)).then(pl.all())
    for grid, rows in chunks:
        cells, labels = grid.select(used), grid.select(pl.coalesce(marks)).to_series()
        values, marked = as_numbers(cells, decimal), labels.is_not_null().to_numpy()
        data = ~np.isnan(values) & ~marked
        running = whole + np.cumsum([np.where(data, values, 0), data], axis=-1)
        above = np.concatenate([at_label, running[..., marked]], axis=-1)
        flags = _agreement(values[..., marked], above[..., 1:], np.diff(above))
        # A row that has its label and all its values in the columns used could be a level of a category.
        level = cells.filter(marked).select(pl.coalesce(marks).is_not_null() & pl.all_horizontal(pl.all() != ""))
        found.append(pl.DataFrame({"row": rows[marked], "label": labels.drop_nulls(), "level": level[:, 0], **flags}))
        once = marked & labels.is_unique().to_numpy()
        singles.append((rows[once], values[..., once]))
        filled = np.flatnonzero(data.any(axis=(0, 1)))[-ENDING:]
        ending, last_row = np.dstack([ending[..., -ENDING:], values[..., filled]]), rows[filled].max(initial=last_row)
        whole, at_label = running[..., -1:], above[..., -1:]
    if not found:
        return np.empty(0, int)
    summed = _close(2 * (last := ending[..., -1:]), np.where(whole[1] > 2, whole[0], 0))[:, 0] & towering(ending)
    advice = (
        f"so it may be a total and not data. If it is a total, delete it, or if it ends the table pass --footer "
        f"{footer + 1}. If every row is data, pass --footer 0 (in Python, rb.File(path, footer=...))."
    )
    if summed.sum() > 1 or (summed.any() and (summed | np.isnan(last).all(axis=0)[:, 0]).all()):
        raise RegbandError(f"The last row (row {last_row} of {origin}) holds the sums of those above it, {advice}")
    # A single total can stand anywhere, as it does among sorted names.
    rows, own = (np.concatenate(each, axis=-1) for each in zip(*singles))
    grand = pl.col("row").is_in(rows[np.logical_and(*_agreement(own, whole).values())].tolist())
    labelled, label, at_end = pl.concat(found).fill_null(False), pl.col("label"), pl.col("row") > last_row
    single, mean = pl.len().over(label) == 1, label.str.contains(rf"(?i)^\W*{_MEAN}\W*$")
    sums, agrees = (pl.col(flag) | (grand & single) for flag in ("sums", "agrees"))
    # Among subtotals, that of a group of one row only repeats it.
    adds_up = agrees & pl.when(mean).then(single & at_end).otherwise((sums & agrees).any())
    sure = adds_up & (adds_up.mean().over(label) > 0.5) & (~pl.col("level") | (single & sums))
    suspect = ((sums & ~mean) | adds_up).mean().over(label) > 0.5
    suspect |= single & ((mean & agrees) | (at_end & (mean | label.str.contains(_LEADING))))
    for row, word, *_ in labelled.filter(suspect & ~sure)[-1:].rows():
        raise RegbandError(f"Row {row} of {origin} is labelled {quote(word)}, {advice}")
    return labelled.filter(sure)["row"].to_numpy()
