"""pandas makes the calendars, and says which times come next."""

import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest

from regband.data.calendar import Calendar
from regband.data.reading import Reading


def dates(start, freq, zone=None):
    return pd.date_range(start, periods=130, freq=freq, tz=zone)


def coded(times):
    """The values and the reading of a column."""
    if not isinstance(times, pd.DatetimeIndex):
        return np.array(times, float), Reading()
    return times.as_unit("us").asi8 / 86_400e6, Reading("date", zone=times.tz and str(times.tz))


def calendar_of(times):
    return Calendar.of(*coded(times))


MONTHS = dates("2019-01-01", "MS")
CALENDARS = {
    "counts": (np.arange(130), "step", 1),
    "fives": (1000 + 5 * np.arange(130), "step", 1),
    "tenths": (0.3 * np.arange(130), "step", 1),
    "years as numbers": (1890 + np.arange(130), "step", 1),
    "five digits": (20231 + np.arange(130), "step", 1),
    "six digits": (202301 + np.arange(130), "step", 1),
    "fractional years": (1949 + np.arange(130) / 12, "month", 12),
    "fractional quarters": (1949.25 + np.arange(130) / 4, "quarter", 4),
    "month starts": (MONTHS, "month", 12),
    "month ends": (dates("1965-02-28", "ME"), "month", 12),
    "mid-month": (MONTHS + pd.Timedelta(days=14, hours=12), "month", 12),
    "the 30th": (MONTHS.map(lambda month: month + pd.DateOffset(day=30)), "month", 12),
    "last business days": (dates("2019-01-01", "BME"), "month", 12),
    "first business days": (dates("2019-01-01", "BMS"), "month", 12),
    "months in a zone": (dates("2019-01-01", "MS", "Europe/Berlin"), "month", 12),
    "quarters": (dates("1990-01-01", "QS"), "quarter", 4),
    "quarter ends": (dates("1990-01-01", "QE-NOV"), "quarter", 4),
    "half years": (dates("1950-01-01", "6MS"), "6 months", 2),
    "years": (dates("1900-01-01", "YE"), "year", 1),
    "weeks": (dates("2020-01-01", "W"), "week", 52),
    "four weeks": (dates("2020-01-01", "28D"), "4 weeks", 13),
    "every other day": (dates("2020-01-01", "2D"), "2 days", 1),
    "days": (dates("2020-01-01", "D"), "day", 7),
    "days in a zone": (dates("2024-01-01", "D", "Europe/London"), "day", 7),
    "days before a clock change": (dates("2023-12-01", "D", "Europe/Berlin"), "day", 7),
    "UTC days in a zone": (dates("2024-01-01", "D", "UTC").tz_convert("America/New_York"), "day", 7),
    "weekdays": (dates("2024-01-03", "B"), "weekday", 5),
    "weekdays in a zone": (dates("2024-01-03", "B", "Australia/Sydney"), "weekday", 5),
    "six days a week": (dates("1969-11-03", pd.offsets.CDay(weekmask="1111110")), "open day", 6),
    "hours": (dates("2024-03-29", "h"), "hour", 24),
    "hours in spring": (dates("2024-03-29", "h", "Europe/Berlin"), "hour", 24),
    "hours in autumn": (dates("2024-10-25", "h", "Europe/Berlin"), "hour", 24),
    "hours before a clock change": (dates("2024-10-22", "h", "Europe/Berlin"), "hour", 24),
    "six local hours": (dates("2024-03-20", "6h").tz_localize("Europe/Berlin"), "6 hours", 4),
    "minutes": (dates("2024-11-03 00:30", "min", "America/New_York"), "minute", 1440),
    "quarter hours": (dates("2024-01-01", "15min"), "15 minutes", 96),
    "202312": (MONTHS.strftime("%Y%m").astype(int), "month", 12),
    "202312 by quarters": (dates("1990-03-01", "3MS").strftime("%Y%m").astype(int), "quarter", 4),
    "20231231": (dates("2023-11-01", "D").strftime("%Y%m%d").astype(int), "day", 7),
    "20231231 on weekdays": (dates("2023-11-01", "B").strftime("%Y%m%d").astype(int), "weekday", 5),
    "20231231 at month ends": (dates("2013-11-01", "ME").strftime("%Y%m%d").astype(int), "month", 12),
    "20234": (dates("1990-04-01", "QS").to_period("Q").strftime("%Y%q").astype(int), "quarter", 4),
}


@pytest.mark.parametrize("missing", [0, 0.15])
@pytest.mark.parametrize("name", CALENDARS)
def test_steps_count_periods_and_the_calendar_goes_on(name, missing):
    every, word, period = CALENDARS[name]
    times, reading = coded(every)
    kept = np.r_[0, 1 + np.flatnonzero(np.random.default_rng(1).random(98) >= missing), 99]
    calendar = Calendar.of(times[kept], reading)
    assert (calendar.regular, calendar.word, calendar.period) == (True, word, period)
    assert calendar.steps(times).tolist() == list(range(130))
    np.testing.assert_allclose(calendar.after(times[99], 30), times[100:], rtol=1e-15)
    assert Calendar(**json.loads(json.dumps(asdict(calendar)))) == calendar


@pytest.mark.parametrize("digits", [2, 3])
def test_years_rounded_as_r_prints_them(digits):
    exact = 1949 + np.arange(5, 150) / 12
    kept = np.r_[:30, 70:140]
    calendar = calendar_of(exact[kept].round(digits))
    assert calendar.period == 12 and calendar.steps(exact[kept].round(digits)).tolist() == kept.tolist()
    np.testing.assert_allclose(calendar.after(exact[139].round(digits), 5), exact[140:], rtol=1e-14)


def test_a_clock_change_without_a_zone_is_a_gap():
    times, reading = coded(dates("2024-03-30", "h", "Europe/Berlin").tz_localize(None))
    calendar = Calendar.of(times, reading)
    assert calendar.word == "hour" and sorted(np.diff(calendar.steps(times))) == [1] * 128 + [2]


def test_a_midnight_that_the_clock_skips_becomes_one_o_clock():
    times, reading = coded(dates("2018-06-27", "D", "America/Sao_Paulo"))
    expected = pd.DatetimeIndex(["2018-11-04 01:00", "2018-11-05"], tz="America/Sao_Paulo")
    np.testing.assert_array_equal(Calendar.of(times, reading).after(times[-1], 2), coded(expected)[0])


@pytest.mark.parametrize(("freq", "word"), [("W-FRI", "week"), ("BME", "month")])
def test_a_date_moved_by_a_holiday_is_still_one_step(freq, word):
    times, reading = coded(dates("2010-01-01", freq))
    moved = times[:100] - np.isin(np.arange(100), [0, 17, 51, 99])
    calendar = Calendar.of(moved, reading)
    assert calendar.word == word and calendar.steps(moved).tolist() == list(range(100))
    np.testing.assert_array_equal(calendar.after(moved[-1], 30), times[100:])


@pytest.mark.parametrize("reading", [Reading(), Reading("date")], ids=["numbers", "dates"])
def test_irregular_times_fall_back_to_the_median_gap(reading):
    gaps = np.random.default_rng(0).integers(1, 20, 51)
    times, median = np.r_[0.0, gaps.cumsum()], np.median(gaps)
    calendar = Calendar.of(times, reading)
    assert not calendar.regular
    np.testing.assert_allclose(calendar.steps(times), times / median)
    assert calendar.after(times[-1], 2).tolist() == [times[-1] + median, times[-1] + 2 * median]


def test_what_is_no_time_has_no_position():
    assert np.isnan(calendar_of([202311, 202312, 202401]).steps([202413, np.nan, np.inf, 202401.5, 5])).all()
    assert np.isnan(calendar_of(dates("2024-01-01", "B")).steps([np.nan, np.inf])).all()


@pytest.mark.parametrize("seed", range(4))
def test_any_times_get_rising_positions_and_later_times(seed):
    rng = np.random.default_rng(seed)
    for _ in range(300):
        gaps = rng.choice(rng.choice([1 / 24, 0.5, 1, 2, 3, 7, 28, 30, 31, 365], rng.integers(1, 4)), rng.integers(30))
        times = rng.integers(-3000, 17_000) + np.r_[0, gaps.cumsum()]
        calendar = Calendar.of(times, Reading(rng.choice(["date", "number"]), zone=[None, "Asia/Tokyo"][seed % 2]))
        later = calendar.after(times[-1], 3)
        assert (np.diff(np.r_[times[-1], later]) > 0).all() and (np.diff(calendar.steps(times)) > 0).all()
        np.testing.assert_allclose(np.diff(calendar.steps(np.r_[times[-1], later])), 1, atol=1e-6)
