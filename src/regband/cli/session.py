"""From a command's options to a fit, and from its tables to the output."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import polars as pl

from regband.cli.options import Model, New, Output, pairs
from regband.cli.streams import complain
from regband.cli.writer import Writer
from regband.covariance.bootstrap.method import Bootstrap
from regband.covariance.newey_west import NeweyWest
from regband.data.options import File
from regband.engine.threads import single_blas
from regband.errors import RegbandError, quote
from regband.formula.specification import Formula
from regband.inference.new import NewRows, Question
from regband.inference.regression import Regression, regress
from regband.methods import Choice
from regband.model import Fit
from regband.predictive.scales import can_undo, scale_of
from regband.present.frames import to_polars
from regband.present.grids import Style
from regband.present.output import output_path
from regband.reporting.summary import checked, event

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


def reading_options(model: Model) -> dict[str, Any]:
    return {name: value for name in _READING if (value := getattr(model, name)) is not None}


def asked_for(model: Model) -> tuple[Formula, File, Choice]:
    assert model.formula is not None
    formula = Formula.of(model.formula, model.family, model.weights, model.cluster or None, model.time)
    return formula, File(model.data, sheet=model.sheet, footer=model.footer, **reading_options(model)), _method(model)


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
        yield Session(model, output, new or New(), client)


class Session(Writer):
    """Options are checked first, so that a slip does not cost a long fit."""

    def __init__(self, model: Model, output: Output, new: New, client: Any) -> None:
        new.check(model)
        super().__init__(output, model.data, new.new)
        given = pairs(new.at)
        self._original = _load(model) if model.formula is None else regress(*asked_for(model), client)
        # Commands lay out Polars tables, also for a model that was saved from a pandas frame.
        self.regression = replace(self._original, pandas=False) if self._original.pandas else self._original
        self.fit, self.notes = Fit(self.regression), list[str]()
        self.file = None  # of the new rows
        if new.new is not None:
            file = self.regression.file or File(new.new)
            self.file = replace(file, path=new.new, sheet=new.new_sheet, footer=None, **reading_options(model))
        self.tell(f"{'When it was fitted: ' * (model.formula is None)}{note}" for note in self.fit.notes)
        self.lists: dict[str, list[str]] = {}  # of --at
        if given:
            from regband.cli.at import lists

            self.lists = lists(self.regression, given, model.decimal)

    def tell(self, notes: Iterable[str]) -> None:
        for note in notes:
            self.notes.append(note)
            complain(f"Note: {note}")

    @property
    def at(self) -> dict[str, Any]:
        """Each name's value, or its list of them."""
        return {name: values if len(values) > 1 else values[0] for name, values in self.lists.items()}

    @property
    def new(self) -> Any:
        """The file of new rows, or every combination of the values of --at."""
        if self.file and self.lists:
            raise RegbandError("Give the new rows either with --new or with --at.")
        if all(len(values) == 1 for values in self.lists.values()):
            return self.file or self.at or None
        from regband.cli.at import combinations

        return combinations(self.lists)

    def require_at(self, leave: Iterable[str] = ()) -> None:
        if self.file is None:
            from regband.cli.at import require_all

            require_all(self.regression, self.lists, list(leave))

    def rows(self, keep: Iterable[str] = (), required: bool = True, clusters: bool = False) -> NewRows:
        if (new := self.new) is None and required:
            raise RegbandError("Give the new rows with --new FILE, or one row with --at NAME=VALUE.")
        if new is not None:
            self.require_at()
        echo = self.format == "text" and not clusters
        varied = [name for name, values in self.lists.items() if len(values) > 1 and not (clusters or self.workbook)]
        return self.opened(NewRows.open(self.regression, new, [*keep, *varied], clusters=clusters, echo=echo))

    def opened(self, rows: NewRows) -> NewRows:
        """Pass on what the reader said of a file of new rows."""
        self.tell(rows.source.notes if self.file and not rows.fitted else ())
        return rows

    def units(self, back_transform: bool = False, beside: bool = False, mean: bool = True) -> str:
        """A remark on what the values are of. With `beside`, the table has both scales of a transformed response."""
        estimate = self.regression.estimate
        response, family = estimate.design.spec.response, estimate.design.spec.family
        if family and family.most == 1:
            return f"Values are chances or shares of {event(estimate)}."
        if not can_undo(estimate.design.spec):
            return f"Values are of {self.with_unit(response.name)}."
        if not (back_transform or beside):
            return f"Values are of {response.name}. For the original units, add --back-transform."
        name = self.with_unit(scale_of(estimate.design.spec, True).name)
        if beside:
            return f"In units of {name}, the estimate and the average are the mean."
        return f"Values are of {name}." + " The estimate and the average are the mean." * mean

    def verdict(self, errors: str | None, *kinds: str) -> str:
        """What the checks say of these kinds of interval. A workbook has them all on a sheet of its own."""
        if self.format != "text":
            return ""
        try:
            return f"Checks: {checked(self.regression, errors, brief=True).about(*kinds)}"
        except RegbandError as error:  # the table still stands
            return f"Checks: not run. {error}"

    def with_unit(self, name: str) -> str:
        """A column's name, with the sign that its cells had."""
        unit = next((each.unit for use, each in self.regression.estimate.readings.items() if use.name == name), "")
        return name + {"": "", "%": " (0.05 is 5%)"}.get(unit, f" (in {unit})")

    def save(self, path: str, errors: list[str]) -> None:
        target = output_path(path, self.inputs)
        if self.target is not None and target.resolve() == self.target.resolve():
            raise RegbandError("--save and --output name the same file, so one would be lost.")
        Fit(self._original).save(target, errors=errors)

    def answers(self, question: Question, rows: NewRows) -> Iterator[pl.DataFrame]:
        return map(to_polars, rows.answers(question))

    def show(
        self,
        tables: Iterable[pl.DataFrame],
        style: Style = Style(),  # noqa: B008 (it is immutable)
        remarks: Iterable[str] = (),
        rows: NewRows | None = None,
    ) -> None:
        """Remarks end the text, and are read after the tables. A workbook starts with the columns of the `rows`."""
        if self.workbook:
            from regband.cli.sheets import write_answers

            write_answers(self, tables, style, remarks, rows)
        else:
            super().show(tables, style, remarks)
