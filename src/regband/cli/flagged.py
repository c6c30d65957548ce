"""The table of residuals, with a count of the rows that are outside their intervals."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from regband.cli.session import Session
from regband.errors import RegbandError, counted, percent
from regband.inference.confidence import Confidence
from regband.inference.new import NewRows
from regband.inference.residuals import LeftOut
from regband.present.grids import Style

_BOUNDS = {"pred": "interval from the other rows"}


def show_residuals(session: Session, level: Any, keep: list[str], only_outside: bool, back_transform: bool) -> None:
    """Text, and any table of only some rows, gives each row's number in its file."""
    levels, text = Confidence.of(level), session.format == "text"
    question = LeftOut.of(session.regression, levels, back_transform)
    if (numbered := text or only_outside) and "row" in keep:
        raise RegbandError("The result has its own column 'row'. Rename the one to keep.")
    rows, found = NewRows.open(session.regression, None, keep), Counter[float]()
    chances = {each: question.by_chance(each) for each in levels.values}

    def tables() -> Iterator[pl.DataFrame]:
        for batch, table in zip(rows.batches(), session.answers(question, rows)):
            for each, part in zip(levels.values, table["outside"].to_frame().iter_slices(len(batch) or 1)):
                found[each] += int(part["outside"].sum())
            if numbered:
                table.insert_column(0, pl.Series("row", np.resize(batch.place.positions(), len(table))))
                if len(rows.source.paths) > 1 and "file" not in keep:
                    table.insert_column(0, pl.lit(batch.place.origin).alias("file"))
            if only_outside:
                table = table.filter("outside")
            if text:  # the remarks say it once
                table = table.with_columns(table["note"].replace(list(chances.values()), None))
            yield table.drop("outside") if text and only_outside else table

    def counts() -> Iterator[str]:
        for each, chance in chances.items():
            verb = "is outside its" if found[each] == 1 else "are outside their"
            yield f"{counted(found[each], 'row')} {verb} {percent(each)} interval. {chance}"

    def remarks() -> Iterator[str]:
        yield from counts()
        yield session.units(back_transform, mean=False)

    style = Style(level, _BOUNDS, of_response=True, back_transform=back_transform, selected=only_outside)
    session.show(tables(), style, remarks(), rows)
    if not text:
        session.tell(counts())
