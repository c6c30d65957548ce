"""How the response changes with each predictor, in words. One under an interaction or a curve gets its average."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from regband.arrays import Array
from regband.data.batch import Use
from regband.errors import listing
from regband.formula.dates import PARTS
from regband.formula.design import Factor, Term
from regband.formula.variables import Variable
from regband.inference import marginal
from regband.inference.confidence import Confidence
from regband.inference.intervals import coefficients
from regband.inference.regression import Fitted
from regband.present.page import Point
from regband.present.units import Units
from regband.reporting.estimates import in_order
from regband.reporting.order import natural
from regband.reporting.response import Response, ends, tabled, units_of
from regband.results import Result

MOST_LEVELS = 24  # a longer category is a nuisance to be held equal, and no finding
_IN_SENTENCES, _MOST_GROUPS = 2, 8
_PERIODS = (("year", 365.25), ("month", 365.25 / 12), ("week", 7), ("day", 1), ("hour", 1 / 24), ("minute", 1 / 1440))
_LOGS = {"log": np.log, "log2": np.log2, "log10": np.log10}


class Change(NamedTuple):
    name: str
    points: list[Point]
    strength: float  # the largest t statistic, or 0 if no direction is clear


def _names(variable: Variable) -> set[str]:
    """What is varied to vary this. A season is varied apart from the trend in the same date."""
    return {variable.name} if variable.derived else {use.name for use in variable.uses}


def _name(variable: Variable) -> str:
    return variable.name if variable.derived else variable.uses[0].name


def _round(spread: float) -> int:
    return int(np.floor(np.log10(spread or 1) + 0.3))


class Changes:
    def __init__(self, regression: Fitted, response: Response) -> None:
        self._regression, self._response, self._design = regression, response, regression.estimate.design
        self._levels = Confidence((response.level,))
        self._coefficients = coefficients(regression, self._levels)
        self._sample = regression.dependence.passes.sample
        self._varied = [
            set[str]().union(*(_names(each.variable) for each in term.factors)) for term in self._design.terms
        ]

    def held(self) -> list[str]:
        """What is allowed for without being told of."""
        factors = (factor for term in self._design.terms for factor in term.factors)
        return list({_name(each.variable): 0 for each in factors if len(self._design.labels(each) or ()) > MOST_LEVELS})

    def each(self, leave: str | None) -> Iterator[Change]:
        told = {leave, *self.held()}
        for term, names in zip(self._design.terms, self._varied):
            alone = sum(bool(names & others) for others in self._varied) == 1
            if change := self._switches(term, alone) or (alone and not names & told and self._direct(term)):
                told |= names if alone else set()
                yield change
        for factor in (factor for term in self._design.terms for factor in term.factors):
            for name in sorted(_names(factor.variable) - told):
                told.add(name)
                yield self._averaged(factor, name)

    def _is_switch(self, use: Use) -> bool:
        ranges = self._regression.dependence.passes.extent.ranges
        return ranges.get(use) == (0, 1) and bool(np.isin(self._sample.rows.values[use], (0, 1)).all())

    def _step(self, use: Use) -> tuple[float, str]:
        """The change that a sentence speaks of: a round amount near the column's spread, or a span of time."""
        reading, spread = self._regression.estimate.readings[use], float(self._sample.rows.values[use].std())
        if self._is_switch(use):
            return 1, f"Where {use.name} is 1 rather than 0"
        if reading.kind == "date":
            word, days = next((period for period in _PERIODS if period[1] < 2 * spread), _PERIODS[-1])
            return days, f"For every {word} later in {use.name}"
        place = max(_round(spread), 0) if reading.stored == "integer" and reading.unit != "%" else _round(spread)
        amount = units_of(self._regression, use).write(
            10.0**place, place, points=" percentage point" + "s" * (place != -2)
        )
        return 10.0**place, f"For every {amount} more in {use.name}"

    def _term_step(self, term: Term) -> tuple[float, str] | None:
        """Of a term that is one number, unless it is a curve in one column."""
        variable = term.factors[0].variable
        node, use, units = variable.node, variable.uses[0], self._response.values.units
        if node.kind == "name":
            return self._step(use)
        if node.value == "year":
            return 1, f"For every year later in {use.name}"
        if node.value in _LOGS and [child.kind for child in node.children] == ["name"]:
            wide = np.log(self._sample.rows.values[use]).std() > np.log(2)
            words = f"For every doubling of {use.name}" if wide else f"For every 10% more in {use.name}"
            return float(_LOGS[node.value](2 if wide else 1.1)), words
        if len(variable.uses) == 1 and not any(
            part.kind == "comparison" or part.value in PARTS for part in node.walk()
        ):
            return None
        place = _round(float(self._sample.matrix[term.columns.start].std()))
        return 10.0**place, f"For every {Units(comma=units.comma).write(10.0**place, place)} more in {variable.name}"

    def _direct(self, term: Term) -> Change | None:
        """A term whose coefficients can be read one by one."""
        (variable, levels), *others = term.factors
        rows, labels = np.arange(term.columns.start, term.columns.stop), self._design.labels(term.factors[0]) or ()
        if others or variable.width or (levels is not None and len(levels) == len(labels)):
            return None
        if levels is not None:
            return self._category(term.factors[0], self._coefficients, rows, "")
        step = self._term_step(term)
        return step and Change(
            variable.name, [self._sentence(*step, self._coefficients, rows[0])], _strength(self._coefficients, rows)
        )

    def _switches(self, term: Term, alone: bool) -> Change | None:
        """The product of two things that are on or off, as in a difference in differences."""
        states, names = [], set[str]()
        for factor in term.factors:
            variable, labels = factor.variable, self._design.labels(factor)
            if labels is not None and factor.levels is not None and len(factor.levels) == 1:
                states.append(f"{_name(variable)} is {labels[factor.levels[0]]}")
            elif labels is None and variable.node.kind == "name" and self._is_switch(variable.uses[0]):
                states.append(f"{_name(variable)} is 1")
            names |= _names(variable)
        if not len(states) == len(term.factors) == 2 or any(names < others for others in self._varied):
            return None
        row, words = term.columns.start, f"Where both {states[0]} and {states[1]}"
        return Change(
            term.name,
            [self._sentence(1, words, self._coefficients, row, further=not alone)],
            _strength(self._coefficients, np.array([row])),
        )

    def _averaged(self, factor: Factor, name: str) -> Change:
        factors = [
            each for term, names in zip(self._design.terms, self._varied) if name in names for each in term.factors
        ]
        partners = {other: each for each in factors for other in sorted(_names(each.variable) - {name})}
        own = [each for each in factors if name in _names(each.variable)]
        table = marginal.effects(self._regression, [name], None, None, self._levels, False)
        rows, varies = np.arange(len(table)), f" It varies with {listing(partners)}." * bool(partners)
        if category := next((each for each in own if each.levels is not None), None):
            change = self._category(category, table, rows, ", on average" * bool(partners))
            size = 1.0
        elif (use := next(use for use in factor.variable.uses if use.name == name)) in self._design.learnt.levels:
            return Change(name, [Point(f"{name} counts only through {factor.variable.name}; see the appendix.")], 0)
        else:
            size, words = self._step(use)
            curved = any(not _is_linear(each.variable) for each in own)
            varies = f" It varies with {listing([*[f'{name} itself'] * curved, *partners])}." * (
                curved or bool(partners)
            )
            point = self._sentence(size, words + ", on average" * bool(varies), table, 0)
            change = Change(name, [point], _strength(table, rows))
        if np.isnan(table["estimate"]).all():
            return change
        last = change.points[-1]._replace(text=change.points[-1].text + varies)
        groups = [self._design.labels(each) for each in partners.values()]
        if len(table) == len(groups) == 1 and groups[0] and len(groups[0]) <= _MOST_GROUPS:
            (by,), at = in_order(self._regression, list(partners), None)
            each = marginal.effects(self._regression, [name], by, at, self._levels, False)
            last = last._replace(
                table=tabled({by: each[by]}, self._response.change_columns(size * ends(each)), each["note"])
            )
        return change._replace(points=[*change.points[:-1], last])

    def _category(self, factor: Factor, table: Result, rows: Array, average: str) -> Change:
        """The rows are each level but the reference, in the order of the design."""
        labels, name = self._design.labels(factor), _name(factor.variable)
        assert labels is not None and factor.levels is not None
        base = next((i for i in range(len(labels)) if i not in factor.levels), int(factor.levels[0]))
        place = dict(zip((i for i in range(len(labels)) if i != base), rows))
        ordered = {labels[i]: place[i] for i in natural(labels) if i != base}
        if len(ordered) <= _IN_SENTENCES:
            words = (f"Where {name} is {label} rather than {labels[base]}{average}" for label in ordered)
            points = [self._sentence(1, each, table, row) for each, row in zip(words, ordered.values())]
        else:
            rows, notes = np.array(list(ordered.values())), table["note"].tolist()
            grid = tabled({name: ordered}, self._response.change_columns(ends(table)[rows]), [notes[i] for i in rows])
            text = (
                f"Against rows where {name} is {labels[base]}, {self._response.changes.name} differs as below{average}."
            )
            points = [Point(text, grid)]
        return Change(name, points, _strength(table, rows))

    def _sentence(self, size: float, words: str, table: Result, row: int, further: bool = False) -> Point:
        values, note = size * ends(table)[row], table["note"].tolist()[row]
        if np.isnan(values[0]):
            return Point(f"{words}, the data cannot tell the change apart from that of the other terms.")
        beyond = ", beyond what each gives alone" * further
        return Point(f"{words}, {self._response.change(values, further)}{beyond}. {note or ''}".strip())


def _is_linear(variable: Variable) -> bool:
    return all(node.kind == "name" or node.value in ("center", "scale") for node in variable.node.walk())


def _strength(table: Result, rows: Array) -> float:
    clear = (table["conf_low"][rows] > 0) | (table["conf_high"][rows] < 0)
    return float(np.nan_to_num(np.abs(table["statistic"][rows][clear]), nan=1).max(initial=0))
