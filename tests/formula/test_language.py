import contextlib
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import column, made_up, same

import regband as rb

DATA = made_up()


def test_names_may_hold_dots_keywords_and_anything_in_backticks():
    data = {
        "net sales": DATA["y"],
        "Solar.R": DATA["x"],
        "class": DATA["g"],
        "größe": DATA["z"],
        "a~b": DATA["w"],
        "C": DATA["t"],
    }
    fit = rb.fit("`net sales` ~ Solar.R + C(class) + größe + `a~b` + C", data)
    assert list(fit.coef) == ["Intercept", "Solar.R", "C(class)[b]", "C(class)[c]", "größe", "a~b", "C"]


def test_numpy_spellings_and_both_powers_agree():
    same(rb.fit("y ~ np.log(z) + I(x**2)", DATA).confint(), rb.fit("y ~ log(z) + I(x^2)", DATA).confint())


def test_transforms_are_learnt_from_the_rows_used_and_replayed():
    data = DATA | {"y": np.where(DATA["x"] > 1, np.nan, DATA["y"])}
    used = DATA["x"][DATA["x"] <= 1]
    by_hand = rb.fit("y ~ I(c^2)", data | {"c": (DATA["x"] - used.mean()) / used.std(ddof=1)}, method="classical")
    fit = rb.fit("y ~ I(scale(center(x))^2)", data, method="classical")
    same(fit.predict({"x": 0.5}), by_hand.predict({"c": (0.5 - used.mean()) / used.std(ddof=1)}))


def test_levels():
    assert list(rb.fit("y ~ C(g, reference='b')", DATA).coef) == ["Intercept", "C(g)[a]", "C(g)[c]"]
    numbers = DATA | {"k": np.tile([10, 2.5, 2, 30], 20), "b": DATA["x"] > 0}
    assert list(rb.fit("y ~ factor(k, reference=10) + b", numbers).coef)[1:] == [
        "factor(k)[2]",
        "factor(k)[2.5]",
        "factor(k)[30]",
        "b[True]",
    ]
    order = ["c", "unused", "a", "b"]
    for frame in (
        pd.DataFrame(DATA).astype({"g": pd.CategoricalDtype(order)}),
        pl.DataFrame(DATA).cast({"g": pl.Enum(order)}),
    ):
        assert list(rb.fit("y ~ g", frame).coef) == ["Intercept", "g[a]", "g[b]"]


def test_a_dot_leaves_out_columns_with_other_parts():
    assert list(rb.fit("y ~ . - g", DATA, weights="w", cluster="firm", time="t").coef) == ["Intercept", "x", "z"]


def test_lookalike_levels_are_named():
    fit = rb.fit("y ~ g", DATA | {"g": np.tile(["North", "north.", "A+", "A-"], 20)})
    assert len(fit.notes) == 1 and "'North'" in fit.notes[0] and "'north.'" in fit.notes[0]


def test_a_fit_with_every_transform_survives_pickling():
    fit = rb.fit("log(y + 9) ~ poly(x, 2) + bs(z, df=4) + scale(w) * g", DATA)
    before = fit.predict(DATA)
    same(pickle.loads(pickle.dumps(fit)).predict(DATA), before)
    assert not np.isnan(column(before, "pred_low")).any()


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x + x^2", r"I\(x\^2\)"),
        ("y ~ x**2", r"I\(x\*\*2\)"),
        ("y ~ 2 * x", r"I\("),
        ("y ~ I(x - mean(x))", "center"),
        ("y ~ lgo(z)", "Did you mean 'log'"),
        ("y ~ frim", "Did you mean 'firm'"),
        ("y ~ x - frim", "'firm'"),
        ("y ~ I(__import__('os').system('true'))", "Cannot read"),
        ("y ~ I(eval('1'))", "no function"),
        ("y x", "~"),
        ("y ~ x ~ z", "one ~"),
        ("y ~ (x", "ends too early"),
        ("y ~ x z", "backticks"),
        ("y ~ 0", "no terms"),
        ("y ~ y + x", "also a term"),
        ("y ~ C(g, reference='bb')", "Did you mean 'b'"),
        ("y ~ C(g, ref='b')", "'reference'"),
        ("y ~ poly(firm, 12)", "distinct values"),
        ("y ~ poly(x, 2.5)", "whole number"),
        ("y ~ log(g)", "must hold numbers"),
        ("g ~ x", "must hold numbers"),
        ("y ~ log(x)", r"log\(x\) is undefined in row 1"),
        ("y ~ I(1 / firm)", "infinite in row"),
        ("y ~ log(poly(x, 2))", "only be a term"),
        ("y ~ bs(x, knots=c(99))", "strictly between"),
        ("y ~ I(3)", "no column"),
        ("y ~ I(x * center(2))", "no column"),
        ("y ~ " + "(" * 500 + "x" + ")" * 500, "nested"),
        ("y ~ " + "-" * 5000 + "x", "nested"),
        ("y ~ " + "x + " * 20_000, "characters"),
        ("y ~ (" + " + ".join(f"v{i}" for i in range(40)) + ")^20", "2,000 terms"),
        ("y ~ C(t):C(x)", "past the limit of 2,000"),
    ],
    ids=lambda text: text[:30],
)
def test_refusals_name_the_cause(formula, message):
    with pytest.raises(rb.RegbandError, match=message):
        rb.fit(formula, DATA)


PIECES = [
    *"xzgw.01 2()+-*/:^,=~`'[]",
    "1e999",
    "log(",
    "I(",
    "C(",
    "poly(",
    "bs(",
    "scale(",
    "exp(",
    "df=",
    "ns(",
    "offset(",
    "season(",
    "ifelse(",
    "cut(",
    "pi",
    ">",
    "==",
    "'a'",
    "knots=c(",
    "**",
    "é",
    "\0",
]


@settings(max_examples=1500, derandomize=True, deadline=None)
@given(st.one_of(st.text(), st.lists(st.sampled_from(PIECES), max_size=9).map("".join)), st.booleans())
def test_only_refusals_escape_the_parser(text, on_the_left):
    with contextlib.suppress(rb.RegbandError):
        assert rb.fit(f"{text} ~ x" if on_the_left else f"y ~ {text}", DATA).nobs == 80
    with contextlib.suppress(rb.RegbandError):
        assert len(rb.fit("y ~ x + z + g", DATA).contrast(text)) == 1


FUNCTIONS = ["I", "log", "exp", "C", "scale", "poly", "bs", "ns", "offset", "month", "relevel", "-"]
EXPRESSIONS = st.recursive(
    st.sampled_from(["x", "z", "g", "w", "firm", ".", "1", "0", "2", "pi", "'a'", "TRUE"]),
    lambda inner: (
        st.builds("({}{}{})".format, inner, st.sampled_from([*"+-*/:^>", "=="]), inner)
        | st.builds("{}({})".format, st.sampled_from(FUNCTIONS), inner)
        | st.builds("{}({}, {})".format, st.sampled_from(FUNCTIONS), inner, inner)
    ),
    max_leaves=6,
)


@settings(max_examples=500, derandomize=True, deadline=None)
@given(EXPRESSIONS)
def test_well_formed_formulas_fit_or_are_refused(text):
    with contextlib.suppress(rb.RegbandError):
        fit = rb.fit(f"y ~ {text}", DATA)
        assert len(fit.confint()) == len(fit.coef)
