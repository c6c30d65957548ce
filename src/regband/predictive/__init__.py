"""The `errors`: how actual values scatter around the line. Each gives one distribution for a new row."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from regband.predictive import adaptive, conformal, dispersion, normal, redrawn, shapes
from regband.predictive.base import ErrorModel
from regband.predictive.training import Training


@dataclass(frozen=True)
class ErrorKind:
    """An error model by name, and what it allows for."""

    name: str
    learn: Callable[[Training], ErrorModel]
    adapts: bool = False  # its centre and spread follow the predictors
    any_shape: bool = False
    normal: bool = False  # it rests on s alone, which all rows give, and sums of its errors have a closed form
    bounds_only: bool = False  # it gives no distribution to sum or average over
    holds_residuals: bool = False  # and so cannot be saved


ADAPTIVE = ErrorKind("adaptive", adaptive.learn, adapts=True, any_shape=True)
NORMAL = ErrorKind("normal", normal.learn, normal=True)
ERRORS = {
    kind.name: kind
    for kind in (
        ADAPTIVE,
        NORMAL,
        *(ErrorKind(name, partial(shapes.learn, density)) for name, density in shapes.DENSITIES.items()),
        ErrorKind("bootstrap", redrawn.learn, any_shape=True, holds_residuals=True),
        ErrorKind("conformal", conformal.learn, any_shape=True, bounds_only=True, holds_residuals=True),
    )
}
TEXTBOOK = ErrorKind("textbook", dispersion.textbook)
FAMILY_ERRORS = {"adaptive": replace(ADAPTIVE, learn=dispersion.learn), TEXTBOOK.name: TEXTBOOK}
