from datetime import date

import numpy as np
import polars as pl
import pytest
from scipy import linalg, optimize, signal, stats
from support import column, covered, matrix, same

import regband as rb
from regband.covariance import cosines


def serial(rows, rho, seed=0):
    rng = np.random.default_rng(seed)
    y, z = (signal.lfilter([1], [1, -memory], rng.normal(size=rows + 200))[200:] for memory in (rho, 0.5))
    return {"y": y, "x": np.arange(rows) / rows, "z": z, "t": np.arange(rows)}


def test_the_default_equals_its_definition():
    data, n, count = serial(125, 0.6), 125, 10
    X = matrix(data)
    M = np.eye(n) - X @ np.linalg.pinv(X)
    contrasts = linalg.null_space(X.T)

    def deviance(rho):
        covariance = contrasts.T @ linalg.toeplitz(rho ** np.arange(n)) @ contrasts
        residuals = contrasts.T @ data["y"]
        return np.linalg.slogdet(covariance)[1] + (n - 3) * np.log(residuals @ np.linalg.solve(covariance, residuals))

    working = linalg.toeplitz(optimize.minimize_scalar(deviance, bounds=(0, 0.95)).x ** np.arange(n))
    C = np.sqrt(2) * np.cos(np.pi * np.arange(1, count + 1)[:, None] * (np.arange(n) + 0.5) / n)
    for a, row in zip(np.linalg.pinv(X), rb.fit("y ~ x + z", data, time="t").confint().to_dicts()):
        K = (C * a @ M) @ working @ (C * a @ M).T / count
        df = np.trace(K) ** 2 / (K**2).sum()
        assert row["std_error"] == pytest.approx(np.linalg.norm(C @ (a * (M @ data["y"]))) / np.sqrt(count), rel=1e-10)
        assert (row["df"], row["critical"]) == pytest.approx(
            (df, stats.t.ppf(0.975, df) * np.sqrt(a @ working @ a / np.trace(K))), rel=1e-3
        )


@pytest.mark.parametrize("rho", [0, 0.8, 0.97])
@pytest.mark.parametrize("rows", [1_001, 2_500])
@pytest.mark.parametrize("event", [None, (200, 203), (0, 4), (-3, None), (500, 530), (-150, None)], ids=str)
def test_the_rule_for_long_series_is_within_a_hundredth_of_the_exact_one(event, rows, rho, monkeypatch):
    data = serial(rows, rho) | {"event": np.zeros(rows)}
    data["event"][slice(*event or (rows // 2, None))] = 1
    quick = column(rb.fit("y ~ x + z + event", data, time="t").confint(), "critical")
    monkeypatch.setattr(cosines, "EXACT_ROWS", 10_000)
    exact = column(rb.fit("y ~ x + z + event", data, time="t").confint(), "critical")
    np.testing.assert_allclose(quick, exact, rtol=0.01)


def test_rows_are_ordered_by_time_and_months_count_as_even():
    data = pl.DataFrame(serial(60, 0.5))
    months = data.with_columns(t=pl.Series([date(2020 + i // 12, i % 12 + 1, 1) for i in range(60)])).sample(
        fraction=1, shuffle=True, seed=1
    )
    fit = rb.fit("y ~ x", months, time="t")
    same(fit.confint(), rb.fit("y ~ x", data, time="t").confint())
    assert not fit.notes and "unevenly spaced" in rb.fit("y ~ x", data.filter(pl.col("t") != 9), time="t").notes[0]


def test_with_both_the_clusters_decide():
    data = serial(60, 0.5) | {"firm": np.arange(60) // 6, "t": np.arange(60) % 6}
    same(rb.fit("y ~ x", data, cluster="firm", time="t").confint(), rb.fit("y ~ x", data, cluster="firm").confint())


def test_a_trend_is_covered_under_persistent_errors():
    assert (
        np.mean([covered(rb.fit("y ~ x + z", serial(72, 0.8, seed), time="t").confint(), 0)[1] for seed in range(400)])
        >= 0.92
    )
