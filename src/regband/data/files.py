"""Open a path or a glob. A file's first bytes tell its format, whatever it is called."""

import glob
import os
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from regband.data.batch import Table
from regband.data.chunks import Text
from regband.data.columnar import open_columnar
from regband.data.forks import require_threads
from regband.data.options import File
from regband.data.records import open_records
from regband.data.statistical import open_statistical
from regband.data.stored import Stored
from regband.data.text import open_text
from regband.errors import RegbandError, counted, listing, quote, suggest

_COLUMNAR = {b"PAR1": "parquet", b"ARROW1": "arrow", b"\xff\xff\xff\xff": "arrow stream"}
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_STATISTICAL = {
    b"<stata_dta>": "dta",
    **{bytes([version, order, 1]): "dta" for version in range(104, 116) for order in (1, 2)},
    b"$FL2": "sav",
    b"$FL3": "sav",
    bytes(12) + b"\xc2\xea\x81\x60": "sas7bdat",
    b"HEADER RECORD*******LIB": "xport",
}


def expand(pattern: str | Path) -> list[Path]:
    """The files that a path or a glob stands for, in order of name."""
    path = Path(os.path.expanduser(pattern))  # noqa: PTH111 (pathlib fails on ~$book.xlsx)
    try:
        if path.is_dir():
            raise RegbandError(
                f"{path} is a folder. Name a file, or files with a glob such as '{path / '**' / '*.parquet'}'."
            )
        if str(path) == "-" or path.exists():
            return [path]
        matches = [Path(name) for name in sorted(glob.glob(str(path), recursive=True)) if Path(name).is_file()]  # noqa: PTH207
        beside = [other.name for other in path.parent.iterdir()] if not matches and path.parent.is_dir() else []
    except (OSError, ValueError) as error:
        if isinstance(error, RegbandError):
            raise
        matches, beside = [], []
    if not matches:
        hint = suggest(path.name, beside)
        raise RegbandError(f"There is no file {quote(pattern)}. {hint if hint.endswith('?') else 'Check the path.'}")
    return matches


def open_files(options: File, names: Collection[str]) -> list[Table]:
    """A table for each file that has rows, or else for the first. The first carries the notes and paths of all."""
    files = _stored(options, names)
    filled = [file for file in files if not _is_blank(file)] or files[:1]
    tables = [replace(_open(file, options, names), origin=file.name) for file in filled]
    first, *more = tables = [table for table in tables if table.rows] or tables[:1]
    notes = [note for table in tables[:3] for note in table.notes]
    if others := sum(bool(table.notes) for table in tables[3:]):
        notes.append(f"{counted(others, 'more file')} had such notes.")
    if empty := {file.name for file in files} - {table.origin for table in tables}:
        notes.append(f"There are no rows in {listing(sorted(empty), 3)}.")
    paths = [str(file.content) for file in files if isinstance(file.content, Path)]
    return [replace(first, notes=tuple(notes), paths=("-",) if str(options.path) == "-" else tuple(paths)), *more]


def sheets(options: File) -> Iterator[tuple[str | None, Table]]:
    """The tables of the first file: one for each sheet of a workbook, and otherwise one."""
    files = _stored(options, ())
    stored = next((file for file in files if not _is_blank(file)), files[0])
    if _start(stored).startswith(_WORKBOOKS):
        from regband.data.excel import read_sheets

        for sheet in read_sheets(stored, options.sheet):
            yield sheet, _open(stored, replace(options, sheet=sheet), ())
    else:
        yield None, _open(stored, options, ())


def _stored(options: File, names: Collection[str]) -> list[Stored]:
    """Each has a name of its own, which does not tell its folder. A key that all share counts only if it is named."""
    require_threads()
    paths = expand(Path(options.path))
    keys = [re.findall(r"([^/=]+)=([^/]*)/", path.absolute().as_posix()) for path in paths]
    shared = {pair for pair in set(keys[0]).intersection(*keys) if pair[0] not in names}
    files = [replace(Stored.at(path), keys=tuple(k for k in own if k not in shared)) for path, own in zip(paths, keys)]
    if len({file.name for file in files}) == len(files):
        return files
    return [replace(file, name=f"{file.name} (file {number} of {len(files)})") for number, file in enumerate(files, 1)]


def _start(stored: Stored) -> bytes:
    with stored.open() as stream:
        return stream.read(2**16)


def _is_blank(stored: Stored) -> bool:
    return not _start(stored).strip(b" \t\r\n\0\xef\xbb\xbf\xff\xfe")  # spaces and byte-order marks


def _open(stored: Stored, options: File, names: Collection[str]) -> Table:
    if _is_blank(stored):
        raise RegbandError(f"{stored.name} is empty.")
    start = _start(stored)
    if start.startswith(_WORKBOOKS):
        from regband.data.excel import open_excel

        return open_excel(stored, options, names)
    _refuse_unused(stored, options, "sheet")
    for magic, kind in _COLUMNAR.items():
        if start.startswith(magic):
            _refuse_unused(stored, options, "footer")
            return open_columnar(stored, kind)
    for magic, kind in _STATISTICAL.items():
        if start.startswith(magic):
            _refuse_unused(stored, options, "footer")
            return open_statistical(stored, kind, options.encoding, names)
    ending = "" if isinstance(stored.content, bytes) else stored.content.suffix.lower()
    if ending in (".parquet", ".arrow", ".feather", ".xlsx", ".dta", ".sav", ".sas7bdat"):
        raise RegbandError(f"{stored.name} is damaged: it does not start as such a file does.")
    text = Text.open(stored, options.encoding)
    if ending in (".json", ".jsonl", ".ndjson") or "".join(text.head(100)).lstrip().startswith('{"'):
        _refuse_unused(stored, options, "footer")
        return open_records(text)
    return open_text(text, options, names)


def _refuse_unused(stored: Stored, options: File, *names: str) -> None:
    for name in names:
        if getattr(options, name):
            raise RegbandError(f"The option {name} does not apply to a file such as {stored.name}. Leave it out.")
