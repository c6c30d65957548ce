"""Responses, weights and levels as real tables have them."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit
from support import covered

import regband as rb

AT = np.array([-1.0, 0, 1])


def rows(count=4_000, seed=0):
    rng = np.random.default_rng(seed)
    return rng, rng.normal(size=count)


def test_a_yes_or_no_response_gets_possible_bounds_and_the_right_chance():
    rng, x = rows()
    fit = rb.fit("y ~ x", {"x": x, "y": 1 * (rng.random(len(x)) < expit(1.5 * x - 2))})
    table = fit.predict({"x": x})
    assert set(table["pred_low"]) | set(table["pred_high"]) <= {0, 1} and table["conf_low"].min() == 0
    assert fit.probability({"x": AT}, above=0)["probability"].to_list() == pytest.approx(expit(1.5 * AT - 2), abs=0.03)
    assert [fit.probability({"x": 0}, **limit)["probability"][0] for limit in ({"below": 0}, {"above": 1})] == [0, 0]
    assert "misses the data" in fit.predict({"x": -2.5})["note"][0]


@pytest.mark.parametrize("formula", ["y ~ x", "log(y + 1) ~ x"])
@pytest.mark.parametrize("threshold", [0, 2, 2.5, 5])
def test_chances_of_counts_are_right_at_ties(threshold, formula):
    rng, x = rows()
    fit, law = rb.fit(formula, {"x": x, "y": rng.poisson(np.exp(0.7 + x / 2))}), stats.poisson(np.exp(0.7 + AT / 2))
    for limit, truth in (("above", law.sf(threshold)), ("below", law.cdf(np.ceil(threshold) - 1))):
        found = fit.probability({"x": AT}, back_transform="log" in formula, **{limit: threshold})
        np.testing.assert_allclose(found["probability"], truth, atol=0.03)


def test_a_heap_inside_the_range_has_its_chance():
    rng, x = rows()
    y = np.where(rng.random(len(x)) < 0.5, 40, 38 + x + 6 * rng.normal(size=len(x)))
    chance = rb.fit("y ~ x", {"x": x, "y": y}).probability({"x": 0}, above=39.999, below=40.001)
    assert chance["probability"][0] == pytest.approx(0.5, abs=0.04)


def test_prices_get_no_negative_bound_inside_the_data_unless_the_textbook_is_asked_for():
    rng, x = rows(300)
    data = {"x": x, "y": np.exp(x + rng.normal(size=300))}
    fit = rb.fit("y ~ x", data)
    for table in (fit.predict(), fit.predict(errors="laplace"), fit.total({"x": [-2, -2.1]})):
        assert table["pred_low"].min() >= 0 and table["conf_low"].min() >= 0
        assert (table["conf_high"] > table["conf_low"]).all()
    assert (
        fit.predict({"x": -50})["conf_low"][0]
        < 0
        > rb.fit("y ~ x", data, method="classical").predict()["pred_low"].min()
    )


@pytest.mark.parametrize("power", [0, 0.5, 1])
def test_it_is_learnt_how_far_weights_predict_the_scatter(power):
    rng, x = rows(1_500)
    w = rng.choice([1.0, 4, 16], len(x))
    table = rb.fit("y ~ x", {"x": x, "w": w, "y": rng.normal(size=len(x)) * w ** (-power / 2)}, weights="w").predict(
        {"x": 0, "w": [1, 16]}
    )
    np.testing.assert_allclose(
        table["pred_high"] - table["pred_low"], 3.92 * np.array([1, 16]) ** (-power / 2), rtol=0.13
    )


@pytest.mark.parametrize("count", [19_000, 21_000, 150_000])
@pytest.mark.parametrize("spread", [1, 4])
def test_a_rare_level_is_covered_on_both_sides_of_the_sample_size(spread, count):
    shares = []
    for seed in range(4):
        (rng, x), rare = rows(count, seed), np.arange(count) < 60
        y = rng.normal(size=count) * np.where(rare, spread, 1)
        row = rb.fit("y ~ x + rare", {"x": x, "rare": rare, "y": y}).predict({"x": 0, "rare": True})
        shares.append(np.diff(stats.norm(0, spread).cdf(row["pred_low", "pred_high"].row(0))))
    assert 0.92 <= np.mean(shares) <= 0.98


def test_the_sample_neither_skips_a_season_nor_fills_with_one_row():
    rng, x = rows(80_000)
    busy = np.arange(len(x)) % 4 == 1
    row = rb.fit("y ~ busy", {"t": np.arange(len(x)), "busy": busy, "y": x * np.where(busy, 5, 1)}, time="t").predict(
        {"busy": True}
    )
    assert row["pred_high"][0] == pytest.approx(9.8, rel=0.06)
    for value in range(6):  # whichever ticket the repeated row has
        y = rng.normal(size=len(x))
        x[:4_000], y[:4_000] = 0, value / 1e3
        assert rb.fit("y ~ x", {"x": x, "y": y}).predict({"x": 1})["pred_high"][0] == pytest.approx(1.96, rel=0.1)


@pytest.mark.parametrize(
    "response", ["log(y + 1)", "log1p(y)", "log10(1 + (y))", "I(log(y + 0.5, base=2))", "sqrt(y + 2)"]
)
def test_a_shift_is_undone_too(response):
    rng, x = rows(2_000)
    y = rng.poisson(np.exp(1 + x / 2))
    assert rb.fit(f"{response} ~ x", {"x": x, "y": y}).total({"x": x}, back_transform=True)["estimate"][
        0
    ] == pytest.approx(y.sum(), rel=0.02)


def test_a_total_after_a_logarithm_survives_errors_that_are_far_from_normal():
    hits, ratios = [], []
    for seed in range(40):
        rng, x = rows(2_500, seed)
        y = np.exp(x / 2) * np.where(rng.random(len(x)) < 0.1, 1e-4, rng.gamma(2, size=len(x)))  # a long lower tail
        total = rb.fit("log(y) ~ x", {"x": x[:1_000], "y": y[:1_000]}).total({"x": x[1_000:]}, back_transform=True)
        hits.append(covered(total, y[1_000:].sum(), "pred"))
        ratios.append(total["pred_high"][0] / total["pred_low"][0])
    assert np.mean(hits) >= 0.9 and np.median(ratios) < 1.25


def test_a_line_that_misses_the_data_does_not_contradict_its_bounds():
    x = np.repeat(np.arange(1.0, 13), 10)
    fit = rb.fit("y ~ x", {"x": x, "y": np.sqrt(x) + rows(120)[1] / 100})
    found, row = fit.inverse(2.5).row(0, named=True), fit.predict({"x": 6}).row(0, named=True)
    assert found["conf_low"] < found["estimate"] < found["conf_high"] and found["estimate"] == pytest.approx(
        6.25, abs=0.2
    )
    assert row["pred_low"] < row["median"] < row["pred_high"] and "most cases lie above it" in row["note"]


def spending(rng, x):
    return (rng.random(len(x)) < expit(x)) * np.exp(8 + 0.3 * x + 0.8 * rng.normal(size=len(x)))


@pytest.mark.parametrize(("formula", "undo"), [("y ~ x", False), ("log1p(y) ~ x", True)])
def test_rows_above_a_pile_at_zero_get_their_own_law(formula, undo):
    rng, at = np.random.default_rng(0), np.array([-1.0, 0, 1])
    x = rng.normal(size=3_000)
    fit = rb.fit(formula, {"x": x, "y": spending(rng, x)})
    table, cases = fit.predict({"x": at}, back_transform=undo), [spending(rng, np.full(10**5, each)) for each in at]
    assert table["pred_low"].to_list() == [0, 0, 0]
    assert table["pred_high"].to_numpy() == pytest.approx(np.quantile(cases, 0.975, axis=1), rel=0.2)
    assert table["estimate"].to_numpy() == pytest.approx(np.mean(cases, axis=1), rel=0.2)
    assert (table["conf_high"] < 1.5 * table["estimate"]).all()
    above = fit.probability({"x": at}, above=3_000, back_transform=undo)["probability"].to_numpy()
    assert above == pytest.approx(np.mean(np.array(cases) > 3_000, axis=1), abs=0.04)
    limits = fit.tolerance({"x": at}, back_transform=undo)
    assert limits["tol_low"].to_list() == [0, 0, 0] and (limits["tol_high"] < 3 * table["pred_high"]).all()
    assert fit.total({"x": [-1, -1, 0]}, back_transform=undo)["pred_low"][0] == 0
    nothing = 1 - fit.probability({"x": [-1, -1, 0]}, above=0, total=True, back_transform=undo)["probability"][0]
    assert nothing == pytest.approx(expit(1) ** 2 / 2, abs=0.05)


def test_the_mean_of_a_root_stays_finite_where_the_line_passes_below_zero():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 8, 200)
    y = 3 * np.exp(-x) * rng.lognormal(0, 0.2, 200)
    fit = rb.fit("sqrt(y) ~ x", {"x": x, "y": y})
    table = fit.predict(back_transform=True)
    assert fit.predict()["estimate"].min() < 0 and table["conf_high"].max() < 2 * y.max()
    assert table["estimate"].sum() == pytest.approx(y.sum(), rel=0.15)


def test_a_far_row_that_the_line_overshoots_spares_the_other_means():
    rng = np.random.default_rng(0)
    x = np.append(rng.lognormal(size=299), 60)
    y = x * rng.lognormal(0, 0.5, 300)
    table = rb.fit("log(y) ~ x", {"x": x, "y": y}).predict({"x": [0.7, 1.5, 3]}, back_transform=True)
    assert table["estimate"].to_numpy() == pytest.approx(np.array([0.7, 1.5, 3]) * np.exp(0.125), rel=0.2)
    assert (table["conf_high"] < 2 * table["estimate"]).all()


def test_a_few_wrong_predictors_in_a_large_table_spare_the_other_means():
    rng = np.random.default_rng(0)
    x = rng.normal(size=30_000)
    y = np.exp(x + rng.normal(size=30_000) / 3)
    x[:10] = 60, 40, 30, 25, 20, -20, -20, -30, -30, -50
    fit = rb.fit("log(y) ~ x", {"x": x, "y": y})
    table = fit.predict({"x": [-1, 0, 1]}, back_transform=True)
    assert table["estimate"].to_numpy() == pytest.approx(np.exp(np.array([-1, 0, 1]) + 1 / 18), rel=0.05)
    assert (table["conf_high"] < 1.2 * table["estimate"]).all()
    total = fit.total({"x": x}, back_transform=True)
    assert 0.9 * y.sum() < total["pred_low"][0] < y.sum() < total["pred_high"][0] < 1.1 * y.sum()
    assert fit.tolerance({"x": [-1, 0, 1]}, back_transform=True)["estimate"].equals(table["estimate"])


@pytest.mark.parametrize("seed", range(10))
def test_one_huge_bill_in_a_small_table_leaves_means_on_the_order_of_the_data(seed):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, 150))
    y = (rng.random(150) < expit(1 + x)) * rng.lognormal(4, 1.3, 150)
    y[0] = 9_000
    table = rb.fit("log1p(y) ~ x + z", {"x": x, "z": z, "y": y}).predict(back_transform=True)
    assert table["estimate"].min() > 0 and table["conf_high"].median() < y.max()
    assert table["estimate"].sum() == pytest.approx(y.sum(), rel=0.35)


def test_a_row_like_no_other_is_not_sure_to_be_zero():
    rng = np.random.default_rng(0)
    late = np.r_[42, np.zeros(4), (rng.random(249) < 0.45) * rng.exponential(35, 249)]
    fit = rb.fit("late ~ hour", {"hour": np.r_[16, np.full(4, 19), np.full(249, 20)], "late": late})
    assert fit.predict({"hour": 16})["pred_high"][0] > 42 and fit.probability({"hour": 16}, above=0)[0, 0] > 0.1
    assert "up to about" in fit.residuals()["note"].drop_nulls()[0]


def test_a_total_names_the_row_that_decides_it():
    rng = np.random.default_rng(0)
    x = rng.normal(size=300)
    fit = rb.fit("y ~ x", {"x": x, "y": rng.gamma(4, np.exp(x))}, family="gamma")
    assert "comes from row 30." in fit.total({"x": [*x[:30], 12]})["note"][0]
    assert "comes from" not in (fit.total({"x": x[:30]})["note"][0] or "")


def test_the_mean_is_covered_where_nearly_all_similar_rows_are_zero():
    rng, found = np.random.default_rng(3), []
    truth = expit(-3) * np.exp(8 - 0.45 + 0.32)
    for _ in range(120):
        x, z = rng.normal(size=(2, 80))
        y = (rng.random(80) < expit(x - 1.5)) * rng.lognormal(8 + 0.3 * x + 0.3 * z, 0.8)
        table = rb.fit("log1p(y) ~ x + z", {"x": x, "z": z, "y": y}).predict({"x": -1.5, "z": 0}, back_transform=True)
        found.append([table["conf_low"][0] < truth < table["conf_high"][0], table["estimate"][0] > 0])
    assert np.mean(found, axis=0).min() > 0.88


def test_a_mean_does_not_follow_a_line_that_overshoots_further_beyond_the_data():
    x = np.random.default_rng(0).lognormal(0, 1.2, 1_000)
    y = x * np.random.default_rng(1).lognormal(0, 0.5, 1_000)
    table = rb.fit("log(y) ~ x", {"x": x, "y": y}).predict({"x": 2 * x.max()}, back_transform=True)
    assert table["estimate"][0] < 5 * y.max() < table["median"][0]


def test_means_add_up_where_a_few_tiny_values_drag_the_line_down():
    rng = np.random.default_rng(0)
    x, z = rng.uniform(-1, 1, size=(2, 1_500))
    y = sum(np.exp(-((x - centre) ** 2 + (z - centre) ** 2) / 0.03) for centre in (-0.6, 0.5))
    means = rb.fit("log(y) ~ x + z", {"x": x, "z": z, "y": y}).predict(back_transform=True)["estimate"]
    assert means.sum() == pytest.approx(y.sum(), rel=0.1)


@pytest.mark.parametrize("response", ["log(y)", "log1p(y)", "sqrt(y)"])
def test_a_row_that_cannot_be_answered_has_no_back_transformed_mean(response):
    rng, x = rows(200)
    fit = rb.fit(f"{response} ~ x + g", {"x": x, "g": ["a", "b"] * 100, "y": rng.lognormal(x)})
    new = {"x": [0, None, 0], "g": ["a", "a", "other"]}
    for table in (fit.predict(new, back_transform=True), fit.tolerance(new, back_transform=True)):
        assert table.drop("note").null_count().row(0) == (2,) * (table.width - 1)
    assert fit.total(new, back_transform=True).drop("note").row(0) == (None,) * 6


def test_a_far_row_takes_no_bound_of_an_amount_below_zero():
    rng, x = rows(300)
    fit = rb.fit("log1p(y) ~ x", {"x": x, "y": rng.poisson(np.exp(1 + x))})
    assert fit.predict({"x": [-30, 30]}, back_transform=True)["conf_low", "pred_low"].to_numpy().min() >= 0


def test_means_add_up_on_few_rows_of_which_some_are_zero():
    x = np.linspace(0, 1, 25)
    y = np.maximum(1_500 * (x - 0.22) + np.random.default_rng(0).normal(0, 20, 25), 0)
    total = rb.fit("log1p(y) ~ x", {"x": x, "y": y}).total({"x": x}, back_transform=True)
    assert total["estimate"][0] == pytest.approx(y.sum(), rel=0.3)


@pytest.mark.parametrize("method", ["robust", "classical"])
@pytest.mark.parametrize("far", [-1e40, -300, 300, 1e9])
def test_a_row_very_far_out_gets_numbers_or_a_reason(method, far):
    rng, x = rows(50)
    fit = rb.fit("log1p(y) ~ x", {"x": x, "y": rng.lognormal(3 + x)}, method=method)
    new = {"x": [0, far]}
    for ask in (fit.predict, fit.total, lambda *given, **how: fit.probability(*given, above=9, **how)):
        *numbers, note = ask(new, back_transform=True).row(-1)
        assert np.isfinite(numbers).all() if far == -300 else set(numbers) == {None} and "too far" in note
