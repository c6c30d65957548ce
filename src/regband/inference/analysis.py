"""A regression together with its method: what every question is asked of."""

from dataclasses import dataclass

from regband.covariance import Method, dependence, select
from regband.covariance.base import Covariance
from regband.leastsq.regression import Regression
from regband.predictive import predictive
from regband.predictive.dependence import Predictive


@dataclass(frozen=True)
class Analysis:
    regression: Regression
    method: Method
    name: str  # of the method
    covariance: Covariance

    @classmethod
    def of(cls, regression: Regression, method: Method) -> "Analysis":
        spec = regression.design.spec
        name, estimator = select(method, dependence(spec.cluster, spec.time))
        return cls(regression, method, name, regression.once(estimator))

    def __del__(self) -> None:
        self.regression.forget()

    @property
    def default_errors(self) -> str:
        return "normal" if self.name == "classical" else "adaptive"

    def predictive(self, errors: str | None) -> Predictive:
        return predictive(self.regression, self.default_errors if errors is None else errors)

    @property
    def notes(self) -> tuple[str, ...]:
        return (*self.regression.notes, *self.covariance.notes)
