"""The order that a reader expects of a category's levels, where the alphabet would scramble them."""

import re
from collections.abc import Sequence

_CALENDARS = (
    "january february march april may june july august september october november december",
    "monday tuesday wednesday thursday friday saturday sunday",
)
_NUMBERED = re.compile(r"(\D*?)([-+]?\d+)(\D*)")


def natural(labels: Sequence[str]) -> list[int]:
    """The positions of the labels, with months and weekdays by the calendar, and "week 2" before "week 10"."""
    words, positions = [label.lower() for label in labels], list(range(len(labels)))
    if words != sorted(words):  # the order is the user's own, as of a financial year
        return positions
    for names in map(str.split, _CALENDARS):
        places = [[i for i, name in enumerate(names) if len(word) > 2 and name.startswith(word)] for word in words]
        if all(places):
            return sorted(positions, key=places.__getitem__)
    parts = [found for word in words if (found := _NUMBERED.fullmatch(word))]
    if len(parts) == len(words) and len({(found[1], found[3]) for found in parts}) == 1:
        numbers = [int(found[2]) for found in parts]
        hyphens = max(numbers) < 0  # as in "site-1", which is no minus sign
        return sorted(positions, key=lambda i: abs(numbers[i]) if hyphens else numbers[i])
    return positions
