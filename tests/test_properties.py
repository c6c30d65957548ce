"""What must not change a result, over seeded random tables."""

import dataclasses
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support import made_up, same

import regband as rb
from regband.data import source
from regband.formula.design import Design

FORMULA = "y ~ x * g + poly(z, 2)"
NEW = pl.DataFrame({"x": [-1.0, 0.5], "z": [1.0, 2.0], "g": ["a", "c"], "w": [1.0, 2.0], "t": [500.0, 502.0]})
SETTINGS = [
    {},
    {"method": "classical"},
    {"weights": "w"},
    {"cluster": "firm"},
    {"time": "t"},
    {"method": rb.Bootstrap(resamples=199)},
]
pytestmark = [pytest.mark.parametrize("options", SETTINGS, ids=str), pytest.mark.parametrize("seed", [1, 2])]


def table(seed):
    return pl.DataFrame(made_up(60 * seed**3, seed))


def answers(data, options, new=NEW):
    fit = rb.fit(FORMULA, data, **options)
    checks = fit.check().table
    checks = checks if isinstance(checks, pl.DataFrame) else pl.from_pandas(checks)
    if "time" not in options:  # these tests then follow the order of the rows
        checks = checks.filter(~pl.col("test").is_in(["breusch-godfrey", "durbin-watson"]))
    return fit.confint(), fit.predict(new), fit.total(new), checks


def agree(left, right):
    for one, other in zip(left, right):
        same(one, other, rtol=1e-6, atol=1e-9)


def test_row_order(seed, options):
    agree(answers(table(seed), options), answers(table(seed).sample(fraction=1, shuffle=True, seed=seed), options))


def test_units_and_shifts(seed, options):
    new = NEW.with_columns(
        t=pl.col("t") - 470
    )  # a forecast's shocks may grow with the level, which a shift really changes
    moved = {"x": -1e6 * pl.col("x") + 3e9, "z": pl.col("z") / 1e4, "w": 7 * pl.col("w"), "t": 60 * pl.col("t") + 1e9}
    before = rb.fit(FORMULA, table(seed), **options).predict(new)
    after = rb.fit(FORMULA, table(seed).with_columns(**moved, y=1e3 * pl.col("y") + 1e6), **options).predict(
        new.with_columns(**moved)
    )
    for name in ("estimate", "conf_low", "pred_low", "pred_high"):
        # The adaptive curves see the columns of an interaction, which a shift really changes.
        np.testing.assert_allclose((after[name] - 1e6) / 1e3, before[name], rtol=0.1 if "pred" in name else 1e-7)
    before = rb.fit("y ~ x + z + g", table(seed), **options).predict(new)
    after = rb.fit("y ~ x + z + g", table(seed).with_columns(**moved, y=1e3 * pl.col("y") + 1e6), **options).predict(
        new.with_columns(**moved)
    )
    np.testing.assert_allclose((after["pred_low", "pred_high"] - 1e6) / 1e3, before["pred_low", "pred_high"], rtol=1e-6)


def test_block_size_and_threads(seed, options, monkeypatch):
    usual = answers(table(seed), options)
    monkeypatch.setattr(Design, "block_rows", 7)
    for threads in ("1", "3"):
        monkeypatch.setenv("REGBAND_THREADS", threads)
        agree(answers(table(seed), options), usual)


def test_kind_of_frame(seed, options, tmp_path, monkeypatch):
    data = table(seed)
    usual = answers(data, options)
    for number, part in enumerate(data.iter_slices(50)):
        part.write_parquet(tmp_path / f"part-{number:02}.parquet")
    data.write_csv(tmp_path / "all.csv")
    kinds = [
        pd.DataFrame(data.to_dict(as_series=False)),
        pa.table(data),
        data.to_dict(as_series=False),
        data.to_dicts(),
    ]
    streams = [data.lazy(), tmp_path / "*.parquet", tmp_path / "all.csv"]
    for kind in kinds + streams:
        agree(answers(kind, options), usual)
    monkeypatch.setattr(source, "KEPT_VALUES", 0)
    for kind in streams:
        agree(answers(kind, options), usual)


def test_intervals_nest_across_levels(seed, options):
    fit, levels = rb.fit(FORMULA, table(seed), **options), [0.5, 0.7, 0.9, 0.95, 0.97]
    for result in (fit.confint(levels), fit.predict(NEW, level=levels), fit.total(NEW, levels)):
        for name in result.select("^.*_(low|high)$").columns:
            steps = np.diff(result[name].to_numpy().reshape(len(levels), -1), axis=0)
            assert (steps > 0 if name.endswith("high") else steps < 0).all()


def test_a_fit_is_immutable_and_can_be_pickled(seed, options):
    fit = rb.fit(FORMULA, table(seed), **options)
    before = fit.predict(NEW), fit.confint()
    fit.coef["x"], fit.vcov()[:] = 0, 0
    with pytest.raises(dataclasses.FrozenInstanceError):
        fit.nobs = 1
    again = pickle.loads(pickle.dumps(fit))
    agree((again.predict(NEW), again.confint()), before)
    assert str(again) == str(fit)
