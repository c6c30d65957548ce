"""The parts of a date, and season(): the part that the step of the series implies."""

from collections.abc import Callable, Generator
from dataclasses import replace
from typing import Any

import numpy as np

from regband.arrays import Array
from regband.data.calendar import DAY, Calendar, months_of, to_clock, weekdays_of
from regband.data.labels import UNSEEN, Levels
from regband.data.reading import Reading
from regband.errors import RegbandError, quote
from regband.formula.syntax import Node
from regband.frozen import frozen

PARTS = ("year", "month", "quarter", "weekday", "hour", "season")
# The labels of the parts that are numbered from 1.
LABELS = {
    "month": ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"),
    "quarter": ("Q1", "Q2", "Q3", "Q4"),
    "weekday": ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"),
    "week": tuple(f"W{week:02}" for week in range(1, 53)),
}
_TIMES = 20_000  # the step is learnt from this many first distinct times, so that a stream is never held


@frozen
class DatePart:
    part: str
    coding: str  # as in a Calendar
    zone: str  # empty where there is none
    weeks: int = 1  # that share a level, where the step is several of them
    present: tuple[int, ...] = ()  # the values in the rows used

    def __call__(self, times: Array) -> Array:
        """The part as a number."""
        seconds = to_clock(times, self.coding, self.zone or None)
        known = ~np.isnan(seconds)
        return np.where(known, self._number(np.floor(np.where(known, seconds, 0)).astype(np.int64)), np.nan)

    def _number(self, seconds: Array) -> Array:
        days = seconds // DAY
        if self.part == "hour":
            hour: Array = seconds // 3600 % 24
            return hour
        if self.part == "weekday":
            return weekdays_of(days) + 1
        if self.part == "week":  # ISO 8601's, but week 53 joins week 52, since most histories lack it
            thursdays = (days - weekdays_of(days) + 3).view("M8[D]")
            week = np.minimum((thursdays - thursdays.astype("M8[Y]")).astype(np.int64) // 7, 51)
            first: Array = week // self.weeks * self.weeks + 1
            return first
        year, month = np.divmod(months_of(days).astype(np.int64), 12)
        number: Array = year + 1970 if self.part == "year" else (month if self.part == "month" else month // 3) + 1
        return number

    def codes(self, times: Array) -> Array:
        """The part as a category: its position among the levels."""
        numbers, present = self(times), np.array(self.present)
        positions = np.searchsorted(present[:-1], numbers)
        return np.where(present[positions] == numbers, positions, np.where(np.isnan(numbers), np.nan, UNSEEN))

    @property
    def labels(self) -> Levels:
        return Levels(LABELS[self.part][number - 1] if self.part in LABELS else str(number) for number in self.present)


@frozen
class _Distinct:
    """The lowest distinct values, whatever the order of the rows."""

    values: Array

    @classmethod
    def of(cls, values: Array) -> "_Distinct":
        return cls(np.unique(values)[:_TIMES].copy())

    def __add__(self, other: "_Distinct") -> "_Distinct":
        return self.of(np.concatenate([self.values, other.values]))


def date_part(call: Node, reading: Reading) -> Generator[Callable[[Array], Any], Any, DatePart]:
    """It learns as the other transforms do."""
    part = DatePart(call.value, "date", reading.zone or "")
    if call.value == "season" or reading.kind != "date":
        calendar = Calendar.of((yield _Distinct.of).values, reading)
        if calendar.coding == "number":
            raise _no_dates(call)
        part = replace(part, coding=calendar.coding)
        part = _season(part, calendar, call) if call.value == "season" else part
    numbers = (yield lambda times: _Distinct.of(part(times))).values
    return replace(part, present=tuple(int(number) for number in numbers[~np.isnan(numbers)]))


def _season(part: DatePart, calendar: Calendar, call: Node) -> DatePart:
    if not calendar.cycle:
        raise RegbandError(
            f"The times in {quote(call.children[0].value)} are a year or more apart, so they have no season. "
            f"Leave {call.text} out of the formula."
        )
    if calendar.cycle != "year":
        return replace(part, part="hour" if calendar.cycle == "day" else "weekday")
    if calendar.days < 9 or (calendar.regular and calendar.days % 7 == 0):
        return replace(part, part="week", weeks=round(calendar.days / 7))
    return replace(part, part="quarter" if calendar.period == 4 else "month")


def _no_dates(call: Node) -> RegbandError:
    column = call.children[0]
    name = column.typed
    advice = f"If it already holds the {call.value}, write {name if call.value == 'year' else f'C({name})'}."
    if call.value == "season":
        advice += f" For a cycle of length 12 in it, write sin(2 * pi * {name} / 12) + cos(2 * pi * {name} / 12)."
    return RegbandError(
        f"{call.text} needs dates, or codes such as 202312, but {quote(column.value)} holds plain numbers. {advice}"
    )
