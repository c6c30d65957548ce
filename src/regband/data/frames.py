"""Tables that are already Python objects: dicts, pandas, Polars, Arrow and Dask frames."""

import numbers
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np
import polars as pl

from regband.data.batch import Column, Place, Raw, Table
from regband.data.dates import ORDERS, parse_dates
from regband.data.labels import Labels, from_cells
from regband.errors import RegbandError, listing, quote

READ_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)
_BATCH_VALUES = 2**21


def is_pandas(data: object, kind: str = "DataFrame") -> bool:
    """Tell without importing pandas, which need not be installed."""
    return "pandas" in sys.modules and isinstance(data, getattr(sys.modules["pandas"], kind))


def open_frame(data: Any) -> Table:
    if is_pandas(data):
        return Table([str(name) for name in data.columns.tolist()], [PandasReader(data)], len(data), resident=True)
    if isinstance(data, pl.LazyFrame):
        schema = data.collect_schema()
        return Table(schema.names(), [LazyReader(data)], numeric=numeric_columns(schema))
    if hasattr(data, "to_delayed") and hasattr(data, "columns"):
        numeric = [str(name) for name, dtype in data.dtypes.items() if dtype.kind in "iuf"]
        readers = [DaskReader(partition, f"partition {i}") for i, partition in enumerate(data.to_delayed())]
        return Table([str(name) for name in data.columns], readers, numeric=numeric)
    if isinstance(data, pl.DataFrame):
        columns: Mapping[str, Any] = data.to_dict()
    elif isinstance(data, Mapping) or is_pandas(data, "Series"):
        columns = {str(name): column for name, column in data.items()}
    elif hasattr(data, "__arrow_c_stream__") and not isinstance(data, pl.Series):
        columns = pl.DataFrame(data).to_dict()
    elif isinstance(data, list) and data and all(isinstance(row, Mapping) for row in data):
        columns = {str(name): [row.get(name) for row in data] for name in {name: 0 for row in data for name in row}}
    else:
        raise RegbandError(
            f"An object of the type {type(data).__name__} is not a table. Give a path, a dict of columns, "
            "or a pandas, Polars, Arrow or Dask frame."
        )
    return Table(list(columns), [ColumnsReader(columns)], resident=True)


def numeric_columns(schema: Mapping[str, pl.DataType]) -> list[str]:
    return [name for name, dtype in schema.items() if dtype.is_numeric()]


def _is_single(column: object) -> bool:
    return isinstance(column, str | bytes) or not hasattr(column, "__len__") or getattr(column, "ndim", 1) == 0


@dataclass(frozen=True)
class ColumnsReader:
    """A mapping of names to columns. A single value stands for a column that repeats it."""

    columns: Mapping[str, Any]

    def read(self, names: Sequence[str], labels: Collection[str]) -> Iterator[Raw]:
        lengths = {
            name: len(self.columns[name]) for name in names or self.columns if not _is_single(self.columns[name])
        }
        if len(set(lengths.values())) > 1:
            sizes = listing(f"{quote(name)} has {length:,}" for name, length in lengths.items())
            raise RegbandError(f"The columns differ in length: {sizes}. Give one value for each row.")
        count = next(iter(lengths.values()), 1)
        columns = {name: self.columns[name] if name in lengths else [self.columns[name]] * count for name in names}
        yield Raw(
            {name: _column(name, column, name in labels) for name, column in columns.items()}, Place(range(count))
        )


@dataclass(frozen=True)
class PandasReader:
    frame: Any
    origin: str = ""

    def read(self, names: Sequence[str], labels: Collection[str]) -> Iterator[Raw]:
        keys = {str(key): key for key in self.frame.columns.tolist()}
        columns = {name: _pandas_column(self.frame[keys[name]], name in labels) for name in names}
        yield Raw(columns, Place(range(len(self.frame)), self.origin, self.frame.index))


@dataclass(frozen=True)
class DaskReader:
    """One partition of a Dask frame. On a cluster, the scheduler puts the computed frame in its place."""

    partition: Any
    origin: str

    def read(self, names: Sequence[str], labels: Collection[str]) -> Iterator[Raw]:
        frame = self.partition if is_pandas(self.partition) else self.partition.compute()
        return PandasReader(frame, self.origin).read(names, labels)


@dataclass(frozen=True)
class LazyReader:
    frame: pl.LazyFrame

    def read(self, names: Sequence[str], labels: Collection[str]) -> Iterator[Raw]:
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
        return _pandas_column(column, as_label)
    if is_pandas(column, "Categorical"):
        return _pandas_column(sys.modules["pandas"].Series(column), as_label)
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
            return _objects(list(column))
        except (OverflowError, UnicodeError) as error:
            raise unreadable(f"the column {quote(name)}", error) from error
    if column.dtype.kind in "Mm":
        return pl.Series(column.astype(f"{column.dtype.kind}8[us]"))
    if column.dtype.kind == "b" or as_label:
        return pl.Series(column)
    return column.astype(np.float64, copy=False)


def _pandas_column(series: Any, as_label: bool) -> Column:
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "iufbMm":
        return _column(series.name, series.to_numpy(), as_label)
    if dtype.kind in "iuf" and not as_label:
        return np.asarray(series.to_numpy(np.float64, na_value=np.nan))
    if dtype.kind == "M" and hasattr(dtype, "tz"):
        return _column(series.name, series.to_numpy("datetime64[us]"), as_label)
    if dtype.name.startswith("period"):
        return _pandas_column(series.dt.start_time, as_label)
    if dtype.name == "category":
        codes, categories = series.cat.codes.to_numpy(), series.cat.categories.tolist()
        return Labels(codes.copy(), from_cells(categories).labels, ordered=True)
    try:
        codes, found = series.factorize()
    except TypeError:  # cells that cannot be hashed, such as lists
        return _objects(series.tolist())
    cells = found.tolist()
    if cells and set(map(type, cells)) == {str}:
        return Labels(codes, cells)
    return _objects([*cells, None]).gather(codes)


def _objects(cells: list[Any]) -> pl.Series:
    """Python objects as booleans or numbers if all are such, and otherwise as text whose cells are judged later."""
    if (kinds := set(map(type, cells)) - {type(None)}) in ({str}, {float}):
        return pl.Series(cells, dtype=pl.String if str in kinds else pl.Float64)
    cells = [None if type(cell).__name__ in ("NAType", "NaTType") or _is_nan(cell) else cell for cell in cells]
    kinds = set(map(type, cells)) - {type(None)}
    if not kinds:
        return pl.Series(cells, dtype=pl.Null)
    if kinds <= {bool, np.bool_}:
        return pl.Series([None if cell is None else bool(cell) for cell in cells])
    if all(issubclass(kind, numbers.Integral) for kind in kinds) and all(abs(cell or 0) < 2**63 for cell in cells):
        return pl.Series([None if cell is None else int(cell) for cell in cells])
    if all(issubclass(kind, numbers.Real) or kind.__name__ == "Decimal" for kind in kinds):
        return pl.Series([None if cell is None else float(cell) for cell in cells])
    if all(issubclass(kind, timedelta) for kind in kinds):
        return pl.Series(cells, dtype=pl.Duration("us"))
    if any(issubclass(kind, list | dict | np.ndarray | complex) for kind in kinds):
        return pl.Series(cells, dtype=pl.Object)
    text = pl.Series([None if cell is None else str(cell) for cell in cells])
    if all(hasattr(kind, "toordinal") for kind in kinds):
        return (parse_dates(text, ORDERS[0]) * 86_400e6).round().cast(pl.Int64).cast(pl.Datetime("us"))
    return text


def _is_nan(cell: object) -> bool:
    return isinstance(cell, float | np.floating) and cell != cell
