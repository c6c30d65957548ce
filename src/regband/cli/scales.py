"""Predictions of a transformed response, with its original units beside them."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from regband.inference.new import NewRows
from regband.inference.prediction import Prediction
from regband.predictive.scales import IDENTITY, can_undo, scale_of
from regband.present.frames import to_polars


def on_both_scales(question: Prediction, rows: NewRows) -> Iterator[pl.DataFrame]:
    """Each row on the formula's scale and, below it, in the original units."""
    spec = question.regression.estimate.design.spec
    if question.scale is not IDENTITY or not can_undo(spec):
        yield from map(to_polars, rows.answers(question))
        return
    names = spec.response.name, scale_of(spec, True).name
    for results in zip(rows.answers(question), rows.answers(replace(question, scale=scale_of(spec, True)))):
        tables = [to_polars(result) for result in results]
        place = tables[0].get_column_index("estimate")
        named = [table.insert_column(place, pl.lit(name).alias("units of")) for table, name in zip(tables, names)]
        both = pl.concat([table.with_row_index("\0") for table in reversed(named)], how="diagonal")
        yield both.sort("\0", both["units of"] != names[0]).drop("\0")
