"""How the values of a family scatter about their mean: as the textbook says, or as the rows show.

A count is negative binomial and an amount is gamma, each with a variance that grows as a learnt power of the mean and
with a learnt chance of an extra 0. A share is binomial, with a learnt correlation among its trials. What those still
miss shows in the rows' normal scores (Dunn and Smyth, 1996), whose own quantiles say where to read the distribution.
"""

from dataclasses import replace
from typing import Any, Literal

import numpy as np
from scipy.special import expit, ndtri

from regband.arrays import Array
from regband.formula.families import FAMILIES, Family
from regband.frozen import frozen
from regband.predictive.base import Cases, Distribution, ErrorModel
from regband.predictive.law import learn_law
from regband.predictive.outcomes import Amount, Calibrated, Count, Rate, Scores, Share, WithZeros
from regband.predictive.training import Training

_LEARNT_ROWS = 5_000  # for five parameters
_LEAST_SHAPE = 0.05  # of a gamma distribution. About there, its upper bounds are highest for its mean.
_WIDEST = 2.0  # the variance of the line past which a mean on the log scale says nothing more


@frozen
class Dispersed(ErrorModel):
    family_name: str
    values: Literal["counts", "rates", "amounts", "events", "trials", "shares"]
    df: float
    calibration: Scores
    excess: float = 0.0  # the variance beyond the family's, at the typical mean and weight, as a share of the most
    typical: tuple[float, float] = (1.0, 1.0)  # mean and weight
    powers: tuple[float, float] = (2.0, 1.0)  # of the mean and of the inverse weight
    zeros: tuple[float, float] | None = None  # the log-odds of an extra 0 at the typical mean, and their slope
    in_sums: float = 1.0  # the rows' squared errors over these variances, which heavy tails raise

    @property
    def family(self) -> Family:
        family = FAMILIES[self.family_name]
        assert family is not None
        return family

    @property
    def _counted(self) -> "Dispersed":
        """A rate is a count over its weight."""
        return replace(self, values="counts")

    def _zeros(self, means: Array, weights: Any) -> Any:
        if self.zeros is None:
            return 0.0
        size = means / self.typical[0] * (weights / self.typical[1]) ** self.powers[1]
        return expit(self.zeros[0] + self.zeros[1] * np.log(size)).clip(1e-12, 0.999)

    def trials(self, weights: Any) -> Any:
        """What a row's value is multiplied by in a total."""
        return (
            np.maximum(np.rint(weights), 1) if self.values == "trials" else weights if self.values == "rates" else 1.0
        )

    def _own_variance(self, means: Array, weights: Any) -> Array:
        """Apart from extra zeros."""
        mean, weight = self.typical
        excess = self.excess * (weight / weights) ** self.powers[1]
        if self.values in ("counts", "amounts"):
            result: Array = excess * mean**2 * (means / mean) ** self.powers[0] + means * (self.values == "counts")
        elif self.values == "shares":
            result = means * (1 - means) * np.minimum(excess, 1)
        else:
            result = means * (1 - means) * (self.excess + (1 - self.excess) / self.trials(weights))
        return result

    def variance(self, means: Array, weights: Any) -> Array:
        if self.values == "rates":
            return np.asarray(self._counted.variance(means * weights, 1.0) / weights**2)
        zeros = self._zeros(means, weights)
        result: Array = (1 - zeros) * self._own_variance(means / (1 - zeros), weights) + means**2 * zeros / (1 - zeros)
        return result

    def plain(self, means: Array, weights: Any, line_variance: Any = 0.0) -> Any:
        """The distribution before it is calibrated."""
        if self.values == "rates":
            return Rate(self._counted.plain(means * weights, 1.0, line_variance), weights)
        if self.values not in ("counts", "amounts"):
            trials = np.full(len(means), np.inf) if self.values == "shares" else self.trials(weights) + 0 * means
            line = (means * (1 - means)) ** 2 * line_variance * (1 - 1 / trials)
            return Share(means, self._own_variance(means, weights) + line, trials)
        line_variance, zeros = np.minimum(line_variance, _WIDEST), self._zeros(means, weights)
        means = means * np.exp(line_variance / 2) / (1 - zeros)
        variances = self._own_variance(means, weights) + means**2 * np.expm1(line_variance)
        inner = Count(means, variances) if self.values == "counts" else Amount(means, variances)
        return inner if self.zeros is None else WithZeros(inner, zeros)

    def about(self, means: Array, weights: Any, line_variance: Any) -> Distribution:
        plain: Distribution = self.plain(means, weights, line_variance)
        return plain if self.values == "events" else Calibrated(plain, self.calibration)

    def at(self, cases: Cases, line_variance: Array) -> Distribution:
        return self.about(within(self.family, self.family.mean(cases.centre)), cases.roots**2, line_variance)

    def actual(self, cases: Cases, smooth: bool = False) -> Distribution:
        return self.at(cases, self.line_variance(cases.line))

    def with_moments(self, means: Array, variances: Array, trials: Any, df: Any, unit: Any = 1.0) -> Distribution:
        """For a total or a forecast, whose variance comes from elsewhere. A total of shares is `unit` times a share."""
        inner: Distribution
        if self.family.most != 1:
            own = means * (self.values == "counts") + means / trials * (self.values == "rates")
            means = _lifted(means, np.maximum(variances - own, 0))
        if self.values == "rates":
            inner = Rate(Count(means * trials, variances * trials**2), trials)
        elif self.values in ("counts", "amounts"):
            inner = Count(means, variances) if self.values == "counts" else Amount(means, variances)
        else:
            trials = (np.inf if self.values == "shares" else trials) + 0 * means
            inner = Share(within(self.family, means / unit), variances / unit**2, trials, unit)
            if (trials == 1).all():
                return inner
        return Calibrated(inner, Scores(df))


def _lifted(means: Array, variances: Array) -> Array:
    """With a lower mean, more variance would pile the values up at 0 and lower their bounds."""
    return np.maximum(means, np.sqrt(_LEAST_SHAPE * variances))


def of_mean(family: Family, means: Array, variances: Array, df: Any, most: Any = 1.0) -> Distribution:
    """Of a mean whose error may be many times its size, as in a forecast. A total of shares is out of `most`."""
    if family.most != 1:
        return Calibrated(Amount(_lifted(means, variances), variances), Scores(df))
    variances = variances / most**2
    edge = np.minimum(_lifted(0 * means, variances), 0.5)
    shares = within(family, np.clip(means / most, edge, 1 - edge))
    return Calibrated(Share(shares, variances, np.full(len(means), np.inf), most), Scores(df))


def within(family: Family, means: Any) -> Array:
    result: Array = np.clip(means, 1e-80, family.most - 1e-15)
    return result


def _are_whole(values: Array) -> bool:
    return bool((np.abs(values - np.rint(values)) <= 1e-6 * np.minimum(np.abs(values), 1)).all())


def textbook(training: Training) -> Dispersed:
    """The family's own variance. Where the values cannot have that, it is times Pearson's dispersion."""
    estimate, rows = training.passes.estimate, training.passes.sample
    family, y, weights = estimate.design.spec.family, rows.response, rows.given_weights
    assert family is not None
    known, variance = Dispersed(family.name, "counts", 1e9, Scores(1e9)), max(estimate.variance, 1e-24)
    scaled = replace(known, df=estimate.df_resid, calibration=Scores(estimate.df_resid), excess=variance)
    if family.most == 1:
        if _are_whole(y):
            return replace(known, values="events")
        trials = _are_whole(weights) and _are_whole(y * weights)
        return replace(known, values="trials") if trials else replace(scaled, values="shares")
    if not family.dispersed and _are_whole(y):
        return known
    if not family.dispersed and _are_whole(y * weights):
        return replace(known, values="rates")
    return replace(scaled, values="amounts", powers=(1.0 + family.dispersed, 1.0))


def learn(training: Training) -> Dispersed:
    model, residuals = textbook(training), training.residuals
    family, rows = model.family, residuals.rows
    used = residuals.usable & (rows.roots > 0)
    if model.values == "events" or used.sum() < 3:
        return model
    y, weights, leverage = rows.response[used], rows.given_weights[used], residuals.leverage[used]
    # The line is moved away from each row until its error has the size of a true one.
    moves = (rows.residuals[used] - residuals.values[used] / np.sqrt(1 - leverage)) / rows.roots[used]
    means = within(family, family.mean(rows.centre[used] + moves.clip(-2, 2)))
    if rates := model.values == "rates":
        model, y, means, weights = (
            replace(model, values="counts"),
            np.rint(y * weights),
            means * weights,
            np.ones(len(y)),
        )
    typical = float(np.exp(np.log(means).mean())), float(np.exp(np.log(weights).mean()))
    model = replace(model, df=residuals.df, typical=typical)
    squares = (y - means) ** 2
    if family.most == 1:
        own = 1 / model.trials(weights) * (model.values == "trials") + 0 * y
        room = means * (1 - means) * (1 - own) * ((typical[1] / weights) if model.values == "shares" else 1)
        excess = (squares - means * (1 - means) * own).sum() / max(room.sum(), 1e-300)
        model = replace(model, excess=float(np.clip(excess, 1e-12, 1)))
    else:
        model = _likeliest(model, *(each[:_LEARNT_ROWS] for each in (y, means, weights)))
    plain = model.plain(means, weights)
    low, high = plain.below(y), plain.at_most(y)
    scores = ndtri(low + np.random.default_rng(0).random(len(y)) * (high - low)).clip(-7, 7)
    spread = float(np.sqrt(np.mean(scores**2)))
    law = learn_law(scores / spread, residuals.df, min(residuals.df + 1, len(y)))
    calibration = Scores(residuals.df, law, float((1 - law.student_share) * np.median(scores)), spread)
    trials = model.trials(weights) ** 2
    in_sums = float((trials * squares).sum() / (trials * model.variance(means, weights)).sum())
    return replace(
        model,
        values="rates" if rates else model.values,
        calibration=calibration,
        in_sums=max(in_sums, min(spread**2, 1)),
    )


def _likeliest(model: Dispersed, y: Array, means: Array, weights: Array) -> Dispersed:
    """A weak penalty holds the powers and the zeros' slope near their usual values where the rows say little."""
    from scipy.optimize import minimize

    has_zeros, weighted = bool((y == 0).any()), bool(np.ptp(weights))
    usual = np.array([0, model.powers[0] if model.values == "amounts" else 1.5, 1, -3, 0])
    usual[0] = np.log(np.clip(np.mean((y - means) ** 2) / np.mean(means**2), 1e-12, 1e3))
    free = np.flatnonzero([True, True, weighted, has_zeros, has_zeros])
    bounds = np.array([(-30, 12), (0, 3), (0, 1), (-12, 7), (-3, 1)])[free]

    def placed(some: Array) -> Dispersed:
        values = usual.copy()
        values[free] = some
        excess, power, weight_power, odds, slope = values.tolist()
        return replace(
            model, excess=np.exp(excess), powers=(power, weight_power), zeros=(odds, slope) if has_zeros else None
        )

    def loss(some: Array) -> float:
        penalty = (some - usual[free]) ** 2 @ np.array([0.01, 2, 0.5, 0.02, 0.5])[free]
        return float(penalty - placed(some).plain(means, weights).log_density(y).sum()) / len(y)

    with np.errstate(all="ignore"):
        return placed(
            minimize(loss, usual[free], method="L-BFGS-B", bounds=bounds, options={"eps": 1e-5, "ftol": 1e-8}).x
        )
