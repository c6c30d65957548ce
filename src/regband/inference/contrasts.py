"""Contrasts that users write: linear combinations, ratios by Fieller's method, and joint tests."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from regband.arrays import Array, roots
from regband.errors import RegbandError, listing, quote
from regband.inference.analysis import Analysis
from regband.inference.expressions import Ratio, read_contrast
from regband.inference.intervals import linear
from regband.inference.levels import Levels
from regband.inference.results import Notes, Result, stacked


def _resolve(analysis: Analysis, forms: Array) -> tuple[Array, Array]:
    """The estimate and direction of linear forms, one in each column. One that uses an aliased term is NaN."""
    solution = analysis.regression.solution
    aliased = forms[list(solution.factor.dependencies)].any(axis=0)
    estimate = np.where(aliased, np.nan, solution.coefficients @ forms[:-1] + forms[-1])
    return estimate, analysis.regression.directions(forms[:-1])


def contrasts(analysis: Analysis, texts: Sequence[str], levels: Levels, simultaneous: bool) -> Result:
    if not texts:
        raise RegbandError("Give at least one contrast, such as 'size - materials'.")
    ratios = [read_contrast(text, analysis.regression.design.names) for text in texts]
    family = len(texts) if simultaneous else 1
    numerators = np.array([ratio.numerator for ratio in ratios]).T
    estimate, directions = _resolve(analysis, numerators)
    tables = linear(analysis, list(texts), estimate, analysis.covariance.sampling(directions), levels, family)
    return stacked(
        [
            _with_ratios(analysis, table, ratios, levels.tail(level) / family)
            for table, level in zip(tables, levels.values)
        ]
    )


def _with_ratios(analysis: Analysis, table: Result, ratios: list[Ratio], tail: float) -> Result:
    """A ratio is 0 where its numerator is, so its row keeps the numerator's test."""
    columns = {
        name: column.copy() if isinstance(column, np.ndarray) else column for name, column in table.columns.items()
    }
    notes = columns["note"] = Notes.joined([table["note"]])
    for row, ratio in enumerate(ratios):
        if not ratio.is_linear:
            *numbers, note = _fieller(analysis, ratio, tail)
            for name, value in zip(("estimate", "std_error", "conf_low", "conf_high", "critical"), [*numbers, np.nan]):
                columns[name][row] = value
            notes.add(np.arange(len(ratios)) == row, note)
    return replace(table, columns=columns)


def _fieller(analysis: Analysis, ratio: Ratio, tail: float) -> tuple[float, float, float, float, str | None]:
    """The values r for which the interval of numerator − r·denominator holds 0 (Fieller, 1954).

    The critical value may change with r, so the set is found by search. An angle runs over the whole line.
    """
    (top, bottom), directions = _resolve(analysis, np.array(ratio).T)
    if np.isnan(top + bottom) or not bottom:
        return np.nan, np.nan, np.nan, np.nan, "The denominator is 0 or cannot be estimated." * (not np.isnan(top))
    estimate, across = top / bottom, directions[:, 1]
    along = directions[:, 0] - estimate * across
    spread, slack = analysis.covariance.std_error(np.array([along, across]).T)
    if not spread or not slack:
        return estimate, 0.0, estimate, estimate, None

    def margin(angles: Array, _: object = None) -> Array:
        """Positive inside the set."""
        sampling = analysis.covariance.sampling(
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


def joint_test(analysis: Analysis, texts: Sequence[str]) -> Result:
    """Wald's test that all of some terms or contrasts are 0. A category's name stands for all its columns."""
    regression, notes = analysis.regression, Notes(1)
    names, forms = regression.design.names, []
    whole = {term.name: term.columns for term in regression.design.terms}
    if not texts:
        raise RegbandError("Give at least one term or contrast to test.")
    for text in texts:
        if isinstance(text, str) and text in whole:
            columns = range(whole[text].start, whole[text].stop)
            forms += [
                np.eye(1, len(names) + 1, i)[0] for i in columns if i not in regression.solution.factor.dependencies
            ]
        elif (ratio := read_contrast(text, names)).is_linear:
            forms.append(ratio.numerator)
        else:
            raise RegbandError(f"{quote(text)} is a ratio. Test a linear form of it, as in 'a - 2 * b' for a / b = 2.")
    estimate, directions = _resolve(analysis, np.array(forms).reshape(-1, len(names) + 1).T)
    statistic = count = df = p_value = np.nan
    if not forms or np.isnan(estimate).any():
        notes.add(True, "It cannot be tested, because of a linear dependency among the terms.")
    else:
        lengths = np.linalg.norm(directions, axis=0)
        left, sizes, right = np.linalg.svd(directions / lengths, full_matrices=False)
        real = sizes > 1e-13
        basis, values, count = left[:, real], right[real] @ (estimate / lengths) / sizes[real], real.sum()
        variances, axes = np.linalg.eigh(basis.T @ analysis.covariance.matrix @ basis)
        if variances[0] > 1e-12 * variances[-1]:
            reference = analysis.covariance.joint(basis)
            statistic, df = ((values @ axes) ** 2 / variances).mean(), reference.df
            p_value = reference.tail(statistic)
        else:
            notes.add(True, "The fit is exact, or has too few clusters or rows, to test so many terms at once.")
    numbers = {"statistic": statistic, "df_terms": count, "df": df, "p_value": p_value}
    return Result(
        {
            "terms": [", ".join(texts)],
            **{name: np.array([value], float) for name, value in numbers.items()},
            "note": notes,
        }
    )
