"""Write sample models of the present format, with their answers, to tests/saved. A format's files are written once."""

import json
import sys
from pathlib import Path

import numpy as np
import polars as pl

import regband as rb
from regband.storage.document import VERSION

TESTS = Path(__file__).resolve().parents[1] / "tests"
sys.path.insert(0, str(TESTS))
from support import saved_answers  # noqa: E402

MODELS = {
    "plain": ("log(y) ~ poly(x, 2) + bs(w, df=4) + g", {}),
    "transforms": ("y ~ ns(x, df=2) + scale(w) + I(g == 'a') + offset(w)", {"method": "classical", "weights": "1 / w"}),
    "ties": ("count ~ x + I(2 * x)", {"method": "hc3"}),
    "hurdle": ("log1p(count) ~ x", {}),
    "clusters": ("y ~ poly(x, 2, raw=True) + I(g == twin)", {"cluster": "firm", "method": "cr2"}),
    "series": ("y ~ day + season(day)", {"time": "day"}),
    "panel": ("y ~ x | firm + g", {"cluster": ["firm", "g"]}),
    "wide": ("y ~ 0 + C(many)", {}),
    "binomial": ("event ~ x + g", {"family": "binomial"}),
    "poisson": ("count ~ x | firm", {"family": "poisson"}),
    "gamma": ("y ~ x", {"family": "gamma"}),
}

rng, rows = np.random.default_rng(0), np.arange(210)
x = rng.normal(size=len(rows))
data = pl.DataFrame({
    "x": x, "w": rng.uniform(1, 2, len(rows)), "g": rng.choice(list("abcde"), len(rows)), "firm": rows // 15,
    "twin": rng.choice(list("abc"), len(rows)),
    "many": rows % 66, "day": np.datetime64("2024-01-01") + rows, "y": np.exp(x / 2 + rng.normal(size=len(rows)) / 2),
    "count": rng.poisson(np.exp(x / 2)), "event": np.where(x + rng.logistic(size=len(rows)) > 0, "yes", "no"),
})  # fmt: skip
folder, answers = TESTS / "saved" / f"format-{VERSION}", {}
folder.mkdir(parents=True)
for name, (formula, options) in MODELS.items():
    path = rb.fit(formula, data, **options).save(folder / f"{name}.json", errors=["laplace"] * (name == "clusters"))
    answers[name] = saved_answers(rb.load(path))
(folder.parent / f"answers-{VERSION}.json").write_text(json.dumps(answers, indent=1) + "\n", "utf-8")
