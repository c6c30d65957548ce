"""Columns of Python objects. A value that has a type keeps it, even among text."""

import numbers
from datetime import date, datetime, timedelta, tzinfo
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from regband.data.batch import Mixed


def from_objects(cells: list[Any]) -> pl.Series | Mixed:
    """One type if all the cells share it, and otherwise their text, with the value of each that is a number."""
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
    if all(issubclass(kind, numbers.Real | Decimal) for kind in kinds):
        if not any(
            isinstance(cell, numbers.Integral | Decimal) and abs(float(cell)) >= 2**53 for cell in cells
        ):  # no id
            return pl.Series([None if cell is None else float(cell) for cell in cells])
    elif all(issubclass(kind, timedelta) for kind in kinds):
        return pl.Series(cells, dtype=pl.Duration("us"))
    elif all(issubclass(kind, date) for kind in kinds):
        return pl.Series(cells, dtype=pl.Date) if kinds == {date} else _moments(cells)
    elif any(issubclass(kind, list | dict | np.ndarray | complex) for kind in kinds):
        return pl.Series(cells, dtype=pl.Object)
    cells = [cell / timedelta(days=1) if isinstance(cell, timedelta) else cell for cell in cells]
    spelt = [None if cell is None else cell.hex() if isinstance(cell, bytes) else str(cell) for cell in cells]
    return Mixed(pl.Series(spelt, dtype=pl.String), np.array(list(map(_number, cells)), np.float64))


def _is_nan(cell: object) -> bool:
    return isinstance(cell, float | np.floating | Decimal) and cell != cell


def _number(cell: Any) -> float:
    return float(cell) if isinstance(cell, numbers.Real | Decimal) and not isinstance(cell, bool) else np.nan


def zone_name(zone: tzinfo) -> str:
    """The IANA name, in which Etc/GMT-2 is two hours ahead. A zone that has none counts as UTC."""
    hours = (zone.utcoffset(None) or timedelta()) / timedelta(hours=1)
    fixed = f"Etc/GMT{-hours:+.0f}" if hours and hours.is_integer() and -12 <= hours <= 14 else "UTC"
    return getattr(zone, "key", None) or getattr(zone, "zone", None) or fixed


def _moments(cells: list[Any]) -> pl.Series:
    moments = [datetime(cell.year, cell.month, cell.day) if type(cell) is date else cell for cell in cells]
    zones = {zone_name(moment.tzinfo) for moment in moments if moment and moment.tzinfo}
    in_utc = [moment and moment.replace(tzinfo=None) - (moment.utcoffset() or timedelta()) for moment in moments]
    series = pl.Series(in_utc, dtype=pl.Datetime("us"))
    return series.cast(pl.Datetime("us", zones.pop() if len(zones) == 1 else "UTC")) if zones else series
