import numpy as np
import pytest
from scipy import signal
from support import column, covered

import regband as rb


def trend(seed, rows=84, rho=0.8):
    t = np.arange(rows)
    return {
        "t": t,
        "y": 0.1 * t + signal.lfilter([1], [1, -rho], np.random.default_rng(seed).normal(size=rows + 100))[100:],
    }


def test_rows_and_totals_of_a_new_cluster_are_covered():
    rng, firm, rows, totals = np.random.default_rng(0), np.repeat(np.arange(13), 10), [], []
    for _ in range(300):
        x = rng.normal(size=13)[firm] + rng.normal(size=130)
        y = x + 1.5 * rng.normal(size=13)[firm] + rng.normal(size=130)
        fit, new = (
            rb.fit("y ~ x", {"x": x[10:], "y": y[10:], "firm": firm[10:]}, cluster="firm"),
            {"x": x[:10], "firm": "new"},
        )
        rows.append(covered(fit.predict(new), y[:10], "pred"))
        totals.append(covered(fit.total(new), y[:10].sum(), "pred"))
    assert 0.92 <= np.mean(rows) <= 0.98 and 0.92 <= np.mean(totals) <= 0.985
    apart, together = (fit.total({"x": 0, "firm": labels})["pred_high"][0] for labels in (list("abcd"), list("aaaa")))
    assert apart < together == fit.total({"x": [0] * 4})["pred_high"][0]


def test_forecasts_and_their_totals_are_covered():
    rows, totals = [], []
    for seed in range(400):
        data = trend(seed)
        fit, new = (
            rb.fit("y ~ t", {name: values[:72] for name, values in data.items()}, time="t"),
            {"t": data["t"][72:]},
        )
        rows.append(covered(fit.predict(new), data["y"][72:], "pred"))
        totals.append(covered(fit.total(new), data["y"][72:].sum(), "pred"))
    assert np.mean(rows, axis=0)[[0, 11]].min() >= 0.92 and np.mean(totals) >= 0.92


def test_a_long_series_gives_the_known_forecast():
    data = trend(0, 50_000)
    fit, steps = rb.fit("y ~ t", data, time="t"), np.array([1, 2, 5, 50])
    table = fit.predict({"t": 49_999 + steps}, errors="normal")
    low, high = column(table, "pred_low"), column(table, "pred_high")
    assert (high - low) / 2 == pytest.approx(1.96 * np.sqrt((1 - 0.64**steps) / 0.36), rel=0.02)
    line = fit.coef["Intercept"] + fit.coef["t"] * (49_999 + np.r_[0, steps])
    assert (high + low) / 2 - line[1:] == pytest.approx(0.8**steps * (data["y"][-1] - line[0]), abs=0.08)
    assert ((table["conf_high"] + table["conf_low"]) / 2).to_list() == pytest.approx(table["estimate"].to_list())
    total = fit.total({"t": 49_999 + np.arange(1, 7)}, errors="normal")
    deviation = np.linalg.norm(np.cumsum(0.8 ** np.arange(6)))
    assert (total["pred_high"] - total["pred_low"])[0] / 2 == pytest.approx(1.96 * deviation, rel=0.02)


@pytest.mark.parametrize("errors", ["adaptive", "normal", "laplace", "bootstrap"])
def test_forecasts_widen_and_only_later_rows_are_forecasts(errors):
    table = rb.fit("y ~ t", trend(3), time="t").predict({"t": [40, 84, 85, 90, 120]}, errors=errors)
    widths = column(table, "pred_high") - column(table, "pred_low")
    assert (np.diff(widths[1:]) > 0).all() and widths[1] < widths[0]
    assert table["note"][0] is None and "forecast" in table["note"][1]
