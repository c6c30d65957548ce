"""The printed fit, for a terminal and for a notebook."""

from collections.abc import Callable

from regband.frozen import frozen
from regband.present.grids import Grid
from regband.present.templates import render
from regband.present.words import wrapped


@frozen
class Summary:
    formula: str
    facts: str
    table: Grid
    sentences: tuple[str, ...]
    notes: tuple[str, ...]
    verdict: str | None

    def text(self, reword: Callable[[str], str] = str, notes: bool = True) -> str:
        ending = [*self.sentences, *(f"Note: {note}" for note in self.notes if notes), *filter(None, [self.verdict])]
        return "\n".join(
            [self.formula, self.facts, "", self.table.text(), "", *(wrapped(reword(line)) for line in ending)]
        )

    def html(self) -> str:
        return render("fit.html", summary=self)
