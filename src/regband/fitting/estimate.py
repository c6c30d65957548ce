"""The fitted line as a plain value: how rows are encoded, the coefficients, and what cannot be estimated. No rows."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from regband.arrays import Array, Whole
from regband.data.batch import Use
from regband.data.dates import date_text
from regband.data.reading import Reading
from regband.errors import counted, listing, quote
from regband.fitting.absorb import Effects
from regband.fitting.aliases import reference_columns
from regband.formula.design import Block, Design
from regband.formula.groups import Groups
from regband.frozen import frozen, lazy


class Likelihood(NamedTuple):
    """What a family's fit knows beyond its last working regression."""

    deviance: float
    null_deviance: float  # of the mean alone, with any offset
    total_weight: float  # as given
    separated: int  # rows that the terms predict perfectly
    infinite: tuple[int, ...]  # the columns that have no finite estimate for that reason
    whole: bool  # every response is a whole number


@frozen
class Estimate:
    """With X = QR, a contrast l becomes the direction c = R⁻ᵀl, so that its estimate has the error c'Q'ε."""

    design: Design
    readings: Mapping[Use, Reading]
    coefficients: Array  # 0 where aliased
    shifted: Array  # the coefficients of the shifted columns
    whitening: Array  # R⁻ᵀ, with a column of zeros for each aliased term
    triangle: Array  # R of the kept columns, followed by the response
    kept: Whole
    aliases: Mapping[int, Array]  # each dropped column as a combination of the kept ones
    lengths: Array  # of the shifted columns, the response last
    nobs: int
    total_weight: float
    residual_squares: float
    total_squares: float  # about the mean, or about 0 with no intercept
    exact: bool  # the residuals are rounding error
    constant: bool  # the response does not vary
    effects: Effects | None = None  # X is then what they leave of the columns, and `rank` does not count them
    likelihood: Likelihood | None = None

    @property
    def rank(self) -> int:
        return len(self.whitening)

    @property
    def df_resid(self) -> int:
        return self.nobs - self.rank - (self.effects.rank if self.effects else 0)

    @property
    def variance(self) -> float:
        """Of a family, Pearson's dispersion."""
        return self.residual_squares / max(self.df_resid - self.separated, 1)

    @property
    def textbook_variance(self) -> tuple[float, float]:
        """And its degrees of freedom. Some families take it as known."""
        family = self.design.spec.family
        return (1.0, np.inf) if family and not family.dispersed else (self.variance, self.df_resid)

    @property
    def separated(self) -> int:
        return self.likelihood.separated if self.likelihood else 0

    @property
    def infinite(self) -> list[int]:
        return list(self.likelihood.infinite) if self.likelihood else []

    @property
    def r_squared(self) -> float:
        if self.likelihood:
            deviance, null_deviance, *_ = self.likelihood
            return np.nan if self.constant or not null_deviance else 1 - deviance / null_deviance
        return np.nan if self.constant else 1 - self.residual_squares / self.total_squares

    @property
    def adjusted_r_squared(self) -> float:
        centred = self.design.spec.intercept or self.effects is not None or self.likelihood is not None
        return 1 - (1 - self.r_squared) * (self.nobs - centred) / self.df_resid

    @property
    def within_r_squared(self) -> float:
        """The share that the terms explain of what the absorbed effects leave."""
        left = self.lengths[-1] ** 2
        return float(max(1 - self.residual_squares / left, 0)) if left else np.nan

    @property
    def absorbed(self) -> dict[str, int]:
        """The number of levels of each effect."""
        return dict(zip((each.name for each in self.groups), self.effects.counts())) if self.effects else {}

    @lazy
    def groups(self) -> list[Groups]:
        return self.design.effects

    @lazy
    def level_effects(self) -> Array:
        """One solution for the effects themselves. Only their sums over a row's levels mean anything."""
        assert self.effects is not None
        result: Array = self.effects.coefficients @ np.append(-self.shifted, 1)
        return result

    def fitted(self, block: Block) -> Array:
        """Of rows of the fit, with their absorbed effects, and less the shift of the response and any offset."""
        values: Array = np.dot(self.shifted, block.matrix[:-1])
        if self.effects:
            values += self.level_effects[self.effects.levels(self.groups, block.rows.values)].sum(axis=0)
        return values

    @property
    def reported(self) -> Array:
        """The coefficients, with NaN where a term is aliased."""
        values = self.coefficients.copy()
        for column in (*self.aliases, *self.infinite):
            values[column] = np.nan
        return values

    @lazy
    def projection(self) -> Array:
        """Turns a block into its rows of Q, followed by its residuals."""
        matrix = np.zeros((self.rank + 1, len(self.shifted) + 1))
        matrix[:-1, :-1] = self.whitening
        if not self.exact:
            matrix[-1, :-1], matrix[-1, -1] = -self.shifted, 1.0
        return matrix

    def shift(self, contrasts: Array) -> Array:
        """Contrasts of the user's coefficients, one in each column, as rows of the shifted design."""
        if self.effects:
            return contrasts
        result: Array = contrasts - self.design.shift[:-1, None] * contrasts[0]
        return result

    def directions(self, contrasts: Array) -> Array:
        result: Array = self.whitening @ self.shift(contrasts)
        return result

    @lazy
    def coefficient_directions(self) -> Array:
        """`directions` of the identity."""
        directions = self.whitening.copy()
        if not self.effects:
            directions[:, 0] -= self.whitening.dot(self.design.shift[:-1])
        return directions

    def estimable(self, columns: Array, absorbed: bool = False) -> Array:
        """Which shifted rows obey the dependencies that the data obeyed. `absorbed` rows have lost their effects."""
        fine, lengths = np.ones(columns.shape[1], bool), self.lengths[:-1]
        if self.aliases:
            reach = (np.abs(columns[self.kept]) / lengths[self.kept, None]).max(axis=0)
            for column, weights in self.aliases.items():
                size = np.abs(weights) @ np.abs(columns) + lengths[column] * reach
                if absorbed and self.effects:
                    size += 10 * self.effects.explained[column] / np.sqrt(self.total_weight)
                fine &= np.abs(columns[column] - weights @ columns) <= 1e-7 * size
        return fine

    @lazy
    def takers(self) -> dict[int, Array]:
        """For each aliased column, the kept ones whose coefficients have taken in its effect."""
        shift, found = self.design.shift[:-1], {}
        for column, shifted in self.aliases.items():
            weights = shifted.copy()
            if self.design.spec.intercept:
                weights[0] += shift[column] - weights @ shift
                weights[0] *= abs(weights[0]) > 1e-8 * (abs(shift[column]) + np.abs(weights) @ np.abs(shift))
            found[column] = np.flatnonzero(weights)
        return found

    @lazy
    def references(self) -> set[int]:
        """The aliased columns that are the reference level of an interaction, whose other levels take them in."""
        return {
            column
            for term in self.design.terms
            for column in reference_columns(self.design, term)
            if column in self.aliases and column not in self.infinite
            if any(term.columns.start <= taker < term.columns.stop for taker in self.takers[column])
        }

    def shown(self, use: Use, value: float) -> str:
        """A predictor's value as the user would write it."""
        if use in self.design.learnt.levels:
            return str(self.design.learnt.levels[use][int(value)]) if value >= 0 else "?"
        return date_text(value) if self.readings[use].kind == "date" else f"{value:.6g}"

    @property
    def unknown(self) -> str:
        """Why something cannot be estimated."""
        return "separation" if self.separated else "a linear dependency among the terms"

    @property
    def notes(self) -> list[str]:
        spec, names, notes = self.design.spec, self.design.names, []
        for use in (*spec.response.uses, *spec.predictors):
            if self.readings[use].kind == "date" and (use in spec.measured or use in spec.response.uses):
                notes.append(f"{quote(use.name)} is a date and counts days since 1970-01-01.")
        if spec.response.node.kind == "name" and (levels := self.design.learnt.levels.get(spec.response.uses[0])):
            notes.append(f"The event is {spec.response.name} = {quote(levels[1])}, as against {quote(levels[0])}.")
        if self.separated:
            lost = [names[column] for column in self.infinite] or ["the effects of their levels"]
            notes.append(
                f"{spec.response.name} is predicted perfectly in {counted(self.separated, 'row')} (separation), so "
                f"there is no finite estimate for {listing(lost)}. The other terms rest on the other rows."
            )
        aliased = [(column, takers) for column, takers in self.takers.items() if column not in self.infinite]
        for column, takers in aliased[: 7 if len(aliased) > 8 else 8]:
            others = [names[i] for i in takers]
            if column in self.references:
                notes.append(
                    f"{names[column]} has no estimate: it is the reference, which its other levels are set against."
                )
                continue
            cause = "constant" if others == ["Intercept"] else f"a linear combination of {listing(others)}"
            if self.effects:
                cause = f"{cause} and the absorbed effects" if others else "explained by the absorbed effects"
            notes.append(
                f"{names[column]} has no estimate: it is {cause if others or self.effects else '0 in every row'}."
            )
        if len(aliased) > 8:
            notes.append(f"{len(aliased) - 7:,} more terms have no estimate.")
        if self.exact:
            cause = "The response is constant" if self.constant else "The terms fit the response exactly"
            notes.append(f"{cause}, so there is no scatter to measure and no p-value to give.")
        return notes + (self.effects.notes(self.groups) if self.effects else [])
