"""A covariance that was found with other weights on the rows, and so in the coordinates of another Q."""

from dataclasses import replace

import numpy as np

from regband.arrays import Array
from regband.covariance.base import Covariance, Joint, Sampling
from regband.fitting.estimate import Estimate
from regband.frozen import frozen_by_name


@frozen_by_name
class Rebased(Covariance):
    inner: Covariance
    change: Array  # turns a direction into one of the inner's

    @classmethod
    def of(cls, inner: Covariance, theirs: Estimate, ours: Estimate) -> "Rebased":
        columns = np.zeros((len(ours.design.names), ours.rank))  # the shifted row that has each of our directions
        columns[ours.kept] = ours.triangle[:-1, :-1].T
        if ours.design.spec.intercept:
            columns += np.outer((ours.design.shift - theirs.design.shift)[:-1], columns[0])
        change = theirs.whitening @ columns
        matrix = change.T @ inner.matrix @ change
        return cls(
            matrix=matrix, df=inner.df, description=inner.description, notes=inner.notes, inner=inner, change=change
        )

    @property
    def block_rows(self) -> int:
        return self.inner.block_rows

    def sampling(self, directions: Array, rows: int = 0) -> Sampling:
        return self.inner.sampling(self.change @ directions, rows)

    def test(self, basis: Array, values: Array) -> Joint:
        theirs, upper = np.linalg.qr(self.change @ basis)
        return self.inner.test(theirs, np.linalg.solve(upper.T, values))

    def band(self, line: Sampling, level: float) -> Array:
        return replace(self.inner, absorbed=self.absorbed).band(line, level)

    def without_rows(self) -> "Rebased":
        return replace(self, inner=replace(self.inner.without_rows(), notes=()))
