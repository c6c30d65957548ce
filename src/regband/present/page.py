"""One self-contained HTML page, laid out from sections. It needs no script, and all text stays text."""

import base64
from collections.abc import Sequence
from importlib.metadata import version
from typing import NamedTuple

from matplotlib.figure import Figure

from regband.present.grids import Grid
from regband.present.plots.canvas import image
from regband.present.templates import render
from regband.present.verdicts import Check
from regband.present.words import plain
from regband.verdicts import UNSEEN


class Point(NamedTuple):
    """An item of a list, which may go on in a table."""

    text: str
    table: Grid | None = None


class Section(NamedTuple):
    """Its parts are shown in this order, and any can be left out."""

    heading: str
    sentences: Sequence[str] = ()
    trust: str = ""
    warning: bool = False  # the trust is misplaced
    points: Sequence[Point] = ()
    table: Grid | None = None
    check: Check | None = None
    notes: Sequence[str] = ()
    figures: Sequence[tuple[str, Figure]] = ()  # each with its caption
    code: str = ""


def page(title: str, sections: Sequence[Section], about: str = "", appendix: Sequence[Section] = ()) -> str:
    """The first section is the lead. The appendix is folded on a screen, and open in print."""
    return render(
        "report.html",
        title=title,
        about=about,
        sections=sections,
        appendix=appendix,
        unseen=UNSEEN,
        version=version("regband"),
        plain=plain,
        encoded=lambda figure: base64.b64encode(image(figure, "png")).decode(),
    )
