"""The bytes behind a path, and proof that they have not changed."""

import gzip
import io
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from regband.data.frames import unreadable
from regband.errors import RegbandError
from regband.frozen import frozen


@frozen
class Stored:
    """A file as it was when first opened, or the content of a pipe, which can be read only once."""

    name: str
    content: Path | bytes
    size: int
    modified: int = 0
    keys: tuple[tuple[str, str], ...] = ()  # from folders such as year=2020

    @classmethod
    def at(cls, path: Path) -> "Stored":
        try:
            if str(path) == "-" or not path.is_file():
                if str(path) == "-" and sys.stdin is None:
                    raise RegbandError("Standard input is closed. Name a file.")
                content = sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()
                return cls("standard input" if str(path) == "-" else path.name, content, len(content))
            status = path.stat()
        except OSError as error:
            raise unreadable(str(path), error) from error
        return cls(path.name, path.absolute(), status.st_size, status.st_mtime_ns)

    def verify(self) -> None:
        if isinstance(self.content, Path):
            try:
                status = self.content.stat()
            except OSError as error:
                raise unreadable(str(self.content), error) from error
            if (status.st_size, status.st_mtime_ns) != (self.size, self.modified):
                raise RegbandError(f"{self.content} has changed since it was first read. Fit the model again.")

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The bytes, unpacked if they are gzipped."""
        self.verify()
        try:
            with self.content.open("rb") if isinstance(self.content, Path) else io.BytesIO(self.content) as stream:
                packed = stream.read(2) == b"\x1f\x8b"
                stream.seek(0)
                yield cast(IO[bytes], gzip.open(stream)) if packed else stream  # noqa: SIM115
        except (OSError, EOFError, zlib.error) as error:
            raise unreadable(self.name, error) from error
        self.verify()
