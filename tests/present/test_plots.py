"""What is drawn is read back from the figure, and held against the fit's own tables or plain arithmetic."""

import io

import matplotlib as mpl
import numpy as np
import polars as pl
import pytest
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from support import made_up

import regband as rb
from regband.reporting.figures import KINDS

DATA = made_up()
FIT = rb.fit("y ~ x + z + g", DATA)
SALES = rb.fit("log(sales) ~ month + season(month)", rb.example("sales"), time="month")
NASTY = "_<b>$\\oops{$"
BOUNDS = ("conf_low", "conf_high")


def bars(ax):
    return [[bar[:, 1] for bar in each.get_segments()] for each in ax.collections if isinstance(each, LineCollection)]


def band(collection):
    x, y = collection.get_paths()[0].vertices.T
    return [(y[x == each].min(), y[x == each].max()) for each in np.unique(x)]


def names(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def ticks(ax):
    return [text.get_text() for text in ax.get_xticklabels()]


@pytest.mark.parametrize("kind", KINDS)
def test_every_plot_draws_awkward_names_and_changes_no_setting(kind):
    data = DATA | {f"y{NASTY}": DATA["y"], NASTY: np.where(DATA["g"] == "a", NASTY, "$a$"), f"x{NASTY}": DATA["x"]}
    how = {"time": "t"} if kind == "forecast" else {"method": "bootstrap"} if kind == "bootstrap" else {}
    fit, new = (
        rb.fit(f"`y{NASTY}` ~ `x{NASTY}` + `{NASTY}` + C(firm)", data, **how),
        {f"x{NASTY}": 0, NASTY: NASTY, "firm": 1},
    )
    given = {"new": new, "keep": NASTY, "terms": NASTY} | ({"x": "firm", "by": NASTY} if kind == "means" else {})
    options = {name: value for name, value in given.items() if name in KINDS[kind]}
    before, own = dict(mpl.rcParams), Figure().add_subplot()
    assert fit.plot(kind, own, **options) is own.figure
    for figure in (own.figure, fit.plot(kind, level=[0.8, 0.95], **options)):
        picture = io.BytesIO()
        figure.savefig(picture, format="svg")
        assert len(picture.getvalue()) > 5_000
    assert dict(mpl.rcParams) == before


def test_the_line_shows_the_intervals_and_levels_asked_for():
    ax = FIT.plot("line", x="z", at={"x": 2, "g": "b"}, interval="confidence", level=[0.5, 0.9]).axes[0]
    assert names(ax) == ["90% for the average", "50% for the average", "Estimate", "Adjusted points"]
    x, y = ax.lines[0].get_data()
    for drawn, level in zip(ax.collections, (0.9, 0.5)):
        table = FIT.predict({"x": 2, "z": x, "g": "b"}, level=level)
        np.testing.assert_allclose(band(drawn), table[BOUNDS])
    np.testing.assert_allclose(y, table["estimate"])
    assert names(rb.fit("y ~ x", DATA).plot("line", interval="none").axes[0]) == ["Estimate", "Data"]


def test_adjusted_points_take_the_scatter_of_the_weight_that_is_held():
    fit = rb.fit("y ~ x", DATA, weights="1 / z^2")
    x, y = fit.plot("line", at={"z": 2}).axes[0].collections[-1].get_offsets().T
    line, order = fit.predict(interval="none")["estimate"].to_numpy(), np.argsort(DATA["x"])
    np.testing.assert_allclose(y[np.argsort(x)], (line + 2 * (DATA["y"] - line) / DATA["z"])[order])


def test_observations_run_by_estimate_or_in_row_order():
    np.testing.assert_allclose(
        bars(FIT.plot("observations").axes[0])[0], FIT.predict().sort("estimate")["pred_low", "pred_high"]
    )
    data = made_up(70_000)  # several blocks
    data["x"][3] = np.nan
    fit = rb.fit("y ~ x", data)
    ax, table = (
        fit.plot("observations", order="rows", interval="confidence").axes[0],
        fit.predict(interval="confidence"),
    )
    np.testing.assert_allclose(bars(ax)[0], table[BOUNDS][:150], rtol=1e-3)
    np.testing.assert_allclose(ax.lines[0].get_ydata(), table["estimate"][:150])
    np.testing.assert_allclose(ax.collections[-1].get_offsets()[:, 1], np.delete(data["y"], 3)[:150])


def test_a_forecast_has_history_and_two_bands_and_a_saved_model_has_the_bands(tmp_path):
    for fit, history in ((SALES, True), (rb.load(SALES.save(tmp_path / "sales.json")), False)):
        ax = fit.plot("forecast", back_transform=True).axes[0]
        for drawn, level in zip(ax.collections, (0.95, 0.8), strict=True):
            table = SALES.forecast(12, level=level, back_transform=True)
            np.testing.assert_allclose(band(drawn), table["pred_low", "pred_high"])
        np.testing.assert_allclose(ax.lines[-1].get_ydata(), table["estimate"])
        assert list(ax.lines[-1].get_xdata()) == list(mpl.dates.date2num(table["month"].to_list()))
        assert ("History" in names(ax)) == history
    past = SALES.plot("forecast", steps=3, back_transform=True).axes[0].lines[0].get_ydata()
    np.testing.assert_allclose(past, pl.read_csv(rb.example("sales"))["sales"][-48:])


def test_means_comparisons_and_effects_are_the_calls_own():
    np.testing.assert_allclose(bars(FIT.plot("means").axes[0])[0], FIT.means("g")[BOUNDS])
    for figure, table in (
        (FIT.plot("compare", to="b"), FIT.compare("g", to="b")),
        (FIT.plot("effects", x="g"), FIT.effects("g")),
    ):
        np.testing.assert_allclose([line.get_xdata() for line in figure.axes[0].lines[:-1:2]], table[BOUNDS])


def test_months_are_drawn_in_calendar_order():
    months = np.array(["Jan", "Feb", "Mar", "Apr"])[np.arange(80) % 4]
    fit = rb.fit("y ~ m", {"m": months, "y": 100 * (np.arange(80) % 4) + DATA["x"]})
    for kind in ("means", "line"):
        ax = fit.plot(kind).axes[0]
        assert ticks(ax) == ["Jan", "Feb", "Mar", "Apr"]
        x, y = ax.lines[0].get_data()
        np.testing.assert_allclose(y, 100 * np.asarray(x), atol=1)


@pytest.mark.parametrize(
    ("term", "to", "reference"),
    [
        ("C(rel, reference=-1)", None, 8),
        ("treated:C(year, reference=8)", None, 8),
        ("treated:C(year)", 8, 8),
        ("treated:C(year)", None, None),
    ],
)
@pytest.mark.parametrize("formula", ["y ~ C(firm) + C(year) + {}", "y ~ {} | firm + year"])
def test_an_event_study_is_the_differences_in_differences_from_its_reference(formula, term, to, reference):
    firm, year = np.divmod(np.arange(240), 12)
    treated = 1 * (firm < 10)
    y = np.random.default_rng(0).normal(size=240) + firm + 3 * treated * (year > 8)
    data = {"y": y, "firm": firm, "year": year, "treated": treated, "rel": np.where(treated, year - 9, -1)}
    fit = rb.fit(formula.format(term), data, method="classical")
    ax = fit.plot("event", terms=term, to=to).axes[0]
    assert ticks(ax) == [str(each - 9 * ("rel" in term)) for each in range(12)]
    ((place,), (zero,)), (x, estimates) = ax.lines[1].get_data(), ax.lines[0].get_data()
    assert zero == 0 and reference in (None, place)
    gaps = y.reshape(2, 10, 12).mean(axis=1).T @ [1, -1]
    np.testing.assert_allclose(estimates, (gaps - gaps[place])[x.astype(int)])
    margin = fit.confint()["critical"].max() * fit.sigma * np.sqrt(4 / 10)  # four means of ten rows
    np.testing.assert_allclose(bars(ax)[0], estimates[:, None] + [-margin, margin])


def test_an_event_study_of_listed_coefficients_leaves_a_gap_where_nothing_is_known():
    fit = rb.fit("y ~ x + never + z", DATA | {"never": np.zeros(80)})
    ax = fit.plot("event", terms=["z", "never", "x"], simultaneous=True).axes[0]
    np.testing.assert_allclose(ax.lines[0].get_ydata(), [fit.coef["z"], np.nan, fit.coef["x"]])
    assert "A gap has no estimate" in " ".join(ax.get_xlabel().split())


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("lines", {}, "'line'"),
        ("actual", {"x": "z"}, "no use for x"),
        ("means", {"interval": "prediction"}, "no use for interval"),
        ("line", {"x": "zz"}, "'z'"),
        ("line", {"interval": "conf"}, "'confidence'"),
        ("observations", {"order": "time"}, "not a value of order"),
        ("forecast", {}, "needs a series"),
        ("means", {"x": "z"}, "is a number"),
        ("event", {}, "terms=.*'g'"),
        ("event", {"terms": "x"}, "List the coefficients"),
        ("event", {"terms": "g", "to": "d"}, "'a', 'b' or 'c'"),
    ],
)
def test_a_plot_that_cannot_be_drawn_says_why(kind, options, message):
    with pytest.raises(rb.RegbandError, match=message):
        FIT.plot(kind, **options)
