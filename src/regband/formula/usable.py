"""Which rows are used, which are dropped, and which are refused."""

from collections.abc import Mapping, Sequence

import numpy as np

from regband.arrays import Array
from regband.data.batch import Batch, Place
from regband.errors import RegbandError, counted, listing, quote
from regband.formula.weights import Weights
from regband.limits import LARGEST

Dropped = dict[tuple[str, str], int]  # rows by (reason, column); ("missing", "") counts each row once


def usable(batch: Batch, weights: Weights | None) -> tuple[Array, Dropped]:
    """The positions of rows that are complete and have a positive weight, and a count of the others."""
    missing = {name: absent for name, absent in batch.missing().items() if absent.any()}
    dropped = {("missing", name): int(absent.sum()) for name, absent in missing.items()}
    keep = np.ones(len(batch), bool)
    if missing:
        keep = ~np.logical_or.reduce(list(missing.values()))
        dropped["missing", ""] = len(batch) - int(keep.sum())
    if weights is not None:
        values = weights.of(batch.values)
        refuse_weights(values, weights.name, batch.place)
        if (zero := keep & (values == 0)).any():
            dropped["zero", weights.name] = int(zero.sum())
            keep &= ~zero
    return np.flatnonzero(keep), dropped


def refuse_weights(values: Array, name: str, place: Place) -> None:
    if (bad := (values < 0) | (values > LARGEST)).any():
        row = int(bad.argmax())
        raise RegbandError(
            f"The weight{' in column' * name.isidentifier()} {quote(name)} is {values[row]:g} in {place.name(row)}. "
            "Weights are inverse variances, so they must be finite and not negative. Correct it, or leave the row out."
        )


def refuse_infinite(matrix: Array, names: Sequence[str], place: Place) -> None:
    bad = ~(np.abs(matrix) <= LARGEST)
    if bad.any():
        row = int(bad.any(axis=0).argmax())
        term = int(bad[:, row].argmax())
        value = matrix[term, row]
        if np.isfinite(value):
            raise RegbandError(
                f"{names[term]} is too large in {place.name(row)}, past the limit of {LARGEST:g}. Use larger units."
            )
        fix = "A logarithm needs values above 0; log1p() allows 0" if "log" in names[term] else "Correct the value"
        fix = "An exposure must be above 0. Correct it" if names[term].startswith("offset(log") else fix
        raise RegbandError(
            f"{names[term]} is {'undefined' if np.isnan(value) else 'infinite'} in {place.name(row)}. "
            f"{fix}, or leave the row out."
        )


def dropped_notes(dropped: Mapping[tuple[str, str], int]) -> list[str]:
    notes = []
    if total := dropped.get(("missing", "")):
        columns = [
            f"{name}: {count:,}" for (reason, name), count in sorted(dropped.items()) if reason == "missing" and name
        ]
        notes.append(f"Dropped {counted(total, 'row')} with a missing value ({listing(columns, 12)}).")
    for (reason, name), count in dropped.items():
        if reason == "zero":
            notes.append(f"Dropped {counted(count, 'row')} whose weight in {quote(name)} is 0.")
    return notes


def no_rows(dropped: Mapping[tuple[str, str], int]) -> RegbandError:
    return RegbandError(
        " ".join(["There are no rows to fit.", *dropped_notes(dropped)]) if dropped else "The data has no rows."
    )
