"""‖K‖² without the rows. It serves many predictions at a cost that does not grow with the data, and a saved model."""

from dataclasses import replace

import numpy as np

from regband.arrays import Array, gram, pair_positions, pair_products, paired, quadratic, slices
from regband.frozen import frozen, lazy

WORK = 2**19  # values in one temporary array
WIDEST = 64  # coefficients, for which the polynomial has two million terms
_SAVED_UNIT = 1e-7  # about the error that rounding then gives to 1/df


@frozen
class Quartic:
    """A quadratic form in the products c_i·c_j."""

    upper: Array  # the upper triangle of its matrix, in multiples of `unit`
    unit: float
    slack: float  # the error allowed in 1/df

    @classmethod
    def of(cls, form: Array, slack: float = 0.0) -> "Quartic":
        return cls(form[np.triu_indices(len(form))], 1.0, slack)

    @property
    def _form(self) -> Array:
        result: Array = self.unit * self.upper[pair_positions(_side(len(self.upper)))]
        return result

    @lazy
    def _parts(self) -> tuple[Array, Array, Array]:
        """On large data nearly all of it is c'c·c'Fc. Of the rest, only eigenvalues beyond the slack are kept."""
        form = self._form
        pairs, size = len(form), _side(len(form))
        first, second = np.triu_indices(size)
        weight, pair = np.where(first == second, 1, np.sqrt(2)), pair_positions(size)
        unit = (first == second) / np.sqrt(size)  # its product with the pairs is c'c/√k
        level = (np.trace(form) - unit @ form @ unit) / max(pairs - 1, 1) if self.slack else 0.0
        form -= level * np.eye(pairs)  # the pairs have the squared length (c'c)²
        mixed = form @ unit - unit * (unit @ form @ unit) / 2
        values, vectors = np.linalg.eigh(form - np.outer(unit, mixed) - np.outer(mixed, unit))
        kept = np.abs(values) > self.slack
        common = level * np.eye(size) + (2 * mixed / weight)[pair] / np.sqrt(size)
        return common, values[kept], (vectors.T[kept] / weight)[:, pair]

    def __call__(self, directions: Array, length: Array, rows: int) -> Array:
        common, values, forms = self._parts
        result: Array = length * quadratic(common, directions)
        if len(values) <= 3:
            for value, form in zip(values, forms):
                result += value * quadratic(form, directions) ** 2
        else:
            vectors = paired(forms)
            for some in slices(len(length), max(WORK // vectors.shape[1], 512)):
                result[some] += values @ (vectors @ pair_products(directions[:, some])) ** 2
        return result

    def summed(self, basis: Array) -> float:
        return float(quadratic(self._form, paired(gram(basis)[None]).T)[0])

    def without_rows(self) -> "Quartic":
        return replace(self, upper=np.rint(self.upper * (self.unit / _SAVED_UNIT)), unit=_SAVED_UNIT)


def two_sided(products: Array) -> Array:
    """From Σ A[i, m]·A[j, n] over pairs, the map from P to Σ APA."""
    size = _side(len(products))
    (first, second), pair = np.triu_indices(size), pair_positions(size)
    weight = np.where(first == second, 1, np.sqrt(2))
    products, i, j = products / weight / weight[:, None], first[:, None], second[:, None]
    both = products[pair[i, first], pair[j, second]] + products[pair[i, second], pair[j, first]]
    result: Array = both * weight * weight[:, None] / 2
    return result


def _side(pairs: int) -> int:
    """Of the square whose upper triangle has this many entries."""
    return int(np.sqrt(2 * pairs))


@frozen
class Bound:
    """An upper bound c'c·c'Fc, which a saved model keeps where it is too wide for the polynomial."""

    form: Array

    def __call__(self, directions: Array, length: Array, rows: int) -> Array:
        result: Array = length * quadratic(self.form, directions)
        return result

    def summed(self, basis: Array) -> float:
        return float(basis.shape[1] * quadratic(self.form, basis).sum())

    def without_rows(self) -> "Bound":
        return self
