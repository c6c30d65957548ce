"""Stata, SPSS and SAS files, with their value labels and declared missing values."""

import io
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from regband.data.batch import Column, Place, Raw, Table
from regband.data.frames import unreadable
from regband.data.labels import Labels
from regband.data.layout import fold, locate
from regband.data.stored import Stored
from regband.errors import RegbandError, listing, quote
from regband.frozen import frozen


def open_statistical(stored: Stored, kind: str, encoding: str | None, names: Collection[str]) -> Table:
    try:
        import pyreadstat
    except ImportError:
        raise RegbandError(
            f'{stored.name} is a Stata, SPSS or SAS file. To read it, install the extra with: pip install ".[stata]"'
        ) from None
    try:
        with stored.open() as stream:
            read = getattr(pyreadstat, f"read_{kind}")
            frame, about = read(io.BytesIO(stream.read()), output_format="polars", encoding=encoding)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise unreadable(stored.name, error) from error
    columns, notes = dict[str, Column](), []
    for cells in frame:
        labels = about.variable_value_labels.get(cells.name, {})
        if cells.dtype == pl.String:  # these programs have no missing text but the empty one
            columns[cells.name] = cells.replace({"": None, **labels})
            continue
        found = cells.drop_nulls().unique().sort().to_list() if labels else []
        labelled = [f"{value:g} ({quote(labels[value])})" for value in found if value in labels]
        columns[cells.name] = _labelled(cells, found, labels) if found and len(labelled) == len(found) else cells
        if 0 < len(labelled) < len(found) and fold(cells.name) in map(fold, names):
            notes.append(
                f"{quote(cells.name)} was read as numbers, though it has labels for {listing(labelled, 4)}. "
                "If one means 'missing', pass its number to --missing (in Python, rb.File(path, missing=...))."
            )
    return Table(
        frame.columns, [HeldReader(columns, len(frame), stored.name)], len(frame), resident=True, notes=tuple(notes)
    )


def _labelled(cells: pl.Series, values: list[float], labels: Mapping[Any, str]) -> Labels:
    """A category in the order of its codes, which stay at hand for a term that needs numbers."""
    texts = [labels[value] for value in values]
    texts = [text if texts.count(text) == 1 else f"{text} ({value:g})" for text, value in zip(texts, values)]
    codes = np.where(cells.is_null().to_numpy(), -1, np.searchsorted(values, cells.to_numpy()))
    return Labels(codes, texts, ordered=True, numbers=values)


@frozen
class HeldReader:
    columns: Mapping[str, Column]
    rows: int
    origin: str

    def read(self, names: Sequence[str], labels: Collection[str], summed: Sequence[str]) -> Iterator[Raw]:
        columns, used = list(self.columns.values()), locate(names, list(self.columns), self.origin)
        yield Raw({name: columns[i] for name, i in used.items()}, Place(range(1, self.rows + 1), self.origin))
