"""One table, saved as people save it, gives the clean result or a message that names the cause."""

import csv
import gzip
import io
import json
import multiprocessing
import os
import random
import sys
from datetime import date, timedelta
from unittest.mock import patch

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from support import made_up, same

import regband as rb
from regband.data import chunks, source
from regband.data.batch import Use
from regband.engine.scan import Engine

FORMULA = "price ~ area + town + sold"


def table(rows=40):
    data = made_up(rows)
    return pl.DataFrame(
        {
            "sold": [date(2025, 1, 3) + timedelta(9 * (i % 300)) for i in range(rows)],
            "town": np.array(["Besançon", "Málaga", "North"])[np.arange(rows) % 3],
            "area": (100 + 20 * data["x"]).round(1),
            "price": (300 * data["y"]).round(2),
            "comment": "paid late",
        }
    )


CLEAN = table()
EXPECTED = rb.fit(FORMULA, CLEAN).confint()


def text(separator=",", day="%Y-%m-%d", number=str, frame=CLEAN):
    lines = [
        [sold.strftime(day), town, number(area), number(price), comment]
        for sold, town, area, price, comment in frame.rows()
    ]
    return "".join(separator.join(line) + "\n" for line in [frame.columns, *lines])


def german(value):
    return f"{value:,}".translate(str.maketrans(",.", ".,"))


def below_header(line):
    return text().replace("\n", f"\n{line}\n", 1)


SUMS = f"{CLEAN['area'].sum():.1f},{CLEAN['price'].sum():.2f}"
SAME = {
    "crlf": text().replace("\n", "\r\n"),
    "cr": text().replace("\n", "\r"),
    "tabs": text("\t"),
    "bars": text("|"),
    "spaced": text(", "),
    "aligned": text("   ").replace("paid late", "paid"),
    "bom": text().encode("utf-8-sig"),
    "utf-16": text("\t").encode("utf-16"),
    "cp1252": text(";", "%d.%m.%Y", german).encode("cp1252"),
    "gzip": gzip.compress(text().encode()),
    "sep line": "sep=;\n" + text(";"),
    "title": "The price by area, town and when sold\n,,,,\n" + text(),
    "comments": "# Exported: today\n# By: me\n" + text(),
    "blank rows": below_header("  \n,,,,") + "\n\n",
    "header case": text().replace("area,price", " AREA ,Price"),
    "thousands commas": text(number=lambda value: f'"{value:,}"'),
    "exponents": text(number="{:E}".format),
    "thousands spaces": text(";", number=lambda value: german(value).replace(".", "\u202f")),
    "fence": f"```csv\n{text()}```\n",
    "day first": text(day="%d/%m/%y"),
    "month first": text(day="%m/%d/%Y"),
    "month name": text(day='"%B %d, %Y"'),
    "midnight": text(day="%Y-%m-%dT00:00:00Z"),
    "inch mark": text().replace("paid late", '5" pipe', 1),
    "line break": text().replace("paid late", '"paid\nlate"', 1),
    "wrapped heading": text().replace("comment", '"any\ncomment"'),
    "trailing separator": text().replace("\n", ",\n"),
    "decomposed accent": text().replace("á", "a\u0301", 3),
    "units row": below_header(",,m2,EUR,"),
    "total": f"{text()}Total,,{SUMS},\n",
    "total in an unused column": f"{text()}2025-01-01,North,{SUMS},Sum\n",
    "total on top": below_header(f"Total,,{SUMS},"),
    "total and source": f"{text()}Total sales,,{SUMS},\n\n,,,,Source: the ledger\n",
    "escaped quotes": text().replace("paid late", '"5\\" pipe, bent"'),
    "long cell": text().replace("paid late", "a" * 140_000, 1),
    "quoted word": text().replace("paid late", '"Big" Bob'),
    "comment with a quote": below_header('# 1,2,"3'),
    "currency": text(number=lambda value: f'"${value:,}"'),
    "currency behind": text(";", number=lambda value: f"{german(value)} €"),
    "savetxt": "# " + text(" ").replace("paid late", "paid"),
    "write.table": "".join(
        f'"{i}" ' * bool(i) + line.replace("paid late", '"paid late"') + "\n"
        for i, line in enumerate(text(" ").splitlines())
    ),
    "total among the rows": text(frame=CLEAN[:9]) + f",Total,{SUMS},\n" + text(frame=CLEAN[9:]).split("\n", 1)[1],
    "mean": f"{text()}Average,,{CLEAN['area'].mean():.2f},,\n",
    **{
        f"missing {word}": f"{text()}2025-01-01,North,{word},2000,\n"
        for word in ("NA", "n/a", "-", "NULL", "#DIV/0!", "nan")
    },
}


def saved(tmp_path, content, name="table.csv"):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize("name", SAME)
def test_the_same_result(name, tmp_path):
    fit = rb.fit(FORMULA, saved(tmp_path, SAME[name]))
    same(fit.confint(), EXPECTED)
    assert list(fit.coef) == EXPECTED["term"].to_list()


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("name", SAME)
def test_the_same_result_and_notes_at_any_chunk_size(name, streamed, tmp_path):
    path, size = saved(tmp_path, SAME[name]), random.Random(f"{name}{streamed}").randint(1, 1_000)
    whole = rb.fit(FORMULA, path)
    with patch.object(chunks, "CHUNK", size), patch.object(source, "KEPT_VALUES", 0 if streamed else 10**6):
        fit = rb.fit(FORMULA, path)
        same(fit.confint(), EXPECTED, rtol=1e-8)
    assert (fit.nobs, fit.notes) == (40, whole.notes)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(
    st.lists(st.text('ab" ,;\n#é', max_size=6).map(lambda cell: cell + "b" * ("\n" in cell)), min_size=12, max_size=12),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["\n", "\r\n"]),
    st.integers(1, 300),
)
def test_what_the_csv_module_writes_is_read_back(tmp_path_factory, cells, separator, quoting, end, size):
    content = io.StringIO()
    rows = [["area", "id", "price"], *zip(CLEAN["area"], cells, CLEAN["price"])]
    csv.writer(content, delimiter=separator, quoting=quoting, lineterminator=end).writerows(rows)
    with patch.object(chunks, "CHUNK", size):
        opened = source.open_data(saved(tmp_path_factory.getbasetemp(), content.getvalue()), ["area", "price"])
        parts = opened.source([Use("price", "number"), Use("id", "text")], Engine().fold, {}).parts
    assert [cell or "" for part in parts for cell in part.labels["id", "text"].text()] == cells
    assert [value for part in parts for value in part.values["price", "number"]] == CLEAN["price"][:12].to_list()


def test_each_guess_is_noted(tmp_path):
    notes = " ".join(rb.fit(FORMULA, saved(tmp_path, b"A title\n" + SAME["cp1252"])).notes)
    assert all(words in notes for words in ("read as cp125", "row 2", "semicolons", "decimal comma", "day-first"))
    assert "row 42" in " ".join(rb.fit(FORMULA, saved(tmp_path, SAME["total"])).notes)


@pytest.mark.parametrize(
    ("content", "message", "options"),
    [
        (text(number=lambda value: f'"{1000 + round(value):,}"'), r"'\d,\d+' \(row 2 .*--decimal", {"decimal": "."}),
        (text(";", number=lambda value: german(1000 + round(value))), "--decimal", {"decimal": ","}),
        (text(day="0%u/%m/%Y"), r"'05/01/2025' \(row 2 .*--dates", {"dates": "day-first"}),
        (text() + "2025-01-01,North,?,2000,\n", r"row 42 of table.csv has '\?'", {"missing": "?"}),
        (text() + f"2025-01-01,North,{SUMS},\n", "--footer 1", {"footer": 1}),
        (text() + "2025-01-01,Total,1,2,\n", "labelled 'Total'", {"footer": 0}),
        (text(":"), "no column", {"separator": ":"}),
        (text(number="${}".format).replace("$", "€", 1), r"numbers in €, but row 3 .* has '\$", None),
        (text().replace("\n2025", "\nsold,town,area,price,comment\n2025", 2), "header is repeated in row", None),
        (text().split("\n", 1)[1].replace("2025-", "").replace("01-03", "7"), "no header", None),
        (text(number="{} kg".format), "Remove the unit", None),
        (text() + "2025-01-01,North,1,234.5,2000,\n".replace(",\n", ",late\n"), "cells in row 42", {"footer": 1}),
        (below_header('2025-01-01,"North,1,2,'), "never closed", None),
        (text().replace("Málaga", '"').replace("North", '"'), "line 3 .* swallows", None),
        (text() + f"2025-01-01,North,{SUMS},\nSource,,,,\n", "--footer", {"footer": 2}),
        (text(" ").replace("paid late", "paid") + "2025-01-01  1 2 x\n", "cells in row 42", {"footer": 1}),
        (text() + "2025-01-01,North,size,cost,\n", "second header(?!.*--missing)", {"footer": 1}),
        (text() + "2025-01-01,North,100,3000,Average\n", "labelled 'Average'", {"footer": 0}),
        (text(day="Jul-%d"), "month or a day", None),
        (text(day="%d.%m.68").replace(".68", ".69", 1), "2068", None),
        (text() + "soon,North,1,2,\n", "'soon'", None),
        (text().replace("comment", "area"), "2 columns .* named 'area'", None),
        (text().replace("area", "aera"), "Did you mean 'aera'", None),
        ("", "is empty", None),
        (text().split()[0], "no rows", None),
        (gzip.compress(text().encode())[:200], "Cannot read", None),
        (b"PAR1" + bytes(50), "Cannot read table.csv", None),
        (b"PK\x03\x04" + bytes(50), "as a workbook", None),
    ],
    ids=lambda value: value[:25] if isinstance(value, str) and "\n" not in value else "",
)
@pytest.mark.parametrize("size", [200, chunks.CHUNK])
def test_a_refusal_names_the_cause_and_an_option_settles_it(content, message, options, size, tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK", size)
    path = saved(tmp_path, content)
    with pytest.raises(rb.RegbandError, match=message):
        rb.fit(FORMULA, path)
    if options:
        assert rb.fit(FORMULA, rb.File(path, **options)).nobs in (40, 41)


def test_levels_called_total_or_average_are_data(tmp_path):
    assert rb.fit(FORMULA, saved(tmp_path, text().replace("Besançon", "Total").replace("North", "Average"))).nobs == 40


def test_subtotals_are_left_out(tmp_path):
    halves = [
        text(frame=half).split("\n", 1)[1] + f",Subtotal,{half['area'].sum()},{half['price'].sum()},\n"
        for half in CLEAN.iter_slices(20)
    ]
    same(
        rb.fit(
            FORMULA, saved(tmp_path, text().split()[0] + "\n" + "".join(halves) + f",Grand total,{SUMS},\n")
        ).confint(),
        EXPECTED,
    )


def test_new_rows_are_read_as_the_data_was(tmp_path):
    fit = rb.fit(FORMULA, saved(tmp_path, text(";", "%d/%m/%Y", german)))
    new = saved(tmp_path, "id;SOLD;town;area\nr1;03/04/2025;North;1.234\nr2;;;\n", "new.csv")
    same(
        fit.predict(new), fit.predict({"sold": [date(2025, 4, 3), None], "town": ["North", None], "area": [1234, None]})
    )
    assert (
        rb.fit("price ~ area", CLEAN).predict(saved(tmp_path, "area\n1\n\n3\n\n", "one.csv"))["note"][1]
        == "area is missing."
    )


def test_other_formats(tmp_path):
    CLEAN.write_parquet(tmp_path / "a [1].PARQUET")
    CLEAN.write_ipc(tmp_path / "a.arrow")
    CLEAN.write_ipc_stream(tmp_path / "a.arrows")
    CLEAN.write_excel(tmp_path / "a.xlsx", position="B3")
    records = [*CLEAN.to_dicts(), {"area": float("nan"), "price": 1}]
    saved(tmp_path, gzip.compress("\r\n".join(json.dumps(row, default=str) for row in records).encode()), "a.jsonl.gz")
    for path in tmp_path.iterdir():
        same(rb.fit(FORMULA, path).confint(), EXPECTED)
    with pytest.raises(rb.RegbandError, match=r"Line 1 of b\.json is not one JSON object"):
        rb.fit(FORMULA, saved(tmp_path, CLEAN.write_json(), "b.json"))


def test_workbooks(tmp_path):
    path, data = tmp_path / "book.xlsx", made_up(1_500)
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet("Notes").write(0, 0, "Nothing here")
        for name in ("Tiny", "Late"):
            sheet = book.add_worksheet(name)
            sheet.write_column(1, 0, ["y", *data["y"]])
            sheet.write_column(1, 1, [name, *(data["x"] * 1e-12)])
        sheet.write(1_400, 0, "oops")
    same(rb.fit("y ~ Tiny", path).confint(), rb.fit("y ~ x", data | {"x": data["x"] * 1e-12}).confint())
    for formula, sheet, message in (
        ("y ~ Late", None, "row 1401 .*'oops'"),
        ("y ~ 1", None, "--sheet"),
        ("y ~ 1", "Tiy", "'Tiny'"),
    ):
        with pytest.raises(rb.RegbandError, match=message):
            rb.fit(formula, rb.File(path, sheet=sheet))


@pytest.mark.parametrize("kept", [0, source.KEPT_VALUES])
def test_a_type_is_never_decided_from_the_first_rows(kept, tmp_path, monkeypatch):
    monkeypatch.setattr(source, "KEPT_VALUES", kept)
    monkeypatch.setattr(chunks, "CHUNK", 20_000)
    frame = table(3_000).with_columns(
        area=pl.when(pl.int_range(3_000) < 2_000).then(pl.col("area").round()).otherwise("area")
    )
    lines = text(number="{:g}".format, frame=frame).replace("paid late", '"paid,\nlate"').split('"\n')
    expected = rb.fit(FORMULA, frame.with_columns(pl.col("price").round_sig_figs(6))).confint()
    same(rb.fit(FORMULA, saved(tmp_path, '"\n'.join(lines))).confint(), expected, rtol=1e-4)
    for cell, message in (("oops", "row 2502 .*'oops'"), ('"1,5"', "row 2502|decimal")):
        lines[2_500] = f'2025-01-01,North,{cell},2000,"'
        with pytest.raises(rb.RegbandError, match=message):
            rb.fit(FORMULA, saved(tmp_path, '"\n'.join(lines)))


def test_a_streamed_file_that_changes_or_goes_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "KEPT_VALUES", 0)
    path = saved(tmp_path, text())
    fit = rb.fit(FORMULA, path)
    os.utime(path, (0, 0))
    with pytest.raises(rb.RegbandError, match=r"table\.csv has changed"):
        fit.check()
    path.unlink()
    with pytest.raises(rb.RegbandError, match=r"Cannot read .*table\.csv"):
        fit.predict()
    assert "Checks: not run" in str(fit)


def test_a_glob_matches_columns_by_name(tmp_path):
    saved(tmp_path, text(frame=CLEAN[:25]), "1.csv")
    CLEAN[25:].select(reversed(CLEAN.columns)).write_csv(tmp_path / "2.csv")
    same(rb.fit(FORMULA, tmp_path / "*.csv").confint(), EXPECTED)
    CLEAN.drop("area").write_csv(tmp_path / "3.csv")
    for path, message in (
        ("*.csv", r"no column 'area' in 3\.csv"),
        ("11.csv", r"Did you mean '1\.csv'"),
        (".", "is a folder"),
    ):
        with pytest.raises(rb.RegbandError, match=message):
            rb.fit(FORMULA, tmp_path / path)


def test_rows_that_only_resemble_totals_are_data(tmp_path):
    films = "title,year,y\nAlien,1990,3\nTotal Recall,1990,5\nHeat,1995,4\nUp,2009,1\n"
    assert rb.fit("y ~ year", saved(tmp_path, films)).nobs == 4
    assert rb.fit("y ~ 1", saved(tmp_path, "y\n1\n-2\n2\n1\n-1\n1\n2\n")).nobs == 7


def test_the_options_of_the_data_carry_over_to_new_rows(tmp_path):
    fit = rb.fit(FORMULA, rb.File(saved(tmp_path, text(":")), separator=":"))
    same(fit.predict(saved(tmp_path, text(":"), "new.csv")), fit.predict(CLEAN))


@pytest.mark.parametrize("line", ["   ", ",,-,$,"])
def test_a_line_that_is_not_data_gets_no_prediction(line, tmp_path):
    fit = rb.fit(FORMULA, CLEAN)
    same(fit.predict(saved(tmp_path, below_header(line))), fit.predict(CLEAN))


def test_every_line_is_accounted_for(tmp_path):
    content = below_header(",,m2,EUR,\n\n# checked\n,,,,") + f"Total,,{SUMS},\nSource: a, b, c, d, e, f, g\n"
    fit = rb.fit(FORMULA, rb.File(saved(tmp_path, content), footer=1))
    assert fit.nobs == 40
    assert [note for note in fit.notes if note.startswith("Left out")] == [
        "Left out 1 row of table.csv as comments: row 4.",
        "Left out 2 rows of table.csv as blank: row 3 and 5.",
        "Left out 1 row of table.csv as units: row 2.",
        "Left out 1 row of table.csv as the footer: row 47.",
        "Left out 1 row of table.csv as totals of other rows: row 46.",
    ]


def test_a_level_that_adds_up_the_others_is_not_deleted(tmp_path):
    rows = [
        f"{year},{sex},{y}" for year in range(5) for sex, y in (("f", 9 + year**2), ("m", 7), ("Total", 16 + year**2))
    ]
    path = saved(tmp_path, "\n".join(["year,sex,y", *rows]))
    with pytest.raises(rb.RegbandError, match="labelled 'Total'"):
        rb.fit("y ~ year + sex", path)
    assert rb.fit("y ~ year + sex", rb.File(path, footer=0)).nobs == 15


def test_new_rows_are_never_totals(tmp_path):
    assert len(rb.fit("price ~ area", CLEAN).predict(saved(tmp_path, "id,area\na,1\nb,1\nc,1\nTotal,3\n"))) == 4


def test_each_file_of_a_glob_has_its_own_spelling(tmp_path, monkeypatch):
    for folder, content in enumerate(
        ["", text().split()[0], text(frame=CLEAN[:20]), text(";", "%m/%d/%Y", german, CLEAN[20:])]
    ):
        (tmp_path / str(folder)).mkdir()
        saved(tmp_path / str(folder), content)
    for kept in (10**6, 0):
        monkeypatch.setattr(source, "KEPT_VALUES", kept)
        fit = rb.fit(FORMULA, tmp_path / "*" / "table.csv")
        same(fit.confint(), EXPECTED)
    assert "There are no rows in table.csv (file 1 of 4) and table.csv (file 2 of 4)." in fit.notes
    assert tmp_path.name not in " ".join(fit.notes)


@pytest.mark.parametrize(
    ("encoding", "towns"),
    [("cp1250", "Gdańsk Kraków Łódź"), ("cp1251", "Казань Москва Новосибирск"), ("gbk", "上海 北京 广州")],
)
def test_code_pages(encoding, towns, tmp_path):
    towns = towns.split()
    content = text(frame=CLEAN.with_columns(town=np.resize(towns, 40))).encode(encoding)
    assert list(rb.fit("price ~ 0 + town", saved(tmp_path, content)).coef) == [f"town[{town}]" for town in towns]


def test_units_of_new_rows(tmp_path):
    fit = rb.fit("y ~ pay + rate", saved(tmp_path, "y,pay,rate\n1,$5,2%\n2,($3),4%\n4,$7,0\n3,$1,9.5%\n7,-$2,1%\n"))
    clean = rb.fit(
        "y ~ pay + rate", {"y": [1, 2, 4, 3, 7], "pay": [5, -3, 7, 1, -2], "rate": [0.02, 0.04, 0, 0.095, 0.01]}
    )
    for pay in ("$4", 4):
        same(fit.predict({"pay": pay, "rate": "5%"}), clean.predict({"pay": 4, "rate": 0.05}))
    for model, pay, rate, message in (
        (fit, "€4", "5%", "in €"),
        (fit, 4, 0.5, "as in '5%'"),
        (clean, 4, "5%", "without"),
    ):
        with pytest.raises(rb.RegbandError, match=message):
            model.predict({"pay": pay, "rate": rate})


def test_codes_and_levels_that_spell_missing(tmp_path):
    path = saved(tmp_path, text().replace("North", "NA") + "2025-01-01,NA,9999.0,1,\n")
    assert rb.fit(FORMULA, rb.File(path, missing="9999")).nobs == 27
    assert rb.fit(FORMULA, rb.File(path, missing=[])).nobs == 41


def test_text_comes_back_as_typed(tmp_path):
    ids = ["1.0", "true", "NA", "007", " a", "1"]
    path = saved(tmp_path, "id,x\n" + "".join(f"{cell},1\n" for cell in ids))
    for data in (path, {"id": ids}):
        (batch,) = source.open_data(data, ["id"]).source([Use("id", "text")], Engine().fold, {}).parts
        assert batch.labels["id", "text"].text().to_list() == ids


@pytest.mark.parametrize("name", ["~$book.xlsx", "a" * 5_000, "loop"], ids=len)
def test_odd_names_are_refused(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(rb.RegbandError, match="no file"):
        rb.fit(FORMULA, name)


@pytest.mark.skipif(sys.platform != "linux", reason="pools fork only there")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_pool_is_refused_and_does_not_hang():
    rb.fit("cost ~ area", rb.example())
    with multiprocessing.get_context("fork").Pool(1) as pool, pytest.raises(rb.RegbandError, match="spawn"):
        pool.apply_async(rb.fit, ("cost ~ area", rb.example())).get(60)


@pytest.mark.parametrize("size", [64, 1_000, chunks.CHUNK])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_an_unclosed_quotation_mark_is_named_by_its_line_in_any_chunk(size, ending, tmp_path, monkeypatch):
    lines = ["x,y,note", *(f'{i},{i % 7},"a, b"' for i in range(20_000))]
    lines[15_000] = '1,2,"open'
    (path := tmp_path / "open.csv").write_bytes(ending.join(lines).encode())
    monkeypatch.setattr(chunks, "CHUNK", size * 100)
    with pytest.raises(rb.RegbandError, match="line 15001 of"):
        rb.fit("y ~ x", path)
