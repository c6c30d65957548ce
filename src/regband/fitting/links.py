"""The normal equations of absorbed effects, D'WD·α = b, where D has a dummy for every level.

Levels are numbered through all effects, and the effect with the most comes first. Its block of D'WD is diagonal, so it
is eliminated exactly. That leaves the Schur complement S for the levels of the others, "the rest".
"""

from collections.abc import Callable, Sequence
from dataclasses import fields
from itertools import pairwise
from typing import Any

import numpy as np

from regband.arrays import Array, Whole, column_dots, slices
from regband.engine.threads import merged_in_threads
from regband.errors import RegbandError
from regband.frozen import frozen, lazy

DENSE_LEVELS = 1_000  # up to this many in the rest, S is inverted
PRECISION = 1e-8  # of an absorbed column, as a share of its length
ITERATIONS = 10_000
_QUICK_ITERATIONS = 40
_FACTOR_WORK = 2e10  # multiplications for a sparse factorisation
_TABLE_VALUES = 2**24
_RIDGE = 1e-9  # makes S regular for the factorisation, which only guides the descent
_ZERO = 1e-10  # an eigenvalue of S, scaled by the levels' weights


def sparse(*arguments: Any, **options: Any) -> Any:
    from scipy.sparse import csr_array  # a fit without effects does not pay for the import

    return csr_array(*arguments, **options)


def inverse_root(matrix: Array, weights: Array) -> Array:
    """T with T'ST = I, which has a column for each dimension of a Schur complement S."""
    scale = np.sqrt(reciprocal(weights))
    values, vectors = np.linalg.eigh(matrix * scale * scale[:, None])
    result: Array = scale[:, None] * vectors[:, values > _ZERO] / np.sqrt(values[values > _ZERO])
    return result


def reciprocal(values: Array) -> Array:
    """And 0 for 0."""
    result: Array = np.divide(1, values, out=np.zeros(values.shape), where=values > 0)
    return result


@frozen
class Cells:
    """A sparse table that is summed over a pass. Pieces pile up, and are thinned whenever the pile doubles."""

    shape: tuple[int, int]
    pieces: list[tuple[Array, Array, Array]]  # rows, columns and values

    def __add__(self, other: "Cells") -> "Cells":
        both = Cells(self.shape, self.pieces + other.pieces)
        sizes = [len(values) for *_, values in both.pieces]
        if sum(sizes) <= 2 * sum(sizes[:1]) + 2**21:
            return both
        table = both.table().tocoo()
        return Cells(self.shape, [(table.row, table.col, table.data)])

    def table(self) -> Any:
        if not self.pieces:
            return sparse(self.shape)
        rows, columns, values = zip(*self.pieces)
        places = tuple(np.concatenate(each, dtype=np.int32) for each in (rows, columns))
        return sparse((np.concatenate(values), places), shape=self.shape)


@frozen
class Links:
    """D'WD, in plain arrays."""

    starts: Whole  # where each effect's levels start, and where the last ones end
    weights: Array  # the diagonal
    # What lies above the diagonal, in the columns of the rest, as compressed sparse rows.
    pointers: Whole
    columns: Whole
    shared: Array

    @classmethod
    def of(cls, starts: Array, weights: Array, above: Any) -> "Links":
        return cls(starts, weights, above.indptr, above.indices, above.data)

    def __reduce__(self) -> tuple[Any, ...]:
        return Links, tuple(getattr(self, each.name) for each in fields(self))  # without the factorisations

    @property
    def spans(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise(self.starts.tolist())]

    @property
    def _first(self) -> int:
        return int(self.starts[1])

    @property
    def _rest(self) -> int:
        return len(self.weights) - self._first

    @lazy
    def _above(self) -> Any:
        return sparse((self.shared, self.columns, self.pointers), shape=(len(self.weights), self._rest))

    def between(self, one: int, other: int) -> Any:
        """The weight that each level of one effect shares with each level of another."""
        if one > other:
            return self.between(other, one).T.tocsr()
        if len(self.starts) == 3:
            return self._across
        return self._above[self.spans[one], self.starts[other] - self._first : self.starts[other + 1] - self._first]

    def whole(self) -> Any:
        from scipy.sparse import diags_array

        above = sparse((self.shared, self.columns + self._first, self.pointers), shape=(len(self.weights),) * 2)
        return sparse(above + above.T + diags_array(self.weights))

    def quadratic(self, effects: Array) -> Array:
        """α'D'WDα, for several α in columns."""
        above = np.dot((self._above.T @ effects).T, effects[self._first :])
        result: Array = np.dot(effects.T * self.weights, effects) + above + above.T
        return result

    def among(self, effects: Sequence[int]) -> "Links":
        """The equations of some of the effects."""
        from scipy.sparse import triu

        levels = self.levels(effects)
        starts = np.cumsum([0, *np.diff(self.starts)[effects]])
        above = sparse(triu(self.whole()[levels][:, levels], 1))
        return Links.of(starts, self.weights[levels], above[:, starts[1] :])

    def levels(self, effects: Sequence[int]) -> Array:
        return np.concatenate([np.arange(self.starts[effect], self.starts[effect + 1]) for effect in effects])

    @lazy
    def _across(self) -> Any:
        """The first effect by the rest."""
        end = self.pointers[self._first]
        parts = self.shared[:end], self.columns[:end], self.pointers[: self._first + 1]
        return sparse(parts, shape=(self._first, self._rest))

    @lazy
    def _shares(self) -> Any:
        """The mean of the rest's dummies in each level of the first effect."""
        across = self._across
        scale = np.repeat(reciprocal(self.weights[: self._first]), np.diff(across.indptr))
        return sparse((across.data * scale, across.indices, across.indptr), shape=across.shape)

    @lazy
    def _within(self) -> Any:
        """The rest by the rest."""
        from scipy.sparse import diags_array

        start = self.pointers[self._first]
        parts = self.shared[start:], self.columns[start:], self.pointers[self._first :] - start
        above = sparse(parts, shape=(self._rest, self._rest))
        return sparse(above + above.T + diags_array(self.weights[self._first :]))

    @lazy
    def _dense(self) -> tuple[Array, Array]:
        """S, and the root of its inverse."""
        if self._first * self._rest <= max(8 * len(self.shared), 10_000):
            taken = np.dot(self._across.toarray().T, self._shares.toarray())
        else:
            taken = (self._across.T @ self._shares).toarray()
        complement = self._within.toarray() - taken
        return complement, inverse_root(complement, self.weights[self._first :])

    @lazy
    def _jacobi(self) -> Array:
        """The inverse of the diagonal of S, and 0 for a level that the first effect explains."""
        weights = self.weights[self._first :]
        diagonal = weights - np.bincount(self._across.indices, self._across.data * self._shares.data, self._rest)
        return reciprocal(diagonal * (diagonal > _ZERO * weights))

    @lazy
    def _factorised(self) -> Callable[[Array], Array] | None:
        """Nearly S⁻¹, unless it costs too much. Levels that are poorly linked are also those that fill in little."""
        from scipy.sparse import diags_array
        from scipy.sparse.csgraph import reverse_cuthill_mckee
        from scipy.sparse.linalg import splu

        if (np.diff(self._across.indptr).astype(float) ** 2).sum() > _FACTOR_WORK / 100:
            return None
        weights = self.weights[self._first :]
        ridge = diags_array(np.where(self._jacobi > 0, _RIDGE * weights, weights + 1))
        matrix = sparse(self._within - self._across.T @ self._shares + ridge)
        order = reverse_cuthill_mckee(matrix, symmetric_mode=True)
        matrix = matrix[order][:, order]
        envelope = np.arange(self._rest) - np.minimum.reduceat(matrix.indices, matrix.indptr[:-1])
        if (envelope.astype(float) ** 2).sum() > _FACTOR_WORK:
            return None
        factors, back = splu(matrix.tocsc(), "NATURAL", diag_pivot_thresh=0), np.argsort(order)
        return lambda right: factors.solve(right[order])[back]

    @lazy
    def rank(self) -> int:
        """Exact for two effects, or a small rest. Otherwise it may be too high, which widens the intervals."""
        present = [int(np.count_nonzero(self.weights[span])) for span in self.spans]
        if 0 < self._rest <= DENSE_LEVELS:
            return present[0] + int(self._dense[1].shape[1])
        lost = (max(self._components(one, other) for one in range(other)) for other in range(1, len(present)))
        return sum(present) - sum(lost)

    def _components(self, one: int, other: int) -> int:
        """How many sets of levels of two effects have no row in common."""
        from scipy.sparse.csgraph import connected_components

        def count(table: Any) -> int:
            size, pointers = sum(table.shape), np.pad(table.indptr, (0, table.shape[1]), "edge")
            graph = sparse((table.data, table.indices + table.shape[0], pointers), shape=(size, size))
            return int(connected_components(graph, directed=False, return_labels=False))

        whole = self.between(one, other)
        if count(whole[: 2 * whole.shape[1]]) == 1:  # a few levels of the one already link all those of the other
            return 1
        return count(whole) - int((self.weights[self.levels([one, other])] == 0).sum())

    def solve(self, sums: Array, lengths: Array) -> Array:
        """A solution for each column of D'Wx, where x has about this length."""
        means = sums[: self._first] * reciprocal(self.weights[: self._first])[:, None]
        if not self._rest:
            result: Array = means
            return result
        rest = self._solve_rest(sums[self._first :] - self._across.T @ means, lengths)
        means -= self._shares @ rest
        return np.concatenate([means, rest])

    def _solve_rest(self, right: Array, lengths: Array) -> Array:
        if self._rest <= DENSE_LEVELS:
            complement, root = self._dense
            solution: Array = root @ (root.T @ right)
            solution += root @ (root.T @ (right - complement @ solution))
            return solution
        solution = np.zeros_like(right)
        if self._quickly(solution, right, lengths):
            return solution
        # After a slow descent, a larger error can hide behind a small residual.
        allowed = lengths * PRECISION / (100 if self._factorised else 10_000)
        if self._descend(solution, right, self._factorised or self._by_diagonal, allowed, ITERATIONS):
            return solution
        raise RegbandError(
            f"The absorbed effects did not converge in {ITERATIONS:,} iterations: too few rows link their levels, or "
            "the weights differ too much. Absorb fewer effects, or one for each pair, as in | firm:year."
        )

    def _by_diagonal(self, residual: Array) -> Array:
        result: Array = residual * self._jacobi[:, None]
        return result

    def _quickly(self, solution: Array, residual: Array, lengths: Array) -> bool:
        allowed = lengths * PRECISION / 100
        return self._descend(solution, residual, self._by_diagonal, allowed, _QUICK_ITERATIONS, impatient=True)

    @lazy
    def _pieces(self) -> list[tuple[Any, Any]]:
        """The first effect's levels in runs that stay in cache."""
        count = max(len(self.shared) // max(2**17, 8 * self._rest), 1)
        return [(self._across[some].T, self._shares[some]) for some in slices(self._first, -(-self._first // count))]

    def _times(self, vectors: Array) -> Array:
        """S times the vectors, without S, which can have far more entries than its parts."""
        taken = merged_in_threads(lambda piece: piece[0] @ (piece[1] @ vectors), self._pieces)
        result: Array = self._within @ vectors - taken
        return result

    def _descend(
        self,
        solution: Array,
        residual: Array,
        precondition: Callable[[Array], Array],
        allowed: Array,
        iterations: int,
        impatient: bool = False,
    ) -> bool:
        """Conjugate gradients on all columns at once, in place. `impatient` gives up once it is behind schedule."""
        scale = (reciprocal(self.weights[self._first :]) * (self._jacobi > 0))[:, None]
        direction, previous, first = np.zeros_like(residual), np.ones(len(allowed)), None
        for iteration in range(iterations):
            excess = np.sqrt(column_dots(residual * scale, residual)) * reciprocal(allowed)
            if excess.max() <= 1:
                return True
            first = first or excess.max()
            if impatient and iteration > 4 and excess.max() > first ** (1 - iteration / iterations):
                break
            step = precondition(residual)
            product = column_dots(step, residual) * (excess > 1)
            direction = step + direction * (product * reciprocal(previous))
            moved = self._times(direction)
            distance, previous = product * reciprocal(column_dots(direction, moved)), product
            solution += distance * direction
            residual -= distance * moved
        return False

    @property
    def exact_leverage(self) -> bool:
        return self._rest <= DENSE_LEVELS and self._first * self._rest <= _TABLE_VALUES

    @lazy
    def _inverse(self) -> tuple[Any, Any, Array]:
        """S⁺, its product with each first level's shares p, and p'S⁺p. On many levels, its diagonal stands in."""
        from scipy.sparse import diags_array

        if self.exact_leverage:
            inverse, shares = self._dense[1] @ self._dense[1].T, self._shares.toarray()
            product = self._shares @ inverse
            return inverse, product, column_dots(product.T, shares.T)
        rank = self.rank - int(np.count_nonzero(self.weights[: self._first]))  # which the leverages must sum to
        inverse = sparse(diags_array(self._jacobi * rank / int(np.count_nonzero(self._jacobi) or 1)))
        product = self._shares @ inverse
        return inverse, product, (product * self._shares).sum(axis=1)

    def leverage(self, levels: Array) -> Array:
        """d'(D'WD)⁺d for rows of the fit, given as [effect, row]."""
        result = reciprocal(self.weights.take(levels[0]))
        if self._rest and levels.size:
            (inverse, product, own), rest = self._inverse, levels[1:] - self._first
            more = own.take(levels[0])
            for one in rest:
                more += sum(inverse[one, other] for other in rest) - 2 * product[levels[0], one]
            result += np.maximum(more, 0)
        return result

    def new_leverage(self, levels: Array) -> Array:
        """The same for any estimable rows. Levels that never met can be far apart, which no diagonal shows."""
        result = self.leverage(levels)
        if self.exact_leverage or not levels.size:
            return result
        apart = np.flatnonzero(np.any([self._across[levels[0], one - self._first] == 0 for one in levels[1:]], axis=0))
        if len(apart) and (self._rest <= DENSE_LEVELS or not self._well_linked):
            for some in slices(len(apart), _TABLE_VALUES // 4 // self._rest):
                rows = levels[:, apart[some]]
                right = -self._shares[rows[0]].toarray().T
                right[rows[1:] - self._first, np.arange(rows.shape[1])] += 1
                solution = self._solve_rest(right.copy(), np.sqrt(result[apart[some]] / PRECISION))
                result[apart[some]] = 1 / self.weights[rows[0]] + column_dots(right, solution)
        return result

    def variance(self, totals: Array) -> Array:
        """t'(D'WD)⁺t for estimable sums of effects, one in each column."""
        lengths = np.sqrt(reciprocal(self.weights) @ totals**2)
        return column_dots(totals, self.solve(totals, lengths))

    @lazy
    def _probe(self) -> tuple[Array, Array, Array]:
        """Arbitrary effects α, with D'WDα and the length of Dα."""
        effects = np.random.default_rng(0).normal(size=(len(self.weights), 2))
        sums = self.whole() @ effects
        return effects, sums, np.sqrt(column_dots(effects, sums))

    @lazy
    def _well_linked(self) -> bool:
        _, sums, lengths = self._probe
        right = sums[self._first :] - self._shares.T @ sums[: self._first]
        return self._quickly(np.zeros_like(right), right, lengths)

    @lazy
    def _unseen(self) -> Array:
        """Changes to the effects that no row of the fit would show."""
        effects, sums, lengths = self._probe
        result: Array = effects - self.solve(sums, lengths)
        return result

    def estimable(self, levels: Array) -> Array:
        """Whether the data links a row's levels, so that the sum of their effects is the same in every solution."""
        result: Array = np.abs(self._unseen[levels].sum(axis=0)).max(axis=1) < 1e-4
        return result
