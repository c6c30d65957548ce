"""The calendar that a series keeps: how long its step is, where a time lies on it, and which times come next."""

from dataclasses import replace
from itertools import product
from typing import Any, Literal, TypeAlias

import numpy as np
import polars as pl

from regband.arrays import Array
from regband.data.reading import Reading
from regband.frozen import frozen

# How times are written: as plain numbers, as days since 1970 in UTC, or as numbers that spell a date.
Coding: TypeAlias = Literal["number", "date", "202312", "20231231", "20234", "1949.083"]
# What is counted: the numbers themselves, seconds elapsed, seconds on the local clock, open days, or months.
Unit: TypeAlias = Literal["number", "second", "clock", "day", "month"]

DAY = 86_400
_YEAR = 365.25
_SLACK = 0.15  # of a step. It takes in a week's Thursday for its Friday, and years rounded to two decimals.
_WEEKDAYS, _EVERY_DAY = "1111100", "1111111"
_SECONDS = {"week": 7 * DAY, "day": DAY, "hour": 3600, "minute": 60, "second": 1}
_YEAR_PLACE = {"202312": 100, "20231231": 10_000, "20234": 10, "1949.083": 1}


@frozen
class Calendar:
    coding: Coding
    unit: Unit
    origin: float = 0.0  # the first time, in units
    size: float = 1.0  # of a step, in units
    regular: bool = True  # false where the times keep no calendar, and the step is their median gap
    zone: str | None = None
    open_days: str = _EVERY_DAY  # from Monday, where days are counted
    day: int = 1  # of the month, where months are counted; 31 is the last
    roll: str = ""  # "forward" or "backward" where that day is moved off a weekend
    clock: float = 0.0  # seconds after midnight, where days or months are counted

    @classmethod
    def of(cls, times: Array, reading: Reading) -> "Calendar":
        """Learn from one or more times, which are finite, distinct and sorted."""
        coding = "date" if reading.kind == "date" else _coding(times)
        if coding != "number":
            return _of_dates(times, coding, reading.zone if coding == "date" else None)
        plain = cls(coding, "number")
        found = plain._exact(times) or plain._rounded(times) or plain._uneven(times)
        in_years = found.regular and found.size in (1 / 12, 1 / 4) and _are_years(times[0], times[-1])
        return replace(found, coding="1949.083") if in_years else found

    def steps(self, times: Array) -> Array:
        """Positions on the calendar. The first time is 0, and a gap counts its missing periods."""
        positions = (self._count(np.asarray(times, float)) - self.origin) / self.size
        nearest = np.rint(positions)
        return np.where(self.regular & (np.abs(positions - nearest) <= _SLACK), nearest, positions)

    def after(self, last_time: float, count: int) -> Array:
        """The times that follow, written as the series writes them."""
        last = np.array([last_time], float)
        start = self.origin + self.size * self.steps(last) if self.regular else self._count(last)
        units: Array = start + self.size * np.arange(1, count + 1)
        if self.unit in ("number", "second"):
            return units if self.unit == "number" else units / DAY
        if self.unit == "month":
            units = self._days_in(np.rint(units)) * DAY + self.clock
        elif self.unit == "day":
            days = np.busday_offset(np.datetime64(0, "D"), np.rint(units).astype(np.int64), "forward", self.open_days)
            units = days.astype(float) * DAY + self.clock
        return from_clock(units, self.coding, self.zone)

    @property
    def days(self) -> float:
        """The usual length of a step in days, or 0 for plain numbers."""
        years = _YEAR * (self.coding != "number")
        return self.size * {"number": years, "month": _YEAR / 12, "day": 1}.get(self.unit, 1 / DAY)

    @property
    def cycle(self) -> str:
        """What the seasons repeat in: "day", "week" or "year". It is empty for yearly steps and plain numbers."""
        if not 0 < self.days < 300:
            return ""
        return "day" if self.days < 0.9 else "week" if self.days < 5 else "year"

    @property
    def period(self) -> int:
        """The steps in a cycle, or 1 where there is none or they do not fill it. A year counts as 52 weeks."""
        if not self.cycle:
            return 1
        steps = {"day": 1, "week": self.open_days.count("1"), "year": _YEAR}[self.cycle] / self.days
        return round(steps) if abs(steps - round(steps)) < 0.2 else 1

    @property
    def word(self) -> str:
        """The step, for messages: "month", "weekday" or "15 minutes"."""
        if self.coding == "number":
            return "step"
        if self.unit == "day":
            return {_EVERY_DAY: "day", _WEEKDAYS: "weekday"}.get(self.open_days, "open day")
        size, lengths = self.size, _SECONDS
        if self.unit in ("month", "number"):
            size, lengths = round(12 * self.days / _YEAR), {"year": 12, "month": 1}
            if size == 3:
                return "quarter"
        name = next((name for name, length in lengths.items() if size % length == 0), "second")
        return name if size == lengths[name] else f"{size / lengths[name]:g} {name}s"

    def _count(self, times: Array) -> Array:
        if self.unit == "number":
            return times
        seconds = to_clock(times, self.coding, None if self.unit == "second" else self.zone)
        if self.unit in ("second", "clock"):
            return seconds
        known = ~np.isnan(seconds)
        days = np.where(known, seconds // DAY, 0)
        counts = months_of(days) if self.unit == "month" else _open_days_before(days, self.open_days)
        return np.where(known, counts, np.nan)

    def _days_in(self, months: Array) -> Array:
        """The day on which each of these months is dated."""
        days: Array = np.minimum(_first_days(months) + self.day - 1, _first_days(months + 1) - 1)
        roll: Any = self.roll
        return np.busday_offset(days.astype(np.int64).view("M8[D]"), 0, roll).astype(float) if roll else days

    def _exact(self, units: Array, share: float = 0.25) -> "Calendar | None":
        """Where every gap is a multiple of the shortest, and at least this share of them is one step."""
        gaps = np.diff(units)
        if not len(gaps) or gaps.min() <= 0:
            return None
        counts = np.rint(gaps / gaps.min())
        size = float((units[-1] - units[0]) / counts.sum())
        if np.abs(gaps - size * counts).max() > 1e-6 * size or np.count_nonzero(counts == 1) < share * len(gaps):
            return None
        simple = _simple(size, self.unit)
        return replace(self, origin=float(units[0]), size=simple if abs(simple - size) < 1e-9 * size else size)

    def _rounded(self, units: Array) -> "Calendar | None":
        """Where the times lie near even ones, as when they were rounded or a clock was read a little late."""
        gaps = np.diff(units)
        if len(gaps) < 2 or gaps.min() <= 0:
            return None
        short = np.partition(gaps, len(gaps) // 4)[len(gaps) // 4]
        counts = np.rint(gaps / gaps[np.abs(gaps - short) < 0.4 * short].mean())
        if not counts.all():
            return None
        steps = np.append(0, np.cumsum(counts))
        mean = float((units[-1] - units[0]) / steps[-1])
        for size in [_simple(mean, self.unit), *[mean] * (self.unit == "number")]:
            origins = units - size * steps
            origin = _middle(origins)
            if self.unit == "number" and abs(origin / size - round(origin / size)) < _SLACK / 2:
                origin = size * round(origin / size)
            if np.abs(origins - origin).max() <= _SLACK * size:
                return replace(self, origin=origin, size=size)
        return None

    def _uneven(self, units: Array) -> "Calendar":
        gaps = np.diff(units)
        size = _middle(gaps[gaps > 0]) if gaps.any() else 1.0 if self.unit in ("number", "month") else float(DAY)
        return replace(self, origin=float(units[0]), size=size, regular=False)


def _of_dates(times: Array, coding: Coding, zone: str | None) -> Calendar:
    """The first calendar that fits. Exact ones come first, so that steps of 28 days are not taken for months."""
    elapsed = to_clock(times, coding, None)
    local = to_clock(times, coding, zone) if zone else elapsed
    days, gaps = local // DAY, np.diff(elapsed)
    base = Calendar(coding, "clock", zone=zone)
    dated = replace(base, clock=float(local[-1] % DAY))
    monthly = None
    if days[-1] - days[0] >= 26 * (len(days) - 1):
        months = months_of(days)
        monthly, exact = _by_month(replace(dated, unit="month"), days, months)
        if exact and (len(days) > 1 or coding == "202312"):
            return monthly._exact(months) or monthly._uneven(months)
        monthly = monthly._exact(months, 0.75)
    # Hours go on evenly through a clock change. Longer steps keep to the local clock, unless the data shows otherwise.
    clocks = [(replace(base, unit="second"), elapsed)] if zone else []
    if not zone or gaps.min(initial=DAY) > 3600:
        clocks.insert(0, (base, local))
    even = next(filter(None, (clock._exact(seconds) for clock, seconds in clocks)), None)
    if even and gaps.max() < 1.5 * even.size:
        return even
    clock, seconds = clocks[0]
    return (
        _by_day(replace(dated, unit="day"), days)
        or even
        or monthly
        or clock._rounded(seconds)
        or clock._uneven(seconds)
    )


def _by_month(base: Calendar, days: Array, months: Array) -> tuple[Calendar, bool]:
    """The rule for the day of the month that fits most of the dates, and whether it fits all."""
    usual = int(_middle(days - _first_days(months))) + 1
    best, most = base, -1
    for roll, day in product(("", "backward", "forward"), (1,) if usual == 1 else (31, usual, 1)):
        rule = replace(base, day=day, roll=roll)
        if (fitting := int(np.count_nonzero(rule._days_in(months) == days))) > most:
            best, most = rule, fitting
        if most == len(days):
            break
    return best, most == len(days)


def _by_day(base: Calendar, days: Array) -> Calendar | None:
    """Days in a row, but for the days of the week that never occur. A fortnight is needed to tell which they are."""
    seen = np.bincount(weekdays_of(days).astype(np.intp), minlength=7) > 0
    open_days = "".join("01"[is_open] for is_open in seen.tolist())
    if days[-1] - days[0] < 14:
        open_days = _EVERY_DAY if seen[5:].any() else _WEEKDAYS
    found = replace(base, open_days=open_days)._exact(_open_days_before(days, open_days), 0.6)
    return found if found and found.size == 1 and seen.sum() > 1 else None


def _open_days_before(days: Array, open_days: str) -> Array:
    """Counted from 1970-01-01, which was a Thursday. A closed day counts as the next open one."""
    within = np.cumsum([0, *map(int, open_days[3:] + open_days[:3])])
    weeks, rest = np.divmod(days.astype(np.int64), 7)
    counts: Array = (weeks * within[-1] + within[rest]).astype(float)
    return counts


def _middle(values: Array) -> float:
    """The lower median, which is one of the values, so that whole days stay whole."""
    middle = (len(values) - 1) // 2
    return float(np.partition(values, middle)[middle])


def _simple(size: float, unit: Unit) -> float:
    """The nearest step that someone would choose: whole days, hours or minutes, a whole number, or one over one."""
    whole = next((length for length in (DAY, 3600, 60) if unit in ("second", "clock") and size > 0.9 * length), 1)
    return float(whole * round(size / whole)) if size > 0.75 else 1 / round(1 / size)


def _are_years(first: float, last: float) -> bool:
    return bool(first >= 1600 and last < 2300)


def _coding(times: Array) -> Coding:
    """Numbers spell dates only if all of them do. Five digits could be a count, unless a year is seen to turn."""
    codings: tuple[Coding, ...] = ("202312", "20231231", "20234")
    for coding in codings:
        place = _YEAR_PLACE[coding]
        if _are_years(times[0] / place, times[-1] / place) and not np.isnan(to_clock(times, coding, None)).any():
            return coding if coding != "20234" or (len(times) > 4 and {1, 7} <= set(np.diff(times))) else "number"
    return "number"


def months_of(days: Array) -> Array:
    """Months since January 1970."""
    return days.astype(np.int64).view("M8[D]").astype("M8[M]").astype(float)


def weekdays_of(days: Array) -> Array:
    """Monday is 0."""
    weekdays: Array = (days + 3) % 7
    return weekdays


def _first_days(months: Array) -> Array:
    return months.astype(np.int64).view("M8[M]").astype("M8[D]").astype(float)


def to_clock(times: Array, coding: str, zone: str | None) -> Array:
    """Seconds since 1970 on the local clock. A time that is missing, or a number that spells no date, gives NaN."""
    known = np.abs(times) < 1e8
    times = np.where(known, times, 0)
    if coding == "date":
        seconds = np.round(times * DAY, 5)  # days in float64 miss a whole hour by up to a microsecond
        if zone:
            moments = _moments(seconds).dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
            seconds = _seconds(moments.dt.replace_time_zone(None))
        return np.where(known, seconds, np.nan)
    year, rest = np.divmod(times, _YEAR_PLACE[coding])
    if coding == "1949.083":
        return np.where(known, _first_days(12 * (year - 1970) + np.floor(12 * rest + _SLACK)) * DAY, np.nan)
    month, day = np.divmod(rest, 100) if coding == "20231231" else (3 * rest - 2 if coding == "20234" else rest, 1)
    months = 12 * (year - 1970) + month - 1
    days = _first_days(months) + day - 1
    valid = (times % 1 == 0) & (year >= 1000) & (year <= 9999) & (month >= 1) & (month <= 12)
    return np.where(valid & (months_of(days) == months), days * DAY, np.nan)


def from_clock(seconds: Array, coding: str, zone: str | None) -> Array:
    """The inverse. An hour that the clock repeats is its first occurrence, and one that it skips is the next."""
    if coding == "date" and zone:
        exact, later = (
            _moments(seconds + shift).dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
            for shift in (0, 3600)
        )
        seconds = _seconds(exact.fill_null(later))
    if coding == "date":
        return seconds / DAY
    months = months_of(seconds // DAY)
    year, month = np.divmod(months, 12)
    day = seconds // DAY - _first_days(months)
    rest = {"202312": month, "20234": month // 3, "20231231": 100 * (month + 1) + day}[coding] + 1
    codes: Array = (year + 1970) * _YEAR_PLACE[coding] + rest
    return codes


def _moments(seconds: Array) -> pl.Series:
    return pl.Series(np.rint(seconds * 1e6).astype(np.int64)).cast(pl.Datetime("us"))


def _seconds(moments: pl.Series) -> Array:
    seconds: Array = moments.to_physical().to_numpy() / 1e6
    return seconds
