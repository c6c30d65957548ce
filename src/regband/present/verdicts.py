"""The outcome of the checks, as a table, as text and in one sentence."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from regband import verdicts
from regband.errors import choose, listing
from regband.present.frames import to_frame
from regband.present.templates import render
from regband.present.words import missing, number, p_value, plain, wrapped
from regband.results import Result
from regband.verdicts import Finding

_INTERVALS = {"coefficients": "the coefficients", "line": "the average", "predictions": "single cases"}
_SENTENCES = {
    verdicts.UNRELIABLE: "The intervals for {} are unreliable because of {}.",
    verdicts.CAUTION: "The intervals for {} call for caution because of {}.",
    verdicts.TOO_FEW: "There are too few rows to tell whether the intervals for {} hold.",
    verdicts.OK: "Nothing was found against the intervals for {}.",
}


@dataclass(frozen=True)
class Check:
    """Whether to trust the intervals. Print it for the verdicts in words.

    Attributes
    ----------
    table
        One row for each test: ``assumption, test, statistic, p_value, verdict, affects, advice``.
    intervals
        The verdict for each kind of interval: ``"coefficients"``, ``"line"`` (the average) and ``"predictions"``
        (single cases). It is ``"ok"``, ``"caution"``, ``"unreliable"`` or ``"too few to tell"``; None for an exact fit.
    reliable
        False if any verdict is ``"unreliable"``.
    summary
        The verdicts in a few sentences.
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
        return all(finding.verdict != verdicts.UNRELIABLE for finding in self.findings)

    @property
    def intervals(self) -> dict[str, str | None]:
        return {kind: None if self._exact else self._judged(kind)[0] for kind in _INTERVALS}

    @property
    def _exact(self) -> bool:
        return self.findings[0].verdict is None

    def _departures(self, verdict: str, kind: str | None) -> tuple[str, ...]:
        """Those with this verdict that affect this kind of interval, or that affect none."""
        found = (each for each in self.findings if each.verdict == verdict)
        bearing = (each for each in found if (kind in each.affects if kind else not each.affects))
        return tuple(dict.fromkeys(each.departure for each in bearing))

    def _judged(self, kind: str) -> tuple[str, tuple[str, ...]]:
        """The worst verdict that bears on it, and why."""
        for verdict in (verdicts.UNRELIABLE, verdicts.CAUTION):
            if causes := self._departures(verdict, kind):
                return verdict, causes
        return verdicts.TOO_FEW if self._departures(verdicts.TOO_FEW, None) else verdicts.OK, ()

    def about(self, *kinds: str) -> str:
        """The verdict in words for some of the keys of `intervals`, or for all."""
        kinds = tuple(choose("kind", kind, _INTERVALS) for kind in kinds or _INTERVALS)
        if self._exact:
            return self.findings[0].advice
        judged, alike = {kind: self._judged(kind) for kind in kinds}, defaultdict(list)
        for kind, outcome in judged.items():
            alike[outcome].append(_INTERVALS[kind])
        said = [
            sentence.format(listing(names), listing(causes))
            for worst, sentence in _SENTENCES.items()
            for (verdict, causes), names in alike.items()
            if verdict == worst
        ]
        if "line" in judged and judged["line"][0] != verdicts.UNRELIABLE:
            said.append(verdicts.SHAPE)
        return " ".join(said)

    @property
    def summary(self) -> str:
        others = {verdicts.HANDLED: "The intervals allow for the {} found.", verdicts.CAUTION: "Worth a look: {}."}
        said = [text.format(listing(names)) for word, text in others.items() if (names := self._departures(word, None))]
        return " ".join([self.about(), *said])

    def sections(self) -> list[tuple[str, str, str, str]]:
        """For each assumption: its name, the verdict, the advice, and the tests."""
        sections = []
        for name, finding in {each.assumption: each for each in self.findings}.items():
            tests = [
                f"{each.test} {number(each.statistic, 3)}"
                + ("" if missing(each.p_value) else f" (p {p_value(each.p_value)})")
                for each in self.findings
                if each.assumption == name and not missing(each.statistic)
            ]
            advice = plain(finding.advice)
            if finding.affects:
                verb = "affects" if finding.verdict == verdicts.UNRELIABLE else "may affect"
                advice += f" This {verb} the intervals for {listing(map(_INTERVALS.get, finding.affects))}."
            sections.append((name, finding.verdict or "-", advice, "; ".join(tests)))
        return sections

    def text(self, reword: Callable[[str], str] = str) -> str:
        """What printing shows."""
        lines = [wrapped(self.summary), ""]
        for name, verdict, advice, tests in self.sections():
            lines += [f"{name}: {verdict}", *(wrapped(reword(text), "    ") for text in (advice, tests) if text)]
        return "\n".join([*lines, "", verdicts.UNSEEN])

    __str__ = text

    def __repr__(self) -> str:
        return f"<Check: {self.summary}>"

    def _repr_html_(self) -> str:
        return render("check.html", check=self, unseen=verdicts.UNSEEN)
