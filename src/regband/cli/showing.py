"""The commands that write a picture or a page."""

from typing import Annotated

from regband.cli.app import DATA, command, start
from regband.cli.options import (
    BackTransform,
    Errors,
    Level,
    Model,
    New,
    Output,
    Simultaneous,
    levels,
    text,
)
from regband.errors import RegbandError, choose


@command(f"{DATA} -o coefficients.png", f"{DATA} --kind line --x area --at type=school -o line.svg")
def plot(
    model: Model,
    rows: New,
    output: Annotated[str, text("A .png, .svg or .pdf file.", "FILE", "--output", "-o")],
    kind: Annotated[
        str,
        text(
            "coefficients, line, observations, actual, predictions, bootstrap or diagnostics [default: coefficients].",
            "NAME",
        ),
    ] = "coefficients",
    x: Annotated[str | None, text("For line: the predictor to plot against.", "COLUMN")] = None,
    level: Level = None,
    errors: Errors = None,
    back_transform: BackTransform = False,
    simultaneous: Simultaneous = False,
) -> None:
    """Draw the coefficients, the bands or the residuals."""
    from regband.present.output import written
    from regband.present.plots.canvas import image
    from regband.reporting.figures import KINDS

    ending = choose("the output's ending", output.rpartition(".")[2].lower(), ("png", "svg", "pdf"))
    choose("--kind", kind, KINDS)
    with start(model, Output(output=output), rows) as session:
        given = {"at" if rows.at and kind != "predictions" else "new": session.new}
        figure = session.fit.plot(
            kind,
            x=x,
            level=levels(level),
            errors=errors,
            back_transform=back_transform,
            simultaneous=simultaneous,
            **given,
        )
        assert session.target is not None
        with written(session.target) as stream:
            stream.write(image(figure, ending))


@command(f"{DATA} -o report.html", f"{DATA} --new planned.csv -o report.html")
def report(
    model: Model,
    rows: New,
    output: Annotated[str, text("The HTML file to write.", "FILE", "--output", "-o")],
    title: Annotated[str | None, text("The report's title.", "TEXT")] = None,
    level: Level = None,
    errors: Errors = None,
    back_transform: BackTransform = False,
) -> None:
    """One HTML file with findings, checks and figures."""
    with start(model, Output(output=output), rows) as session:
        if session.target is None:
            raise RegbandError("A report is written to a file. Name one, as in -o report.html.")
        session.fit.report(
            session.target, session.new, level=levels(level), errors=errors, back_transform=back_transform, title=title
        )
