"""Comparisons: what a quoted value stands for, and how two columns of labels are matched."""

from collections.abc import Mapping
from datetime import UTC, datetime

import numpy as np

from regband.arrays import Array
from regband.data.batch import Use
from regband.data.calendar import DAY, from_clock, to_clock
from regband.data.labels import UNSEEN, Levels, as_number
from regband.data.reading import Reading
from regband.errors import RegbandError, quote, suggest
from regband.formula.dates import LABELS
from regband.formula.syntax import Node
from regband.frozen import frozen

_OPERATORS = {
    ">": np.greater, ">=": np.greater_equal, "<": np.less, "<=": np.less_equal, "==": np.equal, "!=": np.not_equal,
}  # fmt: skip


@frozen
class Quoted:
    """A quoted value as a number: a level's position, seconds since 1970 in UTC, or itself."""

    value: float
    kind: str  # of the column, as in its reading

    def __call__(self, values: Array) -> tuple[Array, float]:
        if self.kind == "date":  # days are rounded, so two ways of reaching one moment need not be equal
            return to_clock(values, "date", None), self.value
        return _seen(values) if self.kind == "category" else values, self.value


@frozen
class Paired:
    """The position of each level of the right column among those of the left. It is empty for numbers."""

    positions: tuple[float, ...]

    def __call__(self, left: Array, right: Array) -> tuple[Array, Array]:
        if not self.positions:
            return left, right
        return _seen(left), np.array([*self.positions, np.nan])[np.where(right >= 0, right, -1).astype(np.intp)]


def _seen(codes: Array) -> Array:
    """A level that the fit never saw may be a slip for the one compared, so it gets no answer."""
    return np.where(codes == UNSEEN, np.nan, codes)


def compare(operator: str, left: Array, right: Array) -> Array:
    return np.where(np.isnan(left) | np.isnan(right), np.nan, _OPERATORS[operator](left, right))


def as_they_are(comparison: Node) -> list[Use]:
    """The columns that need not hold numbers: one beside a quoted value, or two that are tested for equality."""
    left, right = comparison.children
    if left.kind == "name" and (right.kind == "string" or (right.kind == "name" and comparison.value in ("==", "!="))):
        return [Use(side.value, "either") for side in (left, right) if side.kind == "name"]
    return []


def settle(comparison: Node, readings: Mapping[Use, Reading], levels: Mapping[Use, Levels]) -> Quoted | Paired | None:
    """What a comparison needs to know of the data, if anything."""
    (left, right), uses = comparison.children, as_they_are(comparison)
    if len(uses) == 2:
        if (uses[0] in levels) != (uses[1] in levels):
            raise RegbandError(f"{quote(comparison.text)} compares a category with numbers. Make them the same kind.")
        return Paired(tuple(float(levels[uses[0]].position(label)) for label in levels.get(uses[1], ())))
    if right.kind != "string":
        for column, other in ((left, right), (right, left)):
            is_date = column.kind == "name" and readings[Use(column.value, "number")].kind == "date"
            if is_date and not any(node.kind == "name" for node in other.walk()):
                raise RegbandError(
                    f"{quote(comparison.text)} compares dates with a number. Put a whole date in quotes: '2024-01-31'."
                )
        return None
    if not uses:
        return Quoted(_position(left.text, Levels(LABELS[left.value]), right.value) + 1, "number")
    if uses[0] in levels:
        return Quoted(_position(left.text, levels[uses[0]], right.value), "category")
    if readings[uses[0]].kind == "date":
        return Quoted(_seconds(right.value, readings[uses[0]].zone), "date")
    number = {"True": 1.0, "False": 0.0}.get(right.value, as_number(right.value))
    if number is None:
        raise RegbandError(f"{quote(left.text)} holds numbers, so compare it with a number, not {quote(right.value)}.")
    return Quoted(number, "number")


def _position(name: str, labels: Levels, label: str) -> float:
    position = labels.position(label)
    if position == UNSEEN:
        raise RegbandError(f"{name} has no level {quote(label)} in the rows used. {suggest(label, labels)}")
    return float(position)


def _seconds(text: str, zone: str | None) -> float:
    """A time without an offset of its own is on the column's clock."""
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise RegbandError(
            f"Cannot read {quote(text)} as a date. Write it as '2024-01-31' or '2024-01-31 18:00'."
        ) from None
    seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return round(float(from_clock(np.array([seconds]), "date", None if moment.tzinfo else zone)[0]) * DAY, 5)
