"""The distribution of standardised errors: their own quantiles, shrunk toward Student's t, with Pareto tails."""

import numpy as np
from scipy.special import ndtr, ndtri

from regband.arrays import Array
from regband.frozen import frozen

_KNOTS = np.linspace(-1, 1, 41)  # as many for any number of rows, so that a saved model holds no residuals
_HALF_TRUSTED = 40  # independent rows at which the empirical quantiles get half the weight


@frozen
class EmpiricalLaw:
    df: float
    student_share: float
    reach: float  # the normal score at which the tails begin
    values: Array  # at even steps of normal score; already times their share, as is the mean excess in each tail
    excess: tuple[float, float]
    tail_count: float

    def quantile(self, probability: Array, student: Array) -> Array:
        tail = np.minimum(probability, 1 - probability)
        # The last few errors are taken as exponential. Allowing for their unknown mean makes that a Pareto tail.
        beyond = self.tail_count * (np.maximum(ndtr(-self.reach) / tail, 1) ** (1 / self.tail_count) - 1)
        empirical = np.interp(ndtri(probability), self.reach * _KNOTS, self.values) + beyond * np.where(
            probability < 0.5, *self.excess
        )
        result: Array = empirical + self.student_share * student
        return result


def learn_law(errors: Array, df: float, independent: float) -> EmpiricalLaw:
    """From errors whose mean square is 1."""
    count, share = len(errors), independent / (independent + _HALF_TRUSTED)
    tail_count = max(independent ** (1 / 3), 2)
    cut = min(round(tail_count * count / max(independent, 1)), (count - 1) // 2)
    values = share * (np.sort(errors) - np.median(errors))
    inner = slice(cut, count - cut)
    low, high = (values[:cut] - values[cut]).sum(), (values[inner.stop :] - values[inner.stop - 1]).sum()
    scores = ndtri((np.arange(count) + 0.5) / count)
    reach = max(-scores[cut], 1e-9)
    knots = np.interp(reach * _KNOTS, scores, values)
    return EmpiricalLaw(df, 1 - share, reach, knots, (low / max(cut, 1), high / max(cut, 1)), tail_count)
