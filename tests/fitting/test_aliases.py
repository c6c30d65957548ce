import numpy as np
import pytest
from support import same

import regband as rb

RNG = np.random.default_rng(0)
UNIT, YEAR = np.divmod(np.arange(96), 12)
PANEL = {
    "y": RNG.normal(size=96), "x": RNG.normal(size=96), "unit": UNIT, "year": YEAR, "trait": RNG.normal(size=8)[UNIT],
    "region": np.array(list("nse"))[UNIT % 3], "treated": 1.0 * (UNIT < 3), "age": UNIT**2 + YEAR,
}  # fmt: skip


def dropped(fit):
    return [name for name, value in fit.coef.items() if np.isnan(value)]


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("y ~ trait + x + C(unit)", ["trait"]),
        ("y ~ 0 + trait + C(unit)", ["trait"]),
        ("y ~ region + trait + C(unit)", ["region[n]", "region[s]", "trait"]),
        ("y ~ age + C(year) + C(unit)", ["age"]),
        ("y ~ treated * C(year) + C(unit)", ["treated"]),
        ("y ~ C(unit) + C(year) + treated:C(year)", ["C(year)[0]:treated"]),
        ("y ~ trait + region:C(unit)", None),
    ],
)
def test_a_whole_term_goes_before_a_level_and_the_reference_before_others(formula, expected):
    fit = rb.fit(formula, PANEL)
    assert dropped(fit) == expected if expected else "trait" in dropped(fit)


def test_the_rest_is_as_without_the_term_and_says_what_it_took_in():
    fit, without = rb.fit("y ~ trait + x + C(unit)", PANEL), rb.fit("y ~ x + C(unit)", PANEL)
    table = fit.confint()
    same(table.drop_nulls("estimate"), without.confint(), rtol=1e-7)
    assert table["note"][2] is None and "taken in the effect of trait" in table["note"][3]


def test_a_contrast_is_estimable_where_a_row_is():
    fit = rb.fit("y ~ x + trait + total", PANEL | {"total": 1e9 * (PANEL["x"] + PANEL["trait"])})
    table = fit.contrast("x + 1e9 * total", "total", "x", "x - trait")
    same(table[0], rb.fit("y ~ x + trait", PANEL).confint()[1], rtol=1e-6)
    assert table["estimate"][1] is None and "taken in" in table["note"][2]
    assert table["note"][0] is None and table["note"][3] is None
