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
from regband.predictive.dispersion import Dispersed, within
from regband.predictive.scales import Scale
from regband.predictive.sums import Parts
from regband.predictive.wander import Ahead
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

    def _moved(self, means: Array, moves: Array, most: Any = 1.0) -> Array:
        """Along the tangent, but no nearer to an end of the range than the curve goes for twice the move."""
        share = within(self.family, means / most)
        curved = most * self.family.mean(self.family.link(share) + 2 * moves / most / self.family.slope(share))
        inside = np.where(moves < 0, np.maximum(means + moves, curved), np.minimum(means + moves, curved))
        result: Array = most * within(self.family, inside / most)
        return result

    def _forecast(self, rows: Encoded, band: bool) -> Outlook:
        wander, (means, slopes) = self.regression.wander, self._means(rows)
        each = wander.rows(self._ahead(rows))
        means, actual = self._moved(means, slopes * each.estimate), None
        if self.actual:
            trials = self._model.trials(rows.cases.roots**2)
            actual = self._model.with_moments(means, (slopes * each.scale) ** 2, trials, each.df)
        found = self._outlook(means, 0 * rows.estimate, Student(slopes * each.std_error, each.df), actual)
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
        each = self._moved(means, slopes * self.regression.wander.rows(self._ahead(rows)).estimate)
        total = np.atleast_1d(trials @ each)
        return self._total(rows, trials, total, Student(found.std_error, found.df), found.scale**2, found.df)


def prospect(regression: Regression, kind: ErrorKind, scale: Scale, actual: bool) -> Prospect:
    family = regression.estimate.design.spec.family
    return (
        Prospect(regression, kind, scale, actual) if family is None else Linked(regression, kind, scale, actual, family)
    )
