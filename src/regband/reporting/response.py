"""How the response is spoken of: its name and units, and whether a change in it is an amount or a percentage."""

from dataclasses import replace

import numpy as np

from regband.arrays import Array, Flags
from regband.data.batch import Use
from regband.data.excel import SheetReader
from regband.data.layout import fold
from regband.errors import counted, percent
from regband.formula.families import BINOMIAL, Family
from regband.frozen import frozen
from regband.inference.regression import Fitted, Regression
from regband.predictive.scales import IDENTITY, Scale, log_rate, undoing
from regband.present.plots.contents import Measure
from regband.present.units import Units
from regband.present.words import interval
from regband.reporting.summary import event
from regband.results import Result


def units_of(regression: Regression, use: Use) -> Units:
    """The decimal mark is the response's, so that one page has one."""
    readings, response = regression.estimate.readings, regression.estimate.design.spec.response.uses[0]
    return Units(readings[use].unit or _formatted(regression, use), readings[response].decimal == ",")


def _formatted(regression: Regression, use: Use) -> str:
    """The sign that a workbook's number format gives a column."""
    opened = regression.dependence.passes.source.opened if isinstance(regression, Fitted) else None
    reader = opened.table.readers[0] if opened and opened.table.sheet else None
    return reader.signs.get(fold(use.name), "") if isinstance(reader, SheetReader) else ""


def shown(regression: Regression, use: Use, value: float) -> str:
    """A predictor's value, with its currency or percent sign."""
    units = units_of(regression, use)
    return units.exactly(value) if units.sign else regression.estimate.shown(use, value)


def ends(table: Result, prefix: str = "conf") -> Array:
    """A row for each of the table's: the estimate and its two bounds."""
    return np.column_stack([table["estimate"], table[f"{prefix}_low"], table[f"{prefix}_high"]])


def is_clear(rows: Array) -> Flags:
    """For each row of `ends`, whether its interval lies on one side of 0."""
    return (rows[:, 1] > 0) | (rows[:, 2] < 0)


@frozen
class Response:
    """Every sentence, table and axis about the response takes its words from here."""

    values: Measure  # of predictions and means
    changes: Measure  # of coefficients
    rate: float | None  # where a change multiplies: the logarithm of its factor, for 1 on the line
    level: float
    family: Family | None = None  # its coefficients multiply, while its averages are on the scale of the values
    event: str = ""  # what a binomial response counts
    chance: bool = False  # a single case is 0 or 1, so that its interval says nothing

    @classmethod
    def of(cls, regression: Regression, scale: Scale, level: float) -> "Response":
        spec = regression.estimate.design.spec
        column, undone = spec.response.uses[0], undoing(spec)

        def measure(name: str) -> Measure:
            """Only the column itself is in the column's units."""
            units = units_of(regression, column)
            return Measure(name, units if name.strip("`") == column.name else replace(units, sign=""))

        on_line = measure(spec.response.name)
        values = on_line if scale is IDENTITY else measure(scale.name)
        percentages = replace(on_line.units, sign="%")
        if spec.family is BINOMIAL:
            what = event(regression.estimate)
            chance = what != values.name or not spec.weights
            values = Measure(f"chance of {what}" if chance else values.name, percentages)
            odds = Measure(f"the odds of {what}", percentages, 0)
            return cls(values, odds, log_rate(spec), level, BINOMIAL, what, chance)
        if spec.family:
            return cls(values, Measure(values.name, percentages, 0), log_rate(spec), level, spec.family)
        if regression.estimate.readings[column].kind == "date" and spec.response.node.kind == "name":
            dates, days = replace(values.units, date=True), replace(values.units, word=" days")
            return cls(values._replace(units=dates), Measure(values.name, days, 0), None, level)
        if undone is None or not undone.logarithm:
            return cls(values, on_line._replace(null=0), None, level)
        multiplied = undone.name + (f" + {-undone.floor:g}" if undone.floor else "")
        return cls(values, Measure(multiplied, percentages, 0), log_rate(spec), level)

    @property
    def averaged(self) -> "Response":
        """For average effects and differences of adjusted means."""
        if self.family is None:
            return self
        return replace(self, changes=Measure(self.subject, self.values.units, 0), rate=None, family=None)

    @property
    def summed(self) -> "Response":
        """For a total, which under the binomial family is a count."""
        if not self.event:
            return self
        count = Measure(f"number of events ({self.event})", replace(self.values.units, sign=""))
        return replace(self, values=count, event="", chance=False)

    @property
    def subject(self) -> str:
        """The values' name as a sentence has it."""
        return "the " * self.chance + self.values.name

    @property
    def purposes(self) -> dict[str, str]:
        """The intervals of a row by their prefix, the one to lead with first."""
        if self.event:
            return {"conf": ""} if self.chance else {"conf": "for the average", "pred": "for a single case"}
        return {"pred": "for a single case", "conf": "for the average"}

    @property
    def leading(self) -> str:
        """The prefix of the interval to lead with."""
        return next(iter(self.purposes))

    @property
    def ratios(self) -> Measure:
        """What a difference on the line is, once it is turned into a factor."""
        name = f"{self.family.ratio.capitalize()} for" if self.family else "Factor on"
        return Measure(f"{name} {self.event or self.changes.name}", replace(self.changes.units, sign=""), 1)

    @property
    def interval(self) -> str:
        return f"{self.values.units.marked(percent(self.level))} interval"

    def count(self, count: int, noun: str) -> str:
        return self.values.units.marked(counted(count, noun))

    def changed(self, differences: Array) -> Array:
        """Differences on the line, in the units of `changes`."""
        with np.errstate(over="ignore"):
            return differences if self.rate is None else np.expm1(self.rate * differences)

    def value(self, row: Array, among: Array) -> str:
        """An estimate with its bounds: $420 (95% interval $380 to $470). It is rounded as the rows it is `among`."""
        estimate, bounds = _cells(self.values.units, row[None], _place(self.values.units, among))[0]
        return estimate if bounds == "-" else f"{estimate} ({self.interval} {bounds})"

    def change(self, row: Array, among: Array | None = None) -> str:
        """A difference on the line with its bounds, as a clause: price is 4% higher (95% interval 1% to 7%)."""
        (name, units, _), (estimate, low, high) = self.changes, self.changed(row)
        place = self._ratio_place(row) if self.family else self._change_place(row[None] if among is None else among)

        def size(value: float, points: str = "") -> str:
            return units.write(abs(value), place, points="%" if self.rate else points)

        verb = "are" if self.family is BINOMIAL else "is"  # the odds
        down, up = ("earlier", "later") if self.values.units.date else ("lower", "higher")
        said = f"{name} {verb} {size(estimate, ' percentage points')} {down if estimate < 0 else up}"
        if self.family:
            ((ratio, bounds),) = self._ratio_cells(row[None])
            doubt = ", but the direction is open" * bool(low <= 0 <= high)
            return f"{said}{doubt}: the {self.family.ratio} is {ratio} ({self.interval} {bounds})"
        if low <= 0 <= high:
            return f"{said}, but the direction is open ({self.interval} {size(low)} {down} to {size(high)} {up})"
        near, far = sorted([low, high], key=abs)
        return f"{said} ({self.interval} {size(near)} to {size(far)})"

    def value_columns(self, heading: str, table: Result, purposes: dict[str, str]) -> dict[str, list[str]]:
        """The estimates, and an interval for each prefix in `purposes`, all rounded alike."""
        first, columns = ends(table, next(iter(purposes))), {}
        for prefix, purpose in purposes.items():
            cells = _cells(self.values.units, ends(table, prefix), _place(self.values.units, first))
            columns[heading] = [estimate for estimate, _ in cells]
            columns[f"{self.interval} {purpose}".strip()] = [bounds for _, bounds in cells]
        return columns

    def _change_place(self, rows: Array) -> int:
        """A percentage has far more room above it than below, so it is rounded by the room below."""
        changed = self.changed(rows)
        with np.errstate(invalid="ignore"):
            widths = changed[:, 2] - changed[:, 1] if self.rate is None else 2 * (changed[:, 0] - changed[:, 1])
        return self.changes.units.place(changed.ravel(), widths)

    def _ratio_place(self, row: Array) -> int:
        """Ratios differ in size, so each is rounded by the room below it."""
        ratio, low, _ = 1 + self.changed(row)
        return self.ratios.units.place([ratio, low], [2 * (float(ratio) - float(low))])

    def _ratio_cells(self, rows: Array) -> list[tuple[str, str]]:
        write = self.ratios.units.write
        texts = ([write(1 + each, self._ratio_place(row)) for each in self.changed(row)] for row in rows)
        return [(ratio, interval(low, high)) for ratio, low, high in texts]

    def change_columns(self, rows: Array) -> dict[str, list[str]]:
        if self.family:
            heading, cells = self.family.ratio.capitalize(), self._ratio_cells(rows)
        else:
            points, place = self.changes.units.sign == "%" and self.rate is None, self._change_place(rows)
            cells = _cells(self.changes.units, self.changed(rows), place, signed=True, points="" if points else "%")
            heading = "Difference" + ", in percentage points" * points
        return {heading: [estimate for estimate, _ in cells], self.interval: [bounds for _, bounds in cells]}


def _place(units: Units, rows: Array) -> int:
    with np.errstate(invalid="ignore"):
        return units.place(rows.ravel(), rows[:, 2] - rows[:, 1])


def _cells(units: Units, rows: Array, place: int, signed: bool = False, points: str = "%") -> list[tuple[str, str]]:
    """Each row's estimate and interval."""
    texts = ([units.write(value, place, signed, points) for value in row] for row in rows)
    return [(estimate, interval(low, high)) for estimate, low, high in texts]
