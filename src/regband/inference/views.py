"""The numbers behind the plots, so that drawing computes nothing. All come from a bounded sample."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import betaincinv, ndtri

from regband.arrays import Array
from regband.covariance.jackknife import SINGULAR
from regband.covariance.resampled import Resampled
from regband.data.batch import Use, Values
from regband.errors import RegbandError, choose
from regband.inference.analysis import Analysis
from regband.inference.intervals import estimates
from regband.inference.new import NewRows
from regband.inference.original import IDENTITY
from regband.inference.prediction import Prediction
from regband.inference.results import Result
from regband.inference.rows import shown
from regband.leastsq.extent import extent
from regband.leastsq.sample import sample, take
from regband.leastsq.series import series


class Axis(NamedTuple):
    name: str
    values: Array
    is_date: bool = False
    labels: list[str] | None = None  # of a category's levels


class View(NamedTuple):
    """Intervals along an axis, and data to draw with them."""

    axis: Axis
    table: Result
    data: tuple[Array, Array] | None = None
    caption: str = ""


def _axis(analysis: Analysis, use: Use, values: Array) -> Axis:
    regression = analysis.regression
    levels = regression.design.learnt.levels.get(use)
    return Axis(
        use.name, values, regression.source.readings[use].kind == "date", None if levels is None else list(levels)
    )


def _ask(question: Prediction, values: Values) -> Result:
    return NewRows.of(question.analysis, values).answer(question)


def _series_time(analysis: Analysis) -> Use | None:
    spec = analysis.regression.design.spec
    return None if spec.cluster else spec.time


def along_predictor(question: Prediction, name: str | None, at: Any, points: int) -> View:
    """The line against one predictor, with the others at `at` or at typical values. The data is moved there too."""
    analysis, regression = question.analysis, question.analysis.regression
    design, spec, rows = regression.design, regression.design.spec, regression.once(sample)
    names, levels = list(dict.fromkeys(use.name for use in spec.predictors)), design.learnt.levels
    if not names:
        raise RegbandError("The formula has no predictor to plot against.")
    first = min(spec.predictors, key=lambda use: use in levels).name
    name = choose("x", first if name is None else name, names)
    uses = sorted((use for use in spec.predictors if use.name == name), key=lambda use: use not in levels)
    values, given = rows.rows.values, dict(at) if isinstance(at, Mapping) else {}
    if at is not None and not isinstance(at, Mapping):
        raise RegbandError("at gives one value for each of some predictors, as in at={'size': 90}.")
    others = [use for use in dict.fromkeys((*spec.predictors, spec.weights)) if use and use not in uses]
    fixed = {
        use: np.bincount(values[use].astype(int)).argmax() if use in levels else np.median(values[use])
        for use in others
    }
    if given:
        for key in given:
            choose("at", key, [use.name for use in others])
        chosen = NewRows.open(analysis, given, leave=[other for other in names if other not in given]).first()
        fixed |= {use: column[0] for use, column in chosen.values.items()}
    if uses[0] in levels:
        grid = take({use: values[use] for use in uses}, np.unique(values[uses[0]], return_index=True)[1])
    else:
        grid = dict.fromkeys(uses, np.linspace(*regression.once(extent).ranges[uses[0]], 200))

    def with_fixed(varying: Values) -> Values:
        return varying | {use: np.full(len(varying[uses[0]]), float(value)) for use, value in fixed.items()}

    some = take({use: values[use] for use in uses}, slice(points))
    line = _ask(replace(question, interval="none", scale=IDENTITY), with_fixed(some))["estimate"]
    typical_root = np.sqrt(fixed[spec.weights]) if spec.weights in fixed else rows.roots[:points]
    data = some[uses[0]], question.scale.inverse(line + rows.residuals[:points] / typical_root)
    held = ", ".join(f"{use.name} = {shown(regression, use, float(value))}" for use, value in fixed.items())
    caption = f"At {held}. The points are adjusted to these values." if held else ""
    return View(_axis(analysis, uses[0], grid[uses[0]]), _ask(question, with_fixed(grid)), data, caption)


def observations(question: Prediction, most: int, in_time: bool = False) -> View:
    """Fitted rows with their intervals: by fitted value, or the latest ones in time."""
    regression, time = question.analysis.regression, _series_time(question.analysis) if in_time else None
    values = (
        take(regression.once(series).rows.rows.values, slice(-most, None))
        if time
        else take(regression.once(sample).rows.values, slice(most))
    )
    if not time:
        values = take(values, np.argsort(regression.fitted(values).fitted))
    observed = question.scale.inverse(regression.design.response(values))
    axis = (
        _axis(question.analysis, time, values[time])
        if time
        else Axis("Rows in order of their fitted value", 1.0 + np.arange(len(observed)))
    )
    nobs = regression.solution.nobs
    caption = f"{'The last' if time else 'A sample of'} {most:,} of {nobs:,} rows." if nobs > most else ""
    return View(axis, _ask(question, values), (axis.values, observed), caption)


def new_rows(question: Prediction, new: Any, most: int) -> View:
    """Predictions in the order given, or against time after the latest fitted rows."""
    analysis, time = question.analysis, _series_time(question.analysis)
    if new is None:
        raise RegbandError("This plot shows new rows. Give them as new=.")
    rows = NewRows.open(analysis, new)
    values, table = rows.first(most).values, rows.head(most).answer(question)
    caption = f"The first {most:,} rows." if (rows.source.rows or 0) > most else ""
    if not time or time not in values:
        return View(Axis("New row", 1.0 + np.arange(len(table))), table, None, caption)
    history = observations(replace(question, interval="none"), max(6 * len(table), 48), in_time=True)
    return View(_axis(analysis, time, values[time]), table, history.data, caption)


def draws(analysis: Analysis) -> Result:
    """The coefficients of each bootstrap resample."""
    if not isinstance(analysis.covariance, Resampled):
        raise RegbandError('Only a bootstrap has draws. Fit with method="bootstrap".')
    values = estimates(analysis) + analysis.covariance.draws.moves @ analysis.regression.coefficient_directions
    return Result(dict(zip(analysis.regression.design.names, values.T)))


class Diagnostics(NamedTuple):
    fitted: Array
    standardised: Array
    leverage: Array
    trend: Array  # in groups of fitted value: its mean, and the mean and the mean size of the residuals
    quantiles: Array  # normal scores, sorted residuals, and the two edges of a pointwise 95% envelope


def diagnostics(analysis: Analysis, points: int) -> Diagnostics:
    regression = analysis.regression
    rows, solution = regression.once(sample), regression.solution
    if solution.exact:
        raise RegbandError("The fit is exact, so there are no residuals to plot.")
    usable = rows.leverage < SINGULAR
    fitted, leverage = rows.fitted[usable] + regression.design.shift[-1], rows.leverage[usable]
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
