"""The commands. Each imports what it needs when it runs."""

import shlex
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import regband
from regband.cli.options import (
    At,
    BackTransform,
    Errors,
    Keep,
    Level,
    Model,
    New,
    Output,
    Side,
    Simultaneous,
    grouped,
    levels,
    pairs,
    text,
)
from regband.cli.streams import for_shell
from regband.errors import RegbandError, choose, percent

if TYPE_CHECKING:
    from contextlib import AbstractContextManager

    from regband.cli.session import Session

app = typer.Typer(
    add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)  # fmt: skip
_DATA = "projects.csv 'cost ~ area + type'"


def command(*examples: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    def register(function: Callable[..., None]) -> Callable[..., None]:
        lines = "\n".join(f"  regband {function.__name__} {example}" for example in examples)
        return app.command(epilog=f"\b\nExamples:\n{lines}")(grouped(function))

    return register


def _start(model: Model, output: Output, new: New | None = None) -> "AbstractContextManager[Session]":
    from regband.cli.session import start

    return start(model, output, new)


def _version(wanted: bool) -> None:
    if wanted:
        print(f"regband {regband.__version__}")
        raise typer.Exit


@app.callback(epilog=f"\b\nExamples:\n  regband example\n  regband fit {_DATA}\n  regband predict --help")
def about(version: Annotated[bool, Option("--version", callback=_version, help="Show the version.")] = False) -> None:
    """Intervals for linear regression that cover what they claim."""


@command(
    _DATA,
    f"{_DATA} --save costs.json",
    f"{_DATA} --method classical --format csv",
    "stores.csv 'sales ~ promotion' --cluster store",
)
def fit(
    model: Model,
    out: Output,
    level: Level = None,
    side: Side = "both",
    simultaneous: Simultaneous = False,
    check: Annotated[bool, Option(help="End the text with a short verdict, which reads the data again.")] = True,
    save: Annotated[str | None, text("Save the model, without its rows, as JSON.", "FILE")] = None,
    errors: Annotated[
        list[str] | None, text("For --save: an error model to keep beside adaptive and normal.", "NAME")
    ] = None,
) -> None:
    """Intervals for the coefficients."""
    from regband.inference.confidence import Confidence
    from regband.reporting.summary import summarise

    wanted = Confidence.of(levels(level), side)
    if errors and save is None:
        raise RegbandError("The coefficients do not depend on --errors. Here it needs --save.")
    with _start(model, out) as session:
        if save is not None:
            session.save(save, errors or [])
        if session.format == "text":
            session.write(
                [summarise(session.regression, wanted, simultaneous, check).text(for_shell, notes=False), "\n"]
            )
        else:
            session.show([session.fit.confint(levels(level), side=side, simultaneous=simultaneous)])


@command(f"{_DATA} --at area=600 --at type=office", "costs.json --new planned.csv --keep name -o predictions.csv")
def predict(
    model: Model,
    rows: New,
    out: Output,
    interval: Annotated[str, text("both, confidence, prediction or none [default: both].", "NAME")] = "both",
    level: Level = None,
    side: Side = "both",
    errors: Errors = None,
    back_transform: BackTransform = False,
    simultaneous: Simultaneous = False,
    keep: Keep = None,
) -> None:
    """Intervals for the average and for a single new case.

    Without --new or --at, it predicts the rows used in the fit.
    """
    from regband.cli.scales import on_both_scales
    from regband.inference.confidence import Confidence
    from regband.inference.prediction import Prediction

    wanted = Confidence.of(levels(level), side)
    with _start(model, out, rows) as session:
        question = Prediction.of(session.regression, interval, wanted, errors, back_transform, simultaneous)
        new = session.rows(keep or (), required=False)
        tables = on_both_scales(question, new) if session.format == "text" else session.answers(question, new)
        remark = f"Method: {session.fit.method}." + f" Errors: {question.kind.name}." * question.about_actual_values
        session.show(tables, levels(level), after=f"{remark} {session.scale(back_transform, beside=True)}")


@command(_DATA, f"{_DATA} --method classical --strict")
def check(
    model: Model,
    out: Output,
    errors: Errors = None,
    strict: Annotated[bool, Option("--strict", help="Exit with 1 if an interval is unreliable.")] = False,
) -> None:
    """Whether to trust the intervals, and what to do if not."""
    with _start(model, out) as session:
        result = session.fit.check(errors=errors)
        if session.format == "text":
            session.write([result.text(for_shell), "\n"])
        else:
            session.show([result.table])
    if strict and not result.reliable:
        raise typer.Exit(1)


@command(
    f"{_DATA} 'type[school] - type[office]' 'type[office] / area'", "trial.csv 'y ~ x + I(x^2)' -- '-x / (2 * I(x^2))'"
)
def contrast(
    model: Model,
    out: Output,
    contrasts: Annotated[
        list[str] | None, Argument(metavar="CONTRAST...", help="A combination of terms, or a ratio of two.")
    ] = None,
    level: Level = None,
    simultaneous: Simultaneous = False,
) -> None:
    """Intervals for differences, sums and ratios of coefficients."""
    model, contrasts = model.before(contrasts)
    with _start(model, out) as session:
        session.show(
            [session.fit.contrast(*contrasts, level=levels(level), simultaneous=simultaneous)],
            levels(level),
            {"conf": "interval"},
        )


@command(f"{_DATA} type")
def test(
    model: Model,
    out: Output,
    terms: Annotated[list[str] | None, Argument(metavar="TERM...", help="A term, a category or a contrast.")] = None,
) -> None:
    """A joint test that some terms are all 0."""
    model, terms = model.before(terms)
    with _start(model, out) as session:
        session.show([session.fit.test(*terms)])


@command(f"{_DATA} --new planned.csv", f"{_DATA} --new planned.csv --side upper --level 0.9")
def total(
    model: Model,
    rows: New,
    out: Output,
    level: Level = None,
    side: Side = "both",
    errors: Errors = None,
    back_transform: BackTransform = False,
) -> None:
    """Intervals for the sum of some new cases."""
    with _start(model, out, rows) as session:
        table = session.fit.total(
            session.rows(clusters=True), levels(level), side=side, errors=errors, back_transform=back_transform
        )
        bounds = {"conf": "interval for the average total", "pred": "interval for the actual total"}
        session.show([table], levels(level), bounds, session.scale(back_transform))


@command(f"{_DATA} --at area=600 --at type=office --above 1600", f"{_DATA} --new planned.csv --total --below 9000")
def probability(
    model: Model,
    rows: New,
    out: Output,
    above: Annotated[float | None, text("The chance of a value above this.", "NUMBER")] = None,
    below: Annotated[float | None, text("The chance of a value below this.", "NUMBER")] = None,
    total: Annotated[bool, Option("--total", help="Of the sum of the rows.")] = False,
    errors: Errors = None,
    back_transform: BackTransform = False,
    keep: Keep = None,
) -> None:
    """The chance that a case, or a total, passes a threshold."""
    from regband.inference.probability import Chance

    if total and keep:
        raise RegbandError("A total is one row, so it has no column to --keep.")
    with _start(model, out, rows) as session:
        options: dict[str, Any] = {"errors": errors, "back_transform": back_transform, "above": above, "below": below}
        new = session.rows(keep or (), clusters=total)
        tables = (
            [session.fit.probability(new, total=True, **options)]
            if total
            else session.answers(Chance.of(session.regression, **options), new)
        )
        session.show(tables, after=session.scale(back_transform))


@command("assay.csv 'signal ~ dose' 0.82", "assay.csv 'signal ~ dose' 0.82 0.80 0.83", f"{_DATA} 1500 --at type=office")
def inverse(
    model: Model,
    out: Output,
    observed: Annotated[
        list[str] | None, Argument(metavar="OBSERVED...", help="A reading, or replicates of one unknown.")
    ] = None,
    solve_for: Annotated[str | None, text("The predictor to find.", "COLUMN")] = None,
    at: At = None,
    level: Level = None,
    errors: Errors = None,
    back_transform: BackTransform = False,
) -> None:
    """Calibration: the predictor value behind an observed response."""
    model, observed = model.before(observed)
    with _start(model, out) as session:
        table = session.fit.inverse(
            observed,
            solve_for=solve_for,
            at=pairs(at),
            level=levels(level),
            errors=errors,
            back_transform=back_transform,
        )
        session.show([table], levels(level), {"conf": "interval"})


@command(f"{_DATA} --at area=600 --at type=office --content 0.9 --errors normal")
def tolerance(
    model: Model,
    rows: New,
    out: Output,
    content: Annotated[float, text("The share of cases to hold [default: 0.9].", "SHARE")] = 0.9,
    level: Level = None,
    side: Side = "both",
    errors: Errors = None,
    back_transform: BackTransform = False,
    keep: Keep = None,
) -> None:
    """Limits that hold a stated share of cases, with stated confidence."""
    from regband.inference.confidence import Confidence
    from regband.inference.tolerance import Tolerance

    with _start(model, out, rows) as session:
        question = Tolerance.of(session.regression, errors, back_transform, content, Confidence.of(levels(level), side))
        remark = (
            f"With the stated confidence, the limits hold {percent(content)} of such cases. "
            f"{session.scale(back_transform)}"
        )
        session.show(session.answers(question, session.rows(keep or ())), levels(level), after=remark)


@command(_DATA, f"{_DATA} --errors adaptive --errors normal --level 0.8")
def backtest(
    model: Model,
    out: Output,
    level: Level = None,
    errors: Annotated[
        list[str] | None, text("An error model to try. Repeat it for several [default: all].", "NAME")
    ] = None,
) -> None:
    """How each error model does on rows held out of the fit."""
    with _start(model, out) as session:
        remark = (
            "Coverage should be near the level. A lower score is better: it is the width plus a penalty for misses."
        )
        session.show([session.fit.backtest(levels(level), errors=errors or None)], after=remark)


@command(f"{_DATA} --scheme pairs --resamples 999 -o draws.csv")
def draws(model: Model, out: Output) -> None:
    """The coefficients of each bootstrap resample."""
    from dataclasses import replace

    with _start(
        replace(model, method="bootstrap") if model.method == Model.method and model.formula else model, out
    ) as session:
        session.show([session.fit.draws()])


@command(f"{_DATA} -o coefficients.png", f"{_DATA} --kind line --x area --at type=school -o line.svg")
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
    with _start(model, Output(output=output), rows) as session:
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


@command(f"{_DATA} -o report.html", f"{_DATA} --new planned.csv -o report.html")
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
    with _start(model, Output(output=output), rows) as session:
        if session.target is None:
            raise RegbandError("A report is written to a file. Name one, as in -o report.html.")
        session.fit.report(
            session.target, session.new, level=levels(level), errors=errors, back_transform=back_transform, title=title
        )


@app.command()
def example() -> None:
    """Fit and predict on a made-up table, showing the commands."""
    model = [str(regband.example()), "cost ~ area + floors + type"]
    for words in (["fit", *model], ["predict", *model, "--at", "area=600", "--at", "floors=3", "--at", "type=office"]):
        print(f"$ regband {shlex.join(words)}\n", flush=True)
        app(words, standalone_mode=False)
        print()
