"""Files that name and type their own columns: Parquet and Arrow, with what pandas and the folders' names add."""

import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl

from regband.arrays import slices
from regband.data.batch import Column, Place, Raw, Table
from regband.data.frames import READ_ERRORS, arrow_levels, in_order, pandas_column, unreadable
from regband.data.labels import factorise
from regband.data.layout import locate
from regband.data.stored import Stored
from regband.errors import RegbandError, quote
from regband.frozen import frozen

PARTITION_ROWS = 2**22  # one task for a worker
_BATCH_VALUES = 10 * 2**19


def open_columnar(stored: Stored, kind: str) -> Table:
    try:
        query = _scan(stored, kind, ())
        rows = query.select(pl.len()).collect().item()
        arrow = (
            _fragment(stored, kind) if kind != "parquet" or pl.Categorical in query.collect_schema().dtypes() else None
        )
        about = pl.read_parquet_metadata(stored.content).get("pandas") if kind == "parquet" else None
        pandas = json.loads(about or (arrow and (arrow.physical_schema.metadata or {}).get(b"pandas")) or "{}")
        index = pandas.get("index_columns", [])
        ranges = [each for each in index if isinstance(each, dict) and isinstance(each["name"], str)]
        schema = _scan(stored, kind, ranges).collect_schema()
        coded = [name for name, dtype in schema.items() if dtype == pl.Categorical]
        levels = arrow_levels(arrow.head(1, columns=coded)) if arrow and coded else {}
    except (*READ_ERRORS, ValueError) as error:
        raise unreadable(stored.name, error) from error
    coded = [each["field_name"] for each in pandas.get("columns", []) if each["pandas_type"] == "categorical"]
    levels = {name: [] for name in coded} | levels
    notes = [f"The order of the categories in {stored.name} needs pyarrow, so they were sorted."] * (
        bool(coded) and not find_spec("pyarrow")
    )
    pieces = slices(rows, PARTITION_ROWS) or [slice(0, 0)]
    readers = [ColumnarReader(stored, kind, schema.names(), piece, levels, ranges) for piece in pieces]
    types = {
        name: dtype for name, dtype in schema.items() if name not in levels and not isinstance(dtype, pl.Extension)
    }
    hidden = [each["name"] if isinstance(each, dict) else each for each in index]
    return Table(schema.names(), readers, rows, types=types, hidden=hidden, notes=tuple(notes))


def _scan(stored: Stored, kind: str, ranges: Sequence[Mapping[str, Any]]) -> pl.LazyFrame:
    """With a column for each folder such as year=2020, and for an index that pandas stored as a range."""
    if kind == "arrow stream":
        query = pl.read_ipc_stream(stored.content).lazy()
    else:
        scan = pl.scan_parquet if kind == "parquet" else pl.scan_ipc
        query = scan(stored.content, glob=False, hive_partitioning=False)
    for name, text in stored.keys:
        if name not in query.collect_schema():
            value = int(text) if re.fullmatch(r"-?[0-9]{1,18}", text) else unquote(text)
            query = query.with_columns(pl.lit(None if text == "__HIVE_DEFAULT_PARTITION__" else value).alias(name))
    for each in ranges:
        if each["name"] not in query.collect_schema():
            count = pl.col(each["name"]).cast(pl.Int64)
            query = query.with_row_index(each["name"]).with_columns(count * each["step"] + each["start"])
    return query


def _fragment(stored: Stored, kind: str) -> Any:
    """The file as pyarrow sees it, where that is installed. Polars does not tell the order of a dictionary."""
    if kind == "arrow stream" or not find_spec("pyarrow"):
        return None
    import pyarrow
    from pyarrow import dataset

    content = pyarrow.memory_map(str(stored.content)) if isinstance(stored.content, Path) else stored.content
    form = dataset.ParquetFileFormat() if kind == "parquet" else dataset.IpcFileFormat()
    return form.make_fragment(pyarrow.py_buffer(content) if isinstance(content, bytes) else content)


@frozen
class ColumnarReader:
    stored: Stored
    kind: str
    columns: Sequence[str]
    rows: slice
    levels: Mapping[str, list[str]]  # of the columns that are categories, in their order where that is known
    ranges: Sequence[Mapping[str, Any]]

    def read(self, names: Sequence[str], labels: Collection[str], summed: Sequence[str]) -> Iterator[Raw]:
        self.stored.verify()
        spelt = {name: self.columns[i] for name, i in locate(names, self.columns, self.stored.name).items()}
        wanted = list(dict.fromkeys(spelt.values()))
        query = _scan(self.stored, self.kind, self.ranges).select(pl.selectors.by_name(wanted))
        size = _BATCH_VALUES // max(len(wanted), 10)
        # Plain slices, since a streaming query would read several row groups ahead, whatever their size.
        for start in range(self.rows.start, self.rows.stop, size):
            rows = range(start, min(start + size, self.rows.stop))
            try:
                frame = query.slice(start, len(rows)).collect()
            except READ_ERRORS as error:
                self.stored.verify()
                raise unreadable(self.stored.name, error) from error
            self.stored.verify()
            yield Raw(
                {name: self._typed(frame[column]) for name, column in spelt.items()}, Place(rows, self.stored.name)
            )
            del frame

    def _typed(self, column: pl.Series) -> Column:
        if order := self.levels.get(column.name):
            return in_order(column, order)
        if column.name in self.levels:  # such as whole numbers, which Parquet does not store as a dictionary
            return factorise(column).text().cast(pl.Categorical)
        if not isinstance(column.dtype, pl.Extension):
            return column
        if column.dtype.ext_name() != "pandas.period":
            return column.ext.storage()
        if not find_spec("pandas"):
            raise RegbandError(f"Column {quote(column.name)} holds pandas periods. Install pandas to read it.")
        import pandas

        ordinals = column.ext.storage().fill_null(pandas.NaT.value).to_numpy()
        periods = pandas.PeriodIndex.from_ordinals(ordinals, **json.loads(column.dtype.ext_metadata() or "{}"))
        return pandas_column(pandas.Series(periods), False)
