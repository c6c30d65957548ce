"""Hold rows out, predict them from the rest, and score each error model."""

from collections.abc import Sequence

import numpy as np

from regband.arrays import Array
from regband.data.batch import Values
from regband.engine.progress import Progress
from regband.errors import RegbandError, choose
from regband.inference.analysis import Analysis
from regband.inference.levels import Levels
from regband.inference.new import NewRows
from regband.inference.prediction import Prediction
from regband.inference.results import Notes, Result, stacked
from regband.leastsq.sample import SAMPLE_ROWS, sample, take
from regband.leastsq.series import series
from regband.predictive import ERRORS

FOLDS = 5
_SCORED_ROWS = 1_000  # in each fold; more would hardly move the figures


def folds(analysis: Analysis) -> tuple[Values, list[tuple[Array, Array]]]:
    """The rows, and each fold's rows to fit and to predict. A series is forecast from its past, over its later half."""
    regression = analysis.regression
    spec = regression.design.spec
    if spec.time and not spec.cluster:
        values = take(regression.once(series).rows.rows.values, slice(-SAMPLE_ROWS, None))
        count = len(values[spec.time])
        later = np.array_split(np.arange(count // 2, count), min(2 * FOLDS, count // 2))
        return values, [(np.arange(fold[0]), fold) for fold in later]
    rows = regression.once(sample)  # in an order that looks random
    units = np.arange(len(rows))
    if spec.cluster:
        _, first, units = np.unique(rows.clusters, return_index=True, return_inverse=True)
        units = np.argsort(np.argsort(first))[units]
    splits = [(np.flatnonzero(units % FOLDS != fold), np.flatnonzero(units % FOLDS == fold)) for fold in range(FOLDS)]
    return rows.rows.values, [split for split in splits if len(split[1])]


def backtest(analysis: Analysis, levels: Levels, errors: str | Sequence[str] | None = None) -> Result:
    wanted = list(ERRORS) if errors is None else errors if isinstance(errors, list | tuple) else [errors]
    names = [choose("errors", name, ERRORS) for name in wanted]
    regression = analysis.regression
    values, splits = folds(analysis)
    outcomes: dict[tuple[str, float], list[Array]] = {(name, level): [] for name in names for level in levels.values}
    refusals: dict[tuple[str, float], str] = {}
    with Progress("Backtest", len(splits)) as progress:
        for fitted, held in splits:
            # The bootstrap would only repeat, slowly, what the default says about the line.
            try:
                fold = Analysis.of(
                    regression.subset(take(values, fitted)),
                    "robust" if analysis.name == "bootstrap" else analysis.method,
                )
            except RegbandError as error:
                raise RegbandError(f"There is too little data to hold a part of it out. {error}") from error
            held = held[:_SCORED_ROWS]
            new = NewRows.of(fold, take(values, held))
            for name, level in outcomes:
                try:
                    question = Prediction.of(fold, "prediction", Levels((level,)), name, False, False)
                    table = new.answer(question)
                    outcomes[name, level].append(
                        np.array(
                            [regression.design.response(take(values, held)), table["pred_low"], table["pred_high"]]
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
