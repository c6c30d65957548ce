import numpy as np
import polars as pl
import pytest
from scipy import stats
from support import TABLE, R, column, covered, made_up, matrix, same

import regband as rb
from regband.predictive import ERRORS

DATA = made_up(300)
NEW = {"x": np.array([-2.0, 0, 1]), "z": np.array([1.0, 2, 0.5])}


@pytest.mark.parametrize("kind", ["plain", "weighted"])
def test_the_textbook_agrees_with_r(kind):
    table = rb.fit("y ~ x + z + g", TABLE, method="classical", weights="w" if kind == "weighted" else None).predict(
        R["new"], level=0.9
    )
    np.testing.assert_allclose(table["estimate", "conf_low", "conf_high"], R[kind]["confidence"], rtol=1e-10)
    np.testing.assert_allclose(table["estimate", "pred_low", "pred_high"], R[kind]["prediction"], rtol=1e-10)


@pytest.mark.parametrize("weighted", [False, True])
def test_jackknife_plus_equals_refitting(weighted):
    data = made_up(50)
    root, own = (np.sqrt(data["w"]), 2.0) if weighted else (np.ones(50), 1.0)
    X, y = matrix(data) * root[:, None], data["y"] * root
    refits = np.array([np.linalg.lstsq(np.delete(X, i, 0), np.delete(y, i))[0] for i in range(50)])
    sizes, predictions = np.abs(y - (X * refits).sum(axis=1)) / own, matrix(NEW) @ refits.T
    table = rb.fit("y ~ x + z", data, weights="w" if weighted else None).predict(
        NEW | {"w": own**2}, errors="conformal", level=0.9
    )
    np.testing.assert_allclose(table["pred_low"], np.sort(predictions - sizes)[:, 4], rtol=1e-10)
    np.testing.assert_allclose(table["pred_high"], np.sort(predictions + sizes)[:, 45], rtol=1e-10)


def test_jackknife_plus_says_what_it_needs():
    with pytest.raises(rb.RegbandError, match="at least 99 rows"):
        rb.fit("y ~ x", made_up(50)).predict(errors="conformal", level=0.99)
    with pytest.raises(rb.RegbandError, match="exchangeable"):
        rb.fit("y ~ x", DATA, cluster="firm").predict(errors="conformal")


@pytest.mark.parametrize(
    ("errors", "law"),
    [
        ("student-t", stats.t(4)),
        ("laplace", stats.laplace()),
        ("logistic", stats.logistic()),
        ("skew-normal", stats.skewnorm(5)),
        ("adaptive", stats.expon()),
        ("bootstrap", stats.expon()),
    ],
)
def test_a_model_finds_the_true_quantiles_on_a_large_sample(errors, law):
    data = made_up(15_000)
    table = rb.fit("y ~ x", data | {"y": data["x"] + law.rvs(15_000, random_state=1)}).predict(
        {"x": 0}, errors=errors, level=[0.5, 0.95]
    )
    np.testing.assert_allclose(
        np.r_[law.cdf(table["pred_low"]), law.cdf(table["pred_high"])], [0.25, 0.025, 0.75, 0.975], atol=0.012
    )


@pytest.mark.parametrize(
    ("errors", "law"), [("laplace", stats.laplace()), ("logistic", stats.logistic()), ("student-t", stats.t(4))]
)
def test_families_allow_for_their_parameters_on_a_small_sample(errors, law):
    rng, shares = np.random.default_rng(0), []
    for _ in range(150):
        table = rb.fit("y ~ 1", {"y": law.rvs(12, random_state=rng)}).predict({}, errors=errors)
        shares.append(law.cdf(table["pred_high"][0]) - law.cdf(table["pred_low"][0]))
    assert 0.94 <= np.mean(shares) <= 0.975


@pytest.mark.parametrize("errors", ERRORS)
def test_intervals_nest_and_probabilities_agree_with_bounds(errors):
    fit = rb.fit("y ~ x + z", DATA, weights="w")
    table = fit.predict({"x": 1, "z": 2, "w": 2}, errors=errors, level=[0.5, 0.8, 0.95, 0.99])
    assert (np.diff(table["pred_low"]) < 0).all() and (np.diff(table["pred_high"]) > 0).all()
    bound = fit.predict({"x": 1, "z": 2, "w": 2}, errors=errors, side="upper", level=0.9)
    chance = fit.probability({"x": 1, "z": 2, "w": 2}, below=bound["pred_high"][0], errors=errors)["probability"][0]
    assert (
        chance == pytest.approx(0.9, abs=0.004 if errors == "conformal" else 1e-7) and bound["pred_low"][0] == -np.inf
    )


def test_the_default_follows_the_spread_at_every_level():
    data, new = made_up(1_000), made_up(40_000, seed=1)
    fit, noisy = rb.fit("y ~ x + z", data), np.abs(new["x"]) > 1.2
    for level, slack in ((0.5, 0.04), (0.8, 0.03), (0.95, 0.02), (0.99, 0.008), (0.999, 0.002)):
        hits = covered(fit.predict(new, level=level), new["y"], "pred")
        assert hits.mean() == pytest.approx(level, abs=slack) and hits[noisy].mean() == pytest.approx(
            level, abs=2 * slack
        )
    assert covered(fit.predict(new, errors="normal"), new["y"], "pred")[noisy].mean() < 0.88


def test_the_default_follows_categories_and_weights():
    rng = np.random.default_rng(0)
    data = DATA | {"y": rng.normal(size=300) * np.where(DATA["g"] == "b", 5, 1) / np.sqrt(DATA["w"])}
    table = rb.fit("y ~ g", data, weights="w").predict({"g": ["a", "b", "a"], "w": [1, 1, 4]})
    widths = column(table, "pred_high") - column(table, "pred_low")
    assert widths / (2 * 1.96) == pytest.approx([1, 5, 0.5], rel=0.25)


def test_the_default_widens_beyond_the_data_and_is_near_the_textbook_on_few_rows():
    table = rb.fit("y ~ x + z", DATA).predict({"x": [4, 8, 30, 1000], "z": 1})
    assert (np.diff(table["pred_high"] - table["pred_low"]) > 0).all()
    fit = rb.fit("y ~ x", made_up(8), method="classical")
    ours, book = (fit.predict({"x": 0}, errors=errors) for errors in ("adaptive", "normal"))
    assert (ours["pred_high"] - ours["pred_low"])[0] == pytest.approx(
        (book["pred_high"] - book["pred_low"])[0], rel=0.2
    )


def test_a_sample_of_heavily_tied_rows_is_representative():
    rng = np.random.default_rng(0)
    data = {"g": rng.integers(2, size=200_000), "y": rng.poisson(20, 200_000)}
    table = rb.fit("y ~ C(g)", data).predict({"g": 1}, level=0.9)
    assert (table["pred_low"][0], table["pred_high"][0]) == pytest.approx(stats.poisson(20).interval(0.9), abs=1.1)


def test_the_sample_of_large_data_does_not_depend_on_row_order():
    data = pl.DataFrame(made_up(60_000))
    same(rb.fit("y ~ x + z", data).predict(NEW), rb.fit("y ~ x + z", data.reverse()).predict(NEW), rtol=1e-7)
