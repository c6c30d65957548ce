"""Plain values to JSON and back. What is built on loading follows from the declared types, never from the file."""

import dataclasses
import math
import types
import typing
from collections.abc import Mapping
from functools import cache
from typing import Any, Literal, get_args, get_origin

import numpy as np

from regband.arrays import Array, Flags, Whole
from regband.covariance.base import Covariance, Student
from regband.covariance.classical import Spherical
from regband.covariance.cosines import Cosines
from regband.covariance.large.quartic import Bound, Quartic
from regband.covariance.rebased import Rebased
from regband.covariance.reduced import BiasReduced
from regband.covariance.sandwich import Sandwich
from regband.covariance.twoway import TwoWay
from regband.dependence.clustered import ClusteredErrors
from regband.dependence.serial import SerialErrors
from regband.formula.transforms import Transform
from regband.predictive.adaptive import Adaptive
from regband.predictive.dispersion import Dispersed
from regband.predictive.normal import Normal
from regband.predictive.scatter import NewErrors
from regband.predictive.shapes import Tabulated

# Where a field may hold one of several classes, the file names it under "type". These names and those of the classes'
# fields are the format: a change to one needs a new version, and a migration.
KINDS: dict[str, type] = {
    "covariance": Covariance, "classical": Spherical, "jackknife": Sandwich, "cr2": BiasReduced, "cosines": Cosines,
    "two-way": TwoWay, "rebased": Rebased,
    "polynomial": Quartic, "bound": Bound, "student": Student,
    "independent": NewErrors, "clustered": ClusteredErrors, "serial": SerialErrors,
    "adaptive": Adaptive, "normal": Normal, "quantiles": Tabulated, "dispersed": Dispersed,
    **{kind.__name__.lower(): kind for kind in get_args(Transform)},
}  # fmt: skip
_NAMES = {kind: name for name, kind in KINDS.items()}


@cache
def _fields(kind: Any) -> dict[str, Any]:
    hints = typing.get_type_hints(kind)
    names = kind._fields if issubclass(kind, tuple) else [each.name for each in dataclasses.fields(kind) if each.init]
    return {name: hints[name] for name in names}


def _is_record(kind: Any) -> bool:
    return dataclasses.is_dataclass(kind) or hasattr(kind, "_fields")


def to_json(value: Any, leave: tuple[str, ...] = ()) -> Any:
    """JSON has no NaN or infinity, so they are written as text. An empty array keeps its shape."""
    if isinstance(value, np.ndarray):
        if not value.size:
            return {"shape": list(value.shape)}
        if np.abs(value).max() < 2**53 and (value == np.rint(value)).all():
            return value.astype(int).tolist()
        return value.tolist() if np.isfinite(value).all() else to_json(value.tolist())
    if isinstance(value, np.generic):
        return to_json(value.item())
    if isinstance(value, float):
        if value.is_integer() and abs(value) < 2**53:
            return int(value)
        return value if math.isfinite(value) else str(value)
    kind: Any = type(value)
    if _is_record(kind):
        named = {"type": _NAMES[kind]} if kind in _NAMES else {}
        return named | {name: to_json(getattr(value, name)) for name in _fields(kind) if name not in leave}
    if isinstance(value, Mapping):
        if all(isinstance(key, str) for key in value):
            return {key: to_json(each) for key, each in value.items()}
        return [to_json(pair) for pair in value.items()]
    return [to_json(each) for each in value] if isinstance(value, list | tuple) else value


def from_json(value: Any, kind: Any, **given: Any) -> Any:
    """`given` holds the fields of a record that were left out. A wrong value raises an ordinary exception."""
    origin, parts = get_origin(kind), get_args(kind)
    if kind is Any:
        kind = Array if isinstance(value, list | dict) else float
    if kind in (Array, Whole, Flags):
        array = np.reshape([], list(map(int, value["shape"]))) if isinstance(value, dict) else np.array(value, float)
        return array.astype(int if kind == Whole else bool if kind == Flags else float, copy=False)
    if origin in (types.UnionType, typing.Union):
        others = [part for part in parts if part is not types.NoneType]
        if value is None and len(others) < len(parts):
            return None
        return from_json(value, _named(value, others) if len(others) > 1 else others[0])
    if origin is tuple:
        kinds = [parts[0]] * len(value) if parts[-1] is ... else parts
        return tuple(from_json(*pair) for pair in zip(value, kinds, strict=True))
    if origin in (Mapping, dict):
        pairs = value.items() if isinstance(value, dict) else value
        return {from_json(key, parts[0]): from_json(each, parts[1]) for key, each in pairs}
    if kind in (int, float):
        return kind(value)
    if kind in (str, bool) or origin is Literal:
        if not (value in parts if parts else isinstance(value, kind)):
            raise TypeError(f"{value!r:.40} is out of place")
        return value
    if kind in _NAMES or not _is_record(kind):
        kind = _named(value, [kind])
    fields = _fields(kind)
    return kind(**given, **{name: from_json(value[name], fields[name]) for name in fields if name in value})


def _named(value: Any, allowed: list[Any]) -> type:
    kind = KINDS[value["type"]]
    if not any(getattr(each, "_is_protocol", False) or issubclass(kind, each) for each in allowed):
        raise TypeError(f"{value['type']!r} is out of place")
    return kind
