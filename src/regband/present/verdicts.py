"""The outcome of the checks, as a table, as text and in one sentence."""

import textwrap
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from regband import verdicts
from regband.errors import listing
from regband.present.frames import to_frame
from regband.present.templates import render
from regband.present.words import missing, number, p_value, plain
from regband.results import Result
from regband.verdicts import Finding

_INTERVALS = {"coefficients": "the coefficients", "line": "the line", "predictions": "single cases"}


def wrapped(text: str, indent: str = "") -> str:
    return textwrap.fill(
        text, 100, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False, break_long_words=False
    )


@dataclass(frozen=True)
class Check:
    """Whether to trust the intervals. Print it for the verdicts in words.

    Attributes
    ----------
    table
        One row for each test: ``assumption, test, statistic, p_value, verdict, affects, advice``.
    reliable
        False if any verdict is ``"unreliable"``.
    summary
        The verdicts in a sentence or two.
    vif
        Each term's variance inflation factor.
    """

    findings: tuple[Finding, ...] = field(repr=False)
    vif: dict[str, float] = field(repr=False)
    _pandas: bool = field(repr=False)

    @property
    def table(self) -> Any:
        columns: dict[str, Any] = {name: list(values) for name, values in zip(Finding._fields, zip(*self.findings))}
        columns |= {name: np.array(columns[name], float) for name in ("statistic", "p_value")}
        columns["affects"] = [", ".join(affects) or "none" for affects in columns["affects"]]
        order = ("assumption", "test", "statistic", "p_value", "verdict", "affects", "advice")
        return to_frame(Result({name: columns[name] for name in order}), self._pandas)

    @property
    def reliable(self) -> bool:
        return not self._with(verdicts.UNRELIABLE)

    def _with(self, verdict: str) -> list[str]:
        return list({finding.departure: 0 for finding in self.findings if finding.verdict == verdict})

    @property
    def summary(self) -> str:
        if self.findings[0].verdict is None:
            return self.findings[0].advice
        harmed = {
            kind for finding in self.findings if finding.verdict == verdicts.UNRELIABLE for kind in finding.affects
        }
        intervals = listing(words for kind, words in _INTERVALS.items() if kind in harmed)
        sentences = {
            verdicts.UNRELIABLE: f"The intervals for {intervals} are unreliable because of {{}}.",
            verdicts.CAUTION: "Worth a look: {}.",
            verdicts.HANDLED: "The intervals allow for the {} found.",
        }
        said = [text.format(listing(names)) for verdict, text in sentences.items() if (names := self._with(verdict))]
        if self._with(verdicts.TOO_FEW):
            return " ".join([*said, "There are too few rows to tell whether the assumptions hold."])
        return " ".join(["No interval was found unreliable."] * self.reliable + said)

    def sections(self) -> list[tuple[str, str, str, str]]:
        """For each assumption: its name, the verdict, the advice, and the tests."""
        sections = []
        for name, first in {finding.assumption: finding for finding in self.findings}.items():
            tests = [
                f"{each.test} {number(each.statistic, 3)}"
                + ("" if missing(each.p_value) else f" (p {p_value(each.p_value)})")
                for each in self.findings
                if each.assumption == name and not missing(each.statistic)
            ]
            verb = "affects" if first.verdict == verdicts.UNRELIABLE else "may affect"
            affects = f" This {verb} the intervals for {listing(map(_INTERVALS.get, first.affects))}." * bool(
                first.affects
            )
            sections.append((name, first.verdict or "-", plain(first.advice) + affects, "; ".join(tests)))
        return sections

    def text(self, reword: Callable[[str], str] = str) -> str:
        lines = [wrapped(self.summary), ""]
        for name, verdict, advice, tests in self.sections():
            lines += [f"{name}: {verdict}", *(wrapped(reword(text), "    ") for text in (advice, tests) if text)]
        return "\n".join([*lines, "", verdicts.UNSEEN])

    __str__ = text

    def __repr__(self) -> str:
        return f"<Check: {self.summary}>"

    def _repr_html_(self) -> str:
        return render("check.html", check=self, unseen=verdicts.UNSEEN)
