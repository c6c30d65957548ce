"""Hold rows out, predict them from the rest, and score each error model, or in a series each horizon."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from regband.arrays import Array
from regband.data.batch import Values
from regband.engine.progress import Progress
from regband.errors import RegbandError, listed, whole_number
from regband.fitting.subsample import take
from regband.inference.confidence import Confidence
from regband.inference.new import NewRows
from regband.inference.prediction import Prediction
from regband.inference.regression import Fitted, Regression
from regband.methods import DEFAULT
from regband.results import Notes, Result, stacked

_SCORED_ROWS = 1_000  # in each fold; more would hardly move the figures
_FIGURES = ("coverage", "below", "above", "width", "score")


def backtest(
    regression: Regression, levels: Confidence, errors: str | Sequence[str] | None = None, steps: object = None
) -> Result:
    fitted = regression.with_rows("A backtest")
    wanted = list(fitted.kinds) if errors is None else listed(errors)
    names = [regression.kind(name).name for name in wanted]
    if fitted.clock:
        return _by_horizon(fitted, levels, steps)
    if steps is not None:
        raise RegbandError("steps is for the backtest of a series. Fit with time=, or leave it out.")
    outcomes: dict[tuple[str, float], list[Array]] = defaultdict(list)
    refusals: dict[tuple[str, float], str] = {}
    for fold, held in _folds(fitted, _SCORED_ROWS):
        for name in names:
            for level in levels.values:
                try:
                    outcomes[name, level].append(_outcomes(fold, held, name, level))
                except RegbandError as error:
                    refusals[name, level] = str(error)

    def scores(level: float) -> Result:
        notes = Notes(len(names))
        for i, name in enumerate(names):
            notes.add(np.arange(len(names)) == i, refusals.get((name, level)))
        found = [np.empty((3, 0)) if (name, level) in refusals else np.hstack(outcomes[name, level]) for name in names]
        return _table({"errors": names}, found, level, notes)

    return stacked(levels.each(scores))


def _by_horizon(fitted: Fitted, levels: Confidence, steps: object) -> Result:
    """Forecasts from rolling origins. They have one model of their own, whichever errors are named."""
    time, timeline = fitted.clock, fitted.timeline
    assert time is not None
    usual = max(min(max(timeline.calendar.period, 6), fitted.estimate.nobs // 4), 1)
    horizons = np.arange(
        1, min(usual if steps is None else whole_number("steps", steps, 1), fitted.estimate.nobs // 2) + 1
    )
    ahead, outcomes = [], defaultdict(list)
    for fold, held in _folds(fitted, len(horizons)):
        start = timeline.calendar.steps(np.append(fold.timeline.end, held[time]))
        ahead.append(np.maximum(np.rint(start[1:] - start[0]), 1))
        for level in levels.values:
            outcomes[level].append(_outcomes(fold, held, fitted.usual_kinds[1].name, level))

    def scores(level: float) -> Result:
        found = [np.hstack(outcomes[level])[:, np.concatenate(ahead) == horizon] for horizon in horizons]
        counts = np.array([each.shape[1] for each in found], float)
        return _table({"horizon": 1.0 * horizons, "forecasts": counts}, found, level, Notes(len(horizons)))

    return stacked(levels.each(scores))


def _folds(fitted: Fitted, most: int) -> Iterator[tuple[Fitted, Values]]:
    """Each fold's fit, and the first rows held out of it. The earliest origins of a series may be too short to fit."""
    dependence, failure, found = fitted.dependence, None, 0
    values, splits = dependence.folds()
    # The bootstrap would only repeat, slowly, what the default says about the line.
    method = DEFAULT if fitted.method.resamples else fitted.method
    with Progress("Backtest", len(splits)) as progress:
        for kept, held in splits:
            try:
                fold = Fitted.of(type(dependence)(dependence.passes.subset(take(values, kept))), method)
                _ = fold.covariance
            except RegbandError as error:
                failure = error
            else:
                found += 1
                yield fold, take(values, held[:most])
            progress.advance(1)
    if failure and (not found or not fitted.clock):
        raise RegbandError(f"There is too little data to hold a part of it out. {failure}") from failure


def _outcomes(fold: Fitted, held: Values, errors: str, level: float) -> Array:
    table = NewRows.of(fold, held).answer(Prediction.of(fold, "prediction", Confidence((level,)), errors, False, False))
    return np.array([fold.estimate.design.response(held), table["pred_low"], table["pred_high"]])


def _table(first: dict[str, Any], outcomes: list[Array], level: float, notes: Notes) -> Result:
    figures = np.array([_score(each, level) for each in outcomes]).reshape(-1, len(_FIGURES)).T
    return Result({**first, **dict(zip(_FIGURES, figures)), "note": notes})


def _score(outcomes: Array, level: float) -> list[float]:
    """The score is the width plus 2/α times any miss (Gneiting and Raftery, 2007). Rows without bounds are skipped."""
    value, low, high = outcomes[:, ~np.isnan(outcomes).any(axis=0)]
    if not len(value):
        return [np.nan] * 5
    below, above, width = (value < low).mean(), (value > high).mean(), (high - low).mean()
    miss = np.maximum(low - value, 0) + np.maximum(value - high, 0)
    return [1 - below - above, below, above, width, width + 2 / (1 - level) * miss.mean()]
