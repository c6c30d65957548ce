"""Amounts as the data writes them, with its currency or percent sign and its decimal mark, and no idle digits."""

import math
from collections.abc import Iterable

import numpy as np

from regband.frozen import frozen

_SWAPPED = str.maketrans(",.", ".,")


@frozen
class Units:
    sign: str = ""  # a currency, or "%" where 0.05 is written 5%
    comma: bool = False  # the decimal mark is a comma
    date: bool = False  # the values are days since 1970
    word: str = ""  # follows each amount, as " days" does

    def place(self, values: Iterable[float], widths: Iterable[float]) -> int:
        """The power of ten to round to: two digits of the least margin, or three if a bound lies just short of 0."""
        known = [value for value in values if 0 < abs(value) < math.inf] or [1]
        least, most = min(map(abs, known)), max(map(abs, known))
        margin = min((width / 2 for width in widths if 1e-12 * most < width < math.inf), default=None)
        if self.date and (margin is None or margin >= 1):
            return 0
        if margin is None:
            return _magnitude(most) - 3
        one_sign = min(known) > 0 or max(known) < 0
        return _magnitude(margin) - 1 - (one_sign and _magnitude(least) < _magnitude(margin))

    def write(self, value: float, place: int, signed: bool = False, points: str = "%") -> str:
        """`points` follows a percentage, so that a difference of two can be told from a relative change."""
        if math.isnan(value):
            return "-"
        if self.date and abs(value) < 1e9:
            moment = np.datetime64(round(value), "D") if place >= 0 else np.datetime64(round(value * 1440), "m")
            return str(moment).replace("T", " ")
        if self.sign == "%":
            value, place = 100 * value, place + 2
        elif self.sign and place == -1:  # money has no or two decimals
            place = -2
        value = round(float(value), -place)
        if -9 <= place < 12 or not 0 < abs(value) < math.inf:
            digits = f"{abs(value):,.{max(-place, 0) * (place >= -9)}f}"
        else:
            digits = f"{abs(value):.{max(_magnitude(abs(value)) - place, 0)}e}"
        digits, before = self.marked(digits), "−" if value < 0 else "+" * (signed and value > 0)
        if self.sign == "%":
            return before + digits + points
        return (
            f"{before}{digits}\N{NO-BREAK SPACE}{self.sign}"
            if self.comma and self.sign
            else before + self.sign + digits + self.word
        )

    def exactly(self, value: float, step: float | None = None) -> str:
        """With the digits that it has, or that the `step` between such values has, up to six."""
        mantissa, power = f"{abs(step or value):.5e}".split("e")
        return self.write(value, int(power) - len(mantissa[2:].rstrip("0")))

    def marked(self, digits: str) -> str:
        """A number that Python wrote, with this decimal mark."""
        return digits.translate(_SWAPPED) if self.comma else digits


def _magnitude(size: float) -> int:
    return math.floor(math.log10(size))
