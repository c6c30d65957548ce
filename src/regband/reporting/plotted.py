"""The numbers behind the plots, so that drawing computes nothing. All come from a bounded sample."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import betaincinv, ndtri

from regband import limits
from regband.arrays import Array
from regband.covariance.sandwich import SINGULAR
from regband.data.batch import Batch, Use, Values
from regband.data.calendar import DAY, to_clock
from regband.errors import RegbandError, choose, listed
from regband.fitting.passes import Passes
from regband.fitting.subsample import join, take
from regband.fitting.working import Working
from regband.formula.families import Family
from regband.frozen import frozen
from regband.inference.confidence import Confidence
from regband.inference.forecast import future_rows
from regband.inference.new import NewRows
from regband.inference.prediction import Prediction
from regband.inference.regression import Fitted, Regression
from regband.predictive.scales import IDENTITY
from regband.present.plots.contents import Axis, Diagnostics, GroupedMeans, Intervals, Tables, widest
from regband.reporting.estimates import each_level, response_of
from regband.reporting.order import natural
from regband.reporting.response import shown, units_of
from regband.results import Result

_STEPS = 10  # of a forecast with no seasons


def _passes(regression: Regression) -> Passes:
    return regression.with_rows("This plot").dependence.passes


def _axis(regression: Regression, use: Use, values: Array) -> Axis:
    """A category's levels are put in their natural order."""
    levels = regression.estimate.design.learnt.levels.get(use)
    if levels is None:
        return Axis(use.name, values, regression.estimate.readings[use].kind == "date", None, units_of(regression, use))
    order = natural(levels)
    return Axis(use.name, np.argsort(order)[np.rint(values).astype(int)], labels=[levels[i] for i in order])


def _time_axis(regression: Regression, values: Values) -> Axis:
    """Times such as 202312 become the dates that they spell."""
    time, calendar = regression.clock, regression.timeline.calendar
    assert time is not None
    if calendar.coding == "number":
        return Axis(time.name, values[time])
    return Axis(time.name, to_clock(values[time], calendar.coding, calendar.zone) / DAY, is_date=True)


def _ask(question: Prediction, rows: NewRows | Values) -> Tables:
    new = rows if isinstance(rows, NewRows) else NewRows.of(question.regression, rows)
    return each_level(question, lambda level: new.answer(replace(question, levels=level)))


def _observed(question: Prediction, values: Values) -> Array:
    result: Array = question.scale.inverse(question.regression.estimate.design.response(values))
    return result


def along_predictor(question: Prediction, name: str | None, at: Any, points: int) -> Intervals:
    """The line against one predictor, with the others at `at` or at typical values. The data is moved there too."""
    regression = question.regression
    design, spec, rows = regression.estimate.design, regression.estimate.design.spec, _passes(regression).sample
    names, levels = list(dict.fromkeys(use.name for use in spec.predictors)), design.learnt.levels
    if not names:
        raise RegbandError("The formula has no predictor to plot against.")
    first = min(spec.predictors, key=lambda use: use in levels).name
    name = choose("x", first if name is None else name, names)
    uses = sorted((use for use in spec.predictors if use.name == name), key=lambda use: use not in levels)
    values, given = rows.rows.values, dict(at) if isinstance(at, Mapping) else {}
    if at is not None and not isinstance(at, Mapping):
        raise RegbandError("at gives one value for each of some predictors, as in at={'size': 90}.")
    others = [use for use in dict.fromkeys((*spec.predictors, *spec.in_weights)) if use not in uses]
    fixed = {
        use: np.bincount(values[use].astype(int)).argmax() if use in levels else np.median(values[use])
        for use in others
    }
    if given:
        for key in given:
            choose("at", key, [use.name for use in others])
        chosen = NewRows.open(regression, given, leave=[other for other in names if other not in given]).first()
        fixed |= {use: column[0] for use, column in chosen.values.items()}
    if uses[0] in levels:
        grid = take({use: values[use] for use in uses}, np.unique(values[uses[0]], return_index=True)[1])
    else:
        grid = dict.fromkeys(uses, np.linspace(*_passes(regression).extent.ranges[uses[0]], 200))

    def with_fixed(varying: Values) -> Values:
        return varying | {use: np.full(len(varying[uses[0]]), float(value)) for use, value in fixed.items()}

    some = take({use: values[use] for use in uses}, slice(points))
    on_line = replace(question, interval="none", scale=IDENTITY, levels=Confidence((0.95,)))
    line = on_line(on_line.predictor.plain().encode(Batch.of(with_fixed(some)), ranges=False))[0]["estimate"]
    grouped = response_of(question).chance
    if spec.family:
        x, moved = _moved_by_link(spec.family, rows, some[uses[0]], line, grouped, uses[0] in levels)
    else:
        typical_root = np.sqrt(spec.weights.of(with_fixed(some))) if spec.weights else 1
        x, moved = some[uses[0]], question.scale.inverse(line + rows.residuals[:points] / typical_root)
    held = ", ".join(f"{use.name} = {shown(regression, use, float(value))}" for use, value in fixed.items())
    caption = f"At {held}. The points are adjusted to these values." if held else ""
    axis, data = (_axis(regression, uses[0], each) for each in (grid[uses[0]], x))
    name = ("Adjusted groups" if fixed else "Groups of rows") if grouped else "Adjusted points" if fixed else "Data"
    return Intervals(axis, _ask(question, with_fixed(grid)), (data.values, moved), caption, name)


def _bins(values: Array) -> Array:
    """Each row's group: its value where there are few, and otherwise one of about equal size. Ties stay together."""
    count = int(np.clip(np.sqrt(len(values)) / 2, 5, 20))
    values = np.round((values - values.min()) / (np.ptp(values) or 1), 9)  # so that rounding breaks no tie
    if len(np.unique(values)) > count:
        values = np.searchsorted(np.quantile(values, np.arange(1, count) / count), values)
    return np.unique(values, return_inverse=True)[1]


def _group_means(groups: Array, weights: Array, *columns: Array) -> list[Array]:
    return [np.bincount(groups, weights * column) / np.bincount(groups, weights) for column in columns]


def _moved_by_link(
    family: Family, rows: Working, x: Array, line: Array, grouped: bool, category: bool
) -> tuple[Array, Array]:
    """Points that miss the line by the ratio, of odds or of means, by which they miss their own fitted values."""
    assert rows.means is not None
    kept = np.flatnonzero((rows.roots[: len(x)] > 0) & ~np.isnan(line))  # a separated row has no such ratio
    x, line, actual, fitted = (each[kept] for each in (x, line, rows.response, rows.means))
    if grouped:
        groups = np.unique(x, return_inverse=True)[1] if category else _bins(x)
        x, line, actual, fitted = _group_means(groups, rows.given_weights[kept], x, line, actual, fitted)
    with np.errstate(all="ignore"):
        return x, family.mean(family.link(line) + family.link(actual) - family.link(fitted))


@frozen
class _First:
    """The first rows of a pass."""

    values: Values
    most: int

    def __add__(self, other: "_First") -> "_First":
        return _First(take(join([self.values, other.values]), slice(self.most)), self.most)


def _latest(regression: Regression, most: int) -> Values:
    return take(_passes(regression).series.rows.rows.values, slice(-most, None))


def observations(question: Prediction, most: int, order: object) -> Intervals:
    """Fitted rows with their intervals: a sample by estimate, the first in the data, or the latest in time."""
    regression, passes = question.regression, _passes(question.regression)
    orders = [*["time"] * bool(regression.clock), "estimate", "rows"]
    order, positions = choose("order", orders[0] if order is None else order, orders), 1.0 + np.arange(most)
    positions = positions[: regression.estimate.nobs]
    if order == "time":
        values = _latest(regression, most)
        which, axis = "The last", _time_axis(regression, values)
    elif order == "rows":
        values = passes.scan(lambda block: _First(take(block.rows.values, slice(most)), most), "Reading rows").values
        which, axis = "The first", Axis("Rows used, in the order of the data", positions)
    else:
        values = take(passes.sample.rows.values, slice(most))
        values = take(values, np.argsort(passes.working(values).centre))
        which, axis = "A sample of", Axis("Rows in order of their fitted value", positions)
    caption = f"{which} {most:,} of {regression.estimate.nobs:,} rows." * (regression.estimate.nobs > most)
    return Intervals(axis, _ask(question, values), (axis.values, _observed(question, values)), caption)


def _after_history(question: Prediction, values: Values, tables: Tables, caption: str = "") -> Intervals:
    regression, history = question.regression, None
    axis = _time_axis(regression, values)
    if isinstance(regression, Fitted):  # a saved model has no history to show
        past = _latest(regression, max(5 * len(axis.values), 48))
        history = _time_axis(regression, past).values, _observed(question, past)
    return Intervals(axis, tables, history, caption)


def future(question: Prediction, steps: object, new: Any) -> Intervals:
    """By default, one cycle of the seasons."""
    regression = question.regression
    if steps is None and regression.clock:
        steps = period if (period := regression.timeline.calendar.period) > 1 else _STEPS
    rows = new if isinstance(new, NewRows) else future_rows(regression, steps, new)
    return _after_history(question, rows.first(limits.STEPS).values, _ask(question, rows))


def row_names(table: Result, keep: Sequence[str]) -> list[str]:
    names = (", ".join(filter(None, (table[name][row] for name in keep))) for row in range(len(table)))
    return [name or f"Row {row + 1}" for row, name in enumerate(names)]


def new_rows(question: Prediction, new: Any, keep: Sequence[str], most: int) -> Intervals:
    """Predictions in the order given, or against time after the latest fitted rows."""
    regression, time = question.regression, question.regression.clock
    if new is None:
        raise RegbandError("This plot shows new rows. Give them as new=.")
    rows, keep = NewRows.open(regression, new, keep), list(map(str, listed(keep)))
    values, tables = rows.first(most).values, _ask(question, rows.head(most))
    table, caption = widest(tables), f"The first {most:,} rows." if (rows.source.rows or 0) > most else ""
    if time and time in values and not keep:
        return _after_history(question, values, tables, caption)
    if keep:
        return Intervals(Axis("", np.arange(len(table)), labels=row_names(table, keep)), tables, None, caption)
    return Intervals(Axis("New row", 1.0 + np.arange(len(table))), tables, None, caption)


def diagnostics(regression: Regression, points: int) -> Diagnostics:
    rows, solution = _passes(regression).sample, regression.estimate
    if solution.exact:
        raise RegbandError("The fit is exact, so there are no residuals to plot.")
    usable = rows.leverage < SINGULAR
    fitted, leverage = rows.centre[usable], rows.leverage[usable]
    standardised, count = rows.residuals[usable] / np.sqrt(solution.variance * (1 - leverage)), len(leverage)
    groups = np.array_split(np.argsort(fitted), int(np.clip(np.sqrt(count) / 1.5, 1, 20)))
    trend = np.array(
        [[fitted[some].mean(), standardised[some].mean(), np.abs(standardised[some]).mean()] for some in groups]
    ).T
    ranks = np.unique(
        np.r_[np.linspace(1, count, 400).round(), np.arange(1, min(count, 100)), count - np.arange(min(count, 100))]
    )
    envelope = [ndtri(betaincinv(ranks, count + 1 - ranks, p)) for p in (0.025, 0.975)]
    quantiles = np.array(
        [ndtri((ranks - 0.375) / (count + 0.25)), np.sort(standardised)[ranks.astype(int) - 1], *envelope]
    )
    return Diagnostics(fitted[:points], standardised[:points], leverage[:points], trend, quantiles)


def calibration(regression: Regression, points: int) -> GroupedMeans:
    """Binned residuals, as in Gelman and Hill (2007), section 5.6. Separated rows are left out."""
    rows, solution = _passes(regression).sample, regression.estimate
    family, kept = solution.design.spec.family, (rows.roots > 0) & (rows.leverage < SINGULAR)
    assert family is not None and rows.means is not None
    if solution.exact or not kept.any():
        raise RegbandError("The fit is exact, so there are no residuals to plot.")
    fitted, actual, weights, leverage = (
        each[kept] for each in (rows.means, rows.response, rows.given_weights, rows.leverage)
    )
    groups, variance = _bins(fitted), solution.variance * family.variance(fitted)
    standardised = (actual - fitted) * np.sqrt(weights / variance / (1 - leverage))
    expected, found, pooled = _group_means(groups, weights, fitted, actual, variance)
    margin = ndtri(0.975) * np.sqrt(pooled / np.bincount(groups, weights))
    (squares,) = _group_means(groups, np.ones(len(groups)), standardised**2)
    return GroupedMeans(expected, found, margin, np.sqrt(squares), leverage[:points], standardised[:points])
