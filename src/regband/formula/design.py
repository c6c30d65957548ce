"""The frozen encoding: terms coded as R codes them, and rows turned into a block of the model matrix."""

import math
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple, cast

import numpy as np

from regband import limits
from regband.arrays import Array
from regband.data.batch import Batch, Values
from regband.data.labels import UNSEEN, Levels
from regband.errors import RegbandError, quote, suggest
from regband.formula.dates import DatePart
from regband.formula.groups import Groups
from regband.formula.learning import Learnt
from regband.formula.specification import Specification
from regband.formula.usable import Dropped, refuse_infinite, usable
from regband.formula.variables import Variable, evaluate
from regband.frozen import frozen


class Factor(NamedTuple):
    variable: Variable
    levels: Array | None  # of a category, the positions of the levels that get a column


class Term(NamedTuple):
    name: str
    factors: tuple[Factor, ...]
    columns: slice


@dataclass
class Block:
    """The model matrix of a batch's usable rows. Its last row is the response, less any offset."""

    batch: Batch
    kept: Array | None  # the positions of the usable rows, unless all are
    matrix: Array
    weights: Array | None
    dropped: Dropped
    means: Array | None = None  # of a family, where its likelihood was linearised
    tally: Any = 0  # sums that the solve adds up and hands back

    def __len__(self) -> int:
        return int(self.matrix.shape[1])

    @property
    def rows(self) -> Batch:
        """Most passes never ask for them, and so do not pay for picking them out."""
        if self.kept is not None:
            self.batch, self.kept = self.batch[self.kept], None
        return self.batch


@frozen
class Design:
    spec: Specification
    learnt: Learnt
    terms: tuple[Term, ...]
    names: tuple[str, ...]
    # Subtracted from each column, the response last. With an intercept or effects, it changes nothing but the rounding.
    shift: Array

    @property
    def block_rows(self) -> int:
        """Enough rows to hide Python's overhead, and few enough to stay in cache."""
        width = len(self.shift)
        return max(min(max(280_000 // width, 4_500), 1_000_000 // width, 30_000), 2 * width)

    @property
    def effects(self) -> list[Groups]:
        """The absorbed effects, the one with the most levels first."""
        groups = [Groups.of(uses, self.learnt.levels, self.learnt.combinations.get(uses)) for uses in self.spec.effects]
        return sorted(groups, key=len, reverse=True)

    @np.errstate(all="ignore")
    def matrix(self, values: Values, count: int, response: bool = False) -> Array:
        """The shifted columns for these rows. A missing value or an unseen level gives NaN."""
        matrix, shift = np.empty((len(self.names) + response, count)), self.shift
        if self.spec.intercept:
            matrix[0] = 1
        for _, factors, columns in self.terms:
            part = self._factor(factors[0], values)
            for factor in factors[1:]:  # the first factor varies fastest
                pairs = np.atleast_2d(self._factor(factor, values))[:, None] * part
                part = pairs.reshape(len(pairs) * pairs.shape[1], count)
            if part.ndim == 1:
                np.subtract(part, shift[columns.start, ...], matrix[columns.start])
            else:
                np.subtract(part, shift[columns, None], matrix[columns])
        if response:
            np.subtract(self.response(values), shift[-1, ...], matrix[-1])
            if self.spec.offsets:
                matrix[-1] -= self.offset(values)
        return matrix

    def numbers(self, variable: Variable, values: Values) -> Array:
        if variable.node.kind == "name":
            return values[variable.uses[0]]
        result: Array = evaluate(variable.node, values, self.learnt.transforms)
        return result

    def response(self, values: Values) -> Array:
        return self.numbers(self.spec.response, values)

    def offset(self, values: Values) -> Array | float:
        """The sum of the offsets, which is NaN where one is missing."""
        with np.errstate(all="ignore"):
            return sum((self.numbers(offset, values) for offset in self.spec.offsets), 0.0)

    def labels(self, factor: Factor) -> Levels | None:
        """All levels of a category, which `factor.levels` gives positions in, or None for a number."""
        return _labels(factor.variable, self.learnt)

    def codes(self, factor: Factor, values: Values) -> Array:
        """Each row's position among a category's labels: NaN where it is missing, and UNSEEN for another level."""
        derived, transforms = factor.variable.derived, self.learnt.transforms
        if derived is None:
            return values[factor.variable.uses[0]]
        if derived.kind == "comparison":
            return cast(Array, evaluate(derived, values, transforms))
        return cast(DatePart, transforms[derived]).codes(values[factor.variable.uses[0]])

    def _factor(self, factor: Factor, values: Values) -> Array:
        if factor.levels is None:
            return self.numbers(factor.variable, values)
        codes = self.codes(factor, values)
        dummies: Array = codes == factor.levels[:, None]
        return dummies if codes.min(initial=0) >= 0 else np.where(codes >= 0, dummies, np.nan)

    def block(self, batch: Batch, complete: bool = False) -> Block:
        """Encode the usable rows of fitted data. `complete` says that an earlier pass found all rows usable."""
        spec, known = self.spec, bool(batch.encoded) and batch.encoded[0] is self
        matrix = batch.encoded[1].copy() if known else self.matrix(batch.values, len(batch), response=True)
        block = Block(batch, None, matrix, spec.weights.of(batch.values) if spec.weights else None, {})
        if complete or known or self._is_clean(block):
            return block
        rows, dropped = usable(batch, spec.weights)
        if len(rows) < len(batch):
            weights = None if block.weights is None else block.weights.take(rows)
            block = Block(batch, rows, matrix.take(rows, axis=1), weights, dropped)
        if not _is_finite(block.matrix):
            for offset in spec.offsets:
                with np.errstate(all="ignore"):
                    values = self.numbers(offset, block.rows.values)
                refuse_infinite(values[None], [offset.name], block.rows.place)
            refuse_infinite(block.matrix, [*self.names, spec.response.name], block.rows.place)
        if spec.time:
            refuse_infinite(block.rows.values[spec.time][None], [spec.time.name], block.rows.place)
        return block

    def _is_clean(self, block: Block) -> bool:
        spec, batch, matrix = self.spec, block.batch, block.matrix
        if block.weights is not None and not (_is_finite(block.weights) and block.weights.min(initial=1) > 0):
            return False
        return _is_finite(matrix) and all(_is_finite(batch.values[use]) for use in spec.placing)

    def centred(self, block: Block) -> "Design":
        """Shifted by one of each column's own middle values, which subtracts without rounding nearby."""
        some = block.matrix[:, :: max(block.matrix.shape[1] // 64, 1)].copy()
        some.sort()
        shift = some[:, some.shape[1] // 2].copy()
        shift[: self.spec.intercept] = 0
        design = Design(self.spec, self.learnt, self.terms, self.names, self.shift + shift)
        if not block.dropped:  # a small table is its own sample, and need not be encoded again
            block.batch.encoded[:] = design, block.matrix - shift[:, None]
        return design


def _is_finite(values: Array) -> bool:
    """One BLAS call finds any NaN, infinity or huge value."""
    return bool(np.vdot(values, values) <= limits.LARGEST**2)


def encode(spec: Specification, learnt: Learnt) -> Design:
    terms, names = _coded(spec, tuple([_labels(variable, learnt) for variable in spec.variables]))
    return Design(spec, learnt, terms, names, np.zeros(len(names) + 1))


@lru_cache(maxsize=32)
def _coded(spec: Specification, found: tuple[Levels | None, ...]) -> tuple[tuple[Term, ...], tuple[str, ...]]:
    """Code each category by contrasts where the term without it is already spanned, and by all its levels if not."""
    names, terms, labels_of = ["Intercept"] * spec.intercept, [], dict(zip(spec.variables, found))
    spanned = spec.intercept or bool(spec.effects)
    for position, variables in enumerate(spec.terms):
        factors, suffixes = [], []
        for variable in variables:
            labels = labels_of[variable]
            if labels is None:
                factors.append(Factor(variable, None))
                suffixes.append(variable.columns)
                continue
            rest = [other for other in variables if other != variable]
            contrasts = spanned and (
                not rest or any(all(v in earlier for v in rest) for earlier in spec.terms[:position])
            )
            spanned = True  # with no intercept, the first category takes its place
            levels = _level_order(variable, labels)[contrasts:]
            factors.append(Factor(variable, levels))
            suffixes.append([f"{variable.name}[{label}]" for label in map(labels.__getitem__, levels)])
        name = ":".join([variable.name for variable in variables])
        width = math.prod(map(len, suffixes))
        if len(names) + width > limits.COLUMNS:
            raise RegbandError(
                f"With {name} the model has {len(names) + width:,} columns, past the limit of {limits.COLUMNS:,}. "
                "Use fewer terms or levels."
            )
        terms.append(Term(name, tuple(factors), slice(len(names), len(names) + width)))
        names += suffixes[0] if len(suffixes) == 1 else map(":".join, map(reversed, product(*reversed(suffixes))))
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise RegbandError(f"Two terms would be named {quote(twice)}. Rename the column, or use it only once.")
    return tuple(terms), tuple(names)


def _labels(variable: Variable, learnt: Learnt) -> Levels | None:
    if variable.derived is None:
        is_column = variable.node.kind == "name" or variable.uses[0].role == "label"
        return learnt.levels.get(variable.uses[0]) if is_column else None
    if variable.derived.kind == "comparison":
        return Levels(["False", "True"])
    return cast(DatePart, learnt.transforms[variable.derived]).labels


def _level_order(variable: Variable, labels: Levels) -> Array:
    """The positions of the levels, the reference first."""
    if len(labels) < 2:
        raise RegbandError(
            f"The category {quote(variable.name)} has the one level {quote(labels[0])} in the rows used, "
            "so it cannot explain anything. Leave it out of the formula."
        )
    first = 0
    if variable.reference is not None:
        wanted = variable.reference.title() if variable.reference in ("TRUE", "FALSE") else variable.reference
        first = int(labels.position(wanted))
        if first == UNSEEN:
            raise RegbandError(f"{variable.name} has no level {quote(wanted)}. {suggest(wanted, labels)}")
    return np.array([first, *(i for i in range(len(labels)) if i != first)])
