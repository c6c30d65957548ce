"""The program, and how a command joins it."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

import regband
from regband.cli.options import Model, New, Output, grouped
from regband.cli.streams import emit, reporting_closed_pipes

if TYPE_CHECKING:
    from contextlib import AbstractContextManager

    from regband.cli.session import Session

app = typer.Typer(
    add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)  # fmt: skip
DATA = "projects.csv 'cost ~ area + type'"
SERIES = "sales.csv 'sales ~ month + season(month)' --time month"


def command(*examples: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    def register(function: Callable[..., None]) -> Callable[..., None]:
        lines = "\n".join(f"  regband {function.__name__} {example}" for example in examples)
        run = reporting_closed_pipes()(function)
        return app.command(epilog=f"\b\nExamples:\n{lines}")(grouped(run))

    return register


def start(model: Model, output: Output, new: New | None = None) -> "AbstractContextManager[Session]":
    from regband.cli import session

    return session.start(model, output, new)


def _version(wanted: bool) -> None:
    if wanted:
        emit([f"regband {regband.__version__}\n"])
        raise typer.Exit


@app.callback(epilog=f"\b\nExamples:\n  regband example\n  regband fit {DATA}\n  regband predict --help")
def about(version: Annotated[bool, Option("--version", callback=_version, help="Show the version.")] = False) -> None:
    """Intervals for linear regression that cover what they claim."""
