"""The standard streams, and messages in the words of the command line."""

import errno
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from regband.errors import RegbandError

_OPTIONS = (
    "method|family|errors|cluster|time|weights|at|new|x|by|to|keep|above|below|solve_for|simultaneous|back_transform|"
    "steps|terms|order|interval|compare|total"
)


class ClosedPipe(Exception):
    """The reader of the output has gone. Typer would catch Python's own error and exit with 1."""


@contextmanager
def reporting_closed_pipes() -> Iterator[None]:
    """The file that -o names may be a pipe too."""
    try:
        yield
    except BrokenPipeError:
        raise ClosedPipe from None


def for_shell(text: str) -> str:
    """Turn the Python spelling of an option or a call into the command line's."""
    text = re.sub(r" \(in Python, [^()]*\([^()]*\)\)", "", text)
    text = re.sub(r"at=\{'(\w+)': \[?([\w, ]+)\]?\}", lambda at: f"--at {at[1]}={at[2].replace(' ', '')}", text)
    text = re.sub(r"cluster=\['(\w+)', '(\w+)'\]", r"--cluster \1 --cluster \2", text)
    text = re.sub(r"\bconfint\(back_transform=True\)", "regband fit --back-transform", text)
    text = re.sub(r"\bfit\.confint\(\)", "--all-terms", text)
    text = re.sub(r"\bfit\.(\w+)\(\)", r"regband \1", text)

    def option(match: re.Match[str]) -> str:
        return f"--{match[1].replace('_', '-')} {match[3] or ''}".strip()

    return re.sub(rf"""(?<!\S)(?<!--at )({_OPTIONS})=(?:(["'])([^"']*)\2|True|(?=[\s.,;]))""", option, text)


def complain(text: str) -> None:
    from regband.present.words import plain

    if sys.stderr is not None:  # print would fall back on standard output
        with suppress(OSError):
            print(plain(for_shell(text)), file=sys.stderr)


def emit(pieces: Iterable[str], encoding: str | None = None) -> None:
    """Write to standard output, by default in its own encoding."""
    if sys.stdout is None:
        raise RegbandError("Standard output is closed. Name a file with -o.")
    for piece in pieces:
        rest = memoryview(piece.encode(encoding or sys.stdout.encoding, "backslashreplace"))
        try:
            while rest:  # under python -u, a write can stop short with no error
                rest = rest[sys.stdout.buffer.write(rest) :]
            sys.stdout.buffer.flush()
        except OSError as error:
            if isinstance(error, BrokenPipeError) or (sys.platform == "win32" and error.errno == errno.EINVAL):
                raise ClosedPipe from None
            raise RegbandError(f"Cannot write to standard output: {error.strerror}.") from error


def settle() -> None:
    """Drop what could not be written, which Python would try again at exit, and complain of."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
