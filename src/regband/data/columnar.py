"""Files that name and type their own columns: Parquet and Arrow."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import polars as pl

from regband.arrays import slices
from regband.data.batch import Raw, Table
from regband.data.frames import LazyReader, numeric_columns, unreadable
from regband.data.layout import locate
from regband.data.stored import Stored

PARTITION_ROWS = 2**22  # one task for a worker


def open_columnar(stored: Stored, kind: str) -> Table:
    try:
        query = _scan(stored, kind)
        schema = query.collect_schema()
        rows = query.select(pl.len()).collect().item()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise unreadable(stored.name, error) from error
    columns = schema.names()
    pieces = slices(rows, PARTITION_ROWS) if rows else [slice(0, None)]
    readers = [ColumnarReader(stored, kind, columns, piece) for piece in pieces]
    return Table(columns, readers, rows, numeric=numeric_columns(schema))


def _scan(stored: Stored, kind: str) -> pl.LazyFrame:
    if kind == "parquet":
        return pl.scan_parquet(stored.content, glob=False, hive_partitioning=False)
    if kind == "arrow":
        return pl.scan_ipc(stored.content, glob=False, hive_partitioning=False)
    return pl.read_ipc_stream(stored.content).lazy()


@dataclass(frozen=True)
class ColumnarReader:
    stored: Stored
    kind: str
    columns: Sequence[str]
    rows: slice

    def read(self, names: Sequence[str], labels: Collection[str]) -> Iterator[Raw]:
        self.stored.verify()
        spelt = {name: self.columns[i] for name, i in locate(names, self.columns, self.stored.name).items()}
        wanted = list(dict.fromkeys(spelt.values()))
        query = _scan(self.stored, self.kind)
        if self.rows.stop is not None:
            query = query.slice(self.rows.start, self.rows.stop - self.rows.start)
        for raw in LazyReader(query, self.stored.name, self.rows.start).read(wanted, labels):
            yield replace(raw, columns={name: raw.columns[column] for name, column in spelt.items()})
        self.stored.verify()
