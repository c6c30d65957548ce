"""Files are written whole or not at all, and never over an input. Tables are written a batch at a time."""

import os
import secrets
import shutil
import signal
import stat
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import polars as pl

from regband.errors import RegbandError, quote
from regband.present.words import plain


def output_path(path: object, inputs: Iterable[str | Path]) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise RegbandError(f"The output is a path, not a {type(path).__name__}.")
    target = Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib fails on ~draft.csv)
    try:
        status = target.stat()
    except FileNotFoundError:
        if not target.parent.is_dir():
            raise RegbandError(f"Cannot write {quote(path)}: its folder does not exist.") from None
        return target
    except (OSError, ValueError) as error:  # a name that is too long, a loop of links, a null byte
        raise unwritable(path, error) from error
    if stat.S_ISDIR(status.st_mode):
        raise RegbandError(f"Cannot write {quote(path)}: it is a folder.")
    if stat.S_ISREG(status.st_mode) and any(_is_same(status, source) for source in inputs):
        raise RegbandError(f"{quote(path)} is an input, and would be lost. Choose another name for the output.")
    return target


def _is_same(status: os.stat_result, source: str | Path) -> bool:
    try:
        return os.path.samestat(status, os.fstat(0) if str(source) == "-" else Path(source).stat())
    except OSError:
        return False


def unwritable(path: object, error: Exception) -> RegbandError:
    return RegbandError(f"Cannot write {quote(path)}: {getattr(error, 'strerror', None) or error}.")


@contextmanager
def _exit_on_sigterm() -> Iterator[None]:
    """By default SIGTERM ends Python with no `finally` run. A handler that the program has set is left alone."""
    ours = threading.current_thread() is threading.main_thread() and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    if ours:
        signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        yield
    finally:
        if ours:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


@contextmanager
def written(target: Path) -> Iterator[IO[bytes]]:
    """Write beside the target, and put the file in its place only when it is complete."""
    # A pipe or a device cannot be replaced, and /dev/stdout may lead to a file that others are writing to.
    direct = str(target).startswith(("/dev/std", "/dev/fd/")) or (target.exists() and not target.is_file())
    final = target if direct else target.resolve()
    draft = final if direct else final.with_name(f".regband-{secrets.token_hex(6)}.tmp")
    with _exit_on_sigterm():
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
            raise unwritable(target, error) from error
        finally:
            if not direct:
                with suppress(OSError):  # it has taken the target's place, or could not be made
                    draft.unlink()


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
