"""Weighted least squares in one pass, with a QR pass and a refinement only where they are needed."""

from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from regband import limits
from regband.arrays import Array, gram, triangle
from regband.data.batch import Batch
from regband.data.source import Source
from regband.engine.scan import Engine
from regband.errors import RegbandError, counted, listing
from regband.fitting.absorb import Effects, absorb, level_sums
from regband.fitting.aliases import choose_dropped
from regband.fitting.estimate import Estimate
from regband.fitting.factor import ROUNDING, dropping, from_cross_products, from_triangle, precise_product
from regband.fitting.links import PRECISION
from regband.formula.design import Block, Design
from regband.formula.transforms import Triangle
from regband.formula.usable import Dropped, dropped_notes, no_rows

_Kernel = Callable[[Block], Any]


class Solved(NamedTuple):
    estimate: Estimate
    dropped: Dropped
    notes: tuple[str, ...]  # the readers'
    tally: Any  # the sum of the blocks'


def _weighted(block: Block) -> Array:
    return block.matrix if block.weights is None else block.matrix * np.sqrt(block.weights)


def _cross_products(block: Block) -> tuple[Array, int, float, Dropped, list[str], Any]:
    count = len(block)
    weight = count if block.weights is None else block.weights.sum()
    return gram(_weighted(block)), count, weight, block.dropped, list(block.batch.notes), block.tally


def solve(
    design: Design,
    source: Source,
    engine: Engine,
    block_of: Callable[[Design, Batch, bool], Block] = Design.block,
) -> Solved:
    """`block_of` alone turns a batch into the columns, the response and the weights.

    The design that it is given may have another shift than the one given here.
    """
    effects: Effects | None = None

    def each_block(design: Design, kernel: _Kernel, complete: bool, rows: int = 0) -> Any:
        known, groups = effects, design.effects if effects else []

        def within(batch: Batch) -> Any:
            block = block_of(design, batch, complete)
            if known is not None:
                block.matrix = known.removed(block.matrix, known.levels(groups, block.rows.values))
            return kernel(block)

        return engine.scan(source, within, rows or design.block_rows, "Fitting")

    if design.spec.effects:
        by_level, rows = level_sums(design)
        found, sums = each_block(design, lambda block: (_cross_products(block), by_level(block)), False, rows)
    else:
        found, sums = each_block(design, _cross_products, False), None
    products, nobs, total_weight, dropped, notes, tally = found or (np.zeros(0), 0, 0, {}, [], 0)
    if not nobs:
        raise no_rows(dropped)
    if sums is not None:
        effects, left = absorb(design, sums, products)
        products = each_block(design, _cross_products, not dropped)[0] if left is None else left
    offsets, lengths = np.abs(design.shift) * total_weight**0.5, np.sqrt(products.diagonal())
    shifted_away = offsets[-1]
    if effects:  # what they took out is known less well than a shift
        offsets = offsets + effects.explained * (PRECISION / ROUNDING)
    factor = quick = from_cross_products(products, lengths, offsets, nobs)
    if factor is None:
        if not effects:  # a shift that is small beside the spread does not help QR, and it rounds the values near 0
            needed = offsets > 2 * lengths
            design, offsets = replace(design, shift=design.shift * needed), offsets * needed
            shifted_away = offsets[-1]
        full = each_block(design, lambda block: Triangle(triangle(_weighted(block))), not dropped).factor
        if effects:  # all that is left of a column that they explain is the error of their solve
            full[:, np.hypot.reduce(full, axis=0) <= ROUNDING * offsets] = 0
        factor, lengths = from_triangle(full, offsets), np.hypot.reduce(full, axis=0)
        if factor.aliases:
            factor = dropping(full, offsets, choose_dropped(design, factor.aliases, lengths[:-1])) or factor
        if len(tiny := np.flatnonzero((lengths > 0) & (lengths < 1 / limits.LARGEST))):
            name = (*design.names, design.spec.response.name)[tiny[0]]
            raise RegbandError(f"{name} varies by less than the limit of {1 / limits.LARGEST:g}. Use smaller units.")
    upper, kept = factor.triangle, factor.kept
    if nobs <= len(kept) + (effects.rank if effects else 0):
        wanted = counted(len(design.names), "coefficient") + (f" and {effects.rank:,} effects" if effects else "")
        raise RegbandError(
            f"{counted(nobs, 'row')} cannot give intervals for {wanted}: no degrees "
            f"of freedom are left. Add rows or use fewer terms. {' '.join(dropped_notes(dropped))}".strip()
        )
    if effects and not len(kept):
        raise RegbandError(
            f"The absorbed effects explain {listing(design.names)}, so there is nothing to estimate. "
            "A term must vary within their levels."
        )
    if not len(kept):
        raise RegbandError("Every term is 0 in every row, so there is nothing to estimate.")
    if (whitening := factor.inverse) is None:
        whitening = np.zeros((len(kept), len(design.names)))
        whitening[:, kept] = np.linalg.inv(upper[:-1, :-1]).T
    shifted, squares = upper[:-1, -1].dot(whitening), upper[-1, -1] ** 2
    coefficients = shifted.copy()
    if quick is None and not design.spec.family and _needs_refining(upper, nobs):
        gradient, squares = each_block(design, partial(_gradient, shifted), not dropped)
        improvement = whitening @ gradient.astype(float)
        step, squares = improvement @ whitening, max(squares - improvement @ improvement, 0)
        coefficients += step
        refined = [Fraction(b) + Fraction(d) for b, d in zip(shifted, step)]
        shifted = coefficients.copy()
        if design.spec.intercept:  # the refined digits would cancel away in floating point
            moved = sum(b * Fraction(s) for b, s in zip(refined, design.shift))
            coefficients[0] = float(refined[0] + Fraction(design.shift[-1]) - moved)
    elif design.spec.intercept:
        coefficients[0] += design.shift[-1] - shifted.dot(design.shift[:-1])
    squares = 0.0 if factor.exact else float(squares)
    explained = upper[design.spec.intercept : -1, -1]
    total = float(explained.dot(explained) + squares + (effects.response_squares if effects else 0))
    estimate = Estimate(
        design, source.readings, coefficients, shifted, whitening, upper, kept, factor.aliases, lengths, nobs,
        float(total_weight), squares, total, factor.exact, bool(total**0.5 <= 1e-14 * shifted_away), effects,
    )  # fmt: skip
    return Solved(estimate, dropped, tuple(notes), tally)


def _needs_refining(upper: Array, nobs: int) -> bool:
    """QR's error grows as κ + κ²·(relative residual), and that of the residual as its inverse."""
    lengths = np.hypot.reduce(upper, axis=0)
    condition = np.abs(np.linalg.inv(upper[:-1, :-1] / lengths[:-1])).max()
    residual = abs(upper[-1, -1]) / lengths[-1] if lengths[-1] else 1.0
    return bool(nobs <= 10_000 or condition + condition**2 * residual > 1e5 or residual < 1e-5)


def _gradient(coefficients: Array, block: Block) -> tuple[Array, float]:
    """X'e and e'e with about six more digits than float64 gives. X'e is in fractions, which add exactly."""
    matrix = _weighted(block)
    units = np.ldexp(1.0, np.frexp(np.abs(matrix).max(axis=1, initial=0))[1])
    scaled = matrix / units[:, None]
    residuals = np.add(*precise_product(scaled.T, np.append(-coefficients, 1) * units))
    parts = zip(*precise_product(scaled[:-1], residuals), units)
    return np.array([(Fraction(a) + Fraction(b)) * Fraction(unit) for a, b, unit in parts]), float(
        residuals @ residuals
    )
