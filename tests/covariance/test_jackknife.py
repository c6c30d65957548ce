import numpy as np
import polars as pl
import pytest
from scipy import special
from support import column, covered, jackknife, made_up, matrix, same

import regband as rb
from regband.covariance import gather
from regband.covariance.large import light, squares
from regband.covariance.student import t_quantile

NEW = {"x": np.array([0.0, 1, -3]), "z": np.array([1.0, 8, 0.2])}


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("rows", "clusters"), [(15, None), (400, None), (80, 4), (80, 30), (300, 7)])
def test_the_jackknife_equals_its_definition(rows, clusters, weighted):
    data = made_up(rows, clusters=clusters or 1)
    data["z"][0] = 300  # nearly leverage 1
    root = np.sqrt(data["w"]) if weighted else np.ones(rows)
    fit = rb.fit("y ~ x + z", data, cluster=clusters and "firm", weights="w" if weighted else None, method="jackknife")
    expected = jackknife(
        matrix(data) * root[:, None], data["y"] * root, np.r_[np.eye(3), matrix(NEW)], clusters and data["firm"]
    )
    for name, values in zip(("std_error", "df", "critical"), expected):
        np.testing.assert_allclose(column(fit.confint(), name), values[:3], rtol=1e-7)
    for repeats in (1, 400):  # many rows take another route
        table = fit.predict({name: np.tile(values, repeats) for name, values in NEW.items()}, interval="confidence")[:3]
        np.testing.assert_allclose(table["conf_high"] - table["estimate"], (expected[0] * expected[2])[3:], rtol=1e-7)


@pytest.mark.parametrize(
    "formula", ["y ~ x + z", "y ~ x + I(z^2)", "y ~ x * rare", "y ~ C(firm) + z", "y ~ 1", "y ~ C(firm) * g + x"]
)
@pytest.mark.parametrize(("rows", "cluster"), [(1_200, None), (3_500, None), (20_000, None), (20_000, "pair")])
def test_half_widths_on_large_data_are_within_a_thousandth_of_exact(formula, rows, cluster, monkeypatch):
    data = made_up(rows, seed=rows) | {"rare": 1.0 * (np.arange(rows) < 60), "pair": np.arange(rows) // 5}
    new = pl.DataFrame(data)[np.r_[0:200, np.argsort(data["z"])[-5:]]]

    def half_widths():
        fit = rb.fit(formula, data, cluster=cluster, weights="w", method="jackknife")
        tables = fit.confint([0.95, 0.99]), fit.predict(new, interval="confidence", level=[0.95, 0.99])
        return np.concatenate([table["conf_high"] - table["estimate"] for table in tables])

    quick = half_widths()
    monkeypatch.setattr(light, "EXACT_UNITS", 10**9)
    np.testing.assert_allclose(quick, half_widths(), rtol=1e-3)


@pytest.mark.parametrize("rows", [12, 60, 400])
def test_the_default_allows_for_heavy_tails(rows):
    data = made_up(rows)
    X, y = matrix(data), np.random.default_rng(1).standard_t(2, rows)
    M = np.eye(rows) - X @ np.linalg.pinv(X)
    kurtosis = max(np.mean((M @ y) ** 4 / np.diag(M) ** 2) / (y @ M @ y / (rows - 3)) ** 2 - 3, 0)
    std_error, df, critical = jackknife(X, y, np.eye(3))
    fewer = np.maximum(df / (1 + kurtosis / 2), np.minimum(df, 2))
    expected = [std_error, fewer, critical * special.stdtrit(fewer, 0.975) / special.stdtrit(df, 0.975)]
    table = rb.fit("y ~ x + z", data | {"y": y}).confint()
    np.testing.assert_allclose(table["std_error", "df", "critical"].to_numpy().T, expected, rtol=1e-7)
    np.testing.assert_allclose(table["p_value"], 2 * special.stdtr(table["df"], -table["statistic"].abs()))


@pytest.mark.parametrize("rows", [1_001, 9_000, 60_000])
def test_short_cuts_stay_within_a_hundredth_under_very_heavy_tails(rows, monkeypatch):
    data = made_up(rows) | {"rare": 1.0 * (np.arange(rows) < rows // 15)}
    data["y"] = np.random.default_rng(0).lognormal(sigma=3, size=rows)

    def half_widths():
        fit = rb.fit("y ~ x + rare", data)
        return np.r_[fit.confint()["critical"], fit.contrast("Intercept + rare", "x")["critical"]]

    quick = half_widths()
    monkeypatch.setattr(light, "EXACT_UNITS", 10**9)
    np.testing.assert_allclose(quick, half_widths(), rtol=0.01)


@pytest.mark.parametrize("cluster", [None, "firm"])
def test_the_definition_and_its_short_cuts_agree(cluster, monkeypatch):
    data, tables = made_up(350, clusters=70), []
    for few in (0, 10**6):
        monkeypatch.setattr(squares, "FEW_UNITS", few)
        tables.append(rb.fit("y ~ x + z + g", data, cluster=cluster).confint())
    same(*tables)


def test_clusters_gathered_in_several_passes_give_the_same(monkeypatch):
    data = made_up(3_000, clusters=600)
    whole = rb.fit("y ~ x + z + g", data, cluster="firm").confint()
    monkeypatch.setattr(gather, "RESIDENT_VALUES", 5_000)
    same(rb.fit("y ~ x + z + g", data, cluster="firm").confint(), whole)


def test_cluster_labels_keep_every_digit():
    data = made_up()
    same(
        rb.fit("y ~ x", data | {"firm": data["firm"] + 2**60}, cluster="firm").confint(),
        rb.fit("y ~ x", data, cluster="firm").confint(),
    )


@pytest.mark.parametrize("method", ["robust", "hc3"])
def test_a_row_of_leverage_one_spares_the_other_terms(method):
    data = made_up() | {"alone": 1.0 * (np.arange(80) == 7)}
    fit, without = (
        rb.fit("y ~ x + alone", data, method=method),
        rb.fit("y ~ x", pl.DataFrame(data).filter(alone=0), method=method),
    )
    same(fit.confint()[:2], without.confint())
    assert (
        "row 7" in fit.notes[0] and "pooled" in fit.confint()["note"][2] and fit.confint()["std_error"][2] > fit.sigma
    )


def test_cluster_dummies_spare_the_slope():
    data = made_up(120)
    within = {
        name: data[name] - (np.bincount(data["firm"], data[name]) / np.bincount(data["firm"]))[data["firm"]]
        for name in "xy"
    }
    table = rb.fit("y ~ x + C(firm)", data, cluster="firm").confint()
    same(table[1], rb.fit("y ~ 0 + x", data | within, cluster="firm").confint(), rtol=1e-7)
    assert table["note"].is_null().to_list() == [False, True, *[False] * 9]


@pytest.mark.parametrize(
    "design", ["one row", "one treated cluster", "one treated cluster with dummies", "one row in time"]
)
def test_what_rests_on_one_unit_still_covers(design):
    rng, firm, step = np.random.default_rng(0), np.repeat(np.arange(10), 12), np.tile(np.arange(12), 10)
    hits = []
    for _ in range(400):
        data = {"firm": firm, "step": step, "z": rng.normal(size=120), "y": rng.normal(size=120), "t": np.arange(120)}
        if design.startswith("one row"):
            fit = rb.fit("y ~ x + z", data | {"x": 1.0 * (data["t"] == 50)}, time="t" if "time" in design else None)
        elif design == "one treated cluster":
            fit = rb.fit(
                "y ~ x + z", data | {"x": 1.0 * (firm == 0), "y": data["y"] + rng.normal(size=10)[firm]}, cluster="firm"
            )
        else:
            walks = data["y"].reshape(10, 12).cumsum(axis=1).ravel()
            fit = rb.fit(
                "y ~ x + C(firm) + C(step)", data | {"x": 1.0 * (firm == 0) * (step > 5), "y": walks}, cluster="firm"
            )
        hits.append(covered(fit.confint(), 0)[1])
    assert np.mean(hits) >= 0.93


@pytest.mark.parametrize("probability", [0.25, 0.975, 0.99999])
@pytest.mark.parametrize("fewest", [1, 400])
def test_interpolated_t_quantiles(probability, fewest):
    df = np.geomspace(fewest, 1e9, 500)
    np.testing.assert_allclose(t_quantile(df, probability), special.stdtrit(df, probability), rtol=1e-10)


@pytest.mark.parametrize("kept", [2**24, 2**18])
def test_hundreds_of_small_levels_get_their_own_few_df(kept, monkeypatch):
    monkeypatch.setattr(light, "_KEPT_VALUES", kept)
    fit = rb.fit("y ~ 0 + C(firm)", made_up(4_800) | {"firm": np.arange(4_800) // 16}, method="jackknife")
    critical = special.stdtrit(15, 0.975) * np.sqrt(15 / 16)  # each mean has its own t interval
    np.testing.assert_allclose(fit.confint()["critical"], critical, rtol=1e-5)
    np.testing.assert_allclose(fit.contrast("C(firm)[7]")["critical"], critical, rtol=1e-3)


def test_a_wide_table_gives_the_same_digits_in_any_order():
    data = pl.DataFrame(np.random.default_rng(0).normal(size=(20_000, 41))).rename({"column_0": "y"})
    same(rb.fit("y ~ .", data).confint(), rb.fit("y ~ .", data.reverse()).confint())


def test_large_clusters_taken_one_by_one_give_the_same(monkeypatch):
    data, tables = made_up(900, clusters=70), []
    for least in (0, 10**12):
        monkeypatch.setattr(squares, "LARGE_CLUSTER", least)
        fit = rb.fit("y ~ x * g + z", data, cluster="firm")
        tables.append((fit.confint(), fit.anova()))
    for both in zip(*tables):
        same(*both)


@pytest.mark.parametrize("formula", ["y ~ x + z + g", "y ~ 0 + x + g", "y ~ I(x + 1e4) + z + I(2 * z)", "y ~ x + near"])
@pytest.mark.parametrize("weights", [None, "w"])
def test_the_coefficients_summed_in_the_pass_agree_with_their_contrasts(formula, weights):
    data = made_up(4_000)
    data["z"], data["near"] = np.log(data["z"]), data["x"] + 1e-5 * data["z"]
    fit = rb.fit(formula, data, weights=weights)
    table = fit.confint().drop_nulls("estimate")[-2:-1]
    other = (
        fit.contrast(*table["term"])
        if "2 * z" not in formula
        else rb.fit("y ~ x + z", data, weights=weights).contrast("x")
    )
    same(table["estimate", "std_error"], other["estimate", "std_error"], rtol=1e-7)
    same(table["critical",], other["critical",], rtol=1e-3)
    known = ~np.isnan(fit.vcov().diagonal())
    assert np.sqrt(fit.vcov().diagonal()[known]) == pytest.approx(fit.confint()["std_error"].drop_nulls().to_numpy())
