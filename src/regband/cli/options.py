"""The options that commands share. A command takes a whole group by naming its class as an argument's type."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass, replace
from typing import Annotated, Any

from typer import Argument, Option

from regband.errors import RegbandError, quote


def text(help: str, metavar: str, *names: str) -> Any:
    return Option(*names, help=help, metavar=metavar, show_default=False)


Level = Annotated[list[float] | None, text("The confidence level [default: 0.95]. Repeat it for several.", "SHARE")]
Side = Annotated[str, text("both, lower (a lower bound alone) or upper [default: both].", "SIDE")]
Errors = Annotated[
    str | None,
    text(
        "How actual values scatter: adaptive, normal, student-t, laplace, logistic, skew-normal, bootstrap or "
        "conformal [default: adaptive, or normal under --method classical]. With --family: adaptive or textbook.",
        "NAME",
    ),
]
BackTransform = Annotated[bool, Option("--back-transform", help="Use the original units of a log or root response.")]
Simultaneous = Annotated[bool, Option("--simultaneous", help="Make the intervals hold together.")]
At = Annotated[
    list[str] | None, text("A predictor's value, or a list such as 10,20. Repeat it for each predictor.", "NAME=VALUE")
]
Interval = Annotated[str, text("both, confidence, prediction or none [default: both].", "NAME")]
Keep = Annotated[list[str] | None, text("A column to copy into the output. It can be repeated.", "COLUMN")]
By = Annotated[list[str] | None, text("Fit each group of this column on its own. It can be repeated.", "COLUMN")]
Sheet = Annotated[str | None, text("The sheet of a workbook.", "NAME")]
Decimal = Annotated[str | None, text("The decimal mark, . or ,", "MARK")]
Dates = Annotated[str | None, text("day-first or month-first, for dates such as 03/04/2025.", "ORDER")]
Missing = Annotated[list[str] | None, text("A further spelling of a missing value. It can be repeated.", "TEXT")]
Separator = Annotated[str | None, text("The separator of a text file, or tab.", "CHARACTER")]
Encoding = Annotated[str | None, text("The encoding of a text file.", "NAME")]


@dataclass(frozen=True)
class Model:
    data: Annotated[
        str,
        Argument(
            metavar="DATA",
            help="A table in a file, a quoted glob, or - for standard input. Or a saved model, with no FORMULA.",
        ),
    ]
    formula: Annotated[
        str | None, Argument(metavar="FORMULA", help="In R's notation, in quotes: 'cost ~ area + type'.")
    ] = None
    method: Annotated[
        str,
        text(
            "robust, classical (as R's lm), jackknife, hc0 to hc3, cr1, cr2, newey-west or bootstrap "
            "[default: robust].",
            "NAME",
        ),
    ] = "robust"
    family: Annotated[
        str, text("normal, binomial (yes or no), poisson (counts) or gamma (amounts) [default: normal].", "NAME")
    ] = "normal"
    weights: Annotated[str | None, text("Inverse variances or trials: a column, or arithmetic.", "COLUMN")] = None
    cluster: Annotated[list[str] | None, text("The column that groups related rows. Repeat it for two.", "COLUMN")] = (
        None
    )
    time: Annotated[str | None, text("The column that orders a series.", "COLUMN")] = None
    lags: Annotated[int | None, text("For newey-west: the last lag.", "N")] = None
    scheme: Annotated[str | None, text("For bootstrap: wild, pairs or residual [default: wild].", "NAME")] = None
    bootstrap_interval: Annotated[
        str | None, text("For bootstrap: studentized, percentile or bca [default: studentized].", "NAME")
    ] = None
    resamples: Annotated[int | None, text("For bootstrap: how many [default: 1999].", "N")] = None
    seed: Annotated[int | None, text("For bootstrap: the seed [default: 0].", "N")] = None
    sheet: Sheet = None
    decimal: Decimal = None
    dates: Dates = None
    missing: Missing = None
    separator: Separator = None
    encoding: Encoding = None
    footer: Annotated[int | None, text("How many last rows of the data to leave out.", "N")] = None
    scheduler: Annotated[
        str | None, text("The address of a Dask scheduler, whose workers read the files.", "ADDRESS")
    ] = None

    def before(self, words: list[str] | None) -> tuple["Model", list[str]]:
        """For a command with arguments of its own. After a saved model, the first stands where a formula would."""
        if self.formula is None or "~" in self.formula:
            return self, words or []
        return replace(self, formula=None), [self.formula, *(words or [])]


@dataclass(frozen=True)
class New:
    new: Annotated[str | None, text("A file of new rows, or - for standard input.", "FILE")] = None
    at: At = None
    new_sheet: Annotated[str | None, text("The sheet that holds the new rows.", "NAME")] = None

    def check(self, model: Model) -> None:
        if self.new_sheet is not None and self.new is None:
            raise RegbandError("--new-sheet needs --new.")
        if model.data == self.new == "-":
            raise RegbandError("Standard input can be read only once. Give the data or the new rows as a file.")


@dataclass(frozen=True)
class Output:
    format: Annotated[str | None, text("text, csv, json or xlsx [default: by the file's ending, or text].", "NAME")] = (
        None
    )
    output: Annotated[str | None, text("Write to this file.", "FILE", "--output", "-o")] = None


def levels(given: list[float] | None) -> Any:
    return 0.95 if not given else given[0] if len(given) == 1 else given


def pairs(given: list[str] | None) -> dict[str, list[str]]:
    values: dict[str, list[str]] = {}
    for pair in given or ():
        name, equals, value = (part.strip() for part in pair.partition("="))
        if not (name and equals):
            raise RegbandError(f"--at takes a name and a value, as in --at size=90, not {quote(pair)}.")
        values.setdefault(name, []).append(value)
    return values


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each field of a group as an option of its own, and hand the command the group."""
    own = inspect.signature(command).parameters
    groups: dict[str, Any] = {name: each.annotation for name, each in own.items() if is_dataclass(each.annotation)}
    fields = {name: inspect.signature(group).parameters for name, group in groups.items()}
    shared = [each for group in fields.values() for each in group.values()]
    flat = [*shared[:2], *(each for name, each in own.items() if name not in groups), *shared[2:]]  # DATA FORMULA lead

    @functools.wraps(command)
    def run(**values: Any) -> None:
        built = {name: groups[name](**{field: values.pop(field) for field in group}) for name, group in fields.items()}
        command(**built, **values)

    run.__signature__ = inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in flat])  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in flat}
    return run
