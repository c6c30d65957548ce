"""Open a path or a glob. A file's first bytes tell its format, whatever it is called."""

import glob
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from regband.data.batch import Table
from regband.data.chunks import Text
from regband.data.columnar import open_columnar
from regband.data.layout import fold
from regband.data.options import File
from regband.data.records import open_records
from regband.data.stored import Stored
from regband.data.text import open_text
from regband.errors import RegbandError, quote, suggest

_COLUMNAR = {b"PAR1": "parquet", b"ARROW1": "arrow", b"\xff\xff\xff\xff": "arrow stream"}
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def expand(pattern: str | Path) -> list[Path]:
    """The files that a path or a glob stands for, in order of name."""
    path = Path(pattern).expanduser()
    try:
        if path.is_dir():
            raise RegbandError(f"{path} is a folder. Name a file, or files with a glob such as '{path / '*.parquet'}'.")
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


def open_files(options: File, names: Collection[str]) -> Table:
    paths = expand(Path(options.path))
    several = len({path.name for path in paths}) < len(paths)
    stored = [replace(Stored.at(path), name=str(path)) if several else Stored.at(path) for path in paths]
    tables = [_open(file, options, names) for file in stored]
    folded = [set(map(fold, table.numeric)) for table in tables]
    return replace(
        tables[0],
        readers=[reader for table in tables for reader in table.readers],
        rows=sum(table.rows or 0 for table in tables),
        numeric=[name for name in tables[0].numeric if all(fold(name) in numeric for numeric in folded)],
        paths=tuple(str(file.content) for file in stored if isinstance(file.content, Path)),
        notes=tuple(note for table in tables[:3] for note in table.notes),
    )


def _open(stored: Stored, options: File, names: Collection[str]) -> Table:
    with stored.open() as stream:
        start = stream.read(64)
    if start.startswith(_WORKBOOKS):
        from regband.data.excel import open_excel

        return open_excel(stored, options, names)
    _refuse_unused(stored, options, "sheet")
    for magic, kind in _COLUMNAR.items():
        if start.startswith(magic):
            _refuse_unused(stored, options, "footer")
            return open_columnar(stored, kind)
    if stored.name.lower().endswith((".parquet", ".arrow", ".feather", ".xlsx")):
        raise RegbandError(f"{stored.name} is empty or damaged: it does not start as such a file does.")
    text = Text.open(stored, options.encoding)
    if stored.name.lower().endswith((".json", ".jsonl", ".ndjson")) or "".join(text.head(5)).lstrip().startswith('{"'):
        _refuse_unused(stored, options, "footer")
        return open_records(text)
    return open_text(text, options, names)


def _refuse_unused(stored: Stored, options: File, *names: str) -> None:
    for name in names:
        if getattr(options, name):
            raise RegbandError(f"The option {name} does not apply to a file such as {stored.name}. Leave it out.")
