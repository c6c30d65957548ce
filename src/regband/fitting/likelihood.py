"""What the likelihood says of a fit, in a pass of its own: Akaike's criterion, and the bias of a curved mean."""

import numpy as np

from regband.arrays import Array
from regband.fitting.links import reciprocal
from regband.fitting.passes import Passes
from regband.fitting.working import Working

_NEGLIGIBLE = 0.01  # of k²/n. The bias is about k/√n standard errors, and so changes a width by under 0.5% below this.


def aic(passes: Passes) -> float:
    """As R's AIC, which counts an estimated variance among the parameters."""
    estimate = passes.estimate
    count, parameters, family = estimate.nobs, estimate.nobs - estimate.df_resid, estimate.design.spec.family
    if family is None or estimate.likelihood is None:
        if estimate.exact:
            return -np.inf
        weighted = estimate.design.spec.weights
        logs = passes.scan(lambda block: np.log(block.given_weights).sum(), "Likelihood") if weighted else 0
        return float(count * (np.log(2 * np.pi * estimate.residual_squares / count) + 1) - logs + 2 * parameters + 2)
    deviance, _, weight, *_ = estimate.likelihood
    dispersion = max(deviance / weight, 1e-300) if family.dispersed else 1.0

    def kernel(block: Working) -> float:
        y, weights = block.response, block.given_weights
        return float(weights @ family.least_loss(y) / dispersion + family.constant(y, weights, dispersion).sum())

    return float(deviance / dispersion + 2 * (passes.scan(kernel, "Likelihood") + parameters + family.dispersed))


def bias(passes: Passes) -> Array | None:
    """Of the coefficients to first order, in the coordinates of Q (Cordeiro and McCullagh, 1991).

    With an effect for each of many small levels, it does not shrink as levels are added (Fernández-Val, 2009).
    """
    estimate, family = passes.estimate, passes.estimate.design.spec.family
    if family is None or family.drift is None or (estimate.nobs - estimate.df_resid) ** 2 < _NEGLIGIBLE * estimate.nobs:
        return None
    drift = family.drift
    result: Array = passes.scan(
        lambda block: -block.q @ (block.leverage * drift(block.means) * reciprocal(block.roots)), "Bias"
    )
    return result
