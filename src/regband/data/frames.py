"""Tables that are already Python objects: dicts, pandas, Polars, Arrow and Dask frames."""

import re
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from regband.data.batch import Column, Place, Raw, Table
from regband.data.cells import from_objects, zone_name
from regband.data.forks import require_threads
from regband.data.labels import Labels, factorise, from_cells
from regband.errors import RegbandError, listing, quote
from regband.frozen import frozen

READ_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)
_BATCH_VALUES = 2**21


def is_pandas(data: object, kind: str = "DataFrame") -> bool:
    """Tell without importing pandas, which need not be installed."""
    return "pandas" in sys.modules and isinstance(data, getattr(sys.modules["pandas"], kind))


def open_frame(data: Any) -> Table:
    if isinstance(data, pl.DataFrame):
        return Table(data.columns, [PolarsReader(data.clone())], resident=True)
    if is_pandas(data):
        keys = data.columns.tolist()
        index = [name for name in data.index.names if name is not None and name not in keys]
        named = list(map(str, keys + index))
        return Table(named, [PandasReader(data, keys)], len(data), resident=True, hidden=named[len(keys) :])
    if isinstance(data, pl.LazyFrame):
        require_threads()
        schema = data.collect_schema()
        return Table(schema.names(), [LazyReader(data)], types=schema)
    if hasattr(data, "to_delayed") and hasattr(data, "columns"):
        return _open_dask(data)
    if isinstance(data, Mapping) or is_pandas(data, "Series"):
        columns: Mapping[str, Any] = {str(name): column for name, column in data.items()}
    elif hasattr(data, "__arrow_c_stream__") and not isinstance(data, pl.Series):
        columns = pl.DataFrame(data).to_dict()
        if hasattr(data, "unify_dictionaries"):
            levels = arrow_levels(data)
            columns = {name: in_order(each, levels[name]) if name in levels else each for name, each in columns.items()}
    elif isinstance(data, list) and data and all(isinstance(row, Mapping) for row in data):
        columns = {str(name): [row.get(name) for row in data] for name in {name: 0 for row in data for name in row}}
    else:
        raise RegbandError(
            f"An object of the type {type(data).__name__} is not a table. Give a path, a dict of columns, "
            "or a pandas, Polars, Arrow or Dask frame."
        )
    return Table(list(columns), [ColumnsReader(columns)], resident=True)


def _open_dask(data: Any) -> Table:
    """Partitions are computed one by one, so a step that they share, such as a shuffle or a mean, is done first."""
    from dask.optimization import cull

    partitions = data.to_delayed()
    graph = dict(partitions[0].dask)
    first, last = (cull(graph, [each.key])[0] for each in (partitions[0], partitions[-1]))
    if len(partitions) > 1 and first.keys() & last.keys():
        partitions = data.persist().to_delayed()
    keys, kinds = data.columns.tolist(), {"i": pl.Int64(), "u": pl.Int64(), "f": pl.Float64()}
    index = [name for name in [data.index.name] if name is not None and name not in keys]
    types = {str(name): kinds[dtype.kind] for name, dtype in data.dtypes.items() if dtype.kind in kinds}
    readers = [DaskReader(partition, f"partition {i}") for i, partition in enumerate(partitions)]
    return Table(list(map(str, keys + index)), readers, types=types, hidden=list(map(str, index)))


def arrow_levels(table: Any) -> dict[str, list[str]]:
    """The levels of a pyarrow table's categories, where their order is meant: it says so, or pandas or R wrote it."""
    meant = {b"pandas", b"r"} & set(table.schema.metadata or ())
    return {
        name: list(from_cells([cell for chunk in column.chunks for cell in chunk.dictionary.to_pylist()]).labels)
        for name, column in zip(table.column_names, table.columns)
        if hasattr(column.type, "ordered") and (column.type.ordered or meant)
    }


def in_order(column: pl.Series, levels: Sequence[str]) -> pl.Series:
    """The column as a category that has these levels first."""
    found = factorise(column)
    return found.text().cast(pl.Enum(list(dict.fromkeys([*levels, *found.labels]))))


def _is_single(column: object) -> bool:
    return isinstance(column, str | bytes) or not hasattr(column, "__len__") or getattr(column, "ndim", 1) == 0


@frozen
class ColumnsReader:
    """A mapping of names to columns. A single value stands for a column that repeats it."""

    columns: Mapping[str, Any]

    def read(self, names: Sequence[str], labels: Collection[str], summed: Sequence[str]) -> Iterator[Raw]:
        lengths = {
            name: len(self.columns[name]) for name in names or self.columns if not _is_single(self.columns[name])
        }
        if len(set(lengths.values())) > 1:
            sizes = listing(f"{quote(name)} has {length:,}" for name, length in lengths.items())
            raise RegbandError(f"The columns differ in length: {sizes}. Give one value for each row.")
        if "pandas" in sys.modules and (series := sys.modules["pandas"].Series) in map(type, self.columns.values()):
            _require_same_rows([self.columns[name].index for name in lengths if type(self.columns[name]) is series])
        count = next(iter(lengths.values()), 1)
        columns = {name: self.columns[name] if name in lengths else [self.columns[name]] * count for name in names}
        yield Raw(
            {name: _column(name, column, name in labels) for name, column in columns.items()}, Place(range(count))
        )


def _require_same_rows(indexes: list[Any]) -> None:
    if indexes and not all(map(indexes[0].equals, indexes[1:])):
        raise RegbandError(
            "The columns are pandas Series that differ in their index. Pass pd.DataFrame(columns) to match rows by "
            "the index, or give each as series.to_numpy() to match them by position."
        )


class PolarsReader(NamedTuple):
    frame: pl.DataFrame

    def read(self, names: Sequence[str], labels: Collection[str], summed: Sequence[str]) -> Iterator[Raw]:
        columns: dict[str, Column] = {}
        for name in names:
            column = self.frame.get_column(name)
            columns[name] = column.to_numpy() if type(column.dtype) is pl.Float64 and name not in labels else column
        yield Raw(columns, Place(range(self.frame.height)))


@frozen
class PandasReader:
    frame: Any
    keys: list[Any]  # of its columns
    origin: str = ""

    def read(self, names: Sequence[str], labels: Collection[str], summed: Sequence[str]) -> Iterator[Raw]:
        frame, keys = self.frame, dict(zip(map(str, self.keys), self.keys))
        columns = {
            name: pandas_column(frame[keys[name]] if name in keys else self._level(name), name in labels)
            for name in names
        }
        yield Raw(columns, Place(range(len(frame.index)), self.origin, frame.index))

    def _level(self, name: str) -> Any:
        index = self.frame.index
        return index.get_level_values(next(key for key in index.names if str(key) == name)).to_series()


@frozen
class DaskReader:
    """One partition of a Dask frame. On a cluster, the scheduler puts the computed frame in its place."""

    partition: Any
    origin: str

    def read(self, names: Sequence[str], labels: Collection[str], summed: Sequence[str]) -> Iterator[Raw]:
        frame = self.partition if is_pandas(self.partition) else self.partition.compute()
        return PandasReader(frame, frame.columns.tolist(), self.origin).read(names, labels, summed)


@frozen
class LazyReader:
    frame: pl.LazyFrame

    def read(self, names: Sequence[str], labels: Collection[str], summed: Sequence[str]) -> Iterator[Raw]:
        start = 0
        try:
            query = self.frame.select(pl.selectors.by_name(names) if names else pl.first())
            # The only use of collect_batches, which Polars marks unstable.
            for frame in query.collect_batches(chunk_size=_BATCH_VALUES // max(len(names), 8)):
                yield Raw(frame.to_dict(), Place(range(start, start + len(frame))))
                start += len(frame)
        except READ_ERRORS as error:
            raise unreadable("the LazyFrame", error) from error


def unreadable(name: str, error: BaseException) -> RegbandError:
    cause = getattr(error, "strerror", None) or str(error).partition("\n")[0] or type(error).__name__
    return RegbandError(f"Cannot read {name}: {cause.rstrip('.')}.")


def _column(name: str, column: Any, as_label: bool) -> Column:
    if isinstance(column, pl.Series):
        return column
    if is_pandas(column, "Series"):
        return pandas_column(column, as_label)
    if is_pandas(column, "Categorical"):
        return pandas_column(sys.modules["pandas"].Series(column), as_label)
    if hasattr(column, "__arrow_c_array__") or hasattr(column, "__arrow_c_stream__"):
        return pl.Series(column)
    if isinstance(column, np.ma.MaskedArray):
        column = column.tolist()
    if isinstance(column, Mapping | set) or getattr(column, "ndim", 1) != 1:
        raise RegbandError(f"Column {quote(name)} must be a list or an array of one dimension.")
    if isinstance(column, np.ndarray) and column.dtype.kind == "U":
        return pl.Series(column.tolist(), dtype=pl.String)
    if not isinstance(column, np.ndarray) or column.dtype.kind not in "iufbMm":
        try:
            return from_objects(list(column))
        except (OverflowError, UnicodeError) as error:
            raise unreadable(f"the column {quote(name)}", error) from error
    if column.dtype.kind == "M" and np.datetime_data(column.dtype)[0] in "YMWD":
        return pl.Series(column.astype("M8[D]"))
    if column.dtype.kind in "Mm":
        return pl.Series(column.astype(f"{column.dtype.kind}8[us]"))
    if column.dtype.kind == "b" or as_label:
        return pl.Series(column)
    return column


def pandas_column(series: Any, as_label: bool) -> Column:
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "iufbMm":
        return _column(series.name, series.to_numpy(), as_label)
    if dtype.kind in "iuf" and not as_label:
        numbers = np.asarray(series.to_numpy(np.float64, na_value=np.nan))
        return numbers if dtype.kind == "f" else pl.Series(numbers, nan_to_null=True).cast(pl.Int128)
    if dtype.kind == "M" and hasattr(dtype, "tz"):
        zone = None if as_label else zone_name(dtype.tz)
        return pl.Series(series.to_numpy("datetime64[us]")).cast(pl.Datetime("us", zone))
    if dtype.name.startswith("period"):
        starts = pl.Series(series.dt.start_time.to_numpy("datetime64[us]"))
        return starts.cast(pl.Date) if re.match(r"period\[\d*[YAQMWBD]", dtype.name) else starts
    if dtype.name == "category":
        codes, categories = series.cat.codes.to_numpy(), series.cat.categories.tolist()
        return Labels(codes.copy(), from_cells(categories).labels, ordered=True)
    try:
        codes, found = series.factorize()
    except TypeError:  # cells that cannot be hashed, such as lists
        return from_objects(series.tolist())
    cells = found.tolist()
    if cells and set(map(type, cells)) == {str}:
        return Labels(codes, cells)
    distinct = from_objects([*cells, None])
    return distinct.gather(codes) if isinstance(distinct, pl.Series) else from_objects(series.tolist())
