"""The stated limits. Input past one is refused before anything large is allocated."""

from regband.errors import RegbandError, quote

FORMULA_CHARACTERS = 50_000
NESTING = 40
COLUMNS = 2_000  # of the design, and so also terms and levels
DEGREE = 25  # of poly() and bs()
RESAMPLES = 1_000_000
STEPS = 1_000_000  # of a forecast
SCENARIOS = 5_000  # rows of adjusted means, comparisons or effects
LARGEST = 1e70  # a value past this, or a whole column below its inverse, has powers that float64 cannot hold
MODEL_BYTES = 500_000_000  # of a saved model; one with the most columns takes about 400 MB
HELD_VALUES = 2**29  # float64 values, 4 GiB, that a method which cannot stream may hold


def require_few_levels(name: str, levels: int) -> None:
    if levels > COLUMNS:
        raise RegbandError(
            f"Column {quote(name)} has more than {COLUMNS:,} different values, past the limit for a category. "
            f"If it identifies groups of rows, leave it out of the formula and pass cluster={quote(name)}."
        )


def require_memory(values: float, what: str, advice: str) -> None:
    """Refuse work that would hold more than the limit in memory."""
    if values > HELD_VALUES:
        raise RegbandError(
            f"{what} cannot stream and would hold {8 * values / 2**30:.1f} GiB in memory, "
            f"past the limit of {8 * HELD_VALUES / 2**30:.3g} GiB. {advice}"
        )
