"""Newey and West's (1987) estimator, as R's sandwich gives it without prewhitening or adjustment."""

from dataclasses import dataclass

import numpy as np

from regband.arrays import gram
from regband.covariance.base import Covariance
from regband.errors import RegbandError, counted, whole_number
from regband.fitting.passes import Passes


@dataclass(frozen=True)
class NeweyWest:
    """Newey-West standard errors, for a fit with ``time=``.

    Parameters
    ----------
    lags
        The last lag with a weight. By default, ⌊4(n/100)^(2/9)⌋.

    Examples
    --------
    >>> import regband as rb
    >>> rb.fit("cost ~ area", rb.example(), time="started", method=rb.NeweyWest(lags=2)).method
    'newey-west'
    """

    lags: int | None = None

    def __post_init__(self) -> None:
        if self.lags is not None:
            whole_number("lags", self.lags, 0)

    def covariance(self, passes: Passes) -> Covariance:
        rows = passes.series.rows
        lags = int(4 * (len(rows) / 100) ** (2 / 9)) if self.lags is None else int(self.lags)
        if lags >= len(rows):
            raise RegbandError(f"lags must be below the number of rows, {len(rows):,}, not {lags:,}.")
        # Bartlett's weights are the overlaps of windows of lags + 1 rows, so window sums give the whole estimate.
        running = np.cumsum(np.pad(rows.q * rows.residuals, ((0, 0), (lags + 1, lags))), axis=1)
        return Covariance(
            matrix=gram(running[:, lags + 1 :] - running[:, : -lags - 1]) / (lags + 1),
            df=passes.estimate.df_resid,
            description=f"Newey-West standard errors with {counted(lags, 'lag')} and t(n - k)",
            notes=passes.series.notes,
        )
