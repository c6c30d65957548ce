"""How the response changes with each predictor, in words. One under an interaction or a curve gets its average."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from regband.errors import listing
from regband.formula.design import Factor, Term
from regband.formula.variables import Variable
from regband.frozen import frozen, lazy
from regband.inference import marginal
from regband.inference.confidence import Confidence
from regband.inference.intervals import coefficients
from regband.inference.regression import Fitted
from regband.present.grids import tabled
from regband.present.page import Point
from regband.reporting import steps
from regband.reporting.estimates import in_order
from regband.reporting.order import natural
from regband.reporting.response import Response, ends, is_clear
from regband.results import Result

MOST_LEVELS = 24  # a longer category is a nuisance to be held equal, and no finding
_IN_SENTENCES, _MOST_GROUPS = 2, 8


class Change(NamedTuple):
    name: str
    points: list[Point]
    strength: float = 0  # the largest t statistic among the rows whose direction is clear


def _varied(*variables: Variable) -> list[str]:
    """What is varied to vary these. A season is varied apart from the trend in the same date."""
    names = ([each.name] if each.derived else [use.name for use in each.uses] for each in variables)
    return list(dict.fromkeys(name for some in names for name in some))


def _of(term: Term) -> list[str]:
    return _varied(*(factor.variable for factor in term.factors))


@frozen
class Changes:
    regression: Fitted
    response: Response

    @property
    def _terms(self) -> tuple[Term, ...]:
        return self.regression.estimate.design.terms

    @lazy
    def _coefficients(self) -> Result:
        return coefficients(self.regression, Confidence((self.response.level,)))

    def _effects(self, names: list[str], by: list[str]) -> Result:
        by, at = in_order(self.regression, by, None)
        return marginal.effects(self.regression, names, by, at, Confidence((self.response.level,)), False)

    def _wording(self, table: Result) -> Response:
        return self.response if table is self._coefficients else self.response.averaged

    def _labels(self, factor: Factor) -> tuple[str, ...]:
        return self.regression.estimate.design.labels(factor) or ()

    def _factors(self, name: str) -> list[Factor]:
        return [factor for term in self._terms for factor in term.factors if name in _varied(factor.variable)]

    def held(self) -> list[str]:
        """What is allowed for without being told of."""
        factors = (factor for term in self._terms for factor in term.factors)
        long = _varied(*(each.variable for each in factors if len(self._labels(each)) > MOST_LEVELS))
        absorbed = (use.name for effect in self.regression.estimate.design.spec.effects for use in effect)
        return list(dict.fromkeys([*long, *absorbed]))

    def each(self, leave: set[str]) -> list[Change]:
        """The strongest first."""
        offsets = _varied(*self.regression.estimate.design.spec.offsets)
        counts = Counter([*(name for term in self._terms for name in _of(term)), *offsets])
        told, found = {*leave, *self.held()}, []
        for term in self._terms:
            own = {name for name in _of(term) if counts[name] == 1}
            alone = len(own) == len(_of(term))
            change = self._both_on(term, alone)
            if change is None and alone and not own & told:
                change = self._direct(term)
            if change is not None:
                told |= own
                found.append(change)
        rest = [name for name in counts if name not in told and self._factors(name)]
        uneven = [name for name in rest if any(steps.jumps(each.variable) for each in self._factors(name))]
        found += [Change(name, [Point(f"{name} has no one effect. The appendix has its terms.")]) for name in uneven]
        if rest := [name for name in rest if name not in uneven]:
            table = self._effects(rest, [])
            found += [self._averaged(name, table) for name in rest]
        return sorted(found, key=lambda change: -change.strength)

    def _direct(self, term: Term) -> Change | None:
        """A term whose coefficients can be read one by one."""
        factor, *others = term.factors
        if others or factor.variable.width:
            return None
        if factor.levels is None:
            step = steps.of_term(self.regression, term)
            return step and self._sentence(term.name, step, self._coefficients, term.columns.start)
        has_reference = len(factor.levels) < len(self._labels(factor))
        return self._category(term.name, factor, self._coefficients, "") if has_reference else None

    def _both_on(self, term: Term, alone: bool) -> Change | None:
        """The product of two things that are on or off, as in a difference in differences."""
        if len(term.factors) != 2 or any(set(_of(term)) < set(_of(other)) for other in self._terms):
            return None
        first, second = (steps.switched_on(self.regression, factor) for factor in term.factors)
        if first is None or second is None:
            return None
        words = f"Where both {first} and {second}" + ", beyond what each gives alone" * (not alone)
        return self._sentence(term.name, steps.Step(1, words), self._coefficients, term.columns.start)

    def _averaged(self, name: str, table: Result) -> Change:
        own, size = self._factors(name), 1.0
        partners = [other for term in self._terms if name in _of(term) for other in _of(term) if other != name]
        partners = list(dict.fromkeys(partners))
        category = next((each for each in own if each.levels is not None), None)
        curved = category is None and not all(_is_linear(each.variable) for each in own)
        varies, average = [*[f"{name} itself"] * curved, *partners], ", on average" * bool(curved or partners)
        if category is None:
            size, words = steps.of_column(self.regression, next(u for u in own[0].variable.uses if u.name == name))
            change = self._sentence(name, steps.Step(size, words + average), table, table["term"].index(name))
        else:
            change = self._category(name, category, table, average)
        *first, last = change.points
        last = last._replace(text=last.text + f" The model lets this vary with {listing(varies)}." * bool(varies))
        groups = (
            self._labels(self._factors(partners[0])[0]) if len(partners) == 1 and partners[0] not in self.held() else ()
        )
        if not first and not last.table and 0 < len(groups) <= _MOST_GROUPS:
            each = self._effects([name], partners)
            numbers = self._wording(each).change_columns(size * ends(each))
            last = last._replace(table=tabled({partners[0]: each[partners[0]]}, numbers, each["note"]))
        return change._replace(points=[*first, last])

    def _category(self, name: str, factor: Factor, table: Result, average: str) -> Change:
        """The table has a row name[level] for each level but the reference."""
        labels, called = self._labels(factor), steps.called(self.regression, factor.variable)
        terms = {labels[i]: f"{name}[{labels[i]}]" for i in natural(labels)}
        rows = {label: table["term"].index(term) for label, term in terms.items() if term in table["term"]}
        base, chosen = next(label for label in labels if label not in rows), list(rows.values())
        if len(rows) <= _IN_SENTENCES:
            words = (f"Where {called} is {label} rather than {base}{average}" for label in rows)
            points = [
                self._sentence(name, steps.Step(1, each), table, row).points[0] for each, row in zip(words, chosen)
            ]
        else:
            wording, notes = self._wording(table), table["note"].tolist()
            numbers = wording.change_columns(ends(table)[chosen])
            what = "ratios for" if wording.family else "differences in"
            text = f"Against rows where {called} is {base}{average}, these are the {what} {wording.changes.name}."
            points = [Point(text, tabled({called.removeprefix("the "): rows}, numbers, [notes[i] for i in chosen]))]
        return Change(name, points, _strength(table, chosen))

    def _sentence(self, name: str, step: steps.Step, table: Result, row: int) -> Change:
        values, note = step.size * ends(table)[row], table["note"].tolist()[row]
        if np.isnan(values[0]):
            return Change(name, [Point(f"{step.words}, no change can be given. {note}")])
        text = f"{step.words}, {self._wording(table).change(values)}. {note or ''}"
        return Change(name, [Point(text.strip())], _strength(table, [row]))


def _is_linear(variable: Variable) -> bool:
    return all(node.kind == "name" or node.value in ("center", "scale") for node in variable.node.walk())


def _strength(table: Result, rows: list[int]) -> float:
    clear = is_clear(ends(table)[rows])
    return float(np.nan_to_num(np.abs(table["statistic"][rows][clear]), nan=1).max(initial=0))
