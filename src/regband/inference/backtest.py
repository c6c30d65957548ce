"""Hold rows out, predict them from the rest, and score each error model."""

from collections.abc import Sequence

import numpy as np

from regband.arrays import Array
from regband.engine.progress import Progress
from regband.errors import RegbandError, choose
from regband.fitting.subsample import take
from regband.inference.confidence import Confidence
from regband.inference.new import NewRows
from regband.inference.prediction import Prediction
from regband.inference.regression import Fitted, Regression
from regband.methods import DEFAULT
from regband.predictive import ERRORS
from regband.results import Notes, Result, stacked

_SCORED_ROWS = 1_000  # in each fold; more would hardly move the figures


def backtest(regression: Regression, levels: Confidence, errors: str | Sequence[str] | None = None) -> Result:
    wanted = list(ERRORS) if errors is None else errors if isinstance(errors, list | tuple) else [errors]
    names = [choose("errors", name, ERRORS) for name in wanted]
    dependence = regression.with_rows("A backtest").dependence
    values, splits = dependence.folds()
    # The bootstrap would only repeat, slowly, what the default says about the line.
    method = DEFAULT if regression.method.resamples else regression.method
    outcomes: dict[tuple[str, float], list[Array]] = {(name, level): [] for name in names for level in levels.values}
    refusals: dict[tuple[str, float], str] = {}
    with Progress("Backtest", len(splits)) as progress:
        for fitted, held in splits:
            try:
                fold = Fitted.of(type(dependence)(dependence.passes.subset(take(values, fitted))), method)
                _ = fold.covariance
            except RegbandError as error:
                raise RegbandError(f"There is too little data to hold a part of it out. {error}") from error
            held = held[:_SCORED_ROWS]
            new = NewRows.of(fold, take(values, held))
            for name, level in outcomes:
                try:
                    question = Prediction.of(fold, "prediction", Confidence((level,)), name, False, False)
                    table = new.answer(question)
                    outcomes[name, level].append(
                        np.array(
                            [
                                regression.estimate.design.response(take(values, held)),
                                table["pred_low"],
                                table["pred_high"],
                            ]
                        )
                    )
                except RegbandError as error:
                    refusals[name, level] = str(error)
            progress.advance(1)

    def scores(level: float) -> Result:
        numbers, notes = np.full((5, len(names)), np.nan), Notes(len(names))
        for i, name in enumerate(names):
            notes.add(np.arange(len(names)) == i, refusals.get((name, level)))
            if (name, level) not in refusals:
                numbers[:, i] = _score(np.concatenate(outcomes[name, level], axis=1), level)
        return Result(
            {"errors": names, **dict(zip(("coverage", "below", "above", "width", "score"), numbers)), "note": notes}
        )

    return stacked(levels.each(scores))


def _score(outcomes: Array, level: float) -> list[float]:
    """The score is the width plus 2/α times any miss (Gneiting and Raftery, 2007). Rows without bounds are skipped."""
    value, low, high = outcomes[:, ~np.isnan(outcomes).any(axis=0)]
    if not len(value):
        return [np.nan] * 5
    below, above, width = (value < low).mean(), (value > high).mean(), (high - low).mean()
    miss = np.maximum(low - value, 0) + np.maximum(value - high, 0)
    return [1 - below - above, below, above, width, width + 2 / (1 - level) * miss.mean()]
