"""Is the mean a straight function of the terms? Each test adds a bent column to them, and asks what that explains.

Ramsey's RESET adds the square and the cube of the fitted value. It raises false alarms under unequal variance,
clusters or serial errors, and a few far rows decide it. The verdict therefore rests on milder bends, a V and an S along
the fitted value and along each numeric predictor, and on a jackknife of the most promising.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc, stdtr

from regband import verdicts
from regband.arrays import Array, cross, gram
from regband.checks import base
from regband.checks.added import jackknifed
from regband.checks.base import NO_NUMBERS, Assumption, Numbers, Setting, Verdict
from regband.errors import listing
from regband.fitting.absorb import dummies, looked_up
from regband.fitting.estimate import Estimate
from regband.fitting.working import Working
from regband.formula.variables import Variable
from regband.frozen import frozen
from regband.predictive.scales import can_undo

_MATTERS = 0.1  # the typical size of the bend, in residual standard deviations
_GLARING = 0.5  # errors that are related seldom feign a bend this large
_PROMISING = 4
_NEW = 1e-9  # of a column's sum of squares. Where the terms leave less, they span it but for rounding.


class _Sums(NamedTuple):
    along: Array  # [Q, e]'Z, for the square, the cube and then the bends
    squares: Array  # of each of those columns
    powers: float  # the square times the cube
    by_level: Array | None  # their sums in each level of the absorbed effects


@frozen
class _Bends:
    """Along some columns of the predictors, and last along the fitted value, each standardised."""

    columns: list[int]
    means: Array
    scales: Array  # 0 for a fitted value that does not vary
    levels: int  # of the absorbed effects

    @classmethod
    def of(cls, estimate: Estimate) -> "_Bends":
        columns, start = list(base.numeric_columns(estimate)), estimate.design.spec.intercept
        upper = estimate.triangle[:-1, [*np.searchsorted(estimate.kept, columns), -1]]
        lengths = np.sqrt((upper[start:] ** 2).sum(axis=0))
        if not lengths[-1] > 1e-7 * np.sqrt(estimate.residual_squares):
            lengths[-1] = np.inf
        means = start * upper[0] / estimate.triangle[0, 0]
        levels = 0
        if effects := estimate.effects:  # the triangle knows only what they leave
            first, levels = effects.links.spans[0], len(effects.rows)
            weights, between = effects.links.weights, effects.coefficients[:, [*columns, -1]]
            means = weights @ between / weights[first].sum()
            spread = effects.explained[[*columns, -1]] ** 2 - estimate.total_weight * means**2
            lengths = np.sqrt((upper**2).sum(axis=0) + np.maximum(spread, 0))
        scales = estimate.total_weight**0.5 / lengths[:, None]
        return cls([each - start for each in columns], means[:, None], scales, levels)

    def added(self, block: Working) -> Array:
        """The square and the cube, every V, and every S."""
        count = len(self.means)
        added = np.empty((2 + 2 * count, len(block)))
        values = added[2 + count :]
        block.predictors.take(self.columns, axis=0, out=values[:-1], mode="clip")  # the default mode would buffer
        values[-1] = block.fitted
        values -= self.means
        values *= self.scales
        np.multiply(values[-1], values[-1], out=added[0])
        np.multiply(values[-1], added[0], out=added[1])
        np.abs(values, out=added[2 : 2 + count])
        values.clip(-1, 1, out=values)
        if block.root_weights is not None:
            added *= block.root_weights
        return added

    def __call__(self, block: Working) -> _Sums:
        added = self.added(block)
        by_level = dummies(block.levels, block.roots, self.levels) @ added.T if self.levels else None
        return _Sums(cross(block.augmented, added), np.vecdot(added, added), np.dot(added[0], added[1]), by_level)


def _with_effects(estimate: Estimate, sums: _Sums) -> tuple[_Sums, Array | None]:
    """With further rows of `along` for what absorbed effects explain of the bends, and the bends' own effects."""
    if estimate.effects is None or sums.by_level is None:
        return sums, None
    effects = estimate.effects.links.solve(sums.by_level, np.sqrt(sums.squares))
    values, vectors = np.linalg.eigh(sums.by_level.T @ effects)
    explained = (vectors * np.sqrt(np.maximum(values, 0))).T
    return sums._replace(along=np.vstack([sums.along[:-1], explained, sums.along[-1]])), effects


def _reset(estimate: Estimate, sums: _Sums) -> Numbers:
    """From the Cholesky factor of what the terms leave of the square and the cube."""
    (square, both), (_, cube) = np.diag(sums.squares[:2]) - gram(sums.along[:-1, :2].T)
    first, second = sums.along[-1, :2]
    gains = []
    if square > _NEW * sums.squares[0]:
        slope = (both + sums.powers) / square
        gains, second, cube = [first**2 / square], second - slope * first, cube - slope**2 * square
    if cube > _NEW * sums.squares[1]:
        gains.append(second**2 / cube)
    if not gains:
        return NO_NUMBERS
    left, df = estimate.residual_squares - sum(gains), estimate.df_resid - len(gains)
    statistic = sum(gains) / len(gains) * df / left if left > 1e-12 * estimate.residual_squares else np.inf
    return statistic, fdtrc(len(gains), df, statistic)


def _judge(setting: Setting, sums: _Sums) -> tuple[Verdict, list[Numbers]]:
    estimate = setting.estimate
    if estimate.df_resid < 3:
        return setting.quiet("curvature"), [NO_NUMBERS] * 2
    sums, effects = _with_effects(estimate, sums)
    reset, within = _reset(estimate, sums), sums.along[:-1]
    left = sums.squares - (within**2).sum(axis=0)
    new = left > _NEW * sums.squares
    new[:2] = False
    variables = [*base.numeric_columns(estimate).values(), None]
    if effects is None and len(variables) == 2 and estimate.rank == 1 + estimate.design.spec.intercept:
        new[3::2] = False  # the fitted value is the predictor
    tried = np.flatnonzero(new)
    if not len(tried):
        advice = "The terms already give each fitted value its own mean."
        return Verdict(verdicts.NOT_APPLICABLE, advice), [reset, NO_NUMBERS]
    shares = np.minimum(sums.along[-1, tried] ** 2 / left[tried] / estimate.residual_squares, 1 - 1e-15)
    order, df = np.argsort(-shares)[:_PROMISING], estimate.df_resid - 1
    best, share = tried[order], shares[order[0]]
    textbook = min(2 * len(tried) * stdtr(df, -np.sqrt(df * share / (1 - share))), 1)  # Bonferroni's bound
    if textbook >= base.DOUBT and setting.brief:
        return setting.quiet("curvature"), [reset, NO_NUMBERS]

    rows = setting.dependence.series.rows if setting.dependence.series else setting.passes.sample
    added = _Bends.of(estimate).added(rows)[best] - within[: estimate.rank, best].T @ rows.q
    if effects is not None:
        added -= looked_up(effects[:, best], rows.levels) * rows.roots
    statistics, p_values = jackknifed(setting.dependence, rows, added)
    p_values = (len(tried) * p_values).clip(textbook, 1)  # a bend must pass both tests
    p_value, sizes = p_values.min(), np.sqrt(shares[order])
    numbers = [reset, (statistics[p_values.argmin()], p_value)]
    # The jackknife has little power where few rows or groups carry a bend, so the textbook may raise a doubt.
    glaring = textbook < base.ALARM / 10 and (setting.dependence.argument is None or sizes[0] > _GLARING)
    if not (p_value < base.DOUBT or glaring):
        return setting.quiet("curvature"), numbers
    clear = p_value < base.ALARM
    named = p_values < base.ALARM if clear else sizes == sizes[0]
    along = [variables[(each - 2) % len(variables)] for each in best[named]]
    return _verdict(setting, list(dict.fromkeys(filter(None, along))), sizes[named][0], clear), numbers


def _curves(variable: Variable, setting: Setting) -> str:
    """Only those that the values allow."""
    text, columns = variable.node.typed, setting.passes.sample.rows.values
    values = setting.estimate.design.numbers(variable, columns)
    knots = len(np.unique(np.quantile(values, np.linspace(0, 1, 5)))) == 5
    curve = f"a spline such as ns({text}, df=4)" if knots else f"a curve such as poly({text}, 2)"
    return f"Try {'a logarithm, or ' * bool(values.min() > 0 and 'log' not in text)}{curve}."


def _verdict(setting: Setting, along: list[Variable], size: float, clear: bool) -> Verdict:
    if not clear and size < _MATTERS:
        return setting.quiet("curvature")
    where = listing(variable.name for variable in along) or "the fitted value"
    found = f"away from the line along {where}, by about {size:.2g} residual standard deviations"
    if not along:
        spec = setting.estimate.design.spec
        fix = f"Try {'a logarithm of the response, or ' * (not (spec.family or can_undo(spec)))}an interaction."
    elif along[0].node.kind == "call" and along[0].node.value in ("sin", "cos"):
        fix = "Add waves of twice the frequency."
    elif along[0].width:
        fix = f"Give {along[0].name} more degrees of freedom."
    else:
        fix = _curves(along[0], setting)
    # A sandwich over rows or clusters holds for the population's least-squares slopes, whatever the shape.
    serial = setting.dependence.series is not None
    slopes = serial or not setting.method.unequal_variance
    # The adaptive errors follow a bend within the data, and a forecast follows one in the trend.
    clock = setting.estimate.design.spec.time
    trend = serial and clock and {use.name for variable in along for use in variable.uses} == {clock.name}
    affects = base.COEFFICIENTS * slopes + base.LINE + base.PREDICTIONS * (not (setting.errors.adapts or trend))
    if not clear:
        return Verdict(verdicts.CAUTION, f"The data may bend {found}, though this could be chance. {fix}", affects)
    if size < _MATTERS:
        advice = f"The data bends {found}. That is slight, but with so many rows the interval can be narrower."
        return Verdict(verdicts.CAUTION, f"{advice} {fix}", base.LINE)
    spared = " The coefficients' intervals still hold for the best straight line." * (not slopes)
    return Verdict(verdicts.UNRELIABLE, f"The data bends {found}. {fix}{spared}", affects)


ASSUMPTION = Assumption("linearity", "curvature", ("reset", "reset-robust"), _judge, _Bends.of)
