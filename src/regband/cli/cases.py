"""The commands about new cases. Each imports what it needs when it runs."""

from typing import Annotated, Any

from typer import Argument, Option

from regband.cli.app import DATA, SERIES, command, start
from regband.cli.options import (
    BackTransform,
    By,
    Errors,
    Interval,
    Keep,
    Level,
    Model,
    New,
    Output,
    Side,
    Simultaneous,
    levels,
    text,
)
from regband.errors import RegbandError, counted, percent


@command(f"{DATA} --at area=400,600 --at type=office", "costs.json --new planned.csv -o predictions.xlsx")
def predict(
    model: Model,
    rows: New,
    out: Output,
    interval: Interval = "both",
    level: Level = None,
    side: Side = "both",
    errors: Errors = None,
    back_transform: BackTransform = False,
    simultaneous: Simultaneous = False,
    keep: Keep = None,
    by: By = None,
) -> None:
    """Intervals for the average and for a single new case.

    Without --new or --at, it predicts the rows used in the fit.
    """
    from regband.cli.predictions import show_predictions
    from regband.inference.confidence import Confidence
    from regband.inference.prediction import Prediction

    wanted = Confidence.of(levels(level), side)
    if by:
        from regband.cli.groups import GroupSession

        options = {"errors": errors, "back_transform": back_transform, "simultaneous": simultaneous, "side": side}
        GroupSession(model, out, by, rows).predict(keep or (), interval=interval, level=levels(level), **options)
        return
    with start(model, out, rows) as session:
        question = Prediction.of(session.regression, interval, wanted, errors, back_transform, simultaneous)
        show_predictions(session, question, session.rows(keep or (), required=False))


@command(f"{SERIES} --steps 12", f"{SERIES} --steps 12 --total -o next-year.xlsx")
def forecast(
    model: Model,
    rows: New,
    out: Output,
    steps: Annotated[int, text("How many times to forecast, on the series' own calendar.", "N")],
    total: Annotated[bool, Option("--total", help="End with a row for the sum of the steps.")] = False,
    interval: Interval = "both",
    level: Level = None,
    side: Side = "both",
    back_transform: BackTransform = False,
    by: By = None,
) -> None:
    """The next steps of a series.

    --new or --at gives the future of any other predictors: a value for each step, or one for all.
    """
    from regband.cli.predictions import show_forecast
    from regband.inference.confidence import Confidence
    from regband.inference.prediction import Prediction

    wanted = Confidence.of(levels(level), side)
    if by:
        from regband.cli.groups import GroupSession

        options = {"side": side, "back_transform": back_transform}
        GroupSession(model, out, by, rows).forecast(steps, total, interval=interval, level=levels(level), **options)
        return
    with start(model, out, rows) as session:
        question = Prediction.for_forecasts(session.regression, interval, wanted, back_transform)
        show_forecast(session, question, steps, total)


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
    from regband.present.grids import Style

    with start(model, out, rows) as session:
        new = session.rows(clusters=True)
        table = session.fit.total(new, levels(level), side=side, errors=errors, back_transform=back_transform)
        count = f"It is the total of {counted(new.source.rows or 0, 'row')}. " * new.source.resident
        bounds = {"conf": "interval for the average total", "pred": "interval for the actual total"}
        style = Style(levels(level), bounds, of_response=True, back_transform=back_transform, errors=errors)
        session.show(
            [table],
            style,
            [
                count + session.units(back_transform) * (not session.regression.estimate.likelihood),
                session.verdict(errors, "line", "predictions"),
            ],
        )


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
    from regband.present.grids import Style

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
        event = " and ".join(f"{side} {options[side]:.15g}" for side in ("above", "below") if options[side] is not None)
        remark = f"It is the chance of a {'total' if total else 'value'} {event}. "
        session.show(
            tables, Style(errors=errors), [remark + session.units(back_transform, mean=False)], None if total else new
        )


@command(
    "assay.csv 'signal ~ dose' 0.82",
    "assay.csv 'signal ~ dose' --new unknowns.csv --keep sample",
    f"{DATA} 1500 --at type=office",
)
def inverse(
    model: Model,
    rows: New,
    out: Output,
    observed: Annotated[
        list[str] | None, Argument(metavar="OBSERVED...", help="A reading, or replicates of one unknown.")
    ] = None,
    solve_for: Annotated[str | None, text("The predictor to find.", "COLUMN")] = None,
    level: Level = None,
    errors: Errors = None,
    back_transform: BackTransform = False,
    keep: Keep = None,
) -> None:
    """Calibration: the predictor value behind an observed response.

    --new gives a file with an unknown in each row: the response's column, and any of the other predictors.
    """
    from regband.inference.confidence import Confidence
    from regband.inference.inverse import Calibration
    from regband.present.frames import to_polars
    from regband.present.grids import COEFFICIENT, Style

    model, observed = model.before(observed)
    if bool(observed) == (rows.new is not None):
        raise RegbandError("Give either a reading, after the formula, or a file of unknowns with --new.")
    wanted = Confidence.of(levels(level))
    with start(model, out, rows) as session:
        given, response = session.file or observed, session.regression.estimate.design.spec.response
        shown = [use.name for use in response.uses if session.file and session.format == "text"]
        question = Calibration.of(
            session.regression, errors, back_transform, given, solve_for, session.at, wanted, [*(keep or ()), *shown]
        )
        unknowns = question.rows and session.opened(question.rows)
        tables = map(to_polars, question.each_row() if unknowns else [question.of_readings(observed)])
        remark = f"Values are of {session.with_unit(question.use.name)}."
        remark += " The estimate is where the median response equals the reading." * (not question.prospect.kind.normal)
        session.show(
            tables,
            Style(levels(level), COEFFICIENT, errors=errors),
            [remark, session.verdict(errors, "predictions")],
            unknowns,
        )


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
    """Limits that hold a stated share of cases."""
    from regband.inference.confidence import Confidence
    from regband.inference.tolerance import Tolerance
    from regband.present.grids import Style

    with start(model, out, rows) as session:
        question = Tolerance.of(session.regression, errors, back_transform, content, Confidence.of(levels(level), side))
        remarks = [
            f"With the stated confidence, the limits hold {percent(content)} of such cases.",
            session.units(back_transform, mean=False),
        ]
        new = session.rows(keep or ())
        style = Style(levels(level), of_response=True, back_transform=back_transform, errors=errors)
        session.show(session.answers(question, new), style, remarks, new)
