"""A formula, checked and expanded, together with the columns that play other parts."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from regband.data.batch import Use
from regband.data.source import Opened
from regband.errors import RegbandError, quote
from regband.formula.syntax import Node, parse_formula
from regband.formula.terms import expand
from regband.formula.variables import Variable, variable


@dataclass(frozen=True)
class Specification:
    text: str
    dot: tuple[str, ...]  # the columns that a dot stands for
    response: Variable
    terms: tuple[tuple[Variable, ...], ...]
    intercept: bool
    weights: Use | None
    cluster: Use | None
    time: Use | None

    @cached_property
    def variables(self) -> list[Variable]:
        return list(dict.fromkeys(factor for term in self.terms for factor in term))

    @cached_property
    def predictors(self) -> list[Use]:
        return list(dict.fromkeys(use for factor in self.variables for use in factor.uses))

    @cached_property
    def uses(self) -> list[Use]:
        parts = filter(None, (self.weights, self.cluster, self.time))
        return list(dict.fromkeys([*self.response.uses, *self.predictors, *parts]))


class Formula(NamedTuple):
    """What the user asked for. It is checked before any data is opened, and expanded once a dot can be."""

    text: str
    weights: str | None
    cluster: str | None
    time: str | None

    def names(self) -> list[str]:
        """Every column that is mentioned."""
        if not isinstance(self.text, str):
            raise RegbandError(
                f"The formula comes first and is text, such as 'y ~ x', not a {type(self.text).__name__}."
            )
        for argument, name in zip(self._fields[1:], self[1:]):
            if not isinstance(name, str | None):
                raise RegbandError(
                    f"{argument} names one column, as in {argument}='w', and cannot be a {type(name).__name__}. "
                    "Add the values to the table as a column."
                )
        left, right, _ = _mentions(self.text)
        return list(dict.fromkeys([*left, *right, *self._parts()]))

    def specify(self, data: Opened) -> Specification:
        left, right, has_dot = _mentions(self.text)
        spelt = {data.table.columns[position]: name for name, position in data.locate(right).items()}
        dot = [spelt.get(name, name) for name in data.others([*left, *self._parts()])] if has_dot else []
        return specified(self, tuple(dot))

    def _parts(self) -> list[str]:
        return [name for name in self[1:] if name is not None]


@lru_cache(maxsize=256)
def _mentions(text: str) -> tuple[list[str], list[str], bool]:
    """The columns on the left, those on the right, and whether there is a dot."""
    left, right = parse_formula(text)
    has_dot = any(node.kind == "dot" for node in right.walk())
    if not has_dot:
        expand(right, ())  # for its refusals
    names = [use.name for node in _variables(right) for use in variable(node).uses]
    return [use.name for use in variable(left, "number").uses], list(dict.fromkeys(names)), has_dot


def _variables(node: Node) -> list[Node]:
    return (
        [node] if node.kind in ("name", "call") else [found for child in node.children for found in _variables(child)]
    )


@lru_cache(maxsize=256)
def specified(formula: Formula, dot: tuple[str, ...]) -> Specification:
    """It needs no data, so a saved model is specified again from its text."""
    left, right = parse_formula(formula.text)
    terms, intercept = expand(right, dot)
    checked = {node: variable(node) for node in {node for term in terms for node in term}}
    if left in checked:
        raise RegbandError(f"The response {quote(left.text)} is also a term. Take it off the right side.")
    if not terms and not intercept:
        raise RegbandError("The formula has no terms and no intercept. For the mean alone, write 'y ~ 1'.")
    return Specification(
        formula.text.strip(),
        dot,
        variable(left, "number"),
        tuple(tuple(checked[node] for node in term) for term in terms),
        intercept,
        None if formula.weights is None else Use(formula.weights, "number"),
        None if formula.cluster is None else Use(formula.cluster, "label"),
        None if formula.time is None else Use(formula.time, "number"),
    )
