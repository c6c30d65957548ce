"""An amount with three digits after its only mark is read where its currency shows who wrote it."""

import pytest

import regband as rb


def fitted(tmp_path, cell, separator=","):
    rows = [f'{i}{separator}"{cell.format(i)}"' for i in range(1, 6)]
    (path := tmp_path / "data.csv").write_text("\n".join([f"x{separator}y", *rows]), "utf-8")
    return rb.fit("y ~ 1", path)


@pytest.mark.parametrize(
    ("cell", "mean", "note"),
    [
        ("${},250", 3250, "commas between thousands"),
        ("-£{},250", -3250, "commas between thousands"),
        ("{}.250 €", 3250, "a decimal comma"),
        ("${}.250", 3.25, "are in $"),
    ],
)
def test_what_is_safe_is_read_with_a_note(tmp_path, cell, mean, note):
    fit = fitted(tmp_path, cell)
    assert fit.confint()["estimate"][0] == pytest.approx(mean)
    assert note in " ".join(fit.notes)


@pytest.mark.parametrize(
    ("cell", "separator"),
    [("{},250", ","), ("€{},250", ","), ("{},250 €", ","), ("{},250 $", ","), ("R${},250", ","), ("${},250", ";")],
)
def test_what_could_be_the_price_of_fuel_is_refused(tmp_path, cell, separator):
    with pytest.raises(rb.RegbandError, match="decimal mark or a thousands"):
        fitted(tmp_path, cell, separator)
