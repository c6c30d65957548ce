"""The commands that give tables. Each imports what it needs when it runs."""

import shlex
from typing import Annotated, Any

import typer
from typer import Argument, Option

import regband
from regband.cli.app import DATA, app, command, start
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
    levels,
    pairs,
    text,
)
from regband.cli.streams import for_shell
from regband.errors import RegbandError, percent


@command(
    DATA,
    f"{DATA} --save costs.json",
    f"{DATA} --method classical --format csv",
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
    with start(model, out) as session:
        if save is not None:
            session.save(save, errors or [])
        if session.format == "text":
            session.write(
                [summarise(session.regression, wanted, simultaneous, check).text(for_shell, notes=False), "\n"]
            )
        else:
            session.show([session.fit.confint(levels(level), side=side, simultaneous=simultaneous)])


@command(f"{DATA} --at area=600 --at type=office", "costs.json --new planned.csv --keep name -o predictions.csv")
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
    with start(model, out, rows) as session:
        question = Prediction.of(session.regression, interval, wanted, errors, back_transform, simultaneous)
        new = session.rows(keep or (), required=False)
        tables = on_both_scales(question, new) if session.format == "text" else session.answers(question, new)
        remark = f"Method: {session.fit.method}." + f" Errors: {question.kind.name}." * question.about_actual_values
        session.show(tables, levels(level), after=f"{remark} {session.scale(back_transform, beside=True)}")


@command(DATA, f"{DATA} --method classical --strict")
def check(
    model: Model,
    out: Output,
    errors: Errors = None,
    strict: Annotated[bool, Option("--strict", help="Exit with 1 if an interval is unreliable.")] = False,
) -> None:
    """Whether to trust the intervals, and what to do if not."""
    with start(model, out) as session:
        result = session.fit.check(errors=errors)
        if session.format == "text":
            session.write([result.text(for_shell), "\n"])
        else:
            session.show([result.table])
    if strict and not result.reliable:
        raise typer.Exit(1)


@command(
    f"{DATA} 'type[school] - type[office]' 'type[office] / area'", "trial.csv 'y ~ x + I(x^2)' -- '-x / (2 * I(x^2))'"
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
    with start(model, out) as session:
        session.show(
            [session.fit.contrast(*contrasts, level=levels(level), simultaneous=simultaneous)],
            levels(level),
            {"conf": "interval"},
        )


@command(f"{DATA} type")
def test(
    model: Model,
    out: Output,
    terms: Annotated[list[str] | None, Argument(metavar="TERM...", help="A term, a category or a contrast.")] = None,
) -> None:
    """A joint test that some terms are all 0."""
    model, terms = model.before(terms)
    with start(model, out) as session:
        session.show([session.fit.test(*terms)])


@command(f"{DATA} --new planned.csv", f"{DATA} --new planned.csv --side upper --level 0.9")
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
    with start(model, out, rows) as session:
        table = session.fit.total(
            session.rows(clusters=True), levels(level), side=side, errors=errors, back_transform=back_transform
        )
        bounds = {"conf": "interval for the average total", "pred": "interval for the actual total"}
        session.show([table], levels(level), bounds, session.scale(back_transform))


@command(f"{DATA} --at area=600 --at type=office --above 1600", f"{DATA} --new planned.csv --total --below 9000")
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
    with start(model, out, rows) as session:
        options: dict[str, Any] = {"errors": errors, "back_transform": back_transform, "above": above, "below": below}
        new = session.rows(keep or (), clusters=total)
        tables = (
            [session.fit.probability(new, total=True, **options)]
            if total
            else session.answers(Chance.of(session.regression, **options), new)
        )
        session.show(tables, after=session.scale(back_transform))


@command("assay.csv 'signal ~ dose' 0.82", "assay.csv 'signal ~ dose' 0.82 0.80 0.83", f"{DATA} 1500 --at type=office")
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
    with start(model, out) as session:
        table = session.fit.inverse(
            observed,
            solve_for=solve_for,
            at=pairs(at),
            level=levels(level),
            errors=errors,
            back_transform=back_transform,
        )
        session.show([table], levels(level), {"conf": "interval"})


@command(f"{DATA} --at area=600 --at type=office --content 0.9 --errors normal")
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

    with start(model, out, rows) as session:
        question = Tolerance.of(session.regression, errors, back_transform, content, Confidence.of(levels(level), side))
        remark = (
            f"With the stated confidence, the limits hold {percent(content)} of such cases. "
            f"{session.scale(back_transform)}"
        )
        session.show(session.answers(question, session.rows(keep or ())), levels(level), after=remark)


@command(DATA, f"{DATA} --errors adaptive --errors normal --level 0.8")
def backtest(
    model: Model,
    out: Output,
    level: Level = None,
    errors: Annotated[
        list[str] | None, text("An error model to try. Repeat it for several [default: all].", "NAME")
    ] = None,
) -> None:
    """How each error model does on rows held out of the fit."""
    with start(model, out) as session:
        remark = (
            "Coverage should be near the level. A lower score is better: it is the width plus a penalty for misses."
        )
        session.show([session.fit.backtest(levels(level), errors=errors or None)], after=remark)


@command(f"{DATA} --scheme pairs --resamples 999 -o draws.csv")
def draws(model: Model, out: Output) -> None:
    """The coefficients of each bootstrap resample."""
    from dataclasses import replace

    with start(
        replace(model, method="bootstrap") if model.method == Model.method and model.formula else model, out
    ) as session:
        session.show([session.fit.draws()])


@app.command()
def example() -> None:
    """Fit and predict on a made-up table, showing the commands."""
    model = [str(regband.example()), "cost ~ area + floors + type"]
    for words in (["fit", *model], ["predict", *model, "--at", "area=600", "--at", "floors=3", "--at", "type=office"]):
        print(f"$ regband {shlex.join(words)}\n", flush=True)
        app(words, standalone_mode=False)
        print()
