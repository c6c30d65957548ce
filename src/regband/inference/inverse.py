"""Calibration: the values of one predictor at which an observed response is inside its prediction interval."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import fdtrc

from regband.arrays import Array, roots, slices
from regband.data.batch import Batch, Use
from regband.data.options import File
from regband.engine.threads import in_threads
from regband.errors import RegbandError, choose, listing, quote
from regband.frozen import frozen, lazy
from regband.inference.confidence import Confidence
from regband.inference.new import NewRows, open_new
from regband.inference.outlook import Prospect
from regband.inference.predictor import Encoded, Predictor
from regband.inference.probability import numbers
from regband.inference.regression import Regression
from regband.predictive.base import Cases, Distribution, Placed
from regband.predictive.scales import IDENTITY, Scale, scale_of, undoing
from regband.predictive.sums import Parts, from_moments
from regband.results import Notes, Result, stacked

_ANSWER = ("estimate", "conf_low", "conf_high")
# Replicates are refused only where their standard deviation is this many times the fit's, and that is this unlikely.
_TOO_WIDE, _UNLIKELY = 4, 1e-3


@frozen
class Calibration:
    """A question about some readings, or about each row of a table of unknowns."""

    prospect: Prospect
    scale: Scale  # of readings that are not in a table
    levels: Confidence
    use: Use  # the predictor to solve for
    fixed: NewRows  # the values given by `at`
    rows: NewRows | None

    @classmethod
    def of(
        cls,
        regression: Regression,
        errors: str | None,
        back_transform: object,
        observed: Any,
        solve_for: str | None,
        at: Any,
        levels: Confidence,
        keep: Sequence[str] = (),
    ) -> "Calibration":
        regression.require_least_squares("Reading a predictor off the line", "Use contrast, as in '-Intercept / dose'.")
        spec, opened, rows = regression.estimate.design.spec, None, None
        prospect = Prospect(regression, regression.kind(errors), IDENTITY, actual=True)
        if isinstance(observed, str | os.PathLike | File | Mapping) or hasattr(type(observed), "columns"):
            opened = open_new(regression, observed, [use.name for use in spec.response.uses])
        elif keep:
            raise RegbandError("keep copies columns of a table of unknowns, and single readings have none.")
        others = [use.name for use in spec.predictors if opened and opened.has(use.name)]
        use, at = unknown(regression, solve_for, at, others), at or {}
        if opened:
            if both := [name for name in at if opened.has(name)]:
                raise RegbandError(f"Both the unknowns and at= give {listing(map(quote, both))}. Leave out one.")
            rows = NewRows.open(regression, opened, keep, leave=[use.name, *at], also=spec.response.uses)
        fixed = NewRows.open(regression, at, leave=[use.name, *others])
        return cls(prospect, scale_of(spec, back_transform), levels, use, fixed, rows)

    @property
    def predictor(self) -> Predictor:
        return self.prospect.predictor

    def of_readings(self, observed: Any) -> Result:
        readings = numbers("observed", observed)
        if readings.ndim > 2:
            raise RegbandError("observed is one reading, a list of replicates, or a list of such lists.")
        readings = self.scale.to_line(np.atleast_2d(readings))
        if not np.isfinite(readings).all():
            name = self.predictor.estimate.design.spec.response.name
            raise RegbandError(f"{name} is not finite for an observed value.")
        curve = _Curve(self.fixed, self.prospect, self.use, readings.shape[1])

        def table(level: float) -> Result:
            solved = curve.solve(readings.mean(axis=1), self.levels.tail(level))
            return solved if curve.replicates == 1 else _of_replicates(curve, readings, solved)

        result, spec = stacked(self.levels.each(table)), self.predictor.estimate.design.spec
        if self.scale is IDENTITY and (scale := undoing(spec)):
            hint = f"The reading is taken as {spec.response.name}. If it is {scale.name}, use back_transform=True."
            result["note"].add(np.isnan(result["estimate"]), hint)
        return result

    def each_row(self) -> Iterator[Result]:
        """A table for each batch of the unknowns."""
        rows = self.rows
        assert rows is not None
        return (stacked([rows.with_kept(table, batch) for table in self._solved(batch)]) for batch in rows.batches())

    def _solved(self, batch: Batch) -> list[Result]:
        """One table for each level. Rows that agree in the other predictors share a curve."""
        design, given = self.predictor.estimate.design, self.fixed.first()
        with np.errstate(all="ignore"):
            readings = design.response(batch.values)
        known = np.flatnonzero(np.isfinite(readings))
        others = [values[known] for use, values in batch.values.items() if use not in design.spec.response.uses]
        groups = np.unique(np.nan_to_num([0 * known, *others], nan=np.inf), axis=1, return_inverse=True)[1]
        curves = []
        for some in (known[groups == group] for group in np.unique(groups)):
            first = batch[some[:1]]
            first = replace(first, values=first.values | given.values, labels={**first.labels, **given.labels})
            fixed = replace(self.fixed, source=replace(self.fixed.source, parts=[first]))
            curves.append((some, _Curve(fixed, self.prospect, self.use, 1)))

        def table(level: float) -> Result:
            answer, notes = np.full((3, len(batch)), np.nan), Notes(len(batch))
            notes.add(~np.isfinite(readings), f"{design.spec.response.name} is missing or not finite.")
            for some, curve in curves:
                solved = curve.solve(readings[some], self.levels.tail(level))
                answer[:, some] = [solved[name] for name in _ANSWER]
                notes.codes[some] = solved["note"].codes + len(notes.texts)
                notes.texts += solved["note"].texts
            return Result({**dict(zip(_ANSWER, answer)), "note": notes})

        return self.levels.each(table)


def _of_replicates(curve: "_Curve", readings: Array, solved: Result) -> Result:
    """Say that the readings were averaged, or refuse those that cannot be of one unknown."""
    count, (variance, df) = curve.replicates, curve.scatter(solved["estimate"])
    ratio = readings.var(axis=1, ddof=1) / np.maximum(variance, 1e-24 * (readings**2).max(axis=1) + 1e-300)
    apart = (ratio > _TOO_WIDE**2) & (fdtrc(count - 1, df, ratio) < _UNLIKELY)
    cause = f"The {count} readings scatter far more than the fit allows, so they cannot be replicates of one unknown."
    if len(readings) == 1 and apart[0]:
        raise RegbandError(f"{cause} For several unknowns, give a table with a row for each.")
    notes = solved["note"]
    notes.codes[apart] = 0
    notes.add(apart, cause)
    notes.add(~apart, f"The {count} readings were averaged, as replicates of one unknown.")
    return Result({**{name: np.where(apart, np.nan, solved[name]) for name in _ANSWER}, "note": notes})


def unknown(regression: Regression, solve_for: str | None, at: Any, columns: Collection[str] = ()) -> Use:
    """The predictor to solve for. Every other one must be fixed, by `at` or by these columns of the unknowns."""
    design = regression.estimate.design
    spec, at = design.spec, {} if at is None else at
    if not isinstance(at, Mapping) or any(np.size(value) != 1 for value in at.values()):
        raise RegbandError("at gives one value for each of the other predictors, as in at={'size': 90}.")
    for name in at:
        choose("at", name, [use.name for use in (*spec.predictors, *spec.in_weights)])
    categories = {use.name for use in design.learnt.levels if use in spec.predictors}
    free = {use.name: use for use in spec.predictors if use.name not in categories and use.name not in at}
    if not free:
        raise RegbandError("No numeric predictor is left to solve for. Leave one out of at.")
    likely = [name for name in free if name not in columns] or list(free)
    if solve_for is None and len(likely) > 1:
        raise RegbandError(
            f"Name one of {listing(map(quote, likely), last='or')} as solve_for=, and fix the others with at=."
        )
    use = free[likely[0] if solve_for is None else choose("solve_for", solve_for, free)]
    if loose := {other.name: None for other in spec.predictors if other.name not in (*at, *columns, use.name)}:
        raise RegbandError(f"To solve for {quote(use.name)}, fix {listing(map(quote, loose))} with at=.")
    return use


@frozen
class _Curve:
    fixed: NewRows
    prospect: Prospect
    use: Use
    replicates: int

    @property
    def predictor(self) -> Predictor:
        return self.prospect.predictor

    @property
    def _range(self) -> tuple[float, float]:
        return self.predictor.extent.ranges[self.use]

    def _rows(self, x: Array) -> Encoded:
        return self.fixed.varied(self.predictor, self.use.name, x)

    def _distribution(self, rows: Encoded) -> Distribution:
        """Of the mean of the replicates."""
        if self.replicates > 1:
            return Placed(self._mean_of_replicates(rows.cases), rows.cases.centre)
        actual = self.prospect.outlook(rows, smooth=True).actual
        assert actual is not None
        return actual

    def _bounds(self, rows: Encoded, tail: float) -> Array:
        result: Array = np.array(self._distribution(rows).bounds(tail)) + 0 * rows.centre
        return result

    def _middle(self, rows: Encoded) -> Array:
        """The curve that the bounds lie around. It is the line only where that follows the data, or there are none."""
        return np.where(np.isnan(rows.centre), rows.estimate, self._distribution(rows).quantile(0.5))

    def _mean_of_replicates(self, cases: Cases) -> Distribution:
        (points, weights, mean), line = self.predictor.errors.scatter(cases), cases.line.student
        share = self.predictor.errors.replicates(self.replicates)
        noise, third = weights @ points**2 * share, weights @ points**3 * share**2
        return from_moments(
            mean, third, Parts(noise, self.predictor.errors.model.df, line.std_error**2 / line.bias, line.df)
        )

    def scatter(self, x: Array) -> tuple[Array, float]:
        """The variance of one reading at these values, or at the nearest within the data, and its df."""
        rows = self._rows(np.clip(np.nan_to_num(x, nan=sum(self._range) / 2), *self._range))
        points, weights, _ = self.predictor.errors.scatter(rows.cases)
        return weights @ points**2 + 0 * rows.centre, self.predictor.errors.model.df

    def _along(self, x: Array, read: Callable[[Encoded], Array]) -> Array:
        size = self.predictor.block_rows
        return np.concatenate(in_threads(lambda some: read(self._rows(x[some])), slices(len(x), size)), axis=-1)

    @lazy
    def _grid(self) -> tuple[Array, Array]:
        """Values of the predictor, dense in the data and thinning out far beyond, and the line at them."""
        low, high = self._range
        beyond = (high - low or 1) * np.geomspace(1e-2, 1e7, 91)
        toward_zero = low * np.geomspace(1e-12, 1, 49)[: 48 * (0 < low < 10 * (high - low))]  # for logarithms
        x = np.unique(np.r_[low - beyond, toward_zero, np.linspace(low, high, 257), high + beyond])
        line = self._along(x, lambda rows: rows.estimate)
        return x[np.isfinite(line)], line[np.isfinite(line)]

    def _branches(self) -> list[tuple[slice, int]]:
        """The stretches that reach into the data and on which the line only rises or only falls."""
        (x, line), (low, high) = self._grid, self._range
        signs = np.sign(np.diff(line))
        if not signs.any():
            return []
        signs = signs[np.maximum.accumulate(np.where(signs != 0, np.arange(len(signs)), np.flatnonzero(signs)[0]))]
        edges = [0, *(np.flatnonzero(np.diff(signs)) + 1), len(signs)]
        return [(slice(a, b + 1), int(signs[a])) for a, b in pairwise(edges) if x[a] < high and x[b] > low]

    def _crossing(self, x: Array, values: Array, target: Array, read: Callable[[Encoded], Array]) -> Array:
        """Where `values`, which `read` gives on the grid x, first reach the target. NaN if at once, or never.

        Far outside the data, the band of a curve can flare back to any response. The search starts after that.
        """
        low, high = self._range
        start = values[: np.argmax((low <= x) & (x <= high)) + 1].argmin()
        x, values = x[start:], values[start:]
        after = np.searchsorted(np.maximum.accumulate(values), target)
        found = np.flatnonzero((after > 0) & (after < len(x)))
        result = np.full(len(target), np.nan)
        ends = np.sort([x[after[found] - 1], x[after[found]]], axis=0)
        result[found] = roots(lambda trial, which: self._along(trial, read) - target[found[which]], *ends)
        return result

    def solve(self, observed: Array, tail: float) -> Result:
        (x, line), (low, high), notes = self._grid, self._range, Notes(len(observed))
        answer, branches = np.full((3, len(observed)), np.nan), self._branches()
        middle = self._rows(np.array([(low + high) / 2]))
        notes.add(True, middle.notes.tolist()[0])
        if not len(x):
            branches = []
        bounds = self._along(x, lambda rows: self._bounds(rows, tail)) if branches else np.zeros((2, 0))
        inside = (x >= low) & (x <= high)
        # A branch is a candidate if the line, or failing that its interval, passes the observation within the data.
        lower, upper = np.fmin(bounds[0], line[: bounds.shape[1]]), np.fmax(bounds[1], line[: bounds.shape[1]])
        near = np.array(
            [
                (lower[some][inside[some]].min() <= observed) & (observed <= upper[some][inside[some]].max())
                for some, _ in branches
            ]
        )
        far = np.array([(line[some].min() <= observed) & (observed <= line[some].max()) for some, _ in branches])
        candidates = np.where(near.any(axis=0), near, far).reshape(len(branches), len(observed))
        for (some, sign), wanted in zip(branches, candidates):
            rows = np.flatnonzero(wanted & (candidates.sum(axis=0) == 1))
            answer[:, rows] = self._on_branch(x[some], bounds[:, some], sign, observed[rows], tail)
        estimate, name = answer[0], self.use.name
        notes.add(
            candidates.sum(axis=0) > 1, f"There is no unique answer: the curve turns, and several values of {name} fit."
        )
        notes.add(
            np.isnan(estimate) & (candidates.sum(axis=0) < 2) & bool(len(x)), f"No value of {name} gives this response."
        )
        notes.add((estimate < low) | (estimate > high), f"The estimate is outside the data ({low:.6g} to {high:.6g}).")
        unbounded = np.isnan(answer[1:]).any(axis=0)
        cause = "The interval has no bound: the curve is too flat for the scatter, or turns."
        notes.add(unbounded & ~np.isnan(estimate) & ~np.isnan(middle.centre[0]), cause)
        answer[1:, unbounded] = np.nan
        return Result({**dict(zip(_ANSWER, answer)), "note": notes})

    def _on_branch(self, x: Array, bounds: Array, sign: int, observed: Array, tail: float) -> list[Array]:
        """The leading bound reaches the observation first from the left, and the trailing one from the right."""
        leading, trailing = (1, 0) if sign > 0 else (0, 1)
        return [
            self._crossing(
                x, sign * self._along(x, self._middle), sign * observed, lambda rows: sign * self._middle(rows)
            ),
            self._crossing(
                x, sign * bounds[leading], sign * observed, lambda rows: sign * self._bounds(rows, tail)[leading]
            ),
            self._crossing(
                x[::-1],
                -sign * bounds[trailing, ::-1],
                -sign * observed,
                lambda rows: -sign * self._bounds(rows, tail)[trailing],
            ),
        ]
