"""Is there enough data for the central limit theorem? The measure is the default method's smallest df.

It counts the rows, clusters or stretches of time that really inform a coefficient, which can be far fewer than n.
"""

import numpy as np

from regband import verdicts
from regband.checks import base
from regband.checks.base import Assumption, Numbers, Setting, Verdict

_FEW, _ENOUGH = 4, 15
_TOO_NARROW = 0.8  # of the default's width, at which a 95% interval covers about 88%


def _judge(setting: Setting, _: None) -> tuple[Verdict, list[Numbers]]:
    kept, units, reference = (
        setting.estimate.kept,
        setting.dependence.units,
        setting.dependence.coefficients.sampling.student,
    )
    weakest = kept[np.argmin(reference.df[kept])]
    df, name = reference.df[weakest], setting.estimate.design.names[weakest]
    found = f"The estimate of {name} rests on the equivalent of about {df + 1:,.0f} {units}"
    own = setting.regression.coefficients.sampling.student
    narrow = (own.offset(0.975) < _TOO_NARROW * reference.offset(0.975)) & (reference.df < _ENOUGH)
    if not setting.method.textbook and narrow.any():
        verdict = Verdict(verdicts.UNRELIABLE, f'{found}, too few for this method. Use method="robust".', base.MEANS)
    elif setting.estimate.nobs < base.FEW_ROWS:
        verdict = Verdict(verdicts.TOO_FEW, f"{found}, so the intervals lean on the errors being roughly normal.")
    elif df < _FEW:
        allowed = "The interval is widened for that, but" if setting.method.few_units else "The interval"
        verdict = Verdict(
            verdicts.CAUTION, f"{found}. {allowed} leans on roughly normal errors. More {units} would help.", base.MEANS
        )
    else:
        verdict = Verdict(verdicts.OK, f"{found}, and the others on at least as many.")
    return verdict, [(df, np.nan)]


ASSUMPTION = Assumption("enough data", "little effective data", ("effective-df",), _judge)
