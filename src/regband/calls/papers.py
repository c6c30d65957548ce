"""The attributes by which the maketables package reads a fit, for tables in LaTeX, Word and HTML."""

from typing import Any

from regband.calls.base import Calls
from regband.inference.confidence import Confidence
from regband.inference.intervals import coefficients
from regband.present.frames import to_frame

_COLUMNS = {
    "estimate": "b",
    "std_error": "se",
    "statistic": "t",
    "p_value": "p",
    "conf_low": "ci95l",
    "conf_high": "ci95u",
}


class PaperCalls(Calls):
    @property
    def __maketables_coef_table__(self) -> Any:
        table = to_frame(coefficients(self._regression, Confidence((0.95,))), pandas=True)
        return table.set_index("term")[list(_COLUMNS)].rename(columns=_COLUMNS)

    @property
    def __maketables_depvar__(self) -> str:
        return self._regression.estimate.design.spec.response.name

    @property
    def __maketables_fixef_string__(self) -> str | None:
        return "+".join(self._regression.estimate.absorbed) or None

    def __maketables_stat__(self, key: str) -> Any:
        regression, estimate = self._regression, self._regression.estimate
        spec = estimate.design.spec
        units = ", ".join(use.name for use in spec.clusters or filter(None, [spec.time]))
        if key == "aic":
            return regression.aic
        figures = {"r2": estimate.r_squared, "adj_r2": estimate.adjusted_r_squared, "rmse": estimate.variance**0.5}
        return {
            "N": estimate.nobs,
            "se_type": regression.method.name + f" by {units}" * bool(units),
            "family": spec.family.name if spec.family else "normal",
            "deviance_r2": estimate.r_squared if spec.family else None,
            "r2_within": estimate.within_r_squared if estimate.effects and not spec.family else None,
            **({} if spec.family else figures),
        }.get(key)

    @property
    def __maketables_stat_labels__(self) -> dict[str, str]:
        return {"se_type": "Method", "family": "Family", "deviance_r2": "Deviance explained"}

    @property
    def __maketables_default_stat_keys__(self) -> list[str]:
        estimate = self._regression.estimate
        if estimate.likelihood:
            return ["N", "family", "deviance_r2", "se_type"]
        return ["N", "r2", *["r2_within"] * bool(estimate.effects), "se_type"]
