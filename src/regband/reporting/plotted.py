"""The numbers behind the plots, so that drawing computes nothing. All come from a bounded sample."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import betaincinv, ndtri

from regband.arrays import Array
from regband.covariance.sandwich import SINGULAR
from regband.data.batch import Use, Values
from regband.errors import RegbandError, choose
from regband.fitting.passes import Passes
from regband.fitting.subsample import take
from regband.inference.new import NewRows
from regband.inference.prediction import Prediction
from regband.inference.regression import Fitted, Regression
from regband.predictive.scales import IDENTITY
from regband.present.plots.contents import Axis, Diagnostics, Intervals
from regband.results import Result


def _passes(regression: Regression) -> Passes:
    return regression.with_rows("This plot").dependence.passes


def _axis(regression: Regression, use: Use, values: Array) -> Axis:
    levels = regression.estimate.design.learnt.levels.get(use)
    return Axis(
        use.name, values, regression.estimate.readings[use].kind == "date", None if levels is None else list(levels)
    )


def _ask(question: Prediction, values: Values) -> Result:
    return NewRows.of(question.regression, values).answer(question)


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
    line = _ask(replace(question, interval="none", scale=IDENTITY), with_fixed(some))["estimate"]
    typical_root = np.sqrt(fixed[spec.weights]) if spec.weights in fixed else rows.roots[:points]
    data = some[uses[0]], question.scale.inverse(line + rows.residuals[:points] / typical_root)
    held = ", ".join(f"{use.name} = {regression.estimate.shown(use, float(value))}" for use, value in fixed.items())
    caption = f"At {held}. The points are adjusted to these values." if held else ""
    return Intervals(_axis(regression, uses[0], grid[uses[0]]), _ask(question, with_fixed(grid)), data, caption)


def observations(question: Prediction, most: int, in_time: bool = False) -> Intervals:
    """Fitted rows with their intervals: by fitted value, or the latest ones in time."""
    regression, time = question.regression, question.regression.clock if in_time else None
    values = (
        take(_passes(regression).series.rows.rows.values, slice(-most, None))
        if time
        else take(_passes(regression).sample.rows.values, slice(most))
    )
    if not time:
        values = take(values, np.argsort(_passes(regression).working(values).centre))
    observed = question.scale.inverse(regression.estimate.design.response(values))
    axis = (
        _axis(question.regression, time, values[time])
        if time
        else Axis("Rows in order of their fitted value", 1.0 + np.arange(len(observed)))
    )
    nobs = regression.estimate.nobs
    caption = f"{'The last' if time else 'A sample of'} {most:,} of {nobs:,} rows." if nobs > most else ""
    return Intervals(axis, _ask(question, values), (axis.values, observed), caption)


def new_rows(question: Prediction, new: Any, most: int) -> Intervals:
    """Predictions in the order given, or against time after the latest fitted rows."""
    regression, time = question.regression, question.regression.clock
    if new is None:
        raise RegbandError("This plot shows new rows. Give them as new=.")
    rows = NewRows.open(regression, new)
    values, table = rows.first(most).values, rows.head(most).answer(question)
    caption = f"The first {most:,} rows." if (rows.source.rows or 0) > most else ""
    if not time or time not in values:
        return Intervals(Axis("New row", 1.0 + np.arange(len(table))), table, None, caption)
    if not isinstance(regression, Fitted):  # a saved model has no history to show
        return Intervals(_axis(regression, time, values[time]), table, None, caption)
    history = observations(replace(question, interval="none"), max(6 * len(table), 48), in_time=True)
    return Intervals(_axis(regression, time, values[time]), table, history.data, caption)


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
