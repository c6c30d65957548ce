"""Standard error, and messages in the words of the command line."""

import re
import sys

_OPTIONS = "method|errors|cluster|time|weights|at|new|x|above|below|solve_for|simultaneous|back_transform"


class ClosedPipe(Exception):
    """The reader of the output has gone. Typer would catch Python's own error and exit with 1."""


def for_shell(text: str) -> str:
    """Turn the Python spelling of an option or a call into the command line's."""
    text = re.sub(r" \(in Python, [^()]*\([^()]*\)\)", "", text)
    text = re.sub(r"at=\{'(\w+)': (\w+)\}", r"--at \1=\2", text)
    text = re.sub(r"\bfit\.(\w+)\(\)", r"regband \1", text)

    def option(match: re.Match[str]) -> str:
        return f"--{match[1].replace('_', '-')} {match[3] or ''}".strip()

    return re.sub(rf"""(?<!\S)(?<!--at )({_OPTIONS})=(?:(["'])([^"']*)\2|True|(?=[\s.,;]))""", option, text)


def complain(text: str) -> None:
    from regband.present.words import plain

    print(plain(for_shell(text)), file=sys.stderr)
