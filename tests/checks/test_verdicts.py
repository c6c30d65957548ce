import numpy as np
import pytest
from scipy import signal, stats

import regband as rb
from regband.fitting.passes import Passes


def finding(fit, test):
    return fit.check().table.filter(test=test).row(0, named=True)


def bent(count=300, shape=np.square, seed=0):
    """z has no slope, so its bend does not show along the fitted value."""
    x, z, noise = np.random.default_rng(seed).normal(size=(3, count))
    return {"x": x, "z": z, "y": 10 * x + shape(z) + noise, "firm": np.arange(count) % 40, "t": np.arange(count)}


def autoregressive(rng, count, *lags):
    return signal.lfilter([1], [1, *np.negative(lags)], rng.normal(size=count + 100))[100:]


def months(count):
    return np.arange("2000-01", count, dtype="M8[M]").astype("M8[D]")


@pytest.mark.parametrize("options", [{}, {"cluster": "firm"}, {"time": "t"}], ids=str)
@pytest.mark.parametrize("shape", [np.square, lambda z: 4 * np.tanh(2 * z) - 2.9 * z], ids=["U", "S"])
def test_a_bend_along_one_predictor_is_found_and_named(shape, options):
    found = finding(rb.fit("y ~ x + z", bent(shape=shape), **options), "reset")
    assert found["p_value"] > 0.01 and found["verdict"] == "unreliable"
    assert "along z," in found["advice"] and "ns(z, df=4)" in found["advice"]
    assert rb.fit("y ~ x + ns(z, df=8)", bent(shape=shape), **options).check().intervals["line"] != "unreliable"


def test_each_kind_of_interval_has_its_own_verdict():
    check = rb.fit("y ~ x + z", bent()).check()
    assert check.intervals == {"coefficients": "ok", "line": "unreliable", "predictions": "ok"} and not check.reliable
    assert check.about("line") == "The intervals for the average are unreliable because of curvature."
    assert check.about("predictions") == "Nothing was found against the intervals for single cases."
    assert check.summary.startswith(check.about())
    assert set(rb.fit("y ~ x + z", bent(), method="classical").check().intervals.values()) == {"unreliable"}
    assert "assumes that the line's shape is right" in rb.fit("y ~ x + z", bent(shape=np.negative)).check().about(
        "line"
    )
    assert set(rb.fit("y ~ x", bent(12)).check().intervals.values()) == {"too few to tell"}
    assert set(rb.fit("t ~ I(2 * t)", bent()).check().intervals.values()) == {None}
    with pytest.raises(rb.RegbandError, match="predictions"):
        check.about("prediction")


@pytest.mark.parametrize("count", [200, 20_000, 20_001, 50_000])
def test_reset_from_sums_equals_a_refit(count):
    data = bent(count, seed=1)
    data["w"], data["y"] = np.exp(data["z"] / 2), data["y"] + 1e4 + data["x"] ** 3 / 10
    roots, design = np.sqrt(data["w"]), np.c_[np.ones(count), data["x"], data["z"]]
    coefficients, (narrow,), *_ = np.linalg.lstsq(design * roots[:, None], data["y"] * roots)
    fitted = stats.zscore(design @ coefficients)
    (wide,) = np.linalg.lstsq(np.c_[design, fitted**2, fitted**3] * roots[:, None], data["y"] * roots)[1]
    found = finding(rb.fit("y ~ x + z", data, weights="w"), "reset")
    assert found["statistic"] == pytest.approx((narrow - wide) / 2 / wide * (count - 5), rel=1e-6)
    assert found["verdict"] == "unreliable"


def test_printing_a_straight_fit_takes_one_pass(monkeypatch):
    fit, tasks, scan = rb.fit("y ~ x + z", bent(shape=np.negative), cluster="firm"), [], Passes.scan
    monkeypatch.setattr(Passes, "scan", lambda self, kernel, task: tasks.append(task) or scan(self, kernel, task))
    assert "Nothing was found" in str(fit) and tasks == ["Checking"]


@pytest.mark.parametrize("seed", range(20))
def test_the_printed_fit_and_the_check_agree(seed):
    data = bent(60, lambda z: z**2 / 3, seed)
    assert rb.fit("y ~ x + z", data).check().summary in " ".join(str(rb.fit("y ~ x + z", data)).split())


def test_the_curvature_alarm_survives_skewed_errors_of_unequal_variance():
    rng = np.random.default_rng(0)
    draws = [(rng.lognormal(size=300), rng.exponential(size=300) - 1) for _ in range(600)]
    found = [finding(rb.fit("y ~ x", {"x": x, "y": x + noise * (0.5 + x)}), "reset") for x, noise in draws]
    assert np.mean([each["verdict"] == "unreliable" for each in found]) <= 0.02
    assert np.mean([each["p_value"] < 0.01 for each in found]) > 0.3


def test_a_slope_that_rests_on_a_few_quiet_rows_is_named():
    rng = np.random.default_rng(0)
    data = {"x": rng.normal(size=400), "rare": np.arange(400) < 12, "y": rng.normal(size=400)}
    for scale, verdict in (1, "ok"), (0.45, "caution"), (0.05, "unreliable"):
        fit = rb.fit("y ~ x + rare", data | {"y": data["y"] * np.where(data["rare"], scale, 1)})
        assert fit.check().intervals["coefficients"] == verdict
    assert "decide rare" in finding(fit, "effective-df")["advice"]


def test_terms_that_matter_only_together_are_named(tmp_path):
    common, a, b, other, noise = np.random.default_rng(3).normal(size=(5, 60))
    data = {"a": common + a / 10, "b": common + b / 10, "other": other, "y": common + 1.5 * noise}
    fit = rb.fit("y ~ a + b + other", data)
    assert fit.confint()["p_value"].min() > 0.05 and fit.check().intervals["coefficients"] == "ok"
    assert "a and b matter together but not separately" in finding(fit, "vif")["advice"]
    page = fit.report(tmp_path / "report.html").read_text("utf-8")
    assert "a and b matter together but not separately. They" in page and "but the direction is open" in page
    assert "together" not in finding(rb.fit("y ~ a + b", data | {"y": noise}), "vif")["advice"].split(".")[0]


@pytest.mark.parametrize(
    ("draw", "advice"),
    [
        (lambda rng: rng.integers(2, size=200), 'family="binomial"'),
        (lambda rng: rng.poisson(1.5, 200), 'family="poisson"'),
        (lambda rng: rng.poisson(30, 200), None),
        (lambda rng: rng.integers(1, 6, 200), None),
        (lambda rng: np.maximum(rng.normal(size=200), 0), None),
        (lambda rng: rng.integers(3, size=200) * 1_000, None),
    ],
)
def test_only_a_clear_binary_or_count_response_points_to_a_family(draw, advice):
    rng = np.random.default_rng(0)
    check = rb.fit("y ~ x", {"x": rng.normal(size=200), "y": draw(rng)}).check()
    found = check.table.filter(assumption="kind of response")
    assert [(verdict, advice in text) for verdict, text in found["verdict", "advice"].rows()] == (
        [("caution", True)] if advice else []
    )


@pytest.mark.parametrize(
    ("times", "period", "fix"),
    [
        (months(96), 12, "season(`the time`)"),
        (months(120)[::3], 4, "season(`the time`)"),
        (np.busday_offset("2024-01-01", np.arange(100)), 5, "season(`the time`)"),
        (np.arange("2020-01-06", 7 * 160, 7, dtype="M8[D]"), 52.18, "season(`the time`)"),
        (np.arange("2024-01-01", 200, dtype="M8[h]").astype("M8[us]"), 24, "season(`the time`)"),
        (np.arange("2020-01-01", 1100, dtype="M8[D]"), 365.25, "month(`the time`)"),
        (np.arange(100) * 2, 7, "sin(2 * pi * `the time` / 14) + cos(2 * pi * `the time` / 14)"),
    ],
    ids=["months", "quarters", "weekdays", "weeks", "hours", "days in a year", "numbers"],
)
def test_a_season_left_out_is_unreliable_and_the_advice_mends_it(times, period, fix):
    steps = np.arange(len(times))
    y = steps / 20 + 2 * np.sin(2 * np.pi * steps / period) + autoregressive(np.random.default_rng(0), len(times), 0.3)
    data = {"the time": times, "y": y}
    found = finding(rb.fit("y ~ `the time`", data, time="the time"), "seasonal-f")
    assert (found["verdict"], found["affects"]) == ("unreliable", "line, predictions") and fix in found["advice"]
    assert finding(rb.fit(f"y ~ `the time` + {fix}", data, time="the time"), "seasonal-f")["verdict"] == "ok"


def test_two_trends_are_unreliable_until_time_is_a_term():
    rng, t = np.random.default_rng(0), np.arange(72)
    x, z, y = t / 10 + 5 * np.sin(t * np.pi / 6) + rng.normal(size=(3, 72))
    data = {"x": x, "z": z, "y": y, "t": months(72), "count": t, "noise": rng.normal(size=72)}
    for formula in "y ~ x + season(t)", "y ~ x + z + noise + season(t)":
        found = finding(rb.fit(formula, data, time="t"), "trend-t")
        assert found["verdict"] == "unreliable" and "Add t to" in found["advice"] and "noise" not in found["advice"]
    for formula in "y ~ x + t + season(t)", "y ~ x + count + season(t)", "y ~ noise + season(t)":
        assert finding(rb.fit(formula, data, time="t"), "trend-t")["verdict"] == "ok"


@pytest.mark.parametrize("lags", [(0.7,), (1.3, -0.6)], ids=["persistent", "cyclical"])
@pytest.mark.parametrize("times", [months(100), np.arange(100)], ids=["months", "numbers"])
def test_a_right_model_of_stationary_series_is_seldom_condemned(times, lags):
    rng, passed = np.random.default_rng(0), []
    for _ in range(100):
        x = autoregressive(rng, 100, 0.7)
        data = {"x": x, "y": x + autoregressive(rng, 100, *lags), "t": times}
        passed.append(rb.fit("y ~ x", data, time="t").check().reliable)
    assert np.mean(passed) >= 0.96


def test_errors_that_wander_spare_the_forecast():
    y = np.random.default_rng(1).normal(size=200).cumsum() + (np.arange(200) / 20) ** 2
    intervals = rb.fit("y ~ t", {"y": y, "t": np.arange(200)}, time="t").check().intervals
    assert intervals == {"coefficients": "unreliable", "line": "unreliable", "predictions": "ok"}
