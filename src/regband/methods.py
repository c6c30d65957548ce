"""The `method`s by name: how each gets its covariance, and what it allows for."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from regband.covariance import clusters, hc
from regband.covariance.base import Covariance
from regband.covariance.bootstrap.method import Bootstrap
from regband.covariance.classical import classical
from regband.covariance.cr1 import cr1
from regband.covariance.newey_west import NeweyWest
from regband.dependence import Clustered, Dependence, Independent, Serial, TwoWayClustered
from regband.errors import RegbandError, choose, listing, quote
from regband.frozen import frozen

Choice = str | Bootstrap | NeweyWest  # as a user gives it


@frozen
class Method:
    name: str
    estimators: Mapping[type[Dependence], Callable[[Any], Covariance]]  # for each dependence that it allows for
    unequal_variance: bool = True
    leverage: bool = True  # it allows for rows that pull the line toward themselves
    few_units: bool = False  # its critical value allows for few effective rows, clusters or stretches of time
    default: bool = False
    textbook: bool = False  # exact at any size where the errors are normal and alike
    stacks: bool = False  # covariance/stacked.py gives it for many small groups at once
    settings: Bootstrap | NeweyWest | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _method, (self.settings or self.name,)

    @property
    def resamples(self) -> bool:
        return isinstance(self.settings, Bootstrap)


def _default(rows: Dependence) -> Covariance:
    return rows.covariance


def _white(kind: int, rows: Independent) -> Covariance:
    return hc.white(rows.passes, kind)


def _newey_west(settings: NeweyWest) -> Method:
    return Method("newey-west", {Serial: lambda rows: settings.covariance(rows.passes)}, settings=settings)


def _bootstrap(settings: Bootstrap) -> Method:
    def draw(rows: Dependence) -> Covariance:
        return settings.covariance(rows.passes, rows.resampling(), rows.covariance)

    return Method("bootstrap", dict.fromkeys(_ONE_WAY, draw), not settings.assumes_equal_variance, settings=settings)


_ONE_WAY: tuple[type[Dependence], ...] = (Independent, Clustered, Serial)
DEFAULT = Method(
    "robust", dict.fromkeys((*_ONE_WAY, TwoWayClustered), _default), few_units=True, default=True, stacks=True
)
METHODS = {
    method.name: method
    for method in (
        DEFAULT,
        Method(
            "jackknife",
            {Independent: lambda rows: hc.jackknife(rows.passes, tails=False), Clustered: _default},
            few_units=True,
            stacks=True,
        ),
        Method(
            "classical",
            {Independent: lambda rows: classical(rows.passes)},
            unequal_variance=False,
            leverage=False,
            textbook=True,
            stacks=True,
        ),
        *(Method(f"hc{kind}", {Independent: partial(_white, kind)}, leverage=kind > 1) for kind in range(4)),
        Method(
            "cr1",
            {
                Clustered: lambda rows: cr1(rows.passes, [rows.grouping]),
                TwoWayClustered: lambda rows: cr1(rows.passes, rows.groupings),
            },
            leverage=False,
        ),
        Method("cr2", {Clustered: lambda rows: clusters.cr2(rows.passes, rows.grouping)}),
        _newey_west(NeweyWest()),
        _bootstrap(Bootstrap()),
    )
}


def _method(choice: Choice) -> Method:
    if isinstance(choice, Bootstrap):
        return _bootstrap(choice)
    return _newey_west(choice) if isinstance(choice, NeweyWest) else METHODS[choose("method", choice, METHODS)]


def select(choice: Choice, relation: type[Dependence]) -> Method:
    """Refuse a method that would ignore a given cluster or time, or that needs one."""
    method = _method(choice)
    if relation in method.estimators:
        return method
    name, given = quote(method.name), relation.argument
    if given is None:
        raise RegbandError(f"The method {name} needs {next(iter(method.estimators)).argument}=, the name of a column.")
    fitting = listing((quote(other.name) for other in METHODS.values() if relation in other.estimators), last="or")
    if relation is TwoWayClustered and Clustered in method.estimators:
        raise RegbandError(f"The method {name} allows for one column of clusters, not two. Use {fitting}.")
    raise RegbandError(f"The method {name} would ignore {given}=. Use {fitting}, or leave {given} out.")
