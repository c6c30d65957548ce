"""Adjusted means, comparisons of levels, and average effects."""

from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import combinations
from operator import or_
from typing import Any

import numpy as np

from regband.errors import RegbandError, choose, listed, quote
from regband.frozen import frozen
from regband.inference.confidence import Confidence
from regband.inference.intervals import in_factors, linear, together, undone
from regband.inference.regression import Fitted, Regression
from regband.inference.scenarios import AS_OBSERVED, Assignment, Scenario, Varied, averaged, grid, require_few, variable
from regband.inference.together import ALONE
from regband.predictive.scales import IDENTITY, scale_of
from regband.results import Notes, Result, stacked

_MEANS = ("level", "estimate", "std_error", "df", "conf_low", "conf_high", "note")


@frozen
class _Cells:
    """Every combination of the `by` and `at` variables."""

    regression: Fitted
    at: Mapping[str, Any]
    variables: list[Varied]
    cells: list[tuple[int, ...]]

    @classmethod
    def of(cls, regression: Regression, what: str, by: Any, at: Any, leave: Sequence[object] = ()) -> "_Cells":
        """`leave` names variables whose values in `at` are the question's own."""
        if not isinstance(at, Mapping | None):
            raise RegbandError("at gives values for some predictors, as in at={'size': [90, 120]}.")
        fitted, at = regression.with_rows(what), dict(at or {})
        by = listed(by)
        return cls(fitted, at, *grid(fitted, by, {name: value for name, value in at.items() if name not in leave}))

    def settings(self) -> list[Assignment]:
        return [
            reduce(or_, (each.settings[i] for each, i in zip(self.variables, cell)), AS_OBSERVED) for cell in self.cells
        ]

    def tables(
        self,
        names: list[str],
        scenarios: list[Scenario],
        weights: list[dict[int, float]],
        levels: Confidence,
        joined: bool = False,
        linked: bool = False,
    ) -> list[Result]:
        """In each cell, one row for each name, which combines the scenarios with its weights.

        With `linked`, the averages of a family are first taken to the scale of its link.
        """
        require_few(max(len(names), len(scenarios)) * len(self.cells))
        regression, fitted = self.regression, self.regression.estimate
        values, gradients, totals = averaged(
            regression, [each._replace(setting=cell | each.setting) for cell in self.settings() for each in scenarios]
        )
        if family := fitted.design.spec.family:
            ended = np.array([not each.slope_of for each in scenarios] * len(self.cells)) & ~gradients.any(axis=0)
            values = np.where(ended & bool(fitted.separated), np.nan, values)
            if linked:
                values, gradients, totals = (
                    family.link(values),
                    *(each / family.slope(values) for each in (gradients, totals)),
                )
        slopes = np.array([bool(each.slope_of) for each in scenarios] * len(self.cells))
        if (slopes & ~gradients.any(axis=0)).all() and not fitted.design.spec.offsets and not self.variables:
            raise RegbandError("The response only jumps along that predictor. Compare two of its values with at=.")
        combined = [
            {cell * len(scenarios) + i: weight for i, weight in row.items()}
            for cell in range(len(self.cells))
            for row in weights
        ]
        estimate, gradient, total = (
            np.stack([each[..., list(row)] @ list(row.values()) for row in combined], axis=-1)
            for each in (values, gradients, totals)
        )
        notes, finite = Notes(len(combined)), np.isfinite(estimate) & np.isfinite(gradient).all(axis=0)
        notes.add(~finite & (not fitted.separated), "A term is undefined or infinite for some rows with these values.")
        gradient[:, ~finite], total[:, ~finite] = 0, 0
        estimate[~(finite & fitted.estimable(gradient, absorbed=True))] = np.nan
        self._note_outside(notes, len(names))
        directions = fitted.whitening @ np.where(np.isnan(estimate), 0, gradient)
        jointly = together(regression, directions, levels) if joined else ALONE
        sampling = regression.predictor(None).sampling(directions, total)
        tables = linear(fitted, names * len(self.cells), estimate, sampling, notes, levels, jointly)
        first = {
            each.name: [each.labels[cell[i]] for cell in self.cells for _ in names]
            for i, each in enumerate(self.variables)
        }
        if clash := set(first) & set(tables[0].columns):
            raise RegbandError(f"The result has its own column {quote(clash.pop())}. Rename the one in the data.")
        return [Result(first | dict(table.columns)) for table in tables]

    def _note_outside(self, notes: Notes, each: int) -> None:
        for use, (low, high) in self.regression.dependence.passes.extent.ranges.items():
            outside = np.repeat([not low <= cell.values.get(use, low) <= high for cell in self.settings()], each)
            ends = " to ".join(self.regression.estimate.shown(use, end) for end in (low, high))
            notes.add(outside, f"{use.name} is outside the data ({ends}).")


def means(regression: Regression, by: Sequence[object], at: Any, levels: Confidence, back_transform: object) -> Result:
    scale, cells = (
        scale_of(regression.estimate.design.spec, back_transform),
        _Cells.of(regression, "An adjusted mean", by, at),
    )
    table = stacked(cells.tables([""], [Scenario(AS_OBSERVED)], [{0: 1}], levels, linked=True))
    if family := regression.estimate.design.spec.family:
        table = undone(table, family.mean, lambda line: family.slope(family.mean(line)))
    if scale is not IDENTITY:
        table = undone(table, scale.inverse, scale.slope)
        kind = "a geometric mean" if scale.logarithm else "the square of a mean root"
        table["note"].add(True, f"It is {kind}, which is a typical value and less than the plain mean.")
    names = (*(each.name for each in cells.variables), *_MEANS)
    return Result({name: table[name] for name in names if name in table.columns})


def compare(
    regression: Regression, category: object, to: object, by: Any, at: Any, levels: Confidence, back_transform: bool
) -> Result:
    cells = _Cells.of(regression, "A comparison", by, at, leave=[category])
    found = variable(cells.regression, category, cells.at)
    if len(found.labels) < 2:
        raise RegbandError(
            f"To compare {quote(category)}, give two or more of its values with at=. For its slope, use fit.effects()."
        )
    if found.name in [each.name for each in cells.variables]:
        raise RegbandError(f"{quote(category)} cannot be both compared and held by by=.")
    if to is None:
        require_few(len(found.labels) * (len(found.labels) - 1) // 2)
        pairs = list(combinations(range(len(found.labels)), 2))
    else:
        base = found.labels.index(
            choose("to", str(to).removesuffix(".0") if not isinstance(to, str) else to, found.labels)
        )
        pairs = [(base, other) for other in range(len(found.labels)) if other != base]
    names = [
        f"{found.labels[later]} {'/' if back_transform else '-'} {found.labels[earlier]}" for earlier, later in pairs
    ]
    weights: list[dict[int, float]] = [{earlier: -1, later: 1} for earlier, later in pairs]
    table = stacked(
        cells.tables(names, list(map(Scenario, found.settings)), weights, levels, joined=True, linked=back_transform)
    )
    return in_factors(regression.estimate.design.spec, table) if back_transform else table


def effects(
    regression: Regression, wanted: Sequence[object], by: Any, at: Any, levels: Confidence, back_transform: bool
) -> Result:
    """With no variable named, those of all predictors."""
    cells, spec = _Cells.of(regression, "An average effect", by, at), regression.estimate.design.spec
    held = [each.name for each in cells.variables if not each.uses]
    every = [use.name for use in spec.predictors if use in spec.measured and use.name not in held]
    every += [each.name for each in spec.variables if each.derived and each.name not in held]
    names, scenarios, weights = [], list[Scenario](), list[dict[int, float]]()
    for name in wanted or dict.fromkeys(every):
        found, start = variable(cells.regression, name, {}), len(scenarios)
        if found.name in held:
            raise RegbandError(f"{quote(name)} cannot both have its effect taken and be held by by= or at=.")
        if found.uses:
            if not spec.measured & set(found.uses):
                part = next(each.name for each in (*spec.variables, *spec.offsets) if found.uses[0] in each.uses)
                raise RegbandError(f"{quote(name)} has no slope, since it is used only in {part}.")
            scenarios.append(Scenario(AS_OBSERVED, found.uses))
        scenarios += map(Scenario, found.settings)
        names += [f"{found.name}[{label}]" for label in found.labels[1:]] or [found.name]
        weights += [{start: -1, start + i: 1} for i in range(1, len(found.labels))] or [{start: 1}]
    if not names:
        raise RegbandError("The formula has no predictor whose effect could be taken.")
    if back_transform and spec.family and any(each.slope_of for each in scenarios):
        raise RegbandError(
            f"A slope has no {spec.family.ratio}. Use confint(back_transform=True), or compare two values with at=."
        )
    table = stacked(cells.tables(names, scenarios, weights, levels, linked=back_transform))
    return in_factors(regression.estimate.design.spec, table) if back_transform else table
