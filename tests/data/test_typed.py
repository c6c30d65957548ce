"""A value that arrives with a type keeps it, and keeps what its format says of it."""

import json
import sys
import uuid
import zipfile
from dataclasses import asdict
from datetime import datetime, time, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest
import xlsxwriter
from support import made_up, same

import regband as rb
from regband.data import chunks, columnar, source
from regband.data.batch import Use
from regband.data.columns import describe
from regband.engine.scan import Engine

DATA = made_up(30)
X, Y = (1 + DATA["w"]).round(3), DATA["y"].round(3)
EXPECTED = rb.fit("y ~ x", {"x": X, "y": Y}).confint()


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path) as book:
        forms = {timedelta: "[h]:mm", time: "h:mm", datetime: "yyyy-mm-dd"}
        for name, columns in sheets.items():
            sheet = book.add_worksheet(name)
            for i, (heading, cells) in enumerate(columns.items()):
                sheet.write_column(
                    0, i, [heading, *cells], book.add_format({"num_format": forms.get(type(cells[0]), "")})
                )
            if name == "Hidden":
                sheet.hide()
    return path


def reading(data, name="t"):
    return source.open_data(data, [name]).source([Use(name, "either")], Engine().fold, {}).readings[name, "either"]


@pytest.mark.parametrize("decimal", [None, ","])
@pytest.mark.parametrize("size", [50, chunks.CHUNK])
def test_numbers_are_not_parsed_again(decimal, size, tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK", size)
    cells = [*X[:-1].tolist(), f"{X[-1]:.4f}".replace(".", ",")]
    (tmp_path / "a.jsonl").write_text("\n".join(json.dumps({"x": x, "y": y}) for x, y in zip(cells, Y)))
    for path in (workbook(tmp_path / "a.xlsx", Data={"x": cells, "y": Y}), tmp_path / "a.jsonl"):
        same(rb.fit("y ~ x", rb.File(path, decimal=decimal)).confint(), EXPECTED)
    same(rb.fit("y ~ x", pd.DataFrame({"x": cells, "y": Y})).confint(), EXPECTED)


def test_durations_count_days(tmp_path):
    hours = np.arange(30) % 23
    columns = {"long": [timedelta(hours=5 * int(h)) for h in hours], "clock": [time(h) for h in hours], "y": Y}
    pl.DataFrame(columns).write_parquet(tmp_path / "a.parquet")
    for path in (workbook(tmp_path / "a.xlsx", Data=columns), tmp_path / "a.parquet"):
        for name, days in (("long", 5 * hours / 24), ("clock", hours / 24)):
            same(rb.fit(f"y ~ {name}", path).confint(), rb.fit("y ~ x", {"x": days, "y": Y}).confint())


def test_hidden_and_damaged_sheets_do_not_matter(tmp_path):
    path = workbook(tmp_path / "a.xlsx", Data={"x": X, "y": Y}, Hidden={"x": Y, "y": X, "z": X}, Damaged={"a": X})
    with zipfile.ZipFile(path) as whole, zipfile.ZipFile(tmp_path / "b.xlsx", "w") as damaged:
        for name in whole.namelist():
            damaged.writestr(name, whole.read(name)[: 700 if name.endswith("sheet3.xml") else None])
    same(rb.fit("y ~ x", tmp_path / "b.xlsx").confint(), EXPECTED)
    assert rb.fit("x ~ z", tmp_path / "b.xlsx").nobs == 30
    with pytest.raises(rb.RegbandError, match="sheet 'Damaged'"):
        rb.fit("a ~ 1", tmp_path / "b.xlsx")


@pytest.mark.parametrize("index", [pd.RangeIndex(5, 65, 2, name="t"), pd.Index(np.arange(30) ** 2, name="t")], ids=repr)
def test_what_pandas_stores(index, tmp_path, monkeypatch):
    monkeypatch.setattr(columnar, "PARTITION_ROWS", 7)
    frame = pd.DataFrame({"y": Y}, index=index)
    frame["size"] = pd.Categorical(["mid", "large", "small"] * 10, ["small", "mid", "large"], ordered=True)
    frame["dose"] = pd.Categorical([5, 10] * 15)
    frame["month"] = pd.period_range("2020-01", periods=30, freq="M")
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_feather(tmp_path / "a.feather")
    for data in (frame, tmp_path / "a.parquet", tmp_path / "a.feather"):
        assert list(rb.fit("y ~ .", data).coef) == ["Intercept", "size[mid]", "size[large]", "dose[10]", "month"]
        same(rb.fit("y ~ t + month", data).confint(), rb.fit("y ~ t + month", frame.reset_index()).confint())
    assert list(rb.fit("y ~ size", pa.table(frame[["y", "size"]])).coef)[1:] == ["size[mid]", "size[large]"]


def test_hive_keys(tmp_path):
    table = pl.DataFrame({"y": Y, "year": np.arange(30) // 10, "g": DATA["g"]})
    for (year, g), part in table.group_by("year", "g"):
        (folder := tmp_path / "seed=1" / f"year={year}" / f"g={g}").mkdir(parents=True)
        part.select("y").write_parquet(folder / "0.parquet")
    same(rb.fit("y ~ .", tmp_path / "**" / "*.parquet").confint(), rb.fit("y ~ .", table).confint())


@pytest.mark.parametrize("rows", [30, 600])
def test_long_ids_stay_apart(rows):
    data = made_up(rows)
    firms = data["firm"].tolist()
    expected = rb.fit("y ~ x", data, cluster="firm").confint()
    for ids in (
        np.array(firms, np.uint64) + np.uint64(2**63),
        pd.Series([2**63 + i for i in firms], dtype="UInt64"),
        pl.Series([2**100 + i for i in firms], dtype=pl.Int128),
        pl.Series([Decimal(2**100 + i) for i in firms]),
        pl.Series([uuid.UUID(int=2**100 + i).bytes for i in firms]),
        [2**127 + i for i in firms],
        [Decimal(2**70 + i) for i in firms],
    ):
        same(rb.fit("y ~ x", data | {"firm": ids}, cluster="firm").confint(), expected)
    fit = rb.fit("y ~ C(g)", data | {"g": [2**60 + 1024 * (i % 2) for i in firms]})
    assert "not in the data" in fit.predict({"g": 2**60 + 1})["note"][0]


def test_series_are_not_matched_by_position_against_their_index():
    with pytest.raises(rb.RegbandError, match="differ in their index"):
        rb.fit("y ~ x", {"y": pd.Series(Y), "x": pd.Series(X).sort_values()})


@pytest.mark.parametrize("ending", ["dta", "sav"])
def test_labels_and_declared_missing_values(ending, tmp_path, monkeypatch):
    path, arm = tmp_path / f"a.{ending}", np.arange(30) % 2 + 1.0
    frame = pd.DataFrame({"x": [*X.tolist(), 99.0 if ending == "sav" else "a"], "arm": [*arm, 1.0], "y": [*Y, 0.0]})
    declared = {"missing_ranges": {"x": [99.0]}} if ending == "sav" else {"missing_user_values": {"x": ["a"]}}
    getattr(pyreadstat, f"write_{ending}")(
        frame, path, variable_value_labels={"arm": {1: "placebo", 2: "drug"}}, **declared
    )
    fit, clean = rb.fit("y ~ x + arm", path), {"x": X, "y": Y, "arm": arm}
    assert list(fit.coef) == ["Intercept", "x", "arm[drug]"]
    same(fit.confint(), rb.fit("y ~ x + C(arm)", clean).confint())
    same(rb.fit("arm ~ x", path).confint(), rb.fit("arm ~ x", clean).confint())
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(rb.RegbandError, match=r"\[stata\]"):
        rb.fit("y ~ x", path)


def test_sas_transport(tmp_path):
    pyreadstat.write_xport(pd.DataFrame({"X": X, "Y": Y}), tmp_path / "a.xpt")
    same(rb.fit("y ~ x", tmp_path / "a.xpt").confint(), EXPECTED)


def test_times_without_a_zone_take_that_of_the_data():
    paris = pd.date_range("2025-03-29", periods=30, freq="3h", tz="Europe/Paris")
    for times in (pd.Series(paris), pl.Series(paris), list(paris.to_pydatetime())):
        assert reading({"t": times}).zone == "Europe/Paris"
    fit = rb.fit("y ~ t", {"t": pd.Series(paris), "y": Y})
    expected = fit.predict({"t": datetime(2025, 3, 31, 10, tzinfo=ZoneInfo("UTC"))})
    for moment in ("2025-03-31 12:00", "2025-03-31T10:00Z", "2025-03-31 06:00-04:00", datetime(2025, 3, 31, 12)):
        same(fit.predict({"t": moment}), expected)


@pytest.mark.parametrize(
    ("column", "stored"),
    [
        (np.arange(3), "integer"),
        (pd.Series([1, None], dtype="Int64"), "integer"),
        (pl.Series([1.0]), "float"),
        (["2020-01", "2020-02"], "date"),
        (["2020-01-01 10:00"], "datetime"),
        (pd.Series(pd.period_range("2020", periods=3, freq="Q")), "date"),
        (pd.Series(pd.date_range("2020", periods=3)), "datetime"),
        ([timedelta(1)], "duration"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_reading_tells_the_stored_type_in_plain_values(column, stored):
    assert json.loads(json.dumps(asdict(reading({"t": column}))))["stored"] == stored


def test_a_file_is_described_without_a_formula(tmp_path):
    (tmp_path / "a.csv").write_text(
        "Sales report\n\nday;town;price;n;none\n3.4.2025;Bath;1,5 €;1;\n4.4.2025;York;2 €;2;\n", "utf-8"
    )
    assert describe(rb.File(tmp_path / "a.csv")) == [
        (None, "day", "dates", "3.4.2025, 4.4.2025"),
        (None, "town", "categories", "Bath, York"),
        (None, "price", "amounts in €", "1,5 €, 2 €"),
        (None, "n", "whole numbers", "1, 2"),
        (None, "none", "empty", ""),
    ]
    book = workbook(tmp_path / "a.xlsx", One={"x": [1.5, 2.5]}, Two={"t": [datetime(2020, 1, 2)]})
    assert describe(rb.File(book)) == [("One", "x", "numbers", "1.5, 2.5"), ("Two", "t", "dates", "2020-01-02")]
    pl.DataFrame({"a": [[1]], "b": [True]}).write_parquet(tmp_path / "a.parquet")
    assert [each.type[:8] for each in describe(rb.File(tmp_path / "a.parquet"))] == ["unusable", "categori"]


def test_categories_of_a_glob_with_an_empty_file_and_without_pyarrow(tmp_path, monkeypatch):
    frame = pd.DataFrame({"y": Y, "size": pd.Categorical(["large", "small"] * 15, ["small", "large"])})
    frame[:0].to_parquet(tmp_path / "0.parquet")
    frame.to_parquet(tmp_path / "1.parquet")
    assert list(rb.fit("y ~ size", tmp_path / "*.parquet").coef) == ["Intercept", "size[large]"]
    monkeypatch.setattr(columnar, "find_spec", lambda name: None)
    fit = rb.fit("y ~ size", tmp_path / "*.parquet")
    assert list(fit.coef) == ["Intercept", "size[small]"] and "needs pyarrow" in fit.notes[0]
