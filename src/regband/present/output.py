"""Files are written whole or not at all, and never over an input. Tables are written a batch at a time."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import polars as pl

from regband.errors import RegbandError, quote
from regband.present.words import plain


def output_path(path: object, inputs: Iterable[str | Path]) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise RegbandError(f"The output is a path, not a {type(path).__name__}.")
    target = Path(path).expanduser()
    if target.is_dir() or not target.parent.is_dir():
        raise RegbandError(
            f"Cannot write {quote(path)}: {'it is a folder' if target.is_dir() else 'its folder does not exist'}."
        )
    if target.is_file() and any(Path(source).exists() and target.samefile(source) for source in inputs):
        raise RegbandError(f"{quote(path)} is an input, and would be lost. Choose another name for the output.")
    return target


@contextmanager
def written(target: Path) -> Iterator[IO[bytes]]:
    """Write beside the target, and put the file in its place only when it is complete."""
    # A pipe or a device cannot be replaced, and /dev/stdout may lead to a file that others are writing to.
    direct = str(target).startswith(("/dev/std", "/dev/fd/")) or (target.exists() and not target.is_file())
    final = target if direct else target.resolve()
    draft = final if direct else final.with_name(f".regband-{secrets.token_hex(6)}.tmp")
    try:
        with draft.open("ab") as stream:
            yield stream
        if not direct:
            if final.exists():
                shutil.copymode(final, draft)
            draft.replace(final)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise RegbandError(f"Cannot write {quote(target)}: {error.strerror or error}.") from error
    finally:
        if not direct:
            draft.unlink(missing_ok=True)


def _inert(cells: pl.Series) -> pl.Series:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    if len(odd := cells.filter(cells.str.contains(r"[\p{Cc}\p{Cf}]")).unique()):
        cells = cells.replace({cell: plain(cell, keep="\n") for cell in odd})
    risky = cells.str.contains(r"^\s*[-=+@]") & cells.cast(pl.Float64, strict=False).is_null()
    return ("'" + cells).zip_with(risky, cells).alias(cells.name) if risky.any() else cells


def as_csv(tables: Iterable[pl.DataFrame]) -> Iterator[str]:
    for position, table in enumerate(tables):
        table = table.with_columns(_inert(column) for column in table if column.dtype == pl.String)
        table.columns = _inert(pl.Series(table.columns)).to_list()
        yield table.write_csv(include_header=not position)


def as_json(tables: Iterable[pl.DataFrame]) -> Iterator[str]:
    """One list of row objects. JSON has no infinity, so the open side of an interval is null."""
    lead = "[\n"
    for table in tables:
        if len(table):
            yield lead + table.write_ndjson().rstrip("\n").replace("\n", ",\n")
            lead = ",\n"
    yield "[]\n" if lead == "[\n" else "\n]\n"
