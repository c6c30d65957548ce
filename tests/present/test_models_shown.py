"""Families, panels, groups and workbooks in the report and the plots."""

import datetime
import html
import re

import numpy as np
import openpyxl
import polars as pl
import pytest
from support import regband

import regband as rb
from regband.present import page as layout

RANDOM = np.random.default_rng(5)
X, Z = RANDOM.normal(size=(2, 400))
DATA = pl.DataFrame(
    {
        "x": X,
        "z": Z,
        "g": np.tile(list("abcd"), 100),
        "won": np.where(RANDOM.logistic(size=400) < X + Z / 2, "yes", "no"),
        "n": RANDOM.poisson(np.exp(1 + X / 2 + Z / 3)),
        "y": 100 + 9 * X + RANDOM.normal(size=400),
    }
)
BOUNDS = ("estimate", "conf_low", "conf_high")


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.setattr(layout, "image", lambda *_: b"")

    def read(fit, *new, **options):
        page = fit.report(tmp_path / "report.html", *new, **options).read_text("utf-8").partition("<body>")[2]
        assert not re.search(r"\bnan\b", page)
        return " ".join(html.unescape(re.sub("<[^>]*>", " ", page)).split())

    return read


def after(text, opening):
    found = re.search(re.escape(opening) + r" ([\d.]+)[^(]*\(95% interval ([\d.]+)%? to ([\d.]+)", text)
    assert found, text
    return pytest.approx(list(map(float, found.groups())), rel=0.02)


def test_a_binomial_report_leads_with_the_chance_and_gives_odds_ratios(read):
    fit = rb.fit("won ~ x", DATA, family="binomial")
    text = read(fit, {"x": 1})
    chance = 100 * fit.predict({"x": 1}).select(BOUNDS).to_numpy()[0]
    assert chance == after(text, "the chance of won = yes is estimated at")
    assert np.exp(fit.confint().select(BOUNDS).row(1)) == after(text, "the odds ratio is")
    assert "of the deviance" in text and "family='binomial'" in text


def test_a_family_is_drawn_in_ratios_and_on_the_scale_of_the_response():
    fit = rb.fit("n ~ x + z", DATA, family="poisson")
    slope = fit.confint()["estimate"][2]
    points = fit.plot("line", x="x", at={"z": 0}).axes[0].collections[-1].get_offsets()
    assert np.allclose(points[np.argsort(points[:, 0]), 1], (DATA["n"].to_numpy() * np.exp(-slope * Z))[np.argsort(X)])
    ax = fit.plot().axes[0]
    assert ax.get_title("left") == "Rate ratio for n" and len(ax.get_yticks()) == 2
    titles = [ax.get_title("left") for ax in fit.plot("diagnostics").axes]
    assert "Binned residuals: no pattern" in titles and not any("Normal" in title for title in titles)


def test_rows_of_0_and_1_are_drawn_as_shares():
    fit = rb.fit("won ~ g", DATA, family="binomial")
    shares = DATA.group_by("g").agg((pl.col("won") == "yes").mean()).sort("g")["won"].to_numpy()
    assert np.allclose(fit.plot("line").axes[0].collections[-1].get_offsets()[:, 1], shares)
    assert np.allclose(fit.plot("actual").axes[0].collections[-1].get_offsets()[:, 1], np.unique(shares))
    assert fit.plot("compare", back_transform=True).axes[0].get_xlabel().startswith("Odds ratio for won = yes")
    assert "percentage points" in fit.plot("compare").axes[0].get_xlabel()


def test_a_panel_leads_with_its_event_study(read):
    firm, year = np.divmod(np.arange(400), 5)
    data = DATA.with_columns(firm=firm, year=2019 + year, treated=firm % 2, y=X + 3 * (firm % 2) * (year > 2) + Z)
    text = read(rb.fit("y ~ x + treated:C(year) | firm + year", data, cluster=["firm", "g"]))
    assert text.startswith("Event study of y") and re.search(r"At year 2023 against year 2019, y is [23]\.\d+ hi", text)
    assert "firm (80 levels)" in text and "Of what the absorbed effects leave" in text
    assert "cluster=['firm', 'g']" in text


def test_groups_are_reported_as_they_are_fitted_alone(read):
    fits = rb.fit_by("y ~ x", DATA, by="g")
    text = read(fits, {"g": "b", "x": 1})
    alone = fits["b"].predict({"x": 1}).select("estimate", "pred_low", "pred_high").row(0)
    assert alone == after(text, "For g b, y is estimated at")
    assert "clearly upward in 4 of the 4 groups" in text and "rb.fit_by('y ~ x', data, by=['g']" in text
    drawn = fits.plot().axes[0].collections[-1].get_offsets()[:, 0]
    assert np.allclose(drawn, [fit.confint()["estimate"][1] for fit in fits.values()])


def test_many_groups_stay_short_and_a_failed_one_is_named(read):
    data = DATA.with_columns(store=np.r_[99, np.arange(399) % 50])
    text = read(rb.fit_by("y ~ x", data, by="store"))
    assert "the 10 highest and the 10 lowest" in text and "cannot be fitted: " in text


def test_groups_lead_with_the_totals_of_their_forecasts(read):
    fits = rb.fit_by("y ~ 1", DATA[:80].with_columns(t=np.arange(80) // 2, g=np.tile([1, 2], 40)), by="g", time="t")
    total = fits.forecast(3, total=True).select("estimate", "pred_low", "pred_high").row(0)
    assert total == after(read(fits, steps=3), "For g 1, the total of y is forecast at")


def test_the_commands_take_groups(tmp_path):
    DATA.write_csv(data := tmp_path / "data.csv")
    regband("report", data, "y ~ x", "--by", "g", "--at", "x=0,1", "-o", tmp_path / "r.html")
    assert "Estimated y, by g" in (tmp_path / "r.html").read_text("utf-8")
    regband("plot", data, "y ~ x", "--by", "g", "-o", tmp_path / "p.png")
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("code", "shown"),
    [
        ("$#,##0", r"\$\d+"),
        ("0%", r"[\d,]+%"),
        ("#,##0 [$€-407]", r"€\d+"),
        ('0"%"', r"[\d.]+ "),
        (r"#,##0\ _€", r"[\d.]+ "),
        ("[$-409]0", r"[\d.]+ "),
    ],
)
def test_a_workbook_gives_its_number_format(read, tmp_path, code, shown):
    book = openpyxl.Workbook()
    for row in [("y",), *DATA[:30].select("y").rows()]:
        book.active.append(row)
        book.active.cell(book.active.max_row, 1).number_format = code
    book.save(tmp_path / "data.xlsx")
    fit = rb.fit("y ~ 1", tmp_path / "data.xlsx")
    assert re.search(f"The mean of y is {shown}", read(fit))


def test_a_report_outlives_its_workbook(read, tmp_path):
    book = openpyxl.Workbook()
    for row in [("y",), *DATA[:30].select("y").rows()]:
        book.active.append(row)
    book.save(path := tmp_path / "data.xlsx")
    fit = rb.fit("y ~ 1", path)
    path.unlink()
    assert "The mean of y is" in read(fit)


def test_a_response_of_dates_is_told_in_dates_and_days(read):
    days = [datetime.date(2025, 3, 1) + datetime.timedelta(round(20 * x + 5 * z)) for x, z in zip(X, Z)]
    text = read(rb.fit("done ~ x", {"done": days, "x": X}), {"x": 1})
    assert re.search(r"done is estimated at 2025-03-2\d \(95% interval 2025-03-\d\d to 2025-0", text)
    assert re.search(r"done is (19|20)\.\d+ days later", text)
