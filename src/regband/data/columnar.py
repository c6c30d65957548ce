"""Files that name and type their own columns: Parquet and Arrow."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from regband.arrays import slices
from regband.data.batch import Place, Raw, Table
from regband.data.frames import READ_ERRORS, numeric_columns, unreadable
from regband.data.layout import locate
from regband.data.stored import Stored

PARTITION_ROWS = 2**22  # one task for a worker
_BATCH_VALUES = 10 * 2**19


def open_columnar(stored: Stored, kind: str) -> Table:
    try:
        query = _scan(stored, kind)
        schema = query.collect_schema()
        rows = query.select(pl.len()).collect().item()
    except READ_ERRORS as error:
        raise unreadable(stored.name, error) from error
    columns = schema.names()
    pieces = slices(rows, PARTITION_ROWS) or [slice(0, 0)]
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
        query = _scan(self.stored, self.kind).select(pl.selectors.by_name(wanted))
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
            yield Raw({name: frame[column] for name, column in spelt.items()}, Place(rows, self.stored.name))
            del frame
