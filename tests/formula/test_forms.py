"""Offsets, comparisons, functions, names with spaces, and the advice for what other packages write."""

import json
import re
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import TABLE, column, made_up

import regband as rb
from regband.data.source import open_data
from regband.engine.scan import Engine
from regband.fitting.passes import fit_source, open_formula
from regband.formula.design import encode
from regband.formula.specification import Formula, specified
from regband.formula.transforms import Transform

R = json.loads(Path(__file__).with_name("forms.json").read_text())
DATA = made_up() | {"date": pd.date_range("2020-01-01", periods=80, freq="MS")}
X, Y, Z, G = (DATA[name] for name in "xyzg")


def regression(text, data):
    return fit_source(*open_formula(Formula(text, None, None, None), data, Engine()), Engine())


def coded(fitted, new):
    """The values of new rows, and how many there are."""
    uses = fitted.estimate.design.spec.predictors
    source = open_data(new, []).source(uses, Engine().fold, fitted.source.readings)
    batch = source.coded(fitted.estimate.design.learnt.levels).parts[0]
    return batch.values, len(batch)


def assert_fits(formula, data, *columns, y=Y):
    expected = np.linalg.lstsq(np.c_[np.ones(len(y)), *columns].astype(float), y)[0]
    np.testing.assert_allclose(list(rb.fit(formula, data).coef.values()), expected, rtol=1e-8)


@pytest.mark.parametrize("case", R["cases"], ids=lambda case: case["formula"])
def test_coefficients_and_new_rows_match_r(case):
    fit = rb.fit(case["formula"], TABLE, method="classical")
    assert [re.sub(r"[][ ]", "", name).replace("'", '"').lower() for name in fit.coef] == [
        name.replace(" ", "").replace("(Intercept)", "Intercept").replace("ns(x)", "ns(x)1").lower()
        for name in case["names"]
    ]
    np.testing.assert_allclose([*fit.coef.values(), fit.sigma], [*case["coef"], case["sigma"]], rtol=1e-8)
    fitted = regression(case["formula"], TABLE)
    design, (values, count) = fitted.estimate.design, coded(fitted, R["new"])
    line = case["coef"] @ (design.matrix(values, count) + design.shift[:-1, None])
    np.testing.assert_allclose(line + design.offset(values), case["predict"], rtol=1e-8)


def test_an_offset_leaves_the_response_as_it_is_and_drops_its_missing_rows():
    fitted = regression("y ~ x + offset(z)", DATA | {"z": np.r_[np.nan, Z[1:]]})
    assert fitted.estimate.nobs == 79 and [use.name for use in fitted.estimate.design.spec.predictors] == ["x", "z"]
    np.testing.assert_array_equal(fitted.estimate.design.response(fitted.source.parts[0].values), Y)


def test_a_base_is_not_lost_in_the_back_transform():
    def median(formula):
        return column(rb.fit(formula, DATA, method="classical").predict({"x": 1}, back_transform=True), "median")

    np.testing.assert_allclose(median("log(z, base=10) ~ x"), median("log(z) ~ x"))


def test_comparisons_with_dates_columns_and_truth_values():
    other = np.random.default_rng(0).choice(["c", "b", "0"], 80)
    assert_fits("y ~ I(g == h) + I(x < z)", DATA | {"h": other}, other == G, X < Z)
    assert_fits("y ~ I(date >= '2022-03-01') + I('b' < g)", DATA, np.arange(80) >= 26, G == "c")
    assert_fits("y ~ I(b == FALSE) + I(k == TRUE)", DATA | {"b": X > 0, "k": 1 * (Z > 1)}, X <= 0, Z > 1)
    assert_fits("y ~ x:center(g == 'a')", DATA, X * ((G == "a") - np.mean(G == "a")))
    grades = pd.Categorical(G, ["c", "a", "b"], ordered=True)
    assert_fits("y ~ I(g > 'a')", pd.DataFrame(DATA).assign(g=grades), G == "b")


def test_a_comparison_keeps_missing_values_missing():
    fit = rb.fit("y ~ I(x > 0) + I(g != 'a')", DATA | {"x": np.r_[np.nan, X[1:]], "g": [*G[:-1], None]})
    found = fit.predict({"x": [1, None, 1, 1], "g": ["b", "b", None, "A"]})
    assert fit.nobs == 78 and np.isnan(column(found, "estimate")).tolist() == [False, True, True, True]


def test_a_column_named_pi_wins():
    assert_fits("y ~ sin(pi * x)", DATA, np.sin(np.pi * X))
    assert_fits("y ~ pi + sin(pi * x) + cos(np.pi * x)", DATA | {"pi": Z}, Z, np.sin(Z * X), np.cos(np.pi * X))
    assert_fits("y ~ pi value + I(pi * x)", DATA | {"pi value": Z}, Z, np.pi * X)


@pytest.mark.parametrize(
    "name", ["Living Area", "Sales 2023", "2nd dose", "Area (sq ft)", "Growth %", "Year-end price"]
)
def test_names_with_spaces_need_no_backticks(name, tmp_path):
    frame = pd.DataFrame({"Sale Price": Y, name: Z, "x": X})
    path = tmp_path / "homes.csv"
    path.write_text("Homes sold, by area\n\n" + frame.to_csv(index=False))
    for data in (frame, path):
        assert_fits(f"Sale Price ~ {name} * x + log ({name})", data, Z, X, np.log(Z), Z * X)
    assert list(rb.fit(f"Sale Price ~ {name}", frame).coef) == ["Intercept", name]


def test_a_design_is_rebuilt_from_plain_values():
    data = DATA | {"pi": Z, "Year-end price": DATA["w"], "h": G[::-1]}
    text = "y ~ Year-end price + ns(pi, 2) + season(date) + I(g == h) + x:I(g == 'a') + offset(center(x))"
    fitted = regression(text, data)
    design, spec = fitted.estimate.design, fitted.estimate.design.spec
    stored = {node.text: transform for node, transform in design.learnt.transforms.items()}
    for transform in stored.values():
        assert isinstance(transform, Transform)
        assert all(
            isinstance(getattr(transform, f.name), str | float | int | tuple | np.ndarray) for f in fields(transform)
        )
    again = specified.__wrapped__(Formula(spec.text, None, None, None), spec.dot)
    transforms = {node: stored[node.text] for node in again.nodes if node.text in stored}
    rebuilt = replace(encode(again, replace(design.learnt, transforms=transforms)), shift=design.shift)
    assert again == spec and rebuilt.names == design.names
    np.testing.assert_array_equal(rebuilt.matrix(*coded(fitted, data)), design.matrix(*coded(fitted, data)))


@pytest.mark.parametrize("terms", ["x * g", "x:z", "bs(x):g + ns(z, 2)", "season(date):x + I(g == 'a')"])
def test_no_new_rows_give_an_empty_table(terms):
    assert len(rb.fit(f"y ~ {terms}", DATA).predict(pd.DataFrame(DATA)[:0])) == 0


@pytest.mark.parametrize("term", ["bs(x, df=4)", "ns(x, df=4)"])
def test_splines_take_arrays_as_they_come_off_a_socket(term):
    def unaligned(array):
        return np.frombuffer(b"0" + array.tobytes(), offset=1)

    (splines,) = regression(f"y ~ {term}", DATA).estimate.design.learnt.transforms.values()
    np.testing.assert_array_equal(replace(splines, knots=unaligned(splines.knots))(unaligned(X)), splines(X))


@pytest.mark.parametrize(
    ("term", "columns"),
    [
        ("relevel(factor(g), ref='b')", [G == "a", G == "c"]),
        ("C(g, Treatment(reference='c'))", [G == "a", G == "b"]),
        ("factor(g, levels=c('b', 'a', 'c'))", [G == "a", G == "c"]),
        ("i(g, ref='b')", [G == "a", G == "c"]),
        ("as.factor(g)", [G == "b", G == "c"]),
        ("as.numeric(x > 0)", [X > 0]),
        ("ifelse(x > 0, 1, 0)", [X > 0]),
        ("np.where(g == 'a', x - 1, z + 2)", [np.where(G == "a", X - 1, Z + 2)]),
        ("cut(x, c(-9, 0, 1, 9))", [X > 0, X > 1]),
        ("cut(firm, breaks=c(0, 4, 10), right=FALSE)", [DATA["firm"] >= 4]),
        ("pmax(x - 1, 0)", [np.maximum(X - 1, 0)]),
        ("np.minimum(x, z)", [np.minimum(X, Z)]),
        ("np.power(x + 1, 3)", [(X + 1) ** 3]),
        ("logit(w / 4)", [np.log(DATA["w"] / (4 - DATA["w"]))]),
        ("logb(z, 3)", [np.log(Z) / np.log(3)]),
        ("scale(x, scale=FALSE)", [X - X.mean()]),
        ("standardize(x)", [(X - X.mean()) / X.std(ddof=1)]),
        ("np.arcsinh(x)", [np.arcsinh(X)]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_rewrite_in_a_refusal_gives_what_was_meant(term, columns):
    with pytest.raises(rb.RegbandError) as refusal:
        rb.fit(f"y ~ {term}", DATA)
    assert_fits("y ~ " + re.search(r"[Ww]rite (.*\))", str(refusal.value))[1], DATA, *columns)


@pytest.mark.parametrize(
    ("terms", "advice"),
    [
        ("x +  + z", "missing before the +"),
        ("x + ", "term is missing"),
        ("lag(x)", "shift(1)"),
        ("l(x, 1)", "shift(1)"),
        ("diff(x)", "diff() in pandas"),
        ("cut(x, 3)", "a step for each"),
        ("ifelse(x > 0, 'a', ifelse(z > 1, 'b', 'c'))", "as a column"),
        ("I(x > 0 or z < 1)", "Add conditions"),
        ("I(g == 'a' or z < 1)", "Add conditions"),
        ("cr(x, df=4)", "ns(x, df=4)"),
        ("Q('a-b')", "`a-b`"),
        ("i(g, x)", "C(g):x"),
        ("i(g, x, ref='b')", "C(g, reference='b'):x"),
        ("C(g, Sum)", "C(g)"),
        ("sinh(x)", "as a column"),
        ("I(g %in% c('a', 'b'))", "(g == 'a') + (g == 'b')"),
        ("x + (1 | firm)", "cluster="),
        ("I(x > 0 & z < 1)", "Multiply"),
        ("I(0 < x < 1)", "Multiply"),
        ("I((x > 0) | (z < 1))", "Add conditions"),
        ("I(g = 'a')", "I(g == 'a')"),
        ("x > 0", "inside I()"),
        ("splines::ns(x)", "package"),
        ("d$x", "column alone"),
        ("I(g == 'bb')", "Did you mean 'b'"),
        ("I(x == 'a')", "holds numbers"),
        ("I(g == x)", "category with numbers"),
        ("I(date > 2022-01-01)", "in quotes"),
        ("I(date > '01/02/2022')", "'2024-01-31'"),
        ("x - offset(z)", "of its own"),
        ("x * offset(z)", "of its own"),
        ("log(offset(z))", "only be a term"),
        ("x z", "Put + between"),
    ],
)
def test_refusals_give_the_way_on(terms, advice):
    with pytest.raises(rb.RegbandError, match=re.escape(advice)):
        rb.fit(f"y ~ {terms}", DATA)
