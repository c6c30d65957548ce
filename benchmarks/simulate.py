"""Simulated coverage: simulate.py [methods] [predictions] [questions] [averages] [--write]

Each design runs in a process of its own, from its own seed.
"""

import os
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from multiprocessing import get_context

import numpy as np
from matplotlib.figure import Figure
from scipy import signal, special, stats
from tools import DOCS, main, publish

import regband as rb

NOISE = {"normal": stats.norm(), "heavy": stats.t(3), "skewed": stats.expon(-1)}
LEVELS = [0.8, 0.95, 0.99]


def in_processes(function, items):
    os.environ |= {"OPENBLAS_NUM_THREADS": "1", "REGBAND_THREADS": "1"}
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        return list(pool.map(function, items))


def covered(table, truth, prefix="conf"):
    """A null bound belongs to a set with no end, which is counted as covering."""
    return ~(table[f"{prefix}_low"].to_numpy() > truth) & ~(table[f"{prefix}_high"].to_numpy() < truth)


def autoregressive(rng, rows, rho):
    return signal.lfilter([1], [1, -rho], rng.normal(size=rows + 200))[200:]


def independent(rng, rows, predictor, errors, spread):
    x = {
        "normal": rng.normal(size=rows),
        "lognormal": rng.lognormal(size=rows),
        "rare": 1.0 * (np.arange(rows) < rows // 10),
    }[predictor]
    noise = NOISE[errors].rvs(rows, random_state=rng) * (0.5 + np.abs(x) if spread == "unequal" else 1)
    return {"x": x, "z": rng.normal(size=rows), "y": noise}


def clustered(rng, clusters, sizes, predictor, spread):
    group = np.repeat(np.arange(clusters), 12 if sizes == "equal" else np.geomspace(3, 40, clusters).astype(int))
    x = rng.normal(size=clusters)[group] + rng.normal(size=len(group)) / 2
    if predictor != "normal":
        x = 1.0 * np.isin(group, rng.choice(clusters, 2 if predictor == "two treated" else 1, replace=False))
    noise = (rng.normal(size=clusters)[group] + rng.normal(size=len(group))) * (1 + np.abs(x) * (spread == "unequal"))
    return {"x": x, "z": rng.normal(size=len(group)), "y": noise, "group": group}


def serial(rng, rows, rho, predictor):
    x = np.arange(rows) / rows if predictor == "trend" else autoregressive(rng, rows, 0.8)
    return {"x": x, "z": rng.normal(size=rows), "y": autoregressive(rng, rows, rho), "t": np.arange(rows)}


def grid(design, **choices):
    return [partial(design, **dict(zip(choices, values))) for values in product(*choices.values())]


def bootstraps(*schemes):
    return {
        f"{scheme}, {interval}": rb.Bootstrap(scheme, interval=interval, resamples=499)
        for scheme in schemes
        for interval in ("studentized", "percentile", "bca")
    }


def named(*names):
    return {name: name for name in names}


SPREADS = ["equal", "unequal"]
KINDS = {
    "Rows": (
        {},
        named("robust", "jackknife", "classical", "hc0", "hc1", "hc2", "hc3") | bootstraps("wild", "pairs", "residual"),
        grid(
            independent,
            rows=[30, 200],
            predictor=["normal", "lognormal", "rare"],
            errors=["normal", "skewed"],
            spread=SPREADS,
        ),
    ),
    "Clusters": (
        {"cluster": "group"},
        named("robust", "classical", "cr1", "cr2") | bootstraps("wild", "pairs"),
        grid(clustered, clusters=[8, 30], sizes=SPREADS, predictor=["normal", "two treated"], spread=SPREADS),
    ),
    "Time": (
        {"time": "t"},
        named("robust", "classical", "newey-west") | bootstraps("wild", "pairs", "residual"),
        grid(serial, rows=[60, 240], rho=[0, 0.6, 0.9], predictor=["trend", "persistent"]),
    ),
}


def slope(job, draws=500):
    """For each method, the coverage of the slope of x, which is 0, and the median width."""
    parts, methods, design = job
    rng, results = np.random.default_rng(1), []
    for _ in range(draws):
        data = design(rng)
        fits = (
            rb.fit("y ~ x + z", data, method=method, **({} if method == "classical" else parts))
            for method in methods.values()
        )
        results.append([fit.confint()["conf_low", "conf_high"].row(1) for fit in fits])
    low, high = np.array(results).T
    return ((low <= 0) & (high >= 0)).mean(axis=1), np.median(high - low, axis=1)


def described(design):
    return ", ".join(f"{name} {value}" for name, value in design.keywords.items())


def methods():
    figure = Figure(figsize=(8, 10), layout="constrained")
    axes = figure.subplots(3, 2, sharey="row", sharex="col", width_ratios=[3, 1], height_ratios=[15, 10, 12])
    table, short = [], []
    for (kind, (parts, methods, designs)), (left, right) in zip(KINDS.items(), axes):
        coverage, width = np.array(in_processes(slope, [(parts, methods, design) for design in designs])).transpose(
            1, 2, 0
        )
        for row, (name, shares, ratios) in enumerate(zip(methods, coverage, width / width[0])):
            table.append([kind, name, f"{shares.min():.0%}", f"{shares.mean():.1%}", f"{np.median(ratios):.2f}"])
            for ax, values in ((left, 100 * shares), (right, ratios)):
                ax.plot(
                    values,
                    np.full(len(values), row),
                    "o",
                    color="#555555" if row else "#0072B2",
                    alpha=0.5,
                    markersize=5,
                )
        short += [
            [kind, described(design), f"{share:.0%}"] for design, share in zip(designs, coverage[0]) if share < 0.92
        ]
        left.set_yticks(range(len(methods)), list(methods))
        left.invert_yaxis()
        left.set_title(f"{kind}: one dot for each of {len(designs)} designs", loc="left")
        left.axvline(95, color="#D55E00", linewidth=1)
        right.axvline(1, color="#0072B2", linewidth=1)
    left.set_xlabel("Coverage of a 95% interval (%)")
    right.set_xlabel("Relative width")
    alone = grid(clustered, clusters=[12], sizes=["unequal"], predictor=["one treated"], spread=SPREADS)
    for design, (shares, _) in zip(
        alone, in_processes(slope, [({"cluster": "group"}, named("robust"), each) for each in alone])
    ):
        short.append(["Clusters", described(design), f"{shares[0]:.0%}"])
    publish("methods", ["Data", "Method", "Lowest", "Mean", "Width"], table)
    publish("shortfalls", ["Data", "Design", "Coverage"], short)
    if "--write" in sys.argv:
        figure.savefig(DOCS / "figures" / "coverage.png", dpi=90)


def new_row(rng, rows, errors, model=None):
    data, new = (independent(rng, count, "normal", errors, "unequal") for count in (rows, 200))
    table = rb.fit("y ~ x + z", data).predict(new, level=LEVELS, errors=model)
    return covered(table, np.tile(new["y"], 3), "pred").reshape(3, -1).mean(axis=1)


def new_cluster(rng, total=False):
    data = clustered(rng, 13, "equal", "normal", "equal")
    old, new = ({name: values[some] for name, values in data.items()} for some in (slice(12, None), slice(12)))
    fit = rb.fit("y ~ x + z", old, cluster="group")
    if total:
        return covered(fit.total(new, LEVELS), new["y"].sum(), "pred")
    return covered(fit.predict(new, level=LEVELS), np.tile(new["y"], 3), "pred").reshape(3, -1).mean(axis=1)


def forecast(rng, step):
    y = np.arange(84) / 10 + autoregressive(rng, 84, 0.8)
    fit = rb.fit("y ~ t", {"t": np.arange(72), "y": y[:72]}, time="t")
    if step == "total":
        return covered(fit.total({"t": np.arange(72, 84)}, LEVELS), y[72:].sum(), "pred")
    return covered(fit.predict({"t": 71 + step}, level=LEVELS), y[71 + step], "pred")


def original_units(rng, rows, slope, what):
    at, x = np.linspace(-1, 1, 10), rng.uniform(-1.5, 1.5, rows)
    y, actual = (np.exp(values + rng.normal(size=len(values)) * (0.7 + slope * values)) for values in (x, at))
    fit, means = rb.fit("log(y) ~ x", {"x": x, "y": y}), np.exp(at + (0.7 + slope * at) ** 2 / 2)
    if what == "mean":
        return (
            covered(fit.predict({"x": at}, level=LEVELS, back_transform=True), np.tile(means, 3))
            .reshape(3, -1)
            .mean(axis=1)
        )
    total = fit.total({"x": at}, LEVELS, back_transform=True)
    return covered(total, actual.sum(), "pred") if what == "total" else covered(total, means.sum())


def repeated(job):
    design, draws = job
    rng = np.random.default_rng(2)
    return np.mean([design(rng) for _ in range(draws)], axis=0)


def at_each_level(name, designs):
    results = in_processes(repeated, list(designs.values()))
    publish(
        name,
        ["Design", "80%", "95%", "99%"],
        [[label, *(f"{share:.1%}" for share in shares)] for label, shares in zip(designs, results)],
    )


def predictions():
    designs = {
        f"A new row; {rows} rows, {errors} errors of unequal spread": (partial(new_row, rows=rows, errors=errors), 400)
        for rows in (30, 500)
        for errors in NOISE
    }
    designs["A row of a new cluster; 12 clusters, half the variance shared"] = new_cluster, 2_000
    for step in (1, 12):
        designs[f"Forecast at step {step}; 72 rows, a trend, ρ = 0.8"] = partial(forecast, step=step), 2_000
    for rows, slope in product((60, 500), (0, 0.2)):
        label = f"The back-transformed mean; {rows} rows, {'unequal' if slope else 'equal'} spread"
        designs[label] = partial(original_units, rows=rows, slope=slope, what="mean"), 1_000
    at_each_level("predictions", designs)


def question(rng, what, errors="normal", rows=60):
    def draw(x):
        return 10 + 2 * x + NOISE[errors].rvs(x.shape, random_state=rng) * np.exp(x / 3)

    x, z, at = rng.normal(size=rows), rng.normal(size=rows), np.linspace(-1.5, 1.5, 10)
    fit, new = rb.fit("y ~ x + z", {"x": x, "z": z, "y": draw(x)}), {"x": at, "z": 0}
    if what == "total":
        return covered(fit.total(new, LEVELS), draw(np.tile(at, (200, 1))).sum(axis=1)[:, None], "pred").mean(axis=0)
    if what == "inverse":
        return (
            covered(fit.inverse(draw(np.full((20, 3), 0.5)), at={"z": 0}, level=LEVELS), 0.5)
            .reshape(3, -1)
            .mean(axis=1)
        )
    if what == "tolerance":
        table, centre, spread = fit.tolerance(new, level=LEVELS), np.tile(10 + 2 * at, 3), np.tile(np.exp(at / 3), 3)
        low, high = (NOISE[errors].cdf((table[name].to_numpy() - centre) / spread) for name in ("tol_low", "tol_high"))
        return (high - low >= 0.9).reshape(3, -1).mean(axis=1)
    if what == "band":
        plane = dict(zip("xz", np.mgrid[-5:5:11j, -5:5:11j].reshape(2, -1)))
        table = fit.predict(plane, interval="confidence", level=LEVELS, simultaneous=True)
        return covered(table, np.tile(10 + 2 * plane["x"], 3)).reshape(3, -1).all(axis=1)
    if what == "family":
        return covered(fit.confint(LEVELS, simultaneous=True), np.tile([10, 2, 0], 3)).reshape(3, -1).all(axis=1)
    if what == "test":
        return fit.test("x - 2", "z")["p_value"][0] > 1 - np.array(LEVELS)
    return covered(fit.contrast(what, level=LEVELS), {"x - z": 2, "Intercept / x": 5}[what])


def questions():
    designs = {
        "`contrast`, a difference": (partial(question, what="x - z"), 2_000),
        "`contrast`, a ratio": (partial(question, what="Intercept / x"), 2_000),
        "`test` of two terms, not rejected": (partial(question, what="test"), 2_000),
        "`confint(simultaneous=True)`": (partial(question, what="family"), 2_000),
        "`predict(simultaneous=True)`": (partial(question, what="band"), 2_000),
        **{
            f"`total` of 10, {errors} errors": (partial(question, what="total", errors=errors), 500) for errors in NOISE
        },
        "`total` of a new cluster; 12 clusters": (partial(new_cluster, total=True), 2_000),
        "`total` of a 12-step forecast; 72 rows, ρ = 0.8": (partial(forecast, step="total"), 2_000),
        "`total` of 10 in original units; 500 rows": (
            partial(original_units, rows=500, slope=0.2, what="total"),
            1_000,
        ),
        "The mean of that total": (partial(original_units, rows=500, slope=0.2, what="mean total"), 1_000),
        "`inverse` of 3 replicates": (partial(question, what="inverse"), 300),
        **{
            f"`tolerance` holding 90%; 400 rows, {errors} errors": (
                partial(question, what="tolerance", errors=errors, rows=400),
                400,
            )
            for errors in NOISE
        },
    }
    at_each_level("other questions", designs)


def average(rng, what, family="normal", clusters=0, method="robust"):
    """Four groups of 6 to 40 rows, of which the smallest scatters most. The groups do not differ."""
    g = np.repeat(np.arange(4), [6, 14, 20, 40]) if family == "normal" else np.arange(240) % 4
    x, unit = rng.normal(size=len(g)), rng.integers(clusters or 1, size=len(g))
    noise = rng.normal(size=len(g)) * np.array([3, 2, 1, 1])[g] + 2 * rng.normal(size=clusters or 1)[unit] * x * bool(
        clusters
    )
    line = x + x * x / 4
    y = line + noise if family == "normal" else 1.0 * (rng.random(len(g)) < special.expit(line))
    options = {"cluster": "unit"} if clusters and method == "robust" else {}
    fit = rb.fit(
        "y ~ x + I(x^2) + C(g)", {"x": x, "y": y, "g": g, "unit": unit}, family=family, method=method, **options
    )
    mean = line if family == "normal" else special.expit(line)
    if what == "means":
        return covered(fit.means("g", level=LEVELS), mean.mean()).reshape(3, -1).mean(axis=1)
    if what == "compare":
        return covered(fit.compare("g", level=LEVELS), 0).reshape(3, -1).all(axis=1)
    if what == "anova":
        return fit.anova()["p_value"][2] > 1 - np.array(LEVELS)
    slopes = (1 + x / 2) * (1 if family == "normal" else mean * (1 - mean))
    return covered(fit.effects("x", level=LEVELS), slopes.mean())


def averages():
    settings = {"Unequal spread": {}, "12 clusters": {"clusters": 12}, "Binomial, 240 rows": {"family": "binomial"}}
    calls = {
        "means": "`means`",
        "compare": "`compare`, all six pairs",
        "effects": "`effects`",
        "anova": "`anova`, not rejected",
    }
    jobs = [
        (partial(average, what=what, method=method, **setting), 600)
        for setting in settings.values()
        for what in calls
        for method in ("robust", "classical")
    ]
    found = np.array(in_processes(repeated, jobs))[:, 1].reshape(-1, 2)
    labels = product(settings, calls.values())
    rows = [[*label, *(f"{share:.1%}" for share in shares)] for label, shares in zip(labels, found)]
    publish("averages", ["Design", "Call", "Default", "Textbook"], rows)


if __name__ == "__main__":
    main(methods, predictions, questions, averages)
