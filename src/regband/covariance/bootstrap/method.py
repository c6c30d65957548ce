"""The bootstrap: choose the scheme, then draw in batches."""

from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from regband import limits
from regband.arrays import slices
from regband.covariance.base import Covariance
from regband.covariance.bootstrap.intervals import Resampled
from regband.covariance.bootstrap.schemes import Draws, Pairs, Residual, Wild
from regband.covariance.bootstrap.units import GroupUnits, RowUnits
from regband.errors import RegbandError, choose, whole_number
from regband.fitting.passes import Passes

BATCH_VALUES = 2**17
ADVICE = "The default method needs no resampling, and with this much data it gives nearly the same intervals."


class Plan(NamedTuple):
    """What may be resampled, given how the rows are related."""

    units: RowUnits | GroupUnits
    words: str
    residuals: Residual | None  # None where they cannot be drawn apart from their units


@dataclass(frozen=True)
class Bootstrap:
    """Bootstrap intervals. Whole clusters are resampled under ``cluster=``, and blocks under ``time=``.

    Parameters
    ----------
    scheme
        ``"wild"``, ``"pairs"`` or ``"residual"``.
    interval
        ``"studentized"``, ``"percentile"`` or ``"bca"``.
    resamples
        How many to draw.
    seed
        The same seed gives the same draws, on any number of threads or workers.

    Examples
    --------
    >>> import regband as rb
    >>> fit = rb.fit("cost ~ area", rb.example(), method=rb.Bootstrap("pairs", interval="bca", resamples=999))
    >>> fit.draws().shape
    (999, 2)
    """

    scheme: str = "wild"
    _: KW_ONLY
    interval: str = "studentized"
    resamples: int = 1999
    seed: int = 0

    def __post_init__(self) -> None:
        choose("scheme", self.scheme, ("wild", "pairs", "residual"))
        choose("interval", self.interval, ("studentized", "percentile", "bca"))
        whole_number("seed", self.seed, 0)
        if whole_number("resamples", self.resamples, 2) > limits.RESAMPLES:
            raise RegbandError(f"{self.resamples:,} resamples are past the limit of {limits.RESAMPLES:,}.")

    @property
    def assumes_equal_variance(self) -> bool:
        return self.scheme == "residual"

    def covariance(self, passes: Passes, plan: Plan, default: Covariance) -> Resampled:
        rank, studentize, units = passes.estimate.rank, self.interval == "studentized", plan.units
        held = 2 * self.resamples * rank * (rank if studentize else 1)
        limits.require_memory(held, "This bootstrap", "Use fewer resamples, or interval='percentile'.")
        scheme = Wild(units) if self.scheme == "wild" else Pairs(units) if self.scheme == "pairs" else plan.residuals
        if scheme is None:
            raise RegbandError("The residual scheme would ignore cluster=. Use the scheme 'wild' or 'pairs'.")
        draws, lost = self._draw(passes, scheme, units)
        notes = list(default.notes)
        if lost:
            notes.append(
                f"{lost:,} resamples lost a category or could not estimate some term, and were replaced by new ones."
            )
        pooled = 0 if default.pooled is None else default.pooled.matrix
        return Resampled(
            matrix=np.atleast_2d(np.cov(draws.moves.T)) + pooled,
            df=default.df,
            description=f"{self.interval.replace('bca', 'BCa')} intervals from {self.resamples:,} {self.scheme} "
            f"resamples of {plan.words} (seed {self.seed})",
            notes=tuple(notes),
            default=default, draws=draws, studentizer=scheme.covariance,
            influence=units.shifts - units.shifts.mean(axis=0) if self.interval == "bca" else None,
        )  # fmt: skip

    def _draw(self, passes: Passes, scheme: Wild | Pairs | Residual, units: RowUnits | GroupUnits) -> tuple[Draws, int]:
        """The first resamples of the seed's stream that can estimate every term, and how many could not."""
        rank = passes.estimate.rank
        size = len(scheme.rows) if isinstance(scheme, Residual) else len(units)
        values = max(size * (rank if isinstance(units, GroupUnits) else 1), rank**2)
        tiled = isinstance(units, RowUnits) and not isinstance(scheme, Residual) and size > rank**2
        together = min(64, 2**25 // values) if tiled else min(16, 2**22 // values)  # they share each read of the data
        batch = max(BATCH_VALUES // values, together, 1)
        job = partial(_batch, scheme, self.seed, self.interval == "studentized")
        pieces: list[Draws] = []
        tried = found = 0
        while found < self.resamples:
            if tried > 100 and found < tried / 4:
                raise RegbandError(
                    f"Only {found:,} of {tried:,} pairs resamples can estimate every term: a category or cluster is "
                    "too rare. Use the wild scheme, which keeps every row, or merge rare levels."
                )
            wanted = self.resamples - found
            ranges = [range(tried + some.start, tried + some.stop) for some in slices(wanted, batch)]
            pieces += passes.engine.map(job, ranges, "Resampling")
            tried, found = tried + wanted, sum(len(piece.moves) for piece in pieces)
        moves, covariances = zip(*pieces)
        return Draws(
            np.concatenate(moves), None if covariances[0] is None else np.concatenate(covariances)
        ), tried - found


def _batch(scheme: Wild | Pairs | Residual, seed: int, studentize: bool, resamples: range) -> Draws:
    """Each resample owns a fixed stretch of one random stream, so batches and threads cannot change it."""
    stream = np.random.PCG64(seed)
    stream.advance(resamples.start * scheme.width)
    random, parts = np.random.Generator(stream), slices(len(resamples), BATCH_VALUES // scheme.width)
    chosen = [scheme.choose(random.random((some.stop - some.start, scheme.width))) for some in parts]
    return scheme.draw(np.concatenate(chosen), studentize)
