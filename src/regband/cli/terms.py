"""The commands about coefficients. Each imports what it needs when it runs."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from regband.cli.app import DATA, command, start
from regband.cli.options import At, BackTransform, By, Level, Model, New, Output, Side, Simultaneous, levels, text
from regband.cli.streams import for_shell
from regband.errors import RegbandError

if TYPE_CHECKING:
    import polars as pl

    from regband.cli.session import Session

Within = Annotated[list[str] | None, text("A category, for an answer within each of its levels.", "COLUMN")]
_JOINT = (
    "The p-value is that of F at these two df. A small one means that the term matters, given the others. "
    "A category is tested as a whole."
)


def _show_tests(
    session: "Session", table: "pl.DataFrame", level: Level, together: bool, factors: bool, *remarks: str
) -> None:
    """A table of intervals and tests, such as the coefficients'."""
    from regband.present.grids import COEFFICIENT, Style
    from regband.reporting.summary import TOGETHER, about_factors, about_t

    said = [*remarks, about_factors(session.regression) * factors, TOGETHER * together]
    session.show([table], Style(levels(level), COEFFICIENT), [*said, about_t(session.regression, together, factors)])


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
    back_transform: Annotated[
        bool, Option("--back-transform", help="Give odds ratios, rate ratios, or factors for a log response.")
    ] = False,
    all_terms: Annotated[bool, Option("--all-terms", help="List every level of a category that has many.")] = False,
    check: Annotated[bool, Option(help="End the text with a short verdict, which reads the data again.")] = True,
    save: Annotated[str | None, text("Save the model, without its rows, as JSON.", "FILE")] = None,
    errors: Annotated[
        list[str] | None, text("For --save: an error model to keep beside adaptive and normal.", "NAME")
    ] = None,
    by: By = None,
) -> None:
    """Intervals for the coefficients."""
    from regband.inference.confidence import Confidence
    from regband.reporting.summary import summarise

    wanted = Confidence.of(levels(level), side)
    if errors and save is None:
        raise RegbandError("The coefficients do not depend on --errors. Here it needs --save.")
    if by:
        from regband.cli.groups import GroupSession

        if save is not None:
            raise RegbandError("A saved model is one fit, so --save cannot go with --by.")
        GroupSession(model, out, by, New()).confint(
            levels(level), side=side, simultaneous=simultaneous, back_transform=back_transform
        )
        return
    with start(model, out) as session:
        if save is not None:
            session.save(save, errors or [])
        if session.format == "text":
            summary = summarise(session.regression, wanted, simultaneous, check, back_transform, fold=not all_terms)
            session.write([summary.text(for_shell, notes=False), "\n"])
        else:
            table = session.fit.confint(
                levels(level), side=side, simultaneous=simultaneous, back_transform=back_transform
            )
            _show_tests(session, table, level, simultaneous, back_transform)


@command(f"{DATA} type", f"{DATA} type --at area=400,800")
def means(
    model: Model,
    out: Output,
    categories: Annotated[
        list[str] | None, Argument(metavar="CATEGORY...", help="Each combination of their levels gets a row.")
    ] = None,
    at: At = None,
    level: Level = None,
    back_transform: BackTransform = False,
) -> None:
    """Each group's average, other things being equal."""
    from regband.present.grids import Style

    model, categories = model.before(categories)
    with start(model, out, New(at=at)) as session:
        table = session.fit.means(*categories, at=session.at, level=levels(level), back_transform=back_transform)
        remarks = [
            "Each estimate is the average if all the rows had these values, and kept their other predictors.",
            "To tell whether two differ, use regband compare: intervals that overlap do not show it."
            * (len(table) > 1),
            session.units(back_transform, mean=False),
        ]
        session.show([table], Style(levels(level), of_response=True, back_transform=back_transform), remarks)


@command(f"{DATA} type", f"{DATA} type --to office")
def compare(
    model: Model,
    out: Output,
    category: Annotated[list[str] | None, Argument(metavar="CATEGORY", help="Whose levels to compare.")] = None,
    to: Annotated[str | None, text("Compare each level with this one alone.", "LEVEL")] = None,
    within: Within = None,
    at: At = None,
    level: Level = None,
    back_transform: BackTransform = False,
) -> None:
    """Differences between the adjusted means of groups."""
    model, category = model.before(category)
    if len(category) != 1:
        raise RegbandError("Name one category to compare, after the formula. Name any others with --within.")
    with start(model, out, New(at=at)) as session:
        table = session.fit.compare(
            category[0], to=to, by=within, at=session.at, level=levels(level), back_transform=back_transform
        )
        remark = "Each row compares the adjusted means of two levels. " + session.units() * (not back_transform)
        _show_tests(session, table, level, len(table) > 1, back_transform, remark)


@command(DATA, "projects.csv 'cost ~ area * type' area --within type")
def effects(
    model: Model,
    out: Output,
    variables: Annotated[
        list[str] | None, Argument(metavar="PREDICTOR...", help="Whose effects to give [default: all].")
    ] = None,
    within: Within = None,
    at: At = None,
    level: Level = None,
    back_transform: BackTransform = False,
) -> None:
    """The average effect of each predictor.

    It takes in the predictor's squares and interactions.
    """
    model, variables = model.before(variables)
    with start(model, out, New(at=at)) as session:
        table = session.fit.effects(
            *variables, by=within, at=session.at, level=levels(level), back_transform=back_transform
        )
        remark = "Each is the average change for one unit more of a number, or for a level in place of the reference. "
        _show_tests(session, table, level, False, back_transform, remark + session.units() * (not back_transform))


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
        table = session.fit.contrast(*contrasts, level=levels(level), simultaneous=simultaneous)
        _show_tests(session, table, level, simultaneous, False)


@command(f"{DATA} type")
def test(
    model: Model,
    out: Output,
    terms: Annotated[list[str] | None, Argument(metavar="TERM...", help="A term, a category or a contrast.")] = None,
) -> None:
    """A joint test that some terms are all 0."""
    model, terms = model.before(terms)
    with start(model, out) as session:
        session.show([session.fit.test(*terms)], remarks=[_JOINT])


@command(DATA, f"{DATA} --method classical")
def anova(model: Model, out: Output) -> None:
    """A test of each term, given the others."""
    with start(model, out) as session:
        session.show([session.fit.anova()], remarks=[_JOINT])


@command(f"{DATA} -o covariance.csv")
def vcov(model: Model, out: Output) -> None:
    """The covariance matrix of the coefficients."""
    import polars as pl

    from regband.present.grids import Style

    with start(model, out) as session:
        names = list(session.fit.coef)
        table = pl.DataFrame(session.fit.vcov(), names, orient="row").fill_nan(None)
        session.show([table.insert_column(0, pl.Series("" if "term" in names else "term", names))], Style(matrix=True))


@command(f"{DATA} --scheme pairs --resamples 999 -o draws.csv")
def draws(model: Model, out: Output) -> None:
    """The coefficients of each bootstrap resample."""
    from dataclasses import replace

    from regband.present.grids import Style

    if model.formula and model.method == Model.method:
        model = replace(model, method="bootstrap")
    with start(model, out) as session:
        session.show([session.fit.draws()], Style(matrix=True))
