from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import column, made_up, same

import regband as rb

DATA = made_up()
SETTINGS = [
    {},
    {"method": "classical"},
    {"method": "hc2"},
    {"method": "bootstrap"},
    {"cluster": "firm"},
    {"cluster": "firm", "method": "cr2"},
    {"cluster": "firm", "method": "bootstrap"},
    {"time": "t"},
    {"time": "t", "method": "newey-west"},
    {"time": "t", "method": rb.Bootstrap("residual")},
]
every_method = pytest.mark.parametrize("options", SETTINGS, ids=str)


def exactly(columns, y):
    """The normal equations in rational arithmetic."""
    rows = [[Fraction(float(value)) for value in each] for each in (*columns, y)]
    system = [[sum(a * b for a, b in zip(one, other)) for other in rows] for one in rows[:-1]]
    for i in range(len(system)):
        system[i] = [value / system[i][i] for value in system[i]]
        system = [row if j == i else [a - row[i] * b for a, b in zip(row, system[i])] for j, row in enumerate(system)]
    return np.array([float(row[-1]) for row in system])


@pytest.mark.parametrize(("degree", "noise", "rtol"), [(5, 0, 1e-12), (5, 1e7, 1e-8), (9, 1, 1e-7)])
def test_ill_conditioned_polynomials_match_exact_arithmetic(degree, noise, rtol):
    x = np.arange(5.0, 36)
    y = sum(x**power for power in range(6)) + noise * np.sin(x**2)
    fit = rb.fit("y ~ " + " + ".join(f"I(x^{power})" for power in range(1, degree + 1)), {"x": x, "y": y})
    np.testing.assert_allclose(
        list(fit.coef.values()), exactly([x**power for power in range(degree + 1)], y), rtol=rtol
    )


def test_huge_offsets_and_mixed_units_keep_their_digits_over_many_blocks():
    data = made_up(40_000)
    stamp, tiny, second = 1.76e12 + np.round(100 * data["x"]), 1e-15 * data["z"], 1.0 * (data["firm"] > 4)
    fit = rb.fit("y ~ stamp * second + tiny", {"y": data["y"], "stamp": stamp, "tiny": tiny, "second": second})
    plain = rb.fit("y ~ stamp * second + z", data | {"stamp": stamp - 1.76e12, "second": second})
    for name in ("estimate", "std_error"):
        np.testing.assert_allclose(
            column(fit.confint(), name)[[1, 3, 4]] * [1, 1e-15, 1], column(plain.confint(), name)[[1, 3, 4]], rtol=1e-4
        )
    np.testing.assert_allclose(fit.coef["stamp:second"], plain.coef["stamp:second"], rtol=1e-8)


@every_method
def test_a_dependent_term_is_null_and_the_rest_is_as_without_it(options):
    data = DATA | {"total": DATA["x"] + DATA["z"]}
    fit, without = rb.fit("y ~ x + z + total + w", data, **options), rb.fit("y ~ x + z + w", data, **options)
    same(fit.confint().filter(pl.col("term") != "total"), without.confint(), rtol=1e-7)
    assert fit.confint()["estimate"][3] is None and np.isnan(fit.vcov()[3]).all()
    assert "total has no estimate: it is a linear combination of x and z." in fit.notes
    table = fit.predict({"x": 1, "z": 2, "total": [3, 4], "w": 1})
    assert table["pred_low"].is_null().to_list() == [False, True] and "dependency" in table["note"][1]
    assert fit.contrast("total - x")["estimate"][0] is None
    assert fit.total({"x": 1, "z": 2, "total": [3, 4], "w": 1})["estimate"][0] is None


def test_an_empty_cell_is_null_and_cannot_be_predicted():
    data = DATA | {"h": np.where((DATA["x"] > 0) & (DATA["g"] != "c"), "yes", "no")}
    fit = rb.fit("y ~ g * h", data)
    assert np.isnan(fit.coef["g[c]:h[yes]"]) and "0 in every row" in fit.notes[0]
    assert fit.predict({"g": "c", "h": ["no", "yes"]})["estimate"].is_null().to_list() == [False, True]


@every_method
def test_missing_values_and_zero_weights_are_as_if_the_rows_were_absent(options):
    frame = pd.DataFrame(DATA, index=np.arange(80) + 100).astype({"firm": "Int64"})
    for row, name in enumerate(["y", "x", "g", "w", *(options.get(part, "x") for part in ("cluster", "time"))]):
        frame.loc[100 + row, name] = None
    frame.loc[106, ["w", "g", "z"]] = 0, "only here", 0
    fit, clean = (rb.fit("y ~ scale(x) + g + log(z)", rows, weights="w", **options) for rows in (frame, frame[7:]))
    same(fit.confint(), clean.confint())
    same(fit.predict(), clean.predict(), rtol=1e-7)
    assert list(fit.predict().index) == list(range(107, 180)) and fit.nobs == 73
    assert "Dropped 6 rows with a missing value" in fit.notes[0] and "y: 1" in fit.notes[0] and "weight" in fit.notes[1]


@every_method
@pytest.mark.parametrize(("y", "words"), [(np.full(80, 7.3), "constant"), (0.1 + 0.7 * DATA["x"], "exactly")])
def test_a_perfect_fit_says_so_and_gives_no_noise(options, y, words):
    fit = rb.fit("y ~ x", DATA | {"y": y}, **options)
    assert words in " ".join(fit.notes) and fit.sigma == 0
    assert fit.confint()["p_value"].is_null().all() and fit.check().table["verdict"].is_null().all()
    assert fit.test("x")["p_value"][0] is None and "exact" in str(fit)
    for table in (fit.predict({"x": 0.5, "t": 90}), fit.total({"x": [0.5, 1], "t": [90, 91]})):
        assert table["pred_low"][0] == pytest.approx(table["estimate"][0]) == table["conf_high"][0]


@pytest.mark.parametrize(
    "convert",
    [
        lambda x: x.astype(np.int32),
        lambda x: x.astype(np.float32),
        lambda x: x.astype(np.uint64),
        lambda x: pd.Series(x, dtype="Int64"),
        lambda x: pd.Series(x).convert_dtypes(dtype_backend="pyarrow"),
        lambda x: [Decimal(int(value)) for value in x],
        lambda x: pl.Series(x).cast(pl.Decimal(20, 2)),
        lambda x: pd.Series(x, dtype=object),
    ],
)
def test_columns_are_widened_before_any_arithmetic(convert):
    x = DATA["t"].astype(np.int64) * 2**24
    same(
        rb.fit("y ~ I(x^2) + x:x2", {"y": DATA["y"], "x": convert(x), "x2": convert(x[::-1])}).confint(),
        rb.fit("y ~ I(x^2) + x:x2", {"y": DATA["y"], "x": 1.0 * x, "x2": 1.0 * x[::-1]}).confint(),
        atol=0,
    )


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"w": -DATA["w"]}, {"weights": "w"}, "weight in column 'w' is -.* row 0"),
        ({"x": np.r_[DATA["x"][:-1], np.inf]}, {}, "x is infinite in row 79"),
        ({"t": np.r_[DATA["t"][:-1], np.inf]}, {"time": "t"}, "t is infinite in row 79"),
        ({"x": DATA["x"] * 1e200}, {}, "too large"),
        ({"y": DATA["y"] * 1e-200}, {}, "y varies by less"),
        ({"y": np.full(80, np.nan)}, {}, "no rows.*y: 80"),
        ({"y": np.r_[1, 2, np.full(78, np.nan)]}, {}, "2 rows cannot"),
        ({"firm": 1}, {"cluster": "firm"}, "only one cluster"),
        ({"x": [1, 2]}, {}, "differ in length"),
        ({"x": [[1, 2]] * 80}, {}, "Column 'x'"),
        ({}, {"weights": DATA["w"]}, "names one column"),
    ],
)
def test_refusals(change, options, message):
    with pytest.raises(rb.RegbandError, match=message):
        rb.fit("y ~ x", DATA | change, **options)


def test_changing_small_data_after_the_fit_changes_nothing():
    data = made_up()
    fit = rb.fit("y ~ x", data)
    data["y"][:] = 0
    same(fit.predict(), rb.fit("y ~ x", DATA).predict())


@pytest.mark.parametrize("name", ["x", "y"])
def test_changing_one_value_of_large_data_is_refused(name):
    data = made_up(600_000)
    fit = rb.fit("y ~ x", data, method="classical")
    data[name][1234] += 1
    for call in (fit.predict, fit.check, lambda: fit.predict({"x": 1}, errors="adaptive")):
        with pytest.raises(rb.RegbandError, match="changed since"):
            call()


@pytest.mark.parametrize("rows", [256, 257])
def test_a_table_that_is_its_own_sample_is_solved_as_any_other(rows):
    x, z, noise = np.random.default_rng(0).normal(5, 1, size=(3, rows))
    fit = rb.fit("y ~ x + offset(z)", {"x": x, "z": z, "y": x + z + noise, "w": z}, weights="w", method="hc0")
    X = np.c_[np.ones(rows), x]
    pulls = np.linalg.pinv(X * np.sqrt(z)[:, None]) * np.sqrt(z)
    assert list(fit.coef.values()) == pytest.approx(pulls @ (x + noise))
    assert fit.vcov() == pytest.approx(pulls * (x + noise - X @ pulls @ (x + noise)) ** 2 @ pulls.T)
