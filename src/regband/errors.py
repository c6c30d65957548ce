"""The one exception that regband raises, and the wording that its messages share."""

import difflib
import numbers
from collections.abc import Collection, Iterable
from typing import Any


class RegbandError(ValueError):
    """A refusal. The message names the cause and the fix."""

    __module__ = "regband"


def quote(value: object) -> str:
    """A user's text in quotes, shortened, with control codes spelt out."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listing(items: Iterable[object], most: int = 6, last: str = "and") -> str:
    """Write 'a, b and c', cutting a long list short."""
    words = [str(item) for item in items]
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1:,} more"]
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def percent(share: float) -> str:
    return f"{100 * share:.6g}%"


def suggest(word: object, choices: Collection[str]) -> str:
    """A sentence with the nearest choice, or with all of them where none is near."""
    folded = {choice.casefold(): choice for choice in choices}
    near = difflib.get_close_matches(str(word).casefold(), folded, n=1)
    if near:
        return f"Did you mean {quote(folded[near[0]])}?"
    return f"Choose from {listing(map(quote, choices), most=12, last='or')}." if choices else "There are none."


def choose(argument: str, value: object, choices: Collection[str]) -> str:
    """Return the value of an option if it is one of the choices."""
    if isinstance(value, str) and value in choices:
        return value
    raise RegbandError(f"{quote(value)} is not a value of {argument}. {suggest(value, choices)}")


def whole_number(argument: str, value: object, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise RegbandError(f"{argument} must be a whole number of at least {least}, not {quote(value)}.")
    return int(value)


def listed(given: Any) -> list[Any]:
    """An argument that takes one value, a list of them, or None."""
    return [] if given is None else list(given) if isinstance(given, list | tuple) else [given]


def switch(argument: str, value: object) -> bool:
    """Refuse a word such as "no", which Python would take for true."""
    if type(value) is not bool and (isinstance(value, Collection) or value not in (True, False)):
        raise RegbandError(f"{argument} must be True or False, not {quote(value)}.")
    return bool(value)
