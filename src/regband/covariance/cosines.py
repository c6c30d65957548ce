"""Serial errors: the equal-weighted cosine estimator of Lazarus, Lewis, Stock and Watson (2018).

With ν cosines C of mean square 1 and a = Qc, the variance is ‖C(a∘e)‖²/ν. The adjustment of its critical value is
this project's own. Under an AR(1) working model Σ, the estimate is a quadratic form with the matrix
K = C·diag(a)·MΣM·diag(a)·C'/ν. Then bias = tr K / a'Σa and df = (tr K)²/‖K‖².
"""

from dataclasses import replace

import numpy as np

from regband.arrays import Array, gram, pair_products, paired, slices, triangle
from regband.covariance import absorbed
from regband.covariance.adjusted import Adjusted
from regband.covariance.base import Along, Pooled, Student
from regband.covariance.large import long_series
from regband.covariance.large.quartic import WIDEST, Bound, Quartic
from regband.covariance.sandwich import SINGULAR
from regband.engine.threads import in_threads
from regband.errors import quote
from regband.fitting.estimate import Estimate
from regband.fitting.series import Series
from regband.frozen import frozen, frozen_by_name

EXACT_ROWS = 1_000
_EXACT_VALUES = 4_000  # cosines times coefficients
MOST_LEVELS = 200  # of absorbed effects that are put back as columns; past it, only their leverage counts


def cosine_count(rows: int) -> int:
    return max(int(0.4 * rows ** (2 / 3) + 1e-9), 1)


@frozen
class Entries:
    """Maps the products c_i·c_j to the entries of K, or to fewer numbers with the same sum of squares."""

    matrix: Array

    def __call__(self, directions: Array, length: Array, rows: int) -> Array:
        squares = np.empty(len(length))
        for some in slices(len(length), 2**18 // self.matrix.shape[1] + 64):
            squares[some] = (np.dot(self.matrix, pair_products(directions[:, some])) ** 2).sum(axis=0)
        return squares

    def summed(self, basis: Array) -> float:
        return float(((self.matrix @ paired(gram(basis)[None])[0]) ** 2).sum())

    def without_rows(self) -> Quartic | Bound:
        size = int(np.sqrt(2 * self.matrix.shape[1]))
        if size <= WIDEST:
            return Quartic.of(gram(self.matrix.T)).without_rows()
        first, second = np.triu_indices(size)
        bound, form = np.zeros((2, size, size))
        for row in self.matrix / np.where(first == second, 1, np.sqrt(2)):  # (c'Fc)² is at most c'c·c'F²c
            form[first, second] = form[second, first] = row
            bound += gram(form)
        return Bound(bound)


@frozen_by_name
class Cosines(Adjusted):
    true_form: Array  # a'Σa = c'Fc
    expected: float  # the expectation of s² under the working model, which stands in at leverage 1

    def student(self, along: Along, length: Array, squares: Array, terms: int = 1) -> Student:
        true, trace = along(self.true_form), along(self.trace_form)
        known = (trace > 1e-10 * true) & (squares > 0)
        df = np.clip(np.divide(trace**2, squares, out=np.full_like(trace, self.df), where=known), 1, self.df)
        bias, pooled = np.divide(trace, true, out=np.ones_like(df), where=known), None
        if self.pooled is not None:
            pooled = self.pooled.affects(along, length)
            with_pooled = trace + along(self.pooled.projection) * self.expected
            bias = np.where(pooled, np.minimum(with_pooled / np.where(pooled, true, 1), 1), bias)
        return Student(np.sqrt(np.maximum(along(self.matrix), 0)), df, bias, pooled)


def equal_weighted(estimate: Estimate, ordered: Series) -> Cosines:
    from scipy.fft import dct

    rank, uncounted = estimate.rank, estimate.effects.rank if estimate.effects else 0
    if estimate.effects and len(estimate.effects.rows) <= MOST_LEVELS:
        rows, uncounted = ordered.rows.recast(absorbed.as_columns(estimate).recast(ordered.rows)), 0
        ordered = replace(ordered, rows=rows)
    q, residuals = ordered.rows.q, ordered.rows.residuals
    width, length = q.shape
    count = cosine_count(length)
    scores = np.array(in_threads(lambda row: dct(row * residuals)[1 : count + 1], list(q[:rank]))) / np.sqrt(2)
    rooted = ordered.rooted(q.copy())
    true_form = gram(rooted)
    exact = length <= EXACT_ROWS and count * width <= _EXACT_VALUES
    trace_form, entries = (_exact if exact else long_series.sampled)(ordered, rooted, count)
    if width > rank:
        entries = entries[:, np.triu_indices(width)[1] < rank]
    if uncounted:
        kept = 1 - ordered.rows.absorbed_leverage @ (q * q).sum(axis=0) / rank
        trace_form, entries = trace_form * kept, entries * kept**0.5
    notes, alone, pooled = ordered.notes, q[:rank, ordered.rows.leverage >= SINGULAR], None
    if (alone**2).sum() > 1e-12:
        pooled = Pooled.of(alone, estimate.variance, count)
        notes += ("Some terms are estimated from a single row. Their intervals use the pooled variance for that part.",)
    return Cosines(
        matrix=gram(scores) / count + (0 if pooled is None else pooled.matrix),
        df=float(count),
        description=f"the equal-weighted cosine estimator along {quote(ordered.name)}, which allows for serial "
        "correlation",
        notes=notes, pooled=pooled, true_form=true_form[:rank, :rank], trace_form=trace_form[:rank, :rank],
        squares=Entries(triangle(entries.T) if len(entries) > 2 * entries.shape[1] else entries),
        expected=(length / (1 - ordered.correlation**2) - np.trace(true_form)) / (length - width),
    )  # fmt: skip


def _exact(ordered: Series, rooted: Array, count: int) -> tuple[Array, Array]:
    """The form of tr K and the entries of K, from K = WW'/ν with W = C·diag(a)·ML and Σ = LL'."""
    q = ordered.rows.q
    rank, length = q.shape
    cosines = np.sqrt(2) * np.cos(np.outer(np.arange(1, count + 1), np.arange(0.5, length)) * (np.pi / length))
    waved = (q[:, None] * cosines).reshape(rank * count, length)
    fitted = np.dot(waved, q.T) @ rooted
    forms = gram(ordered.rooted(waved) - fitted).reshape(rank, count, rank, count).transpose(1, 3, 0, 2) / count
    return np.trace(forms), paired(forms.reshape(-1, rank, rank))
