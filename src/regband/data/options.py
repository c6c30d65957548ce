"""What a user can say about a file."""

import os
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

from regband.data.dates import ORDERS
from regband.errors import RegbandError, choose, quote, whole_number

SHARED_OPTIONS = ("decimal", "dates", "missing", "separator", "encoding")  # they apply to the new rows too


@dataclass(frozen=True)
class File:
    """A path or a glob, with options for what the file itself leaves open.

    Parameters
    ----------
    path
        A file, a glob, or ``"-"`` for standard input.
    sheet
        The name of a workbook's sheet. By default, the sheet that holds the formula's columns.
    decimal
        The decimal mark, ``"."`` or ``","``.
    dates
        ``"day-first"`` or ``"month-first"``, for dates such as 03/04/2025.
    missing
        Further spellings of a missing value, such as ``"?"`` or ``"-999"``. With ``[]`` or ``""``, only an empty
        cell is a missing label, so ``NA`` can be a level.
    separator, encoding
        Of a text file, where the guess is wrong.
    footer
        How many last rows to leave out. With 0, no row is taken for a total.

    Examples
    --------
    >>> import regband as rb
    >>> rb.fit("cost ~ area", rb.File(rb.example(), missing="?")).nobs
    80
    """

    path: str | os.PathLike[str]
    _: KW_ONLY
    sheet: str | None = None
    decimal: str | None = None
    dates: str | None = None
    missing: str | Sequence[str] = ()
    separator: str | None = None
    encoding: str | None = None
    footer: int | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.path, str | os.PathLike):
            raise RegbandError(f"File takes a path, not a {type(self.path).__name__}.")
        spellings = self.missing if isinstance(self.missing, list | tuple | set) else [self.missing]
        spellings = [""] if spellings == [] else spellings
        object.__setattr__(self, "missing", tuple(str(spelling).strip() for spelling in spellings))
        if self.decimal is not None:
            choose("decimal", self.decimal, (".", ","))
        if self.dates is not None:
            choose("dates", self.dates, ORDERS)
        if self.footer is not None:
            whole_number("footer", self.footer, 0)
        if self.separator in ("\\t", "tab"):
            object.__setattr__(self, "separator", "\t")
        if self.separator is not None and (len(str(self.separator).encode()) != 1 or self.separator in '"\r\n'):
            raise RegbandError(f"separator must be one ASCII character or 'tab', not {quote(self.separator)}.")
        try:
            "".encode(self.encoding or "utf-8")
        except (LookupError, TypeError):
            raise RegbandError(f"{quote(self.encoding)} is not an encoding. Try 'utf-8' or 'cp1252'.") from None
