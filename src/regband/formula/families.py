"""The `family`s: how the mean follows the line, and how the variance follows the mean."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, gammaln, logit, xlogy

Function = Callable[[Any], Any]
Pair = Callable[[Any, Any], Any]


@dataclass(frozen=True)
class Family:
    name: str
    ratio: str  # what the exponential of a coefficient is called
    takes: str  # the responses that it is for
    link: Function
    mean: Function  # of the line
    slope: Function  # of the mean along the line, given the mean
    variance: Function
    loss: Pair  # of the response and the line: minus the log-likelihood, but for a term in the response alone
    least_loss: Function
    start: Pair  # a first mean from the response and its weight, as in R
    constant: Callable[[Any, Any, float], Any]  # that term, from the response, its weight and the dispersion
    most: float = np.inf
    dispersed: bool = False  # its dispersion is estimated, and 0 is not a possible value
    curvature: Pair | None = None  # of the loss, given the response and the mean, where that is not as expected
    drift: Function | None = None  # half the second derivative of the mean over its first, where that biases slopes

    def __reduce__(self) -> tuple[Any, ...]:
        return named, (self.name,)


def _exp(line: Any) -> Any:
    return np.exp(np.minimum(line, 200))


def _softplus(line: Any) -> Any:
    return np.log(1 + np.exp(-np.abs(line))) + np.maximum(line, 0)


BINOMIAL = Family(
    "binomial", "odds ratio", "0 or 1, two levels, or a share whose weights are the trials",
    link=logit, mean=expit, slope=lambda mean: mean * (1 - mean), variance=lambda mean: mean * (1 - mean),
    loss=lambda y, line: _softplus(line) - y * line, least_loss=lambda y: -xlogy(y, y) - xlogy(1 - y, 1 - y),
    start=lambda y, weight: (weight * y + 0.5) / (weight + 1),
    constant=lambda y, weight, _: gammaln(weight * y + 1) + gammaln(weight * (1 - y) + 1) - gammaln(weight + 1),
    most=1.0, drift=lambda mean: 0.5 - mean,
)  # fmt: skip
POISSON = Family(
    "poisson", "rate ratio", "counts or amounts from 0 up",
    link=np.log, mean=_exp, slope=np.asarray, variance=np.asarray,
    loss=lambda y, line: _exp(line) - y * line, least_loss=lambda y: y - xlogy(y, y),
    start=lambda y, _: y + 0.1, constant=lambda y, weight, _: weight * gammaln(y + 1),
)  # fmt: skip
GAMMA = Family(
    "gamma", "ratio of means", 'amounts above 0. With zeros, use family="poisson"',
    link=np.log, mean=_exp, slope=np.asarray, variance=np.square,
    loss=lambda y, line: y * _exp(-line) + line, least_loss=lambda y: 1 + np.log(y),
    start=lambda y, _: y,
    constant=lambda y, weight, phi: weight * (np.log(phi) / phi + gammaln(1 / phi) + (1 - 1 / phi) * np.log(y)),
    dispersed=True, curvature=lambda y, mean: y / mean,
)  # fmt: skip
FAMILIES: dict[str, Family | None] = {"normal": None, **{each.name: each for each in (BINOMIAL, POISSON, GAMMA)}}


def named(name: str) -> Family | None:
    return FAMILIES[name]
