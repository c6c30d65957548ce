"""Contrasts that users write: linear combinations, ratios by Fieller's method, and smooth functions."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from regband.arrays import Array, quadratic, roots
from regband.errors import RegbandError, listing, quote
from regband.fitting.estimate import Estimate
from regband.inference.confidence import Confidence
from regband.inference.expressions import Ratio, Smooth, read_contrast
from regband.inference.intervals import linear, taken_in, together
from regband.inference.regression import Regression
from regband.inference.together import ALONE
from regband.results import Result, stacked

_SMOOTH = "The interval follows the curve of the function, and the statistic is the distance to where that is 0."
_RATIO = "A ratio is 0 where its numerator is, so the statistic, df and p-value are those of the numerator."


def resolve(fitted: Estimate, forms: Array) -> tuple[Array, Array]:
    """The estimate and direction of linear forms, one in each column.

    One that uses an aliased term is NaN unless it obeys the dependency, as a new row must.
    """
    known = fitted.estimable(fitted.shift(forms[:-1])) | ~forms[[*fitted.aliases, *fitted.infinite]].any(axis=0)
    return np.where(known, fitted.coefficients @ forms[:-1] + forms[-1], np.nan), fitted.directions(forms[:-1])


def contrasts(regression: Regression, texts: Sequence[Any], levels: Confidence, simultaneous: bool) -> Result:
    if not texts:
        raise RegbandError("Give at least one contrast, such as 'size - materials'.")
    fitted, read = regression.estimate, [read_contrast(text, regression.estimate.design) for text in texts]
    forms = np.array([each.numerator if isinstance(each, Ratio) else _tangent(regression, each) for each in read]).T
    estimate, directions = resolve(fitted, forms)
    family = together(regression, directions, levels) if simultaneous else ALONE
    sampling = regression.covariance.sampling(directions)
    tables = linear(fitted, list(texts), estimate, sampling, taken_in(fitted, forms[:-1]), levels, family)
    return stacked(
        [
            _curved(regression, table, read, family.tail(levels.tail(level)))
            for table, level in zip(tables, levels.values)
        ]
    )


def _curved(regression: Regression, table: Result, read: list[Ratio | Smooth], tail: float) -> Result:
    """Mend the rows that are not linear."""
    columns = {
        name: column.copy() if isinstance(column, np.ndarray) else column for name, column in table.columns.items()
    }
    notes = columns["note"] = table["note"].copy()
    for row, each in enumerate(read):
        if isinstance(each, Smooth) or not each.is_linear:
            numbers, note = (
                _along_path(regression, each, tail) if isinstance(each, Smooth) else _ratio(regression, each, tail)
            )
            for name, value in (numbers | {"critical": np.nan}).items():
                columns[name][row] = value + 0 * table["estimate"][row]
            notes.add((np.arange(len(read)) == row) & ~np.isnan(table["estimate"]), note)
    return replace(table, columns=columns)


def _tangent(regression: Regression, smooth: Smooth) -> Array:
    """The linear form that touches the function at the estimate. A complex step gives each slope without rounding."""
    at = regression.estimate.coefficients
    with np.errstate(all="ignore"):
        value, slopes = smooth(at[:, None])[0], smooth(at[:, None] + 1e-100j * np.eye(len(at))).imag * 1e100
    if not np.isfinite([value, *slopes]).all() or not slopes.any():
        raise RegbandError(f"{quote(smooth.node.text)} is undefined, infinite or flat at the estimates.")
    return np.append(slopes, value - slopes @ at)


def _along_path(regression: Regression, smooth: Smooth, tail: float) -> tuple[dict[str, float], str]:
    """Move the coefficients in the likeliest way that changes the function, as far as its tangent's interval reaches.

    For a function of one linear combination, such as exp(a) - 1, that gives the function of the exact bounds.
    """
    fitted, matrix = regression.estimate, regression.covariance.matrix
    direction = fitted.directions(_tangent(regression, smooth)[:-1, None])
    sampling, path = regression.covariance.sampling(direction), fitted.coefficient_directions.T @ matrix @ direction
    path /= max(float(quadratic(matrix, direction)[0]), 1e-300)

    def at(moves: Array, _: object = None) -> Array:
        with np.errstate(all="ignore"):
            return smooth(fitted.coefficients[:, None] + path * moves)

    values = at(np.linspace(sampling.offset(tail)[0], sampling.offset(1 - tail)[0], 65))
    moves = -np.sign(at(np.zeros(1))) * sampling.std_error * np.r_[0, np.geomspace(1e-3, 1e4, 141)]
    crossed = np.flatnonzero(at(moves) * at(np.zeros(1)) < 0)[:1]
    distance = (
        -roots(at, *np.sort([moves[crossed - 1], moves[crossed]], axis=0)) if len(crossed) else np.full(1, np.nan)
    )
    numbers = {"statistic": sampling.statistic(distance)[0], "p_value": 2 * np.minimum(*sampling.tails(distance))[0]}
    note = _SMOOTH if np.isfinite(values).all() else "The function is undefined or infinite within its interval."
    return numbers | {"conf_low": values.min(), "conf_high": values.max()}, note


def _ratio(regression: Regression, ratio: Ratio, tail: float) -> tuple[dict[str, float], str]:
    *numbers, note = _fieller(regression, ratio, tail)
    return dict(zip(("estimate", "std_error", "conf_low", "conf_high"), numbers)), f"{note or ''} {_RATIO}".strip()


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
