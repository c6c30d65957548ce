import numpy as np
import pytest
from scipy import signal
from support import TABLE, R, made_up

import regband as rb


def rows(fit, **options):
    return {row["test"]: row for row in fit.check(**options).table.to_dicts()}


def clean(count=400, seed=0):
    rng = np.random.default_rng(seed)
    x, noise = rng.normal(size=(2, count))
    return {"x": x, "noise": noise, "y": x + noise, "t": np.arange(count)}


def test_p_values_agree_with_r():
    found = rows(rb.fit("y ~ x + z + u + g", TABLE))
    assert {test: found[test]["p_value"] for test in R["tests"]} == pytest.approx(R["tests"], rel=1e-6)
    assert found["durbin-watson"]["statistic"] == pytest.approx(R["durbin_watson"][0])
    assert found["durbin-watson"]["p_value"] == pytest.approx(R["durbin_watson"][1], abs=0.02)  # R's is exact
    assert rows(rb.fit("y ~ 0 + x + z", TABLE))["reset"]["p_value"] == pytest.approx(R["reset_no_intercept"], rel=1e-6)


@pytest.mark.parametrize("kind", ["plain", "weighted"])
def test_inflation_and_influence_agree_with_r(kind):
    fit = rb.fit("y ~ x + z + g", TABLE, weights="w" if kind == "weighted" else None)
    assert list(fit.check().vif.values()) == pytest.approx(R[kind]["vif"])
    assert [rows(fit)[test]["statistic"] for test in ("cooks-distance", "largest-residual")] == pytest.approx(
        [R[kind]["cook"], R[kind]["studentized"]]
    )


def test_a_verdict_knows_the_method():
    data = clean()
    data["y"] = data["x"] + data["noise"] * (0.2 + np.abs(data["x"]))
    assert (
        rows(rb.fit("y ~ x", data))["breusch-pagan"]["verdict"] == "handled" and rb.fit("y ~ x", data).check().reliable
    )
    textbook = rows(rb.fit("y ~ x", data, method="classical"))
    assert (
        textbook["breusch-pagan"]["verdict"] == "unreliable"
        and 'method="robust"' in textbook["breusch-pagan"]["advice"]
    )
    assert (textbook["shapiro-wilk"]["verdict"], textbook["shapiro-wilk"]["affects"]) == ("unreliable", "predictions")
    assert rows(rb.fit("y ~ x", data), errors="normal")["breusch-pagan"]["affects"] == "predictions"


def test_right_weights_mend_the_variance():
    data = clean()
    fit = rb.fit(
        "y ~ 0 + x",
        data | {"y": data["x"] + data["noise"] * np.exp(data["x"]), "w": np.exp(-2 * data["x"])},
        weights="w",
        method="classical",
    )
    assert fit.check().reliable and rows(fit)["breusch-pagan"]["verdict"] == "ok"


@pytest.mark.parametrize("method", ["robust", "classical", "bootstrap"])
def test_curvature_harms_every_method(method):
    data = clean()
    fit = rb.fit("y ~ x", data | {"y": data["y"] + data["x"] ** 2}, method=method)
    assert rows(fit)["reset"]["verdict"] == "unreliable" and "unreliable because of curvature" in " ".join(
        str(fit).split()
    )


def test_the_curvature_alarm_survives_unequal_variance_and_clusters():
    alarms, textbook, firm = [], [], np.arange(300) // 15
    for seed in range(100):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=20)[firm] + rng.normal(size=300) / 3
        found = rows(
            rb.fit(
                "y ~ x",
                {"x": x, "firm": firm, "y": x + (rng.normal(size=20)[firm] + rng.normal(size=300)) * np.abs(x)},
                cluster="firm",
            )
        )
        alarms.append(found["reset"]["verdict"] == "unreliable")
        textbook.append(found["reset"]["p_value"] < 0.01)
    assert np.mean(alarms) <= 0.05 < 0.5 < np.mean(textbook)


def test_size_counts_as_well_as_significance():
    data = clean(500_000)
    found = rows(
        rb.fit(
            "y ~ x", data | {"y": data["y"] + data["x"] ** 2 / 50 + data["noise"] * data["x"] / 100}, method="classical"
        )
    )
    assert max(found["reset"]["p_value"], found["breusch-pagan"]["p_value"]) < 1e-6
    # The bend is slight, but the interval for the average is five times narrower.
    assert {(test, row["verdict"], row["affects"]) for test, row in found.items() if row["affects"] != "none"} == {
        ("reset", "caution", "line"),
        ("reset-robust", "caution", "line"),
    }
    assert found["breusch-pagan"]["verdict"] == "ok"
    assert {row["verdict"] for row in rows(rb.fit("y ~ x", clean(12))).values()} == {
        "too few to tell",
        "not applicable",
    }


@pytest.mark.parametrize("formula", ["y ~ g", "y ~ 1"])
def test_reset_does_not_apply_to_a_saturated_model(formula):
    assert rows(rb.fit(formula, made_up()))["reset"]["verdict"] == "not applicable"


@pytest.mark.parametrize("count", [3, 4, 5])
def test_the_smallest_fits_can_be_checked(count):
    assert "too few rows" in rb.fit("y ~ x", clean(count)).check().summary


def test_a_pattern_in_row_order_is_a_hint_to_declare_time():
    data = clean()
    data["y"] = data["x"] + signal.lfilter([1], [1, -0.7], data["noise"])
    hint = rows(rb.fit("y ~ x", data))["breusch-godfrey"]
    assert hint["verdict"] == "caution" and "time=" in hint["advice"]
    verdicts = [
        rows(rb.fit("y ~ x", data, time="t", method=method))["breusch-godfrey"]["verdict"]
        for method in ("robust", "newey-west")
    ]
    assert verdicts == ["handled", "unreliable"]


def test_unusual_rows_are_named_as_the_user_sees_them(tmp_path):
    import pandas as pd

    frame = pd.DataFrame(clean(60), index=[f"case {i}" for i in range(60)])
    frame.loc["case 7", ["x", "y"]] = 6, -9
    assert "row case 7" in str(rb.fit("y ~ x", frame).check())
    frame.to_csv(tmp_path / "cases.csv")
    assert "row 9 of cases.csv" in rows(rb.fit("y ~ x", tmp_path / "cases.csv"))["cooks-distance"]["advice"]


def test_few_clusters_are_too_few_for_cr1():
    data = made_up(200, clusters=5)
    data["x"] = data["x"] / 10 + (data["firm"] == 0)
    assert rows(rb.fit("y ~ x", data, cluster="firm", method="cr1"))["effective-df"]["verdict"] == "unreliable"
    assert rows(rb.fit("y ~ x", data, cluster="firm"))["effective-df"]["verdict"] == "caution"
