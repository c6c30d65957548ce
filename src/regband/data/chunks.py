"""Text files as UTF-8: in blocks of whole lines, and in chunks of whole rows that are quoted as Polars expects."""

import codecs
import io
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import islice
from typing import IO, Any

import numpy as np

from regband.arrays import Array
from regband.data.layout import COMMENT
from regband.data.stored import Stored
from regband.errors import RegbandError
from regband.frozen import frozen

CHUNK = 12 * 2**20  # characters read at a time; larger buffers would be mapped afresh each time
_SAMPLE, _PIECE = 2**20, 2**18
_UNICODE = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
_CODE_PAGES = [*(f"cp{page}" for page in (1252, 1250, 1251, 1253, 1254, 1255, 1256, 932, 949)), "gb18030", "big5"]
_VALUE = re.compile(rb' *(?:"|"?[-+$]?[\d.,:/-]*\d"?)\s*')  # a number, a date or a ditto mark
# What Polars cannot take as it is. @ stands for the separator, and ~ for spaces beside it.
_CELLS = rb"""(?<=\n) (?P<comment> (?:\#\ |```) .*)
    | (?<=[@\n]) (?: ~"(?P<escaped> [^"\n]* (?:\\"[^"\n]*)+ )"~     # as R writes a quotation mark
                   | ~(?P<quoted> "(?:[^"]++|"")*+ (?:"|\Z) )~      # it may go on in the next block
                   | (?P<bare> [^@\n"]*+ " [^@\n]* ) ) (?=[@\n]|\Z)"""
_SPACES = rb"| (?P<edge> (?<=\n)[ \t]+ | [ \t]+(?=\n) ) | (?P<gap> [ \t]{2,} | \t )"


@frozen
class Text:
    stored: Stored
    encoding: str
    notes: tuple[str, ...] = ()

    @classmethod
    def open(cls, stored: Stored, encoding: str | None) -> "Text":
        with stored.open() as stream:
            sample = stream.read(_SAMPLE)
        guess: str | None = encoding or "ascii"
        if not encoding and (not sample.isascii() or b"\0" in sample):  # a plain file does not pay for the import
            import chardet

            guess = chardet.detect(sample, max_bytes=_SAMPLE, include_encodings=_UNICODE + _CODE_PAGES)["encoding"]
        if not guess:
            raise RegbandError(f"{stored.name} is not text, Excel, Parquet or Arrow. Save the table as one of these.")
        name = codecs.lookup(guess).name
        if name in ("ascii", "utf-8", "utf-8-sig"):
            return cls(stored, "utf-8-sig" if sample.startswith(codecs.BOM_UTF8) else "utf-8")
        return cls(stored, name, (f"{stored.name} was read as {name} text.",) * (not encoding))

    def head(self, size: int) -> list[str]:
        with self.stored.open() as stream, io.TextIOWrapper(stream, self.encoding, "replace") as text:
            return text.readlines(size)

    def rows(self, head: list[str]) -> int:
        """A guess at the number of lines, which is never 0."""
        return max(self.stored.size * len(head) // sum(map(len, head)), 1)

    def blocks(self, skip: int = 0, size: int = 0) -> Iterator[bytes]:
        """Whole lines after the first `skip`. A blank line leads, or Polars would take `x^2` for compressed data."""
        with self.stored.open() as stream, ExitStack() as stack:
            as_stored = self.encoding == "utf-8" and b"\r" not in stream.read(2**16).replace(b"\r\n", b"")[:-1]
            stream.seek(0)
            text: IO[Any] = stream if as_stored else stack.enter_context(io.TextIOWrapper(stream, self.encoding))
            try:
                for _ in range(skip):
                    text.readline()
                if as_stored and skip and isinstance(stream, io.BufferedReader):
                    yield from _uncopied(stream, size or CHUNK)
                while block := text.read(size or CHUNK):
                    block, end = (part if as_stored else part.encode() for part in (block, text.readline()))
                    yield (block := b"".join([b"\n", block, end, b"\n" * (not end.endswith(b"\n"))]))
            except UnicodeError as error:
                raise self.undecodable() from error

    def undecodable(self) -> RegbandError:
        return RegbandError(
            f"{self.stored.name} is not {self.encoding.removesuffix('-sig')} text throughout. Name its "
            "encoding, as in --encoding cp1252 (in Python, rb.File(path, encoding=...))."
        )


def _uncopied(stream: IO[bytes], size: int) -> Iterator[bytes]:
    """All blocks but the last, each read in one piece together with the end of the line before it."""
    start = stream.tell()
    while stream.seek(start + size) and stream.readline().endswith(b"\n"):
        end = stream.tell()
        stream.seek(start - 1)
        yield stream.read(end - start + 1)
        start = end
    stream.seek(start)


def unix(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def _find(text: bytes) -> tuple[Array, Array, Array]:
    """Where the quotation marks and line ends are, and which ends are quoted. With no mark, the last end is enough."""
    if b'"' not in text:
        return np.empty(0, int), np.array([len(text) - 1]), np.array([False])
    pieces = np.split(np.frombuffer(text, np.uint8), range(_PIECE, len(text), _PIECE))  # which stay in the cache
    found = [np.flatnonzero((piece == ord('"')) | (piece == ord("\n"))) for piece in pieces]
    both = np.concatenate([some + i * _PIECE for i, some in enumerate(found)])
    is_mark = np.frombuffer(text, np.uint8)[both] == ord('"')
    return both[is_mark], both[~is_mark], np.logical_xor.accumulate(is_mark)[~is_mark]


@dataclass
class _Unclosed(Exception):
    line: int  # of the text at hand


@frozen
class Dialect:
    name: str
    separator: bytes
    width: int

    def chunks(self, blocks: Callable[[], Iterable[bytes]], skipped: int) -> Iterator[bytes]:
        """Cut the blocks at the ends of rows. Blank lines at the very end are no rows."""
        rest, done = b"", 0
        try:
            for block in blocks():
                text, rest = self._cut(b"\n" + rest + block[1:] if rest else block)
                done += 1
                if len(text) > 1:
                    yield text
            if rest.strip():
                raise _Unclosed(1)
        except _Unclosed as found:  # only now are the lines counted
            before = sum(unix(block).count(b"\n") - 1 for block in islice(blocks(), done)) - unix(rest).count(b"\n")
            raise RegbandError(
                f"A quotation mark in line {skipped + before + found.line} of {self.name} is never closed, or swallows "
                "the rows below it. Close or remove it. If it is a ditto mark, write the value out."
            ) from None

    def _cut(self, text: bytes) -> tuple[bytes, bytes]:
        """The whole rows, and the rest."""
        marks, breaks, quoted = _find(text)
        if not self._is_regular(text, marks):
            marks, breaks, quoted = _find(text := self._mended(unix(text)))
        for i in np.flatnonzero(quoted[:-1]):
            if self._swallows(text, breaks[i - 1 : i + 2]):
                raise _Unclosed(int(i))
        end = int(breaks[~quoted][-1]) + 1
        while end > 1 and text[end - 1 : end].isspace():
            end -= 1
        end = text.index(b"\n", end - 1) + 1
        return text[:end], text[end:]

    def _is_regular(self, text: bytes, marks: Array) -> bool:
        """There is no comment, no run of separating spaces, and quotation marks open and close cells by turns."""
        odd = [b"\n# ", b"\n```", *[b"  ", b"\n ", b" \n", b" \r", b"\t"] * (self.separator == b" ")]
        beside = np.frombuffer(text, np.uint8)[np.r_[marks[::2] - 1, marks[1::2] + 1]].tobytes()
        stray = beside.translate(None, b'"\r\n' + self.separator)
        return not stray and not any(each.strip(b"\n")[:1] in text and each in text for each in odd)

    def _mended(self, text: bytes) -> bytes:
        """A quotation mark opens a cell only at its start. Elsewhere it is text, as in 5" pipe, so it gets quoted."""

        def mended(match: re.Match[bytes]) -> bytes:
            cell = match[match.lastgroup or 0]
            if match.lastgroup == "bare" and cell.lstrip().startswith(b'"') and cell.count(b'"') % 2:
                raise _Unclosed(text.count(b"\n", 0, match.start()))
            if match.lastgroup in ("bare", "escaped"):
                return b'"' + cell.replace(b'\\"', b'"').replace(b'"', b'""') + b'"'
            return others.get(match.lastgroup or "", cell)

        others = {"comment": self.separator * self.width + COMMENT.encode(), "gap": b" ", "edge": b""}
        ends, padding = (rb"\ \t", b"") if self.separator == b" " else (b"\\x%02x" % self.separator[0], rb"\ *")
        cells = (_CELLS + _SPACES * (self.separator == b" ")).replace(b"~", padding).replace(b"@", ends)
        return re.sub(cells, mended, text, flags=re.VERBOSE)

    def _swallows(self, text: bytes, breaks: Array) -> bool:
        """Two lines that a quoted cell joins are rows if both have all their cells, and values in the same column."""
        above, below = (text[start + 1 : end].split(self.separator) for start, end in (breaks[:2], breaks[1:]))
        return len(below) >= self.width and any(
            _VALUE.fullmatch(a) and _VALUE.fullmatch(b) for a, b in zip(above, below)
        )
