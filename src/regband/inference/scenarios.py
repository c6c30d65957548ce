"""The average response over the rows used, with some variables set for all of them. All averages share one pass."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from regband import limits
from regband.arrays import Array
from regband.data.batch import Use, Values
from regband.data.labels import UNSEEN, Levels, as_number
from regband.errors import RegbandError, quote, suggest
from regband.fitting.absorb import dummies
from regband.fitting.working import Working
from regband.formula.dates import PARTS
from regband.formula.design import Design, Factor
from regband.formula.learning import Learnt
from regband.formula.variables import evaluate
from regband.frozen import frozen
from regband.inference.names import spellings
from regband.inference.new import NewRows
from regband.inference.regression import Fitted


class Assignment(NamedTuple):
    """The values of some columns, and the levels of some derived categories such as season(date)."""

    values: Mapping[Use, float]
    codes: Mapping[str, float]

    def __or__(self, other: "Assignment") -> "Assignment":
        return Assignment({**self.values, **other.values}, {**self.codes, **other.codes})


AS_OBSERVED = Assignment({}, {})


class Varied(NamedTuple):
    """A category with each of its levels, or anything with each of the values that `at` gives it."""

    name: str
    labels: list[str]
    settings: list[Assignment]
    uses: tuple[Use, ...] = ()  # of a number


def variable(regression: Fitted, name: object, at: Mapping[str, Any]) -> Varied:
    """A number that `at` leaves out has no settings. A category's reference comes first."""
    design, typed = regression.estimate.design, "".join(str(name).replace("`", "").split())
    factors = [factor for term in design.terms for factor in term.factors]
    named = [factor for factor in factors if typed in spellings(factor) and factor.levels is not None]
    if named and named[0].variable.derived:
        labels = design.labels(named[0]) or ()
        order = _reference_first(named, len(labels))
        return Varied(
            str(name), [labels[i] for i in order], [Assignment({}, {named[0].variable.name: i}) for i in order]
        )
    column = named[0].variable.uses[0].name if named else name
    uses = tuple(use for use in design.spec.predictors if use.name == column)
    if any(use in effect for use in uses for effect in design.spec.effects):
        raise RegbandError(f"{quote(name)} is absorbed, so its levels cannot be set. Write C({name}) before the |.")
    if not uses:
        known = [
            *(use.name for use in design.spec.predictors),
            *(f.variable.name for f in factors if f.variable.derived),
        ]
        raise RegbandError(f"The formula has no predictor {quote(name)}. {suggest(name, dict.fromkeys(known))}")
    levels = next((design.learnt.levels[use] for use in uses if use in design.learnt.levels), None)
    if name in at:
        return _given(regression, uses, at[str(name)], numeric=levels is None)
    if levels is None:
        return Varied(uses[0].name, [], [], uses)
    order = _reference_first(named, len(levels))
    return Varied(uses[0].name, [levels[i] for i in order], [_level(design, uses, levels, i) for i in order])


def _reference_first(factors: Sequence[Factor], count: int) -> list[int]:
    coded: list[int] = next((each.levels.tolist() for each in factors if each.levels is not None), [])
    return [*sorted(set(range(count)) - set(coded)), *coded]


def _level(design: Design, uses: Sequence[Use], levels: Levels, position: int) -> Assignment:
    """The column may also be used as the number that its label spells."""
    return Assignment(
        {use: position if use in design.learnt.levels else as_number(levels[position]) or 0.0 for use in uses}, {}
    )


def _given(regression: Fitted, uses: tuple[Use, ...], given: Any, numeric: bool) -> Varied:
    name, estimate = uses[0].name, regression.estimate
    others = [use.name for use in estimate.design.spec.uses if use.name != name]
    batch = NewRows.open(regression, {name: given}, leave=others).first(limits.SCENARIOS + 1)
    settings = [Assignment({use: float(batch.values[use][row]) for use in uses}, {}) for row in range(len(batch))]
    for row, setting in enumerate(settings):
        for use, value in setting.values.items():
            if use in batch.labels and value == UNSEEN:
                label, levels = batch.labels[use].text()[row], estimate.design.learnt.levels[use]
                raise RegbandError(f"{name} has no level {quote(label)}. {suggest(label, levels)}")
    if not settings or not np.isfinite([list(setting.values.values()) for setting in settings]).all():
        raise RegbandError(f"at must give {quote(name)} one or more values, and none that is missing.")
    return Varied(
        name, [estimate.shown(uses[0], setting.values[uses[0]]) for setting in settings], settings, uses * numeric
    )


def grid(regression: Fitted, by: Sequence[object], at: Mapping[str, Any]) -> tuple[list[Varied], list[tuple[int, ...]]]:
    """The variables of `by` and `at`, and every combination of their settings. The first varies slowest."""
    variables = list({each.name: each for each in (variable(regression, name, at) for name in (*by, *at))}.values())
    for each in variables:
        if not each.settings:
            raise RegbandError(
                f"{quote(each.name)} is a number. Give the values to set it to, as in at={{{each.name!r}: [10, 20]}}."
            )
    require_few(math.prod(len(each.settings) for each in variables))
    return variables, list(product(*(range(len(each.settings)) for each in variables)))


def require_few(count: int) -> None:
    if count > limits.SCENARIOS:
        raise RegbandError(
            f"That makes {count:,} rows, past the limit of {limits.SCENARIOS:,}. Choose fewer levels with at=."
        )


@frozen
class _Set(Design):
    """Derived categories take given levels, or else keep to the values before a nudge, so that no slope is a jump."""

    given: Mapping[str, float]
    held: Values
    plain: Design

    def codes(self, factor: Factor, values: Values) -> Array:
        if factor.variable.name in self.given:
            return np.full(len(values[factor.variable.uses[0]]), self.given[factor.variable.name])
        return self.plain.codes(factor, self.held)


class _Piece:
    """A comparison or a part of a date that keeps to what it first gave, so that a nudge stays on the row's own piece.

    A year is a trend and no cycle, so it rises at its average `rate` a day.
    """

    def __init__(self, function: Any, rate: float) -> None:
        self._function, self._rate = function, rate
        self._first: tuple[Any, Any] | None = None

    def __call__(self, *sides: Any) -> Any:
        self._first = self._first or (sides[0], self._function(*sides) if self._function else sides)
        start, result = self._first
        return result + self._rate * (sides[0] - start) if self._rate else result


def _without_jumps(design: Design, held: Values) -> Learnt:
    """The design's transforms, with the jumps inside numbers fixed as they are at `held`."""
    numbers = [each for each in (*design.spec.variables, *design.spec.offsets) if each.derived is None]
    nodes = [node for each in numbers for node in each.node.walk()]
    jumps = [node for node in nodes if node.kind == "comparison" or (node.kind == "call" and node.value in PARTS)]
    transforms: dict[Any, Any] = dict(design.learnt.transforms)
    transforms |= {node: _Piece(transforms.get(node), (node.value == "year") / 365.25) for node in jumps}
    for node in jumps:
        evaluate(node, held, transforms)
    return dataclasses.replace(design.learnt, transforms=transforms)


class Scenario(NamedTuple):
    setting: Assignment
    slope_of: tuple[Use, ...] = ()  # the average slope along this number, in place of the average itself


class Averaged(NamedTuple):
    """One scenario in each column."""

    values: Array
    gradients: Array  # in the shifted coefficients, less what absorbed effects explain of the columns
    totals: Array  # the same in each absorbed effect


def averaged(regression: Fitted, scenarios: Sequence[Scenario]) -> Averaged:
    """A row that separation leaves at an end of the range stays there, and adds nothing to the error."""
    passes = regression.dependence.passes
    estimate, ranges, linearised = regression.estimate, passes.extent.ranges, passes.linearised
    design, effects = estimate.design, estimate.effects
    fields = {field.name: getattr(design, field.name) for field in dataclasses.fields(design) if field.name != "learnt"}

    def summed(block: Working, rows: Values, setting: Assignment, held: Values, weights: Array) -> Array:
        """The weighted sums of the gradients in the coefficients and in the effects, and of the means."""
        learnt = design.learnt if rows is held else _without_jumps(design, held)
        changed = _Set(**fields, learnt=learnt, given=setting.codes, held=held, plain=design)
        columns, offset = changed.matrix(rows, len(block)), changed.offset(rows)
        within, slopes = effects.removed(columns, block.levels) if effects else columns, weights
        if linearised is None or linearised.line is None:
            means = block.centre + estimate.shifted @ (columns - block.matrix[:-1])
            means += offset - design.offset(block.rows.values)
        else:
            means = linearised.family.mean(linearised.line.at(design, columns, block.rows) + offset)
            slopes = weights * linearised.family.slope(means)
            if estimate.separated:
                known = estimate.estimable(within, absorbed=True) | np.isnan(means)
                known &= (effects.rows[block.levels] > 0).all(axis=0) if effects else True
                ended = linearised.family.slope(means) < 1e-3 * linearised.average
                means, slopes = np.where(known, means, np.where(ended, means.round(), np.nan)), slopes * known
        totals = dummies(block.levels, slopes, len(effects.rows)).sum(axis=1) if effects else []
        return np.concatenate([within @ slopes, totals, [means @ weights]])

    def one(block: Working, scenario: Scenario) -> Array:
        setting, uses = scenario
        rows = block.rows.values | {use: np.full(len(block), value) for use, value in setting.values.items()}
        if not uses:
            return summed(block, rows, setting, rows, np.ones(len(block)))
        (low, high), x = ranges[uses[0]], rows[uses[0]]
        step = 1e-5 * (np.minimum(high - low or 1, np.abs(x) + 1e-300) if low > 0 else high - low or 1)
        up, down = x + step, x - step
        above, below = (
            summed(block, rows | dict.fromkeys(uses, each), setting, rows, 1 / (up - down)) for each in (up, down)
        )
        result: Array = above - below
        return result

    def kernel(block: Working) -> Array:
        with np.errstate(all="ignore"):
            return np.array([one(block, scenario) for scenario in scenarios])

    limits.require_memory(
        4 * len(scenarios) * len(effects.rows if effects else ()), "This average", "Choose fewer levels."
    )
    found = passes.scan(kernel, "Averaging").T / estimate.nobs
    return Averaged(found[-1], found[: len(design.names)], found[len(design.names) : -1])
