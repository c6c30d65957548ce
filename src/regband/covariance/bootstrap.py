"""The bootstrap: choose the units and the scheme, then draw in batches."""

from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from regband import limits
from regband.arrays import Array, slices
from regband.covariance import clusters, cosines, rows
from regband.covariance.base import Covariance
from regband.covariance.blocks import cluster_blocks, cross_products, stack
from regband.covariance.jackknife import Jackknife
from regband.covariance.resampled import Resampled
from regband.covariance.schemes import Draws, Pairs, Residual, Wild
from regband.covariance.units import Groups, Rows
from regband.errors import RegbandError, choose, quote, whole_number
from regband.leastsq.regression import Regression
from regband.leastsq.sample import all_rows
from regband.leastsq.series import series

BATCH_VALUES = 2**17
_ADVICE = "The default method needs no resampling, and with this much data it gives nearly the same intervals."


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
    name: ClassVar[str] = "bootstrap"

    def __post_init__(self) -> None:
        choose("scheme", self.scheme, ("wild", "pairs", "residual"))
        choose("interval", self.interval, ("studentized", "percentile", "bca"))
        whole_number("seed", self.seed, 0)
        if whole_number("resamples", self.resamples, 2) > limits.RESAMPLES:
            raise RegbandError(f"{self.resamples:,} resamples are past the limit of {limits.RESAMPLES:,}.")

    def estimate(self, regression: Regression) -> Resampled:
        rank, studentize = regression.solution.rank, self.interval == "studentized"
        held = 2 * self.resamples * rank * (rank if studentize else 1)
        limits.require_memory(held, "This bootstrap", "Use fewer resamples, or interval='percentile'.")
        default, scheme, units, unit = self._plan(regression)
        draws, lost = self._draw(regression, scheme, units)
        notes = list(default.notes)
        if lost:
            notes.append(
                f"{lost:,} resamples lost a category or could not estimate some term, and were replaced by new ones."
            )
        pooled = default.pooled.matrix if isinstance(default, Jackknife) and default.pooled is not None else 0
        return Resampled(
            matrix=np.atleast_2d(np.cov(draws.moves.T)) + pooled,
            df=default.df,
            description=f"{self.interval.replace('bca', 'BCa')} intervals from {self.resamples:,} {self.scheme} "
            f"resamples of {unit} (seed {self.seed})",
            notes=tuple(notes),
            block_rows=max(2**19 // self.resamples, 8),
            default=default, draws=draws, studentizer=scheme.covariance,
            influence=units.shifts - units.shifts.mean(axis=0) if self.interval == "bca" else None,
        )  # fmt: skip

    def _plan(self, regression: Regression) -> tuple[Covariance, Wild | Pairs | Residual, Rows | Groups, str]:
        spec = regression.design.spec
        default: Covariance
        units: Rows | Groups
        if spec.cluster:
            if self.scheme == "residual":
                raise RegbandError("The residual scheme would ignore cluster=. Use the scheme 'wild' or 'pairs'.")
            default, units = regression.once(clusters.jackknife), _clusters(regression)
            unit = f"{len(units):,} clusters of {quote(spec.cluster.name)}"
        elif spec.time:
            ordered = regression.once(series).rows
            count = min(max(cosines.cosine_count(len(ordered)) + 1, 6), len(ordered) // 2)
            stretch = np.arange(len(ordered)) * count // len(ordered)
            products = cross_products(stack(ordered), stretch, count)
            default, units = (
                regression.once(cosines.equal_weighted),
                Groups.of(products[:, :-2, :-2], products[:, -2, :-2]),
            )
            unit = f"{count:,} blocks along {quote(spec.time.name)}"
            residual = Residual(Rows(ordered.q, ordered.residuals), (units, np.searchsorted(stretch, np.arange(count))))
        else:
            fitted = regression.fitted(all_rows(regression, "The bootstrap of rows", _ADVICE))
            order = np.lexsort(
                (fitted.leverage.round(10), fitted.matrix[-1])
            )  # so that the rows' order does not matter
            default, units, unit = (
                regression.once(rows.jackknife),
                Rows(fitted.q[:, order], fitted.residuals[order]),
                "rows",
            )
            residual = Residual(units)
        return (
            default,
            residual if self.scheme == "residual" else (Wild if self.scheme == "wild" else Pairs)(units),
            units,
            unit,
        )

    def _draw(self, regression: Regression, scheme: Wild | Pairs | Residual, units: Rows | Groups) -> tuple[Draws, int]:
        """The first resamples of the seed's stream that can estimate every term, and how many could not."""
        rank = regression.solution.rank
        size = len(scheme.rows) if isinstance(scheme, Residual) else len(units)
        values = max(size * (rank if isinstance(units, Groups) else 1), rank**2)
        batch = max(BATCH_VALUES // values, min(16, 2**22 // values), 1)  # a few at once share each read of the data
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
            pieces += regression.engine.map(job, ranges, "Resampling")
            tried, found = tried + wanted, sum(len(piece.moves) for piece in pieces)
        moves, covariances = zip(*pieces)
        return Draws(
            np.concatenate(moves), None if covariances[0] is None else np.concatenate(covariances)
        ), tried - found


def _batch(scheme: Wild | Pairs | Residual, seed: int, studentize: bool, resamples: range) -> Draws:
    """Each resample owns a fixed stretch of one random stream, so batches and threads cannot change it."""
    stream = np.random.PCG64(seed)
    stream.advance(resamples.start * scheme.width)
    uniform: Array = np.random.Generator(stream).random((len(resamples), scheme.width))
    return scheme.draw(uniform, studentize)


def _clusters(regression: Regression) -> Groups:
    limits.require_memory(
        4 * clusters.cluster_count(regression) * regression.solution.rank**2, "This bootstrap", _ADVICE
    )
    parts = [(blocks.members, blocks.products, blocks.scores) for blocks in cluster_blocks(regression)]
    members, products, scores = map(np.concatenate, zip(*parts))
    order = np.argsort(members)
    return Groups.of(products[order], scores[order])
