"""Questions about the coefficients."""

from collections.abc import Mapping, Sequence
from typing import Any

from regband.calls.base import Calls, named, public
from regband.errors import switch
from regband.inference import contrasts, intervals, joint, marginal
from regband.inference.confidence import Confidence, Level
from regband.inference.expressions import flat


class TermCalls(Calls):
    @named
    def confint(
        self, level: Level = 0.95, *, side: str = "both", simultaneous: bool = False, back_transform: bool = False
    ) -> Any:
        """Intervals and tests for the coefficients.

        With `simultaneous`, all hold together. With `back_transform`, they are the factors that a log response is
        multiplied by.

        Examples
        --------
        >>> fit.confint().columns
        ['term', 'estimate', 'std_error', 'statistic', 'df', 'p_value', 'critical', 'conf_low', 'conf_high', 'note']
        """
        wanted, together = Confidence.of(level, side), switch("simultaneous", simultaneous)
        return self._table(
            intervals.coefficients(self._regression, wanted, together, switch("back_transform", back_transform))
        )

    @public
    def contrast(self, *expressions: str | Sequence[str], level: Level = 0.95, simultaneous: bool = False) -> Any:
        """Intervals for linear combinations of terms, ratios of two (Fieller's method), and smooth functions.

        Examples
        --------
        >>> fit.contrast("type[school] - type[office]", "type[office] / area").shape
        (2, 10)
        """
        return self._table(
            contrasts.contrasts(
                self._regression, flat(expressions), Confidence.of(level), switch("simultaneous", simultaneous)
            )
        )

    @public
    def test(self, *terms: str | Sequence[str]) -> Any:
        """A joint test that some terms or contrasts are all 0. A category's name stands for all its levels.

        Examples
        --------
        >>> fit.test("type")["p_value"][0] < 0.001
        True
        """
        return self._table(joint.joint_test(self._regression, flat(terms)))

    @public
    def anova(self) -> Any:
        """`test` for each term: the type II table of R's ``car::Anova``.

        Examples
        --------
        >>> fit.anova()["terms"].to_list()
        ['area', 'type']
        """
        return self._table(joint.anova(self._regression))

    @public
    def means(
        self,
        *by: str | Sequence[str],
        at: Mapping[str, Any] | None = None,
        level: Level = 0.95,
        back_transform: bool = False,
    ) -> Any:
        """Adjusted means: the average estimate over the rows used, with `by` and `at` set for all of them.

        Parameters
        ----------
        by
            Categories. Each combination of their levels gets a row.
        at
            One or more values for some predictors, as in ``{"area": [400, 800]}``.
        back_transform
            Give geometric means of a log response.

        Examples
        --------
        >>> fit.means("type").columns
        ['type', 'estimate', 'std_error', 'df', 'conf_low', 'conf_high', 'note']
        """
        return self._table(marginal.means(self._regression, flat(by), at, Confidence.of(level), back_transform))

    @public
    def compare(
        self,
        category: str,
        *,
        to: Any = None,
        by: str | Sequence[str] | None = None,
        at: Mapping[str, Any] | None = None,
        level: Level = 0.95,
        back_transform: bool = False,
    ) -> Any:
        """Differences of adjusted means: each later level less each earlier one, or each less `to`.

        All the intervals in the table hold together. With `back_transform`, they are ratios.

        Examples
        --------
        >>> fit.compare("type")["term"].to_list()
        ['office - housing', 'school - housing', 'school - office']
        """
        wanted, ratios = Confidence.of(level), switch("back_transform", back_transform)
        return self._table(marginal.compare(self._regression, category, to, by, at, wanted, ratios))

    @public
    def effects(
        self,
        *variables: str | Sequence[str],
        by: str | Sequence[str] | None = None,
        at: Mapping[str, Any] | None = None,
        level: Level = 0.95,
        back_transform: bool = False,
    ) -> Any:
        """The average slope of a number, or each level's average difference from the reference. By default, of all.

        With `back_transform`, they are the factors that a log response is multiplied by.

        Examples
        --------
        >>> fit.effects()["term"].to_list()
        ['area', 'type[office]', 'type[school]']
        """
        wanted, factors = Confidence.of(level), switch("back_transform", back_transform)
        return self._table(marginal.effects(self._regression, flat(variables), by, at, wanted, factors))
