"""Slopes through jumps and kinks, and the reference of a derived category, against the coefficients."""

import datetime

import numpy as np
import pytest

import regband as rb

RANDOM = np.random.default_rng(2)
X = RANDOM.integers(-3, 4, 120).astype(float)
DATES = [datetime.date(2015 + i // 12, 1 + i % 12, 1) for i in range(120)]
DATA = {"x": X, "d": DATES, "y": np.abs(X) + np.arange(120) / 12 + RANDOM.normal(size=120)}


@pytest.mark.parametrize(
    ("terms", "name", "weights"),
    [
        ("x + I(x*(x>0))", "x", [0, 1, (X > 0).mean()]),
        ("x + I((x+5)*(x>=0))", "x", [0, 1, (X >= 0).mean()]),
        ("year(d)", "d", [0, 1 / 365.25]),
    ],
)
def test_a_slope_stays_on_each_rows_own_piece(terms, name, weights):
    fit = rb.fit(f"y ~ {terms}", DATA)
    assert fit.effects(name)["estimate"][0] == pytest.approx(fit.confint()["estimate"].to_numpy() @ weights)


def test_a_derived_category_keeps_its_reference():
    fit = rb.fit("y ~ C(quarter(d), reference='Q3')", DATA)
    effects, coefficients = fit.effects(), fit.confint()[1:]
    assert effects["term"].to_list() == coefficients["term"].to_list()
    assert np.allclose(effects["estimate"], coefficients["estimate"])
