"""The distribution of a sum or mean of errors: by convolution for a few, and from three moments for many."""

from typing import Any

import numpy as np
from scipy.special import ndtri, stdtridf, stdtrit

from regband.arrays import Array
from regband.frozen import frozen
from regband.predictive.base import Distribution, WithLine

FEW = 100
_LATTICE, _FINER = 2**13, 8


@frozen
class Skewed(Distribution):
    """A shifted lognormal with this mean, deviation and skewness, read at t in place of the normal score."""

    mean: Any
    deviation: Array
    skewness: Array
    df: Any

    def quantile(self, probability: Any) -> Array:
        variation = 2 * np.sinh(np.arcsinh(self.skewness / 2) / 3)  # solves v³ + 3v = skewness
        variation = np.where(np.abs(variation) < 1e-12, 1e-12, variation)
        bend = np.sign(variation) * np.sqrt(np.log1p(variation**2))
        exponent = np.minimum(bend * stdtrit(self.df, probability) - bend**2 / 2, 300)
        result: Array = self.mean + self.deviation * np.expm1(exponent) / variation
        return result


@frozen
class Parts:
    """The variance of the errors' sum and that of the line, each with its degrees of freedom."""

    noise: Any
    noise_df: float
    line: Any
    line_df: Any

    @property
    def variance(self) -> Array:
        result: Array = np.maximum(np.atleast_1d(self.noise + self.line), 1e-200)
        return result

    @property
    def df(self) -> Any:
        """Both parts come from the same residuals, so 1/df averages. The sum is never surer than the line alone."""
        share = self.noise / self.variance
        df = 1 / (share / self.noise_df + (1 - share) / self.line_df)
        needed = stdtrit(self.line_df, 0.975) * np.sqrt(1 - share)
        short = stdtrit(df, 0.975) < needed * (1 - 1e-9)
        return np.where(short, stdtridf(0.975, np.maximum(needed, 2)), df) if short.any() else df


def from_moments(mean: Any, third: Any, parts: Parts, floor: float | None = None) -> Skewed:
    """A sum that has a floor is taken as lognormal above it (Fenton, 1960)."""
    deviation = np.sqrt(parts.variance)
    variation = None if floor is None else deviation / np.maximum(mean - floor, 1e-50 * deviation)
    return Skewed(
        mean, deviation, third / deviation**3 if variation is None else variation**3 + 3 * variation, parts.df
    )


@frozen
class _Table:
    """Quantiles against normal scores, read at t, and going on straight past the ends."""

    scores: Array
    values: Array
    df: float

    def quantile(self, probability: Array, student: Array) -> Array:
        inside = np.clip(student, self.scores[0], self.scores[-1])
        result: Array = np.interp(inside, self.scores, self.values) * np.where(
            inside == student, 1, student / (inside + (inside == 0))
        )
        return result


@frozen
class _AboveFloor(Distribution):
    logarithm: Distribution
    floor: float

    def quantile(self, probability: Any) -> Array:
        result: Array = self.floor + np.exp(np.minimum(self.logarithm.quantile(probability), 700))
        return result


@frozen
class Piled(Distribution):
    """A sum whose rows may all lie at their least value."""

    smooth: Distribution
    least: float
    chance: float

    def quantile(self, probability: Any) -> Array:
        return np.where(
            probability <= self.chance, self.least, np.maximum(self.smooth.quantile(probability), self.least)
        )

    def at_most(self, values: Array) -> Array:
        above = np.maximum(self.smooth.below(values), self.chance)
        return np.where(values > self.least, above, self.chance * (values == self.least))

    def below(self, values: Array) -> Array:
        return np.where(values > self.least, self.at_most(values), 0)


def convolved(outcomes: Array, weights: Array, parts: Parts, floor: float | None) -> Distribution:
    """The sum of independent rows, stretched to the variance that their dependence gives it.

    `outcomes` holds each row's values at evenly spaced normal scores. With a floor, the stretch and the line's
    error act on the logarithm of the distance from it.
    """
    means = weights @ outcomes
    variance = (weights @ (outcomes - means) ** 2).sum()
    scores, errors = _quantiles_of_sum(outcomes - means, weights, variance)
    if floor is None:
        values, line = means.sum() + errors * np.sqrt(parts.noise / variance), parts.line
    else:
        height = means.sum() - floor
        alone, shared, line = (np.log1p(part / height**2) for part in (variance, parts.noise, parts.line))
        relative = np.log(np.maximum(1 + errors / height, 1e-3)) + alone / 2
        values = np.log(height) + relative * np.sqrt(shared / alone) - shared / 2
    median = np.interp(0, scores, values)
    distribution = WithLine(_Table(scores, values - median, float(parts.df[0])), median, (1.0, 1.0), line)
    return distribution if floor is None else _AboveFloor(distribution, floor)


def _quantiles_of_sum(errors: Array, weights: Array, variance: float) -> tuple[Array, Array]:
    """Spread each row over a lattice that wraps around, and multiply the rows' Fourier transforms."""
    coarse, fine = np.arange(len(weights)), np.linspace(0, len(weights) - 1, _FINER * len(weights))
    masses = np.exp(np.interp(fine, coarse, np.log(weights)))
    low, high = 2 * errors.min() - 6 * np.sqrt(variance), 2 * errors.max() + 6 * np.sqrt(variance)
    step, transform = (high - low) / _LATTICE, np.ones(_LATTICE // 2 + 1, complex)
    for row in errors.T:
        cell, part = np.divmod(np.interp(fine, coarse, row) / step, 1)
        cells = np.r_[cell, cell + 1].astype(int) % _LATTICE
        transform *= np.fft.rfft(np.bincount(cells, np.r_[masses * (1 - part), masses * part], _LATTICE)) / masses.sum()
    first = int(low / step)
    below = np.cumsum(np.maximum(np.roll(np.fft.irfft(transform), -first), 1e-15))
    scores = np.linspace(-3, 3, 121)
    return scores, np.interp(scores, ndtri(np.clip(below, 0, 1 - 1e-12)), (first + np.arange(_LATTICE) + 0.5) * step)
