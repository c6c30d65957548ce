"""The parts of a date and season(), against the same columns made by pandas."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import column

import regband as rb
from regband.data import source
from regband.data.source import open_data
from regband.engine.scan import Engine
from regband.formula import dates
from regband.formula.design import encode
from regband.formula.learning import learn
from regband.formula.specification import Formula


def table(times):
    return pd.DataFrame({"t": times, "y": np.random.default_rng(0).normal(size=len(times))})


def assert_same(terms, data, part, by_hand="C(part)", **options):
    fit = rb.fit(f"y ~ {terms}", data, **options)
    expected = rb.fit(f"y ~ {by_hand}", data.assign(part=np.array(part)), **options)
    np.testing.assert_allclose(list(fit.coef.values()), list(expected.coef.values()), rtol=1e-8)
    return list(fit.coef)


def test_parts_are_in_calendar_order():
    times = pd.date_range("1968-05-03", periods=900, freq="31h")
    data = table(times)
    assert assert_same("month(t)", data, times.month)[1:3] == ["month(t)[Feb]", "month(t)[Mar]"]
    assert assert_same("quarter(t)", data, times.quarter)[-1] == "quarter(t)[Q4]"
    assert assert_same("weekday(t)", data, times.day_of_week)[-1] == "weekday(t)[Sun]"
    assert assert_same("hour(t)", data, times.hour)[-1] == "hour(t)[23]"
    assert assert_same("C(year(t))", data, times.year)[1] == "C(year(t))[1969]"
    assert_same("year(t)", data, times.year, "part")
    assert_same("C(month(t), reference='Jul')", data, times.month, "C(part, reference=7)")
    assert_same("sin(hour(t) / 4)", data, np.sin(times.hour / 4), "part")
    assert_same("I(weekday(t) >= 'Sat')", data, times.day_of_week >= 5)
    assert_same("I(month(t) == 'Dec')", data, times.month == 12)


@pytest.mark.parametrize("time", [None, "t"])
@pytest.mark.parametrize(
    ("freq", "part", "label"),
    [
        ("ME", lambda t: t.month, "Dec"),
        ("SMS", lambda t: t.month, "Dec"),
        ("QS", lambda t: t.quarter, "Q4"),
        ("6MS", lambda t: t.month, "Jul"),
        ("W", lambda t: np.minimum(t.isocalendar().week.astype(int), 52), "W52"),
        ("2W", lambda t: (np.minimum(t.isocalendar().week.astype(int), 52) - 1) // 2, "W51"),
        ("D", lambda t: t.day_of_week, "Sun"),
        ("B", lambda t: t.day_of_week, "Fri"),
        ("h", lambda t: t.hour, "23"),
        ("20min", lambda t: t.hour, "23"),
    ],
)
def test_the_season_follows_the_step(freq, part, label, time):
    times = pd.date_range("2003-01-01", periods=200, freq=freq)
    assert assert_same("t + season(t)", table(times), part(times), "t + C(part)", time=time)[-1].endswith(f"[{label}]")


def test_numbers_that_spell_dates_have_parts():
    times = pd.date_range("2019-04-01", periods=50, freq="MS")
    for codes in (times.year * 100 + times.month, times.strftime("%Y%m%d").astype(int), 2019.25 + np.arange(50) / 12):
        data = table(np.round(codes, 3))
        assert_same("season(t)", data, times.month)
        assert_same("year(t)", data, times.year, "part")


@pytest.mark.parametrize("held", [30, 20_000])
def test_a_shuffled_panel_in_many_files_gives_the_same_season(tmp_path, monkeypatch, held):
    times = pd.date_range("2015-01-01", periods=60, freq="MS").repeat(5)
    data = table(times).assign(part=times.month).sample(frac=1, random_state=0)
    expected = list(rb.fit("y ~ C(part)", data).coef.values())
    for start in range(0, 300, 20):
        data[start : start + 20].to_parquet(tmp_path / f"{start}.parquet", index=False)
    monkeypatch.setattr(source, "KEPT_VALUES", 0)
    monkeypatch.setattr(dates, "_TIMES", held)
    np.testing.assert_allclose(list(rb.fit("y ~ season(t)", tmp_path / "*.parquet").coef.values()), expected)


def test_levels_are_those_of_the_rows_used():
    data = table(pd.date_range("2020-01-01", periods=48, freq="MS"))
    data.loc[data.t.dt.month.isin([1, 6, 12]), "y"] = np.nan
    fit = rb.fit("y ~ season(t)", data)
    assert len(fit.coef) == 9 and list(fit.coef)[1] == "season(t)[Mar]"
    new = pd.DataFrame({"t": pd.to_datetime(["2030-02-17", "2030-01-01", "2030-06-01", "2030-12-01", None])})
    np.testing.assert_allclose(column(fit.predict(new), "estimate"), [fit.coef["Intercept"], *[np.nan] * 4])


def test_parts_and_quoted_times_are_on_the_clock_of_the_zone():
    times = pd.date_range("2024-03-29", periods=100, freq="h", tz="Europe/Berlin")
    opened = open_data(table(times), [])
    spec = Formula("y ~ season(t) + weekday(t) + I(t >= '2024-04-01')", None, None, None).specify(opened)
    rows = opened.source(spec.uses, Engine().fold, {})
    rows = replace(rows, readings={use: replace(read, zone="Europe/Berlin") for use, read in rows.readings.items()})
    design = encode(spec, learn(spec, rows, lambda kernel: kernel(rows.parts[0])))
    found = [
        np.array(design.labels(factor))[design.codes(factor, rows.parts[0].values).astype(int)].tolist()
        for _, (factor,), _ in design.terms
    ]
    assert found[0] == list(map(str, times.hour)) and found[1] == [day[:3] for day in times.day_name()]
    assert found[2] == list(map(str, times.month == 4))


def test_refusals_and_their_advice():
    with pytest.raises(rb.RegbandError, match="no season"):
        rb.fit("y ~ season(t)", table(pd.date_range("1990-01-01", periods=30, freq="YS")))
    with pytest.raises(rb.RegbandError, match="'Sat'"):
        rb.fit("y ~ I(weekday(t) > 4)", table(pd.date_range("1990-01-01", periods=30)))
    data = table(np.arange(40) % 12 + 1)
    with pytest.raises(rb.RegbandError, match="plain numbers") as refusal:
        rb.fit("y ~ season(t)", data)
    advice = re.findall(r"write (.*?)\.", str(refusal.value))
    assert [len(rb.fit(f"y ~ {terms}", data).coef) for terms in advice] == [12, 3]
