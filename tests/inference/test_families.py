"""Families against R's glm (tests/reference/families.R), exact distributions and simulation."""

import json
import pickle
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import stats
from scipy.optimize import linprog
from scipy.special import expit

import regband as rb
from regband.predictive.outcomes import Amount, Count, Share

REFERENCE = Path(__file__).parents[1] / "reference"
DATA, R = pl.read_csv(REFERENCE / "families.csv"), json.loads((REFERENCE / "families.json").read_text())
FITS = {
    "event": ("event ~ x + g", "binomial", None),
    "share": ("I(hits / trials) ~ x + g", "binomial", "trials"),
    "count": ("count ~ x + g + offset(log(exposure))", "poisson", None),
    "amount": ("amount ~ x + g", "gamma", None),
    "weighted": ("amount ~ x + g", "gamma", "1 / exposure"),
}
BOUNDS = ["estimate", "conf_low", "conf_high", "pred_low", "pred_high"]


def fitted(name, data=DATA, **options):
    formula, family, weights = FITS[name]
    return rb.fit(formula, data, family=family, weights=weights, **options)


def close(ours, theirs, tolerance=1e-5):
    np.testing.assert_allclose(np.asarray(ours, float), np.asarray(theirs, float), rtol=tolerance, atol=1e-12)


@pytest.mark.parametrize("name", FITS)
def test_the_textbook_is_glm(name):
    fit, r = fitted(name, method="classical"), R[name]
    close(fit.confint()["estimate"], r["estimate"], 1e-7)
    close(fit.confint()["std_error"], r["std_error"])
    close(fit.confint()["p_value"], r["p_value"], 1e-3)
    close(fit.aic, r["aic"], 1e-8)
    close(fit.predict(DATA[:3])["estimate"], r["mean"])
    close(fit.predict(DATA[:3])["std_error"], r["mean_error"])
    for method in ("hc0", "hc3"):
        close(fitted(name, method=method).confint()["std_error"], r[method])
    close(fit.r_squared, 1 - r["deviance"] / r["null_deviance"])


def test_absorbed_effects_are_the_dummies():
    fit = rb.fit("count ~ x + g | firm", DATA, family="poisson", method="classical")
    close(fit.confint()["estimate"], R["dummies"]["estimate"][1:4], 1e-7)
    close(fit.confint()["std_error"], R["dummies"]["std_error"][1:4])
    close(fit.predict(DATA[:3])["std_error"], R["dummies"]["mean_error"])
    close(fit.aic, R["dummies"]["aic"], 1e-8)


@pytest.mark.parametrize("family", ["normal", "poisson"])
def test_averages_with_absorbed_effects_are_those_with_dummies(family):
    absorbed, dummies = (
        rb.fit(f"count ~ x + g {firm}", DATA, family=family, method="classical") for firm in ("| firm", "+ C(firm)")
    )
    for ask in (lambda fit: fit.means("g"), lambda fit: fit.compare("g"), lambda fit: fit.effects("x")):
        close(ask(absorbed)["estimate", "std_error"], ask(dummies)["estimate", "std_error"])
    close(absorbed.total(DATA[:20])["estimate", "std_error"], dummies.total(DATA[:20])["estimate", "std_error"])
    with pytest.raises(rb.RegbandError, match="absorbed"):
        absorbed.means("firm")


@pytest.mark.parametrize("name", FITS)
@pytest.mark.parametrize("options", [{}, {"cluster": "firm"}, {"time": "t"}, {"method": "classical"}], ids=str)
def test_every_call_stays_in_range_and_is_saved(name, options, tmp_path):
    data = DATA.with_row_index("t")
    fit, new = fitted(name, data, **options), data[:6].with_columns(t=pl.Series([3, 4, 150, 151, 152, 160]))
    table, most = fit.predict(new), 1 if FITS[name][1] == "binomial" else np.inf
    assert ((table[BOUNDS].to_numpy() >= 0) & (table[BOUNDS].to_numpy() <= most)).all()
    assert (table["conf_low"] < table["estimate"]).all() and (table["estimate"] < table["conf_high"]).all()
    if name in ("event", "count"):
        assert not (table["pred_low", "pred_high"].to_numpy() % 1).any()
    total = fit.total(new[2:])
    close(
        total["estimate"],
        [table["estimate"][2:].dot(new["trials"][2:] if name == "share" else [1] * 4)],
        0.1 if "time" in options else 1e-9,
    )
    assert total["pred_low"][0] < total["estimate"][0] < total["pred_high"][0]
    assert fit.backtest()["coverage"].mean() > 0.8
    assert "ratio" in str(fit) and fit.check().table.height
    for again in (rb.load(fit.save(tmp_path / "model.json")), pickle.loads(pickle.dumps(fit))):
        close(again.predict(new)[BOUNDS], table[BOUNDS], 1e-3)
        close(again.probability(new, above=0.5)["probability"], fit.probability(new, above=0.5)["probability"], 1e-3)
        assert again.aic == fit.aic


def test_a_streamed_file_gives_the_same_fit(monkeypatch, tmp_path):
    DATA.write_csv(tmp_path / "data.csv")
    monkeypatch.setattr("regband.data.source.KEPT_VALUES", 10)
    close(fitted("count", tmp_path / "data.csv").confint()[BOUNDS[:3]], fitted("count").confint()[BOUNDS[:3]], 1e-9)


@pytest.mark.parametrize("values", [("no", "yes"), (False, True)])
def test_two_levels_are_a_response(values):
    fit = fitted("event", DATA.with_columns(event=pl.Series([values[each] for each in DATA["event"]])))
    close(list(fit.coef.values()), R["event"]["estimate"])
    assert f"The event is event = '{values[1]}'" in fit.notes[0]


@pytest.mark.parametrize(
    ("formula", "family", "message"),
    [
        ("hits ~ x", "binomial", r"hits is \d+ in row 0"),
        ("g ~ x", "binomial", "two levels"),
        ("x ~ g", "poisson", "from 0 up"),
        ("event ~ x", "gamma", "above 0"),
        ("I(0 * x) ~ g", "poisson", "0 in every row"),
        ("I(x > 0) ~ x + g", "binomial", "complete separation"),
        ("event ~ x", "logit", "binomial"),
    ],
)
def test_what_does_not_suit_is_refused(formula, family, message):
    with pytest.raises(rb.RegbandError, match=message):
        rb.fit(formula, DATA, family=family)


def test_calls_that_make_no_sense_say_so():
    fit = fitted("amount")
    for call in (lambda: fit.tolerance(DATA), lambda: fit.inverse(1.0, at={"g": "a"})):
        with pytest.raises(rb.RegbandError, match="least squares"):
            call()
    with pytest.raises(rb.RegbandError, match="already"):
        fit.predict(DATA, back_transform=True)
    with pytest.raises(rb.RegbandError, match="textbook"):
        fit.predict(DATA, errors="laplace")


@pytest.mark.parametrize(("name", "level", "value"), [("event", "c", 1), ("event", "a", 0), ("count", "b", 0)])
@pytest.mark.parametrize("options", [{}, {"cluster": "firm"}], ids=str)
def test_a_separated_level_leaves_the_fit_of_the_other_rows(name, level, value, options):
    data = DATA.with_columns(pl.when(g=level).then(value).otherwise(name).alias(name))
    fit, others = fitted(name, data, **options), fitted(name, data.filter(pl.col("g") != level), **options)
    table = fit.confint()
    lost = ["Intercept", "g[b]", "g[c]"] if level == "a" else [f"g[{level}]"]
    assert table.filter(pl.col("estimate").is_null())["term"].to_list() == lost
    assert "separation" in fit.notes[0]
    close(fit.contrast("x")["estimate"], others.contrast("x")["estimate"])
    close(fit.contrast("x")[BOUNDS[1:3]], others.contrast("x")[BOUNDS[1:3]], 0.02)
    assert fit.predict(data)["estimate"].is_null().to_list() == (data["g"] == level).to_list()
    assert fit.means("g")["estimate"].is_null().to_list() == [each == level for each in "abc"]
    share = (data["g"] != level).mean()
    close(fit.effects("x")["estimate"], share * others.effects("x")["estimate"], 1e-4)


def test_separation_by_a_number_and_by_absorbed_levels():
    data = DATA.with_columns(z=pl.when(event=1).then(pl.col("x").clip(0)).otherwise(0))
    assert np.isnan(rb.fit("event ~ z + g", data, family="binomial").coef["z"])
    data = DATA.with_columns(count=pl.col("count") * (pl.col("firm") > 3))
    fit, others = (
        rb.fit("count ~ x | firm", each, family="poisson") for each in (data, data.filter(pl.col("firm") > 3))
    )
    close(fit.confint()[BOUNDS[:3]], others.confint()[BOUNDS[:3]], 0.01)
    assert "separation" in fit.predict(data.filter(firm=1))["note"][0]


@pytest.mark.parametrize("seed", range(12))
def test_the_score_is_zero_on_wild_data(seed):
    rng = np.random.default_rng(seed)
    x = rng.standard_t(1.5, 40)
    y = np.exp(np.clip(x, -5, 8) + 3 * rng.normal(size=40)) * 10.0 ** rng.integers(-8, 8)
    for family, power in (("poisson", 0), ("gamma", 1)):
        a, b = rb.fit("y ~ x", {"x": x, "y": y}, family=family).coef.values()
        mean = np.exp(a + b * x)
        assert abs(((y - mean) / mean**power) @ x) < 1e-7 * (y / mean**power) @ np.abs(x)


def test_the_distributions_are_exact_where_they_can_be():
    mean, p = np.array([0.01, 0.7, 3.0, 40.0, 5e6]), np.array([0.999, 0.3, 0.975, 0.025, 0.6])
    assert (Count(mean, mean).quantile(p) == stats.poisson.ppf(p, mean)).all()
    assert (Count(mean, 3 * mean).quantile(p) == stats.nbinom.ppf(p, mean / 2, 1 / 3)).all()
    close(Count(mean, 3 * mean).log_density(np.rint(mean)), stats.nbinom.logpmf(np.rint(mean), mean / 2, 1 / 3))
    close(Amount(mean, mean**2 / 2).quantile(p), stats.gamma.ppf(p, 2, scale=mean / 2))
    chance, trials = np.array([0.01, 0.3, 0.5, 0.9, 0.2]), np.array([1.0, 1, 7, 30, 1000])
    close(
        Share(chance, chance * (1 - chance) / trials, trials).quantile(p) * trials, stats.binom.ppf(p, trials, chance)
    )


def _draw(kind, rng, count):
    x, trials = rng.normal(size=count), rng.integers(5, 60, count)
    mean = np.exp(1.5 + 0.5 * x)
    y = {
        "zeros": lambda: rng.poisson(mean * rng.gamma(4, 0.5, count)) * (rng.random(count) < 0.5),
        "lognormal": lambda: mean * rng.lognormal(size=count),
        "spending": lambda: mean * rng.gamma(2, size=count) * (rng.random(count) < 0.7),
        "trials": lambda: rng.binomial(trials, expit(0.5 * x + rng.normal(size=count))) / trials,
    }[kind]()
    return pl.DataFrame({"x": x, "y": y, "n": trials})


@pytest.mark.parametrize(
    ("kind", "family"), [("zeros", "poisson"), ("lognormal", "gamma"), ("spending", "poisson"), ("trials", "binomial")]
)
def test_new_values_and_totals_are_covered_without_waste(kind, family):
    rng = np.random.default_rng(5)
    fit = rb.fit("y ~ x", _draw(kind, rng, 3_000), family=family, weights="n" if kind == "trials" else None)
    new = _draw(kind, rng, 6_000)
    table = fit.predict(new)
    assert 0.012 < (new["y"] > table["pred_high"]).mean() < 0.034
    assert (new["y"] < table["pred_low"]).mean() < 0.034
    threshold = new["y"].quantile(0.7)
    assert abs(fit.probability(new, above=threshold)["probability"].mean() - (new["y"] > threshold).mean()) < 0.03
    hits = [
        total["pred_low"][0]
        <= (some["y"] * (some["n"] if kind == "trials" else 1)).sum() + 1e-9
        <= total["pred_high"][0] + 2e-9
        for some in new.iter_slices(30)
        for total in [fit.total(some)]
    ]
    assert 0.91 <= np.mean(hits) <= 0.99


def test_many_small_levels_do_not_mislead_a_logit():
    rng, hits = np.random.default_rng(0), []
    for _ in range(20):
        unit, x = np.repeat(np.arange(400), 4), rng.normal(size=1_600)
        y = 1.0 * (rng.random(1_600) < expit(x + rng.normal(size=400)[unit]))
        fit = rb.fit("y ~ x | unit", {"x": x, "y": y, "unit": unit}, family="binomial", cluster="unit")
        hits.append(fit.confint()["conf_low"][0] < 1 < fit.coef["x"] - 0.15)
    assert np.mean(hits) >= 0.9
    assert any("biased" in note for note in fit.notes)


def test_the_checks_find_what_is_wrong_and_no_more():
    rng = np.random.default_rng(1)
    x = rng.normal(size=2_000)

    def verdicts(y, family, **options):
        table = rb.fit("y ~ x", {"x": x, "y": y}, family=family, **options).check().table
        return dict(zip(table["assumption"], table["verdict"]))

    assert set(verdicts(rng.poisson(np.exp(x / 2)), "poisson").values()) <= {"ok", "not applicable"}
    wide = rng.poisson(np.exp(x / 2) * rng.gamma(1, size=2_000))
    assert verdicts(wide, "poisson")["dispersion"] == "handled"
    assert verdicts(wide, "poisson", method="classical")["dispersion"] == "unreliable"
    assert verdicts(rng.random(2_000) < expit(x + x**2 - 1), "binomial")["calibration"] == "unreliable"
    assert verdicts(np.arange(2_000) < 6, "binomial")["enough events"] == "caution"


def separated_rows(design, y):
    """By a linear programme: the most rows that one direction moves toward their own outcome, and none away."""
    count, size = design.shape
    moves = np.c_[-(2 * y - 1)[:, None] * design, np.eye(count)]
    bounds = [(None, None)] * size + [(0, 1)] * count
    return linprog(np.r_[np.zeros(size), -np.ones(count)], moves, np.zeros(count), bounds=bounds).x[size:] > 0.5


@pytest.mark.parametrize("seed", range(40))
def test_separation_is_found_as_by_linear_programming(seed):
    rng = np.random.default_rng(seed)
    design = np.c_[np.ones(30), rng.integers(3, size=30), rng.random((30, 2)) < 0.2, rng.normal(size=30).round()]
    y = 1.0 * (rng.random(30) < expit(design @ [-1, 1, 2, -2, 1]))
    data, separated = dict(zip("abcd", design.T[1:]), y=y), separated_rows(design, y)
    if separated.all():
        with pytest.raises(rb.RegbandError, match="complete separation"):
            rb.fit("y ~ .", data, family="binomial")
    else:
        fit = rb.fit("y ~ .", data, family="binomial")
        assert fit.predict(interval="none")["estimate"].is_null().to_list() == separated.tolist()


def test_the_default_for_amounts_is_close_to_the_jackknife_by_refitting():
    rng = np.random.default_rng(2)
    x = 100 + rng.normal(size=120)
    data = pl.DataFrame({"x": x, "y": np.exp(np.abs(x - 100) + rng.normal(size=120))})
    fit, rows = rb.fit("y ~ x", data, family="gamma"), np.arange(120)
    refits = [
        list(rb.fit("y ~ x", data.filter(rows != row), family="gamma", method="classical").coef.values())
        for row in rows
    ]
    moves = np.array(refits) - list(fit.coef.values())
    expected = rb.fit("y ~ x", data, family="gamma", method="hc3")
    ours, theirs = (abs(np.log(each.vcov() / (moves.T @ moves))).max() for each in (fit, expected))
    assert ours < min(0.15, theirs / 2)
    close(fit.test("x")["p_value"], fit.confint()["p_value"][1:])


def test_a_rate_with_its_exposure_as_weight_is_the_count_with_an_offset():
    counts, rates = fitted("count"), rb.fit("I(count / exposure) ~ x + g", DATA, family="poisson", weights="exposure")
    close(
        rates.predict(DATA)[BOUNDS].to_numpy() * DATA["exposure"].to_numpy()[:, None],
        counts.predict(DATA)[BOUNDS],
        1e-4,
    )
    close(rates.total(DATA[:9])[BOUNDS], counts.total(DATA[:9])[BOUNDS], 1e-4)
    close(rates.r_squared, counts.r_squared)
    gaps = DATA.with_columns(x=pl.when(pl.col("firm") > 2).then("x"))
    close(fitted("count", gaps).r_squared, fitted("count", gaps.drop_nulls()).r_squared)
