"""Contrasts that users write: linear combinations, and ratios by Fieller's method."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from regband.arrays import Array, roots
from regband.errors import RegbandError, listing
from regband.fitting.estimate import Estimate
from regband.inference.confidence import Confidence
from regband.inference.expressions import Ratio, read_contrast
from regband.inference.intervals import linear, taken_in
from regband.inference.regression import Regression
from regband.results import Notes, Result, stacked

_RATIO = "A ratio is 0 where its numerator is, so the statistic, df and p-value are those of the numerator."


def resolve(fitted: Estimate, forms: Array) -> tuple[Array, Array]:
    """The estimate and direction of linear forms, one in each column.

    One that uses an aliased term is NaN unless it obeys the dependency, as a new row must.
    """
    known = fitted.estimable(fitted.shift(forms[:-1])) | ~forms[list(fitted.aliases)].any(axis=0)
    return np.where(known, fitted.coefficients @ forms[:-1] + forms[-1], np.nan), fitted.directions(forms[:-1])


def contrasts(regression: Regression, texts: Sequence[str], levels: Confidence, simultaneous: bool) -> Result:
    if not texts:
        raise RegbandError("Give at least one contrast, such as 'size - materials'.")
    ratios = [read_contrast(text, regression.estimate.design.names) for text in texts]
    family = len(texts) if simultaneous else 1
    numerators = np.array([ratio.numerator for ratio in ratios]).T
    estimate, directions = resolve(regression.estimate, numerators)
    sampling, notes = regression.covariance.sampling(directions), taken_in(regression.estimate, numerators[:-1])
    tables = linear(regression.estimate, list(texts), estimate, sampling, notes, levels, family)
    return stacked(
        [
            _with_ratios(regression, table, ratios, levels.tail(level) / family)
            for table, level in zip(tables, levels.values)
        ]
    )


def _with_ratios(regression: Regression, table: Result, ratios: list[Ratio], tail: float) -> Result:
    columns = {
        name: column.copy() if isinstance(column, np.ndarray) else column for name, column in table.columns.items()
    }
    notes = columns["note"] = Notes.joined([table["note"]])
    for row, ratio in enumerate(ratios):
        if not ratio.is_linear:
            *numbers, note = _fieller(regression, ratio, tail)
            for name, value in zip(("estimate", "std_error", "conf_low", "conf_high", "critical"), [*numbers, np.nan]):
                columns[name][row] = value
            notes.add(np.arange(len(ratios)) == row, note)
            notes.add((np.arange(len(ratios)) == row) & ~np.isnan(numbers[0]), _RATIO)
    return replace(table, columns=columns)


def _fieller(regression: Regression, ratio: Ratio, tail: float) -> tuple[float, float, float, float, str | None]:
    """The values r for which the interval of numerator − r·denominator holds 0 (Fieller, 1954).

    The critical value may change with r, so the set is found by search. An angle runs over the whole line.
    """
    (top, bottom), directions = resolve(regression.estimate, np.array(ratio).T)
    if np.isnan(top + bottom) or not bottom:
        return np.nan, np.nan, np.nan, np.nan, "The denominator is 0 or cannot be estimated." * (not np.isnan(top))
    estimate, across = top / bottom, directions[:, 1]
    along = directions[:, 0] - estimate * across
    spread, slack = regression.covariance.std_error(np.array([along, across]).T)
    if not spread or not slack:
        return estimate, 0.0, estimate, estimate, None

    def margin(angles: Array, _: object = None) -> Array:
        """Positive inside the set."""
        sampling = regression.covariance.sampling(
            np.outer(along / spread, np.cos(angles)) - np.outer(across / slack, np.sin(angles))
        )
        centre = -np.sin(angles) * bottom / slack
        result: Array = np.minimum(centre + sampling.offset(1 - tail), -centre - sampling.offset(tail))
        return result

    angles = np.linspace(-np.pi / 2, np.pi / 2, 65)
    inside = margin(angles) > 0
    changes = np.flatnonzero(np.diff(inside))
    ends = estimate + np.tan(roots(margin, angles[changes], angles[changes + 1])) * spread / slack
    if len(ends) == 2 and not inside[0]:
        return estimate, spread / abs(bottom), ends[0], ends[1], None
    edges = [*[-np.inf] * int(inside[0]), *ends, *[np.inf] * int(inside[-1])]
    pieces = listing(f"from {low:.6g} to {high:.6g}" for low, high in zip(edges[::2], edges[1::2])) or "empty"
    cause = "The denominator may be 0, so the set is unbounded" if inside[0] else "The set is split"
    return (
        estimate,
        spread / abs(bottom),
        np.nan,
        np.nan,
        f"{cause}: {pieces if len(ends) else 'every value is in it'}.",
    )
