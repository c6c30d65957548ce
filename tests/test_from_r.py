"""Each regband call in the table of docs/from-r.md gives what the R call beside it gave."""

import json
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from support import TABLE, column

import regband as rb

PAGE = (Path(__file__).resolve().parents[1] / "docs" / "from-r.md").read_text("utf-8")
SECTION = PAGE.split("## The same numbers")[1].split("\n## ")[0].replace("\\|", "|")
ROWS = re.findall(r"^\| (.*?) \| `(.*?)` \|.* `(.*)` \|$", SECTION, re.MULTILINE)
R = json.loads(TABLE.with_name("from_r.json").read_text())


def test_the_page_and_the_script_have_the_same_calls():
    assert sorted(in_r for _, in_r, _ in ROWS) == sorted(R)


@pytest.mark.parametrize(("job", "in_r", "call"), ROWS, ids=[row[0] for row in ROWS])
def test_same_numbers(job, in_r, call):
    fit = rb.fit("y ~ g + x", TABLE, method="classical")
    answer = eval(call, {"rb": rb, "d": TABLE, "fit": fit, "new": {"g": ["a", "c"], "x": [2, 7]}})
    if isinstance(answer, float):
        answer = pl.DataFrame({"value": [answer]})
    elif not isinstance(answer, pl.DataFrame):
        answer = answer.confint()
    for name, expected in R[in_r].items():
        # The critical value of intervals that hold together is simulated, so it has about three digits.
        slack = 2e-3 * answer["std_error"].max() if (job, name) == ("Tukey's pairs", "conf_low") else 1e-12
        rtol = 1e-4 if job == "Average effects" else 1e-6  # marginaleffects differentiates numerically
        np.testing.assert_allclose(column(answer, name), expected, rtol=rtol, atol=slack, err_msg=name)


@pytest.mark.parametrize(
    ("name", "formula", "weights"), [("plain", "y ~ g * x + h * C(k) + z", None), ("weighted", "y ~ g + x", "w")]
)
@pytest.mark.parametrize("method", ["classical", "robust"])
def test_adjusted_r_squared_and_aic(name, formula, weights, method):
    fit = rb.fit(formula, TABLE, weights=weights, method=method)
    expected = json.loads(TABLE.with_name("means.json").read_text())["figures"][name]
    np.testing.assert_allclose([fit.adjusted_r_squared, fit.aic], expected, rtol=1e-10)
