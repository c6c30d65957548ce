"""Does the family suit the rows? Their dispersion, the calibration of the means, separation, and the events."""

from collections.abc import Callable

import numpy as np
from scipy.special import chdtrc, ndtr

from regband import verdicts
from regband.arrays import Array
from regband.checks import base
from regband.checks.base import NO_NUMBERS, Assumption, Numbers, Setting, Verdict
from regband.errors import counted, listing
from regband.fitting.estimate import Estimate
from regband.fitting.subsample import SAMPLE_ROWS
from regband.fitting.working import Working

_MATTERS = 1.2  # the dispersion at which a 95% interval covers 93%
_EVENTS = 10  # for each coefficient (Peduzzi and others, 1996)
_BINS = 10
_OFF = 0.1  # a typical miss of a group's mean that matters, in standard deviations of one row


def _sums(block: Working) -> Array:
    """The fourth powers of Pearson's residuals; the events, the others, and the shares strictly between 0 and 1."""
    y, weights = block.response, block.given_weights
    return np.array(
        [(block.residuals**4).sum(), weights @ y, weights @ (1 - y), np.count_nonzero(y % 1), weights.sum()]
    )


def _kernel(estimate: Estimate) -> Callable[[Working], Array]:
    return _sums


def _dispersion(setting: Setting, sums: Array) -> tuple[Verdict, list[Numbers]] | None:
    estimate, family = setting.estimate, setting.estimate.design.spec.family
    assert family is not None
    count, dispersion, single = estimate.nobs - estimate.separated, estimate.variance, family.most == 1 and not sums[3]
    if single or family.dispersed:
        advice = "Values of 0 and 1 can have no other variance." if single else "The gamma family estimates it."
        return Verdict(verdicts.NOT_APPLICABLE, advice), [(dispersion, np.nan)]
    spread = np.sqrt(max(sums[0] / count / dispersion**2 - 1, 2) / max(estimate.df_resid - estimate.separated, 1))
    p_value = float(2 * ndtr(-abs(np.log(dispersion)) / spread))
    found = f"The variance is {dispersion:.3g} times what the {family.name} family says"
    means, predictions = not setting.method.unequal_variance, not setting.errors.adapts
    if p_value >= base.DOUBT or 1 / _MATTERS < dispersion < _MATTERS:
        verdict = setting.quiet("more or less scatter than the family's", slight=p_value < base.ALARM)
    elif not (means or predictions):
        verdict = Verdict(verdicts.HANDLED, f"{found}, and the intervals in use allow for that.")
    elif dispersion < 1:
        verdict = Verdict(verdicts.CAUTION, f'{found}, so these intervals are wider than need be. Try method="robust".')
    else:
        fix = 'method="robust"' if means else 'errors="adaptive"'
        affects = base.MEANS * means + base.PREDICTIONS * predictions
        verdict = Verdict(
            verdicts.UNRELIABLE, f"{found}, and these intervals assume that it is not. Use {fix}.", affects
        )
    return verdict, [(dispersion, p_value)]


def _calibration(setting: Setting, _: None) -> tuple[Verdict, list[Numbers]]:
    """Hosmer and Lemeshow's groups of like means, each judged by the scatter of its own rows or clusters."""
    rows = setting.passes.sample
    used = np.flatnonzero(rows.roots)
    line, roots, residuals = rows.centre[used], rows.roots[used], rows.residuals[used]
    bins = np.searchsorted(np.quantile(line, np.linspace(0, 1, _BINS + 1)[1:-1]), line)
    added = roots * (bins == np.unique(bins)[:, None])
    added /= np.linalg.norm(added, axis=1, keepdims=True)
    added -= added @ rows.q[:, used].T @ rows.q[:, used]
    values, vectors = np.linalg.eigh(added @ added.T)
    added = (vectors[:, values > 1e-6] / np.sqrt(values[values > 1e-6])).T @ added
    groups = setting.dependence.residuals.groups
    scores = added * residuals
    if groups is not None:
        scores = np.array([np.bincount(groups[used], each) for each in scores]).reshape(len(added), groups.max() + 1)
    if not len(added):
        return Verdict(verdicts.NOT_APPLICABLE, "The terms already give each fitted value its own mean."), [NO_NUMBERS]
    if scores.shape[1] < 2 * _BINS:
        advice = f"It takes {2 * _BINS} {setting.dependence.units} to compare groups of like means."
        return Verdict(verdicts.NOT_APPLICABLE, advice), [NO_NUMBERS]
    misses, typical = added @ residuals, np.mean(residuals**2)
    # The larger of two variances, since a group without events shows no scatter of its own.
    variances = np.maximum((scores**2).sum(axis=1), typical)
    statistic = float((misses**2 / variances).sum())
    p_value = float(chdtrc(len(misses), statistic))
    size = np.sqrt(max(misses @ misses - variances.sum(), 0) / min(len(used), SAMPLE_ROWS) / typical)
    if p_value >= base.ALARM or size < _OFF / 2:
        return setting.quiet("means that miss their rows", slight=p_value < base.ALARM), [(statistic, p_value)]
    advice = (
        f"Among rows with like means, the actual average misses the fitted one by about {size:.2g} standard deviations "
        "of a row. Try a logarithm or a spline of a predictor, or an interaction."
    )
    return Verdict(verdicts.UNRELIABLE if size >= _OFF else verdicts.CAUTION, advice, base.LINE), [(statistic, p_value)]


def _separation(setting: Setting, _: None) -> tuple[Verdict, list[Numbers]] | None:
    estimate, family = setting.estimate, setting.estimate.design.spec.family
    if family is None or family.dispersed:
        return None
    if not estimate.separated:
        return Verdict(verdicts.OK, "No term predicts any rows perfectly."), [(0, np.nan)]
    lost = listing(estimate.design.names[column] for column in estimate.infinite) or "The effects of some levels"
    advice = (
        f"{counted(estimate.separated, 'row')} are predicted perfectly, so there is no finite estimate for {lost}. "
        "The other terms keep their intervals. Merge rare levels, or leave the term out."
    )
    return Verdict(verdicts.HANDLED, advice), [(estimate.separated, np.nan)]


def _events(setting: Setting, sums: Array) -> tuple[Verdict, list[Numbers]] | None:
    estimate, family = setting.estimate, setting.estimate.design.spec.family
    if family is None or family.dispersed or (family.most > 1 and sums[3]):
        return None
    events = min(sums[1], sums[2]) if family.most == 1 else sums[1]
    each = events / max(estimate.rank - estimate.design.spec.intercept, 1)
    found = (
        f"The rarer outcome occurs {events:,.0f} times" if family.most == 1 else f"The counts add up to {events:,.0f}"
    )
    found += f", or {each:,.{int(each < 100)}f} for each term"
    if each >= _EVENTS:
        return Verdict(verdicts.OK, f"{found}."), [(each, np.nan)]
    advice = f"{found}. With under {_EVENTS}, estimates tend to be too large and intervals are rough. Use fewer terms."
    return Verdict(verdicts.CAUTION, advice, base.MEANS), [(each, np.nan)]


DISPERSION = Assumption(
    "dispersion", "excess or lack of scatter", ("pearson",), _dispersion, _kernel, least_squares=False
)
CALIBRATION = Assumption("calibration", "poor calibration", ("grouped-means",), _calibration, least_squares=False)
SEPARATION = Assumption("finite estimates", "separation", ("separated-rows",), _separation, least_squares=False)
EVENTS = Assumption("enough events", "few events", ("events-per-term",), _events, _kernel, least_squares=False)
