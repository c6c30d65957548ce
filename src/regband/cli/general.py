"""The commands that judge a fit, and those that come before one."""

import shlex
from typing import Annotated

import typer
from typer import Argument, Option

import regband
from regband.cli import options
from regband.cli.app import DATA, app, command, start
from regband.cli.options import BackTransform, Errors, Keep, Level, Model, Output, levels, text
from regband.cli.streams import emit, for_shell


@command(DATA, f"{DATA} --method classical --strict")
def check(
    model: Model,
    out: Output,
    errors: Errors = None,
    strict: Annotated[bool, Option("--strict", help="Exit with 1 if an interval is unreliable.")] = False,
) -> None:
    """Whether to trust the intervals, and what to do if not."""
    from regband.present.grids import Style

    with start(model, out) as session:
        result = session.fit.check(errors=errors)
        if session.format == "text":
            session.write([result.text(for_shell), "\n"])
        else:
            session.show([result.table], Style(errors=errors))
    if strict and not result.reliable:
        raise typer.Exit(1)


@command(f"{DATA} --outside --keep started", f"{DATA} -o rows.xlsx")
def residuals(
    model: Model,
    out: Output,
    outside: Annotated[bool, Option("--outside", help="Only the rows outside their intervals.")] = False,
    keep: Keep = None,
    level: Level = None,
    back_transform: BackTransform = False,
) -> None:
    """Each row beside the interval that the others give it."""
    from regband.cli.flagged import show_residuals

    with start(model, out) as session:
        show_residuals(session, levels(level), keep or [], outside, back_transform)


@command(DATA, f"{DATA} --errors normal --level 0.8", "sales.csv 'sales ~ month' --time month --steps 6")
def backtest(
    model: Model,
    out: Output,
    level: Level = None,
    errors: Annotated[
        list[str] | None, text("An error model to try. Repeat it for several [default: all].", "NAME")
    ] = None,
    steps: Annotated[int | None, text("For a series: the furthest horizon to try.", "N")] = None,
) -> None:
    """How predictions do on rows held out of the fit."""
    from regband.predictive.scales import can_undo

    with start(model, out) as session:
        table = session.fit.backtest(levels(level), errors=errors or None, steps=steps)
        spec = session.regression.estimate.design.spec
        remarks = [
            "Each horizon is that many steps ahead of several points in the later half." * ("horizon" in table.columns),
            "Coverage should be near the level. A lower score is better: it is the width plus a penalty for misses.",
            f"Width and score are in units of {spec.response.name}." * can_undo(spec),
        ]
        session.show([table], remarks=remarks)


@command("projects.csv", "book.xlsx --sheet Sales")
def columns(
    file: Annotated[str, Argument(metavar="FILE", help="A table in a file, or - for standard input.")],
    out: Output,
    sheet: options.Sheet = None,
    decimal: options.Decimal = None,
    dates: options.Dates = None,
    missing: options.Missing = None,
    separator: options.Separator = None,
    encoding: options.Encoding = None,
) -> None:
    """The sheets and columns of a file, and what they hold."""
    import polars as pl

    from regband.cli.writer import Writer
    from regband.data.columns import Described, describe
    from regband.data.options import File
    from regband.present.grids import Style

    writer = Writer(out, file)
    found = describe(
        File(
            file,
            sheet=sheet,
            decimal=decimal,
            dates=dates,
            missing=missing or (),
            separator=separator,
            encoding=encoding,
        )
    )
    table = pl.DataFrame(found, dict.fromkeys(Described._fields, pl.String), orient="row")
    writer.show(
        [table.drop("sheet") if writer.format == "text" and not table["sheet"].count() else table],
        Style(),
        ["Each column is judged by its first rows."],
    )


@app.command()
def example() -> None:
    """Fit and predict on a made-up table, showing the commands."""
    model = [str(regband.example()), "cost ~ area + floors + type"]
    for words in (["fit", *model], ["predict", *model, "--at", "area=600", "--at", "floors=3", "--at", "type=office"]):
        emit([f"$ regband {shlex.join(words)}\n\n"])
        app(words, standalone_mode=False)
        emit(["\n"])
