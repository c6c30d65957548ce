"""Two-way clusters. `cr1` is tested against fixest with the absorbed effects."""

import numpy as np
import polars as pl
import pytest
from support import same

import regband as rb

BOTH = ["firm", "year"]


def table(firms=15, years=8, each=1, across=1.0, along=1.0, seed=0):
    rng = np.random.default_rng(seed)
    firm, year = np.divmod(np.arange(firms * years * each) // each, years)
    x, z, noise = (
        across * rng.normal(size=firms)[firm] + along * rng.normal(size=years)[year] + rng.normal(size=len(firm))
        for _ in range(3)
    )
    return pl.DataFrame({"y": x + noise, "x": x, "z": z, "firm": firm, "year": year})


@pytest.mark.parametrize("each", [1, 3])
@pytest.mark.parametrize("seed", range(4))
def test_the_widest_of_three(each, seed):
    data = table(each=each, across=seed % 2, along=seed // 2, seed=seed).with_columns(
        cell=pl.col("firm") * 99 + pl.col("year")
    )
    halves = []
    for name in (*BOTH, "cell"):
        one = rb.fit("y ~ x + z", data, cluster=name).confint()
        halves.append((one["conf_high"] - one["estimate"]).to_numpy())
    first, second, both = halves
    expected = np.sqrt(np.max([first**2, second**2, first**2 + second**2 - both**2], axis=0))
    fit = rb.fit("y ~ x + z", data, cluster=BOTH)
    found = fit.confint()
    assert (found["conf_high"] - found["estimate"]).to_numpy() == pytest.approx(expected, rel=1e-5)
    assert fit.test("x")["p_value"][0] == pytest.approx(found["p_value"][1])
    same(rb.fit("y ~ x + z", data, cluster=BOTH[::-1]).confint(), found)


def test_nested_clusters_are_at_least_the_coarser():
    data = table(firms=24).with_columns(state=pl.col("firm") // 2)
    two, one = (rb.fit("y ~ x", data, cluster=each).confint() for each in (["firm", "state"], ["state"]))
    assert (two["conf_high"] >= one["conf_high"] - 1e-6).all()


def test_coverage_and_the_size_of_a_joint_test():
    fits = [rb.fit("y ~ x + z", table(seed=seed), cluster=BOTH) for seed in range(150)]
    assert 0.92 <= np.mean([fit.contrast("x - 1")["p_value"][0] > 0.05 for fit in fits]) < 1
    assert np.mean([fit.test("x - 1", "z")["p_value"][0] < 0.05 for fit in fits]) <= 0.08
    assert np.mean([fit.test("x", "z")["p_value"][0] < 0.05 for fit in fits]) > 0.7


@pytest.mark.parametrize("method", ["jackknife", "cr2", "bootstrap"])
def test_methods_for_one_way_say_so(method):
    with pytest.raises(rb.RegbandError, match=r"one column of clusters, not two\. Use 'robust' or 'cr1'"):
        rb.fit("y ~ x", table(), cluster=BOTH, method=method)


@pytest.mark.parametrize("cluster", [[], ["firm", "firm"], ["firm", "year", "x"], ["firm", 1]], ids=str)
def test_other_lists_are_refused(cluster):
    with pytest.raises(rb.RegbandError, match="one column, or two different ones"):
        rb.fit("y ~ x", table(), cluster=cluster)


def test_a_total_shares_the_errors_of_both_ways():
    fit, rows = rb.fit("y ~ x", table(40, 30), cluster=BOTH), np.arange(20)

    def width(**clusters):
        total = fit.total({"x": 0.0 * rows, **clusters})
        return total["pred_high"][0] - total["pred_low"][0]

    apart, shared = width(firm=rows, year=rows), width(firm=0 * rows, year=0 * rows)
    assert 1.3 * apart < min(width(firm=0 * rows, year=rows), width(firm=rows, year=0 * rows)) < shared
    assert width() == pytest.approx(shared)


def test_predictions_checks_and_backtests():
    fit, new = rb.fit("y ~ x", table(40, 30), cluster=BOTH), table(200, 200, seed=1).sample(2_000, seed=0)
    bounds = fit.predict(new)
    assert 0.92 < new["y"].is_between(bounds["pred_low"], bounds["pred_high"]).mean() < 0.99
    assert fit.check().reliable and "40 clusters of 'firm' and 30 clusters of 'year'" in " ".join(str(fit).split())
    scores = fit.backtest(errors=["adaptive", "bootstrap"])
    assert 0.9 < scores["coverage"][0] < 0.99 and "cannot allow for two" in scores["note"][1]


@pytest.mark.parametrize("formula", ["y ~ x + z", "y ~ x + z | firm + year"])
def test_a_saved_model(tmp_path, formula):
    data = table(each=2)
    fit = rb.fit(formula, data, cluster=BOTH)
    model = rb.load(fit.save(tmp_path / "m.json"))
    for ask in (
        lambda m: m.predict(data[:3], simultaneous=True),
        lambda m: m.test("x", "z"),
        lambda m: m.total(data[:5]),
    ):
        same(ask(model), ask(fit), rtol=1e-4)
