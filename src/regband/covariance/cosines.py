"""Serial errors: the equal-weighted cosine estimator of Lazarus, Lewis, Stock and Watson (2018).

With ν cosines C of mean square 1 and a = Qc, the variance is ‖C(a∘e)‖²/ν. The adjustment of its critical value is
this project's own. Under an AR(1) working model Σ = LL', the estimate is a quadratic form with the matrix
K = WW'/ν, where W = C·diag(a)·M·L. Then bias = tr K / a'Σa and df = (tr K)²/‖K‖².
"""

from dataclasses import dataclass

import numpy as np

from regband.arrays import Array, column_dots, gram, pair_products, paired, quadratic, slices, triangle
from regband.covariance.base import Adjusted, Student
from regband.covariance.jackknife import SINGULAR
from regband.engine.threads import in_threads, merged_in_threads
from regband.errors import quote
from regband.leastsq.regression import Regression
from regband.leastsq.series import series

EXACT_ROWS = 1_000
_EXACT_VALUES = 3_000  # cosines times coefficients


def cosine_count(rows: int) -> int:
    return max(int(0.4 * rows ** (2 / 3) + 1e-9), 1)


@dataclass(frozen=True, kw_only=True)
class Cosines(Adjusted):
    true_form: Array  # a'Σa = c'Fc
    trace_form: Array  # tr K = c'Fc
    entries: Array  # maps the products c_i·c_j to the entries of K, or of a stand-in with the same df
    diagonal: Array  # maps them to the trace of the same
    spent: int  # the df that the stand-in counts and K does not, since the residuals are orthogonal to a
    alone: Array  # the rows of Q with leverage 1, whose lost residuals s² stands in for
    expected: float  # the expectation of s² under the working model

    def sampling(self, directions: Array, rows: int = 0) -> Student:
        true, trace = (quadratic(form, directions) for form in (self.true_form, self.trace_form))
        df = np.full(len(true), self.df)
        for some in slices(len(true), 2**18 // len(self.diagonal) + 64):
            products = pair_products(directions[:, some])
            squares = (np.dot(self.entries, products) ** 2).sum(axis=0)
            np.divide((self.diagonal @ products) ** 2, squares, out=df[some], where=squares > 0)
        known = trace > 1e-10 * true
        df, bias = (
            np.where(known, np.clip(df - self.spent, 1, self.df), self.df),
            np.where(known, trace / np.where(known, true, 1), 1),
        )
        affected = None
        if self.alone.size:
            part = (np.dot(self.alone.T, directions) ** 2).sum(axis=0)
            affected = part > 1e-12 * column_dots(directions, directions)
            bias = np.where(affected, np.minimum((trace + part * self.expected) / np.where(affected, true, 1), 1), bias)
        return Student(self.std_error(directions), df, bias, affected)


def equal_weighted(regression: Regression) -> Cosines:
    from scipy.fft import dct

    ordered = regression.once(series)
    q, residuals, rho = ordered.rows.q, ordered.rows.residuals, ordered.correlation
    rank, length = q.shape
    count = cosine_count(length)
    scores = np.array(in_threads(lambda row: dct(row * residuals)[1 : count + 1], list(q))) / np.sqrt(2)
    rooted = _root(q.copy(), rho)
    true_form = gram(rooted)
    if exact := length <= EXACT_ROWS and count * rank <= _EXACT_VALUES:
        waves = (_waved(q, rho, frequency) for frequency in range(1, count + 1))
        terms = np.stack([filtered - fitted @ rooted for filtered, fitted in waves], axis=1)
        forms = gram(terms.reshape(rank * count, -1)).reshape(rank, count, rank, count).transpose(1, 3, 0, 2) / count
        trace_form = np.trace(forms)
        entries, diagonal = paired(forms.reshape(-1, rank, rank)), paired(trace_form[None])[0]
    else:
        trace_form, entries = _long_series(q, rooted, true_form, rho, count)
        diagonal = entries.sum(axis=0)
    notes, alone = ordered.notes, q[:, ordered.rows.leverage >= SINGULAR]
    if alone.size:
        notes += ("Some terms are estimated from a single row. Their intervals use the pooled variance for that part.",)
    name = quote(regression.design.spec.time.name)  # type: ignore[union-attr]
    return Cosines(
        matrix=gram(scores) / count + regression.solution.variance * gram(alone),
        df=float(count),
        description=f"the equal-weighted cosine estimator along {name}, which allows for serial correlation",
        notes=notes,
        true_form=true_form, trace_form=trace_form, diagonal=diagonal, alone=alone, spent=int(not exact),
        expected=(length / (1 - rho**2) - np.trace(true_form)) / (length - rank),
        entries=triangle(entries.T) if len(entries) > 2 * entries.shape[1] else entries,
    )  # fmt: skip


def _root(rows: Array, rho: float) -> Array:
    """Each row times L, in place: the AR(1) filter run backwards, with a stationary first value."""
    from scipy.linalg.lapack import dtbtrs

    band = np.ones((2, rows.shape[1]), order="F")
    band[0] = -rho
    result: Array = dtbtrs(band, rows.T, diag="U", overwrite_b=True)[0].T
    result[:, 0] /= np.sqrt(1 - rho**2)
    return result


def _waved(q: Array, rho: float, frequency: float, phase: float = 0) -> tuple[Array, Array]:
    """For one cosine and each column of Q in place of a, the row of W is `filtered − fitted @ Q'L`."""
    angles = np.arange(0.5, q.shape[1]) * (np.pi * frequency / q.shape[1]) + phase
    waved = q * (np.sqrt(2) * np.cos(angles))
    fitted = np.dot(waved, q.T)
    return _root(waved, rho), fitted


def _long_series(q: Array, rooted: Array, true_form: Array, rho: float, count: int) -> tuple[Array, Array]:
    """tr K by quadrature over the frequencies, and the df from the variance's shares in ν + 1 stretches of time.

    The nodes crowd toward frequency 0, where a persistent series has its peak. ν cosines resolve time about as
    finely as those stretches do.
    """
    length = q.shape[1]
    # With few independent stretches the spectrum is rough, and it slopes where the cosines reach its peak's edge.
    wanted = int(np.clip(20_000 / (length * (1 - rho)) + 8 * count / (length * (1 - rho)), 1, 30)) + 1
    nodes, weights = np.polynomial.legendre.leggauss(wanted)
    # A sine beside each cosine stands for the frequencies between the nodes, whose phases at any one time vary.
    jobs = [
        (0.5 + count * u**2, phase, u * weight / 2)
        for u, weight in zip((nodes + 1) / 2, weights)
        for phase in (0, np.pi / 2)
    ]
    if count <= 2 * wanted:
        jobs = [(frequency, 0, 1 / count) for frequency in range(1, count + 1)]

    def squares(job: tuple[float, float, float]) -> Array:
        filtered, fitted = _waved(q, rho, *job[:2])
        crossed = np.dot(filtered, rooted.T) @ fitted.T
        result: Array = job[2] * (gram(filtered) - crossed - crossed.T + fitted @ true_form @ fitted.T)
        return result

    trace_form = merged_in_threads(squares, jobs)
    size = -(-length // (count + 1))
    stretches = np.pad(rooted, ((0, 0), (0, -length % size))).reshape(len(q), -1, size).transpose(1, 0, 2)
    return trace_form, paired(stretches @ stretches.mT)
