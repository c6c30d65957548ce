"""What every call shares."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ParamSpec, TypeVar

from regband.data.source import Source
from regband.engine.threads import single_blas
from regband.errors import RegbandError, quote, suggest
from regband.inference.new import NewRows, Question
from regband.inference.regression import Regression
from regband.present.frames import to_frame
from regband.results import Result

_Arguments = ParamSpec("_Arguments")
_Returned = TypeVar("_Returned")
_ELSEWHERE = {"alpha": "level", "conf_level": "level", "newdata": "new", "cov_type": "method", "groups": "cluster"}


class _UnknownArgument(RegbandError, TypeError):
    """Also a TypeError, as Python's own would be."""


def named(function: Callable[_Arguments, _Returned]) -> Callable[_Arguments, _Returned]:
    """Refuse an unknown argument with the nearest name."""
    parameters = inspect.signature(function).parameters.values()
    known = [each.name for each in parameters if each.name != "self" and each.kind != each.VAR_POSITIONAL]

    @functools.wraps(function)
    def guarded(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> _Returned:
        for name in options:
            if name not in known:
                hint = suggest(_ELSEWHERE.get(name, name), known)
                raise _UnknownArgument(f"{function.__name__}() has no argument {quote(name)}. {hint}")
        return function(*arguments, **options)

    return guarded


def public(function: Callable[_Arguments, _Returned]) -> Callable[_Arguments, _Returned]:
    """The same, for a call that may take a pass, and so leaves the cores to it."""
    return named(single_blas()(function))


def framed(result: Result, pandas: bool, new: Source | None) -> Any:
    """The kind of frame follows the new rows where they are a frame, and otherwise the fitted data's `pandas`."""
    if new is None:
        return to_frame(result, pandas)
    return to_frame(result, new.library == "pandas" if new.library else pandas, new.index)


@dataclass(frozen=True, repr=False, eq=False)
class Calls:
    _regression: Regression

    def _answer(self, question: Question, rows: NewRows) -> Any:
        return self._table(rows.answer(question), rows)

    def _table(self, result: Result, rows: NewRows | None = None) -> Any:
        return framed(result, self._regression.pandas, None if rows is None else rows.source)
