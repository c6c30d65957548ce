import numpy as np
import pytest
from scipy import stats
from support import TABLE, R, covered, made_up, same

import regband as rb

DATA = made_up()
CLASSICAL = rb.fit("y ~ x + z + w", DATA, method="classical")


@pytest.mark.parametrize("options", [{}, {"method": "classical"}, {"cluster": "firm"}, {"time": "t"}], ids=str)
@pytest.mark.parametrize("side", ["both", "lower", "upper"])
def test_the_p_value_is_the_level_at_which_a_bound_is_zero(options, side):
    fit = rb.fit("y ~ z", DATA | {"y": DATA["y"] * (-1 if side == "lower" else 1)}, **options)
    row = fit.confint(1 - fit.confint(side=side)["p_value"][1], side=side).row(1, named=True)
    assert row["conf_low" if side == "lower" else "conf_high"] == pytest.approx(0, abs=1e-8)
    assert abs(row["estimate"]) == pytest.approx(row["critical"] * row["std_error"])


def test_a_linear_contrast_is_a_coefficient_of_another_coding():
    fit = rb.fit("y ~ x * g + I(z^2)", DATA)
    same(
        fit.contrast("g[c] - g[b]", "x + x:g[b]", "2 * I(z ^ 2) / 2"),
        rb.fit("y ~ x * C(g, reference='b') + I(z^2)", DATA).confint()[[3, 1, 4]],
    )
    assert fit.contrast("x - 2")["estimate"][0] == pytest.approx(fit.coef["x"] - 2)


def test_terms_may_be_typed_as_people_type_them():
    fit = rb.fit("y ~ x * C(g)", DATA)
    typed = fit.contrast(["g[b] - g[a]", "g[c]:x", "C(g)[T.b] : x + x:g[a]", "x = 2", "factor(g)['c']"])
    same(typed, fit.contrast("C(g)[b]", "x:C(g)[c]", "x:C(g)[b]", "x - 2", "C(g)[c]"))
    same(fit.test(["g:x"]), fit.test("x:C(g)"))
    with pytest.raises(rb.RegbandError, match="0 by definition"):
        fit.contrast("g[a]")


def test_a_function_of_one_combination_keeps_its_exact_interval_and_test():
    fit = rb.fit("y ~ x + z", DATA)
    curved, plain = fit.contrast("100 * (exp(z + x / 10) - 1)"), fit.contrast("z + x / 10")
    np.testing.assert_allclose(
        curved["estimate", "conf_low", "conf_high"],
        100 * np.expm1(plain["estimate", "conf_low", "conf_high"].to_numpy()),
    )
    np.testing.assert_allclose(curved["statistic", "df", "p_value"], plain["statistic", "df", "p_value"], rtol=1e-7)


def test_fieller_equals_its_quadratic():
    (a, b), V, t = np.array(list(CLASSICAL.coef.values()))[1:3], CLASSICAL.vcov()[1:3, 1:3], stats.t.ppf(0.975, 76)
    ends = np.sort(np.roots([b**2 - t**2 * V[1, 1], -2 * (a * b - t**2 * V[0, 1]), a**2 - t**2 * V[0, 0]]))
    table = CLASSICAL.contrast("x / z", "1 - x / (2 * z)")
    np.testing.assert_allclose(
        table["estimate", "conf_low", "conf_high"], [[a / b, *ends], [1 - a / b / 2, *(1 - ends[::-1] / 2)]], rtol=1e-9
    )


def test_an_unbounded_set_is_never_a_finite_interval():
    table = CLASSICAL.contrast("x / w", f"(x - {CLASSICAL.coef['x']}) / w")
    assert table["conf_low"].is_null().all() and table["conf_high"].is_null().all()
    assert "from -inf to" in table["note"][0] and "every value" in table["note"][1]


@pytest.mark.parametrize("kind", ["plain", "weighted"])
def test_a_whole_category_is_r_anova(kind):
    table = rb.fit("y ~ x + z + g", TABLE, method="classical", weights="w" if kind == "weighted" else None).test("g")
    assert table["statistic", "p_value"].row(0) == pytest.approx(R[kind]["anova"], rel=1e-9)


def test_a_joint_hypothesis_agrees_with_r_and_ignores_repeats():
    table = rb.fit("y ~ x + z + u + g", TABLE, method="hc1").test("x - 2", "z + u", "x + z + u - 2")
    assert (
        table["statistic", "p_value"].row(0) == pytest.approx(R["hypothesis"], rel=1e-9) and table["df_terms"][0] == 2
    )


def test_a_joint_test_of_one_term_is_its_t_test_and_needs_enough_clusters():
    fit = rb.fit("y ~ x + z + w + g", made_up(clusters=3), cluster="firm")
    assert fit.test("z")["p_value"][0] == pytest.approx(fit.confint()["p_value"][2])
    fit = rb.fit("y ~ x + z + w + g", made_up(clusters=3), cluster="firm", method="cr1")
    assert fit.test("x", "z", "w", "g")["p_value"][0] is None


def test_simultaneous_intervals_have_their_closed_forms():
    band = CLASSICAL.predict(DATA, simultaneous=True)
    np.testing.assert_allclose(
        (band["conf_high"] - band["estimate"]) / band["std_error"], np.sqrt(4 * stats.f.ppf(0.95, 4, 76))
    )
    table = CLASSICAL.confint(simultaneous=True)
    correlation = CLASSICAL.vcov() / np.outer(table["std_error"], table["std_error"])
    limits = table["critical"].to_numpy()
    chance = stats.multivariate_t(shape=correlation, df=76).cdf(
        limits, lower_limit=-limits, random_state=0, maxpts=10**5
    )
    assert chance == pytest.approx(0.95, abs=1e-3)
    again = CLASSICAL.contrast("x - 1.5", "z", simultaneous=True)
    at_edge = CLASSICAL.contrast("x - 1.5", "z", simultaneous=True, level=1 - again["p_value"][0])
    assert at_edge["conf_low"][0] == pytest.approx(0, abs=1e-8)


@pytest.mark.parametrize("cluster", [None, "firm"])
def test_the_defaults_cover(cluster):
    grid, hits = {"x": np.repeat(np.linspace(-4, 4, 9), 5), "z": np.tile(np.linspace(0, 12, 5), 9)}, []
    for seed in range(300):
        fit = rb.fit("y ~ x + z", made_up(60, seed), cluster=cluster)
        band = covered(fit.predict(grid, interval="confidence", simultaneous=True), 10 + 2 * grid["x"] - grid["z"] / 2)
        family = covered(fit.confint(simultaneous=True), np.array([10, 2, -0.5]))
        hits.append(
            [
                band.all(),
                family.all(),
                covered(fit.contrast("Intercept / x"), 5)[0],
                covered(fit.contrast("x * z"), -1)[0],
                fit.test("x - 2", "z + 0.5")["p_value"][0] > 0.05,
            ]
        )
    assert np.mean(hits, axis=0).min() >= 0.92


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.confint(95), r"Did you mean 0\.95"),
        (lambda fit: fit.confint(0.05), r"Did you mean 0\.95"),
        (lambda fit: fit.confint("95%"), "a number"),
        (lambda fit: fit.confint([]), "empty"),
        (lambda fit: fit.confint(alpha=0.05), "'level'"),
        (lambda fit: fit.confint(side="lowr"), "'lower'"),
        (lambda fit: fit.contrast("log(z)"), "undefined"),
        (lambda fit: fit.contrast("x > z"), "not arithmetic"),
        (lambda fit: fit.contrast("xx"), "'x'"),
        (lambda fit: fit.contrast("x / 0"), "divides by 0"),
        (lambda fit: fit.contrast(), "at least one"),
        (lambda fit: fit.test("x / z"), "ratio"),
        (lambda fit: fit.predict(errors="adaptiv"), "'adaptive'"),
        (lambda fit: fit.predict(back_transform=True), "none of these"),
        (lambda fit: fit.predict(simultaneous="no"), "True or False"),
        (lambda fit: fit.predict({"x": 1}), "no column 'z' in the new rows"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(rb.RegbandError, match=message):
        call(CLASSICAL)


def test_a_name_with_spaces_needs_no_backticks():
    x, z, y = np.random.default_rng(0).normal(size=(3, 30))
    fit = rb.fit("y ~ Year Built + Lot Size", {"Year Built": x, "Lot Size": z, "y": y})
    assert fit.contrast("Year Built - 2 * Lot Size")["estimate"][0] == pytest.approx(
        np.dot([0, 1, -2], [*fit.coef.values()])
    )
