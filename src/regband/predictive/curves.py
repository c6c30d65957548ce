"""Errors whose spread follows the predictors and whose tails follow the residuals.

Three curves are learnt: a centre, and a width on each side of it. The residuals, standardised by curves that were
fitted without them, give one law for all rows. With q that law's quantile and t Student's,

    offset(p) = centre ± √((width·q(p))² + line_variance·t(p)²)

Both terms grow with the distance of p from ½, so quantiles never cross. On small samples the centre goes to 0, the
widths to s and q to t, which is the textbook interval.
"""

from typing import Any, NamedTuple

import numpy as np

from regband.arrays import Array, slices
from regband.engine.threads import in_threads
from regband.fitting.working import Working
from regband.frozen import frozen
from regband.predictive.base import Cases, Distribution, WithLine
from regband.predictive.features import Basis, learn_basis, standardise
from regband.predictive.law import EmpiricalLaw, learn_law
from regband.predictive.smoother import Smoother, quantile_loss, spread_loss
from regband.predictive.training import Residuals

Rows = Cases | Working  # new ones, or those of the fit
# Ridge penalties per feature, strongest first. The centre is the best-determined curve and may bend most.
_CENTRE_PENALTIES, _SPREAD_PENALTIES, _TAIL_PENALTIES = (50, 2.5, 0.125, 0.006), (50, 5, 0.5), (10, 1, 0.1)
# The independent rows at which the centre and spread, and the tail curves, get half their weight.
_CURVES_ROWS, _TAILS_ROWS = 20, 300
_FEATURE_VALUES = 2**18
_BOOST = 10  # scales the weights' feature up, so that the penalty hardly holds it
_TAIL_LEVEL = 0.96  # close to the usual levels, with enough rows beyond it to fit a curve


class Seen(NamedTuple):
    """The curves at some rows."""

    curves: Array
    summary: Array  # the features of the fitted value, the centre and the log spread, which sum up all the others


@frozen
class Curves:
    basis: Basis
    # In units of sigma: the centre, the log spread, and for each side a plain term and one times the spread.
    coefficients: Array
    log_spread_range: tuple[float, float]
    tail_share: float
    side_scales: Array
    median: float
    sigma: float
    law: EmpiricalLaw
    typical_root: float  # of the weights
    weight_power: float  # 1 where the weights are inverse variances, and 0 where they say nothing of the scatter

    def precision(self, roots: Any) -> Any:
        return roots**self.weight_power * self.typical_root ** (1 - self.weight_power)

    def at(self, cases: Rows, summary: bool = False) -> Seen:
        """A piece at a time, so that the features stay in the cache."""
        curves, kept = np.empty((len(self.coefficients), len(cases))), []
        for some in slices(len(cases), max(_FEATURE_VALUES // self.coefficients.shape[1], 2_000) | 1) or [slice(0, 0)]:
            features = self.basis(cases.predictors[:, some], cases.fitted[some])
            np.matmul(self.coefficients, features, out=curves[:, some])
            kept.append(_of_fitted(features) if summary else features[:0])
        curves[1].clip(*self.log_spread_range, out=curves[1])
        return Seen(curves, np.vstack([np.hstack(kept), curves[: 2 * summary]]))

    def offsets(self, curves: Array, line_variance: Array) -> Distribution:
        """Each times the row's precision."""
        spread = np.exp(curves[1])
        widths = self.sigma * self.side_scales * _widths(spread, curves[2:4] + curves[4:] * spread, self.tail_share)
        return WithLine(self.law, self.sigma * (curves[0] + self.median * spread), widths, line_variance)

    def deviation(self, curves: Array, roots: Any) -> Array:
        """The standard deviation that goes with the mean absolute error."""
        result: Array = np.sqrt(np.pi / 2) * self.sigma * np.exp(curves[1]) / self.precision(roots)
        return result


def _of_fitted(features: Array) -> Array:
    width = (len(features) - 3) // 4
    return np.vstack([features[:3], features[2 + width :: width]])


def _widths(spread: Array, tails: Array, share: float) -> Array:
    """The spread on each side, moved toward the tail curves, which may not collapse onto the centre."""
    result: Array = (1 - share) * spread + share * np.maximum(tails, 0.1 * spread)
    return result


class _Spread(NamedTuple):
    coefficients: Array
    log_range: tuple[float, float]
    left_out: Array

    @property
    def typical(self) -> float:
        return float(np.mean(self.left_out**-2.0) ** -0.5)


def _fit_spread(smoother: Smoother, features: Array, errors: Array, trust: float) -> _Spread:
    size = np.abs(errors) + 1e-6
    # The floor keeps the spread away from 0 where errors are tied at 0.
    slopes, left_out = smoother.fit(features, spread_loss(size / size.mean() + 0.05), _SPREAD_PENALTIES)
    slopes, level = trust * slopes, np.log(size.mean())
    slopes[0] += level
    seen = slopes @ features
    return _Spread(slopes, (seen.min(), seen.max()), np.exp(np.clip(trust * left_out + level, seen.min(), seen.max())))


def _fit_tails(smoother: Smoother, features: Array, errors: Array, spread: _Spread) -> tuple[Array, Array, Array]:
    """For each side, a quantile regression shrunk toward a multiple of the spread.

    Its plain terms can follow a bound on the response, and its terms times the spread a change of skewness.
    Returns the four rows of coefficients, the two multiples, and the left-out curves.
    """
    bounded = (len(features) + 3) // 2  # the features up to the squares
    design = np.vstack([features[:bounded], features * (spread.typical / spread.left_out)])
    outward = np.array([-errors, errors]) / spread.left_out
    anchors = np.maximum(np.quantile(outward, _TAIL_LEVEL, axis=1, keepdims=True), 0.3)

    def fit(target: Array) -> tuple[Array, Array]:
        return smoother.fit(design, quantile_loss(target, _TAIL_LEVEL, 0.2), _TAIL_PENALTIES)

    targets = list(outward - anchors)
    tails, left_out = map(np.array, zip(*(in_threads(fit, targets) if design.size > 50_000 else map(fit, targets))))
    coefficients = np.zeros((4, len(features)))
    coefficients[:2], coefficients[2:, :bounded] = (
        spread.typical * tails[:, bounded:] / anchors,
        tails[:, :bounded] / anchors,
    )
    coefficients[2:, 0] += 1
    return coefficients, anchors, spread.left_out * (1 + left_out / anchors)


def _smoother(groups: Array | None, information: float) -> Smoother:
    if groups is None:
        return Smoother(None, 1)
    order, sizes = np.argsort(groups, kind="stable"), np.unique(groups, return_counts=True)[1]
    size_of_row = np.repeat(sizes, sizes)
    return Smoother([order[size_of_row == size].reshape(-1, size) for size in np.unique(sizes)], information)


def _weight_power(smoother: Smoother, features: Array, errors: Array, log_roots: Array, trust: float) -> float:
    """How far the weights predict the scatter. Sampling weights do not, and on few rows they are believed."""
    if log_roots.std() < 1e-6:
        return 1.0
    size = np.abs(errors) / np.abs(errors).mean() + 0.05
    wide = np.vstack([features, _BOOST * log_roots])
    slopes = smoother.fit(wide, spread_loss(size), _SPREAD_PENALTIES[1:])[0]
    return float(np.clip(1 - trust * _BOOST * slopes[-1], 0, 1))


def learn_curves(residuals: Residuals, unit: float) -> tuple[Curves, Seen]:
    """And the centre and log spread that each row gets from the others. `unit` is the residual standard deviation."""
    rows, usable, leverage = residuals.rows, residuals.usable, residuals.leverage[residuals.usable]
    independent = residuals.independent
    trust = independent**2 / (independent**2 + _CURVES_ROWS**2)
    tail_share = independent / (independent + _TAILS_ROWS)
    smoother = _smoother(None if residuals.groups is None else residuals.groups[usable], independent / len(leverage))
    basis = learn_basis(rows.predictors, rows.fitted, residuals.values / unit, unit)
    plain = basis(rows.predictors, rows.fitted)
    features, mean, deviation = standardise(plain[:, usable], rare=True)
    features[0] = 1
    typical_root = float(np.exp(np.log(rows.roots).mean()))
    relative = rows.roots / typical_root
    power = _weight_power(smoother, features, residuals.errors + 1e-9 * unit, np.log(relative[usable]), trust)
    errors = residuals.errors * relative[usable] ** (power - 1)
    sigma = float(np.sqrt(np.average(errors**2, weights=1 - leverage)))
    errors = errors / (sigma or 1)

    # The centre is a smoothed median, in which each row counts by its precision.
    first = _fit_spread(smoother, features, errors, trust)
    loss = quantile_loss(errors / first.left_out, 0.5, 0.5)
    centre, left_out = smoother.fit(features * (first.typical / first.left_out), loss, _CENTRE_PENALTIES)
    left_out_centre = trust * left_out * first.left_out
    errors = errors - left_out_centre
    spread = _fit_spread(smoother, features, errors, trust)
    median = trust * np.median(errors / spread.left_out)  # smoothing leaves skewed errors off their median
    errors = errors - median * spread.left_out
    tail_coefficients, anchors, tails = _fit_tails(smoother, features, errors, spread)

    side_scales = anchors**trust  # equal on small samples; `unit` then turns widths into standard deviations
    width = np.where(errors < 0, *(side_scales * _widths(spread.left_out, tails, tail_share)))
    unit = np.sqrt(np.average((errors / width) ** 2, weights=1 - leverage)) + 1e-12
    # A left-out error holds the line's variance too. That is added to every quantile, so it is divided out here.
    standardised = errors / np.sqrt((1 - leverage) * (unit * width) ** 2 + leverage)
    rescale = np.sqrt(np.average(standardised**2, weights=1 - leverage)) + 1e-12

    # Fold the standardisation of the features into the coefficients, so that new rows need none.
    coefficients = np.vstack([trust * first.typical * centre, spread.coefficients, tail_coefficients])
    coefficients[:, 1:] /= deviation[1:]
    coefficients[:, 0] -= coefficients[:, 1:] @ mean[1:]
    law = learn_law(standardised / rescale, residuals.df, independent)
    curves = coefficients[:2] @ plain
    curves[:, usable] = left_out_centre, np.log(spread.left_out)
    scales = unit * rescale * side_scales
    learnt = Curves(basis, coefficients, spread.log_range, tail_share, scales, median, sigma, law, typical_root, power)
    return learnt, Seen(curves, np.vstack([_of_fitted(plain), curves]))
