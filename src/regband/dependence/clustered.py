"""Rows in clusters, whose errors may be related in any way within one. A new row is in a new cluster."""

import numpy as np

from regband import limits
from regband.arrays import Array, column_dots
from regband.covariance import absorbed, clusters
from regband.covariance.bootstrap.method import ADVICE, Plan
from regband.covariance.bootstrap.units import GroupUnits
from regband.covariance.gather import Grouping, over_clusters
from regband.covariance.levels import Related
from regband.covariance.sandwich import SINGULAR, Sandwich
from regband.dependence.base import Dependence, Folds
from regband.errors import RegbandError, quote
from regband.formula.groups import Groups
from regband.frozen import frozen, lazy
from regband.predictive import ErrorKind
from regband.predictive.base import Cases
from regband.predictive.scatter import NewErrors, Sum
from regband.predictive.training import Residuals


@frozen
class ClusteredErrors(NewErrors):
    correlation: float  # within a cluster
    clusters: int
    second: tuple[float, int] | None = None  # the same two, for a second kind of cluster

    def sum(self, cases: Cases, deviations: Array, slopes: Array) -> Sum:
        known = cases.clusters is not None and not np.isnan(cases.clusters).any()
        ways = [(self.correlation, self.clusters), *filter(None, [self.second])]
        codes = np.atleast_2d(np.asarray(cases.clusters, int)) if known else np.zeros((len(ways), len(cases)), int)
        own = noise = float(deviations @ deviations)
        df = self.model.df
        for (correlation, count), groups in zip(ways, codes):
            together = (np.bincount(groups, deviations) ** 2).sum()
            noise += correlation * (together - own)
            df = min(df, count - 1) if together > 1.001 * own else df
        note = None if known else "The rows do not all name a cluster, so they are taken to share one new cluster."
        return Sum(noise, df, note)

    def replicates(self, count: int) -> float:
        correlation = min(self.correlation + (self.second[0] if self.second else 0), 1)
        return (1 + (count - 1) * correlation) / count


class Clustered(Dependence):
    argument = "cluster"
    units = "clusters"
    way = 0  # which of the columns of clusters

    @lazy
    def grouping(self) -> Grouping:
        design = self.passes.estimate.design
        use = design.spec.clusters[self.way]
        grouping = Grouping(Groups.of((use,), design.learnt.levels), design.learnt.sizes[use])
        if grouping.number < 2:
            raise RegbandError(
                f"There is only one cluster in {quote(use.name)}, and it takes two to see how clusters differ. "
                "Choose a finer grouping, or leave cluster out."
            )
        return grouping

    @lazy
    def _left_out(self) -> clusters.Jackknifed:
        return clusters.jackknife(self.passes, self.grouping)

    @property
    def covariance(self) -> Sandwich:
        return self._left_out.covariance

    @property
    def _sampled(self) -> Array:
        return self.grouping.groups.codes(self.passes.sample.rows.values)

    @property
    def related(self) -> list[Related]:
        return [(self.grouping.groups.codes, len(self.grouping.sizes))]

    @lazy
    def residuals(self) -> Residuals:
        """Each row's error as predicted without its cluster, less the part that is the error of the line."""
        rows, (jackknife, moves) = self.passes.sample, self._left_out
        left_out = rows.residuals
        if moves is not None:  # without them, the clusters are so many that none moves the fit
            left_out = left_out + column_dots(rows.q, moves[self._sampled].T)
        line = np.minimum(jackknife.std_error(rows.q) ** 2, 1e6 * self.passes.estimate.variance)
        leverage = np.where(rows.leverage < SINGULAR, line / (line + np.mean(left_out**2)), 1)
        groups = np.unique(self._sampled, return_inverse=True)[1]
        sizes, squares = np.bincount(groups), left_out @ left_out
        pairs = int(sizes @ (sizes - 1))
        shared = ((np.bincount(groups, left_out) ** 2).sum() - squares) / max(pairs, 1)
        correlation = float(np.clip(shared / (squares / len(rows)), 0, 1))
        df = min(max(len(rows) / (1 + correlation * pairs / len(rows)), len(sizes)) - 1, self.passes.estimate.df_resid)
        with_effects = leverage + (1 - leverage) * rows.absorbed_leverage
        return Residuals(rows, left_out * (1 - leverage), with_effects, max(df, 1), groups, correlation)

    def resampling(self) -> Plan:
        limits.require_memory(4 * self.grouping.number * self.passes.estimate.rank**2, "This bootstrap", ADVICE)
        parts = over_clusters(self.passes, self.grouping, lambda each: [(each.members, each.products, each.scores)])
        members, products, scores = map(np.concatenate, zip(*parts))
        order = np.argsort(members)
        scores *= np.sqrt(absorbed.mean_stretch(self.passes, self.grouping))
        return Plan(GroupUnits.of(products[order], scores[order]), self.grouping.words, None)

    def folds(self) -> Folds:
        estimate = self.passes.estimate
        if estimate.effects and len(absorbed.shared_levels(self.passes, self.grouping)) < len(estimate.groups):
            return self._dealt(np.arange(len(self._refitted)))  # a new cluster would have no effect to predict with
        codes = self.grouping.groups.codes(self._refitted.rows.values)
        _, first, groups = np.unique(codes, return_index=True, return_inverse=True)
        return self._dealt(np.argsort(np.argsort(first))[groups])

    @property
    def sharing(self) -> tuple[float, int]:
        """The correlation within a cluster, and how many show it."""
        return 0.0 if self.passes.estimate.exact else self.residuals.correlation, self.grouping.number

    def new_errors(self, kind: ErrorKind) -> NewErrors:
        return ClusteredErrors(kind.name, self._learn(kind), *self.sharing)
