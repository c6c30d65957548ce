"""Quantiles of Student's t, quick also when every row has its own degrees of freedom."""

from functools import lru_cache
from typing import Any

import numpy as np
from scipy.special import stdtrit

from regband.arrays import Array

# Above each of these df, a polynomial in 1/df of this degree gives the quantile to 11 digits.
_RANGES = ((400.0, 4), (12.0, 11))


@lru_cache(maxsize=64)
def _polynomial(probability: float, least: float, degree: int) -> Array:
    """Coefficients, highest first, in x = 2·least/df − 1."""
    fitted = np.polynomial.chebyshev.chebinterpolate(lambda x: stdtrit(2 * least / (x + 1), probability), degree)
    return np.polynomial.chebyshev.cheb2poly(fitted)[::-1]


def t_quantile(df: Any, probability: float) -> Any:
    if getattr(df, "size", 1) < 200 or not 1e-6 < probability < 1 - 1e-6:
        return stdtrit(df, probability)
    fewest = df.min()
    least, degree = _RANGES[int(fewest < _RANGES[0][0])]
    x = 2 * least / (np.maximum(df, least) if fewest < least else df) - 1
    highest, *others = _polynomial(probability, least, degree)
    result = np.full_like(x, highest)
    for coefficient in others:
        result *= x
        result += coefficient
    if fewest < least:
        result[df < least] = stdtrit(df[df < least], probability)
    return result
