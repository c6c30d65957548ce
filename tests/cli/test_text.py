"""What the text says, and how the values of --at are read."""

import io

import numpy as np
import polars as pl
import pytest
from scipy import stats
from support import TABLE, made_up

import regband as rb

COSTS = [rb.example(), "cost ~ area + type"]
SALES = [rb.example("sales"), "sales ~ month + season(month)", "--time", "month"]


def table(output):
    return pl.read_csv(io.StringIO(output), infer_schema=False)


def test_t_and_df_give_the_p_value(run):
    lines = run("fit", TABLE, "y ~ x + z + w")[1].splitlines()
    assert lines[3].split()[-3:] == ["t", "df", "p-value"]
    t, df, p_value = map(float, lines[7].split()[-3:])
    assert p_value == pytest.approx(2 * stats.t.sf(abs(t), df), abs=0.005)


def test_the_median_shows_only_where_it_differs(run):
    row = ["--at", "area=600", "--at", "type=office"]
    assert "median" in run("predict", *COSTS, *row)[1] and "Values are of cost." in run("predict", *COSTS, *row)[1]
    assert "median" not in run("predict", *COSTS, *row, "--method", "classical")[1]


def test_a_kept_column_is_not_taken_for_a_statistic(run, tmp_path):
    (tmp_path / "new.csv").write_text("x,df,term\n1,first,second\n")
    text = run("predict", TABLE, "y ~ x", "--new", tmp_path / "new.csv", "--keep", "df", "--keep", "term")[1]
    assert text.splitlines()[1].split()[:2] == ["first", "second"]


def test_many_levels_fold_into_their_joint_test(run, tmp_path):
    data = pl.DataFrame(made_up(300)).with_columns(shop=np.arange(300) % 30)
    data.write_csv(tmp_path / "a.csv")
    fit = rb.fit("y ~ C(shop) + x", data)
    line = next(line for line in str(fit).splitlines() if line.startswith("C(shop) (29 terms)"))
    assert f"F = {fit.test('C(shop)')['statistic'][0]:.3g}" in line and "fit.confint()" in str(fit)
    assert "29 terms" in fit._repr_html_() and "shop)[7]" not in str(fit)
    assert "--all-terms" in run("fit", tmp_path / "a.csv", "y ~ C(shop) + x")[1]
    assert "C(shop)[7]" in run("fit", tmp_path / "a.csv", "y ~ C(shop) + x", "--all-terms")[1]


def test_a_forecast_with_its_total_also_from_a_saved_model(run, tmp_path):
    fit = rb.fit(SALES[1], SALES[0], time="month")
    expected = [*fit.forecast(3)["pred_high"], *fit.forecast(3, total=True)["pred_high"]]
    for model in (SALES, [fit.save(tmp_path / "a.json")]):
        found = table(run("forecast", *model, "--steps", "3", "--total", "--format", "csv")[1])
        assert found["month"].to_list() == ["2026-01-01", "2026-02-01", "2026-03-01", "total"]
        assert found["pred_high"].cast(pl.Float64).to_list() == pytest.approx(expected)
    for words in (["forecast", "--steps", "3", "--total"], ["predict", "--at", "month=2026-02-01"]):
        text = run(words[0], *SALES, *words[1:])[1]
        assert "wandering" in text and "adaptive" not in text and "normal" not in text


def test_the_lists_of_a_forecast_go_step_by_step(run):
    words = [TABLE, "y ~ x + z", "--time", "t", "--steps", "2", "--at", "x=1, 2", "--at", "z=0, 1", "--format", "csv"]
    expected = rb.fit("y ~ x + z", TABLE, time="t").forecast(2, {"x": [1, 2], "z": [0, 1]})["estimate"]
    assert table(run("forecast", *words)[1])["estimate"].cast(pl.Float64).to_list() == pytest.approx(list(expected))


def test_outside_rows_are_numbered_and_counted(run):
    expected = rb.fit(COSTS[1], COSTS[0]).residuals()["outside"].arg_true() + 2
    _, output, error = run("residuals", *COSTS, "--outside", "--format", "csv")
    assert table(output)["row"].cast(int).to_list() == expected.to_list()
    said = f"{len(expected)} rows are outside their 95% interval. By chance alone, about 4 of the 80"
    assert said in error and said in run("residuals", *COSTS, "--outside")[1]


def test_a_file_of_unknowns(run, tmp_path):
    (tmp_path / "a.csv").write_text("sample,signal\n1.0,0.5\nNA,0.82\n")
    words = [rb.example("assay"), "signal ~ dose", "--new", tmp_path / "a.csv", "--keep", "sample", "--format", "csv"]
    found, expected = table(run("inverse", *words)[1]), rb.fit(words[1], words[0]).inverse([[0.5], [0.82]])
    assert found["sample"].to_list() == ["1.0", "NA"]
    assert found["conf_low"].cast(pl.Float64).to_list() == pytest.approx(expected["conf_low"].to_list())


def test_columns(run):
    assert table(run("columns", rb.example(), "--format", "csv")[1])["type"][:2].to_list() == ["dates", "categories"]


def test_lists_give_every_combination(run):
    found = table(run("predict", *COSTS, "--at", "area=400,800", "--at", "type=office,school", "--format", "csv")[1])
    assert found["area", "type"].rows() == [(a, b) for a in ("400", "800") for b in ("office", "school")]


@pytest.mark.parametrize(
    ("words", "areas", "said"),
    [
        (["area=10,20"], [10, 20], "For one number, write 10.2"),
        (["area=400,800"], [400, 800], "For one number, write 400800"),
        (["area=10,20,30"], [10, 20, 30], ""),
        (["area=1, 200"], [1, 200], ""),
        (["area=1", "--at", "area=200"], [1, 200], ""),
        (["area=10,20", "--decimal", ","], [10.2], ""),
        (["area=1,5, 2,5", "--decimal", ","], [1.5, 2.5], ""),
        (["area=1,200"], None, "could be one number or 2"),
        (["area=500,000"], None, "could be one number or 2"),
        (["area=1,5,2,5", "--decimal", ","], None, "could be a decimal mark"),
    ],
)
def test_a_comma_is_never_silently_split_or_joined(words, areas, said, run, tmp_path):
    fit = rb.fit("cost ~ area", rb.example(), method="classical")
    status, output, error = run("predict", fit.save(tmp_path / "a.json"), "--format", "csv", "--at", *words)
    assert status == (0 if areas else 2) and said in error and bool(said) == bool(error)
    if areas:
        expected = fit.predict({"area": areas})["estimate"].to_list()
        assert table(output)["estimate"].cast(pl.Float64).to_list() == pytest.approx(expected)


def test_a_level_or_a_date_may_hold_a_comma(run, tmp_path):
    pl.read_csv(rb.example()).with_columns(pl.col("type").replace("office", "a, b")).write_csv(tmp_path / "a.csv")
    at = ["--at", "type=a, b", "--at", "started=Jan 5, 2024,Feb 5, 2024"]
    found = table(run("predict", tmp_path / "a.csv", "cost ~ type + started", *at, "--format", "csv")[1])
    assert found["started"].to_list() == ["Jan 5, 2024", "Feb 5, 2024"] and found["estimate"].count() == 2


def test_the_example_for_a_missing_predictor_works(run):
    words = ["predict", rb.example(), "cost ~ area + type + started", "--at", "area=600"]
    status, _, error = run(*words)
    assert status == 2 and "missing for 'type' and 'started'" in error
    assert run(*words, *error.rpartition("example:")[2].split())[0] == 0
