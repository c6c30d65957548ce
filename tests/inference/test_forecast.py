from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import same

import regband as rb

RNG = np.random.default_rng(0)
WALK = 50 + RNG.normal(size=60).cumsum()
CALENDARS = {
    "weekdays": pd.bdate_range("2024-01-01", periods=63),
    "month ends": pd.date_range("2019-01-31", periods=63, freq="ME"),
    "hours over a clock change": pd.date_range("2024-03-28 13:00", periods=63, freq="h", tz="Europe/Berlin"),
    "202312": pd.date_range("2019-01-01", periods=63, freq="MS").strftime("%Y%m").astype(int),
    "years": pd.Index(np.arange(1950, 2013)),
}


@pytest.mark.parametrize("name", CALENDARS)
def test_every_calendar_goes_on_in_its_own_type(name):
    times, plain = CALENDARS[name], rb.fit("y ~ 1", {"y": WALK, "t": np.arange(60)}, time="t").forecast(3)
    found = rb.fit("y ~ 1", pd.DataFrame({"y": WALK, "t": times[:60]}), time="t").forecast(3)
    assert list(found["t"]) == list(times[60:]) and str(found["t"].iloc[0]) == str(times[60])
    np.testing.assert_allclose(found["pred_high"], plain["pred_high"])


@pytest.mark.parametrize("response", ["sales", "log(sales)"])
def test_forecast_predict_total_and_probability_agree(response, tmp_path):
    fit, undo = (
        rb.fit(f"{response} ~ month + season(month)", rb.example("sales"), time="month"),
        {"back_transform": "log" in response},
    )
    table = fit.forecast(12, **undo)
    assert table["month"][0] == date(2026, 1, 1) and table["note"].is_null().all()
    assert (np.diff(table["pred_low", "conf_low", "estimate", "conf_high", "pred_high"]) > 0).all()
    same(fit.predict(table["month",], **undo), table.drop("month"))
    same(
        fit.predict(table["month",], interval="confidence", **undo)["estimate", "conf_low"],
        table["estimate", "conf_low"],
    )
    same(rb.load(fit.save(tmp_path / "model.json")).forecast(12, **undo), table)
    total = fit.forecast(12, total=True, **undo)
    same(total, fit.total(table["month",], **undo))
    assert total["estimate"][0] == pytest.approx(table["estimate"].sum())
    assert fit.probability(table[-1:, :1], above=table["pred_high"][-1], **undo)["probability"][0] == pytest.approx(
        0.025
    )
    mixed = {"month": [date(2025, 11, 1), date(2025, 12, 1), date(2026, 1, 1)]}
    assert fit.total(mixed, **undo)["estimate"][0] == pytest.approx(fit.predict(mixed, **undo)["estimate"].sum())


def test_other_predictors_and_weights_come_from_new():
    x = RNG.normal(size=60)
    fit = rb.fit(
        "y ~ x", {"y": WALK + 5 * x, "x": x, "t": np.arange(60), "w": 1 + np.arange(60) % 2}, time="t", weights="w"
    )
    table = fit.forecast(2, {"x": [0, 1], "w": 1}, level=[0.8, 0.95])
    assert table["t"].to_list() == [60, 61] * 2 and table["estimate"][1] - table["estimate"][0] == pytest.approx(
        5, abs=1
    )
    assert fit.forecast(2, {"x": 0})["pred_low"].is_null().all()
    for call, message in (
        (lambda: fit.forecast(2), "future values of 'x'"),
        (lambda: fit.forecast(3, {"x": [0, 1]}), "each of the 3 steps"),
        (lambda: fit.forecast(0, {"x": 0}), "at least 1"),
        (lambda: rb.fit("y ~ 1", {"y": WALK}).forecast(2), "time="),
    ):
        with pytest.raises(rb.RegbandError, match=message):
            call()


def test_a_gap_counts_and_a_count_stays_above_zero():
    data = pl.DataFrame({"y": WALK, "t": np.arange(60)})
    fit = rb.fit("y ~ 1", data.filter(~pl.col("t").is_between(20, 29)), time="t")
    assert "skip 10 steps" in fit.notes[0] and fit.forecast(1)["t"][0] == 60
    assert rb.fit("y ~ t", data.with_columns(y=RNG.poisson(0.7, 60)), time="t").forecast(5)["pred_low"].min() == 0


def collapsing():
    """Counts that swing widely and then nearly vanish, as after a vaccine."""
    t = np.arange(55)
    means = np.exp(10 + np.random.default_rng(0).normal(size=55) - 0.3 * np.maximum(t - 38, 0))
    return rb.fit("y ~ t", {"y": np.rint(means), "t": t}, time="t", family="poisson")


def test_the_bounds_of_a_collapsing_count_do_not_close_on_zero():
    fit = collapsing()
    table = fit.forecast(30)
    assert (table["pred_high"] > table["estimate"]).all()
    totals = [fit.forecast(steps, total=True)["pred_high"][0] for steps in (5, 10, 20, 30)]
    assert totals == sorted(totals)


def test_a_family_s_step_does_not_depend_on_the_others_and_the_steps_add_up():
    fit = collapsing()
    same(fit.forecast(1), fit.forecast(20)[:1])
    assert fit.forecast(20, total=True)["estimate"][0] == pytest.approx(fit.forecast(20)["estimate"].sum())
    chances = [fit.probability({"t": times}, above=500)["probability"][0] for times in ([55], [55, 75])]
    assert chances[0] == pytest.approx(chances[1])


@pytest.mark.parametrize("formula", ["y ~ 1", "y ~ t"])
def test_a_count_that_has_vanished_is_forecast_from_there(formula):
    t = np.arange(70)
    y = np.rint(np.exp(10 + np.random.default_rng(0).normal(size=70) / 2 - 0.5 * np.maximum(t - 38, 0)))
    low, high, most = (
        rb.fit(formula, {"y": y, "t": t}, time="t", family="poisson")
        .forecast(1)["pred_low", "pred_high", "conf_high"]
        .row(0)
    )
    assert low == 0 and max(high, most) < y.mean() / 4
