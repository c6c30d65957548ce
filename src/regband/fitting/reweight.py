"""A family's fit by iteratively reweighted least squares, with step halving and a search for separation.

Where terms separate some rows, the likelihood rises for ever along a direction that leaves the other rows still.
Newton's step ends as that direction. The rows that it moves are given no weight, which is their limit, and the terms
that only they informed then have no estimate.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from regband.data.batch import Batch
from regband.data.source import Source
from regband.engine.scan import Engine
from regband.errors import RegbandError, listing
from regband.fitting.estimate import Estimate, Likelihood
from regband.fitting.linearised import NEAREST, Line, Linearised, Losses
from regband.fitting.solve import Solved, solve
from regband.formula.design import Design, encode

_PASSES = 200
_SETTLED, _NEARLY = 1e-6, 1e-2  # the square of a step, in standard errors. The last solve squares what is left again.


def reweight(design: Design, source: Source, engine: Engine) -> tuple[Solved, Linearised]:
    """The last working regression, and what makes its blocks."""
    solved, linearised = _maximise(design, source, engine, lambda batch: batch)
    likelihood = solved.estimate.likelihood
    if likelihood is None or not design.spec.offsets:
        return solved, linearised
    # The null model keeps the offset, and the rows that the terms allow.
    bare = encode(replace(design.spec, terms=(), intercept=True, effects=()), design.learnt)
    null = _maximise(bare, source, engine, lambda batch: design.block(batch).rows if solved.dropped else batch)[0]
    assert null.estimate.likelihood is not None
    likelihood = likelihood._replace(null_deviance=null.estimate.likelihood.deviance)
    return solved._replace(estimate=replace(solved.estimate, likelihood=likelihood)), linearised


def _maximise(
    design: Design, source: Source, engine: Engine, rows: Callable[[Batch], Batch]
) -> tuple[Solved, Linearised]:
    family = design.spec.family
    assert family is not None
    design = replace(design, shift=np.append(design.shift[:-1], 0))
    start = Linearised(family)
    first = solve(design, source, engine, lambda design, batch, complete: start(design, rows(batch), complete))
    sums: Losses = first.tally
    average, count = sums.response / sums.weight, first.estimate.nobs
    if not 0 < average < family.most:
        raise RegbandError(
            f"{design.spec.response.name} is {average:g} in every row, so no term has a finite estimate."
        )
    null_deviance = max(2 * (sums.weight * family.loss(average, family.link(average)) - sums.least_loss), 0)
    rounding = 1e-13 * (abs(sums.least_loss) + null_deviance + sums.weight)
    near = Linearised(family, Line.of(first.estimate), min(average, family.most - average), stepping=True)
    at_the_ends = 0 if family.dispersed else 10 * NEAREST * near.average * sums.weight  # what rows there always gain

    def solved(near: Linearised) -> Solved:
        complete = not first.dropped
        return solve(design, source, engine, lambda design, batch, _: near(design, rows(batch), complete))

    line, step, least, share, gain = Line.of(first.estimate), None, np.inf, 1.0, 0.0
    for _ in range(_PASSES):
        try:
            found = solved(near)
        except RegbandError:
            if step is None:
                raise
            found = None  # a wild step made wild weights
        if found is None or not found.tally.loss <= least + rounding:
            if step is None:
                break
            share /= 2
            near = replace(near, line=line.moved(step, share))
            continue
        assert near.line is not None
        line, step, least, share = near.line, Line.of(found.estimate), found.tally.loss, 1.0
        near = replace(near, line=line.moved(step, 1))
        dispersion = max(2 * (least - sums.least_loss), 1e-4 * null_deviance, 1e3 * rounding) / count
        before, gain = gain, max(_gain(found.estimate) - at_the_ends, 0) / dispersion
        # Near the top, each step's gain is some multiple of the square of the one before, which foretells the next.
        foretold = family.curvature is None and gain < _NEARLY and gain**3 < (_SETTLED * before) ** 2
        if gain > _SETTLED and not foretold:
            continue
        last = solved(final := replace(near, stepping=False, watched=None if family.dispersed else step))
        if not last.tally.escaping:
            deviance = max(2 * (last.tally.loss - sums.least_loss), 0)
            infinite = _lost(first.estimate, last.estimate)
            likelihood = Likelihood(
                deviance, null_deviance, sums.weight, last.tally.separated, infinite, not sums.fractions
            )
            return first._replace(estimate=replace(last.estimate, likelihood=likelihood)), final.settled()
        if last.tally.escaping + last.tally.separated > count - 2:
            raise _complete(design)
        without = replace(near, escapes=(*near.escapes, step))
        if _rank(solved(without).estimate) < _rank(last.estimate):  # otherwise they were only slow to arrive
            near = without
    raise RegbandError(
        f"The {family.name} fit did not converge in {_PASSES} steps. Look for extreme values, or use fewer terms."
    )


def _gain(step: Estimate) -> float:
    """The sum of squares that the step explains, which is about the fall in the deviance."""
    along = step.triangle[:-1, -1]
    return float(along @ along + (step.effects.explained[-1] ** 2 if step.effects else 0))


def _rank(estimate: Estimate) -> int:
    return estimate.nobs - estimate.df_resid


def _lost(first: Estimate, last: Estimate) -> tuple[int, ...]:
    """The columns that all rows could tell apart, and those with weight cannot."""
    if len(last.aliases) == len(first.aliases):
        return ()
    return tuple(
        sorted({int(each) for new in last.aliases.keys() - first.aliases for each in (new, *last.takers[new])})
    )


def _complete(design: Design) -> RegbandError:
    return RegbandError(
        f"The terms predict {design.spec.response.name} perfectly in every row (complete separation), so "
        f"{listing(design.names)} have no finite estimate. Use fewer terms, or drop one that gives it away."
    )
