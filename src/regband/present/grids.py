"""A table of results as headings and cells, which the text and the HTML both lay out."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from regband.errors import percent
from regband.present.words import alike, columns_wide, interval, number, p_value, plain

Headings = Mapping[str, str]  # what each pair of bounds is for, by its prefix
COEFFICIENT: Headings = {"conf": "interval"}
ROW: Headings = {
    "conf": "interval for the average",
    "pred": "interval for a single new case",
    "tol": "tolerance limits",
}
_SHARES = ("level", "coverage", "below", "above")
_STATISTICS = ("statistic", "df", "df_terms", "probability", "leverage", "critical")
_NAMES = {"std_error": "std. error", "p_value": "p-value", "df_terms": "terms' df"}


@dataclass(frozen=True)
class Grid:
    headings: list[str]
    numeric: list[bool]
    rows: list[list[str]]
    footnotes: list[str]

    def text(self) -> str:
        lines = [self.headings, *self.rows]
        widths = [max(map(columns_wide, column)) for column in zip(*lines)]

        def padded(cell: str, width: int, right: bool) -> str:
            space = " " * (width - columns_wide(cell))
            return space + cell if right else cell + space

        table = ["  ".join(map(padded, line, widths, self.numeric)).rstrip() for line in lines]
        return "\n".join([*table, *[""] * bool(self.footnotes), *self.footnotes])


def grid(table: pl.DataFrame, level: float | None, bounds: Headings = ROW, brief: bool = False) -> Grid:
    """Centre the table on its intervals. Coefficients get three digits of their error; predictions get R's seven."""
    pairs = {prefix: heading for prefix, heading in bounds.items() if f"{prefix}_low" in table.columns}
    of_terms = "term" in table.columns
    hidden = {"note", *(f"{prefix}_{end}" for prefix in pairs for end in ("low", "high"))}
    hidden |= {"std_error", "statistic", "df", "critical", "p_value"} if pairs else set()
    names = [name for name in table.columns if name not in hidden]
    after = ["std_error", "p_value"] if of_terms else []
    scaled = [
        name
        for name in table.columns
        if name in ("estimate", "median", "std_error") or name.rpartition("_")[0] in pairs
    ]
    notes: dict[str, int] = {}
    rows = []
    for row in table.iter_rows(named=True):
        error = row.get("std_error") or _width(row, pairs)
        digits = (3, 1) if brief else (3, 4) if of_terms else (2, 7)
        cells = dict(zip(scaled, alike([row[name] for name in scaled], error, *digits)))
        spans = [interval(cells[f"{prefix}_low"], cells[f"{prefix}_high"]) for prefix in pairs]
        note = row.get("note") and f"[{notes.setdefault(row['note'], len(notes) + 1)}]"
        before, rest = ([cells.get(name) or _cell(name, row[name]) for name in some] for some in (names, after))
        rows.append([*before, *spans, *rest, note or ""])
    lead = "" if level is None or "level" in names else f"{percent(level)} "
    headings = [*names, *(lead + heading for heading in pairs.values()), *after, ""]
    numeric = [table[name].dtype.is_numeric() for name in names] + [True] * (len(pairs) + len(after)) + [False]
    count = len(headings) - (not notes)
    footnotes = [f"[{mark}] {plain(note)}" for note, mark in notes.items()]
    headings = [plain(_NAMES.get(heading, heading)) for heading in headings]
    return Grid(headings[:count], numeric[:count], [row[:count] for row in rows], footnotes)


def _width(row: dict[str, Any], pairs: Headings) -> float | None:
    ends = [(row[f"{prefix}_low"], row[f"{prefix}_high"]) for prefix in pairs]
    return next((high - low for low, high in ends if None not in (low, high)), None)


def _cell(name: str, value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not isinstance(value, float):
        return "-" if value is None else plain(value).removesuffix(" 00:00:00")
    if name in _SHARES:
        return percent(value) if name == "level" else f"{value:.1%}"
    if name in ("width", "score"):
        return alike([value], value, 4)[0]
    return p_value(value) if name == "p_value" else number(value, 4 if name in _STATISTICS else 10)
