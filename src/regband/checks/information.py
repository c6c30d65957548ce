"""Is there enough data for the central limit theorem? The measure is the default method's smallest df.

It counts the rows, clusters or stretches of time that really inform a coefficient, which can be far fewer than n.
On real tables, few df, skewed scores and a dominant row all go with intervals that are too wide, if anything. What
foretells a miss is the opposite: the few rows that decide a slope happen to lie close to the line.
"""

import numpy as np
from scipy.special import chdtr, ndtri

from regband import verdicts
from regband.arrays import column_dots
from regband.checks import base
from regband.checks.base import Assumption, Numbers, Setting, Verdict
from regband.errors import listing

_FEW, _ENOUGH = 4, 15
_TOO_NARROW = 0.8  # of the default's width, at which a 95% interval covers about 88%
# Of the width that the pooled variance gives. Chosen as in benchmarks/verdicts.py, but on other tables.
_QUIET, _SILENT = 0.8, 0.3
_QUIET_DF = 100  # with more, a low variance is known and not luck
_QUIET_CHANCE = 0.3


def _quiet_rows(setting: Setting) -> Verdict | None:
    """Where a slope's interval is much narrower than if its rows scattered as the others do."""
    estimate, own = setting.estimate, setting.regression.coefficients.sampling.student
    slopes = estimate.kept[estimate.design.spec.intercept :]
    directions = estimate.coefficient_directions[:, slopes]
    pooled = np.sqrt(estimate.variance * column_dots(directions, directions))
    widths = own.offset(0.975)[slopes] / (ndtri(0.975) * pooled)
    if widths.min(initial=1) >= _QUIET:
        return None
    df = setting.dependence.coefficients.sampling.student.df[slopes]
    chances = np.where(df < _QUIET_DF, len(slopes) * chdtr(df, df * (own.std_error[slopes] / pooled) ** 2), 1)
    for word, width, chance in (verdicts.UNRELIABLE, _SILENT, base.ALARM), (verdicts.CAUTION, _QUIET, _QUIET_CHANCE):
        if names := [estimate.design.names[each] for each in slopes[(widths < width) & (chances < chance)]]:
            advice = (
                f"The few rows that decide {listing(names)} lie much closer to the line than the others. Unless you "
                "know why, that may be luck, and the interval too narrow. More such rows would tell."
            )
            return Verdict(word, advice, base.COEFFICIENTS)
    return None


def _judge(setting: Setting, _: None) -> tuple[Verdict, list[Numbers]]:
    kept, units, reference = (
        setting.estimate.kept,
        setting.dependence.units,
        setting.dependence.coefficients.sampling.student,
    )
    weakest = kept[np.argmin(reference.df[kept])]
    df, name = reference.df[weakest], setting.estimate.design.names[weakest]
    found = f"The estimate of {name} rests on the equivalent of about {df + 1:,.0f} {units}"
    alone = np.zeros(len(reference.df), bool) if reference.pooled is None else reference.pooled
    if alone[kept].any() and not setting.method.few_units:
        found = f"The estimate of {setting.estimate.design.names[alone.argmax()]} rests on a single one of the {units}"
    known = setting.method.textbook and np.isinf(setting.estimate.textbook_variance[1])
    own, independent = setting.regression.coefficients.sampling.student, setting.dependence.argument is None
    narrow = (own.offset(0.975) < _TOO_NARROW * reference.offset(0.975)) & ((reference.df < _ENOUGH) | alone)
    if not (setting.method.textbook or setting.method.default) and narrow.any():
        verdict = Verdict(verdicts.UNRELIABLE, f'{found}, too few for this method. Use method="robust".', base.MEANS)
    elif known:
        verdict = Verdict(verdicts.NOT_APPLICABLE, "The variance is taken as known, so it is the events that count.")
    elif setting.estimate.nobs < base.FEW_ROWS:
        verdict = Verdict(verdicts.TOO_FEW, f"{found}, so the intervals lean on the errors being roughly normal.")
    elif independent and (quiet := _quiet_rows(setting)):
        verdict = quiet
    elif df < _FEW and independent and setting.method.default:
        verdict = Verdict(verdicts.HANDLED, f"{found}. The interval is widened for that.")
    elif df < _FEW:
        allowed = "The interval is widened for that, but" if setting.method.few_units else "The interval"
        verdict = Verdict(
            verdicts.CAUTION, f"{found}. {allowed} leans on roughly normal errors. More {units} would help.", base.MEANS
        )
    else:
        verdict = Verdict(verdicts.OK, f"{found}, and the others on at least as many.")
    return verdict, [(df, np.nan)]


ASSUMPTION = Assumption("enough data", "thin data", ("effective-df",), _judge)
