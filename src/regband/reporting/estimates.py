"""The numbers behind the plots of coefficients, adjusted means, comparisons and effects."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from regband.errors import RegbandError, listed
from regband.inference import intervals, marginal, scenarios
from regband.inference.confidence import Confidence
from regband.inference.prediction import Prediction
from regband.inference.regression import Regression
from regband.present.plots.contents import Axis, Estimates, Measure, Tables, widest
from regband.reporting.order import natural
from regband.reporting.response import Response
from regband.reporting.summary import TOGETHER
from regband.results import Result


def each_level(question: Prediction, ask: Callable[[Confidence], Result]) -> Tables:
    return {level: ask(Confidence((level,))) for level in sorted(question.levels.values, reverse=True)}


def response_of(question: Prediction) -> Response:
    return Response.of(question.regression, question.scale, question.levels.values[0])


def multiplies(question: Prediction) -> bool:
    """Whether coefficients are drawn as factors. A family's always are, since its link is not in the formula."""
    return question.scale.logarithm or question.regression.estimate.design.spec.family is not None


def differences(question: Prediction, factors: bool) -> Measure:
    """Without `factors`, they are on the scale of the formula's response."""
    if factors:
        return response_of(question).ratios
    response = response_of(question).averaged
    units = replace(response.changes.units, sign="")
    name = response.subject if response.event else question.regression.estimate.design.spec.response.name
    if response.rate is None and response.changes.units.sign == "%":
        name += ", in percentage points"
    return Measure(f"Difference in {name}", units if response.rate else response.changes.units, 0)


def in_order(regression: Regression, names: Sequence[object], at: Any) -> tuple[list[str], Any]:
    """The variables' own names, and `at` with the levels of those that it takes to put in their natural order."""
    if not isinstance(at, Mapping | None):
        raise RegbandError("at gives values for some predictors, as in at={'size': [90, 120]}.")
    fitted, at = regression.with_rows("An adjusted mean or effect"), dict(at or {})
    found = [scenarios.variable(fitted, name, at).name for name in names]
    for use, levels in fitted.estimate.design.learnt.levels.items():
        if use.name in found and use.name not in at and (order := natural(levels)) != sorted(order):
            at[use.name] = [levels[i] for i in order]
    return found, at


def cells(table: Result, leave: str | None = None) -> list[str]:
    """For each row of adjusted estimates, the values that vary from row to row."""
    names = list(table.columns)
    held = names[: names.index("term" if "term" in names else "estimate")]
    varied = [name for name in held if name != leave and len(set(table[name])) > 1]
    return [", ".join(f"{name} = {table[name][row]}" for name in varied) for row in range(len(table))]


def _down(title: str, measure: Measure, tables: Tables, remark: str = "") -> Estimates:
    table = widest(tables)
    axis, remark = Axis("", np.arange(len(table)), labels=table["term"]), f"{remark} {_held(table)}".strip()
    return Estimates(title, measure, axis, tables, remark, cells(table))


def _held(table: Result, leave: str | None = None) -> str:
    same = [name for name in table.columns if name not in (leave, "term") and isinstance(table[name], list)]
    held = ", ".join(f"{name} = {table[name][0]}" for name in same if len(set(table[name])) == 1)
    return held and f"At {held}."


def _category(regression: Regression, name: object) -> object:
    """By default, the formula's first."""
    factors = (factor for term in regression.estimate.design.terms for factor in term.factors)
    categories = [factor.variable.name for factor in factors if factor.levels is not None]
    if name is None and not categories:
        raise RegbandError("The formula has no category. Name a predictor with x= and give its values with at=.")
    return categories[0] if name is None else name


def _title(question: Prediction, what: str, factors: bool) -> str:
    response = response_of(question)
    if response.family:
        points = ", in percentage points" * bool(response.event)
        return response.ratios.name if factors else f"{what} on {response.subject}{points}"
    if factors:
        return f"{what} on {response.changes.name}, as factors"
    return f"{what} on {question.regression.estimate.design.spec.response.name}"


def coefficients(question: Prediction) -> Estimates:
    regression, together, factors = question.regression, question.simultaneous, multiplies(question)
    tables = each_level(question, lambda level: intervals.coefficients(regression, level, together, factors))
    design = regression.estimate.design
    if design.spec.family and design.spec.intercept and len(design.names) > 1:  # the intercept is no ratio
        shown = ("term", "estimate", "conf_low", "conf_high")
        tables = {level: Result({name: table[name][1:] for name in shown}) for level, table in tables.items()}
    return _down(_title(question, "Effects", factors), differences(question, factors), tables, TOGETHER * together)


def means(question: Prediction, x: object, by: Any, at: Any) -> Estimates:
    regression, undone = question.regression, question.back_transform
    names, at = in_order(regression, [_category(regression, x), *listed(by)], at)
    tables = each_level(question, lambda level: marginal.means(regression, names, at, level, undone))
    table, measure = widest(tables), response_of(question).values
    labels, series = list(dict.fromkeys(table[names[0]])), cells(table, leave=names[0])
    axis = Axis(names[0], np.array([labels.index(label) for label in table[names[0]]]), labels=labels)
    title = f"Adjusted {'geometric ' * question.scale.logarithm}means of {measure.name}"
    return Estimates(title, measure, axis, tables, _held(table, names[0]), series if any(series) else None)


def compare(question: Prediction, x: object, to: object, by: Any, at: Any, factors: bool) -> Estimates:
    regression = question.regression
    (name, *by), at = in_order(regression, [_category(regression, x), *listed(by)], at)
    tables = each_level(question, lambda level: marginal.compare(regression, name, to, by, at, level, factors))
    return _down(f"Comparisons of {name}", differences(question, factors), tables, TOGETHER)


def effects(question: Prediction, x: Any, by: Any, at: Any, factors: bool) -> Estimates:
    regression = question.regression
    by, at = in_order(regression, listed(by), at)
    tables = each_level(question, lambda level: marginal.effects(regression, listed(x), by, at, level, factors))
    return _down(_title(question, "Average effects", factors), differences(question, factors), tables)
