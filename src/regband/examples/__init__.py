"""Small example tables. All are made up, by scripts/make_examples.py."""

from pathlib import Path

from regband.errors import choose


def example(name: str = "projects") -> Path:
    """The path of a made-up example table.

    Parameters
    ----------
    name
        ``"projects"`` (building costs), ``"homes"`` (prices), ``"stores"`` and ``"towns"`` (panels), ``"sales"``
        and ``"bookings"`` (monthly series), ``"loans"`` (yes or no), ``"fleets"`` (counts), ``"repairs"`` (amounts),
        ``"assay"`` and ``"standards"`` (calibration curves) or ``"unknowns"`` (samples for the standards).

    Examples
    --------
    >>> example("homes").name
    'homes.csv'
    """
    tables = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.csv"))}
    return tables[choose("name", name, tables)]
