import numpy as np
import pytest
from support import TABLE, R, column, made_up, matrix, same

import regband as rb
from regband.covariance.bootstrap import method as bootstrap
from regband.covariance.bootstrap import units

DATA = made_up()
PLANS = [
    (scheme, parts) for scheme in ("wild", "pairs", "residual") for parts in ({}, {"cluster": "firm"}, {"time": "t"})
]
PLANS.remove(("residual", {"cluster": "firm"}))


@pytest.mark.parametrize(
    ("scheme", "interval"),
    [(scheme, name) for scheme in ("pairs", "residual") for name in R[scheme] if name != "std_error"],
)
def test_intervals_agree_with_r_within_monte_carlo_error(scheme, interval):
    row = rb.fit("y ~ x + z", TABLE, method=rb.Bootstrap(scheme, interval=interval, resamples=39_999)).confint()[2]
    error = R[scheme][
        "std_error"
    ]  # a 2.5% quantile of 40,000 draws is off by 0.014 of it, on each side of the comparison
    assert [row["conf_low"][0], row["conf_high"][0]] == pytest.approx(R[scheme][interval], abs=0.08 * error)
    assert row["std_error"][0] == pytest.approx(error, rel=0.02)


@pytest.mark.parametrize("cluster", [None, "firm"])
def test_studentized_wild_draws_equal_refitting(cluster):
    data = {name: values[np.argsort(DATA["y"])] for name, values in DATA.items()}
    X, y, groups = matrix(data), data["y"], data["firm"] if cluster else np.arange(80)
    members = [groups == group for group in np.unique(groups)]

    def refit(y):
        beta = np.linalg.lstsq(X, y)[0]
        others = [np.linalg.lstsq(X[~rows], y[~rows])[0] for rows in members]
        return beta, np.linalg.norm(others - beta, axis=0), others

    beta, error, others = refit(y)
    left_out = y - (X * np.array(others)[groups]).sum(axis=1)
    uniform = np.random.default_rng(0).random((99, len(members)))
    webb = np.array([-(1.5**0.5), -1, -(0.5**0.5), 0.5**0.5, 1, 1.5**0.5])
    signs = webb[(6 * uniform).astype(int)] if cluster else np.sign(uniform - 0.5)
    again = [refit(X @ beta + row[groups] * left_out)[:2] for row in signs]
    fit = rb.fit("y ~ x + z", data, cluster=cluster, method=rb.Bootstrap(resamples=99))
    np.testing.assert_allclose(fit.draws().to_numpy(), [each for each, _ in again], rtol=1e-9)
    pivots = np.sort([(each - beta) / spread for each, spread in again], axis=0)
    np.testing.assert_allclose(fit.confint(0.9)["conf_high"], beta - pivots[4] * error, rtol=1e-8)
    np.testing.assert_allclose(fit.vcov(), np.cov(fit.draws().to_numpy().T), rtol=1e-9)


def test_pairs_resamples_whole_clusters():
    X, picks = matrix(DATA), (np.random.default_rng(0).random((99, 10)) * 10).astype(int)
    samples = [np.concatenate([np.flatnonzero(DATA["firm"] == firm) for firm in row]) for row in picks]
    draws = rb.fit("y ~ x + z", DATA, cluster="firm", method=rb.Bootstrap("pairs", resamples=99)).draws()
    np.testing.assert_allclose(
        draws.to_numpy(), [np.linalg.lstsq(X[rows], DATA["y"][rows])[0] for rows in samples], rtol=1e-8
    )


@pytest.mark.parametrize(("scheme", "parts"), PLANS, ids=str)
def test_results_depend_on_the_seed_alone(scheme, parts, monkeypatch):
    def table(seed=0):
        return rb.fit("y ~ x + z", DATA, method=rb.Bootstrap(scheme, resamples=299, seed=seed), **parts).confint()

    usual = table()
    monkeypatch.setattr(bootstrap, "BATCH_VALUES", 1_000)
    monkeypatch.setenv("REGBAND_THREADS", "3")
    same(table(), usual)
    assert (table(1)["conf_low"] != usual["conf_low"]).all()
    default = rb.fit("y ~ x + z", DATA, **parts).confint()
    assert column(usual, "std_error") / column(default, "std_error") == pytest.approx(1, abs=0.6)


@pytest.mark.parametrize("interval", ["studentized", "percentile", "bca"])
def test_the_p_value_is_the_level_at_which_a_bound_is_zero(interval):
    fit = rb.fit("y ~ x + w", DATA, method=rb.Bootstrap("pairs", interval=interval))
    p_value = fit.contrast("x - 1.7")["p_value"][0]
    assert fit.contrast("x - 1.7", level=1 - p_value)["conf_low"][0] == pytest.approx(0, abs=1e-9)


def test_a_lost_category_is_never_a_zero_effect():
    rare = np.arange(80) < 2
    fit = rb.fit("y ~ x + rare", DATA | {"rare": rare, "y": DATA["y"] + 100 * rare}, method=rb.Bootstrap("pairs"))
    assert len(fit.draws()) == 1999 and fit.draws()["rare[True]"].min() > 90 and "lost a category" in fit.notes[0]
    with pytest.raises(rb.RegbandError, match="wild scheme"):
        rb.fit("y ~ C(pair)", DATA | {"pair": np.arange(80) // 2}, method=rb.Bootstrap("pairs"))


def test_refusals():
    with pytest.raises(rb.RegbandError, match="at least 499"):
        rb.fit("y ~ x", DATA, method=rb.Bootstrap(resamples=199)).confint(0.99)
    with pytest.raises(rb.RegbandError, match="limit of 1,000,000"):
        rb.Bootstrap(resamples=10**9)
    with pytest.raises(rb.RegbandError, match="Did you mean 'pairs'"):
        rb.Bootstrap("pair")
    with pytest.raises(rb.RegbandError, match="Only a bootstrap"):
        rb.fit("y ~ x", DATA).draws()


@pytest.mark.parametrize("scheme", ["wild", "pairs"])
@pytest.mark.parametrize("setting", ["TILE_VALUES", "PAIRED_COLUMNS"])
def test_tiles_and_wide_designs_give_the_same(scheme, setting, monkeypatch):
    def table():
        return rb.fit("y ~ x + z", made_up(1_300), method=rb.Bootstrap(scheme, resamples=99)).confint()

    usual = table()
    monkeypatch.setattr(units, setting, 0)
    same(table(), usual)
