"""Transforms that learn from the data: center, scale, poly, bs and ns, as R defines them.

Each is a generator. It yields a statistic of the values, is sent that statistic merged over all rows used, and
returns a plain value, which is replayed on new rows and written into a saved model.
"""

from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from numpy.polynomial.legendre import legvander

from regband.arrays import Array, triangle
from regband.errors import RegbandError
from regband.formula.comparisons import Paired, Quoted
from regband.formula.dates import DatePart
from regband.frozen import frozen

_BINS = 2**14


@frozen
class Spread:
    count: int
    mean: float
    squares: float  # about the mean
    least: float
    most: float

    @classmethod
    def of(cls, values: Array) -> "Spread":
        mean = values[0] + (values - values[0]).mean()
        return cls(len(values), mean, ((values - mean) ** 2).sum(), values.min(), values.max())

    def __add__(self, other: "Spread") -> "Spread":
        count, gap = self.count + other.count, other.mean - self.mean
        squares = self.squares + other.squares + gap**2 * self.count * other.count / count
        mean = self.mean + gap * other.count / count
        return Spread(count, mean, squares, min(self.least, other.least), max(self.most, other.most))


@frozen
class Triangle:
    """The R of a QR factorisation. Two of them add up to the R of the stacked rows."""

    factor: Array

    def __add__(self, other: "Triangle") -> "Triangle":
        return Triangle(triangle(np.concatenate([self.factor, other.factor]).T))


@frozen
class Standardise:
    centre: float
    scale: float

    def __call__(self, values: Array) -> Array:
        return (values - self.centre) / self.scale


@frozen
class Polynomials:
    """Mixtures of the Legendre polynomials on the range of the data."""

    least: float
    most: float
    mixing: Array

    def __call__(self, values: Array) -> Array:
        half = (self.most - self.least) / 2
        result: Array = self.mixing @ legvander((values - self.least - half) / half, self.mixing.shape[1] - 1).T
        return result


@frozen
class Powers:
    degree: int

    def __call__(self, values: Array) -> Array:
        return np.array([values**power for power in range(1, self.degree + 1)])


@frozen
class Splines:
    knots: Array
    degree: int

    def __call__(self, values: Array) -> Array:
        return _b_splines(self.knots, self.degree, values)


@frozen
class NaturalSplines:
    """The mixtures of cubic B-splines that do not bend at the ends of the data. They go on from there as lines."""

    knots: Array

    def __call__(self, values: Array) -> Array:
        ends = self.knots[[0, -1]]
        straight = np.linalg.qr(_b_splines(self.knots, 3, ends, derivative=2), mode="complete")[0][:, 2:]
        inside = np.clip(values, *ends)
        slopes = _b_splines(self.knots, 3, ends, derivative=1)[:, (values > ends[1]).astype(np.intp)]
        basis: Array = straight.T @ (_b_splines(self.knots, 3, inside) + (values - inside) * slopes)
        return basis


def _b_splines(knots: Array, degree: int, values: Array, derivative: int = 0) -> Array:
    """All but the first, whose place the intercept takes."""
    from scipy.interpolate import BSpline

    # SciPy refuses arrays that are not aligned in memory, as those that reach a Dask worker over a socket can be.
    knots, values = (np.require(array, requirements="A") for array in (knots, values))
    basis: Array = BSpline(knots, np.eye(len(knots) - degree - 1)[:, 1:], degree)(values, derivative).T
    return basis


Transform: TypeAlias = Standardise | Polynomials | Powers | Splines | NaturalSplines | DatePart | Quoted | Paired
Learning: TypeAlias = Generator[Callable[[Array], Any], Any, Transform]


def _varying(spread: Spread, text: str) -> Spread:
    if spread.least == spread.most:
        raise RegbandError(f"{text} needs values that vary, but all are {spread.least:g}. Leave the term out.")
    return spread


def center(text: str) -> Learning:
    spread = yield Spread.of
    return Standardise(spread.mean, 1.0)


def scale(text: str) -> Learning:
    spread = _varying((yield Spread.of), text)
    return Standardise(spread.mean, np.sqrt(spread.squares / (spread.count - 1)))


def poly(text: str, degree: int) -> Learning:
    """Polynomials that are orthonormal on the rows used, with positive leading coefficients."""
    spread = _varying((yield Spread.of), text)
    basis = Polynomials(spread.least, spread.most, np.eye(degree + 1))
    factor = (yield lambda values: Triangle(triangle(basis(values)))).factor
    if (np.abs(np.diag(factor)) <= 1e-11 * np.linalg.norm(factor, axis=0)).any():
        raise RegbandError(f"{text} needs more than {degree} distinct values. Lower the degree.")
    return replace(basis, mixing=np.linalg.inv(factor * np.sign(np.diag(factor))[:, None]).T[1:])


def bs(text: str, df: int, degree: int, knots: Sequence[float] | None) -> Learning:
    """B-splines with knots at quantiles. Past the data, the outer pieces go on as polynomials."""
    return Splines((yield from _knots(text, df - degree, degree, knots)), degree)


def ns(text: str, df: int, knots: Sequence[float] | None) -> Learning:
    return NaturalSplines((yield from _knots(text, df - 1, 3, knots)))


def _knots(
    text: str, count: int, degree: int, knots: Sequence[float] | None
) -> Generator[Callable[[Array], Any], Any, Array]:
    """The given inner knots, or `count` of them at quantiles, between the ends of the data."""
    spread = _varying((yield Spread.of), text)
    if knots is None:
        shares = np.linspace(0, 1, count + 2)[1:-1]
        inner = (yield from _quantiles(spread, shares)) if len(shares) else shares
    else:
        inner = np.sort(knots)
    if len(inner) and not spread.least < inner[0] <= inner[-1] < spread.most:
        raise RegbandError(
            f"The knots of {text} must lie strictly between {spread.least:g} and {spread.most:g}, the ends of the "
            "data. Lower df, or give them as in knots=c(1, 2)."
        )
    return np.concatenate([[spread.least] * (degree + 1), inner, [spread.most] * (degree + 1)])


def _quantiles(spread: Spread, shares: Array) -> Generator[Callable[[Array], Any], Any, Array]:
    """Exact quantiles (R's type 7) in two passes: count into bins, then fetch only the bins that matter."""

    def bins(values: Array) -> Array:
        return ((values - spread.least) / (spread.most - spread.least) * _BINS).astype(np.intp)

    counts = yield lambda values: np.bincount(bins(values), minlength=_BINS + 1)
    exact = shares * (spread.count - 1)
    ranks = np.array([np.floor(exact), np.ceil(exact)])
    homes = np.searchsorted(np.cumsum(counts), ranks, side="right")
    wanted = np.isin(np.arange(_BINS + 1), homes)
    pieces = yield lambda values: [np.unique(values[wanted[bins(values)]], return_counts=True)]
    values, repeats = map(np.concatenate, zip(*pieces))
    order = np.argsort(values)
    skipped = np.cumsum(counts * ~wanted)[homes]
    below, above = values[order][np.searchsorted(np.cumsum(repeats[order]), ranks - skipped, side="right")]
    result: Array = below + (above - below) * (exact - ranks[0])
    return result
