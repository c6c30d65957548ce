import numpy as np
import pytest

from regband.arrays import cross, gram
from regband.present.frames import to_polars
from regband.results import Notes, Result


@pytest.mark.parametrize("count", [0, 4_095, 4_096, 5_001])
@pytest.mark.parametrize("size", [1, 2, 7, 20, 21])
def test_products_in_pieces_equal_the_plain_ones(size, count):
    left, right = np.random.default_rng(0).normal(size=(2, size, count))
    assert cross(left, right[:3]) == pytest.approx(left @ right[:3].T, abs=1e-9)
    assert gram(left) == pytest.approx(left @ left.T, abs=1e-9) and (gram(left) == gram(left).T).all()


@pytest.mark.parametrize("count", [0, 999, 1_000])
def test_short_and_long_tables_keep_their_values_and_types(count):
    values = np.where(np.arange(count) % 3, np.arange(count), np.nan)
    table = to_polars(Result({"a": values, "row": np.arange(count), "b": -values, "note": Notes(count)}))
    assert table.schema.to_python() == {"a": float, "row": int, "b": float, "note": str}
    assert table.rows() == [(i, i, -i, None) if i % 3 else (None, i, None, None) for i in range(count)]
