import datetime as dt

import openpyxl
import polars as pl
import pytest
import xlsxwriter
from support import TABLE, made_up, regband

import regband as rb

DATA = pl.DataFrame(made_up(30)).select("x", "y")
TEXTS = ["=1+1", "https://example.org", "007", "<r>a</r>", "{=A1}", "1.0"]


@pytest.fixture
def written(run, tmp_path):
    """The first sheet's cells by column, and the workbook."""

    def written(*words):
        status, _, error = run(*words, "-o", tmp_path / "out.xlsx")
        assert status == 0, error
        book = openpyxl.load_workbook(tmp_path / "out.xlsx")
        return {column[0].value: column[1:] for column in book.worksheets[0].columns}, book

    return written


def values(cells):
    return [cell.value for cell in cells]


def test_a_workbook_s_columns_keep_their_types_and_formats(written, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "in.xlsx") as book:
        book.add_worksheet("Cover").write(0, 0, "Sales")
        sheet = book.add_worksheet("Data")
        money, share, day = (book.add_format({"num_format": code}) for code in ('"$"#,##0', "0.0%", "d mmm yyyy"))
        sheet.write_row(2, 1, ["note", "day", "x", "y"])
        for row, (x, y) in enumerate(DATA.rows(), 3):
            sheet.write_string(row, 1, TEXTS[row % 3])
            sheet.write_datetime(row, 2, dt.date(2024, 1, row - 2), day)
            sheet.write(row, 3, None if row == 4 else x, share)
            sheet.write(row, 4, y, money)
    columns, book = written("residuals", tmp_path / "in.xlsx", "y ~ x")
    assert list(columns)[:5] == ["note", "day", "x", "y", "actual"] and list(columns)[-1] == "note (result)"
    assert values(columns["y"]) == pytest.approx(values(columns["actual"])) and len(columns["y"]) == 29
    assert values(columns["day"])[:2] == [dt.datetime(2024, 1, 1), dt.datetime(2024, 1, 3)]
    formats = [columns[name][0].number_format for name in ("day", "x", "y", "pred_low")]
    assert formats == ["d mmm yyyy", "0.0%", '"$"#,##0', '"$"#,##0']
    assert book["Results"].freeze_panes == "A2" and book["Results"].column_dimensions["A"].width > len(TEXTS[1])
    about = dict(book["About"].values)
    assert about["Formula"] == "y ~ x" and "Dropped 1 row" in str([*book["About"].values]) and about["Checks"]


def test_text_is_typed_as_a_fit_would_read_it_and_ids_stay_text(written, tmp_path):
    new = {"": TEXTS, "x": ["1.5"] * 5 + ["NA"], "fee": "$1,200.50", "rate": "5%", "day": "2025-03-04", "zip": "01234"}
    pl.DataFrame(new | {"card": "1234567890123456789"}).write_csv(tmp_path / "new.csv")
    columns, _ = written("predict", TABLE, "y ~ x", "--new", tmp_path / "new.csv", "--level", "0.8", "--level", "0.9")
    names = next(iter(columns.values()))
    assert values(names) == TEXTS * 2 and all(cell.data_type == "s" and not cell.hyperlink for cell in names)
    assert values(columns["x"])[4:6] == [1.5, "NA"] and columns["estimate"][5].value is None
    first = [columns[name][0] for name in ("fee", "rate", "day", "zip", "card")]
    assert values(first) == [1200.5, 0.05, dt.datetime(2025, 3, 4), "01234", "1234567890123456789"]
    assert [cell.number_format for cell in first[:2]] == ['"$"#,##0.00', "0%"]
    assert columns["pred_low"][6].value == pytest.approx(
        rb.fit("y ~ x", TABLE).predict({"x": 1.5}, level=0.9)["pred_low"][0]
    )


@pytest.mark.parametrize("ending", ["csv", "parquet", "ndjson"])
def test_outside_rows_of_a_glob_are_beside_their_own_columns(ending, written, tmp_path):
    data = pl.DataFrame(made_up(200)).select("x", "y").with_row_index("id")
    for name, part in (("a", data[:90]), ("b", data[90:])):
        getattr(part, f"write_{ending}")(tmp_path / f"{name}.{ending}")
    columns, _ = written("residuals", tmp_path / f"*.{ending}", "y ~ x", "--outside", "--method", "classical")
    expected = data.filter(rb.fit("y ~ x", data, method="classical").residuals()["outside"])
    assert values(columns["id"]) == expected["id"].to_list() and len(set(values(columns["file"]))) == 2


def test_keep_chooses_the_columns_also_from_standard_input(tmp_path):
    done = regband("residuals", "-", "y ~ x", "--keep", "g", "-o", tmp_path / "a.xlsx", input=TABLE.read_text())
    rows = list(openpyxl.load_workbook(tmp_path / "a.xlsx").worksheets[0].values)
    assert done.returncode == 0 and rows[0][:2] == ("g", "actual")
    assert [row[0] for row in rows[1:]] == pl.read_csv(TABLE)["g"].to_list()


def test_a_forecast_has_dates_and_its_total(written):
    columns, _ = written("forecast", rb.example("sales"), "sales ~ month", "--time", "month", "--steps", "2", "--total")
    assert values(columns["month"]) == [dt.datetime(2026, 1, 1), dt.datetime(2026, 2, 1), "total"]


def test_each_coefficient_shows_its_own_digits(written):
    columns, _ = written("fit", TABLE, "y ~ I(x * 1000)", "--side", "lower")
    decimals = [len(cell.number_format.partition(".")[2]) for cell in columns["estimate"]]
    assert decimals[1] >= decimals[0] + 3 and values(columns["conf_high"]) == [None, None]


def test_too_many_rows_are_refused_before_any_is_predicted(run, tmp_path, monkeypatch):
    monkeypatch.setattr("regband.inference.regression.Fitted.predictor", None)
    pl.DataFrame({"x": pl.int_range(2**20, eager=True)}).write_parquet(tmp_path / "new.parquet")
    status, _, error = run("predict", TABLE, "y ~ x", "--new", tmp_path / "new.parquet", "-o", tmp_path / "a.xlsx")
    assert status == 2 and "1,048,575" in error and [path.name for path in tmp_path.iterdir()] == ["new.parquet"]


def test_a_workbook_of_groups_has_no_blank_remark(written):
    _, book = written("fit", TABLE, "y ~ x", "--by", "g")
    assert all(text for _, text in book["About"].values)


def test_a_workbook_of_groups_says_what_it_holds(written):
    about = dict(written("fit", TABLE, "y ~ x", "--by", "g", "--level", "0.8")[1]["About"].values)
    assert about["Formula"] == "y ~ x" and "80%" in about["conf_low, conf_high"] and "Made with" in about


@pytest.mark.parametrize("named", [True, False])
def test_predictions_by_group_stand_beside_the_user_s_columns(written, tmp_path, named):
    groups = sorted(set(pl.read_csv(TABLE)["g"]))
    new = pl.DataFrame({"name": ["first", "second"], "x": [1.5, 2.5], "g": groups[1::-1]}).drop(["g"] * (not named))
    new.write_csv(tmp_path / "new.csv")
    columns, _ = written("predict", TABLE, "y ~ x", "--by", "g", "--new", tmp_path / "new.csv")
    expected = rb.fit_by("y ~ x", TABLE, by="g").predict(new, keep=["name"])
    assert list(columns)[:4] == ["name", "x", "g", "estimate"]
    assert [values(columns[name]) for name in ("name", "g")] == [expected[name].to_list() for name in ("name", "g")]
    assert values(columns["estimate"]) == pytest.approx(expected["estimate"].to_list())


def test_forecasts_by_group_end_with_their_totals(written):
    words = "forecast", rb.example("stores"), "sales ~ 1", "--by", "store", "--time", "week", "--steps", "2", "--total"
    columns, _ = written(*words)
    assert values(columns["week"]) == [21, 22] * 12 + ["total"] * 12
    assert values(columns["estimate"])[24] == pytest.approx(sum(values(columns["estimate"])[:2]))
