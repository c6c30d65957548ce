"""fit_by() and Fits: one fit for each group."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from regband.calls.base import framed, public
from regband.errors import RegbandError, counted, listing, switch
from regband.formula.specification import Formula
from regband.frozen import lazy
from regband.inference import by_group
from regband.inference.confidence import Confidence, Level
from regband.inference.grouped import Grouped
from regband.inference.prediction import Prediction
from regband.methods import Choice
from regband.model import Fit
from regband.present.frames import to_frame, to_polars
from regband.present.grids import COEFFICIENT, grid
from regband.present.words import plain, wrapped

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_SHOWN = 40  # rows of the printed table


@public
def fit_by(
    formula: str,
    data: Any,
    by: str | Sequence[str],
    *,
    family: str = "normal",
    weights: str | None = None,
    cluster: str | Sequence[str] | None = None,
    time: str | None = None,
    method: Choice = "robust",
) -> "Fits":
    """Fit each group of rows as `fit` would fit it alone. `by` is a column, or a list of them.

    Examples
    --------
    >>> fits = rb.fit_by("cost ~ area", rb.example(), by="type")
    >>> list(fits), fits.confint().shape
    (['housing', 'office', 'school'], (6, 11))
    """
    return Fits(Grouped.of(Formula.of(formula, family, weights, cluster, time), data, by, method))


class _NoFit(RegbandError, KeyError):
    """Also a KeyError, as a mapping's must be."""

    __str__ = RegbandError.__str__


@dataclass(frozen=True, repr=False, eq=False)
class Fits(Mapping[Any, Fit]):
    """A mapping from each group that could be fitted to its `Fit`. With several columns, a key is a tuple.

    Its own calls take the arguments of `Fit`'s, and give one table with the `by` columns first. A group that cannot
    be fitted has nulls there, and its reason in ``note``.
    """

    _grouped: Grouped

    @lazy
    def _positions(self) -> dict[Any, int]:
        keys = self._grouped.keys
        return {key: i for i, key in enumerate(keys.rows() if keys.width > 1 else keys.to_series().to_list())}

    def __getitem__(self, key: Any) -> Fit:
        if key not in self._positions:
            raise _NoFit(f"There is no group {key!r}. The groups are {listing(map(repr, self._positions))}.")
        if isinstance(found := self._grouped.regression(self._positions[key]), str):
            raise _NoFit(f"The group {key!r} cannot be fitted. {found}")
        return Fit(found)

    def __iter__(self) -> Iterator[Any]:
        return (key for key, position in self._positions.items() if position not in self._grouped.failed)

    def __len__(self) -> int:
        return len(self._grouped) - len(self._grouped.failed)

    @property
    def failed(self) -> dict[Any, str]:
        """The groups that cannot be fitted, each with its reason."""
        reasons = self._grouped.failed
        return {key: reasons[position] for key, position in self._positions.items() if position in reasons}

    @property
    def notes(self) -> tuple[str, ...]:
        """What was dropped or guessed in the data as a whole. Each group's `Fit` has its own as well."""
        return self._grouped.notes

    @property
    def _pandas(self) -> bool:
        return self._grouped.split.source.library == "pandas"

    @public
    def confint(
        self, level: Level = 0.95, *, side: str = "both", simultaneous: bool = False, back_transform: bool = False
    ) -> Any:
        """The coefficients of every group. With `simultaneous`, those of one group hold together."""
        switches = switch("simultaneous", simultaneous), switch("back_transform", back_transform)
        return to_frame(by_group.confint(self._grouped, Confidence.of(level, side), *switches), self._pandas)

    @public
    def predict(
        self,
        new: Any = None,
        *,
        interval: str = "both",
        level: Level = 0.95,
        side: str = "both",
        errors: str | None = None,
        back_transform: bool = False,
        simultaneous: bool = False,
        keep: Sequence[str] = (),
    ) -> Any:
        """Each new row by its own group's fit, in the order given. Rows without the `by` columns go to every group."""
        levels = Confidence.of(level, side)
        result, source, _ = by_group.predict(
            self._grouped,
            new,
            keep,
            lambda one: Prediction.of(one, interval, levels, errors, back_transform, simultaneous),
        )
        return framed(result, self._pandas, source)

    @public
    def forecast(
        self,
        steps: int,
        new: Any = None,
        *,
        interval: str = "both",
        level: Level = 0.95,
        side: str = "both",
        back_transform: bool = False,
        total: bool = False,
    ) -> Any:
        """The next `steps` of each group's series. `new` holds each group's future predictors, or those of all."""
        levels, summed = Confidence.of(level, side), switch("total", total)
        result = by_group.forecast(
            self._grouped,
            steps,
            new,
            summed,
            lambda one: Prediction.for_forecasts(one, interval, levels, back_transform),
        )
        return to_frame(result, self._pandas)

    @public
    def plot(
        self,
        terms: str | Sequence[str] | None = None,
        ax: "Axes | None" = None,
        *,
        level: Level = 0.95,
        back_transform: bool = False,
    ) -> "Figure":
        """A forest plot of each coefficient across the groups. By default, of the first six after the intercept."""
        from regband.reporting.groups import plot_groups

        return plot_groups(self._grouped, terms, ax, level, back_transform)

    @public
    def report(
        self,
        path: str | Path,
        new: Any = None,
        *,
        keep: str | Sequence[str] = (),
        steps: int | None = None,
        level: float = 0.95,
        errors: str | None = None,
        back_transform: bool | None = None,
        title: str | None = None,
    ) -> Path:
        """Write one HTML page: the new rows or each group's forecast, then each effect across the groups."""
        from regband.reporting.groups import write_group_report
        from regband.reporting.request import Request

        asked = Request(new, keep, steps=steps, level=level, errors=errors, back_transform=back_transform, title=title)
        return write_group_report(self._grouped, path, asked)

    def __str__(self) -> str:
        table = to_polars(by_group.confint(self._grouped, Confidence((0.95,)), False, False))
        more = [f"These are the first {_SHOWN} of {len(table):,} rows of fits.confint()."] * (len(table) > _SHOWN)
        said = [*more, f"Method: {self._grouped.method.name}.", *(f"Note: {note}" for note in self.notes)]
        head = f"{self._grouped.spec.text}\n{counted(len(self), 'fit')} by {listing(self._grouped.keys.columns)}"
        lines = "\n".join(map(plain, head.split("\n")))
        return "\n\n".join(
            [lines, grid(table[:_SHOWN], 0.95, COEFFICIENT).text(), "\n".join(wrapped(plain(each)) for each in said)]
        )

    def __repr__(self) -> str:
        return (
            f"<Fits {self._grouped.spec.text!r}, {counted(len(self), 'group')}, method {self._grouped.method.name!r}>"
        )
