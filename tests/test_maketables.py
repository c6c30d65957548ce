"""maketables writes a table of fits, with their own intervals, absorbed effects and method."""

import html
import re

import docx
import maketables
import pytest

import regband as rb

FITS = [
    rb.fit("employment ~ grant", rb.example("towns"), method="classical"),
    rb.fit("employment ~ grant | town + year", rb.example("towns"), cluster="town"),
]


def rows(table, kind, path):
    """Each row's cells, by its label."""
    table.save(kind, str(path), show=False)
    if kind == "docx":
        cells = [[cell.text for cell in row.cells] for row in docx.Document(path).tables[0].rows]
    elif kind == "html":
        lines = re.findall(r"<tr.*?</tr>", path.read_text("utf-8"), re.DOTALL)
        cells = [[html.unescape(cell) for cell in re.findall(r"<t[dh][^>]*>(.*?)</t[dh]>", line)] for line in lines]
    else:
        cells = [line.removesuffix("\\\\").split("&") for line in path.read_text("utf-8").splitlines()]
    return {row[0].strip(): [cell.strip() for cell in row[1:]] for row in cells if row}


@pytest.mark.parametrize("kind", ["tex", "html", "docx"])
def test_a_table_of_two_fits(kind, tmp_path):
    table = maketables.ETable(FITS, coef_fmt="b:.3f [ci95l:.3f, ci95u:.3f]")
    written = rows(table, kind, tmp_path / f"table.{kind}")
    numbers = [fit.confint()["estimate", "conf_low", "conf_high"].row(-1) for fit in FITS]
    assert written["grant"] == ["{:.3f} [{:.3f}, {:.3f}]".format(*each) for each in numbers]
    assert written["town"] == written["year"] == ["-", "x"]
    assert written["Method"] == ["classical", "robust by town"]
    assert written["Observations"] == ["240", "240"]
