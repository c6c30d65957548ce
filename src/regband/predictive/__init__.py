"""The `errors`: how actual values scatter around the line. Each gives one distribution for a new row."""

from collections.abc import Callable
from functools import partial

from regband.errors import choose
from regband.leastsq.regression import Regression
from regband.predictive import adaptive, conformal, families, normal, resampled
from regband.predictive.base import ErrorModel
from regband.predictive.dependence import Clustered, Predictive
from regband.predictive.forecast import Serial
from regband.predictive.training import Training

ERRORS: dict[str, Callable[[Training], ErrorModel]] = {
    "adaptive": adaptive.learn,
    "normal": normal.learn,
    **{name: partial(families.learn, family) for name, family in families.FAMILIES.items()},
    "bootstrap": resampled.learn,
    "conformal": conformal.learn,
}


def predictive(regression: Regression, errors: object) -> Predictive:
    """The error model, allowing for the fit's clusters or time. It is learnt when first used."""
    return regression.once(_BUILDERS[choose("errors", errors, ERRORS)])


def _build(name: str, regression: Regression) -> Predictive:
    spec = regression.design.spec
    kind = Clustered if spec.cluster else Serial if spec.time else Predictive
    return kind(regression, name, normal.learn if regression.solution.exact else ERRORS[name])


_BUILDERS = {name: partial(_build, name) for name in ERRORS}
