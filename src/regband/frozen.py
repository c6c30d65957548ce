"""Values that never change, and their fields that are worked out on first use."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar, dataclass_transform

_Class = TypeVar("_Class")
_Value = TypeVar("_Value")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen(kind: type[_Class]) -> type[_Class]:
    """A dataclass that the type checker keeps frozen. Freezing it at run time triples the cost of making one.

    What users hold, and what serves as a key, is a frozen dataclass instead.
    """
    return dataclass(kind)


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(field,))
def frozen_by_name(kind: type[_Class]) -> type[_Class]:
    """The same, with fields that are given by name, so that a subclass can add to them."""
    return dataclass(kind, kw_only=True)


class lazy(Generic[_Value]):
    """`functools.cached_property` as it is from Python 3.12. Before that, all instances and threads share one lock."""

    def __init__(self, compute: Callable[[Any], _Value]) -> None:
        self.compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> _Value:
        if instance is None:
            return self  # type: ignore[return-value]
        object.__setattr__(instance, self.compute.__name__, value := self.compute(instance))
        return value
