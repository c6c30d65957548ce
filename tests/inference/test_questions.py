import numpy as np
import pytest
from scipy import stats
from support import column, covered, made_up, matrix, same

import regband as rb

DATA = made_up()
NEW = {"x": np.linspace(-1, 1, 10), "z": np.full(10, 2.0), "w": np.linspace(1, 2, 10)}


def test_a_total_has_its_closed_form():
    fit = rb.fit("y ~ x + z", DATA, method="classical", weights="w")
    summed = matrix(NEW).sum(axis=0)
    line, t = summed @ fit.vcov() @ summed, stats.t(77)
    deviation, estimate = np.sqrt(line + fit.sigma**2 * (1 / NEW["w"]).sum()), summed @ list(fit.coef.values())
    assert fit.total(NEW)["estimate", "conf_high", "pred_low"].row(0) == pytest.approx(
        (estimate, estimate + t.ppf(0.975) * np.sqrt(line), estimate - t.ppf(0.975) * deviation), rel=1e-8
    )
    assert fit.probability(NEW, above=estimate - deviation, below=estimate + 3, total=True)["probability"][
        0
    ] == pytest.approx(t.cdf(3 / deviation) - t.cdf(-1), rel=1e-7)


def test_a_total_agrees_with_predict_and_probability():
    fit = rb.fit("log(y) ~ x", DATA)
    same(fit.total({"x": 1}), fit.predict({"x": 1}).drop("median"))
    total = fit.total(NEW, back_transform=True)
    assert total["estimate"][0] == pytest.approx(fit.predict(NEW, back_transform=True)["estimate"].sum())
    assert fit.probability(NEW, above=total["pred_high"][0], total=True, back_transform=True)["probability"][
        0
    ] == pytest.approx(0.025)
    assert fit.probability({"x": 1}, above=-5, back_transform=True)["probability"][0] == 1


@pytest.mark.parametrize(
    ("name", "undo"), [("log", np.exp), ("log10", lambda z: 10**z), ("log1p", np.expm1), ("sqrt", np.square)]
)
def test_back_transformed_normal_errors_have_their_closed_forms(name, undo):
    fit = rb.fit(f"{name}(y) ~ x", DATA, method="classical")
    line, table = fit.predict(NEW), fit.predict(NEW, back_transform=True)
    np.testing.assert_allclose(
        table["median", "pred_low", "pred_high"], undo(line["estimate", "pred_low", "pred_high"].to_numpy())
    )
    means = [
        stats.norm(centre, fit.sigma).expect(undo, lb=centre - 9 * fit.sigma, ub=centre + 9 * fit.sigma)
        for centre in line["estimate"]
    ]
    np.testing.assert_allclose(table["estimate"], means, rtol=1e-7)


@pytest.mark.parametrize("spread", [0, 0.2])
def test_the_mean_and_the_total_in_original_units_are_covered(spread):
    rng, at, hits = np.random.default_rng(0), np.linspace(-1, 1, 10), []
    for _ in range(250):
        x = np.r_[at, rng.uniform(-1.5, 1.5, 150)]
        y = np.exp(x + rng.normal(size=160) * (0.7 + spread * x))
        fit, means = rb.fit("log(y) ~ x", {"x": x[10:], "y": y[10:]}), np.exp(at + (0.7 + spread * at) ** 2 / 2)
        total = fit.total({"x": at}, back_transform=True)
        rows = covered(fit.predict({"x": at}, back_transform=True), means)
        hits.append([rows[0], rows[5], rows[9], *covered(total, means.sum()), *covered(total, y[:10].sum(), "pred")])
    assert np.mean(hits, axis=0).min() >= 0.92


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("observed", [11.0, [11.0, 12.5, 11.4]])
def test_calibration_has_its_closed_form(observed, sign):
    fit = rb.fit("y ~ x + z", DATA | {"x": sign * DATA["x"]}, method="classical", weights="w")
    (a, b, c), V, t = fit.coef.values(), fit.vcov(), stats.t.ppf(0.975, 77)
    gap, fixed = np.mean(observed) - a - 2 * c, np.array([1, 0, 2])
    rest = fixed @ V @ fixed + fit.sigma**2 / 3 / np.size(observed)
    ends = np.sort(np.roots([b**2 - t**2 * V[1, 1], -2 * (gap * b + t**2 * (V @ fixed)[1]), gap**2 - t**2 * rest]))
    assert fit.inverse(observed, at={"z": 2, "w": 3}).row(0)[:3] == pytest.approx((gap / b, *ends), rel=1e-7)


@pytest.mark.parametrize("formula", ["signal ~ dose + I(dose^2)", "log(signal) ~ log(dose)", "signal ~ bs(dose, df=4)"])
def test_calibration_inverts_the_prediction_interval_of_a_curve(formula):
    fit, undo = rb.fit(formula, rb.example("assay")), "log(" in formula
    table = fit.inverse([[0.3], [0.8]], back_transform=undo)
    np.testing.assert_allclose(fit.predict({"dose": table["conf_low"]}, back_transform=undo)["pred_high"], [0.3, 0.8])
    np.testing.assert_allclose(fit.predict({"dose": table["conf_high"]}, back_transform=undo)["pred_low"], [0.3, 0.8])


def test_calibration_says_when_there_is_no_answer():
    bowl = rb.fit("y ~ x + I(x^2)", DATA | {"y": 5 * DATA["x"] ** 2 + DATA["w"]})
    assert "no unique answer" in bowl.inverse(8)["note"][0] and bowl.inverse(8)["estimate"][0] is None
    assert "No value of x" in bowl.inverse(-20)["note"][0]
    flat = rb.fit("y ~ w", DATA).inverse(9)
    assert flat["conf_low"][0] is None and "no bound" in flat["note"][0]
    assert "'zz'" in rb.fit("y ~ x + g", DATA).inverse(9, at={"g": "zz"})["note"][0]
    assert "weight" in rb.fit("y ~ x", DATA, weights="w").inverse(9)["note"][0]
    with pytest.raises(rb.RegbandError, match="fix 'z' with at"):
        rb.fit("y ~ x + z", DATA).inverse(9, solve_for="x")


def test_calibration_covers_under_the_defaults():
    hits = []
    for seed in range(150):
        rng, x = np.random.default_rng(seed), np.linspace(0, 10, 40)
        fit = rb.fit("y ~ x", {"x": x, "y": x + rng.normal(size=40) * (0.2 + 0.03 * x)})
        hits.append([covered(fit.inverse(7 + 0.41 * rng.normal(size=(20, count))), 7).mean() for count in (1, 4)])
    assert np.mean(hits, axis=0).min() >= 0.93


def test_normal_tolerance_limits_match_the_tables():
    fit = rb.fit("y ~ 1", made_up(10), method="classical")
    factor = (fit.tolerance({}, content=0.9)["tol_high"][0] - fit.coef["Intercept"]) / fit.sigma
    assert factor == pytest.approx(2.856, abs=5e-4)  # the exact two-sided factor for 10 values, 90% and 95%
    fit = rb.fit("y ~ x", DATA, method="classical")
    for count in (3, 300):
        new = {"x": np.linspace(0, 25, count)}
        ratio = column(fit.predict(new), "std_error") / fit.sigma
        table = fit.tolerance(new, side="upper")
        np.testing.assert_allclose(
            (table["tol_high"] - table["estimate"]) / fit.sigma,
            ratio * stats.nct.ppf(0.95, 78, stats.norm.ppf(0.9) / ratio),
            rtol=1e-4,
        )


@pytest.mark.parametrize("law", [stats.norm(), stats.t(3), stats.expon(-1)])
def test_default_tolerance_limits_hold_their_content(law):
    rng, at, hits = np.random.default_rng(0), np.array([-1.2, 0, 1.2]), []
    for _ in range(120):
        x = rng.normal(size=400)
        table = rb.fit("y ~ x", {"x": x, "y": law.rvs(400, random_state=rng) * np.exp(x / 3)}).tolerance({"x": at})
        hits.append(law.cdf(table["tol_high"] / np.exp(at / 3)) - law.cdf(table["tol_low"] / np.exp(at / 3)) >= 0.9)
    assert np.mean(hits, axis=0).min() >= 0.92


def test_tolerance_refuses_what_it_cannot_keep():
    with pytest.raises(rb.RegbandError, match="errors='normal'"):
        rb.fit("y ~ x", made_up(20)).tolerance(NEW)
    with pytest.raises(rb.RegbandError, match="independent rows"):
        rb.fit("y ~ x", DATA, cluster="firm").tolerance(NEW)


def test_the_backtest_scores_held_out_rows():
    table = rb.fit("y ~ x + z", made_up(1_500)).backtest(0.9)
    scores = dict(zip(table["errors"], table["score"]))
    assert len(table) == 8 and scores["adaptive"] < scores["normal"] and (table["score"] > table["width"]).all()
    np.testing.assert_allclose(table["coverage"][[0, 1, 6, 7]], 0.9, atol=0.015)
    np.testing.assert_allclose(table["coverage"] + table["below"] + table["above"], 1)


def test_backtest_folds_respect_clusters_and_time():
    data = made_up(200)
    effects = data | {
        "y": np.random.default_rng(0).normal(size=10)[data["firm"]] + data["x"] / 100,
        "side": np.sin(data["firm"] * 7.0),
    }
    rows, clusters = (
        rb.fit("y ~ poly(side, 6)", effects, cluster=cluster).backtest(errors="normal") for cluster in (None, "firm")
    )
    assert clusters["score"][0] > 3 * rows["score"][0]
    table = rb.fit("y ~ 1", data | {"y": data["t"] + data["x"]}, time="t").backtest(steps=5)
    assert table["horizon"].to_list() == [1, 2, 3, 4, 5] and (np.diff(table["width"]) > 0).all()


def test_a_total_says_what_it_adds_up():
    fit = rb.fit("log(cost) ~ area", rb.example())
    note = fit.total({"area": [3_000, 4_000, 500, 7_500]})["note"][0]
    assert (
        "In row 3, area is the sum" in note and "This adds up log(cost)" in note and note.count("outside the data") == 1
    )
    assert fit.total({"area": [300, 400, 500, 600]}, back_transform=True)["note"][0] is None
    assert "lacks row 1" in fit.total({"area": [300, None]})["note"][0]
    assert "back_transform" in fit.probability({"area": 500}, above=1_500)["note"][0]
