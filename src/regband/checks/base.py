"""What a check is made of, and the words that verdicts use."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from regband.dependence import Dependence
from regband.fitting.estimate import Estimate
from regband.fitting.passes import Passes
from regband.fitting.working import Working
from regband.formula.variables import Variable
from regband.frozen import frozen
from regband.inference.regression import Fitted
from regband.methods import Method
from regband.predictive import ErrorKind
from regband.verdicts import OK, TOO_FEW

COEFFICIENTS, LINE, PREDICTIONS = ("coefficients",), ("line",), ("predictions",)
MEANS = COEFFICIENTS + LINE
ALARM = 0.01  # several checks run at once, so each must be strict
DOUBT = 0.05  # enough for a caution
FEW_ROWS = 20

Numbers = tuple[float, float]  # a statistic and its p-value
NO_NUMBERS: Numbers = (np.nan, np.nan)


class Verdict(NamedTuple):
    word: str
    advice: str
    affects: tuple[str, ...] = ()


@frozen
class Setting:
    """The choices in use, which decide whether a departure does any harm."""

    regression: Fitted
    errors: ErrorKind
    inflation: Mapping[str, float]  # each term's VIF
    brief: bool = False  # leave out statistics that no verdict rests on

    @property
    def dependence(self) -> Dependence:
        return self.regression.dependence

    @property
    def passes(self) -> Passes:
        return self.dependence.passes

    @property
    def estimate(self) -> Estimate:
        return self.regression.estimate

    @property
    def method(self) -> Method:
        return self.regression.method

    def quiet(self, what: str, slight: bool = False) -> Verdict:
        """Where no departure matters. On a small sample that is no evidence of its absence."""
        estimate = self.estimate
        if estimate.nobs < FEW_ROWS or estimate.df_resid < FEW_ROWS / 2:
            return Verdict(TOO_FEW, f"{estimate.nobs} rows are too few to rule out {what}.")
        return Verdict(
            OK, f"There are signs of {what}, but too slight to matter." if slight else f"No clear sign of {what}."
        )


class Assumption(NamedTuple):
    name: str
    departure: str  # what its failure is called
    tests: tuple[str, ...]
    # One verdict and numbers for each test, or nothing where the check is for another kind of data.
    judge: Callable[[Setting, Any], tuple[Verdict, Sequence[Numbers]] | None]
    kernel: Callable[[Estimate], Callable[[Working], Any]] | None = None  # its part of the shared pass
    least_squares: bool = True  # whether it is a check for least squares
    families: bool = True


def numeric_columns(estimate: Estimate) -> dict[int, Variable]:
    """The design's column for each number that is a term by itself; of a basis, the first."""
    return {
        term.columns.start: term.factors[0].variable
        for term in estimate.design.terms
        if len(term.factors) == 1 and term.factors[0].levels is None and term.columns.start not in estimate.aliases
    }


def in_formula(name: str) -> str:
    """A column's name as advice should spell it."""
    return name if name.isidentifier() else f"`{name}`"
