"""Transforms that learn from the data: center, scale, poly and bs, as R defines them.

Each is a generator. It yields a statistic of the values, is sent that statistic merged over all rows used, and
returns a frozen function that is replayed on new rows.
"""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.polynomial.legendre import legvander

from regband.arrays import Array, triangle
from regband.errors import RegbandError

Transform: TypeAlias = Callable[[Array], Array]
Learning: TypeAlias = Generator[Callable[[Array], Any], Any, Transform]
_BINS = 2**14


@dataclass(frozen=True)
class Moments:
    count: int
    mean: float
    squares: float  # about the mean
    least: float
    most: float

    @classmethod
    def of(cls, values: Array) -> "Moments":
        mean = values[0] + (values - values[0]).mean()
        return cls(len(values), mean, ((values - mean) ** 2).sum(), values.min(), values.max())

    def __add__(self, other: "Moments") -> "Moments":
        count, gap = self.count + other.count, other.mean - self.mean
        squares = self.squares + other.squares + gap**2 * self.count * other.count / count
        mean = self.mean + gap * other.count / count
        return Moments(count, mean, squares, min(self.least, other.least), max(self.most, other.most))


@dataclass(frozen=True)
class Triangle:
    """The R of a QR factorisation. Two of them add up to the R of the stacked rows."""

    factor: Array

    def __add__(self, other: "Triangle") -> "Triangle":
        return Triangle(triangle(np.concatenate([self.factor, other.factor]).T))


def _standardise(centre: float, spread: float, values: Array) -> Array:
    return (values - centre) / spread


def _varying(moments: Moments, text: str) -> Moments:
    if moments.least == moments.most:
        raise RegbandError(f"{text} needs values that vary, but all are {moments.least:g}. Leave the term out.")
    return moments


def center(text: str) -> Learning:
    moments = yield Moments.of
    return partial(_standardise, moments.mean, 1.0)


def scale(text: str) -> Learning:
    moments = _varying((yield Moments.of), text)
    return partial(_standardise, moments.mean, np.sqrt(moments.squares / (moments.count - 1)))


def _legendre(moments: Moments, degree: int, values: Array) -> Array:
    half = (moments.most - moments.least) / 2
    basis: Array = legvander((values - moments.least - half) / half, degree).T
    return basis


def _polynomials(basis: Transform, mixing: Array, values: Array) -> Array:
    result: Array = mixing @ basis(values)
    return result


def powers(degree: int, values: Array) -> Array:
    return np.array([values**power for power in range(1, degree + 1)])


def poly(text: str, degree: int) -> Learning:
    """Polynomials that are orthonormal on the rows used, with positive leading coefficients."""
    basis = partial(_legendre, _varying((yield Moments.of), text), degree)
    factor = (yield lambda values: Triangle(triangle(basis(values)))).factor
    if (np.abs(np.diag(factor)) <= 1e-11 * np.linalg.norm(factor, axis=0)).any():
        raise RegbandError(f"{text} needs more than {degree} distinct values. Lower the degree.")
    return partial(_polynomials, basis, np.linalg.inv(factor * np.sign(np.diag(factor))[:, None]).T[1:])


def _splines(knots: Array, degree: int, values: Array) -> Array:
    from scipy.interpolate import BSpline

    basis: Array = BSpline(knots, np.eye(len(knots) - degree - 1)[:, 1:], degree)(values).T
    return basis


def bs(text: str, df: int, degree: int, knots: Sequence[float] | None) -> Learning:
    """B-splines with knots at quantiles. Past the data, the outer pieces go on as polynomials."""
    moments = _varying((yield Moments.of), text)
    if knots is None:
        shares = np.linspace(0, 1, df - degree + 2)[1:-1]
        inner = (yield from _quantiles(moments, shares)) if len(shares) else shares
    else:
        inner = np.sort(knots)
    if len(inner) and not moments.least < inner[0] <= inner[-1] < moments.most:
        raise RegbandError(
            f"The knots of {text} must lie strictly between {moments.least:g} and {moments.most:g}, the ends of the "
            "data. Lower df, or give them as in knots=c(1, 2)."
        )
    return partial(_splines, np.r_[[moments.least] * (degree + 1), inner, [moments.most] * (degree + 1)], degree)


def _quantiles(moments: Moments, shares: Array) -> Generator[Callable[[Array], Any], Any, Array]:
    """Exact quantiles (R's type 7) in two passes: count into bins, then fetch only the bins that matter."""

    def bins(values: Array) -> Array:
        return ((values - moments.least) / (moments.most - moments.least) * _BINS).astype(np.intp)

    counts = yield lambda values: np.bincount(bins(values), minlength=_BINS + 1)
    exact = shares * (moments.count - 1)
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
