"""What is to be expected of new rows and of their total under a family, on the scale of the response."""

from typing import Any

import numpy as np
from scipy.special import fdtri, stdtr

from regband.arrays import Array
from regband.covariance.base import Sampling, Student
from regband.formula.families import Family
from regband.frozen import frozen
from regband.inference.outlook import Outlook, Prospect
from regband.inference.predictor import Encoded
from regband.inference.regression import Regression
from regband.predictive import ErrorKind
from regband.predictive.base import Distribution
from regband.predictive.dispersion import Dispersed, of_mean, within
from regband.predictive.scales import Scale
from regband.predictive.sums import Parts
from regband.predictive.wander import Ahead, Forecast
from regband.results import Notes

_EVENTS = "It is the number of events: each row's value times its weight, added up."


@frozen
class Linked(Prospect):
    """Intervals for a mean are made on the scale of the link, and so stay in range."""

    family: Family

    @property
    def _model(self) -> Dispersed:
        model = self.predictor.errors.model
        assert isinstance(model, Dispersed)
        return model

    @property
    def counts_trials(self) -> bool:
        """Whether a total is of events, where each row is a share or a rate."""
        return self._model.values in ("trials", "rates")

    def limits(self, rows: Encoded) -> None:
        return None

    def _means(self, rows: Encoded) -> tuple[Array, Array]:
        """And their slopes along the line."""
        means = within(self.family, self.family.mean(rows.cases.centre))
        return means, self.family.slope(means)

    def _outlook(
        self, means: Array, blank: Any, line: Sampling, actual: Distribution | None, most: Any = 1.0
    ) -> Outlook:
        """`line` is the error of the means. A total of shares is out of `most`."""
        share = within(self.family, means / most)
        centre, slope = self.family.link(share) + blank, self.family.slope(share) * most
        return Outlook(
            means + blank,
            line.std_error + blank,
            lambda p: most * self.family.mean(centre + line.offset(p) / slope),
            actual,
        )

    def _on_line(self, rows: Encoded, smooth: bool, band: bool) -> Outlook:
        line, (means, slopes), blank = rows.cases.line, self._means(rows), 0 * rows.estimate

        def expected(probability: float) -> Any:
            if not band:
                return self.family.mean(rows.estimate + line.offset(probability))
            critical = self.predictor.covariance.band(line, abs(2 * probability - 1))
            return self.family.mean(rows.estimate + np.sign(probability - 0.5) * critical * line.std_error)

        actual = self._model.actual(rows.cases) if self.actual else None
        return Outlook(means + blank, slopes * line.std_error + blank, expected, actual)

    def total_on_line(self, rows: Encoded, notes: Notes) -> Outlook:
        (means, slopes), weights, model = self._means(rows), rows.cases.roots**2, self._model
        trials = model.trials(weights) * np.ones(len(means))
        notes.add(self.counts_trials, _EVENTS)
        line = self.predictor.summed(rows, (trials * slopes)[:, None])
        deviations = trials * np.sqrt(model.in_sums * model.variance(means, weights))
        shared = self.predictor.errors.sum(rows.cases, deviations, trials * slopes)
        notes.add(True, shared.note)
        parts = Parts(shared.noise, shared.df, line.std_error**2 / line.student.bias, line.student.df)
        return self._total(rows, trials, np.atleast_1d(trials @ means), line, parts.variance, parts.df)

    def _total(self, rows: Encoded, trials: Array, total: Array, line: Sampling, variance: Array, df: Array) -> Outlook:
        most = trials.sum() if self.family.most == 1 else 1.0
        actual = self._model.with_moments(total, variance, most, df, most)
        return self._outlook(
            total, 0 * (rows.centre if self.counts_trials else rows.estimate).sum(), line, actual, most
        )

    # A forecast is one of the working residuals, which are each row's distance from its mean over the slope.

    def _ahead(self, rows: Encoded) -> Ahead:
        means, slopes = self._means(rows)
        return self.ahead(rows)._replace(roots=rows.cases.roots * slopes / np.sqrt(self.family.variance(means)))

    def _moved(self, rows: Encoded) -> tuple[Array, Forecast]:
        """The means to expect, and the forecast in their units.

        A mean moves along the tangent. Where that would leave the range, it stops short of the end by half its error,
        or where the curve goes for twice the move.
        """
        (means, slopes), each = self._means(rows), self.regression.wander.rows(self._ahead(rows))
        each = Forecast(slopes * each.estimate, slopes * each.std_error, slopes * each.scale, each.df)
        curved = self.family.mean(self.family.link(means) + 2 * each.estimate / slopes)
        least = np.minimum(np.minimum(curved, means), each.std_error / 2)
        most = np.maximum(np.maximum(curved, means), self.family.most - each.std_error / 2)
        return within(self.family, np.clip(means + each.estimate, least, most)), each

    def _forecast(self, rows: Encoded, band: bool) -> Outlook:
        wander, (means, each), blank = self.regression.wander, self._moved(rows), 0 * rows.estimate
        mean, actual = of_mean(self.family, means, each.std_error**2, each.df), None
        if self.actual:
            actual = self._model.with_moments(means, each.scale**2, self._model.trials(rows.cases.roots**2), each.df)
        found = Outlook(means + blank, each.std_error + blank, lambda p: mean.quantile(p) + blank, actual)
        if not band:
            return found

        def expected(probability: float) -> Array:
            """Scheffé's rule, over the coefficients and the state."""
            critical = np.sqrt(len(wander.root) * fdtri(len(wander.root), wander.df, abs(2 * probability - 1)))
            return found.expected(
                float(np.clip(stdtr(each.df.min(), np.sign(probability - 0.5) * critical), 1e-16, 1 - 1e-16))
            )

        return found._replace(expected=expected)

    def total_forecast(self, rows: Encoded) -> Outlook:
        means, slopes = self._means(rows)
        trials = self._model.trials(rows.cases.roots**2) * np.ones(len(means))
        found = self.regression.wander.total(self._ahead(rows), trials * slopes)
        total, most = np.atleast_1d(trials @ self._moved(rows)[0]), trials.sum() if self.family.most == 1 else 1.0
        mean = of_mean(self.family, total, found.std_error**2, found.df, most)
        outlook = self._total(rows, trials, total, Student(found.std_error, found.df), found.scale**2, found.df)
        return outlook._replace(expected=lambda p: mean.quantile(p) + 0 * outlook.estimate)


def prospect(regression: Regression, kind: ErrorKind, scale: Scale, actual: bool) -> Prospect:
    family = regression.estimate.design.spec.family
    return (
        Prospect(regression, kind, scale, actual) if family is None else Linked(regression, kind, scale, actual, family)
    )
