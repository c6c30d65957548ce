"""A formula, checked and expanded, together with the columns that play other parts."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from regband.data.batch import Use
from regband.data.source import Opened
from regband.errors import RegbandError, choose, quote
from regband.formula.families import BINOMIAL, FAMILIES, Family
from regband.formula.syntax import Node, parse_formula, quote_phrases, with_backticks
from regband.formula.terms import expand
from regband.formula.variables import FUNCTIONS, Variable, variable
from regband.formula.weights import Weights
from regband.frozen import lazy


@dataclass(frozen=True)
class Specification:
    text: str  # with backticks wherever only the columns could tell that a name was meant
    dot: tuple[str, ...]  # the columns that a dot stands for
    response: Variable
    terms: tuple[tuple[Variable, ...], ...]
    offsets: tuple[Variable, ...]
    intercept: bool
    weights: Weights | None
    cluster: Use | None
    time: Use | None
    second_cluster: Use | None
    effects: tuple[tuple[Use, ...], ...]  # absorbed: each has a level for every combination of its columns
    family: Family | None  # None for least squares

    def __hash__(self) -> int:
        return hash(self.text)  # far quicker than that of all its trees

    @lazy
    def clusters(self) -> list[Use]:
        return [use for use in (self.cluster, self.second_cluster) if use]

    @lazy
    def placing(self) -> list[Use]:
        """The columns that put a row in a cluster, a series or a level of an effect."""
        return [*self.clusters, *filter(None, [self.time]), *(use for effect in self.effects for use in effect)]

    @lazy
    def variables(self) -> list[Variable]:
        return list(dict.fromkeys(factor for term in self.terms for factor in term))

    @lazy
    def in_terms(self) -> list[Use]:
        return list(dict.fromkeys(use for factor in (*self.variables, *self.offsets) for use in factor.uses))

    @lazy
    def predictors(self) -> list[Use]:
        """What a new row must give."""
        return list(dict.fromkeys([*self.in_terms, *(use for effect in self.effects for use in effect)]))

    @lazy
    def measured(self) -> set[Use]:
        """The predictors whose size counts, and not only the month or the side of a comparison that it falls in."""
        return {use for factor in self.variables if factor.derived is None for use in factor.uses}

    @lazy
    def nodes(self) -> list[Node]:
        """Every piece of every expression. The keys of the learnt transforms are among them."""
        factors = (self.response, *self.variables, *self.offsets)
        return [node for factor in factors if factor.node.kind != "name" for node in factor.node.walk()]

    @property
    def in_weights(self) -> tuple[Use, ...]:
        return self.weights.uses if self.weights else ()

    @property
    def formula(self) -> "Formula":
        """What specifies it again."""
        parts = self.weights, self.cluster, self.time, self.second_cluster
        weights, cluster, time, second = (each.name if each else None for each in parts)
        family = self.family.name if self.family else "normal"
        return Formula(self.text, weights, cluster, time, second, family, bool(self.weights and self.weights.node))

    @lazy
    def uses(self) -> list[Use]:
        parts = filter(None, (*self.in_weights, *self.clusters, self.time))
        return list(dict.fromkeys([*self.response.uses, *self.predictors, *parts]))


class Formula(NamedTuple):
    """What the user asked for. It is checked before any data is opened, and expanded once a dot can be."""

    text: str
    weights: str | None
    cluster: str | None
    time: str | None
    second_cluster: str | None = None
    family: str = "normal"
    computed_weights: bool = False  # they are arithmetic, since the data has no column of that name

    @classmethod
    def of(cls, text: str, family: str, weights: str | None, given: Any, time: str | None) -> "Formula":
        """From the arguments of a fit, whose cluster may be `given` as a list."""
        if not isinstance(given, list | tuple):
            return cls(text, weights, given, time, None, family)
        if not (0 < len(given) <= 2 and all(isinstance(name, str) for name in given) and len(set(given)) == len(given)):
            raise RegbandError("cluster names one column, or two different ones, as in cluster=['firm', 'year'].")
        return cls(text, weights, given[0], time, given[1] if len(given) == 2 else None, family)

    def names(self) -> tuple[str, ...]:
        """Every column that is mentioned."""
        if not isinstance(self.text, str):
            raise RegbandError(
                f"The formula comes first and is text, such as 'y ~ x', not a {type(self.text).__name__}."
            )
        for argument, name in zip(self._fields[1:5], self[1:5]):
            if name is not None and not isinstance(name, str):
                raise RegbandError(
                    f"{argument} names one column, as in {argument}='w', and cannot be a {type(name).__name__}. "
                    "Add the values to the table as a column."
                )
        choose("family", self.family, FAMILIES)
        return _names(self)

    def _in_arithmetic(self) -> list[str]:
        """The columns in the weights, if they can be read as arithmetic."""
        if self.weights and not self.weights.isidentifier():
            with suppress(RegbandError):
                return [use.name for use in Weights.arithmetic(self.weights).uses]
        return []

    def specify(self, data: Opened, by: Sequence[str] = ()) -> Specification:
        left, right, has_dot, has_pi = _mentions(self.text)
        if self.weights and not (self.computed_weights or self.weights.isidentifier() or data.has(self.weights)):
            return self._replace(computed_weights=True).specify(data, by)
        try:
            found = data.locate([*left, *right])
        except RegbandError as error:
            return self._respelt(data, [*left, *right], error).specify(data, by)
        if has_pi and "pi" in data.table.columns:
            return self._replace(text=_pi_as_column(self.text)).specify(data, by)
        spelt = {data.table.columns[found[name]]: name for name in right}
        dot = (
            [spelt.get(name, name) for name in data.others([*left, *self._parts(), *self._absorbed(), *by])]
            if has_dot
            else []
        )
        return specified(self, tuple(dot))

    def _respelt(self, data: Opened, names: list[str], error: RegbandError) -> "Formula":
        """Where a name is not a column, it may be a piece of one that has signs in it, as in Year-end price."""
        absent = [name for name in names if not data.has(name)]
        whole = [column for column in data.table.columns if any(name in column for name in absent)]
        text = with_backticks(self.text, [column for column in whole if " " in column and "`" not in column])
        if text != self.text:
            return self._replace(text=text)
        if any(column in self.text and f"`{column}`" not in self.text for column in whole):
            raise RegbandError(f"{error} Put backticks around a name with signs, as in `cost-plus`.")
        if absent and " " in absent[0] and f"`{absent[0]}`" not in self.text:
            raise RegbandError(f"{error} Put + between terms, and backticks around a name with signs.")
        raise error

    def _absorbed(self) -> list[str]:
        return [use.name for effect in _effects(parse_formula(self.text, FUNCTIONS)[2]) for use in effect]

    def _parts(self) -> list[str]:
        weights = self._weights()
        named = [use.name for use in weights.uses] if weights else []
        return [name for name in (*named, self.cluster, self.time, self.second_cluster) if name is not None]

    def _weights(self) -> Weights | None:
        if self.weights is None:
            return None
        return Weights.arithmetic(self.weights) if self.computed_weights else Weights.column(self.weights)


@lru_cache(maxsize=256)
def _names(formula: Formula) -> tuple[str, ...]:
    left, right, *_ = _mentions(formula.text)
    return tuple(dict.fromkeys([*left, *right, *formula._parts(), *formula._in_arithmetic()]))


@lru_cache(maxsize=256)
def _mentions(text: str) -> tuple[list[str], list[str], bool, bool]:
    """The columns on the left, those on the right, whether there is a dot, and whether there is a bare pi."""
    left, right, bar = parse_formula(text, FUNCTIONS)
    if any(node.typed == "pi" for node in (*left.walk(), *right.walk())):
        # Until the columns are known, pi is checked as one, so that log(pi) is not refused.
        *sides, has_dot, _ = _mentions(_pi_as_column(text))
        on_left, on_right = ([name for name in names if name != "pi"] for names in sides)
        return on_left, on_right, has_dot, True
    has_dot = any(node.kind == "dot" for node in right.walk())
    if not has_dot:
        expand(right, ())  # for its refusals
    names = [use.name for node in _variables(right) for use in variable(node).uses]
    names += [use.name for effect in _effects(bar) for use in effect]
    return [use.name for use in variable(left, "number").uses], list(dict.fromkeys(names)), has_dot, False


def _effects(bar: Node | None) -> tuple[tuple[Use, ...], ...]:
    if bar is None:
        return ()
    effects: dict[frozenset[Use], tuple[Use, ...]] = {}
    for term in bar.children if bar.kind == "sum" and "-" not in bar.value else [bar]:
        columns = term.children if term.kind == "interaction" else [term]
        names = [
            c.children[0] if c.kind == "call" and c.value in ("C", "factor") and c.children else c for c in columns
        ]
        if any(node.kind not in ("name", "pi") for node in names):
            raise RegbandError(
                f"{quote(term.text)} cannot be absorbed. After the |, add columns as in firm + year, and write "
                "firm:year for an effect of each pair. Add anything else to the table as a column."
            )
        uses = tuple(dict.fromkeys(Use(node.value, "label") for node in names))
        effects.setdefault(frozenset(uses), uses)
    return tuple(effects.values())


def _pi_as_column(text: str) -> str:
    return with_backticks(quote_phrases(text, FUNCTIONS), ["pi"])


def _variables(node: Node) -> list[Node]:
    return (
        [node] if node.kind in ("name", "call") else [found for child in node.children for found in _variables(child)]
    )


@lru_cache(maxsize=256)
def specified(formula: Formula, dot: tuple[str, ...]) -> Specification:
    """It needs no data, so a saved model is specified again from its text."""
    left, right, bar = parse_formula(formula.text, FUNCTIONS)
    terms, intercept = expand(right, dot)
    checked = {node: variable(node) for node in {node for term in terms for node in term}}
    if left in checked:
        raise RegbandError(f"The response {quote(left.text)} is also a term. Take it off the right side.")
    offsets = dict.fromkeys(node for node in _variables(right) if node.kind == "call" and node.value == "offset")
    for node in offsets:
        if [term for term in terms if node in term] != [(node,)]:
            raise RegbandError(
                f"{quote(node.text)} can only be added as a term of its own. Put arithmetic inside it: offset(-2 * z)."
            )
    terms = tuple(term for term in terms if term[0] not in offsets)
    if bar is not None and not terms:
        raise RegbandError("The formula has no term before the |. For the mean of each level, write 'y ~ C(firm)'.")
    if not terms and not intercept:
        raise RegbandError("The formula has no terms and no intercept. For the mean alone, write 'y ~ 1'.")
    family = FAMILIES[formula.family]
    return Specification(
        formula.text.strip(),
        dot,
        variable(left, "either" if family is BINOMIAL and left.kind == "name" else "number"),
        tuple(tuple(checked[node] for node in term) for term in terms),
        tuple(checked[node] for node in offsets),
        intercept and bar is None,  # the effects take its place
        formula._weights(),
        None if formula.cluster is None else Use(formula.cluster, "label"),
        None if formula.time is None else Use(formula.time, "number"),
        None if formula.second_cluster is None else Use(formula.second_cluster, "label"),
        _effects(bar),
        family,
    )
