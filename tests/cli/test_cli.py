import csv
import io
import json
import os
import signal
import subprocess
import sys

import openpyxl
import polars as pl
import pytest
from support import TABLE, R, made_up, regband, same

import regband as rb

MODEL = [TABLE, "y ~ x + z + g"]
AT = ["--at", "x=1", "--at", "z=0.5", "--at", "g=a"]
ROW = {"x": 1, "z": 0.5, "g": "a"}
FIT = rb.fit("y ~ x + z + g", TABLE)
posix = pytest.mark.skipif(sys.platform != "linux", reason="uses signals, terminals or memory caps as Linux has them")


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["fit", "--level", "0.8", "--level", "0.9"], lambda: FIT.confint([0.8, 0.9])),
        (
            [
                "fit",
                "--cluster",
                "firm",
                "--method",
                "bootstrap",
                "--scheme",
                "pairs",
                "--bootstrap-interval",
                "bca",
                "--seed",
                "3",
            ],
            lambda: rb.fit(
                MODEL[1], TABLE, cluster="firm", method=rb.Bootstrap("pairs", interval="bca", seed=3)
            ).confint(),
        ),
        (
            ["fit", "--time", "t", "--method", "newey-west", "--lags", "1", "--weights", "w"],
            lambda: rb.fit(MODEL[1], TABLE, time="t", weights="w", method=rb.NeweyWest(1)).confint(),
        ),
        (["predict"], FIT.predict),
        (["predict", *AT, "--errors", "laplace"], lambda: FIT.predict(ROW, errors="laplace")),
        (
            ["predict", "--new", TABLE, "--keep", "firm", "--simultaneous"],
            lambda: FIT.predict(TABLE, keep=["firm"], simultaneous=True),
        ),
        (["check"], lambda: FIT.check().table),
        (["contrast", "x - z", "z / x"], lambda: FIT.contrast("x - z", "z / x")),
        (["means", "g", "--at", "x=1, 2"], lambda: FIT.means("g", at={"x": [1, 2]})),
        (["compare", "g", "--to", "b"], lambda: FIT.compare("g", to="b")),
        (["effects", "x", "--within", "g"], lambda: FIT.effects("x", by="g")),
        (["anova"], FIT.anova),
        (["vcov"], lambda: pl.DataFrame({"term": list(FIT.coef), **dict(zip(FIT.coef, FIT.vcov()))})),
        (["residuals", "--keep", "firm"], lambda: FIT.residuals(keep="firm")),
        (["backtest", "--time", "t", "--steps", "2"], lambda: rb.fit(MODEL[1], TABLE, time="t").backtest(steps=2)),
        (["test", "g"], lambda: FIT.test("g")),
        (["total", "--new", TABLE], lambda: FIT.total(TABLE)),
        (["probability", *AT, "--above", "15"], lambda: FIT.probability(ROW, above=15)),
        (
            ["probability", "--new", TABLE, "--total", "--below", "2000"],
            lambda: FIT.probability(TABLE, below=2000, total=True),
        ),
        (["inverse", "20", "21", *AT[2:]], lambda: FIT.inverse([20, 21], at={"z": 0.5, "g": "a"})),
        (["tolerance", *AT, "--errors", "normal"], lambda: FIT.tolerance(ROW, errors="normal")),
        (["backtest", "--errors", "normal"], lambda: FIT.backtest(errors="normal")),
        (["draws", "--resamples", "20"], lambda: rb.fit(MODEL[1], TABLE, method=rb.Bootstrap(resamples=20)).draws()),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_each_command_gives_what_python_gives(words, expected, run, tmp_path):
    command, expected = [words[0], *MODEL, *words[1:]], expected()
    same(pl.DataFrame(json.loads(run(*command, "--format", "json")[1]), schema=expected.schema), expected)
    same(pl.read_csv(io.StringIO(run(*command, "--format", "csv")[1]), schema=expected.schema), expected)
    status, text, _ = run(*command)
    assert status == 0 and len(text.splitlines()) > len(expected) and "Examples:" in run(words[0], "--help")[1]
    assert run(*command, "-o", tmp_path / "a.xlsx")[0] == 0
    header, *rows = openpyxl.load_workbook(tmp_path / "a.xlsx").worksheets[0].values
    last = expected.select(pl.col(pl.Float64)).columns[-1]
    assert [row[header.index(last)] for row in rows] == pytest.approx(expected[last].to_list())


def test_factors_of_a_log_response(run):
    factor = rb.fit("log(y) ~ x", TABLE).confint(back_transform=True)["estimate"][1]
    assert (
        json.loads(run("fit", TABLE, "log(y) ~ x", "--back-transform", "--format", "json")[1])[1]["estimate"] == factor
    )
    assert "No interval includes 1." in run("fit", TABLE, "log(y) ~ x", "--back-transform")[1]


def test_the_text_says_which_interval_is_which_with_r_s_digits(run):
    text = run("predict", *MODEL, *AT, "--method", "classical", "--level", "0.9")[1]
    assert "90% interval for the average" in text and "90% interval for a single new case" in text
    assert "{1:.5f} to {2:.5f}".format(*R["plain"]["prediction"][0]) in text


def test_original_units_stand_beside_transformed_ones(run):
    lines = run("predict", TABLE, "log(y) ~ x", "--at", "x=5")[1].splitlines()
    mean = rb.fit("log(y) ~ x", TABLE).predict({"x": 5}, back_transform=True)["estimate"][0]
    assert lines[1].split()[1] == "log(y)" and lines[2].split()[1:3] == ["y", f"{mean:.5f}"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["fit", TABLE, "y ~ frim"], "Did you mean 'firm'"),
        (["fit", *MODEL, "--method", "clasical"], "Did you mean 'classical'"),
        (["fit", *MODEL, "--level", "95"], "0.95"),
        (["fit", *MODEL, "--levl", "0.9"], "--level"),
        (["fit", *MODEL, "--seed", "1"], "--method bootstrap"),
        (["fit", *MODEL, "--method", "cr1"], "needs --cluster"),
        (["fit", *MODEL, "--format", "jsn"], "'json'"),
        (["fit", "nowhere.csv", "y ~ x"], "no file"),
        (["predict", *MODEL, *AT, "--at", "xx=1"], "'x'"),
        (["predict", *MODEL, "--at", "x"], "name and a value"),
        (["total", *MODEL], "--new"),
        (["predict", *MODEL, "--new", TABLE, *AT], "either"),
        (["fit", *MODEL, "-o", TABLE], "is an input"),
        (["plot", *MODEL, "-o", "a.gif"], "'png'"),
        (["fit", *MODEL, "-o", "no/such/folder.csv"], "does not exist"),
        (["fit", TABLE, "y ~ `\x1b[2J[red]`"], r"\x1b[2J[red]"),
    ],
)
def test_bad_input_exits_with_2_and_the_cause(words, message, run):
    status, output, error = run(*words)
    assert (status, output) == (2, "") and message in error and "\x1b" not in error


def test_strict(run):
    assert run("check", rb.example(), "cost ~ area + type", "--strict")[0] == 0
    status, text, _ = run("check", rb.example(), "cost ~ area + type", "--strict", "--method", "classical")
    assert status == 1 and "--method robust" in " ".join(text.split())


def test_files_are_written(run, tmp_path):
    starts = {
        "a.png": b"\x89PNG",
        "a.svg": b"<?xml",
        "a.pdf": b"%PDF",
        "a.html": b"<!doctype",
        "a.json": b"[",
        "a.csv": b"term,",
    }
    for (name, start), command in zip(starts.items(), ["plot"] * 3 + ["report", "fit", "fit"]):
        assert run(command, *MODEL, "-o", tmp_path / name)[:2] == (0, "") and (tmp_path / name).read_bytes().startswith(
            start
        )


def test_a_spreadsheet_will_not_run_a_name(run, tmp_path):
    pl.DataFrame(made_up()).rename({"x": "=1+1"}).write_csv(tmp_path / "a.csv")
    rows = list(csv.reader(io.StringIO(run("fit", tmp_path / "a.csv", "y ~ `=1+1` + z", "--format", "csv")[1])))
    assert rows[2][0] == "'=1+1" and float(rows[3][1]) < 0


def test_standard_input_with_notes_on_standard_error():
    done = regband("fit", "-", "y ~ x", "--format", "json", input=TABLE.read_text() + ",,,,,,,,,1\n")
    assert len(json.loads(done.stdout)) == 2 and done.stderr.startswith("Note: Dropped 1 row")


def test_help_and_a_fit_import_little():
    script = "import sys, regband.cli as c\ntry: c.main()\nfinally: print(*sys.modules, file=sys.stderr)"
    for words, unwanted in (
        (["--help"], {"numpy", "polars"}),
        (["fit", *MODEL], {"pandas", "pyarrow", "scipy.stats", "matplotlib", "xlsxwriter", "openpyxl"}),
    ):
        done = subprocess.run([sys.executable, "-c", script, *words], capture_output=True, text=True)
        assert done.returncode == 0 and not unwanted & set(done.stderr.split())


@posix
def test_a_closed_pipe_and_ctrl_c_are_quiet(tmp_path):
    pl.DataFrame(made_up(20_000)).write_csv(tmp_path / "a.csv")
    command = [sys.executable, "-m", "regband", "predict", tmp_path / "a.csv", "y ~ x", "--format", "csv"]
    for interrupt in (False, True):
        with subprocess.Popen(
            command,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process:
            process.stdout.readline()
            if interrupt:
                process.send_signal(signal.SIGINT)
                process.stdout.read()
            process.stdout.close()
            assert process.stderr.read().strip() == b"" and process.wait() == (130 if interrupt else 141)


@posix
def test_progress_shows_on_a_terminal_and_not_in_a_pipe():
    script = "import regband.engine.progress as p, regband.cli as c; p.DELAY = 0; c.main()"
    command = [sys.executable, "-c", script, "fit", *MODEL, "--method", "bootstrap"]
    assert subprocess.run(command, capture_output=True).stderr == b""
    screen, terminal = os.openpty()
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=terminal, env=os.environ | {"TERM": "xterm"}, check=True)
    assert b"Resampling" in os.read(screen, 10_000)


@posix
@pytest.mark.parametrize(
    "formula", ["y ~ id", "y ~ (" + " + ".join(f"log(x + {i})" for i in range(30)) + ")^20", "y ~ C(a):C(b)"]
)
def test_input_past_a_limit_is_refused_under_a_memory_cap(formula, tmp_path):
    import resource

    number = pl.int_range(300_000)
    frame = pl.DataFrame(made_up(300_000)).select(
        "y", "x", id="c" + number.cast(pl.String), a=number % 1_000, b=number % 999
    )
    frame.write_parquet(tmp_path / "a.parquet")
    environment = os.environ | dict.fromkeys(["POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS", "REGBAND_THREADS"], "2")
    done = regband(
        "fit",
        tmp_path / "a.parquet",
        formula,
        env=environment,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30)),
    )
    assert done.returncode == 2 and "limit" in done.stderr


@pytest.mark.parametrize("words", [["anova"], ["fit", "--format", "csv"], ["check", "--format", "json"]])
def test_a_model_saved_from_pandas_answers_as_any_other(run, words, tmp_path):
    data = pl.read_csv(TABLE)
    from_polars = rb.fit("y ~ x + g", data).save(tmp_path / "polars.json")
    from_pandas = rb.fit("y ~ x + g", data.to_pandas()).save(tmp_path / "pandas.json")
    answer = run(*words, from_pandas)
    assert answer[0] == 0 and answer == run(*words, from_polars)


def test_a_model_from_pandas_stays_one_when_saved_again(run, tmp_path):
    first = rb.fit("y ~ x", pl.read_csv(TABLE).to_pandas()).save(tmp_path / "first.json")
    assert run("fit", first, "--save", tmp_path / "again.json", "-o", tmp_path / "table.xlsx")[0] == 0
    assert type(rb.load(tmp_path / "again.json").confint()) is type(rb.load(first).confint())


def test_the_options_for_new_rows_are_checked_under_by(run):
    status, _, error = run("predict", TABLE, "y ~ x", "--by", "g", "--at", "x=1", "--new-sheet", "Plan")
    assert status == 2 and "--new-sheet needs --new" in error
    status, _, error = run("predict", "-", "y ~ x", "--by", "g", "--new", "-")
    assert status == 2 and "only once" in error
