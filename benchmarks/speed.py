"""Time every call and command beside its peers: speed.py [fits] [calls] [models] [resampling] [commands] [--write]"""

import io
import shutil
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl
import polars_ds
import statsmodels.formula.api as smf
from statsmodels.genmod.families import Gamma, links
from statsmodels.stats import diagnostic, stattools
from statsmodels.stats.anova import anova_lm
from tools import duration, main, publish, seconds

import regband as rb

SIZES = (60, 10_000, 10_000_000)
SHAPES = {"narrow": 5, "wide": 30, "mixed": 5}  # mixed adds a category of 8 levels, weights and 2% missing values
FOLDER = tempfile.TemporaryDirectory()
HERE = Path(FOLDER.name)


def table(rows, shape="narrow", seed=0):
    rng = np.random.default_rng(seed)
    columns = {f"x{j}": rng.normal(j, 1, rows) for j in range(SHAPES[shape])}
    frame, terms = pl.DataFrame(columns | {"y": sum(columns.values()) + rng.normal(size=rows)}), list(columns)
    if shape == "mixed":
        row = pl.int_range(rows)
        frame = frame.with_columns(
            g="g" + (row % 8).cast(pl.String), w=rng.uniform(1, 2, rows), x0=pl.when(row % 50 > 0).then("x0")
        )
        terms.append("g")
    return frame, "y ~ " + " + ".join(terms)


def beside(ours, peers):
    """Our time, the fastest peer with its time, and how many times faster we are."""
    if not peers:
        return [duration(ours), "none", ""]
    name = min(peers, key=peers.get)
    return [duration(ours), f"{name} {duration(peers[name])}", f"{peers[name] / ours:.3g}"]


def with_polars_ds(frame, method):
    weighted = "w" in frame.columns
    if weighted:  # its own weights do not work with Polars 2, so the rows are scaled
        frame = frame.drop_nulls().to_dummies("g", drop_first=True).with_columns(one=1.0)
        frame = frame.select(pl.exclude("w") * pl.col("w").sqrt())
    names, error = frame.drop("y").columns, "se" if method == "classical" else "hc3"
    return frame.select(polars_ds.lin_reg_report(*names, target="y", add_bias=not weighted, std_err=error))


def with_statsmodels(frame, formula, method):
    model = smf.wls(formula, frame, weights=frame["w"]) if "w" in frame else smf.ols(formula, frame)
    return model.fit(cov_type="nonrobust" if method == "classical" else "HC3")


def with_r(frame, formula):
    if not shutil.which("Rscript"):
        return {}
    frame = frame.with_columns(pl.col(pl.String).rank("dense")).cast(pl.Float64)
    frame.to_numpy().T.tofile(HERE / "table.bin")
    command = [
        "Rscript",
        Path(__file__).with_name("peers.R"),
        HERE / "table.bin",
        str(len(frame)),
        formula,
        *frame.columns,
    ]
    lm, estimatr = map(float, subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.split())
    return {"classical": lm, "robust": estimatr}


def fit_rows(rows, shape):
    frame, formula = table(rows, shape)
    weights, huge = "w" if shape == "mixed" else None, rows * SHAPES[shape] > 10**8
    pandas, r = frame.to_pandas(), {} if huge else with_r(frame, formula)
    frame.write_parquet(HERE / "table.parquet")
    inputs = {
        "Polars": (frame, lambda frame: frame),
        "pandas": (pandas, pl.from_pandas),
        "Parquet": (HERE / "table.parquet", pl.read_parquet),
    }
    if not huge:
        frame.write_csv(HERE / "table.csv")
        inputs["CSV"] = HERE / "table.csv", pl.read_csv

    def both(method, data, read):
        ours = seconds(lambda: rb.fit(formula, data, weights=weights, method=method).confint())
        return ours, seconds(lambda: with_polars_ds(read(data), method))

    def row(method):
        others = [] if huge else [seconds(lambda: with_statsmodels(pandas, formula, method).conf_int())]
        others += [r[method]] if r else []
        times = {name: both(method, *given) for name, given in inputs.items()}
        in_memory = {"Polars": others, "pandas": others}
        ratios = [f"{min([peer, *in_memory.get(name, [])]) / ours:.2g}" for name, (ours, peer) in times.items()]
        durations = [*map(duration, [*times["Polars"], *others]), "", ""][:4]
        return [f"{rows:,}", shape, method, *durations, *[*ratios, ""][:4]]

    return [row(method) for method in ("classical", "robust")]


def fits():
    headings = [
        "Rows",
        "Shape",
        "Method",
        "regband",
        "polars-ds",
        "statsmodels",
        "R",
        "Polars",
        "pandas",
        "Parquet",
        "CSV",
    ]
    publish("fits", headings, [row for rows in SIZES for shape in SHAPES for row in fit_rows(rows, shape)])


def with_extras(frame):
    """Clusters, a category, a time, and a response for each family."""
    rows, rng, line = len(frame), np.random.default_rng(1), (frame["y"].to_numpy() - 10) / 5
    return frame.with_columns(
        firm=rng.integers(int(rows**0.5), size=rows), kind=pl.int_range(rows) % 4, t=pl.int_range(rows),
        binomial=1 * (line + rng.logistic(size=rows) > 0), poisson=rng.poisson(np.exp(line)),
        gamma=rng.gamma(2, np.exp(line)),
    )  # fmt: skip


def call_rows(rows):
    import pyfixest

    frame, formula = table(rows)
    frame = with_extras(frame)
    pandas, at = frame.to_pandas(), {f"x{j}": j for j in range(1, 5)}
    terms, grouped = formula[1:], f"{formula} + C(kind)"

    chosen = []

    def given():
        return chosen[0]

    def fit(**options):
        return rb.fit(formula, given(), **options)

    def peer():
        return smf.ols(formula, pandas).fit(cov_type="HC3")

    def their_checks():
        result = peer()
        diagnostic.het_breuschpagan(result.resid, result.model.exog), diagnostic.linear_reset(result, use_f=True)
        (
            stattools.jarque_bera(result.resid),
            stattools.durbin_watson(result.resid),
            result.get_influence().cooks_distance,
        )

    sm, report = "statsmodels", polars_ds.lin_reg_report(*(f"x{j}" for j in range(5)), target="y", add_bias=True)
    families = {"binomial": smf.logit, "poisson": smf.poisson, "gamma": partial(smf.glm, family=Gamma(links.Log()))}
    jobs = {
        "`cluster=`": (
            lambda: fit(cluster="firm").confint(),
            {
                "pyfixest CRV1": lambda: pyfixest.feols(formula, pandas, vcov={"CRV1": "firm"}).confint(),
                sm: lambda: (
                    smf.ols(formula, pandas).fit(cov_type="cluster", cov_kwds={"groups": pandas["firm"]}).conf_int()
                ),
            },
        ),
        "`time=`": (
            lambda: fit(time="t").confint(),
            {
                f"{sm} HAC": lambda: (
                    smf.ols(formula, pandas)
                    .fit(cov_type="HAC", cov_kwds={"maxlags": int(4 * (rows / 100) ** (2 / 9))})
                    .conf_int()
                ),
            },
        ),
        "Two columns of clusters": (
            lambda: fit(cluster=["firm", "kind"]).confint(),
            {"pyfixest CRV1": lambda: pyfixest.feols(formula, pandas, vcov={"CRV1": "firm+kind"}).confint()},
        ),
        "An absorbed effect": (
            lambda: rb.fit(f"{formula} | firm", given(), cluster="firm").confint(),
            {"pyfixest CRV1": lambda: pyfixest.feols(f"{formula} | firm", pandas, vcov={"CRV1": "firm"}).confint()},
        ),
        **{
            f'`family="{name}"`': (
                lambda name=name: rb.fit(name + terms, given(), family=name).confint(),
                {sm: lambda name=name, model=model: model(name + terms, pandas).fit(disp=0, cov_type="HC0").conf_int()},
            )
            for name, model in families.items()
        },
        "`fit_by`, 4 groups": (
            lambda: rb.fit_by(formula, given(), by="kind").confint(),
            {"polars-ds textbook": lambda: frame.group_by("kind").agg(report)},
        ),
        "`predict`, classical": (
            lambda: fit(method="classical").predict(given()),
            {sm: lambda: smf.ols(formula, pandas).fit().get_prediction(pandas).summary_frame()},
        ),
        "`predict`": (
            lambda: fit().predict(given()),
            {f"{sm} textbook": lambda: peer().get_prediction(pandas).summary_frame()},
        ),
        "`vcov`": (lambda: fit().vcov(), {sm: lambda: peer().cov_params()}),
        "`contrast`": (lambda: fit().contrast("x1 - x2"), {sm: lambda: peer().t_test("x1 - x2").conf_int()}),
        "`test`": (lambda: fit().test("x1", "x2"), {sm: lambda: peer().f_test("x1, x2")}),
        "`anova`": (lambda: fit().anova(), {sm: lambda: anova_lm(smf.ols(formula, pandas).fit(), typ=2, robust="hc3")}),
        "`means`": (lambda: rb.fit(grouped, given()).means("kind"), {}),
        "`compare`": (lambda: rb.fit(grouped, given()).compare("kind"), {}),
        "`effects`": (lambda: fit().effects(), {}),
        "`residuals`": (
            lambda: fit().residuals(),
            {f"{sm} textbook": lambda: peer().get_influence().resid_studentized_internal},
        ),
        "`check`": (lambda: fit().check().table, {sm: their_checks}),
        "`print`": (lambda: str(fit()), {sm: lambda: str(peer().summary())}),
        "`total` of 60": (lambda: fit().total(given()[:60]), {}),
        "`probability` of 60": (lambda: fit().probability(given()[:60], above=10), {}),
        "`tolerance` of 60": (lambda: fit().tolerance(given()[:60], content=0.7), {}),
        "`forecast` of 12": (lambda: rb.fit("y ~ t", given()[:100_000], time="t").forecast(12), {}),
        "`save` and `load`": (lambda: rb.load(fit().save(HERE / "model.json")), {}),
        "`inverse`": (lambda: fit().inverse(10, at=at), {}),
        "`backtest`": (lambda: fit().backtest(), {}),
        "`plot`": (lambda: fit().plot("line").savefig(io.BytesIO()), {}),
        "`report`": (lambda: fit().report(HERE / "report.html"), {}),
    }

    def cell(ours, peers):
        times = []
        for data in (pandas, frame):
            chosen[:] = [data]
            times.append(seconds(ours))
        _, peer, ratio = beside(times[0], {peer: seconds(call) for peer, call in peers.items()})
        return " / ".join(map(duration, times)) + f" ({ratio}, {peer.rsplit(' ', 2)[0]})" * bool(ratio)

    return {name: cell(*job) for name, job in jobs.items()}


def calls():
    results = [call_rows(rows) for rows in SIZES]
    cells = [[name, *(each[name] for each in results)] for name in results[0]]
    publish("calls", ["Fit, then", *(f"{rows:,} rows" for rows in SIZES)], cells)
    frame, formula = table(5_000)
    fit, new, at = rb.fit(formula, frame), table(100_000, seed=1)[0], {f"x{j}": j for j in range(1, 5)}
    questions = {
        "`predict`": fit.predict,
        "`predict(simultaneous=True)`": lambda rows: fit.predict(rows, simultaneous=True),
        "`total`": fit.total,
        "`probability`": lambda rows: fit.probability(rows, above=10),
        "`tolerance`": fit.tolerance,
        '`tolerance(errors="normal")`': lambda rows: fit.tolerance(rows, errors="normal"),
        "`inverse`": lambda rows: fit.inverse(rows.select("y").to_numpy(), at=at),
    }
    cells = [
        [name, *(duration(seconds(partial(call, rows))) for rows in (new[:1], new))] for name, call in questions.items()
    ]
    publish("questions", ["Call", "1 row", "100,000 rows"], cells)


def models():
    import glum
    import marginaleffects

    rows, rng = 1_000_000, np.random.default_rng(3)
    frame, formula = table(rows)
    names, line = frame.drop("y").columns, (frame["y"].to_numpy() - 10) / 3
    cells = []
    for family, y in (("binomial", 1.0 * (line + rng.logistic(size=rows) > 1)), ("poisson", rng.poisson(np.exp(line)))):
        data = frame.with_columns(y=y).to_pandas()
        model, X = glum.GeneralizedLinearRegressor(family=family, alpha=0, gradient_tol=1e-8), data[names]
        theirs = {"binomial": smf.logit, "poisson": smf.poisson}[family]
        peers = {
            "statsmodels": seconds(lambda: theirs(formula, data).fit(disp=0, cov_type="HC0").conf_int()),  # noqa: B023
            "glum": seconds(lambda: model.fit(X, y).coef_table(X, y, robust=True)),  # noqa: B023
        }
        ours = seconds(lambda: rb.fit(formula, data, family=family).confint())  # noqa: B023
        cells.append([f'`family="{family}"`', *beside(ours, peers)])
    for count in (1_000, 20_000):
        grouped = frame.with_columns(g=rng.integers(count, size=rows))
        report = polars_ds.lin_reg_report(*names, target="y", add_bias=True)  # its HC3 fails in a group_by
        peer = seconds(lambda: grouped.group_by("g").agg(report))  # noqa: B023
        ours = seconds(lambda: rb.fit_by(formula, grouped, by="g").confint())  # noqa: B023
        cells.append([f"`fit_by`, {count:,} groups", *beside(ours, {"polars-ds": peer})])
    curved, data = "y ~ x0 * x1 + I(x2**2) + x2 + x3", frame.to_pandas()
    fit, model = rb.fit(curved, data), smf.ols(curved, data).fit(cov_type="HC3")
    is_in = pl.Series.is_in  # marginaleffects 0.6 relies on a cast that Polars 2 no longer makes
    with patch.object(
        pl.Series, "is_in", lambda series, some: is_in(series, pl.Series(some).cast(series.dtype).implode())
    ):
        peer = seconds(lambda: marginaleffects.avg_slopes(model, variables=["x0", "x2"]))
    cells.append(
        [
            "`effects` of two predictors, after the fit",
            *beside(seconds(lambda: fit.effects("x0", "x2")), {"marginaleffects": peer}),
        ]
    )
    publish("models", ["Job", "regband", "Fastest peer", "Ratio"], cells)


def resampling():
    from mapie.regression import ConformalizedQuantileRegressor, CrossConformalRegressor
    from scipy import stats
    from sklearn.linear_model import LinearRegression, QuantileRegressor
    from sklearn.model_selection import LeaveOneOut
    from wildboottest.wildboottest import wildboottest

    frame, formula = table(1_000)
    X, y = frame.drop("y").to_numpy(), frame["y"].to_numpy()
    design = np.c_[np.ones(len(y)), X]
    large = table(100_000)[0].with_columns(firm=pl.int_range(100_000) % 50).to_pandas()
    jobs = {
        "Pairs BCa, 9,999 resamples, 1,000 rows": (
            lambda: rb.fit(formula, frame, method=rb.Bootstrap("pairs", interval="bca", resamples=9999)).confint(),
            "SciPy",
            lambda: stats.bootstrap(
                (np.arange(len(y)),), lambda i: np.linalg.lstsq(design[i], y[i])[0], vectorized=False
            ),
        ),
        "Wild, 9,999 resamples, 50 clusters, 100,000 rows": (
            lambda: rb.fit(formula, large, cluster="firm", method=rb.Bootstrap(resamples=9999)).confint(),
            "wildboottest",
            lambda: wildboottest(smf.ols(formula, large), B=9999, cluster=large["firm"], show=False),
        ),
        "Jackknife+, 1,000 rows": (
            lambda: rb.fit(formula, frame).predict(frame, errors="conformal"),
            "MAPIE",
            lambda: (
                CrossConformalRegressor(LinearRegression(), 0.95, cv=LeaveOneOut())
                .fit_conformalize(X, y)
                .predict_interval(X)
            ),
        ),
        "Adaptive errors, 1,000 rows": (
            lambda: rb.fit(formula, frame).predict(frame),
            "MAPIE quantile regression",
            lambda: (
                ConformalizedQuantileRegressor(QuantileRegressor(alpha=0), 0.95)
                .fit(X[:667], y[:667])
                .conformalize(X[667:], y[667:])
                .predict_interval(X)
            ),
        ),
    }
    cells = [[name, *beside(seconds(ours), {peer: seconds(theirs)})] for name, (ours, peer, theirs) in jobs.items()]
    publish("resampling", ["Job", "regband", "Peer", "Ratio"], cells)


def commands():
    def timed(*words):
        return duration(seconds(lambda: subprocess.run(words, check=True, capture_output=True), budget=1))

    command, at = Path(sys.executable).with_name("regband"), [f"--at=x{j}={j}" for j in range(5)]
    extras = {
        "fit": [],
        "fit --no-check": [],
        "predict": at,
        "check": [],
        "contrast": ["x1 / x2"],
        "test": ["x1", "x2"],
        "anova": [],
        "vcov": [],
        "means": ["--at=x0=0,1"],
        "effects": [],
        "residuals": ["--outside", "--level=0.999", "-o", HERE / "a.csv"],
        "total": ["--new", HERE / "60.csv"],
        "probability": [*at, "--above=10"],
        "inverse": ["10", *at[1:]],
        "tolerance": [*at, "--errors=normal"],
        "backtest": [],
        "plot": ["-o", HERE / "a.png"],
        "report": ["-o", HERE / "a.html"],
    }
    columns = []
    for rows in SIZES:
        frame, formula = table(rows)
        path = HERE / f"{rows}.{'csv' if rows < 10**6 else 'parquet'}"
        getattr(frame, f"write_{path.suffix[1:]}")(path)
        script = (
            f"import pandas, statsmodels.formula.api as s; print(s.ols({formula!r}, "
            f"pandas.read_{path.suffix[1:]}({str(path)!r})).fit().summary())"
        )
        r = f"summary(lm({formula}, read.csv({str(path)!r})))"
        column = {f"`{name}`": timed(command, *name.split(), path, formula, *words) for name, words in extras.items()}
        with_extras(frame).write_parquet(extended := HERE / "extended.parquet")
        column["`compare`"] = timed(command, "compare", extended, f"{formula} + C(kind)", "kind")
        column["`forecast`"] = (
            timed(command, "forecast", extended, "y ~ t", "--time=t", "--steps=12") if rows < 10**6 else ""
        )
        column["`columns`"] = timed(command, "columns", path)
        column["statsmodels script"] = timed(sys.executable, "-c", script)
        column["R script"] = timed("Rscript", "-e", r) if rows < 10**6 and shutil.which("Rscript") else ""
        columns.append(column)
    cells = [
        ["`--help`", timed(command, "--help"), "", ""],
        *([name, *(column[name] for column in columns)] for name in columns[0]),
    ]
    publish("commands", ["Command", "60 rows, CSV", "10,000 rows, CSV", "10,000,000 rows, Parquet"], cells)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(fits, calls, models, resampling, commands)
