"""Text files as lines: the first few to look at, and all of them in chunks of whole records."""

import codecs
import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import IO, Any

from regband.data.stored import Stored
from regband.errors import RegbandError

CHUNK = 2**24  # characters read at a time
TAIL = 2**16  # about this much is held back for the last chunk, where a footer would be
_HEAD = 2**20
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]


@dataclass(frozen=True)
class Text:
    stored: Stored
    encoding: str
    notes: tuple[str, ...] = ()

    @classmethod
    def open(cls, stored: Stored, encoding: str | None) -> "Text":
        with stored.open() as stream:
            head = stream.read(_HEAD)
        guess = encoding or _guess(head)
        if guess is None:
            raise RegbandError(f"{stored.name} is not text, Excel, Parquet or Arrow. Save the table as one of these.")
        name = codecs.lookup(guess).name
        if name in ("ascii", "utf-8", "utf-8-sig"):  # only the head was seen, and UTF-8 includes ASCII
            return cls(stored, "utf-8-sig" if head.startswith(codecs.BOM_UTF8) else "utf-8")
        return cls(stored, name, (f"{stored.name} was read as {name} text.",) * (not encoding))

    def head(self, count: int) -> list[str]:
        with self.stored.open() as stream:
            text = io.StringIO(stream.read(_HEAD).decode(self.encoding, "replace"), newline=None)
        lines = [line.rstrip("\n") for line in islice(text, count)]
        if not any(map(str.strip, lines)):
            raise RegbandError(f"{self.stored.name} is empty.")
        return lines

    def rows(self, head: list[str]) -> int:
        """A guess at the number of lines."""
        return self.stored.size * len(head) // (sum(map(len, head)) + len(head))

    def chunks(self, skip: int = 0) -> Iterator[tuple[bytes, bool]]:
        """Whole records after `skip` lines, as UTF-8, and whether they end the file."""
        pending = b""
        for chunk in self._records(skip):
            if pending:
                yield pending, False
            pending = chunk
        if len(pending) > 4 * TAIL and (end := _record_end(pending, len(pending) - TAIL)):
            yield pending[:end], False
            pending = pending[end:]
        yield pending + b"\n" * (pending[-1:] not in b"\n"), True  # Polars panics on a bare quotation mark at the end

    def _records(self, skip: int) -> Iterator[bytes]:
        with self.stored.open() as stream, self.decoding():
            text: IO[Any] = stream
            if self.encoding != "utf-8" or b"\r" in stream.read(TAIL).replace(b"\r\n", b"")[:-1]:
                text = io.TextIOWrapper(stream, self.encoding)  # it also turns every kind of line end into \n
            stream.seek(0)

            def utf8(part: str | bytes) -> bytes:
                return part.encode() if isinstance(part, str) else part

            for _ in range(skip):
                text.readline()
            while chunk := utf8(text.read(CHUNK)):
                parts, quotes = [chunk], chunk.count(b'"') if b'"' in chunk else 0
                while len(parts) < 2 or (quotes % 2 and len(parts) < 1000):  # after that, the odd mark is a stray one
                    parts.append(utf8(text.readline()))
                    quotes += parts[-1].count(b'"')
                yield b"".join(parts)

    @contextmanager
    def decoding(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError as error:
            raise RegbandError(
                f"{self.stored.name} is not {self.encoding.removesuffix('-sig')} text throughout. Name its "
                "encoding, as in --encoding cp1252 (in Python, rb.File(path, encoding=...))."
            ) from error


def _guess(head: bytes) -> str | None:
    if head.isascii() and b"\0" not in head:  # nothing to guess, so a clean file does not pay for the import
        return "ascii"
    import chardet

    return chardet.detect(head, max_bytes=_HEAD, include_encodings=_ENCODINGS)["encoding"]


def _record_end(text: bytes, before: int) -> int:
    """Just past a line end that is outside quotation marks, near `before`; 0 if there is no line end."""
    end = first = text.rfind(b"\n", 0, before) + 1
    quotes = text.count(b'"', 0, end) if b'"' in text else 0
    for _ in range(1000):
        if quotes % 2 == 0 and end:
            return end
        previous = text.rfind(b"\n", 0, max(end - 1, 0)) + 1
        quotes, end = quotes - text.count(b'"', previous, end), previous
    return first  # the odd mark is a stray one
