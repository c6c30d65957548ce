"""How summaries combine. Every merge is associative and keeps the order of the rows."""

from typing import Any

import numpy as np

from regband.frozen import frozen


def merge(left: Any, right: Any) -> Any:
    """Tuples merge by position and dicts by key. All else adds, so lists are joined. None is nothing."""
    if left is None or right is None:
        return right if left is None else left
    if isinstance(left, tuple):
        merged = map(merge, left, right)
        return left._make(merged) if hasattr(left, "_make") else tuple(merged)
    if isinstance(left, dict):
        return {key: merge(left.get(key), right.get(key)) for key in left | right}
    return left + right


@frozen
class Largest:
    """An elementwise maximum."""

    value: Any

    def __add__(self, other: "Largest") -> "Largest":
        return Largest(np.maximum(self.value, other.value))
