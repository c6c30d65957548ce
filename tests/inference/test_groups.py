"""Each group gets the answer that it would get alone."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import regband as rb


def stores(seed=0, count=12):
    rng = np.random.default_rng(seed)
    store = rng.permutation(np.repeat(np.arange(count), rng.integers(12, 90, count)))
    n = len(store)
    x = 1_000 + rng.lognormal(size=n)
    columns = {"store": store, "x": x, "g": rng.choice(list("abc"), n), "w": rng.random(n) + 0.1, "t": np.arange(n)}
    return pl.DataFrame(
        columns | {"y": store * x + rng.standard_t(3, n), "k": rng.poisson(3, n), "c": rng.integers(6, size=n)}
    )


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x", {}), ("y ~ x * g", {"weights": "w"}), ("y ~ 0 + w", {"method": "classical"}), ("y ~ 1", {}),
        ("y ~ x + I(w > 0.5)", {"method": "jackknife", "weights": "1 / w"}), ("y ~ x + offset(w)", {}),
        ("y ~ x + I(x^2)", {}), ("y ~ poly(x, 2)", {}), ("k ~ w", {"family": "poisson"}), ("y ~ x", {"cluster": "c"}),
        ("y ~ x | g", {}), ("y ~ x", {"method": "hc1"}),
    ],
    ids=str,
)  # fmt: skip
def test_each_group_is_as_alone(formula, options):
    data = stores().with_columns(x=pl.when(pl.col("t") % 17 > 0).then("x"))
    fits = rb.fit_by(formula, data, by="store", **options)
    table, new = fits.confint([0.9, 0.99]), data[::23]
    predicted = fits.predict(new)
    assert list(fits) == list(range(12)) and predicted["store"].equals(new["store"])
    for store in fits:
        alone = rb.fit(formula, data.filter(store=store), **options)
        assert_frame_equal(table.filter(store=store).drop("store"), alone.confint([0.9, 0.99]), rel_tol=1e-6)
        assert_frame_equal(predicted.filter(store=store).drop("store"), alone.predict(new.filter(store=store)))


def test_plain_groups_are_solved_together_and_large_ones_alone(monkeypatch):
    fits = rb.fit_by("y ~ x", stores(), by="store")
    assert len(fits._grouped.stacked[0]) >= 11
    monkeypatch.setattr("regband.inference.grouped.EXACT_UNITS", 40)
    others = rb.fit_by("y ~ x", stores(), by="store")
    assert 0 < len(others._grouped.stacked[0]) < 8
    assert_frame_equal(others.confint(), fits.confint(), rel_tol=1e-7)


def test_a_group_that_cannot_be_fitted_has_its_reason():
    data = pl.concat([stores(), stores()[:1].with_columns(store=pl.lit(99, pl.Int64))])
    data = data.with_columns(w=pl.when(store=3).then(0).otherwise("w"), store=pl.when(pl.col("t") != 5).then("store"))
    fits = rb.fit_by("y ~ log(w)", data, by="store")
    assert list(fits.failed) == [3, 99] and 99 not in fits and len(fits) == 11
    assert "degrees of freedom" in fits.confint().filter(store=99)["note"][0]
    assert "log(w) is infinite" in fits.failed[3] and "store: 1" in fits.notes[0] and "2 groups" in str(fits)
    table = fits.predict({"store": [99, 1, 50, None], "w": 0.5}, level=[0.8, 0.9], keep="w")
    assert table["estimate"].is_null().to_list() == [True, False, True, True] * 2
    assert table["store"].to_list() == [99, 1, 50, None] * 2 and table["level"].to_list() == [0.8] * 4 + [0.9] * 4
    assert "has no group" in table["note"][2]
    with pytest.raises(KeyError, match="cannot be fitted"):
        fits[99]
    with pytest.raises(rb.RegbandError, match="No group can be fitted"):
        rb.fit_by("y ~ x", stores(), by="t")


@pytest.mark.parametrize(
    "values",
    [[3, 10], ["007", "7"], [False, True], [0.5, 2.0], [datetime.date(2024, 1, 1), datetime.date(2025, 1, 1)]],
    ids=str,
)
def test_keys_keep_their_type(values):
    data = stores(count=2).with_columns(store=pl.col("store").replace_strict([0, 1], values))
    for frame in (data, pd.DataFrame(data.to_dict(as_series=False))):
        fits = rb.fit_by("y ~ x", frame, by="store")
        assert list(fits) == values and fits[values[1]].nobs == (data["store"] == values[1]).sum()
    assert rb.fit_by("y ~ x", data, by="store").confint()["store"].dtype == data["store"].dtype


def test_two_columns_pandas_and_files(tmp_path):
    data = stores(count=3).to_pandas().set_index(pd.Index(range(500, 500 + len(stores(count=3)))))
    fits = rb.fit_by("y ~ .", data[["y", "x", "store", "g"]], by=["store", "g"])
    assert fits[1, "b"].coef == pytest.approx(rb.fit("y ~ x", data[(data.store == 1) & (data.g == "b")]).coef)
    assert fits.predict(data[::-9]).index.equals(data[::-9].index) and fits.predict().index.equals(data.index)
    assert len(fits.predict({"x": 1_001})) == 9
    for part in range(2):
        data[part::2].to_csv(tmp_path / f"{part}.csv", index=False)
    again = rb.fit_by("y ~ x", tmp_path / "*.csv", by=["store", "g"]).confint()
    assert_frame_equal(again.drop("note"), pl.from_pandas(fits.confint().drop(columns="note")), rel_tol=1e-6)


def test_each_series_is_forecast_on_its_own_calendar():
    data = stores(count=3).with_columns(t=pl.int_range(pl.len()).over("store"))
    fits = rb.fit_by("y ~ t + w", data, by="store", time="t")
    future = pl.DataFrame({"store": [2, 0, 0, 2], "w": [0.1, 0.2, 0.3, 0.4]})
    table, alone = fits.forecast(2, future), rb.fit("y ~ t + w", data.filter(store=2), time="t")
    assert_frame_equal(table.filter(store=2).drop("store"), alone.forecast(2, {"w": [0.1, 0.4]}))
    assert "no future values" in table.filter(store=1)["note"][0]
    assert_frame_equal(fits.forecast(5, {"w": 1}, total=True)[2].drop("store"), alone.forecast(5, {"w": 1}, total=True))


def test_a_group_says_where_its_terms_mean_something_else():
    data = stores(count=2).filter((pl.col("store") == 0) | (pl.col("g") != "a"))
    assert (
        rb.fit_by("y ~ g", data, by="store").confint()["note"].to_list()
        == [None] * 3 + ["Its reference level of g is 'b'."] * 2
    )
    fits = rb.fit_by(
        "e ~ w",
        data.with_columns(e=pl.when(pl.col("k") > 2).then(pl.lit("yes")).otherwise(pl.lit("no"))),
        by="store",
        family="binomial",
    )
    assert fits.notes == ("The event is e = 'yes', as against 'no'.",)


def test_columns_of_the_data_are_kept_beside_its_own_predictions():
    data = pl.read_csv(rb.example("stores"))
    fits = rb.fit_by("sales ~ visitors", data, by="store")
    table = fits.predict(keep=["week"])
    assert table["week"].to_list() == list(map(str, data["week"])) and table.drop("week").equals(fits.predict())
