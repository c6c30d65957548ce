"""The `method`s. Each gives the standard error and reference distribution of any contrast."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from regband.covariance import classical, clusters, cosines, rows
from regband.covariance.base import Covariance
from regband.covariance.bootstrap import Bootstrap
from regband.covariance.newey_west import NeweyWest
from regband.errors import RegbandError, choose, listing, quote
from regband.leastsq.regression import Regression

Estimator = Callable[[Regression], Covariance]
Method = str | Bootstrap | NeweyWest

# For each method, its estimator under each kind of dependence that it allows for.
METHODS: dict[str, dict[str, Estimator]] = {
    "robust": {"rows": rows.jackknife, "cluster": clusters.jackknife, "time": cosines.equal_weighted},
    "jackknife": {"rows": rows.jackknife, "cluster": clusters.jackknife},
    "classical": {"rows": classical.classical},
    **{f"hc{kind}": {"rows": partial(rows.sandwich, kind=kind)} for kind in range(4)},
    "cr1": {"cluster": clusters.cr1},
    "cr2": {"cluster": clusters.cr2},
    "newey-west": {"time": NeweyWest().estimate},
    "bootstrap": dict.fromkeys(("rows", "cluster", "time"), Bootstrap().estimate),
}


class Chosen(NamedTuple):
    name: str
    estimator: Estimator


def dependence(cluster: object, time: object) -> str:
    """With both clusters and time, the clusters decide the covariance."""
    return "cluster" if cluster is not None else "time" if time is not None else "rows"


def select(method: Method, kind: str) -> Chosen:
    """Refuse a method that would ignore a given cluster or time, or that needs one."""
    name = method.name if isinstance(method, Bootstrap | NeweyWest) else choose("method", method, METHODS)
    if kind not in METHODS[name]:
        if kind == "rows":
            needed = next(iter(METHODS[name]))
            raise RegbandError(f"The method {quote(name)} needs {needed}=, the name of a column.")
        fitting = listing((quote(other) for other, kinds in METHODS.items() if kind in kinds), last="or")
        raise RegbandError(f"The method {quote(name)} would ignore {kind}=. Use {fitting}, or leave {kind} out.")
    return Chosen(name, METHODS[name][kind] if isinstance(method, str) else method.estimate)


def default(regression: Regression) -> Covariance:
    """The default covariance, which checks and predictions lean on whichever method was chosen."""
    spec = regression.design.spec
    return regression.once(METHODS["robust"][dependence(spec.cluster, spec.time)])
