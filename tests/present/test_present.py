import io
import os
import re
import shutil
import subprocess
import sys

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from support import made_up

import regband as rb
from regband.present.words import alike
from regband.reporting import report
from regband.reporting.figures import KINDS

DATA = made_up()
NASTY = "<b>$\\oops{$ & co</b>"
LEVEL = "<script>document.title='run'</script>\x1b[31m"
AWKWARD = rb.fit(
    f"y ~ `{NASTY}` + g", DATA | {NASTY: DATA["x"], "g": np.where(DATA["g"] == "a", LEVEL, "$a$")}, method="bootstrap"
)
NEW = {NASTY: [0, 1], "g": LEVEL}


def test_the_printed_fit_says_what_a_reader_needs():
    text = " ".join(str(rb.fit("y ~ x + w", DATA | {"y": np.r_[np.nan, DATA["y"][1:]]})).split())
    for words in (
        "95% interval",
        "Intervals that include 0: w.",
        "jackknife over rows",
        'method="classical" matches',
        "Dropped 1 row",
        "Checks:",
    ):
        assert words in text


def test_digits_follow_the_uncertainty():
    assert alike([1760000000.25, 0.5], 0.04, 2) == ["1760000000.250", "0.500"]
    assert alike([1.3646e-18, None], 1.1e-20, 2) == ["1.365e-18", "-"]


def test_users_text_stays_text():
    assert "\x1b" not in str(AWKWARD) + str(AWKWARD.check()) and NASTY in str(AWKWARD)
    for page in (AWKWARD._repr_html_(), AWKWARD.check()._repr_html_()):
        assert "<script" not in page and "<b>" not in page


@pytest.mark.parametrize("kind", KINDS)
def test_every_plot_draws_awkward_names_and_changes_no_setting(kind):
    before, options = dict(mpl.rcParams), {"new": NEW} if kind == "predictions" else {}
    own = Figure().add_subplot()
    assert AWKWARD.plot(kind, own, **options) is own.figure
    for figure in (own.figure, AWKWARD.plot(kind, **options)):
        picture = io.BytesIO()
        figure.savefig(picture, format="svg")
        assert len(picture.getvalue()) > 5_000
    assert dict(mpl.rcParams) == before


def test_plots_show_the_fit_s_own_numbers():
    fit = rb.fit("y ~ x + z", DATA)
    bars = [each for each in fit.plot("observations").axes[0].collections if isinstance(each, LineCollection)]
    np.testing.assert_allclose(
        [bar[:, 1] for bar in bars[0].get_segments()], fit.predict().sort("estimate")["pred_low", "pred_high"]
    )
    x, y = fit.plot("line", x="z", at={"x": 2}).axes[0].lines[0].get_data()
    np.testing.assert_allclose(y, fit.predict({"x": 2, "z": x})["estimate"])
    for call, message in (
        (lambda: fit.plot("lines"), "'line'"),
        (lambda: fit.plot("actual", x="z"), "no use for x"),
        (lambda: fit.plot("line", x="zz"), "'z'"),
    ):
        with pytest.raises(rb.RegbandError, match=message):
            call()


@pytest.mark.parametrize(
    ("formula", "rows", "options"),
    [
        ("y ~ 1", 80, {}),
        ("y ~ x", 4, {}),
        ("x ~ I(2 * x)", 80, {}),
        ("log(z) ~ x * g + t", 80, {"time": "t", "weights": "w"}),
        ("y ~ x + C(firm)", 80, {"cluster": "firm"}),
    ],
)
def test_a_report_can_be_made_of_any_fit(formula, rows, options, tmp_path):
    page = (
        rb.fit(formula, made_up(rows), **options)
        .report(tmp_path / "report.html", {"x": 0, "g": "a", "t": 90, "firm": 1})
        .read_text("utf-8")
    )
    assert re.findall("<h2>(.*)</h2>", page) == [
        "Findings",
        "Coefficients",
        "Predictions",
        "Checks",
        "Backtest",
        "Figures",
        "How to reproduce this",
    ]
    assert not re.search(r'(src|href)="(?!data:)', page) and not re.search(r"\bnan\b", re.sub('src="[^"]*"', "", page))


def test_a_failed_write_leaves_the_old_report_and_inputs_are_safe(tmp_path, monkeypatch):
    data, target = shutil.copy(rb.example(), tmp_path), tmp_path / "report.html"
    fit = rb.fit("cost ~ area", data)
    with pytest.raises(rb.RegbandError, match="is an input"):
        fit.report(data)
    target.write_text("old")

    class Unwritable(str):
        def encode(self):
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(report, "render", lambda *_, **__: Unwritable())
    with pytest.raises(rb.RegbandError, match="No space"):
        fit.report(target)
    assert target.read_text() == "old" and len(list(tmp_path.iterdir())) == 2


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_the_report_opens_in_a_browser_and_fits_a_phone(tmp_path):
    AWKWARD.report(tmp_path / "report.html", NEW)
    (tmp_path / "phone.html").write_text(
        """<iframe src="report.html" width="360" height="700" onload="const page = this.contentDocument;
        document.body.textContent = JSON.stringify([page.title, page.documentElement.scrollWidth <= 360,
        page.images.length > 3 && [...page.images].every(image => image.naturalWidth > 0),
        page.querySelectorAll('script, b').length,
        page.body.innerText.includes('co</' + 'b>')])"></iframe>"""
    )
    flags = (
        "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
        "--disable-component-update --disable-sync"
    )
    root = ["--no-sandbox"] if sys.platform != "win32" and os.geteuid() == 0 else []
    command = [
        "chromium",
        *flags.split(),
        *root,
        "--allow-file-access-from-files",
        f"--user-data-dir={tmp_path / 'profile'}",
        "--dump-dom",
    ]
    page = subprocess.run(
        [*command, (tmp_path / "phone.html").as_uri()], capture_output=True, text=True, timeout=120
    ).stdout
    assert '["What explains y?",true,true,0,true]' in page


def test_findings_speak_of_a_step_within_the_data(tmp_path):
    x = 3_000 + 1_000 * DATA["x"]
    page = rb.fit("y ~ x", {"x": x, "y": 2 * x + DATA["w"]}).report(tmp_path / "report.html").read_text("utf-8")
    assert re.search(r"For every 1,000 more in x, y is higher by (1999|2000)", page)
