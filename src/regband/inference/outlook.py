"""What is to be expected of some new rows: their average, and the distribution of an actual value."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import fdtri, stdtr

from regband.arrays import Array
from regband.covariance.base import Student
from regband.frozen import frozen, lazy
from regband.inference.averages import Averages, averages
from regband.inference.predictor import Encoded, Predictor
from regband.inference.regression import Regression
from regband.predictive import ADAPTIVE, ErrorKind
from regband.predictive.base import Distribution, Placed
from regband.predictive.scales import IDENTITY, Scale, undoing
from regband.predictive.wander import Ahead, Original
from regband.predictive.wander.zeros import intermittent

FORECAST = "It is a forecast, which starts from where the series last stood."
_VAST = 1e60  # a total takes the cube of its rows' errors


class Outlook(NamedTuple):
    estimate: Array
    std_error: Array
    expected: Callable[[float], Array]  # the bound that the average is below with this probability
    actual: Distribution | None


@frozen
class Undone(Distribution):
    inner: Distribution
    scale: Scale

    def quantile(self, probability: Any) -> Array:
        result: Array = self.scale.inverse(self.inner.quantile(probability))
        return result

    def bounds(self, tail: float) -> tuple[Array, Array]:
        low, high = self.inner.bounds(tail)
        return self.scale.inverse(low), self.scale.inverse(high)

    def below(self, values: Array) -> Array:
        return np.where(values <= self.scale.floor, 0, self.inner.below(self.scale.to_line(values)))

    def at_most(self, values: Array) -> Array:
        return self.inner.at_most(self.scale.to_line(values))


@frozen
class Possible(Distribution):
    """Kept to the range in which each row's value can lie."""

    inner: Distribution
    least: Array
    most: Array
    attained: bool  # whether some fitted row lies at the least value

    def quantile(self, probability: Any) -> Array:
        result: Array = np.clip(self.inner.quantile(probability), self.least, self.most)
        return result

    def bounds(self, tail: float) -> tuple[Array, Array]:
        low, high = self.inner.bounds(tail)
        return np.clip(low, self.least, self.most), np.clip(high, self.least, self.most)

    def below(self, values: Array) -> Array:
        return np.where(values <= self.least, 0, np.where(values > self.most, 1, self.inner.below(values)))

    def at_most(self, values: Array) -> Array:
        never = values < self.least if self.attained else values <= self.least
        return np.where(never, 0, np.where(values >= self.most, 1, self.inner.at_most(values)))


@frozen
class _Either(Distribution):
    chosen: Array
    first: Distribution
    second: Distribution

    def quantile(self, probability: Any) -> Array:
        return np.where(self.chosen, self.first.quantile(probability), self.second.quantile(probability))

    def below(self, values: Array) -> Array:
        return np.where(self.chosen, self.first.below(values), self.second.below(values))

    def at_most(self, values: Array) -> Array:
        return np.where(self.chosen, self.first.at_most(values), self.second.at_most(values))


@frozen
class Prospect:
    """A regression, set to answer in some units with some error model."""

    regression: Regression
    kind: ErrorKind
    scale: Scale
    actual: bool  # whether actual values are asked about

    @lazy
    def predictor(self) -> Predictor:
        needed = self.actual or self.scale is not IDENTITY
        return self.regression.predictor(self.kind if needed else None)

    @lazy
    def _averaging(self) -> Predictor:
        """Only normal errors have a tail that is safe to pass through exp."""
        plain = self.scale is IDENTITY or self.kind.normal
        return self.predictor if plain else self.regression.predictor(ADAPTIVE)

    def averages(self, rows: Encoded) -> Averages:
        return averages(self._averaging, self.scale, rows)

    def screened(self, rows: Encoded) -> Encoded:
        """Without the rows that cannot be answered in these units, which are told why."""
        if self.scale is IDENTITY:
            return rows
        if rows.unweighted is not None:
            rows.notes.add(rows.unweighted & ~np.isnan(rows.estimate), "So does a mean in the original units.")
        cases, line = rows.cases, rows.cases.line.student
        if not (vast := (self.scale.inverse(rows.estimate) > _VAST) | (line.std_error > _VAST**0.5)).any():
            return rows
        rows.notes.add(vast, "It is too far from the data to answer in the original units.")
        line = Student(line.std_error * ~vast, line.df, line.bias)
        cases = replace(cases, centre=cases.centre * ~vast, directions=cases.directions * ~vast, line=line)
        return replace(rows, cases=cases, estimate=np.where(vast, np.nan, rows.estimate))

    def later(self, rows: Encoded) -> Array:
        """Which rows are forecasts."""
        if self.regression.clock is None or rows.cases.times is None or self.predictor.estimate.exact:
            return np.zeros(len(rows.cases), bool)
        return rows.cases.times > self.regression.timeline.end

    def ahead(self, rows: Encoded) -> Ahead:
        assert rows.cases.times is not None
        effects_error = np.sqrt(rows.absorbed_leverage * self.regression.estimate.variance)
        horizons = self.regression.timeline.horizons(rows.cases.times)
        return Ahead(rows.cases.directions, horizons, rows.cases.roots, effects_error)

    def limits(self, rows: Encoded) -> tuple[Array, Array] | None:
        """The least and most that each row's value can be, where the fitted responses show that it has a limit."""
        least, most = self.predictor.extent.responses
        original = undoing(self.predictor.estimate.design.spec)
        # After a logarithm, it is the original values that are never below 0.
        floor = 0.0 if original is None else float(original.to_line(np.zeros(1))[0])
        floor, ceiling = (
            floor if least >= floor else -np.inf,
            1.0 if least >= 0 and most == 1 and not original else np.inf,
        )
        if floor == -np.inf:
            return None
        free = rows.cases.outside & ~self.later(rows) & (self.scale is IDENTITY)
        return np.where(free, -np.inf, self.scale.inverse(floor)), np.where(free, np.inf, ceiling)

    def outlook(self, rows: Encoded, smooth: bool = False, band: bool = False, announce: bool = True) -> Outlook:
        """With `smooth`, no quantile has steps. With `band`, the bounds for the average hold for all rows at once."""
        later = self.later(rows)
        if not later.any():
            found = self._on_line(rows, smooth, band)
            if self.actual and (clock := self.regression.clock) and rows.cases.times is None:
                rows.notes.add(
                    ~np.isnan(rows.centre), f"Give {clock.name} to forecast from where the series last stood."
                )
        else:
            rows.notes.add(later & ~np.isnan(rows.estimate) & announce, FORECAST)
            found = self._forecast(rows, band)
            if not later.all():
                found = _either(later, found, self._on_line(rows, smooth, band))
        return found if smooth else self.possible(found, self.limits(rows), bool(later.all()))

    def possible(self, found: Outlook, limits: tuple[Array, Array] | None, forecast: bool) -> Outlook:
        """The textbook's numbers stay as they are."""
        if limits is None:
            return found
        (least, most), actual = limits, found.actual
        if actual is not None and (forecast or not self.kind.normal):
            attained = bool(self.scale.inverse(self.predictor.extent.responses[0]) <= 0)
            found = found._replace(actual=Possible(actual, least, most, attained))
        if not self.regression.method.default:
            return found
        if self.scale is not IDENTITY:
            found = found._replace(estimate=np.maximum(found.estimate, least))
        expected, beyond = found.expected, np.clip(found.estimate, least, most) - found.estimate
        # Where the line itself is past the limit, it is off by at least that much, and the interval grows by twice it.
        return found._replace(
            expected=lambda p: np.clip(expected(p) + 2 * beyond * ((p > 0.5) == (beyond > 0)), least, most)
        )

    def _on_line(self, rows: Encoded, smooth: bool, band: bool) -> Outlook:
        mean, actual = self.averages(rows), None
        estimate, sampling = mean.at(), mean.sampling

        def expected(probability: float) -> Array:
            if not band:
                return mean.at(sampling.offset(probability))
            critical = self.predictor.covariance.band(sampling, abs(2 * probability - 1))
            return mean.at(np.sign(probability - 0.5) * critical * sampling.std_error)

        if self.actual:
            actual = self._in_units(self.predictor.errors.model.actual(rows.cases, smooth))
        return Outlook(estimate, sampling.std_error * mean.slope + 0 * estimate, expected, actual)

    def _in_units(self, distribution: Distribution) -> Distribution:
        return distribution if self.scale is IDENTITY else Undone(distribution, self.scale)

    def _forecast(self, rows: Encoded, band: bool) -> Outlook:
        wander, ahead, centre = self.regression.wander, self.ahead(rows), rows.cases.centre
        each, blank = wander.rows(ahead), 0 * rows.estimate
        actual = self._in_units(Placed(each.actual, centre))
        if wander.when_positive:
            actual = intermittent(centre + each.estimate, each, wander.when_positive)
        found = (
            each
            if self.scale is IDENTITY
            else Original(wander, self.scale.inverse, self.scale.slope).rows(ahead, centre)
        )
        line, blank = (rows.estimate, blank) if self.scale is IDENTITY else (0 * rows.centre,) * 2

        def expected(probability: Any) -> Array:
            if band:  # Scheffé's rule, over the coefficients and the state
                size = len(wander.root)
                critical = np.sqrt(size * fdtri(size, wander.df, abs(2 * probability - 1)))
                probability = np.clip(stdtr(each.df, np.sign(probability - 0.5) * critical), 1e-16, 1 - 1e-16)
            result: Array = line + found.expected.quantile(probability)
            return result

        return Outlook(line + found.estimate, found.std_error + blank, expected, actual)


def _either(chosen: Array, first: Outlook, second: Outlook) -> Outlook:
    return Outlook(
        np.where(chosen, first.estimate, second.estimate),
        np.where(chosen, first.std_error, second.std_error),
        lambda probability: np.where(chosen, first.expected(probability), second.expected(probability)),
        first.actual and second.actual and _Either(chosen, first.actual, second.actual),
    )
