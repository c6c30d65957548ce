"""Made-up tables, R's answers, and the textbook's matrices written out in full as an independent check."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
from scipy import stats

TABLE = Path(__file__).parent / "reference" / "table.csv"
R = json.loads(TABLE.with_name("r.json").read_text())
NUMBERS = ["estimate", "std_error", "conf_low", "conf_high"]


def column(table, name):
    return np.array(table[name].to_list(), dtype=float)


def same(left, right, rtol=1e-9, atol=1e-12):
    """Two tables agree in every numeric column."""
    left, right = (table if isinstance(table, pl.DataFrame) else pl.from_pandas(table) for table in (left, right))
    assert left.columns == right.columns
    for name in left.select(pl.selectors.numeric()).columns:
        np.testing.assert_allclose(column(left, name), column(right, name), rtol=rtol, atol=atol, err_msg=name)


def made_up(rows=80, seed=0, clusters=10):
    rng = np.random.default_rng(seed)
    x, z, firm = rng.normal(size=rows), rng.lognormal(size=rows), rng.integers(clusters, size=rows)
    return {
        "y": 10 + 2 * x - z / 2 + rng.normal(size=rows) * (1 + np.abs(x) / 2),
        "x": x,
        "z": z,
        "g": np.array(["a", "b", "c"])[np.arange(rows) % 3],
        "w": rng.uniform(0.5, 3, rows),
        "firm": firm,
        "t": rng.permutation(rows).astype(float),
    }


def matrix(data, names=("x", "z")):
    return np.column_stack([np.ones(len(data[names[0]])), *(data[name] for name in names)])


def jackknife(X, y, contrasts, groups=None, level=0.95):
    """The standard error by refitting, and the df and critical value from the n × n matrices."""
    groups = np.arange(len(y)) if groups is None else groups
    members = [groups == group for group in np.unique(groups)]
    beta = np.linalg.lstsq(X, y)[0]
    moves = np.array([np.linalg.lstsq(X[~rows], y[~rows])[0] - beta for rows in members])
    M, results = np.eye(len(y)) - X @ np.linalg.pinv(X), []
    for contrast in contrasts:
        a = np.linalg.pinv(X).T @ contrast
        U = np.zeros((len(y), len(members)))
        for i, rows in enumerate(members):
            U[rows, i] = np.linalg.solve(M[np.ix_(rows, rows)], a[rows])
        K = U.T @ M @ U
        df = np.trace(K) ** 2 / (K**2).sum()
        results.append(
            (np.linalg.norm(moves @ contrast), df, stats.t.ppf((1 + level) / 2, df) / np.sqrt(np.trace(K) / (a @ a)))
        )
    return np.array(results).T


def covered(table, truth, prefix="conf"):
    return (column(table, f"{prefix}_low") <= truth) & (truth <= column(table, f"{prefix}_high"))


def regband(*words, **options):
    """Run the command line in a process of its own."""
    return subprocess.run(
        [sys.executable, "-m", "regband", *map(str, words)], capture_output=True, encoding="utf-8", **options
    )


def saved_answers(model):
    """What the sample models in tests/saved are asked."""
    new = {"x": [-1.0, 0.5], "w": 1.5, "g": "b", "twin": "a", "firm": 3, "many": 7, "day": ["2024-03-01", "2024-08-15"]}
    tables = model.confint()[-1], model.predict(new), model.total(new), model.probability(new, above=0.5)
    return [table.select(pl.col(pl.Float64)).rows() for table in tables]
