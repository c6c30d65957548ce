"""The values that --at gives. A comma separates them, unless it may be part of one."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from math import prod

import polars as pl

from regband import limits
from regband.cli.streams import complain
from regband.data.batch import Use
from regband.data.numbers import parse_numbers
from regband.errors import RegbandError, choose, listing, quote
from regband.inference.regression import Regression

Lists = Mapping[str, Sequence[str]]


def lists(regression: Regression, given: Lists, decimal: str | None) -> dict[str, list[str]]:
    """Each name's values. `decimal` is the mark that the user named."""
    spec = regression.estimate.design.spec
    uses = {use.name: use for use in (*spec.clusters, spec.time, *spec.in_weights, *spec.predictors) if use}
    return {
        name: [
            value.strip()
            for text in texts
            for value in _split(regression, uses[choose("--at", name, uses)], text, decimal)
        ]
        for name, texts in given.items()
    }


def _split(regression: Regression, use: Use, text: str, decimal: str | None) -> Iterator[str]:
    levels, reading = regression.estimate.design.learnt.levels.get(use), regression.estimate.readings[use]
    if "," not in text or text in (levels or ()):
        yield text
    elif levels is not None:
        yield from text.split(",")
    elif reading.kind == "date":
        yield from re.split(r",(?! ?\d{4}(?:[ ,]|$))", text)  # not before the year, as in Jan 5, 2025
    elif ", " in text:
        yield from (each for part in text.split(", ") for each in _number(regression, use, part.strip(), decimal))
    else:
        yield from _number(regression, use, text, decimal)


def _number(regression: Regression, use: Use, text: str, decimal: str | None) -> list[str]:
    """Numbers with no space after a comma: a list, a decimal comma, or commas between thousands."""
    parts, option = text.split(","), f"--at {use.name}={text}"
    if len(parts) == 1:
        return parts
    grouped, fraction = (parse_numbers(pl.Series([text]), mark)[0] for mark in ".,")
    spaced = shlex.quote(f"{use.name}={', '.join(parts)}")
    for_list = f"For {len(parts)} values, put a space after each comma: --at {spaced}."
    if (decimal or regression.estimate.readings[use].decimal) == ",":
        if fraction is None:
            raise RegbandError(f"In {option}, a comma could be a decimal mark. {for_list}")
        if decimal is None:
            complain(f"Note: {option} was read with a decimal comma, as the data is. {for_list}")
        return [text]
    for_one = f"For one number, write {text.replace(',', '') if grouped is not None else fraction}."
    if grouped is not None and not _only_the_list_fits(regression, use, parts, grouped):
        raise RegbandError(f"{option} could be one number or {len(parts)}. {for_one} {for_list}")
    if grouped is not None or (fraction is not None and decimal is None):
        complain(f"Note: {option} was read as {len(parts)} values. {for_one}")
    return parts


def _only_the_list_fits(regression: Regression, use: Use, parts: list[str], joined: float) -> bool:
    low, high = regression.predictor(None).extent.ranges.get(use, (joined, joined))
    inside = parse_numbers(pl.Series(parts), ".").is_between(low, high).all(ignore_nulls=False)
    return bool(inside) and abs(joined) > 10 * max(-low, high) and not any(part[0] == "0" for part in parts)


def combinations(values: Lists) -> dict[str, list[str]]:
    """Rows for every combination. The first name varies slowest."""
    if (count := prod(map(len, values.values()))) > limits.STEPS:
        raise RegbandError(f"--at makes {count:,} rows, past the limit of {limits.STEPS:,}. Give fewer values.")
    return dict(zip(values, map(list, zip(*product(*values.values())))))


def require_all(regression: Regression, values: Lists, leave: Sequence[str] = ()) -> None:
    """Name the predictors that have no value, each with one that the data had."""
    estimate, examples = regression.estimate, {}
    for use in estimate.design.spec.predictors:
        if use.name not in (*values, *leave):
            ends = regression.predictor(None).extent.ranges.get(use, (0, 0))
            middle = 1 if tuple(ends) == (0, 1) else sum(ends) / 2
            rounded = float(f"{middle:.2g}") if estimate.readings[use].kind == "number" else round(middle)
            examples[use.name] = f"--at {shlex.quote(f'{use.name}={estimate.shown(use, rounded)}')}"
    if examples:
        raise RegbandError(
            f"A value is missing for {listing(map(quote, examples))}. Add, for example: {' '.join(examples.values())}"
        )
