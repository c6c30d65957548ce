"""Weighted least squares in one pass, with a QR pass and a refinement only where they are needed."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from regband import limits
from regband.arrays import Array, gram, triangle
from regband.data.source import Source
from regband.engine.scan import Engine
from regband.errors import RegbandError, counted
from regband.formula.design import Block, Design
from regband.formula.transforms import Triangle
from regband.formula.usable import Dropped, dropped_notes, no_rows
from regband.leastsq.factor import Factor, from_cross_products, from_triangle, precise_product


@dataclass(frozen=True)
class Solution:
    """With X = QR, a contrast l becomes the direction c = R⁻ᵀl, so that its estimate has the error c'Q'ε."""

    coefficients: Array  # 0 where aliased
    shifted: Array  # the coefficients of the shifted columns
    whitening: Array  # R⁻ᵀ, with a column of zeros for each aliased term
    factor: Factor
    lengths: Array  # of the shifted columns, the response last
    nobs: int
    total_weight: float
    residual_squares: float
    total_squares: float  # about the mean, or about 0 with no intercept
    constant: bool  # the response does not vary
    dropped: Dropped
    notes: tuple[str, ...]  # from the readers

    @property
    def rank(self) -> int:
        return len(self.whitening)

    @property
    def df_resid(self) -> int:
        return self.nobs - self.rank

    @property
    def variance(self) -> float:
        return self.residual_squares / self.df_resid

    @property
    def r_squared(self) -> float:
        return np.nan if self.constant else 1 - self.residual_squares / self.total_squares

    @property
    def exact(self) -> bool:
        return self.factor.exact

    @cached_property
    def projection(self) -> Array:
        """Turns a block into its rows of Q, followed by its residuals."""
        matrix = np.zeros((self.rank + 1, len(self.shifted) + 1))
        matrix[:-1, :-1] = self.whitening
        if not self.exact:
            matrix[-1, :-1], matrix[-1, -1] = -self.shifted, 1
        return matrix

    def estimable(self, columns: Array) -> Array:
        """Which shifted rows obey the dependencies that the data obeyed."""
        fine = np.ones(columns.shape[1], bool)
        for column, weights in self.factor.dependencies.items():
            size = np.abs(weights) @ np.abs(columns) + self.lengths[column] / np.sqrt(self.total_weight)
            fine &= np.abs(columns[column] - weights @ columns) <= 1e-7 * size
        return fine


def _weighted(block: Block) -> Array:
    return block.matrix if block.weights is None else block.matrix * np.sqrt(block.weights)


def _cross_products(block: Block) -> tuple[Array, int, float, Dropped, list[str]]:
    count = len(block)
    weight = count if block.weights is None else block.weights.sum()
    return gram(_weighted(block)), count, weight, block.dropped, list(block.batch.notes)


def solve(design: Design, source: Source, engine: Engine) -> tuple[Design, Solution]:
    """The solution, and the design with the shift that it refers to."""

    def each_block(design: Design, kernel: Callable[[Block], Any], complete: bool) -> Any:
        return engine.scan(source, lambda batch: kernel(design.block(batch, complete)), design.block_rows, "Fitting")

    products, nobs, total_weight, dropped, notes = each_block(design, _cross_products, False) or (
        np.zeros(0),
        0,
        0,
        {},
        [],
    )
    if not nobs:
        raise no_rows(dropped)
    offsets, lengths = np.abs(design.shift) * np.sqrt(total_weight), np.sqrt(products.diagonal())
    factor = quick = from_cross_products(products, offsets, nobs)
    if factor is None:
        # A shift that is small beside the spread does not help QR, and it rounds the values near 0.
        needed = offsets > 2 * lengths
        design, offsets = replace(design, shift=design.shift * needed), offsets * needed
        full = each_block(design, lambda block: Triangle(triangle(_weighted(block))), not dropped).factor
        factor, lengths = from_triangle(full, offsets), np.hypot.reduce(full, axis=0)
    if len(tiny := np.flatnonzero((lengths > 0) & (lengths < 1 / limits.LARGEST))):
        name = (*design.names, design.spec.response.name)[tiny[0]]
        raise RegbandError(f"{name} varies by less than the limit of {1 / limits.LARGEST:g}. Use smaller units.")
    upper, kept = factor.triangle, factor.kept
    if nobs <= len(kept):
        raise RegbandError(
            f"{counted(nobs, 'row')} cannot give intervals for {counted(len(design.names), 'coefficient')}: no degrees "
            f"of freedom are left. Add rows or use fewer terms. {' '.join(dropped_notes(dropped))}".strip()
        )
    if not len(kept):
        raise RegbandError("Every term is 0 in every row, so there is nothing to estimate.")
    whitening = np.zeros((len(kept), len(design.names)))
    whitening[:, kept] = np.linalg.inv(upper[:-1, :-1]).T
    shifted, squares = upper[:-1, -1] @ whitening, upper[-1, -1] ** 2
    step = np.zeros_like(shifted)
    if quick is None and _needs_refining(upper, nobs):
        gradient, squares = each_block(design, lambda block: _gradient(block, shifted), not dropped)
        improvement = whitening @ gradient.astype(float)
        step, squares = improvement @ whitening, max(squares - improvement @ improvement, 0)
    coefficients = shifted + step
    if design.spec.intercept:
        coefficients[0] += design.shift[-1] - coefficients @ design.shift[:-1]
        if step.any():  # the refined digits would cancel away in floating point
            moved = sum((Fraction(b) + Fraction(d)) * Fraction(s) for b, d, s in zip(shifted, step, design.shift))
            coefficients[0] = float(Fraction(shifted[0]) + Fraction(step[0]) + Fraction(design.shift[-1]) - moved)
    squares = 0.0 if factor.exact else float(squares)
    explained = upper[design.spec.intercept : -1, -1]
    total = float(explained @ explained + squares)
    return design, Solution(
        coefficients, shifted + step, whitening, factor, lengths, nobs, float(total_weight),
        squares, total, bool(np.sqrt(total) <= 1e-14 * offsets[-1]), dropped, tuple(notes),
    )  # fmt: skip


def _needs_refining(upper: Array, nobs: int) -> bool:
    """QR's error grows as κ + κ²·(relative residual), and that of the residual as its inverse."""
    lengths = np.hypot.reduce(upper, axis=0)
    condition = np.abs(np.linalg.inv(upper[:-1, :-1] / lengths[:-1])).max()
    residual = abs(upper[-1, -1]) / lengths[-1] if lengths[-1] else 1.0
    return bool(nobs <= 10_000 or condition + condition**2 * residual > 1e5 or residual < 1e-5)


def _gradient(block: Block, coefficients: Array) -> tuple[Array, float]:
    """X'e and e'e with about six more digits than float64 gives. X'e is in fractions, which add exactly."""
    matrix = _weighted(block)
    units = np.ldexp(1.0, np.frexp(np.abs(matrix).max(axis=1, initial=0))[1])
    scaled = matrix / units[:, None]
    residuals = np.add(*precise_product(scaled.T, np.append(-coefficients, 1) * units))
    parts = zip(*precise_product(scaled[:-1], residuals), units)
    return np.array([(Fraction(a) + Fraction(b)) * Fraction(unit) for a, b, unit in parts]), float(
        residuals @ residuals
    )
