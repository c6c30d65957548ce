"""How rows are related, decided once: independent, in clusters, or in a series."""

from regband.dependence.base import Dependence
from regband.dependence.clustered import Clustered
from regband.dependence.independent import Independent
from regband.dependence.serial import Serial
from regband.dependence.twoway import TwoWayClustered
from regband.formula.specification import Formula, Specification

__all__ = ["Clustered", "Dependence", "Independent", "Serial", "TwoWayClustered", "relation"]


def relation(given: Formula | Specification) -> type[Dependence]:
    """With both clusters and time, the clusters decide."""
    if given.second_cluster is not None:
        return TwoWayClustered
    return Clustered if given.cluster is not None else Serial if given.time is not None else Independent
