"""One command's fit, its new rows, and the remarks that its tables share."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import polars as pl

from regband.cli.fitting import asked_for, connected, load, reading_options
from regband.cli.options import Model, New, Output, pairs
from regband.cli.writer import Writer
from regband.data.options import File
from regband.engine.threads import single_blas
from regband.errors import RegbandError
from regband.inference.new import NewRows, Question
from regband.inference.regression import regress
from regband.model import Fit
from regband.predictive.scales import can_undo, scale_of
from regband.present.frames import to_polars
from regband.present.grids import Style
from regband.present.output import output_path
from regband.reporting.summary import checked, event


@contextmanager
def start(model: Model, output: Output, new: New | None = None) -> Iterator["Session"]:
    with connected(model.scheduler) as client, single_blas():
        yield Session(model, output, new or New(), client)


class Session(Writer):
    """Options are checked first, so that a slip does not cost a long fit."""

    def __init__(self, model: Model, output: Output, new: New, client: Any) -> None:
        new.check(model)
        super().__init__(output, model.data, new.new)
        given = pairs(new.at)
        self._original = load(model) if model.formula is None else regress(*asked_for(model), client)
        # Commands lay out Polars tables, also for a model that was saved from a pandas frame.
        self.regression = replace(self._original, pandas=False) if self._original.pandas else self._original
        self.fit = Fit(self.regression)
        self.file = None  # of the new rows
        if new.new is not None:
            file = self.regression.file or File(new.new)
            self.file = replace(file, path=new.new, sheet=new.new_sheet, footer=None, **reading_options(model))
        self.tell(f"{'When it was fitted: ' * (model.formula is None)}{note}" for note in self.fit.notes)
        self.lists: dict[str, list[str]] = {}  # of --at
        if given:
            from regband.cli.at import lists

            self.lists = lists(self.regression, given, model.decimal)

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
