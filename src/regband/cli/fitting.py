"""From a command's options to what a fit needs, or to a saved model."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from regband.cli.options import Model
from regband.covariance.bootstrap.method import Bootstrap
from regband.covariance.newey_west import NeweyWest
from regband.data.options import SHARED_OPTIONS, File
from regband.errors import RegbandError, quote
from regband.formula.specification import Formula
from regband.inference.regression import Regression
from regband.methods import Choice


def _method(model: Model) -> Choice:
    settings = {
        "scheme": model.scheme,
        "interval": model.bootstrap_interval,
        "resamples": model.resamples,
        "seed": model.seed,
    }
    given: dict[str, Any] = {name: value for name, value in settings.items() if value is not None}
    if given and model.method != "bootstrap":
        raise RegbandError("--scheme, --bootstrap-interval, --resamples and --seed need --method bootstrap.")
    if model.lags is not None and model.method != "newey-west":
        raise RegbandError("--lags needs --method newey-west.")
    return Bootstrap(**given) if given else NeweyWest(model.lags) if model.lags is not None else model.method


def reading_options(model: Model) -> dict[str, Any]:
    return {name: value for name in SHARED_OPTIONS if (value := getattr(model, name)) is not None}


def asked_for(model: Model) -> tuple[Formula, File, Choice]:
    assert model.formula is not None
    formula = Formula.of(model.formula, model.family, model.weights, model.cluster or None, model.time)
    return formula, File(model.data, sheet=model.sheet, footer=model.footer, **reading_options(model)), _method(model)


def load(model: Model) -> Regression:
    from regband import storage

    saved = storage.load(model.data)
    for name, value in vars(model).items():
        if name not in ("data", *SHARED_OPTIONS) and value != getattr(Model, name):
            raise RegbandError(
                f"--{name.replace('_', '-')} belongs to the fit, and a saved model is fitted already. "
                "Leave it out, or give the data and the formula."
            )
    return saved


@contextmanager
def connected(address: str | None) -> Iterator[Any]:
    if address is None:
        yield None
        return
    try:
        from distributed import Client

        client = Client(address, timeout=10)
    except ImportError:
        raise RegbandError('--scheduler needs Dask. Install the extra with: pip install ".[dask]"') from None
    except (OSError, ValueError) as error:
        raise RegbandError(f"Cannot reach a Dask scheduler at {quote(address)}. Check the address: {error}") from None
    with client:
        yield client
