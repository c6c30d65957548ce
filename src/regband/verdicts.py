"""The checks' verdicts as plain data."""

from collections.abc import Mapping
from typing import NamedTuple

OK, HANDLED, CAUTION, UNRELIABLE = "ok", "handled", "caution", "unreliable"
TOO_FEW, NOT_APPLICABLE = "too few to tell", "not applicable"
SHAPE = "The interval for the average assumes that the line's shape is right."
UNSEEN = "No check can see an omitted cause, or a predictor that itself depends on the response (endogeneity)."


class Finding(NamedTuple):
    assumption: str
    departure: str  # what its failure is called
    test: str
    verdict: str | None
    advice: str
    affects: tuple[str, ...] = ()
    statistic: float = float("nan")
    p_value: float = float("nan")


class Verdicts(NamedTuple):
    findings: tuple[Finding, ...]
    vif: Mapping[str, float]
