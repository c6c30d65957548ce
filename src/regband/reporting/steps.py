"""The change in a predictor that a finding speaks of: a round amount, a span of time, a percentage or a level."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from regband.data.batch import Use
from regband.formula.dates import PARTS, DatePart
from regband.formula.design import Factor, Term
from regband.formula.variables import Variable, evaluate
from regband.inference.regression import Fitted
from regband.reporting.response import shown, units_of

_PERIODS = (("year", 365.25), ("month", 365.25 / 12), ("week", 7), ("day", 1), ("hour", 1 / 24), ("minute", 1 / 1440))
_LOGS = {"log": np.log, "log2": np.log2, "log10": np.log10}
_STEEP = (*_LOGS, "log1p", "sqrt", "asinh")  # near 0, where a few rows would decide their average slope


class Step(NamedTuple):
    size: float
    words: str


def _round(spread: float) -> int:
    """The power of ten that is at most twice the spread, so that the step lies within the data."""
    return int(np.floor(np.log10(2 * spread or 1)))


def _is_switch(regression: Fitted, use: Use) -> bool:
    passes = regression.dependence.passes
    return passes.extent.ranges.get(use) == (0, 1) and bool(np.isin(passes.sample.rows.values[use], (0, 1)).all())


def _is_clock(regression: Fitted, use: Use) -> bool:
    return regression.clock is not None and regression.clock.name == use.name


def jumps(variable: Variable) -> bool:
    """Whether it is a number that moves in jumps, and so has no slope."""
    parts = (
        node.kind == "comparison" or (node.kind == "call" and node.value in PARTS) for node in variable.node.walk()
    )
    return not variable.derived and any(parts)


def of_column(regression: Fitted, use: Use) -> Step:
    reading, spread = regression.estimate.readings[use], regression.dependence.passes.sample.rows.values[use].std()
    if _is_switch(regression, use):
        return Step(1, f"Where {use.name} is 1 rather than 0")
    if reading.kind == "date":
        word, days = next((period for period in _PERIODS if period[1] < 2 * spread), _PERIODS[-1])
        passing = _is_clock(regression, use)
        return Step(days, f"For every {word} that passes" if passing else f"For every {word} later in {use.name}")
    if _is_clock(regression, use) and (coding := regression.timeline.calendar.coding) != "number":
        # A coding is named by an example, such as 202312, whose first four digits are the year.
        return Step(10 ** (len(coding.partition(".")[0]) - 4), "For every year that passes")
    units = units_of(regression, use)
    place = max(_round(spread), 0) if reading.stored == "integer" and units.sign != "%" else _round(spread)
    amount = units.write(10.0**place, place, points=" percentage point" + "s" * (place != -2))
    return Step(10.0**place, f"For every {amount} more in {use.name}")


def _between_quartiles(regression: Fitted, variable: Variable) -> Step:
    use, estimate = variable.uses[0], regression.estimate
    values = regression.dependence.passes.sample.rows.values[use]
    ends = np.quantile(values, [0.25, 0.75], method="nearest")
    ends = ends if ends[0] < ends[1] else np.array([values.min(), values.max()])
    low, high = evaluate(variable.node, {use: ends}, estimate.design.learnt.transforms)
    before, after = (shown(regression, use, end) for end in ends)
    return Step(float(high - low), f"Where {use.name} is {after} rather than {before}")


def of_term(regression: Fitted, term: Term) -> Step | None:
    """In the units of a term that is one number. A curve in one column is better told by that column."""
    variable, sample = term.factors[0].variable, regression.dependence.passes.sample
    node, use = variable.node, variable.uses[0]
    if node.kind == "name":
        return of_column(regression, use)
    if node.value == "year":
        return Step(1, f"For every year later in {use.name}")
    if node.value in _LOGS and [child.kind for child in node.children] == ["name"]:
        wide = np.log2(sample.rows.values[use]).std() > 1
        words = f"For every doubling of {use.name}" if wide else f"For every 10% more in {use.name}"
        return Step(float(_LOGS[node.value](2 if wide else 1.1)), words)
    if len(variable.uses) == 1 and not jumps(variable):
        return _between_quartiles(regression, variable) if node.value in _STEEP else None
    place, units = _round(sample.matrix[term.columns.start].std()), replace(units_of(regression, use), sign="")
    return Step(10.0**place, f"For every {units.write(10.0**place, place)} more in {variable.name}")


def called(regression: Fitted, variable: Variable) -> str:
    """A category without the formula's notation."""
    if variable.derived is None:
        return variable.uses[0].name
    part = regression.estimate.design.learnt.transforms.get(variable.derived)
    if not isinstance(part, DatePart):
        return variable.derived.text
    use = variable.uses[0]
    return f"the {part.part}" if _is_clock(regression, use) else f"the {part.part} of {use.name}"


def switched_on(regression: Fitted, factor: Factor) -> str | None:
    """The state in which a factor is 1, if it has only two."""
    (variable, levels), labels = factor, regression.estimate.design.labels(factor)
    if labels is not None and levels is not None:
        return f"{called(regression, variable)} is {labels[levels[0]]}" if len(levels) == 1 else None
    is_switch = variable.node.kind == "name" and _is_switch(regression, variable.uses[0])
    return f"{variable.uses[0].name} is 1" if is_switch else None
