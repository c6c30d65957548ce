"""Small example tables. All are made up, by scripts/make_examples.py."""

from pathlib import Path

from regband.errors import choose


def example(name: str = "projects") -> Path:
    """The path of a made-up example table.

    Parameters
    ----------
    name
        ``"projects"`` (building costs), ``"assay"`` (a calibration curve), ``"homes"`` (prices), ``"stores"``
        (a panel) or ``"sales"`` (a monthly series).

    Examples
    --------
    >>> example("homes").name
    'homes.csv'
    """
    tables = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.csv"))}
    return tables[choose("name", name, tables)]
