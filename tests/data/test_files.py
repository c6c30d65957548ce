"""One table, saved as people save it, gives the clean result or a message that names the cause."""

import gzip
import json
import os
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from support import made_up, same

import regband as rb
from regband.data import chunks, source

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


def test_each_guess_is_noted(tmp_path):
    notes = " ".join(rb.fit(FORMULA, saved(tmp_path, b"A title\n" + SAME["cp1252"])).notes)
    assert all(words in notes for words in ("cp1252", "row 2", "semicolons", "decimal comma", "day-first"))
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
        (text(number="${}".format), "Remove the unit", None),
        (text(number="{} kg".format), "Remove the unit", None),
        (text() + "2025-01-01,North,1,234.5,2000,\n".replace(",\n", ",late\n"), "6 cells in row 42", None),
        (below_header('2025-01-01,"North,1,2,'), "never closed", None),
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
def test_a_refusal_names_the_cause_and_an_option_settles_it(content, message, options, tmp_path):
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
    monkeypatch.setattr(chunks, "TAIL", 1_000)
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
