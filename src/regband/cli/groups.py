"""Commands under --by, which give one table for all the groups."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from regband.by import Fits
from regband.cli.at import combinations, lists
from regband.cli.fitting import asked_for
from regband.cli.options import Model, New, Output, pairs
from regband.cli.predictions import RELATED, STEPS, with_total
from regband.cli.writer import Writer
from regband.engine.threads import single_blas
from regband.errors import RegbandError, counted, listing
from regband.inference import by_group
from regband.inference.confidence import Confidence
from regband.inference.grouped import Grouped
from regband.inference.prediction import Prediction
from regband.predictive.scales import can_undo
from regband.present.frames import to_polars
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
            f"Method: {model.method}{_allowing_for(model)}.",
        ]
        self.response = grouped.spec.response.name
        self.tell(self.fits.notes)

    def _show(self, tables: list[pl.DataFrame], style: Style, remarks: list[str], own: Any = ()) -> None:
        if self.workbook:
            from regband.cli.sheets import write_groups

            write_groups(self, self.grouped.example, tables, style, remarks, own)
        else:
            self.show(tables, style, remarks)

    def _show_values(
        self, tables: list[pl.DataFrame], options: dict[str, Any], bounds: Headings, own: Any = ()
    ) -> None:
        undone = options["back_transform"]
        units = "in the original units" if undone else f"of {self.response}"
        if can_undo(self.grouped.spec) and not undone:
            units += ". For the original units, add --back-transform"
        style = Style(options["level"], bounds, of_response=True, back_transform=undone)
        self._show(tables, style, [f"Values are {units}.", *self.remarks], own)

    def confint(self, level: Any, **options: Any) -> None:
        example, family = self.grouped.example, self.grouped.spec.family
        linked = (
            f"Estimates are on the scale of the link. For the {family.ratio}, add --back-transform." if family else ""
        )
        remarks = [about_factors(example) if options["back_transform"] else linked, *self.remarks, _UNCHECKED]
        self._show([self.fits.confint(level, **options)], Style(level, COEFFICIENT), remarks)

    @property
    def varied(self) -> list[str]:
        """The columns to which --at gives several values."""
        return [name for name, values in self.new.items() if len(set(values)) > 1] if isinstance(self.new, dict) else []

    def predict(self, keep: Sequence[str], **options: Any) -> None:
        if not self.workbook:
            self._show_values([self.fits.predict(self.new, keep=[*keep, *self.varied], **options)], options, ROW)
            return
        from regband.cli.sheets import own_rows

        levels = Confidence.of(options["level"], options["side"])
        asked = options["interval"], levels, options["errors"], options["back_transform"], options["simultaneous"]
        with single_blas():
            result, source, rows = by_group.predict(self.grouped, self.new, (), lambda one: Prediction.of(one, *asked))
        own = own_rows(self, source, keep, rows)
        given = [each.name for each in own if each.name in self.grouped.keys.columns]
        self._show_values([to_polars(result).drop(given)], options, ROW, own)

    def forecast(self, steps: int, total: bool, **options: Any) -> None:
        self.remarks[-1] = "Each forecast starts from where its series last stood."
        tables, clock = [self.fits.forecast(steps, self.new, **options)], self.grouped.example.clock
        if total and clock:
            summed = self.fits.forecast(steps, self.new, total=True, **options)
            tables = with_total(tables[0], summed, clock.name, self.format == "text")
            self.remarks += [RELATED] * (steps > 1)
        self._show_values(tables, options, STEPS)


def _allowing_for(model: Model) -> str:
    if model.cluster:
        return f", with the clusters of {listing(model.cluster)}"
    return f", along {model.time}" if model.time else ""
