"""The commands that write a picture or a page."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from regband.cli.app import DATA, SERIES, command, start
from regband.cli.options import BackTransform, Errors, Level, Model, New, Output, Simultaneous, levels, text
from regband.errors import RegbandError, choose

_Keep = Annotated[list[str] | None, text("A column that names the new rows.", "COLUMN")]
_Steps = Annotated[int | None, text("How many steps to forecast.", "N")]
_To = Annotated[str | None, text("The level to compare the others with.", "LEVEL")]
_By = Annotated[
    list[str] | None, text("Fit each group alone. In means, comparisons and effects: answer for each level.", "COLUMN")
]


@command(
    f"{DATA} -o coefficients.png",
    f"{DATA} --kind line --x area --at type=school --interval confidence -o line.svg",
    f"{SERIES} --kind forecast --steps 12 -o forecast.png",
)
def plot(
    model: Model,
    rows: New,
    output: Annotated[str, text("A .png, .svg or .pdf file.", "FILE", "--output", "-o")],
    kind: Annotated[
        str,
        text(
            "coefficients, line, observations, actual, predictions, forecast, means, compare, effects, event, "
            "bootstrap or diagnostics [default: coefficients].",
            "NAME",
        ),
    ] = "coefficients",
    x: Annotated[list[str] | None, text("For line, means, compare and effects: the predictor.", "COLUMN")] = None,
    by: _By = None,
    to: _To = None,
    terms: Annotated[list[str] | None, text("For event: a term. Or repeat it for each coefficient.", "TERM")] = None,
    keep: _Keep = None,
    steps: _Steps = None,
    order: Annotated[str | None, text("For observations: estimate, rows or time.", "NAME")] = None,
    interval: Annotated[str | None, text("both, confidence, prediction or none.", "NAME")] = None,
    level: Level = None,
    errors: Errors = None,
    back_transform: BackTransform = False,
    simultaneous: Simultaneous = False,
) -> None:
    """Draw the coefficients, the bands, a forecast, comparisons or the residuals."""
    from regband.reporting.figures import KINDS

    ending = choose("the output's ending", output.rpartition(".")[2].lower(), ("png", "svg", "pdf"))
    choose("--kind", kind, KINDS)
    if by and kind == "coefficients":
        from regband.cli.groups import GroupSession

        _refuse(
            x=x,
            to=to,
            keep=keep,
            steps=steps,
            order=order,
            interval=interval,
            errors=errors,
            new=rows.new,
            at=rows.at,
            simultaneous=simultaneous,
        )
        groups = GroupSession(model, Output(output=output), by, rows)
        figure = groups.fits.plot(terms, level=levels(level), back_transform=back_transform)
        groups.draw(figure, ending)
        return
    with start(model, Output(output=output), rows) as session:
        given = {"at" if rows.at and "new" not in KINDS[kind] else "new": session.new}
        figure = session.fit.plot(
            kind, x=x[0] if x and len(x) == 1 else x, by=by, to=to, terms=terms, keep=keep, steps=steps, order=order,
            interval=interval, level=level, errors=errors, back_transform=back_transform, simultaneous=simultaneous,
            **given,
        )  # fmt: skip
        session.draw(figure, ending)


@command(
    f"{DATA} --new planned.csv --keep name --total -o budget.html",
    f"{DATA} --compare type -o types.html",
    "projects.csv 'cost ~ area' --by type -o groups.html",
    f"{SERIES} --steps 12 -o forecast.html",
)
def report(
    model: Model,
    rows: New,
    output: Annotated[str, text("The HTML file to write.", "FILE", "--output", "-o")],
    keep: _Keep = None,
    total: Annotated[
        bool | None, Option("--total/--no-total", help="Sum the new rows or the steps [default: only the steps].")
    ] = None,
    steps: _Steps = None,
    compare: Annotated[str | None, text("A category, whose adjusted means and differences lead.", "COLUMN")] = None,
    to: _To = None,
    by: _By = None,
    title: Annotated[str | None, text("The report's title.", "TEXT")] = None,
    level: Annotated[list[float] | None, text("The confidence level [default: 0.95].", "SHARE")] = None,
    errors: Errors = None,
    back_transform: Annotated[
        bool | None,
        Option("--back-transform/--no-back-transform", help="Use a log or root response's original units [default]."),
    ] = None,
) -> None:
    """One HTML page that leads with the new rows, a forecast or a comparison."""
    from regband.engine.threads import single_blas
    from regband.reporting.report import write_report
    from regband.reporting.request import Request

    if output == "-":
        raise RegbandError("A report is written to a file. Name one, as in -o report.html.")
    typed = _typed(model.data, rows.new, output)
    if by and compare is None:
        from regband.cli.groups import GroupSession
        from regband.reporting.groups import write_group_report

        _refuse(total=total is not None, to=to)
        groups = GroupSession(model, Output(output=output), by, rows)
        if steps is None:
            keep = [*(keep or ()), *groups.varied]
        asked = Request(
            groups.new,
            keep,
            steps=steps,
            level=levels(level),
            errors=errors,
            back_transform=back_transform,
            title=title,
        )
        with single_blas():
            write_group_report(groups.grouped, groups.target, asked, typed)
        return
    with start(model, Output(output=output), rows) as session:
        asked = Request(session.new, keep, total, steps, compare, to, by, levels(level), errors, back_transform, title)
        write_report(session.regression, session.target, asked, typed)


def _refuse(**options: object) -> None:
    for name, value in options.items():
        if value:
            raise RegbandError(f"With a fit for each group of --by, there is no use for --{name} here. Leave it out.")


def _typed(*paths: str | None) -> str:
    """The command, with its files named without their folder, which means nothing to the reader."""
    names = {
        option + path: option + Path(path).name
        for path in filter(None, paths)
        for option in ("", "-o", "--output=", "--new=")
    }
    return shlex.join(["regband", *(names.get(word, word) for word in sys.argv[1:])])
