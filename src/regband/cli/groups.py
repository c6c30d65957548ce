"""Commands under --by, which give one table for all the groups."""

from dataclasses import replace
from typing import Any

import polars as pl

from regband.by import Fits
from regband.cli.at import combinations, lists
from regband.cli.fitting import asked_for
from regband.cli.options import Model, New, Output, pairs
from regband.cli.predictions import STEPS
from regband.cli.streams import complain
from regband.cli.writer import Writer
from regband.engine.threads import single_blas
from regband.errors import RegbandError, counted, listing
from regband.inference.grouped import Grouped
from regband.predictive.scales import can_undo
from regband.present.grids import COEFFICIENT, ROW, Headings, Style
from regband.reporting.summary import about_factors

_UNCHECKED = "No checks were run. To check a group, fit its rows alone."


class GroupSession(Writer):
    def __init__(self, model: Model, output: Output, by: list[str], new: New) -> None:
        if model.formula is None or model.scheduler:
            raise RegbandError("--by fits groups in this process. Give the data and a formula, and no --scheduler.")
        if new.new is not None and new.at:
            raise RegbandError("Give the new rows either with --new or with --at.")
        new.check(model)
        super().__init__(output, model.data, new.new)
        formula, file, method = asked_for(model)
        with single_blas():
            grouped = Grouped.of(formula, file, by, method)
        self.grouped, self.fits, given = grouped, Fits(grouped), pairs(new.at)
        self.new: Any = new.new and replace(file, path=new.new, sheet=new.new_sheet, footer=None)
        if given:
            groups = {
                use.name: [
                    each for text in given.pop(use.name) for each in ([text] if text in labels else text.split(","))
                ]
                for use, labels in zip(grouped.split.groups.uses, grouped.split.groups.labels)
                if use.name in given
            }
            self.new = combinations(groups | lists(grouped.example, given, model.decimal))
        self.remarks = [
            f"Each of the {counted(len(grouped), 'group')} of {listing(by)} is fitted on its own.",
            f"Method: {model.method}.",
        ]
        self.response = grouped.spec.response.name
        for note in self.fits.notes:
            complain(f"Note: {note}")

    def _show_values(self, table: pl.DataFrame, options: dict[str, Any], bounds: Headings = ROW) -> None:
        units = "in the original units" if options["back_transform"] else f"of {self.response}"
        if can_undo(self.grouped.spec) and not options["back_transform"]:
            units += ". For the original units, add --back-transform"
        self.show([table], Style(options["level"], bounds), [f"Values are {units}.", *self.remarks])

    def confint(self, level: Any, **options: Any) -> None:
        example, family = self.grouped.example, self.grouped.spec.family
        linked = (
            f"Estimates are on the scale of the link. For the {family.ratio}, add --back-transform." if family else ""
        )
        remarks = [about_factors(example) if options["back_transform"] else linked, *self.remarks, _UNCHECKED]
        self.show([self.fits.confint(level, **options)], Style(level, COEFFICIENT), remarks)

    @property
    def varied(self) -> list[str]:
        """The columns to which --at gives several values."""
        return [name for name, values in self.new.items() if len(set(values)) > 1] if isinstance(self.new, dict) else []

    def predict(self, **options: Any) -> None:
        options["keep"] = [*options["keep"], *self.varied]
        self._show_values(self.fits.predict(self.new, **options), options)

    def forecast(self, steps: int, **options: Any) -> None:
        self.remarks[-1] = "Each forecast starts from where its series last stood."
        self._show_values(self.fits.forecast(steps, self.new, **options), options, STEPS)
