"""The report is read as its reader would, and its numbers are held against the calls or plain arithmetic."""

import html
import json
import os
import re
import shlex
import shutil
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from support import made_up, regband

import regband as rb
from regband.present import page as layout
from regband.present.grids import Grid
from regband.reporting import report

DATA = made_up()
NUMBER = r"\$?(\d[\d,]*\.?\d*)"
WITH_INTERVAL = rf"{NUMBER}[^(]*\(95% interval {NUMBER}%? to {NUMBER}"
PREDICTED = ("estimate", "pred_low", "pred_high")
CONFIDENT = ("estimate", "conf_low", "conf_high")


def words(markup):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", markup)).split())


@pytest.fixture
def read(tmp_path, monkeypatch):
    """The text before the appendix. Pictures are most of the time, so they are left undrawn."""
    monkeypatch.setattr(layout, "image", lambda *_: b"")

    def read(fit, *new, **options):
        page = fit.report(tmp_path / "report.html", *new, **options).read_text("utf-8")
        assert not re.search(r'(src|href)="(?!data:)|<script|\bnan\b', page)
        return words(page[page.index("<body>") : page.index("<details>")])

    return read


def says(text, opening, expected):
    """The three numbers that follow are the expected ones, rounded by no more than a twentieth of the interval."""
    found = re.search(f"{re.escape(opening)} {WITH_INTERVAL}", text)
    assert found, text
    numbers = [float(each.replace(",", "").rstrip(".")) for each in found.groups()]
    np.testing.assert_allclose(numbers, np.ravel(expected), rtol=0, atol=np.ptp(expected) / 20)


def test_named_rows_are_priced_in_the_data_s_own_units(read, tmp_path):
    homes = pl.read_csv(rb.example("homes"))
    written = {"price": [f"${each:,.2f}" for each in homes["price"]], "share": [f"{each}%" for each in homes["age"]]}
    pl.DataFrame({"area": homes["area"], **written}).write_csv(tmp_path / "homes.csv")
    fit = rb.fit("log(price) ~ log(area) + share", tmp_path / "homes.csv")
    new = {"name": ["Elm Street", "Mill Lane"], "area": [80, 150], "share": ["10%", "40%"]}
    text, table = read(fit, new, keep="name"), fit.predict(new, back_transform=True)
    assert text.startswith("Estimated price From 400 rows of homes.csv. Estimates Elm Street: price is estimated at $")
    says(text, "Mill Lane: price is estimated at", table[PREDICTED].row(1))
    slopes = fit.confint()[CONFIDENT].to_numpy()
    says(text, "For every 10% more in area, price is", 100 * (1.1 ** slopes[1] - 1))
    says(text, "For every 10 percentage points more in share, price is", 100 * (1 - np.exp(slopes[2, [0, 2, 1]] / 10)))
    assert not re.search("p-value|R-squared|jackknife|std. error|[Bb]acktest", text)
    assert "log(price) is estimated at 12." in read(fit, new, back_transform=False)


def test_the_total_is_of_all_rows_and_not_only_of_those_shown(read):
    fit = rb.fit("cost ~ area + type", rb.example())
    text = read(fit, rb.example(), total=True)
    says(text, "Over the 80 new rows, the total of cost is estimated at", fit.total(rb.example())[PREDICTED].row(0))
    assert "first 60 of 80 rows" in text


def test_a_forecast_leads_with_its_total_and_speaks_of_months_and_years(read):
    fit = rb.fit("sales ~ month + season(month)", rb.example("sales"), time="month")
    text = read(fit, steps=12)
    opening = "From Jan 2026 to Dec 2026, the total of sales is estimated at"
    says(text, opening, fit.forecast(12, total=True)[PREDICTED].row(0))
    says(text, "For Dec 2026, sales is forecast at", fit.forecast(12)[PREDICTED].row(-1))
    says(text, "For every year that passes, sales is", 365.25 * fit.confint()[CONFIDENT].to_numpy()[1])
    assert "total" not in read(fit, steps=12, total=False)


def test_a_comparison_leads_with_months_in_calendar_order(read):
    month = np.arange(80) % 4
    data = DATA | {"m": np.array(["Jan", "Feb", "Mar", "Apr"])[month], "y": DATA["y"] + 10 * month}
    fit = rb.fit("y ~ m + x", data)
    text = read(fit, compare="m", to="Jan")
    says(text, "Where m is Apr rather than Jan, y is", fit.compare("m", to="Jan")[CONFIDENT].row(0))
    assert re.search(r"Adjusted mean 95% interval Jan [^A-Z]+ Feb [^A-Z]+ Mar [^A-Z]+ Apr", text)
    assert re.search(
        r"where m is Apr, these are the differences in y\. .* Jan −[23]\d[^A-Z]+ Feb [^A-Z]+ Mar −", read(fit)
    )


def test_terms_under_an_interaction_or_a_curve_get_their_average_effect(read):
    x = 3_000 + 1_000 * DATA["x"]
    fit = rb.fit("y ~ x * g + poly(w, 2) + sqrt(t)", DATA | {"x": x, "y": DATA["y"] + DATA["w"] ** 2 + DATA["t"]})
    text, effects = read(fit), fit.effects("x", "w")[CONFIDENT].to_numpy()
    says(text, "For every 1,000 more in x, on average, y is", 1000 * effects[0])
    says(text, "For every 1 more in w, on average, y is", effects[1])
    assert re.search(r"vary with g\. g Difference 95% interval a \+[12]", text) and "vary with w itself" in text
    root = fit.confint().filter(pl.col("term") == "sqrt(t)")[CONFIDENT].to_numpy()
    says(text, "Where t is 59 rather than 20, y is", (59**0.5 - 20**0.5) * root)


def test_a_difference_in_differences_is_told_and_an_open_direction_keeps_its_interval(read):
    a, b = np.arange(80) % 2, np.arange(80) // 40
    fit = rb.fit("y ~ a * b + w", DATA | {"a": a, "b": b, "y": DATA["y"] + 9 * a * b})
    text = read(fit)
    says(text, "Where both a is 1 and b is 1, beyond what each gives alone, y is", fit.confint()[CONFIDENT].row(-1))
    assert re.search(r"in w, y is [\d.]+ \w+, but the direction is open \(95% interval [\d.]+ lower to [\d.]+ hi", text)


def test_a_family_s_coefficients_multiply_and_its_averages_do_not(read):
    fit = rb.fit("won ~ x + w * g", DATA | {"won": 1 * (DATA["y"] + 2 * DATA["w"] > 13)}, family="binomial")
    text = read(fit)
    says(text, "the odds ratio is", fit.confint(back_transform=True)[CONFIDENT].to_numpy()[1])
    says(text, "For every 1 more in w, on average, the chance of won is", 100 * fit.effects("w")[CONFIDENT].to_numpy())


def test_terms_that_matter_only_together_are_said_to(read):
    fit = rb.fit("y ~ x + twin", DATA | {"twin": DATA["x"] + DATA["w"] / 100})
    assert "x and twin matter together but not separately" in read(fit)


def test_each_part_has_the_verdict_on_its_own_intervals(read):
    fit = rb.fit("y ~ x", made_up(400) | {"y": made_up(400)["x"] ** 2 + made_up(400)["w"]})
    answer, findings = read(fit, {"x": 0}).split(" Findings ")
    assert fit.check().about("predictions", "line") in answer and fit.check().about("coefficients") in findings
    assert "unreliable because of curvature" in answer and "unreliable because of curvature" in read(fit)


@pytest.mark.parametrize(
    ("formula", "rows", "options", "said"),
    [
        ("y ~ 1", 80, {}, "The mean of y is 9.4"),
        ("y ~ x", 4, {}, "too few rows"),
        ("x ~ I(2 * x)", 80, {}, "x is 1.000 higher"),
        ("log(z) ~ x * g + t", 80, {"time": "t", "weights": "w"}, "need a positive weight"),
        ("y ~ x + C(firm)", 80, {"cluster": "firm"}, "Against rows where firm is 0"),
        ("y ~ 0 + g + x:I(x > 0)", 80, {}, "Where g is b rather than a"),
        ("y ~ x:C(g) | firm + g", 80, {}, "levels) and g (3 levels) are allowed for"),
        ("y ~ x + C(t)", 160, {}, "levels of t are allowed for"),
    ],
)
def test_a_report_can_be_made_of_any_fit(formula, rows, options, said, read):
    data = made_up(rows)
    data["t"] %= 40 if "C(t)" in formula else rows
    assert said in read(rb.fit(formula, data, **options), {"x": 0, "g": "a", "t": 90, "firm": 1})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keep": "g"}, "names the new rows"),
        ({"total": True}, "needs rows to sum"),
        ({"to": "a"}, "belong to a comparison"),
        ({"compare": "x"}, r"C\(x\)"),
        ({"steps": 3}, "needs a series"),
        ({"level": [0.8, 0.9]}, "one level"),
        ({"new": {"x": [], "g": []}}, "no new rows"),
    ],
)
def test_a_question_that_cannot_be_answered_is_refused(options, message, tmp_path):
    with pytest.raises(rb.RegbandError, match=message):
        rb.fit("y ~ x + g", DATA).report(tmp_path / "report.html", **options)
    assert not list(tmp_path.iterdir())


def test_how_to_reproduce_makes_the_same_page_again(read, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data, target = shutil.copy(rb.example(), tmp_path), tmp_path / "report.html"

    def recipe():
        return html.unescape(re.search("<pre>(.*)</pre>", target.read_text("utf-8"), re.DOTALL)[1])

    read(rb.fit("log(cost) ~ area + type", data), data, keep="started", total=True, compare="type", level=0.9)
    first, code = target.read_bytes(), recipe()
    target.unlink()
    exec(code)
    assert target.read_bytes() == first
    assert regband("report", data, "cost ~ type", "--compare", "type", f"--output={target}").returncode == 0
    expected = ["regband", "report", "projects.csv", "cost ~ type", "--compare", "type", "--output=report.html"]
    assert shlex.split(recipe()) == expected


def test_a_failed_write_leaves_the_old_report_and_inputs_are_safe(tmp_path, monkeypatch):
    data, target = shutil.copy(rb.example(), tmp_path), tmp_path / "report.html"
    fit = rb.fit("cost ~ area", data)
    with pytest.raises(rb.RegbandError, match="is an input"):
        fit.report(data)
    target.write_text("old")

    class Unwritable(str):
        def encode(self):
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(report, "page", lambda *_: Unwritable())
    with pytest.raises(rb.RegbandError, match="No space"):
        fit.report(target)
    assert target.read_text() == "old" and len(list(tmp_path.iterdir())) == 2


def test_a_page_can_be_laid_out_from_a_table_and_sentences_alone():
    lead = layout.Section("Groups", ["a < b\x1b"], table=Grid(["group"], [False], [["<i>"]], []))
    page = layout.page("By store", [lead])
    assert words(page[page.index("<body>") :]).startswith(r"By store Groups a < b\x1b group <i> Made with")


# The page runs no script, so a frame around it does the looking. Print is seen by giving the screen its rules.
LOOK = """<iframe src="report.html" width="WIDTH" height="700" onload="
const page = this.contentDocument, seen = text => page.body.innerText.includes(text);
const fits = () => [page.documentElement, ...page.querySelectorAll('.wide')].every(e => e.scrollWidth <= e.clientWidth);
const found = {title: page.title, markup: page.querySelectorAll('script, b').length, text: seen('co</' + 'b>')};
found.pictures = page.images.length > 3 && [...page.images].every(image => image.naturalWidth > 0);
found.answer_first = page.querySelector('.lead .sentence').getBoundingClientRect().bottom < 700;
found.fits = fits(), found.folded = !seen('R-squared');
page.querySelector('summary').click();
found.opens = seen('R-squared') && seen('Backtest') && fits();
page.querySelector('summary').click();
for (const rule of page.styleSheets[0].cssRules)
  if (rule.media) rule.media.mediaText = rule.media.mediaText == 'print' ? 'all' : 'not all';
found.prints = !page.querySelector('details').open && seen('R-squared');
document.querySelector('pre').append(JSON.stringify(found) + '\\n')"></iframe>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_in_a_browser_the_report_fits_a_phone_and_its_appendix_folds_opens_and_prints(tmp_path):
    name, level = "<b>$\\oops{$ & co</b>", "<script>document.title='run'</script>\x1b[31m"
    fit = rb.fit(f"y ~ `{name}` + g", DATA | {name: DATA["x"], "g": np.where(DATA["g"] == "a", level, "$a$")})
    fit.report(tmp_path / "report.html", {name: [0, 1], "g": level}, keep="g", compare="g", title=name)
    frames = "".join(LOOK.replace("WIDTH", width) for width in ("360", "1100"))
    (tmp_path / "look.html").write_text(f"<pre></pre>{frames}")
    flags = (
        "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
        "--disable-component-update --disable-sync --allow-file-access-from-files --dump-dom"
    )
    root = ["--no-sandbox"] if sys.platform != "win32" and os.geteuid() == 0 else []
    command = ["chromium", *flags.split(), *root, f"--user-data-dir={tmp_path / 'profile'}"]
    page = subprocess.run([*command, (tmp_path / "look.html").as_uri()], capture_output=True, text=True, timeout=120)
    lines = html.unescape(re.search("<pre>(.*?)</pre>", page.stdout, re.DOTALL)[1]).splitlines()
    holds = ("text", "pictures", "answer_first", "fits", "folded", "opens", "prints")
    assert list(map(json.loads, lines)) == 2 * [{"title": name, "markup": 0, **dict.fromkeys(holds, True)}]
