"""Intervals for linear regression that cover what they claim.

Names are imported on first use, so that the command line can show its help without loading NumPy.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from regband.errors import RegbandError
from regband.examples import example

if TYPE_CHECKING:
    from regband.by import Fits, fit_by
    from regband.covariance.bootstrap.method import Bootstrap
    from regband.covariance.newey_west import NeweyWest
    from regband.data.options import File
    from regband.model import Fit, fit, load
    from regband.present.verdicts import Check

    __version__: str

__all__ = ["Bootstrap", "Check", "File", "Fit", "Fits", "NeweyWest", "RegbandError", "example", "fit", "fit_by", "load"]
_HOMES = {
    "Bootstrap": "covariance.bootstrap.method", "Check": "present.verdicts", "File": "data.options", "Fit": "model",
    "NeweyWest": "covariance.newey_west", "fit": "model", "load": "model", "Fits": "by", "fit_by": "by",
}  # fmt: skip

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name == "__version__":
            return import_module("importlib.metadata").version("regband")
        if name == "sklearn":
            return import_module("regband.sklearn")
        if name not in _HOMES:
            raise AttributeError(f"module 'regband' has no attribute {name!r}")
        return globals().setdefault(name, getattr(import_module(f"regband.{_HOMES[name]}"), name))


def __dir__() -> list[str]:
    return __all__
