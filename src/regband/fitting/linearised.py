"""A family's likelihood near some line, as a weighted regression."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from regband.arrays import Array
from regband.data.batch import Batch
from regband.errors import RegbandError, listing, quote
from regband.fitting.estimate import Estimate
from regband.formula.design import Block, Design
from regband.formula.families import Family
from regband.formula.groups import Groups
from regband.frozen import frozen

NEAREST = 1e-12  # that a mean comes to an end of its range, as a share of the average
_ESCAPES = 0.1  # a separated row moves by about 1 in every step, and the others end by standing still


@frozen
class Line:
    """Coefficients and absorbed effects, or a change in them."""

    coefficients: Array  # of the columns less `shift`
    shift: Array
    effects: Array
    groups: tuple[tuple[Groups, int], ...]  # each effect, and where its levels start

    @classmethod
    def of(cls, estimate: Estimate) -> "Line":
        shift = estimate.design.shift
        if estimate.effects is None:
            return cls(estimate.shifted, shift, np.zeros(0), ())
        starts = estimate.effects.links.starts.tolist()
        return cls(estimate.shifted, shift, estimate.level_effects, tuple(zip(estimate.groups, starts)))

    def moved(self, step: "Line", share: float) -> "Line":
        shift = self.shift.copy()
        shift[-1] += share * step._constant(self.shift)
        coefficients = self.coefficients + share * step.coefficients
        return Line(coefficients, shift, self.effects + share * step.effects, self.groups)

    def _constant(self, shift: Array) -> float:
        return float(self.coefficients @ (shift - self.shift)[:-1] + self.shift[-1])

    def at(self, design: Design, columns: Array, batch: Batch) -> Array:
        """Without any offset."""
        line: Array = np.dot(self.coefficients, columns)
        line += self._constant(design.shift)
        for groups, start in self.groups:
            line += self.effects[groups.codes(batch.values) + start]
        return line


class Losses(NamedTuple):
    loss: float = 0.0
    escaping: int = 0  # rows that the step to be watched moved toward their end of the range
    separated: int = 0
    weight: float = 0.0  # this and the rest are summed in the first pass only
    response: float = 0.0
    least_loss: float = 0.0
    fractions: int = 0


@frozen
class Linearised:
    family: Family
    line: Line | None = None  # at first, each row is taken near its own response
    average: float = 1.0  # of the response, or of what it lacks to 1
    escapes: tuple[Line, ...] = ()  # directions in which the likelihood rises for ever
    watched: Line | None = None
    stepping: bool = False  # the solve gives Newton's step, and not the line itself
    observed: bool = False  # the weights are the likelihood's own curvature, and not its expectation
    tallied: bool = True

    def __call__(self, design: Design, batch: Batch, complete: bool) -> Block:
        block, family = design.block(batch, complete), self.family
        if not len(block):
            return block
        rows, columns, prior = block.rows, block.matrix[:-1], block.weights
        y, offset, given = design.response(rows.values), design.offset(rows.values), 1.0 if prior is None else prior

        def total(values: Array) -> float:
            return float(values.sum() if prior is None else values @ prior)

        if self.line is None:
            _require_range(design, rows, y)
            line = family.link(family.start(y, given))
            weight = len(y) if prior is None else prior.sum()
            block.tally = Losses(
                weight=weight,
                response=total(y),
                least_loss=total(family.least_loss(y)),
                fractions=int(np.count_nonzero(y != np.rint(y))),
            )
        else:
            line = self.line.at(design, columns, rows)
            if design.spec.offsets:
                line += offset
        floor = 1e-80 if family.dispersed else NEAREST * self.average
        means = family.mean(line).clip(floor, family.most - max(floor, 1e-15))
        slope = family.slope(means)
        if family.curvature is None:  # then the variance is the slope
            weights, residuals = slope, (y - means) / slope
        else:
            weights = (
                family.curvature(y, means) if self.stepping or self.observed else slope**2 / family.variance(means)
            )
            residuals = (y - means) * slope / family.variance(means) / weights
        block.matrix[-1] = (
            residuals - design.shift[-1] if self.stepping else residuals + line - (offset + design.shift[-1])
        )
        block.weights, block.means = weights if prior is None else weights * prior, means
        separated = np.zeros(0, bool)
        if self.escapes:
            separated = np.logical_or.reduce([self._escaping(each, design, block, y) for each in self.escapes])
            block.weights = np.where(separated, 0, block.weights)
            block.means = np.where(separated, y, means)
        if self.line is not None and self.tallied:
            losses, escaping = family.loss(y, line), 0
            if self.escapes:
                losses = np.where(separated, family.least_loss(y), losses)
            if self.watched is not None:
                escaping = int(np.count_nonzero(self._escaping(self.watched, design, block, y) & (block.weights > 0)))
            block.tally = Losses(total(losses), escaping, int(separated.sum()))
        return block

    def _escaping(self, step: Line, design: Design, block: Block, y: Array) -> Array:
        moves = step.at(design, block.matrix[:-1], block.rows)
        result: Array = ((y == 0) & (moves < -_ESCAPES)) | ((y == self.family.most) & (moves > _ESCAPES))
        return result

    def settled(self) -> "Linearised":
        return replace(self, watched=None, tallied=False)


def _require_range(design: Design, rows: Batch, y: Array) -> None:
    family, response = design.spec.family, design.spec.response
    assert family is not None
    levels = design.learnt.levels.get(response.uses[0]) if response.node.kind == "name" else None
    if levels is not None and len(levels) != 2:
        raise RegbandError(
            f"A binomial response has two levels, and {quote(response.name)} has {listing(map(quote, levels))}. "
            + f"Choose the event with I({response.name} == {levels[len(levels) - 1]!r})." * (len(levels) > 2)
            + "Both outcomes must occur." * (len(levels) < 2)
        )
    if (bad := (y <= 0 if family.dispersed else y < 0) | (y > family.most)).any():
        row = int(bad.argmax())
        raise RegbandError(
            f"{response.name} is {y[row]:g} in {rows.place.name(row)}, "
            f"but the {family.name} family is for {family.takes}."
            + f" Write I({response.name} / n) for n trials, or I({response.name} == {y[row]:g}) for a code."
            * bool(y[row] > family.most)
        )
