import numpy as np
import pytest
from scipy import stats
from support import TABLE, R, made_up, matrix

import regband as rb


@pytest.mark.parametrize("case", R["type_two"], ids=lambda case: case["formula"])
def test_each_term_gets_the_type_two_test_of_car(case):
    fit = rb.fit(case["formula"], TABLE, method="classical")
    found = [fit.test(term)["statistic", "df_terms", "p_value"].row(0) for term in case["terms"]]
    np.testing.assert_allclose(found, np.c_[case["statistic"], case["df"], case["p_value"]], rtol=1e-8)


def test_cr2_gives_the_htz_test_of_clubsandwich():
    table = rb.fit("y ~ x + z + u + g", TABLE, cluster="firm", method="cr2").test("g", "u")
    assert table["statistic", "df", "p_value"].row(0) == pytest.approx(R["htz"], rel=1e-8)


@pytest.mark.parametrize("options", [{}, {"cluster": "firm"}, {"time": "t"}, {"method": "hc3"}], ids=str)
def test_a_main_effect_does_not_follow_the_order_of_levels(options):
    tables = [rb.fit(f"y ~ x * C(g, reference='{level}')", made_up(), **options).test("x") for level in "ac"]
    assert tables[0].row(0)[1:5] == pytest.approx(tables[1].row(0)[1:5]) and "type II" in tables[0]["note"][0]


def test_the_default_equals_its_definition():
    data = made_up(70)
    X, y = matrix(data, ("x", "z", "w")), data["y"]
    Q = np.linalg.qr(X)[0]
    M, A = np.eye(70) - Q @ Q.T, Q[:, 2:]
    U = A / np.diag(M)[:, None]
    V, K = U.T * (M @ y) ** 2 @ U, M @ np.diag((U**2).sum(axis=1)) @ M
    statistic = ((y @ A) ** 2).sum() / np.trace(V) * np.trace(K) / 2
    df = np.trace(V) ** 2 / (V**2).sum(), np.trace(K) ** 2 / (K**2).sum()
    found = rb.fit("y ~ x + z + w", data, method="jackknife").test("z", "w").row(0)[1:5]
    assert found == pytest.approx((statistic, *df, stats.f.sf(statistic, *df)), rel=1e-9)


def test_a_tiny_group_neither_hides_an_effect_nor_invents_one():
    rng, group = np.random.default_rng(0), np.repeat(list("abcde"), [50, 25, 33, 30, 2])

    def rejects(effect):
        y = rng.normal(size=140) * (1 + (group == "b")) + effect * (group == "c")
        return rb.fit("y ~ g", {"y": y, "g": group}).test("g")["p_value"][0] < 0.05

    assert np.mean([rejects(0) for _ in range(400)]) <= 0.07 and np.mean([rejects(2) for _ in range(100)]) >= 0.95
