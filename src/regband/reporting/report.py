"""One self-contained HTML page: findings first, then the evidence."""

import base64
from importlib.metadata import version
from pathlib import Path
from typing import Any

from regband.data.options import File
from regband.errors import RegbandError, percent
from regband.inference.backtest import backtest
from regband.inference.intervals import coefficients
from regband.inference.new import NewRows
from regband.inference.prediction import Prediction
from regband.predictive.scales import IDENTITY
from regband.present.frames import to_polars
from regband.present.grids import Grid, grid
from regband.present.output import output_path, written
from regband.present.plots.canvas import image
from regband.present.templates import render
from regband.present.words import plain
from regband.reporting import findings
from regband.reporting.figures import plot, response_name
from regband.reporting.summary import checked, summarise
from regband.verdicts import UNSEEN

_MOST_ROWS, _MOST_LINES = 50, 4


def write_report(question: Prediction, path: object, new: Any, title: str | None) -> Path:
    regression, levels, errors = question.regression, question.levels, question.kind.name
    if levels.listed:
        raise RegbandError("A report shows one level. Give a single number.")
    source, level = regression.with_rows("A report").dependence.passes.source, levels.values[0]
    names = list(dict.fromkeys(use.name for use in regression.estimate.design.spec.predictors))
    rows = None if new is None else NewRows.open(regression, new, echo=True).head(_MOST_ROWS + 1)
    target = output_path(path, [*source.paths, *(rows.source.paths if rows else ())])
    check = checked(regression, errors)
    sentences = findings.effects(regression, coefficients(regression, levels), level)
    predictions, prediction_note = None, ""
    if rows is not None:
        table = to_polars(rows.answer(question))
        predictions = grid(table[:_MOST_ROWS], level, brief=True)
        prediction_note = f"Values are of {response_name(question)}."
        prediction_note += f" These are the first {_MOST_ROWS} rows." * (len(table) > _MOST_ROWS)
    tested, backtest_note = _backtest(question, sentences)
    page = render(
        "report.html",
        title=plain(title or f"What explains {response_name(question)}?"),
        summary=summarise(regression, levels, check=False),
        trust=findings.trust(check),
        findings=sentences,
        check=check,
        unseen=UNSEEN,
        predictions=predictions,
        prediction_note=plain(prediction_note),
        backtest=tested,
        backtest_note=plain(backtest_note),
        figures=_figures(question, names, rows),
        version=version("regband"),
        code=_code(question, new, target),
    )
    with written(target) as stream:
        stream.write(page.encode())
    return target


def _backtest(question: Prediction, sentences: list[str]) -> tuple[Grid | None, str]:
    level, errors = question.levels.values[0], question.kind.name
    try:
        table = to_polars(backtest(question.regression, question.levels))
    except RegbandError as error:
        return None, str(error)
    if coverage := table.filter(table["errors"] == errors)["coverage"][0]:
        sentences.append(
            f"On rows held out of the fit, the {percent(level)} intervals for single cases covered {coverage:.1%}."
        )
    return grid(table, level), (
        f"Parts of the data were held out and predicted from the rest. Coverage should be near {percent(level)}, and a "
        f"lower score is better: it adds a penalty for each miss to the width. This report uses the {errors} errors."
    )


def _figures(question: Prediction, predictors: list[str], rows: NewRows | None) -> list[tuple[str, str]]:
    wanted: list[tuple[str, str, dict[str, Any]]] = [("coefficients", "The coefficients and their intervals.", {})]
    wanted += [("line", f"How the estimate changes with {name}.", {"x": name}) for name in predictors[:_MOST_LINES]]
    if rows is not None:
        wanted.append(("predictions", "The new rows and their intervals.", {"new": rows}))
    wanted.append(("actual", "Each row's actual value against what the model gives it.", {}))
    if question.regression.method.resamples:
        wanted.append(("bootstrap", "The coefficients over the bootstrap's resamples.", {}))
    if not question.regression.estimate.exact:
        wanted.append(("diagnostics", "The residuals, seen four ways.", {}))
    return [
        (plain(caption), base64.b64encode(image(plot(question, kind, **options), "png")).decode())
        for kind, caption, options in wanted
    ]


def _data(data: Any, stand_in: str) -> str:
    """Files are named without their folder, which means nothing to the reader."""
    if not isinstance(data, str | Path | File):
        return stand_in
    file = data if isinstance(data, File) else File(data)
    options = [f"{name}={value!r}" for name, value in vars(file).items() if name != "path" and value not in (None, ())]
    name = repr(Path(file.path).name)
    return f"rb.File({', '.join([name, *options])})" if options else name


def _code(question: Prediction, new: Any, target: Path) -> str:
    regression = question.regression
    spec, method = regression.estimate.design.spec, regression.method.settings or regression.method.name
    parts = [f"{name}={use.name!r}" for name in ("weights", "cluster", "time") if (use := getattr(spec, name))]
    fit = [
        repr(spec.text),
        _data(regression.file, "data"),
        *parts,
        f"method={'rb.' * (not isinstance(method, str))}{method!r}",
    ]
    given = (
        []
        if new is None
        else [f"new={repr(new) if isinstance(new, dict) and len(repr(new)) < 400 else _data(new, 'new')}"]
    )
    options = [f"level={question.levels.values[0]}", f"errors={question.kind.name!r}"]
    report = [repr(target.name), *given, *options, *["back_transform=True"] * (question.scale is not IDENTITY)]
    return f"import regband as rb\n\nfit = rb.fit({', '.join(fit)})\nfit.report({', '.join(report)})"
