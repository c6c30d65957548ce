import json

import numpy as np
import polars as pl
import pytest
from support import TABLE, covered, made_up, same

import regband as rb
from regband.data import source
from regband.formula.design import Design

R = json.loads(TABLE.with_name("means.json").read_text())
FIT = rb.fit("y ~ g * x + h * C(k) + z", TABLE, method="classical")
LOGS = rb.fit("log(y) ~ g + x", TABLE, method="classical")
DATA = pl.DataFrame(made_up(120))


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("means", lambda: FIT.means("g")),
        ("at", lambda: FIT.means("g", at={"x": [2, 8]})),
        ("tukey", lambda: FIT.compare("g")),
        ("dunnett", lambda: FIT.compare("g", to="b")),
        ("slopes", lambda: FIT.effects("x", by="g")),
        ("geometric", lambda: LOGS.means("g", back_transform=True)),
        ("ratios", lambda: LOGS.compare("g", back_transform=True)),
        ("anova", FIT.anova),
    ],
)
def test_the_numbers_are_those_of_emmeans_and_car(name, call):
    table, joined = call(), name in ("tukey", "dunnett", "ratios")
    for column, expected in R[name].items():
        simulated = joined and column in ("conf_low", "p_value")
        np.testing.assert_allclose(table[column], expected, rtol=1e-6, atol=2e-3 if simulated else 0, err_msg=column)


@pytest.mark.parametrize(
    "options", [{}, {"cluster": "firm"}, {"time": "t"}, {"method": "bootstrap", "weights": "w"}], ids=str
)
def test_they_are_totals_of_predictions_under_any_method(options):
    fit = rb.fit("y ~ g * poly(x, 2) + log(z) + offset(w)", DATA, **options)
    total = fit.total(DATA.with_columns(g=pl.lit("b")))["estimate", "std_error", "conf_low"]
    same(fit.means("g")["estimate", "std_error", "conf_low"][1], total / 120, rtol=1e-8)
    up, down = (fit.predict(DATA.with_columns(pl.col("z") * step))["estimate"] for step in (1.0001, 0.9999))
    assert fit.effects("z")["estimate"][0] == pytest.approx(((up - down) / DATA["z"] / 2e-4).mean(), rel=1e-6)


def test_a_stream_in_small_blocks_gives_the_same(tmp_path, monkeypatch):
    expected = rb.fit("y ~ g * x", DATA).effects()
    DATA.write_parquet(tmp_path / "a.parquet")
    monkeypatch.setattr(source, "KEPT_VALUES", 0)
    monkeypatch.setattr(Design, "block_rows", 17)
    same(rb.fit("y ~ g * x", tmp_path / "a.parquet").effects(), expected, rtol=1e-7)


def test_what_cannot_be_estimated_is_null_and_a_step_is_no_slope():
    data = DATA.with_columns(h=(pl.col("x") > 0) & (pl.col("g") != "c"))
    table = rb.fit("y ~ g * h", data).means("g")
    assert table["estimate"].is_null().to_list() == [False, False, True] and "dependency" in table["note"][2]
    fit = rb.fit("y ~ t + I(t >= 60)", data)
    assert fit.effects()["estimate"].to_list() == pytest.approx(list(fit.coef.values())[1:])


def test_comparisons_hold_together_under_unequal_spread():
    rng, group = np.random.default_rng(0), np.repeat(np.arange(5), [6, 10, 20, 30, 8])
    tables = [
        rb.fit("y ~ C(g)", {"g": group, "y": rng.normal(size=74) * (3 - group / 2)}).compare("g") for _ in range(200)
    ]
    assert 0.92 <= np.mean([covered(table, 0).all() for table in tables]) <= 0.99


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: FIT.means("x"), "is a number"),
        (lambda: FIT.means("gg"), "Did you mean 'g'"),
        (lambda: FIT.means(at={"g": "bb"}), "no level 'bb'"),
        (lambda: FIT.compare("x"), "effects"),
        (lambda: FIT.compare("g", to="d"), "not a value of to"),
        (lambda: FIT.effects("g", by="g"), "both"),
        (lambda: FIT.compare("g", back_transform=True), "log response"),
        (lambda: FIT.means("g", "h", at={"x": np.arange(1_000)}), "past the limit"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(rb.RegbandError, match=message):
        call()
