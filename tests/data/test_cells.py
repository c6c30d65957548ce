import contextlib
from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import made_up, same

import regband as rb
from regband.data.dates import parse_dates
from regband.data.numbers import parse_numbers

DATA = made_up(30)
seeded = settings(max_examples=300, derandomize=True, deadline=None)


@seeded
@given(
    st.decimals(-(10**12), 10**12, places=3),
    st.sampled_from([(".", ","), (".", "'"), (",", "."), (",", "\u00a0"), (",", "")]),
)
def test_numbers_read_back(value, marks):
    cell = f"{value:,}".translate({ord("."): marks[0], ord(","): marks[1]})
    assert parse_numbers(pl.Series([cell]), marks[0])[0] == float(value)


@pytest.mark.parametrize("cell", ["1,23", "12,34,5", "0,123", "1 2", "1.2.3", "--1", "1e", ".", "0x10", "1_000"])
def test_what_is_not_a_number(cell):
    assert parse_numbers(pl.Series([cell]), ".")[0] is None


@seeded
@given(
    st.datetimes(datetime(1970, 1, 1), datetime(2060, 1, 1)),
    st.sampled_from(
        [
            "%Y-%m-%d %H:%M:%S.%f",
            "%Y/%m/%d",
            "%d.%m.%y %H:%M",
            "%d-%b-%Y",
            "%a %d %B %Y",
            "%b %d, %Y %I:%M %p",
            "%Y-%m",
            "%B %Y",
        ]
    ),
)
def test_dates_read_back(moment, spelling):
    cell = moment.strftime(spelling)
    expected = (datetime.strptime(cell, spelling) - datetime(1970, 1, 1)).total_seconds() / 86_400
    assert parse_dates(pl.Series([cell]), "day-first")[0] == pytest.approx(expected, abs=1e-9)


def test_zones_and_quarters():
    assert parse_dates(
        pl.Series(["1970-01-02T06:00+06:00", "1970Q2", "1970-02-30", "mayor 1970"]), "day-first"
    ).to_list() == [1, 90, None, None]


@seeded
@given(
    st.lists(
        st.one_of(st.text(max_size=8), st.text("0123456789.,-/: eE+Jan\u0663", max_size=12)), min_size=1, max_size=4
    )
)
def test_only_refusals_escape_the_cell_readers(cells):
    for filler in ("1.5", "2025-01-31", None):
        with contextlib.suppress(rb.RegbandError):
            assert rb.fit("y ~ x", {"y": DATA["y"], "x": (cells + [filler] * 30)[:30]}).nobs <= 30


@seeded
@given(st.one_of(st.binary(max_size=60), st.text('xy,;\t"\n\r 12.#', max_size=60).map(str.encode)), st.booleans())
def test_only_refusals_escape_the_file_reader(tmp_path_factory, content, header):
    path = tmp_path_factory.getbasetemp() / "fuzz.csv"
    path.write_bytes(b"y,x\n1,2\n2,3\n4,4\n" * header + content)
    with contextlib.suppress(rb.RegbandError):
        assert rb.fit("y ~ x", path).nobs > 2


def test_text_in_a_frame():
    numbers = [repr(value) for value in DATA["x"].tolist()]
    same(rb.fit("y ~ x", DATA | {"x": numbers}).confint(), rb.fit("y ~ x", DATA).confint())
    assert list(rb.fit("y ~ x", DATA | {"x": ["1", "2"] * 15}).coef) == ["Intercept", "x[2]"]
    for column in ([*numbers[:-1], "oops"], pd.Series([*DATA["x"][:-1], "oops"])):
        with pytest.raises(rb.RegbandError, match="row 29 has 'oops'"):
            rb.fit("y ~ x", DATA | {"x": column})
    assert len(rb.fit("y ~ C(x)", DATA | {"x": ["1", "2", "3+"] * 10}).coef) == 3


def test_missing_values_of_every_kind():
    for column in (
        np.ma.masked_array(DATA["x"], np.arange(30) == 0),
        [None, *DATA["x"][1:]],
        [pd.NA, *DATA["g"][1:]],
        [None, *(DATA["x"][1:] > 0)],
    ):
        assert rb.fit("y ~ x", DATA | {"x": column}).nobs == 29
