"""From a command's options to a fit, and from its tables to the output."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import polars as pl

from regband.cli.options import Model, New, Output, pairs
from regband.cli.streams import ClosedPipe, complain, for_shell
from regband.covariance.bootstrap.method import Bootstrap
from regband.covariance.newey_west import NeweyWest
from regband.data.files import expand
from regband.data.options import File
from regband.engine.threads import single_blas
from regband.errors import RegbandError, choose, quote
from regband.formula.specification import Formula
from regband.inference.new import NewRows, Question
from regband.inference.regression import Regression, regress
from regband.methods import Choice
from regband.model import Fit
from regband.predictive.scales import can_undo, scale_of
from regband.present.frames import to_polars
from regband.present.grids import ROW, Headings, grid
from regband.present.output import as_csv, as_json, output_path, written
from regband.present.verdicts import wrapped
from regband.present.words import plain

_READING = ("decimal", "dates", "missing", "separator", "encoding")  # they apply to the new rows too


def _method(model: Model) -> Choice:
    settings = {
        "scheme": model.scheme,
        "interval": model.bootstrap_interval,
        "resamples": model.resamples,
        "seed": model.seed,
    }
    given: dict[str, Any] = {name: value for name, value in settings.items() if value is not None}
    if given and model.method != "bootstrap":
        raise RegbandError("--scheme, --bootstrap-interval, --resamples and --seed need --method bootstrap.")
    if model.lags is not None and model.method != "newey-west":
        raise RegbandError("--lags needs --method newey-west.")
    return Bootstrap(**given) if given else NeweyWest(model.lags) if model.lags is not None else model.method


def _fit(model: Model, reading: dict[str, Any], client: Any) -> Regression:
    assert model.formula is not None
    file = File(model.data, sheet=model.sheet, footer=model.footer, **reading)
    return regress(Formula(model.formula, model.weights, model.cluster, model.time), file, _method(model), client)


def _load(model: Model) -> Regression:
    from regband import storage

    saved = storage.load(model.data)
    for name, value in vars(model).items():
        if name not in ("data", *_READING) and value != getattr(Model, name):
            raise RegbandError(
                f"--{name.replace('_', '-')} belongs to the fit, and a saved model is fitted already. "
                "Leave it out, or give the data and the formula."
            )
    return saved


@contextmanager
def _client(address: str | None) -> Iterator[Any]:
    if address is None:
        yield None
        return
    try:
        from distributed import Client

        client = Client(address, timeout=10)
    except ImportError:
        raise RegbandError('--scheduler needs Dask. Install the extra with: pip install ".[dask]"') from None
    except (OSError, ValueError) as error:
        raise RegbandError(f"Cannot reach a Dask scheduler at {quote(address)}. Check the address: {error}") from None
    with client:
        yield client


@contextmanager
def start(model: Model, output: Output, new: New | None = None) -> Iterator["Session"]:
    with _client(model.scheduler) as client, single_blas():
        try:
            yield Session(model, output, new or New(), client)
        except BrokenPipeError:
            raise ClosedPipe from None


class Session:
    """Options are checked first, so that a slip does not cost a long fit."""

    def __init__(self, model: Model, output: Output, new: New, client: Any) -> None:
        if new.new is not None and new.at:
            raise RegbandError("Give the new rows either with --new or with --at.")
        if new.new_sheet is not None and new.new is None:
            raise RegbandError("--new-sheet needs --new.")
        if model.data == new.new == "-":
            raise RegbandError("Standard input can be read only once. Give the data or the new rows as a file.")
        reading: dict[str, Any] = {name: value for name in _READING if (value := getattr(model, name)) is not None}
        self.inputs = [path for pattern in (model.data, new.new) if pattern is not None for path in expand(pattern)]
        self.target = None if output.output in (None, "-") else output_path(output.output, self.inputs)
        self.ending = self.target.suffix.lower().lstrip(".") if self.target else ""
        self._format = output.format and choose("--format", output.format, ("text", "csv", "json"))
        self.new: Any = pairs(new.at) or None
        self.regression = _load(model) if model.formula is None else _fit(model, reading, client)
        self.fit = Fit(self.regression)
        if new.new is not None:
            file = self.regression.file or File(new.new)
            self.new = replace(file, path=new.new, sheet=new.new_sheet, footer=None, **reading)
        spec = self.regression.estimate.design.spec
        for name in pairs(new.at):
            choose("--at", name, [use.name for use in (*spec.predictors, spec.weights, spec.cluster, spec.time) if use])
        for note in self.fit.notes:
            complain(f"Note: {note}")

    @property
    def format(self) -> str:
        if not self._format and self.ending in ("xlsx", "parquet", "arrow"):
            raise RegbandError(f"Tables are written as text, CSV or JSON, not as .{self.ending}. Use the ending .csv.")
        return self._format or (self.ending if self.ending in ("csv", "json") else "text")

    def rows(self, keep: Iterable[str] = (), required: bool = True, clusters: bool = False) -> NewRows:
        if self.new is None and required:
            raise RegbandError("Give the new rows with --new FILE, or one row with --at NAME=VALUE.")
        rows = NewRows.open(
            self.regression, self.new, list(keep), clusters=clusters, echo=self.format == "text" and not clusters
        )
        for note in () if rows.fitted or isinstance(self.new, dict) else rows.source.notes:
            complain(f"Note: {note}")
        return rows

    def scale(self, back_transform: bool, beside: bool = False) -> str:
        """A remark on the scale of the values, where the response is transformed."""
        spec = self.regression.estimate.design.spec
        if not can_undo(spec):
            return ""
        if back_transform or beside:
            return f"In units of {scale_of(spec, True).name}, the estimate and the average are the mean."
        return f"Values are of {spec.response.name}. For the original units, add --back-transform."

    def save(self, path: str, errors: list[str]) -> None:
        target = output_path(path, self.inputs)
        if self.target is not None and target.resolve() == self.target.resolve():
            raise RegbandError("--save and --output name the same file, so one would be lost.")
        self.fit.save(target, errors=errors)

    def answers(self, question: Question, rows: NewRows) -> Iterator[pl.DataFrame]:
        return map(to_polars, rows.answers(question))

    def write(self, pieces: Iterable[str]) -> None:
        if self.target is not None:
            with written(self.target) as stream:
                stream.writelines(piece.encode() for piece in pieces)
        else:  # CSV and JSON are UTF-8 everywhere; text follows the terminal
            encoding = sys.stdout.encoding if self.format == "text" else "utf-8"
            sys.stdout.buffer.writelines(piece.encode(encoding, "backslashreplace") for piece in pieces)
            sys.stdout.buffer.flush()

    def show(self, tables: Iterable[pl.DataFrame], level: Any = None, bounds: Headings = ROW, after: str = "") -> None:
        """Write the tables in the chosen format. `after` is a remark that ends the text."""
        tables = (part for table in tables for part in (table.iter_slices(2**16) if len(table) else [table]))
        if self.format == "text":
            level = None if isinstance(level, list) else level
            self.write(_as_text((grid(table, level, bounds).text() for table in tables), after))
        else:
            self.write((as_csv if self.format == "csv" else as_json)(tables))


def _as_text(tables: Iterable[str], after: str) -> Iterator[str]:
    for position, table in enumerate(tables):
        yield "\n" * bool(position) + table + "\n"
    if after:
        yield f"\n{wrapped(plain(for_shell(after)))}\n"
