"""The file of a saved model: JSON with a name, a version and a checksum, written whole or not at all."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

from regband import limits
from regband.errors import RegbandError, quote
from regband.present.output import written

FORMAT, VERSION = "regband model", 1
_WIDTH = 110


def write(content: dict[str, Any], target: Path) -> None:
    document = {"format": FORMAT, "version": VERSION, **content}
    # The sum is of what a reader will parse, so that spacing, line ends and the spelling of numbers do not count.
    document["checksum"] = _checksum(_parse(json.dumps(document)))
    text = f"{_laid_out(document)}\n".encode(errors="backslashreplace")
    _require_small(len(text), "This model would take")
    with written(target) as stream:
        stream.write(text)


def read(path: object) -> dict[str, Any]:
    if not isinstance(path, str | os.PathLike):
        raise RegbandError(f"A saved model is read from a path, not from a {type(path).__name__}.")
    name = quote(os.fspath(path))
    try:
        with open(os.path.expanduser(path), "rb") as stream:  # noqa: PTH111, PTH123
            _require_small(os.fstat(stream.fileno()).st_size, f"{name} has")
            start = stream.read(4_096)
            text = start + (stream.read(limits.MODEL_BYTES) if b"{" in start[:64] else b"")
    except RegbandError:
        raise
    except (OSError, ValueError) as error:
        raise RegbandError(f"Cannot read the model {name}: {getattr(error, 'strerror', None) or error}.") from error
    try:
        document = _parse(text)
    except (ValueError, RecursionError):
        document = None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        if FORMAT.encode() in start or not start:
            raise damaged(name, "it is cut short, or is no longer valid JSON")
        raise RegbandError(f"{name} is not a model that regband saved. If it is data, it needs a formula to be fitted.")
    version = document.get("version")
    if isinstance(version, float) and version > VERSION:
        raise RegbandError(
            f"{name} has the format {version:g}, and this regband reads up to {VERSION}. Upgrade regband to open it."
        )
    if document.pop("checksum", None) != _checksum(document):
        raise damaged(name, "it has changed since it was saved")
    return document


def damaged(name: str, cause: str) -> RegbandError:
    return RegbandError(f"The model {name} is damaged: {cause}. Copy it again, or fit and save it anew.")


def _require_small(size: int, subject: str) -> None:
    if size > limits.MODEL_BYTES:
        raise RegbandError(
            f"{subject} {size / 1e6:,.0f} MB, past the limit of {limits.MODEL_BYTES / 1e6:,.0f} MB for a model."
        )


def _parse(text: str | bytes) -> Any:
    return json.loads(text, parse_int=float)


def _checksum(document: Any) -> str:
    return hashlib.sha256(json.dumps(document, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def _laid_out(value: Any, indent: str = "") -> str:
    """A list of numbers, and whatever else is short, stays on one line."""
    if isinstance(value, list) and not any(isinstance(each, list | dict | str) for each in value):
        return json.dumps(value, separators=(",", ":"))
    inner = indent + "  "
    if isinstance(value, dict):
        start, end = "{", "}"
        items = [f"{_laid_out(key)}: {_laid_out(each, inner)}" for key, each in value.items()]
    elif isinstance(value, list):
        start, end = "[", "]"
        items = [_laid_out(each, inner) for each in value]
    else:
        return json.dumps(value, ensure_ascii=not str(value).isprintable())  # control codes stay spelt out
    if sum(map(len, items)) + 2 * len(items) + len(indent) <= _WIDTH:
        return start + ", ".join(items) + end
    return f"{start}\n{inner}" + f",\n{inner}".join(items) + f"\n{indent}{end}"
