"""Is the response 0 or 1, or a small count? A straight line can leave the range of either."""

from collections.abc import Callable

import numpy as np

from regband import verdicts
from regband.arrays import Array
from regband.checks import base
from regband.checks.base import Assumption, Numbers, Setting, Verdict
from regband.fitting.estimate import Estimate
from regband.fitting.working import Working

# Whole numbers with fewer zeros or a higher mean are as likely to be ratings, ages or amounts.
_ZEROS, _MEAN = 0.1, 10
_OTHER = np.full(3, np.nan)


def _counts(block: Working) -> Array:
    """The zeros, the ones and the sum."""
    y = block.response
    if y[0] % 1 or y.min() < 0 or (y != np.rint(y)).any():
        return _OTHER
    return np.array([np.count_nonzero(y == 0), np.count_nonzero(y == 1), y.sum()])


def _kernel(estimate: Estimate) -> Callable[[Working], Array]:
    return _counts


def _judge(setting: Setting, sums: Array) -> tuple[Verdict, list[Numbers]] | None:
    count, name = setting.estimate.nobs, setting.estimate.design.spec.response.name
    zeros, ones, total = sums
    if zeros + ones == count:
        advice = f'{name} is always 0 or 1, and a straight line can leave that range. Try family="binomial".'
    elif zeros >= max(_ZEROS * count, 2) and total < _MEAN * count:
        advice = (
            f"{name} looks like a count, with {zeros / count:.0%} zeros, and a straight line can fall below 0. "
            'If it is one, try family="poisson".'
        )
    else:
        return None
    return Verdict(verdicts.CAUTION, advice, base.LINE), [(zeros / count, np.nan)]


ASSUMPTION = Assumption(
    "kind of response", "a 0/1 or count response", ("share-of-zeros",), _judge, _kernel, families=False
)
