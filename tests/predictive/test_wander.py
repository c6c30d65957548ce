import json
from dataclasses import asdict, replace

import numpy as np
import pytest
from scipy import linalg, signal, stats

import regband as rb
from regband.errors import RegbandError
from regband.predictive.wander import Ahead, Original, Wander, kalman, learn, learning, search
from regband.predictive.wander.parts import AR, LEVEL, NOISE, SEASON, SLOPE
from regband.predictive.wander.settings import POWERS, prior


def design(times, period=1):
    return np.c_[np.ones(len(times)), times, np.rint(times)[:, None] % period == np.arange(1, period)]


def fitted(y, times, period=1, x=None, roots=None):
    """The arguments of `learn`, the rows at the times that are left over, and the line there."""
    n, x = len(y), design(times, period) if x is None else x
    each = np.ones(len(times)) if roots is None else roots
    q, r = np.linalg.qr(x[:n] * each[:n, None])
    line, directions = q.T @ (y * each[:n]), np.linalg.solve(r.T, x[n:].T)
    arguments = q.T, y * each[:n] - q @ line, y, None if roots is None else roots[:n], times[:n], period
    return arguments, Ahead(directions, times[n:] - times[n - 1], each[n:]), line @ directions


def forecast(y, steps, period=1):
    arguments, ahead, line = fitted(y, np.arange(len(y) + steps), period)
    rows = learn(*arguments).rows(ahead)
    return rows._replace(estimate=line + rows.estimate)


def autoregression(rng, rho, rows):
    return signal.lfilter([1], [1, -rho], rng.normal(size=rows + 200))[200:]


def dense(variances, rho, times, sizes, roots, period, rate):
    """The covariance of the unweighted errors, by adding up the response to shocks at many moments in each gap."""
    nodes, shares = np.polynomial.legendre.leggauss(12)
    gaps = np.diff(times)[:, None]
    moments = (times[:-1, None] + gaps * (nodes + 1) / 2).ravel()
    masses = (gaps * shares / 2 * sizes[1:, None] ** 2).ravel()
    felt = times[:, None] > moments
    climbed = felt * (1 - np.exp(-rate * (times[:, None] - moments))) / rate
    first = (1 - np.exp(-rate * (times - times[0]))) / rate
    walk, apart = kalman.RUN_IN + felt * masses @ felt.T, np.rint(times)[:, None] - np.rint(times)
    stationary = variances[AR] * abs(rho) ** np.abs(times[:, None] - times) * np.sign(rho) ** apart
    return (
        (stationary + variances[NOISE] * np.eye(len(times))) * np.outer(sizes / roots, sizes / roots)
        + (variances[LEVEL] + variances[SEASON] * (apart % period == 0)) * walk
        + variances[SLOPE] * (climbed * masses @ climbed.T + np.outer(first, first) / (2 * rate))
    )


def awkward(period, fractional):
    """A weighted series with gaps and a predictor, and six future rows that are out of order and repeat a time."""
    rng = np.random.default_rng(period)
    times = np.cumsum(rng.exponential(size=96) if fractional else rng.choice([1, 1, 1, 2, 9], 96))
    times[90:] = times[89] + np.array([3, 1, 40, 3, 2, 15]) * (0.7 if fractional else 1)
    x, roots = np.c_[design(times, period), rng.normal(size=96)], np.exp(rng.normal(2, 0.5, 96))
    return *fitted(30 + rng.normal(size=90).cumsum(), times - times[89], period, x, roots), times - times[89], roots


@pytest.mark.parametrize(("period", "fractional"), [(1, False), (4, False), (1, True), (7, True)])
def test_each_setting_gives_what_dense_generalised_least_squares_gives(period, fractional, monkeypatch):
    arguments, ahead, _, times, roots = awkward(period, fractional)
    (q, residuals, response, *_), settings, found = arguments, prior(period, True), []
    sizes, order = np.r_[learning._sizes(response, period), np.ones(6)], np.argsort(times, kind="stable")
    roots, typical = roots / stats.gmean(roots[:90]), stats.gmean(roots[:90])
    x, y, back = q.T / roots[:90, None] / typical, residuals / roots[:90] / typical, np.argsort(order)
    history = kalman.History(np.vstack([q, residuals]), roots[:90], sizes[:90], times[:90] * 1.0, period, 1 / 90)
    monkeypatch.setattr(learning, "_SWINGING", np.inf)  # so that each setting is the only one tried
    chosen = [settings.correlations.argmin(), settings.variances[:, SLOPE].argmax(), 3, 10, 30]
    for i in chosen:
        size = sizes[order] ** POWERS[settings.powers[i]]
        v = dense(settings.variances[i], settings.correlations[i], times[order], size, roots[order], period, 1 / 90)
        v = v[back][:, back]
        past = linalg.cho_factor(v[:90, :90])
        covariance, carried = linalg.inv(x.T @ linalg.cho_solve(past, x)), linalg.cho_solve(past, v[:90, 90:]).T
        change = covariance @ x.T @ linalg.cho_solve(past, y)
        left, df, moved = y - x @ change, 90 - len(q), ahead.directions.T - carried @ x
        variance = left @ linalg.cho_solve(past, left) / df
        mean = ahead.directions.T @ change + carried @ left
        errors = variance * (v[90:, 90:] - carried @ v[:90, 90:] + moved @ covariance @ moved.T)
        found.append(np.linalg.slogdet(covariance)[1] - np.linalg.slogdet(v[:90, :90])[1] - df * np.log(variance))

        monkeypatch.setattr(learning, "prior", lambda *_, i=i: settings[[i]])
        wander, multiples = learn(*arguments), np.arange(1.0, 7)
        rows, total = wander.rows(ahead), wander.total(ahead, multiples)
        assert rows.estimate == pytest.approx(mean, rel=1e-5, abs=1e-6)
        assert rows.actual.quantile(0.9) == pytest.approx(stats.t.ppf(0.9, df, mean, errors.diagonal() ** 0.5), 1e-5)
        assert total.estimate == pytest.approx(multiples @ mean, rel=1e-5)
        assert total.scale**2 == pytest.approx(multiples @ errors @ multiples, rel=1e-5)
    assert np.diff(kalman.generalised(history, settings[chosen]).likelihood) == pytest.approx(
        np.diff(found) / 2, abs=1e-4
    )


def test_taking_a_few_settings_at_a_time_changes_nothing(monkeypatch):
    arguments, ahead, *_ = awkward(4, False)
    whole = learn(*arguments).rows(ahead)
    monkeypatch.setattr(kalman, "_FLOATS", 20_000)
    assert np.array(learn(*arguments).rows(ahead)) == pytest.approx(np.array(whole), rel=1e-7)


def test_a_row_is_the_same_alone_or_as_a_total_and_holds_its_expected_value():
    arguments, ahead, *_ = awkward(4, False)
    wander = learn(*arguments)
    rows, probabilities = wander.rows(ahead), np.array([0.001, 0.1, 0.45, 0.55, 0.975, 0.9999])
    for i in range(6):
        one = Ahead(*(each[..., i : i + 1] for each in ahead[:3]))
        assert np.ravel(wander.rows(one)) == pytest.approx(np.array(rows)[:, i])
        assert np.ravel(wander.total(one)) == pytest.approx(np.array(rows)[:, i])
    actual, expected = rows.actual.quantile(probabilities), rows.expected.quantile(probabilities)
    assert rows.actual.below(actual) == pytest.approx(probabilities)
    assert (np.sign(actual - expected) == np.sign(probabilities - 0.5)).all()


@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_the_units_of_the_response_and_of_the_weights_do_not_matter(unit):
    (q, residuals, y, roots, *rest), ahead, *_ = awkward(4, False)
    plain = learn(q, residuals, y, roots, *rest).rows(ahead)
    other = Ahead(ahead.directions / 1000, ahead.horizons, ahead.roots * 1000)
    scaled = learn(q, residuals * unit * 1000, y * unit, roots * 1000, *rest).rows(other)
    assert scaled.actual.quantile(0.9) / unit == pytest.approx(plain.actual.quantile(0.9), rel=1e-6)


@pytest.mark.parametrize(
    ("rows", "period", "errors"),
    [
        (10, 1, lambda rng, n: rng.normal(size=n)),
        (40, 1, lambda rng, n: rng.normal(size=n).cumsum()),
        (40, 1, lambda rng, n: autoregression(rng, -0.7, n)),
        (40, 1, lambda rng, n: rng.normal(size=n) + 0.2 * rng.normal(size=n).cumsum().cumsum()),
        (40, 4, lambda rng, n: rng.normal(size=n) + 0.5 * rng.normal(size=(n // 4, 4)).cumsum(axis=0).ravel()),
        (40, 1, lambda rng, n: rng.poisson(0.7, n) * 1.0),
    ],
    ids=["short", "walk", "alternating", "slope", "seasons", "counts"],
)
def test_rows_and_totals_are_covered(rows, period, errors):
    rng, each, totals = np.random.default_rng(0), [], []
    for _ in range(200):
        y = errors(rng, rows + 4)
        arguments, ahead, line = fitted(y[:rows], np.arange(rows + 4), period)
        wander = learn(*arguments)
        each.append(wander.rows(ahead).actual.below(y[rows:] - line))
        totals.append(wander.total(ahead).actual.below((y[rows:] - line).sum()))
    each, totals = np.abs(2 * np.array(each) - 1), np.abs(2 * np.array(totals) - 1)
    assert 0.74 < (each < 0.8).mean() < 0.9 and 0.92 < (each < 0.95).mean() < 0.99 and (totals < 0.95).mean() > 0.9


def test_shocks_follow_the_size_of_a_positive_series_unless_told_not_to():
    size = np.linspace(10, 200, 101)
    y = size * (1 + 0.1 * np.random.default_rng(0).normal(size=101))
    (q, residuals, response, *rest), ahead, _ = fitted(y[:100], np.arange(101))
    following, constant = (learn(q, residuals, each, *rest).rows(ahead).scale[0] for each in (response, None))
    assert following == pytest.approx(20, rel=0.15) and constant < 15


@pytest.mark.parametrize("rho", [-0.7, 0.8, 0.97])
def test_a_long_tame_series_gives_the_known_forecast(rho):
    y, steps = np.arange(12_000) / 10 + autoregression(np.random.default_rng(0), rho, 12_000), np.arange(1, 21)
    arguments, ahead, _ = fitted(y, np.arange(12_020))
    rows, deviations = learn(*arguments).rows(ahead), np.sqrt((1 - rho ** (2 * steps)) / (1 - rho**2))
    assert rows.actual.quantile(0.975) - rows.estimate == pytest.approx(1.96 * deviations, rel=0.05)
    assert (np.abs(rows.estimate - rho**steps * arguments[1][-1]) < deviations / 8).all()


def test_a_long_series_whose_slope_walks_gives_the_known_forecast():
    y, steps = np.random.default_rng(0).normal(size=5_000).cumsum().cumsum(), np.arange(1, 11)
    rows, deviations = forecast(y, 10), np.sqrt(np.cumsum(steps**2))
    assert rows.scale == pytest.approx(deviations, rel=0.06)
    assert (np.abs(rows.estimate - y[-1] - steps * (y[-1] - y[-2])) < deviations / 4).all()


@pytest.mark.parametrize("rows", [search.FIRST_ROWS, 2 * search.FIRST_ROWS, search.AFFORDABLE_ROWS])
def test_one_more_early_row_brings_no_jump_where_the_search_changes(rows):
    y = autoregression(np.random.default_rng(0), 0.8, rows + 1)
    fewer, more = forecast(y[1:], 12), forecast(y, 12)
    assert more.scale == pytest.approx(fewer.scale, rel=0.02)
    assert (np.abs(more.estimate - fewer.estimate) < 0.03 * fewer.scale).all()


def test_a_coefficient_that_only_early_rows_show_is_right():
    rng, times = np.random.default_rng(0), np.arange(1_502)
    x = np.c_[design(times), (times < 200) & (times % 5 == 0) | (times == 1_501)]
    arguments, ahead, line = fitted((7 * x[:, 2] + rng.normal(size=1_502).cumsum())[:1_500], times, x=x)
    estimate = line + learn(*arguments).rows(ahead).estimate
    assert estimate[1] - estimate[0] == pytest.approx(7, abs=0.4)


@pytest.mark.parametrize("rows", [8, 600])
@pytest.mark.parametrize(("level", "slope"), [(0, 0), (5, 0), (5, 2)])
def test_an_exact_series_goes_on_exactly(rows, level, slope):
    found = forecast(level + slope * np.arange(rows, dtype=float), 3)
    assert np.array(found.actual.bounds(0.025)) == pytest.approx(np.tile(level + slope * (rows + np.arange(3)), (2, 1)))
    assert found.actual.below(found.estimate + np.array([-1, 1, 1])) == pytest.approx([0, 1, 1])


@pytest.mark.parametrize("gap", [1e3, 1e6, 1e9])
def test_a_vast_gap_or_horizon_is_no_trouble(gap):
    times = np.r_[np.arange(30), gap + np.arange(31), 1e12]
    y = np.random.default_rng(0).normal(size=60) + 100 * (times[:60] > 30)
    arguments, ahead, line = fitted(y, times, 4, x=np.ones((62, 1)))
    rows = learn(*arguments).rows(ahead)
    assert line[0] + rows.estimate[0] == pytest.approx(100, abs=1) and 0.7 < rows.scale[0] < 2 < rows.scale[1] < np.inf


def test_as_many_coefficients_as_rows_are_refused():
    with pytest.raises(RegbandError, match="more rows than"):
        learn(np.eye(8), np.zeros(8), None, None, np.arange(8), 1)


def test_the_model_is_small_and_survives_json():
    arguments, ahead, _ = fitted(50 + np.random.default_rng(0).normal(size=400).cumsum(), np.arange(403), 12)
    wander = learn(*arguments)
    text = json.dumps(asdict(wander), default=np.ndarray.tolist)
    again = Wander(**{name: np.array(each) if type(each) is list else each for name, each in json.loads(text).items()})
    assert len(text) < 40_000 and np.array(again.rows(ahead)) == pytest.approx(np.array(wander.rows(ahead)))


INVERSES = {"log": (np.exp, np.exp), "sqrt": (lambda z: np.maximum(z, 0) ** 2, lambda z: 2 * np.maximum(z, 0))}


@pytest.mark.parametrize("name", INVERSES)
@pytest.mark.parametrize(("noise", "level"), [(0.5, 0), (0.05, 0.02), (0, 0.04)])
def test_original_units_match_a_simulation_of_the_model(name, noise, level):
    variances, (inverse, slope), rng = np.zeros((1, 5)), INVERSES[name], np.random.default_rng(0)
    variances[0, [NOISE, LEVEL]] = noise, level
    wander = Wander(1, 0.01, 10**6, 1.0, np.ones(1), variances, np.zeros(1), np.zeros((1, 4)), np.diag([0.1, 0, 0, 0]))
    ahead, line, original = (
        Ahead(np.ones((1, 12)), np.arange(1, 13)),
        np.linspace(2, 3, 12),
        Original(wander, inverse, slope),
    )
    shocks = noise**0.5 * rng.normal(size=(100_000, 12)) + level**0.5 * rng.normal(size=(100_000, 12)).cumsum(axis=1)
    actual = inverse(line + shocks + 0.1 * rng.normal(size=(100_000, 1)))
    rows, total = original.rows(ahead, line), original.total(ahead, line)
    assert rows.estimate == pytest.approx(inverse(line + shocks).mean(axis=0), rel=0.01)
    assert total.estimate == pytest.approx(rows.estimate.sum())
    for p in (0.025, 0.5, 0.975):
        expected = inverse(line + shocks + 0.1 * stats.norm.ppf(p)).mean(axis=0)
        assert rows.actual.quantile(p) == pytest.approx(np.quantile(actual, p, axis=0), rel=0.05)
        assert rows.expected.quantile(p) == pytest.approx(expected, rel=0.01)
        assert total.actual.quantile(p) == pytest.approx(np.quantile(actual.sum(axis=1), p), rel=0.05)
        assert total.expected.quantile(p) == pytest.approx(expected.sum(), rel=0.01)
        assert total.actual.below(total.actual.quantile(p)) == pytest.approx(p)


def test_a_mean_after_a_logarithm_stays_inside_its_bounds_however_wide_they_are():
    arguments, ahead, line = fitted(np.random.default_rng(0).normal(size=8).cumsum(), np.arange(48))
    original = Original(replace(learn(*arguments), df=3), np.exp, np.exp)
    for found in (original.rows(ahead, line), original.total(ahead, line)):
        (low, high), (least, most) = found.expected.bounds(0.025), found.actual.bounds(0.025)
        assert (np.diff([least, low, found.estimate, high, most], axis=0) >= 0).all() and np.isfinite(most).all()
        assert (found.estimate < found.actual.quantile(0.9)).all()


def test_a_series_that_is_often_zero_gives_zero_its_chance():
    rng, found = np.random.default_rng(0), []
    for _ in range(40):
        y = (rng.random(72) < 0.3) * rng.gamma(2, 5, 72)
        fit = rb.fit("y ~ 1", {"y": y[:60], "t": np.arange(60)}, time="t")
        chances = fit.probability({"t": [60, 70]}, above=0)["probability"]
        found.append([np.mean(y[60:] <= fit.forecast(12)["pred_high"].to_numpy()), chances.mean()])
    covered, chance = np.mean(found, axis=0)
    assert 0.94 < covered < 0.995 and 0.22 < chance < 0.4


def test_the_rise_of_a_cycle_is_not_carried_on():
    t = np.arange(221)
    y = 100 * np.sin(np.cumsum(2 * np.pi / 11 + np.random.default_rng(0).normal(0, 0.1, len(t))))
    end = 200 + int(np.diff(y)[199:].argmax())
    assert rb.fit("y ~ t", {"y": y[: end + 1], "t": t[: end + 1]}, time="t").forecast(11)["estimate"].max() < 200


def held_out(draw, rows, steps):
    """The share of values covered, and the mean width, over some series."""
    rng, found = np.random.default_rng(0), []
    for _ in range(60):
        y = draw(rng, rows + steps)
        table = rb.fit("y ~ t", {"y": y[:rows], "t": np.arange(rows)}, time="t").forecast(steps)
        low, high = table["pred_low", "pred_high"].to_numpy().T
        found.append([np.mean((low <= y[rows:]) & (y[rows:] <= high)), np.mean(high - low)])
    return np.mean(found, axis=0)


def test_growth_by_a_percentage_is_covered_without_a_logarithm():
    assert held_out(lambda rng, n: np.exp(rng.normal(0.05, 0.02, n).cumsum()), 40, 12)[0] > 0.93


def test_a_steep_series_that_keeps_to_its_line_keeps_narrow_bounds():
    covered, width = held_out(lambda rng, n: 3 * np.arange(n) + rng.normal(size=n), 100, 12)
    assert covered > 0.95 and width < 1.5 * 3.92
