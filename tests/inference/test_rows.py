from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import column, made_up, same

import regband as rb
from regband.predictive import ERRORS

DATA = made_up()
FIT = rb.fit("y ~ x + log(z) + g", DATA)
AWKWARD = {"x": [0, None, 0, 0, 9], "z": [1, 1, 1, 0, 1], "g": ["a", "a", "zz", "a", "a"]}


@pytest.mark.parametrize("errors", ERRORS)
def test_each_new_row_gets_numbers_or_a_reason(errors):
    for table in (FIT.predict(AWKWARD, errors=errors), FIT.probability(AWKWARD, above=9, errors=errors)):
        assert table.drop("note").select(pl.all_horizontal(pl.all().is_null())).to_series().to_list() == [
            False,
            True,
            True,
            True,
            False,
        ]
        notes = table["note"].to_list()
        assert (
            notes[:2] == [None, "x is missing."]
            and "'zz'" in notes[2]
            and "log(z)" in notes[3]
            and "x is outside" in notes[4]
        )


def test_a_row_that_is_outside_only_jointly_is_told_so():
    fit = rb.fit("y ~ x + twin", DATA | {"twin": DATA["x"] + DATA["w"] / 10})
    assert fit.predict({"x": 1, "twin": [1.2, -1]})["note"].to_list() == [
        None,
        "This combination of values is outside the data.",
    ]


def test_actual_values_of_a_weighted_fit_need_a_weight():
    fit = rb.fit("y ~ x", DATA, weights="w")
    for table in (fit.predict({"x": 0}), fit.predict({"x": 0, "w": 0}), fit.total({"x": [0, 1]})):
        assert table["pred_low"][0] is None and table["conf_low"][0] is not None and "weight in 'w'" in table["note"][0]
    assert fit.predict({"x": 0}, interval="confidence")["note"][0] is None


def test_the_kind_of_table_follows_the_input():
    frame = pd.DataFrame(DATA, index=[f"r{i}" for i in range(80)])
    fit = rb.fit("y ~ x", frame)
    assert isinstance(fit.confint(), pd.DataFrame) and isinstance(fit.predict({"x": 1}), pd.DataFrame)
    assert isinstance(FIT.predict(DATA), pl.DataFrame) and isinstance(fit.predict(pl.DataFrame(DATA)), pl.DataFrame)
    table = FIT.predict(frame[[False, True] * 40], level=[0.8, 0.9])
    assert list(table.index) == list(frame.index[1::2]) * 2 and list(table["level"]) == [0.8] * 40 + [0.9] * 40


@pytest.mark.parametrize(
    ("interval", "bounds"),
    [
        ("both", ["conf_low", "conf_high", "pred_low", "pred_high"]),
        ("confidence", ["conf_low", "conf_high"]),
        ("none", []),
    ],
)
def test_columns_and_empty_input(interval, bounds):
    table = FIT.predict(pl.DataFrame(DATA).clear(), interval=interval)
    assert (
        table.columns == ["estimate", *["median"] * (interval == "both"), "std_error", *bounds, "note"]
        and len(table) == 0
    )


def test_many_rows_keep_their_order_and_their_notes():
    new = pl.DataFrame(made_up(70_000, seed=1)).with_row_index("id")
    table = FIT.predict(new, keep=["id"], level=[0.8, 0.9])[70_000:]
    some = [0, 31_999, 32_000, 69_999, int(new["x"].arg_max())]
    same(table[some], FIT.predict(new[some], keep=["id"], level=[0.9]))
    assert table["note"][some].to_list() == FIT.predict(new[some])["note"].to_list() and table["id"][-1] == "69999"


def test_dates_count_days_however_they_are_given():
    days = [date(2025, 1, 1) + timedelta(int(t)) for t in DATA["t"]]
    expected = rb.fit("y ~ t", DATA | {"t": DATA["t"] + 20_089}).predict({"t": 20_100})
    stamps = pd.to_datetime(pd.Series(days))
    for given in (days, pl.Series(days), stamps, stamps.dt.tz_localize("UTC"), stamps.to_numpy(), list(map(str, days))):
        fit = rb.fit("y ~ t", DATA | {"t": given})
        assert "days since 1970-01-01" in fit.notes[-1]
        for new in (date(2025, 1, 12), "12 Jan 2025", np.datetime64("2025-01-12")):
            np.testing.assert_allclose(column(fit.predict({"t": new}), "conf_low"), column(expected, "conf_low"))
    with pytest.raises(rb.RegbandError, match="held dates"):
        fit.predict({"t": 45_669})
