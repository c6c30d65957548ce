"""What a check is made of, and the words that verdicts use."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from regband.covariance.bootstrap import Bootstrap
from regband.inference.analysis import Analysis
from regband.leastsq.regression import Fitted, Regression

OK, HANDLED, CAUTION, UNRELIABLE = "ok", "handled", "caution", "unreliable"
TOO_FEW, NOT_APPLICABLE = "too few to tell", "not applicable"
MEANS, PREDICTIONS = ("coefficients", "line"), ("predictions",)
ALARM = 0.01  # several checks run at once, so each must be strict
FEW_ROWS = 20
UNSEEN = "No check can see an omitted cause, or a predictor that itself depends on the response (endogeneity)."

Numbers = tuple[float, float]  # a statistic and its p-value
NO_NUMBERS: Numbers = (np.nan, np.nan)


class Verdict(NamedTuple):
    word: str
    advice: str
    affects: tuple[str, ...] = ()


class Finding(NamedTuple):
    assumption: str
    test: str
    verdict: str | None
    advice: str
    affects: tuple[str, ...] = ()
    statistic: float = np.nan
    p_value: float = np.nan


@dataclass(frozen=True)
class Setting:
    """The choices in use, which decide whether a departure does any harm."""

    analysis: Analysis
    errors: str
    brief: bool = False  # leave out statistics that no verdict rests on

    @property
    def regression(self) -> Regression:
        return self.analysis.regression

    @property
    def assumes_equal_variance(self) -> bool:
        method = self.analysis.method
        return method == "classical" or (isinstance(method, Bootstrap) and method.scheme == "residual")

    def quiet(self, what: str, slight: bool = False) -> Verdict:
        """Where no departure matters. On a small sample that is no evidence of its absence."""
        solution = self.regression.solution
        if solution.nobs < FEW_ROWS or solution.df_resid < FEW_ROWS / 2:
            return Verdict(TOO_FEW, f"{solution.nobs} rows are too few to rule out {what}.")
        return Verdict(
            OK, f"There are signs of {what}, but too slight to matter." if slight else f"No clear sign of {what}."
        )


class Assumption(NamedTuple):
    name: str
    departure: str  # what its failure is called
    tests: tuple[str, ...]
    judge: Callable[[Setting, Any], tuple[Verdict, Sequence[Numbers]]]  # one verdict, and numbers for each test
    kernel: Callable[[Regression], Callable[[Fitted], Any]] | None = None  # its part of the shared pass
