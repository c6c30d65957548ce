"""The cosine estimator's K on a long series, from a few of its rows.

tr K and ‖K‖² are sums over the rows of K, one for each frequency, and what is summed changes smoothly with the
frequency. So they are taken by quadrature, each row being computed in time linear in the length.
"""

import numpy as np

from regband.arrays import Array, cross, gram, paired, slices
from regband.engine.threads import merged_in_threads
from regband.fitting.series import Series

_CROWDED = 0.05  # of a contrast's variance in one stretch
_ENTRIES = 2**25  # the most that are held


def sampled(ordered: Series, rooted: Array, count: int) -> tuple[Array, Array]:
    """The form of tr K, and entries with the sum of squares of K's. `rooted` is Q'L, where Σ = LL'."""
    q, rho = ordered.rows.q, ordered.correlation
    rank, length = q.shape
    times = np.arange(0.5, length) / length
    stretches = _runs(q, -(-length // count))
    narrow = stretches if rank <= stretches.shape[2] else stretches.mT
    crowding = np.linalg.eigvalsh(gram(narrow)).max()  # the most that any contrast has in a stretch
    # With few independent stretches the spectrum is rough, and it slopes where the cosines reach its peak's edge.
    # A short event's rows of K also differ more from one another.
    independent = length * (1 - rho)
    nodes = int(np.clip(max((6_000 + 8 * count) / independent, 150 * crowding), 1, 47)) + 1
    if crowded := crowding > _CROWDED or independent < 400:
        nodes = min(max(nodes, 16), max(_ENTRIES // (count * rank * (rank + 1)), 1))

    def row(frequency: int, turn: int, weight: float) -> tuple[Array, list[Array]]:
        # Two waves a quarter turn apart stand for the frequencies between the nodes, whose phases at any one time
        # vary. Near either end of the series all cosines are in phase, so there the two become one.
        phase = turn * np.pi / 4 * np.minimum(np.minimum(times, 1 - times) * count / max(nodes / 10, 1), 1)
        waved = q * (np.sqrt(2) * np.cos(np.pi * frequency * times + phase))
        fitted = cross(waved, q)
        waved = ordered.rooted(waved)
        for some in slices(length, 2**16):
            waved[:, some] -= fitted @ rooted[:, some]  # now it is a∘wave times ML
        form = weight * gram(waved)
        if not crowded:
            return form, []
        spread = ordered.rooted(waved, forwards=True)
        spread -= cross(spread, q) @ q  # and this is a∘wave times MΣM
        return form, [np.sqrt(weight / count) * _low_cosines(q, spread, count)]

    trace_form, entries = merged_in_threads(lambda job: row(*job), _frequencies(count, nodes))
    if not crowded:  # the df are many, and follow from the variance's shares in ν stretches of time
        to_trace = np.linalg.cholesky(trace_form) @ np.linalg.inv(np.linalg.cholesky(gram(rooted)))
        stretches = _runs(to_trace @ rooted, -(-length // count))  # so that the shares add up to tr K
        entries = [paired(stretches @ stretches.mT)]
    return (trace_form + trace_form.T) / 2, np.concatenate(entries)


def _frequencies(count: int, nodes: int) -> list[tuple[int, int, float]]:
    """Each with its turn of phase and its share of the ν. They crowd toward 0, where trends and persistence lie."""
    if count <= 2 * nodes:
        return [(frequency, 0, 1 / count) for frequency in range(1, count + 1)]
    exact = nodes // 4
    points, weights = np.polynomial.legendre.leggauss(nodes - exact // 2)
    rest = [
        (round(exact + 0.5001 + (count - exact) * u**2), turn, u * weight / 2 * (1 - exact / count))
        for u, weight in zip((points + 1) / 2, weights)
        for turn in (-1, 1)
    ]
    return [*((frequency, 0, 1 / count) for frequency in range(1, exact + 1)), *rest]


def _runs(rows: Array, run: int) -> Array:
    """As [run, row, time], padded with zeros."""
    return np.pad(rows, ((0, 0), (0, -rows.shape[1] % run))).reshape(len(rows), -1, run).transpose(1, 0, 2)


def _low_cosines(left: Array, right: Array, count: int) -> Array:
    """The first cosines' products with left_i∘right_j, as rows of pairs. Over a short run, a cosine is straight."""
    from scipy.fft import dct, dst

    size, length = left.shape
    run = max(length // (12 * count), 1)
    left, right, runs = _runs(left, run), _runs(right, run).mT, -(-length // run)
    offsets = (np.arange(run) - (run - 1) / 2) * (np.pi / (runs * run))
    products = np.empty((count, size, size))
    for some in slices(size, 2**22 // (runs * size)):
        level = dct(left[:, some] @ right, axis=0)[1 : count + 1]
        slope = dst((left[:, some] * offsets) @ right, axis=0)[:count]
        products[:, some] = (level - np.arange(1, count + 1)[:, None, None] * slope) / np.sqrt(2)
    return paired(products)
