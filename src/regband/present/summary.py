"""The printed fit, for a terminal and for a notebook."""

from collections.abc import Callable
from dataclasses import dataclass

from regband.checks.base import Setting
from regband.errors import RegbandError, listing
from regband.inference.analysis import Analysis
from regband.inference.intervals import coefficients
from regband.inference.levels import Levels
from regband.present.frames import to_polars
from regband.present.grids import COEFFICIENT, Grid, grid
from regband.present.templates import render
from regband.present.verdicts import Check, wrapped
from regband.present.words import number, plain

_VERSUS_R = (
    "R's lm and statsmodels assume independent errors of equal variance, so their intervals differ; "
    'method="classical" matches them.'
)


@dataclass(frozen=True)
class Summary:
    formula: str
    facts: str
    table: Grid
    sentences: tuple[str, ...]
    notes: tuple[str, ...]
    verdict: str | None

    @classmethod
    def of(cls, analysis: Analysis, levels: Levels, simultaneous: bool = False, check: bool = True) -> "Summary":
        solution, spec = analysis.regression.solution, analysis.regression.design.spec
        table = to_polars(coefficients(analysis, levels, simultaneous))
        weighted = f" weighted by {spec.weights.name}" if spec.weights else ""
        facts = (
            f"{solution.nobs:,} rows{weighted}, R-squared {number(solution.r_squared)}, "
            f"residual standard deviation {number(solution.variance**0.5)}"
        )
        first = table[: len(analysis.regression.design.names)]
        unclear = first.filter((first["conf_low"] <= 0) & (first["conf_high"] >= 0))["term"]
        sentences = [
            f"Intervals that include 0: {listing(unclear, 12)}." if len(unclear) else "No interval includes 0.",
            *["The intervals hold together, by Bonferroni's rule."] * simultaneous,
            f"Method: {analysis.name}, {analysis.covariance.description}. {_VERSUS_R * (analysis.name != 'classical')}",
        ]
        return cls(
            plain(spec.text), plain(facts), grid(table, levels.values[0], COEFFICIENT),
            tuple(plain(sentence.strip()) for sentence in sentences), tuple(map(plain, analysis.notes)),
            _verdict(analysis) if check else None,
        )  # fmt: skip

    def text(self, reword: Callable[[str], str] = str, notes: bool = True) -> str:
        ending = [*self.sentences, *(f"Note: {note}" for note in self.notes if notes), *filter(None, [self.verdict])]
        return "\n".join(
            [self.formula, self.facts, "", self.table.text(), "", *(wrapped(reword(line)) for line in ending)]
        )

    def html(self) -> str:
        return render("fit.html", summary=self)


def _verdict(analysis: Analysis) -> str:
    try:
        return f"Checks: {Check.of(Setting(analysis, analysis.default_errors, brief=True)).summary} See fit.check()."
    except RegbandError as error:  # the coefficients still stand when the file has gone
        return f"Checks: not run. {plain(error)}"
