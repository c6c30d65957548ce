"""Absorbed effects are the same model as dummies, by every route, and match R's fixest on request."""

import json
import pickle
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from distributed import Client, LocalCluster
from support import same

import regband as rb
from regband.covariance import absorbed, cosines, gather
from regband.data import source
from regband.fitting import links
from regband.fitting.solve import solve
from regband.inference.new import NewRows

REFERENCE = Path(__file__).parents[1] / "reference"
PANEL = pl.read_csv(REFERENCE / "panel.csv")
NUMBERS = ["estimate", "std_error", "df", "conf_low", "conf_high"]


def panel(units=60, periods=5, treated=10, seed=0, kept=0.85):
    rng = np.random.default_rng(seed)
    unit, t = np.divmod(np.arange(units * periods), periods)
    count = len(unit)
    x, z = 1.0 * ((unit < treated) & (t >= periods // 2)), rng.normal(size=count) + np.sin(unit)
    return pl.DataFrame(
        {
            "y": x + z + unit % 3 + t + rng.normal(size=count), "x": x, "z": z, "unit": unit, "t": t,
            "state": unit // 4, "w": rng.uniform(0.3, 3, count), "mixed": rng.integers(units // 5, size=count),
            "near": (unit // 4 + (rng.random(count) < 0.3) * rng.integers(-2, 3, count)) % (units // 4),
        }
    ).filter(rng.random(count) < kept)  # fmt: skip


def both(effects, data, terms="x + z", **options):
    dummies = " + ".join(":".join(f"C({name})" for name in each.split(":")) for each in effects.split(" + "))
    return rb.fit(f"y ~ {terms} | {effects}", data, **options), rb.fit(f"y ~ {terms} + {dummies}", data, **options)


def numbers(fit, names=("x", "z")):
    return fit.confint().filter(pl.col("term").is_in(names)).select(NUMBERS).to_numpy()


def widths(fit):
    return np.diff(numbers(fit)[:, -2:])


@pytest.mark.parametrize("case", json.loads((REFERENCE / "panels.json").read_text()), ids=lambda case: str(case)[:90])
def test_fixest(case):
    options = {"cluster": case["cluster"], "method": "cr1"} if case["cluster"] else {"method": "classical"}
    table = rb.fit(case["formula"], PANEL, weights="w" if case["weighted"] else None, **options).confint()
    for name in ("estimate", "std_error", "conf_high"):
        assert table[name].to_list() == pytest.approx(case[name], rel=1e-6)


@pytest.mark.parametrize("effects", ["unit", "unit + t", "t + near + unit", "unit + state:t", "state + unit"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"weights": "w"},
        {"cluster": "unit"},
        {"cluster": "near", "weights": "w"},
        {"cluster": ["state", "t"]},
        {"cluster": "state", "method": "cr2"},
        *({"method": name} for name in ("classical", "hc0", "hc1", "hc2", "hc3")),
    ],
    ids=str,
)
def test_the_same_as_dummies(effects, options):
    ours, theirs = both(effects, panel(treated=22), **options)
    assert numbers(ours) == pytest.approx(numbers(theirs), rel=2e-3)
    assert (ours.df_resid, ours.r_squared) == pytest.approx((theirs.df_resid, theirs.r_squared))
    for ask in (lambda fit: fit.test("x", "z")["p_value"], lambda fit: fit.contrast("x - 2 * z", "x / z")["conf_high"]):
        assert ask(ours).to_list() == pytest.approx(ask(theirs).to_list(), rel=5e-3)


@pytest.mark.parametrize(
    ("effects", "options", "periods"),
    [
        ("unit + t", {}, 2),
        ("unit + t", {"weights": "w"}, 5),
        ("unit + near", {}, 5),
        ("unit + t", {"cluster": "unit"}, 5),
        ("unit + t", {"cluster": "state", "weights": "w"}, 5),
        ("unit", {"cluster": "t"}, 5),
        ("unit + t", {"cluster": ["unit", "t"]}, 5),
        ("unit + mixed", {"cluster": "unit"}, 5),
        ("unit + near", {"cluster": "near"}, 8),
        ("unit + t", {"cluster": "state", "method": "cr2"}, 5),
        ("unit + t", {"method": "hc2"}, 3),
    ],
    ids=str,
)
def test_no_jump_where_levels_are_too_many_to_put_back(monkeypatch, tmp_path, effects, options, periods):
    data, formula = panel(320, periods, treated=40 if "cluster" in options else 6, kept=0.95), f"y ~ x + z | {effects}"
    monkeypatch.setattr(absorbed, "CHEAP_WORK", np.inf)
    exact = rb.fit(formula, data, **options)
    monkeypatch.setattr(absorbed, "CHEAP_WORK", 0)
    monkeypatch.setattr(absorbed, "MOST_LEVELS", 0)
    for dense in (1_000, 0):
        monkeypatch.setattr(links, "DENSE_LEVELS", dense)
        fit = rb.fit(formula, data, **options)
        assert widths(fit) == pytest.approx(widths(exact), rel=0.06 if options.get("cluster") == "near" else 0.01)
        assert fit.test("x", "z")["df"][0] == pytest.approx(exact.test("x", "z")["df"][0], rel=0.1)
    same(rb.load(fit.save(tmp_path / "m.json")).contrast("x + z"), fit.contrast("x + z"), rtol=1e-4)


@pytest.mark.parametrize("second", ["t", "state:t"])
def test_one_treated_cluster_is_noticed_among_many(monkeypatch, second):
    monkeypatch.setattr(absorbed, "MOST_LEVELS", 0)
    fit = rb.fit(f"y ~ x | unit + {second}", panel(2_400, 4, treated=1, kept=1), cluster="unit")
    assert "single cluster" in fit.notes[0] and np.diff(numbers(fit)[0, -2:]) > 4


@pytest.mark.parametrize("effects", ["unit + near", "unit + mixed", "unit + near + t"])
@pytest.mark.parametrize("factor_work", [2e10, 0])
def test_every_solver_gives_the_same(monkeypatch, effects, factor_work):
    data = panel(800).filter(~pl.col("unit").is_between(200, 240) & ~pl.col("unit").is_between(600, 640))
    formula, new = f"y ~ x + z + state | {effects}", data[:6].with_columns(near=pl.Series([0, 1, 30, 40, 100, 2]))
    dense = rb.fit(formula, data, weights="w", method="classical")
    expected = dense.predict(new)
    monkeypatch.setattr(links, "DENSE_LEVELS", 0)
    monkeypatch.setattr(links, "_FACTOR_WORK", factor_work)
    fit = rb.fit(formula, data, weights="w", method="classical")
    assert numbers(fit) == pytest.approx(numbers(dense), rel=1e-8) and np.isnan(fit.coef["state"])
    found = fit.predict(new)
    same(found.select("estimate"), expected.select("estimate"), rtol=1e-7)
    same(found.select("pred_high"), expected.select("pred_high"), atol=0.05)
    assert bool(expected["estimate"].null_count()) == ("near" in effects)
    same(pickle.loads(pickle.dumps(fit)).predict(new), found)


def test_a_solve_that_does_not_converge_is_an_error(monkeypatch):
    for name, value in (("DENSE_LEVELS", 0), ("_FACTOR_WORK", 0), ("ITERATIONS", 3)):
        monkeypatch.setattr(links, name, value)
    with pytest.raises(rb.RegbandError, match="did not converge"):
        rb.fit("y ~ z | unit + near", panel(800))


def test_explained_terms_and_singletons():
    data = PANEL.with_columns(big=1e6 + pl.col("firm") ** 2, twin=pl.col("x") + pl.col("year"))
    fit = rb.fit("y ~ big + x + twin + z | firm + year", data)
    assert [np.isnan(value) for value in fit.coef.values()] == [True, False, True, False]
    assert numbers(fit) == pytest.approx(numbers(rb.fit("y ~ x + z | firm + year", data)))
    notes = " ".join(fit.notes)
    assert "big has no estimate: it is explained by the absorbed effects" in notes
    assert "twin has no estimate: it is a linear combination of x and the absorbed effects" in notes
    assert f"'firm' has {(PANEL['firm'].value_counts()['count'] == 1).sum()} singletons" in notes
    assert fit.predict(data)["pred_high"].null_count() == 0
    assert "cannot be estimated" in fit.predict(data[:1].with_columns(big=0.0))["note"][0]
    assert fit.contrast("big")["estimate"][0] is None


def test_large_means_cost_no_digits():
    moved = PANEL.with_columns(x=pl.col("x") * 1_000 + 1e12, y=pl.col("y") + 1e4 * pl.col("firm"))
    plain, far = (rb.fit("y ~ x + z | firm + year", data).coef for data in (PANEL, moved))
    assert [far["x"] * 1_000, far["z"]] == pytest.approx(list(plain.values()), rel=1e-6)


def test_an_exact_fit():
    fit = rb.fit("y ~ x | firm + year", PANEL.with_columns(y=2 * pl.col("x") + pl.col("firm") / 7))
    assert fit.coef["x"] == pytest.approx(2) and fit.sigma == 0 and fit.predict(PANEL[:1])["std_error"][0] == 0


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ state | firm", "explain state"),
        ("y ~ 1 | firm", "no term before"),
        ("y ~ x | firm | year", "one \\|"),
        ("y ~ x |", "one \\|"),
        ("y ~ x | firm^year", "firm:year"),
        ("y ~ x | log(firm)", "cannot be absorbed"),
        ("y ~ x | firm:year", "no degrees of freedom"),
        ("y ~ x | frim", "firm"),
    ],
)
def test_refusals(formula, message):
    with pytest.raises(rb.RegbandError, match=message):
        rb.fit(formula, PANEL)


def test_missing_levels_dots_categories_and_offsets():
    data = panel(treated=22).with_columns(unit=pl.when(pl.col("z") < 2).then(pl.col("unit").cast(str)))
    ours, theirs = both("unit + state:t", data, "x + z + C(mixed) + offset(w)")
    assert numbers(ours) == pytest.approx(numbers(theirs), rel=1e-6) and ours.nobs == theirs.nobs < len(data)
    assert list(rb.fit("y ~ . | unit + t", data.select("y", "x", "unit", "t")).coef) == ["x"]
    with pytest.raises(rb.RegbandError, match="no rows"):
        rb.fit("y ~ x | unit", data.with_columns(x=None))


@pytest.mark.parametrize("effects", ["unit", "unit + t", "unit + near + t", "unit + state:t"])
def test_textbook_predictions_and_sums_are_those_of_dummies(effects):
    data = panel()
    fits = both(effects, data, weights="w", method="classical")
    new, weights = data[::9].with_columns(z=pl.col("z") / 2), np.random.default_rng(0).normal(size=(len(data[::9]), 3))
    same(*(fit.predict(new, simultaneous=True).drop("note") for fit in fits), rtol=1e-7)
    errors = []
    for fit in fits:
        predictor = fit._regression.predictor(None)
        errors.append(predictor.summed(NewRows.open(fit._regression, new).whole(predictor), weights).offset(0.975))
    assert errors[0] == pytest.approx(errors[1])


def test_rows_that_cannot_be_predicted():
    data = panel(kept=1).filter((pl.col("unit") < 30) == (pl.col("t") < 2))
    new = {"z": 0.0, "unit": [1, 999, None, 1], "t": [0, 0, 0, 4]}
    table = rb.fit("y ~ z | unit + t", data).predict(new)
    assert table["pred_low"].is_null().to_list() == [False, True, True, True]
    for note, words in zip(
        table["note"][1:], ("'999', which is not in the data", "unit is missing", "link its levels")
    ):
        assert words in note and note.count(".") == 1
    pair = rb.fit("y ~ z | state:t", data).predict({"z": 0.0, "state": 0, "t": [0, 4]})
    assert pair["estimate"].is_null().to_list() == [False, True] and "state:t has a level" in pair["note"][1]


@pytest.mark.parametrize("cluster", [None, "unit"])
def test_default_predictions_cover(cluster):
    rng, inside = np.random.default_rng(0), []
    unit, t = np.divmod(np.arange(1_200), 4)
    for _ in range(5):
        z, spread = rng.normal(size=1_200), rng.uniform(0.5, 2, 300)[unit]
        mean = z + rng.normal(size=300)[unit]
        data = pl.DataFrame({"y": mean + spread * rng.normal(size=1_200), "z": z, "unit": unit, "mean": mean})
        new = data.filter(t == 3)
        table = rb.fit("y ~ z | unit", data.filter(t < 3), cluster=cluster).predict(new)
        pairs = (("mean", "conf"), ("y", "pred"))
        inside.append([new[name].is_between(table[f"{k}_low"], table[f"{k}_high"]).mean() for name, k in pairs])
    assert np.mean(inside, axis=0) == pytest.approx([0.955, 0.955], abs=0.02)


def test_an_effect_across_clusters_has_their_error():
    rng, group = np.random.default_rng(0), np.arange(4_000) // 20
    data = {"y": rng.normal(size=200)[group] + rng.normal(size=4_000) / 5, "z": rng.normal(size=4_000)}
    ours, theirs = both("half", data | {"group": group, "half": group % 2}, "z", cluster="group")
    new = {"z": 0.0, "half": [0, 1]}
    assert ours.predict(new)["std_error"].to_list() == pytest.approx(
        theirs.predict(new)["std_error"].to_list(), rel=0.1
    )


def test_a_series(monkeypatch):
    rng, time = np.random.default_rng(0), np.arange(360)
    x, z, noise = (np.convolve(rng.normal(size=362), np.ones(3), "valid") for _ in range(3))
    ours, theirs = both("month", {"y": x + noise, "x": x, "z": z, "time": time, "month": time % 12}, time="time")
    assert numbers(ours) == pytest.approx(numbers(theirs), rel=1e-4)
    assert ours.predict({"x": 0, "z": 0, "month": 0, "time": 360})["pred_high"][0] > 0
    monkeypatch.setattr(cosines, "MOST_LEVELS", 0)
    rough, _ = both("month", {"y": x + noise, "x": x, "z": z, "time": time, "month": time % 12}, time="time")
    assert widths(rough) == pytest.approx(widths(theirs), rel=0.02)


@pytest.mark.parametrize("options", [{}, {"cluster": "state"}], ids=str)
def test_checks_backtests_bootstraps_and_reports(tmp_path, options):
    data, formula = panel(120, treated=60), "y ~ x + z | unit + t"
    fit = rb.fit(formula, data, **options)
    assert fit.check().reliable and "Checks" in str(fit) and fit.report(tmp_path / "r.html").stat().st_size
    assert 0.9 < fit.backtest(errors="adaptive")["coverage"][0] < 0.99
    assert widths(rb.fit(formula, data, method="bootstrap", **options)) == pytest.approx(widths(fit), rel=0.1)
    assert not rb.fit(formula, data.with_columns(y=pl.col("y") + pl.col("z") ** 2), **options).check().reliable


@pytest.mark.parametrize("options", [{}, {"cluster": "unit", "weights": "w"}, {"method": "classical"}], ids=str)
def test_a_saved_model(tmp_path, options):
    data = panel(120)
    fit = rb.fit("y ~ x + z + state | unit + state:t", data, **options)
    model = rb.load(fit.save(tmp_path / "m.json"))
    new = pl.concat([data[:5], data[:1].with_columns(unit=pl.lit(999, pl.Int64))])
    for ask in (
        lambda m: m.confint(),
        lambda m: m.predict(new),
        lambda m: m.test("x", "z"),
        lambda m: m.total(data[:5]),
    ):
        same(ask(model), ask(fit), rtol=1e-4)
    assert str(model) == str(fit)


def test_a_backtest_of_many_small_levels_takes_them_whole():
    scores = rb.fit("y ~ z | unit + t", panel(20_000, 10, treated=0), cluster="unit").backtest(errors="normal")
    assert scores["coverage"][0] == pytest.approx(0.95, abs=0.015) and scores["width"][0] < 4.4


def test_a_bend_is_seen_where_the_term_varies_mostly_between_levels():
    rng, unit = np.random.default_rng(0), np.arange(1_200) // 6
    x, noise = 3 * rng.normal(size=200)[unit] + rng.normal(size=1_200), rng.normal(size=1_200)
    for bend, reliable in ((0, True), (0.06, False)):
        fit = rb.fit("y ~ x | unit", {"x": x, "unit": unit, "y": x + bend * x * x + noise})
        assert fit.check().reliable == reliable


def test_reweighted_blocks_and_their_fitted_values():
    regression = rb.fit("y ~ x + z | unit + t", data := panel(), weights="w")._regression
    passes, first = regression.dependence.passes, regression.estimate

    def halved(design, batch, complete):
        block = design.block(batch, complete)
        block.matrix[-1], block.weights = first.fitted(block) / 2, 1 / block.weights
        return block

    second = solve(first.design, passes.source, passes.engine, halved)[0]
    assert second.exact and second.nobs == len(data) and second.coefficients == pytest.approx(first.coefficients / 2)


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("periods", [3, 8])
def test_clusters_summarised_within_a_block_give_the_same(monkeypatch, shuffled, periods):
    data = panel(12_000, periods).sample(fraction=1, shuffle=shuffled, seed=0)
    early = rb.fit("y ~ x + z | unit + t", data, cluster="unit")
    monkeypatch.setattr(gather, "RESIDENT_VALUES", 50_000)
    same(rb.fit("y ~ x + z | unit + t", data, cluster="unit").confint(), early.confint())
    monkeypatch.setattr(gather, "MANY_CLUSTERS", 10**9)
    same(rb.fit("y ~ x + z | unit + t", data, cluster="unit").confint(), early.confint())


def test_streams_and_workers(monkeypatch, tmp_path):
    data, formula = panel(2_400), "y ~ x + z | unit + state:t"
    for number, part in enumerate(data.iter_slices(3_001)):
        part.write_parquet(tmp_path / f"{number}.parquet", row_group_size=700)
    monkeypatch.setattr(source, "KEPT_VALUES", 0)
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=1, **local) as cluster, Client(cluster) as client:
        for options in ({"weights": "w"}, {"cluster": ["unit", "near"]}, {"cluster": "unit", "method": "cr1"}):
            expected = rb.fit(formula, data, **options)
            for where in (None, client):
                fit = rb.fit(formula, tmp_path / "*.parquet", client=where, **options)
                assert not fit._regression.dependence.passes.source.resident
                same(fit.confint(), expected.confint(), rtol=1e-7)
                same(
                    fit.predict(data[:3], interval="confidence"),
                    expected.predict(data[:3], interval="confidence"),
                    1e-7,
                )


@pytest.mark.parametrize(
    "options", [{}, {"cluster": "g"}, {"cluster": "h"}, {"family": "poisson"}, {"weights": "w"}], ids=str
)
def test_one_effect_over_many_blocks(options):
    rng, rows = np.random.default_rng(0), 70_000
    data = {"x": rng.normal(size=rows), "g": rng.integers(12, size=rows), "h": rng.integers(30, size=rows)}
    data |= {"y": rng.poisson(3, rows), "w": rng.uniform(1, 2, rows)}
    absorbed, dummies = (rb.fit(formula, data, **options) for formula in ("y ~ x | g", "y ~ x + C(g)"))
    assert absorbed.confint()["conf_low", "conf_high"].row(0) == pytest.approx(
        dummies.confint()["conf_low", "conf_high"].row(1), rel=0.01
    )
    assert absorbed.predict({"x": 0, "g": 1, "w": 1})["pred_high"][0] > 3 and "Checks" in str(absorbed)


def test_one_treated_cluster_is_too_few_for_cr1():
    unit, t = np.divmod(np.arange(27 * 6), 6)
    data = {"unit": unit, "t": t, "d": 1.0 * ((unit == 0) & (t > 2)), "y": np.random.default_rng(1).normal(size=len(t))}
    assert (
        rb.fit("y ~ d | unit + t", data, cluster="unit", method="cr1").check().intervals["coefficients"] == "unreliable"
    )


@pytest.mark.parametrize("firms", [50, 4_000])
def test_a_backtest_of_a_large_panel_has_the_widths_of_the_fit(firms):
    rng, worker = np.random.default_rng(0), np.arange(80_000) // 20
    firm, (x, noise) = rng.integers(firms, size=80_000), rng.normal(size=(2, 80_000))
    data = {"x": x, "worker": worker, "firm": firm, "y": x + np.sin(worker) + np.cos(firm) + noise}
    fit = rb.fit("y ~ x | worker + firm", data)
    own, found = fit.predict(errors="normal"), fit.backtest(errors="normal")
    assert found["width"][0] == pytest.approx((own["pred_high"] - own["pred_low"]).mean(), rel=0.04)
    assert found["coverage"][0] == pytest.approx(0.95, abs=0.012)


@pytest.mark.parametrize("cluster", [None, "worker"])
def test_a_term_that_rests_on_three_workers_is_covered_where_leverage_is_rough(monkeypatch, cluster):
    monkeypatch.setattr(absorbed, "CHEAP_WORK", 0)
    monkeypatch.setattr(absorbed, "MOST_LEVELS", 0)
    monkeypatch.setattr(links, "DENSE_LEVELS", 0)
    rng, found = np.random.default_rng(0), []
    worker, t = np.divmod(np.arange(480), 4)
    for _ in range(400):
        firm = np.where(rng.random(480) < 0.3, rng.integers(40, size=480), rng.integers(40, size=120)[worker])
        data = {"y": rng.normal(size=480), "x": 1.0 * ((worker < 3) & (t == 3)), "worker": worker, "firm": firm}
        found.append(rb.fit("y ~ x | worker + firm", data, cluster=cluster).confint()["p_value"][0] > 0.05)
    assert np.mean(found) > 0.92
