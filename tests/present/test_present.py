import numpy as np
import pytest
from support import made_up

import regband as rb
from regband.present.units import Units
from regband.present.words import alike
from regband.reporting.order import natural

DATA = made_up()
NASTY = "<b>$\\oops{$ & co</b>"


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
    levels = np.where(DATA["g"] == "a", "<script>document.title='run'</script>\x1b[31m", "$a$")
    fit = rb.fit(f"y ~ `{NASTY}` + g", DATA | {NASTY: DATA["x"], "g": levels})
    assert "\x1b" not in str(fit) + str(fit.check()) and NASTY in str(fit)
    for page in (fit._repr_html_(), fit.check()._repr_html_()):
        assert "<script" not in page and "<b>" not in page


@pytest.mark.parametrize(
    ("units", "value", "width", "text"),
    [
        (Units("$"), 383_412.3, 60_000, "$383,000"),
        (Units("$"), -12.34, 3, "−$12.34"),
        (Units("€", comma=True), 1234.567, 0.5, "1.234,57\N{NO-BREAK SPACE}€"),
        (Units("%"), 0.05321, 0.03, "5.3%"),
        (Units(), -0.001, 30, "0.0"),
        (Units(), 1.2342e-14, 1e-15, "1.234e-14"),
        (Units(), np.nan, np.nan, "-"),
    ],
)
def test_amounts_are_written_as_the_data_writes_them(units, value, width, text):
    assert units.write(value, units.place([value], [width])) == text


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ("Apr Dec Jan Sept", "Jan Apr Sept Dec"),
        ("Friday Monday Sunday", "Monday Friday Sunday"),
        ("Oct Dec Jan Apr", "Oct Dec Jan Apr"),  # not the alphabet's, so the user's own
        ("t-1 t-10 t-2 t0 t1", "t-10 t-2 t-1 t0 t1"),
        ("site-1 site-10 site-2", "site-1 site-2 site-10"),
        ("April June Zoe", "April June Zoe"),
    ],
)
def test_levels_come_in_their_natural_order(labels, expected):
    assert [labels.split()[i] for i in natural(labels.split())] == expected.split()
