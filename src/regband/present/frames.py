"""Results as the user's kind of frame."""

from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl

from regband.results import Notes, Result

_FLOAT = np.dtype(float)
_SHORT = 1_000  # rows, below which copying the numbers costs less than making a series of each column


def to_polars(result: Result) -> pl.DataFrame:
    columns, count = dict(result.columns), len(result)
    floats = {name: each for name, each in columns.items() if type(each) is np.ndarray and each.dtype is _FLOAT}
    if floats and count < _SHORT:
        joined = pl.Series("", np.array([*floats.values()]).ravel(), nan_to_null=True)
        columns |= {name: joined.slice(i * count, count) for i, name in enumerate(floats)}
    first, *others = map(_series, columns, columns.values())
    return first.to_frame().hstack(others, in_place=True)


def _series(name: str, column: Any) -> pl.Series:
    if type(column) is pl.Series:
        return column.alias(name)
    if isinstance(column, tuple):
        return _texts(name, column)
    if isinstance(column, Notes):
        if len(column.texts) == 1:
            return _texts(name, (None,)).new_from_index(0, len(column))
        return pl.Series(name, column.texts, dtype=pl.String).gather(column.codes)
    if isinstance(column, np.ndarray):
        return pl.Series(name, column, nan_to_null=True)
    return pl.Series(name, column, dtype=pl.String)


@lru_cache(maxsize=32)
def _texts(name: str, texts: tuple[str | None, ...]) -> pl.Series:
    """The names of the terms come back in every table of a model. A frame takes its own copy of a series."""
    return pl.Series(name, texts, dtype=pl.String)


def to_frame(result: Result, pandas: bool, index: Any = None) -> Any:
    """`index` is that of the pandas frame which the result's rows came from."""
    if not pandas:
        return to_polars(result)
    import pandas as pd

    columns = {name: _values(column, pd) for name, column in result.columns.items()}
    rows = result.rows
    if index is None or rows is None:
        index = pd.RangeIndex(len(result))
    else:
        index = index[slice(rows.start, rows.stop) if isinstance(rows, range) else rows]
    return pd.DataFrame(columns, index=index, copy=False)


def _values(column: Any, pd: Any) -> Any:
    if isinstance(column, Notes):
        return pd.Series(column.texts).array.take(column.codes) if len(column.texts) > 1 else np.full(len(column), None)
    if not isinstance(column, pl.Series):
        return column
    zone = getattr(column.dtype, "time_zone", None)
    return pd.DatetimeIndex(column.to_numpy(), tz="UTC").tz_convert(zone).array if zone else column.to_numpy()
