"""A table of results as headings and cells, which the text and the HTML both lay out."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import field
from typing import Any

import polars as pl

from regband.errors import percent
from regband.frozen import frozen
from regband.present.words import alike, columns_wide, interval, number, p_value, plain
from regband.results import Notes

Headings = Mapping[str, str]  # what each pair of bounds is for, by its prefix
COEFFICIENT: Headings = {"conf": "interval"}
ROW: Headings = {
    "conf": "interval for the average",
    "pred": "interval for a single new case",
    "tol": "tolerance limits",
}
VALUES = ("actual", "estimate", "median", "residual", "std_error")  # with the bounds, they share their units
_TEST = ("std_error", "statistic", "df", "p_value")
_SHARES = ("level", "coverage", "below", "above")
_STATISTICS = ("statistic", "df", "df_terms", "probability", "critical")
_NAMES = {"std_error": "std. error", "p_value": "p-value", "df_terms": "terms' df"}


@frozen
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


@frozen
class Style:
    """What a table holds, so far as its columns do not tell."""

    level: float | list[float] | None = None
    bounds: Headings = field(default_factory=lambda: ROW)
    of_response: bool = False  # its values are of the response
    back_transform: bool = False
    errors: str | None = None
    precise: bool = False  # values get R's seven digits, and not three of their error
    selected: bool = False  # it has only some of the rows asked about, and their numbers in `row`
    matrix: bool = False  # its columns are named by terms

    @property
    def levels(self) -> Sequence[float | None]:
        """One for each time that the rows are answered."""
        return self.level if isinstance(self.level, list) else [self.level]

    def grid(self, table: pl.DataFrame) -> Grid:
        if self.matrix:
            rows = [
                [number(cell, 5) if isinstance(cell, float) else label(cell) for cell in row] for row in table.rows()
            ]
            return Grid(list(map(plain, table.columns)), [dtype.is_numeric() for dtype in table.dtypes], rows, [])
        level = None if isinstance(self.level, list) else self.level
        return grid(table, level, self.bounds, digits=(2, 7) if self.precise else (3, 4))


def grid(
    table: pl.DataFrame, level: float | None, bounds: Headings = ROW, digits: tuple[int, int] | None = None
) -> Grid:
    """Centre the table on its intervals. `digits` are those of the error, and the fewest of a value."""
    own = [name for name, dtype in table.schema.items() if dtype.is_float()]  # a user's columns are text
    pairs = {prefix: heading for prefix, heading in bounds.items() if f"{prefix}_low" in own}
    tested = bool(pairs) and "p_value" in own
    digits = digits or ((3, 4) if tested else (2, 7))
    ends = [f"{prefix}_{end}" for prefix in pairs for end in ("low", "high")]
    scaled = [name for name in own if name in (*VALUES, *ends)]
    order = _order(table, own, pairs, tested)
    rows = []
    for row in table.iter_rows(named=True):
        error = ("std_error" in own and row["std_error"]) or _width(row, pairs)
        cells = dict(zip(scaled, alike([row[name] for name in scaled], error, *digits)))
        spans = {f"{prefix}_low": interval(cells[f"{prefix}_low"], cells[f"{prefix}_high"]) for prefix in pairs}
        cells |= spans | (_t_cells(row["statistic"], row["df"]) if tested else {})
        rows.append([cells.get(name) or _cell(name, row[name]) for name in order])
    lead = "" if level is None or "level" in own else f"{percent(level)} "
    titles = _NAMES | {f"{prefix}_low": lead + heading for prefix, heading in pairs.items()}
    titles |= {"statistic": "t"} if tested else {"statistic": "F"} if "df_terms" in own else {}
    headings = [plain(titles.get(name, name) if name in own else name) for name in order]
    numeric = [table[name].dtype.is_numeric() for name in order]
    return _footnoted(headings, numeric, rows, table["note"].to_list() if "note" in table.columns else [])


def tabled(
    labels: Mapping[str, Iterable[object]], numbers: dict[str, list[str]], notes: Notes | list[str | None]
) -> Grid:
    """Columns of the user's text, then columns of numbers that are written out already."""
    texts = [[plain("-" if cell is None else cell) for cell in column] for column in labels.values()]
    return _footnoted(
        [plain(heading) for heading in (*labels, *numbers)],
        [False] * len(labels) + [True] * len(numbers),
        [list(row) for row in zip(*texts, *numbers.values())],
        notes.tolist() if isinstance(notes, Notes) else notes,
    )


def _footnoted(headings: list[str], numeric: list[bool], rows: list[list[str]], notes: list[str | None]) -> Grid:
    """Each different note becomes a footnote, whose mark stands in a last column."""
    marks = {note: f"[{i}]" for i, note in enumerate(dict.fromkeys(filter(None, notes)), 1)}
    if not marks:
        return Grid(headings, numeric, rows, [])
    marked = [[*row, marks[note] if note else ""] for row, note in zip(rows, notes)]
    return Grid([*headings, ""], [*numeric, False], marked, [f"{mark} {plain(note)}" for note, mark in marks.items()])


def _order(table: pl.DataFrame, own: list[str], pairs: Headings, tested: bool) -> list[str]:
    """The columns to show. A lower bound stands for its interval, and each interval follows its own centre."""
    hidden = {"note", *(f"{prefix}_high" for prefix in pairs)}
    hidden |= {*_TEST, "critical"} & {*own} if pairs else set()
    order = [name for name in table.columns if name not in hidden]
    if "median" in own:
        order.remove("median")
        if shows_median(table):
            order.insert(order.index("pred_low") if "pred" in pairs else len(order), "median")
    return order + [name for name in _TEST if tested and (name != "df" or table[name].count())]


def shows_median(table: pl.DataFrame) -> bool:
    """Only where it is not the estimate again."""
    return table.schema.get("median") == pl.Float64 and not table["median"].is_close(table["estimate"]).all()


def label(value: Any) -> str:
    """A cell that names its row."""
    return _cell("", value)


def _width(row: dict[str, Any], pairs: Headings) -> float | None:
    ends = [(row[f"{prefix}_low"], row[f"{prefix}_high"]) for prefix in pairs]
    return next((high - low for low, high in ends if None not in (low, high)), None)


def _t_cells(statistic: float | None, df: float | None) -> dict[str, str]:
    return {
        "statistic": f"{statistic:.2f}" if statistic is not None and abs(statistic) < 1e4 else number(statistic, 3),
        "df": "-" if df is None else f"{df:,.1f}".removesuffix(".0"),
    }


def _cell(name: str, value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not isinstance(value, float):
        return "-" if value is None else plain(value).removesuffix(" 00:00:00")
    if name == "leverage":
        return f"{value:.3f}"
    if name in _SHARES:
        return percent(value) if name == "level" else f"{value:.1%}"
    if name in ("width", "score"):
        return alike([value], value, 4)[0]
    return p_value(value) if name == "p_value" else number(value, 4 if name in _STATISTICS else 10)
