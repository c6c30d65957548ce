import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import made_up, same

import regband as rb

DATA = pl.DataFrame(made_up(40))
IDS = ["1.0", "true", "NA", "007", " a ", "=1"] * 5


@pytest.mark.parametrize(("formula", "weights"), [("y ~ x + g", None), ("log(y) ~ x + offset(z)", "w")])
def test_classical_bounds_are_those_of_a_fit_without_the_row(formula, weights):
    def fit(data):
        return rb.fit(formula, data, weights=weights, method="classical")

    table = fit(DATA).residuals(0.8)
    alone = pl.concat(fit(DATA.filter(np.arange(40) != i)).predict(DATA[i], level=0.8) for i in range(40))
    same(table["pred_low", "pred_high"], alone["pred_low", "pred_high"])
    assert table["estimate"].to_numpy() == pytest.approx(fit(DATA).predict()["estimate"].to_numpy())
    assert table["residual"].to_numpy() == pytest.approx((table["actual"] - table["estimate"]).to_numpy())
    assert table["leverage"].sum() == pytest.approx(len(fit(DATA).coef))
    assert table["outside"].equals(~table["actual"].is_between(alone["pred_low"], alone["pred_high"]))
    assert set(table.filter("outside")["note"]) == {"By chance alone, about 8 of the 40 rows would be outside."}


def test_the_default_flags_the_same_share_where_the_scatter_is_small_and_large():
    rng = np.random.default_rng(1)
    x = rng.uniform(1, 10, 3_000)
    outside = rb.fit("y ~ x", {"x": x, "y": x + x * rng.exponential(size=3_000)}).residuals()["outside"].to_numpy()
    assert [outside[x < 4].mean(), outside[x > 7].mean()] == pytest.approx([0.05, 0.05], abs=0.02)


def test_a_remote_outlier_does_not_hide_itself():
    rng = np.random.default_rng(2)
    x = np.r_[12, rng.normal(size=29)]
    assert rb.fit("y ~ x", {"x": x, "y": x + rng.normal(size=30) + 20 * (x == 12)}).residuals()["outside"][0]


def test_common_values_are_not_outside():
    rng = np.random.default_rng(3)
    data = {"g": rng.choice(["a", "b"], 300), "y": rng.integers(0, 2, 300)}
    assert not rb.fit("y ~ g", data).residuals()["outside"].any()


def test_the_order_of_the_rows_does_not_matter():
    same(rb.fit("y ~ x", DATA).residuals(), rb.fit("y ~ x", DATA.reverse()).residuals().reverse())


def test_a_row_that_alone_decides_a_coefficient_has_no_bounds():
    row = rb.fit("y ~ x + lone", DATA.with_columns(lone=np.arange(40) == 0)).residuals().row(0, named=True)
    assert (row["pred_low"], row["outside"]) == (None, None) and "no interval" in row["note"]
    assert not rb.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [0.1, 0.2, 0.3, 0.4]}).residuals()["outside"].any()


def test_original_units():
    logs, table = (rb.fit("log(y) ~ x", DATA).residuals(back_transform=undo) for undo in (False, True))
    same(table["actual", "pred_high"], logs.select(pl.col("actual", "pred_high").exp()))
    assert table["outside"].equals(logs["outside"])


@pytest.mark.parametrize("streamed", [False, True])
def test_kept_ids_are_as_typed_and_follow_the_rows_used(streamed, tmp_path, monkeypatch):
    monkeypatch.setattr("regband.data.source.KEPT_VALUES", 1 if streamed else 1_000)
    data = DATA[:30].select("x", y=pl.when(pl.int_range(30) != 4).then("y"), id=pl.Series(IDS))
    total = pl.DataFrame({"x": data["x"].sum(), "y": data["y"].sum(), "id": "Total"})
    pl.concat([data, total]).write_csv(tmp_path / "a.csv")
    fit = rb.fit("y ~ x", tmp_path / "a.csv")
    for table in (fit.residuals(keep="id"), fit.predict(keep="id"), pickle.loads(pickle.dumps(fit)).predict(keep="id")):
        assert table["id"].to_list() == IDS[:4] + IDS[5:]
    assert fit.predict(tmp_path / "a.csv", keep="id")["id"].to_list() == [*IDS, "Total"]


def test_a_frame_keeps_its_index_and_stays_out_of_a_pickle():
    frame = pd.DataFrame({"x": DATA["x"][:30], "y": DATA["y"][:30], "id": ["private"] * 30}, index=range(100, 130))
    fit = rb.fit("y ~ x", frame)
    table = fit.residuals(keep=["id"])
    assert list(table.index) == list(frame.index) and table["outside"].dtype == bool
    assert b"private" not in pickle.dumps(fit)
    with pytest.raises(rb.RegbandError, match="pickled"):
        pickle.loads(pickle.dumps(fit)).residuals(keep=["id"])


def test_kept_columns_of_changed_data_are_refused():
    data = {"x": DATA["x"].to_numpy().copy(), "y": DATA["y"].to_numpy().copy(), "id": np.arange(40)}
    fit = rb.fit("y ~ x", data)
    data["y"][0] += 1
    with pytest.raises(rb.RegbandError, match="changed"):
        fit.residuals(keep="id")


def test_a_table_of_unknowns_is_each_reading_alone():
    fit = rb.fit("log(y) ~ x + z + g", DATA)
    unknowns = {"y": [15.0, None, 20.0, 18.0, -1.0], "g": ["a", "a", "b", "a", "a"], "id": IDS[:5]}
    table = fit.inverse(unknowns, at={"z": 0.5}, keep="id")
    assert table["id"].to_list() == IDS[:5] and table["estimate"].is_null().arg_true().to_list() == [1, 4]
    for i in (0, 2, 3):
        alone = fit.inverse(unknowns["y"][i], at={"z": 0.5, "g": unknowns["g"][i]}, back_transform=True)
        same(table[i].drop("id"), alone)
    with pytest.raises(rb.RegbandError, match="Both"):
        fit.inverse(unknowns, at={"z": 0.5, "g": "a"})


def test_replicates_are_said_to_be_and_must_agree():
    fit = rb.fit("signal ~ dose", rb.example("assay"))
    assert "3 readings were averaged" in fit.inverse([0.81, 0.83, 0.82])["note"][0]
    with pytest.raises(rb.RegbandError, match="scatter far more"):
        fit.inverse([0.3, 0.6, 0.9])
    assert fit.inverse([[0.81, 0.83], [0.3, 0.9]])["estimate"].is_null().to_list() == [False, True]


@pytest.mark.parametrize("count", [30_000, 250_000])
def test_rows_beyond_the_sample_are_flagged_at_the_same_rate(count):
    x, noise = np.random.default_rng(0).normal(size=(2, count))
    outside = rb.fit("y ~ x", {"x": x, "y": x + noise * np.exp(x / 3)}).residuals()["outside"].to_numpy()
    assert [outside[x < 0].mean(), outside[x > 0].mean()] == pytest.approx([0.05, 0.05], abs=0.006)
