"""Rows in two kinds of cluster, such as firms and years. A new row is in a new one of each."""

from dataclasses import replace
from functools import partial

from regband.covariance import clusters, hc
from regband.covariance.base import Covariance
from regband.covariance.bootstrap.method import Plan
from regband.covariance.gather import Grouping
from regband.covariance.levels import Related
from regband.covariance.twoway import TwoWay
from regband.dependence.base import Dependence, Folds
from regband.dependence.clustered import Clustered, ClusteredErrors
from regband.errors import RegbandError
from regband.fitting.working import Working
from regband.formula.groups import Groups, Occurring
from regband.frozen import lazy
from regband.predictive import ErrorKind
from regband.predictive.scatter import NewErrors
from regband.predictive.training import Residuals


class _Second(Clustered):
    way = 1


class TwoWayClustered(Dependence):
    argument = "cluster"
    units = "clusters"

    @lazy
    def _ways(self) -> tuple[Clustered, Clustered]:
        return Clustered(self.passes), _Second(self.passes)

    @lazy
    def groupings(self) -> tuple[Grouping, Grouping, Grouping]:
        """By each column, and by their intersection."""
        first, second = (way.grouping for way in self._ways)
        design = self.passes.estimate.design
        pairs = Groups.of(tuple(design.spec.clusters), design.learnt.levels)
        keys, sizes = self.passes.scan(partial(_occurring, pairs), "Clusters").counted()
        return first, second, Grouping(replace(pairs, keys=keys), sizes)

    @lazy
    def covariance(self) -> Covariance:
        (first, second), (*ways, cells) = self._ways, self.groupings
        if cells.number == self.passes.estimate.nobs:  # the same, but sooner
            both = hc.jackknife(self.passes, tails=False)
        else:
            both = clusters.jackknife(self.passes, cells).covariance
        return TwoWay.of(first.covariance, second.covariance, both, " and ".join(way.words for way in ways))

    @lazy
    def _stronger(self) -> Clustered:
        """The way that leaves less information in the residuals. Rows are left out by it."""
        return min(self._ways, key=lambda way: (way.residuals.df, way.grouping.groups.name))

    @property
    def residuals(self) -> Residuals:
        return self._stronger.residuals

    @property
    def related(self) -> list[Related]:
        return [each for way in self._ways for each in way.related]

    def resampling(self) -> Plan:
        raise RegbandError("A bootstrap resamples one kind of cluster, and cannot allow for two. Use the default.")

    def folds(self) -> Folds:
        return self._stronger.folds()

    def new_errors(self, kind: ErrorKind) -> NewErrors:
        first, second = (way.sharing for way in self._ways)
        return ClusteredErrors(kind.name, self._learn(kind), *first, second)


def _occurring(pairs: Groups, block: Working) -> Occurring:
    return Occurring.of(pairs, block.rows.values)
