"""Save a regression without its rows, and load it again. docs/saved-models.md describes the format."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from regband.arrays import Array
from regband.checks import verdicts
from regband.covariance.adjusted import Adjusted
from regband.covariance.base import Coefficients, Covariance, Student
from regband.covariance.large.quartic import WIDEST, Bound
from regband.covariance.levels import LevelErrors
from regband.covariance.rebased import Rebased
from regband.covariance.twoway import TwoWay
from regband.data.batch import Use
from regband.data.labels import Levels
from regband.data.options import SHARED_OPTIONS, File
from regband.data.reading import Reading
from regband.errors import RegbandError, listed, quote
from regband.fitting.estimate import Estimate
from regband.fitting.extent import Extent
from regband.fitting.series import Timeline
from regband.formula.design import Design, encode
from regband.formula.learning import Learnt
from regband.formula.specification import Formula, specified
from regband.formula.transforms import Transform
from regband.inference.regression import Regression, Saved
from regband.methods import METHODS
from regband.predictive import ADAPTIVE
from regband.predictive.scatter import NewErrors
from regband.predictive.wander import Wander
from regband.present.output import output_path
from regband.storage import document
from regband.storage.values import from_json, to_json
from regband.verdicts import Verdicts

_WIDE = (
    f"A saved model of more than {WIDEST} coefficients keeps their own degrees of freedom, but only a lower bound for "
    "those of the line and of contrasts. Their intervals can be wider than the fit's."
)


def save(regression: Regression, path: object, errors: object = ()) -> Path:
    wanted = [regression.kind(name) for name in listed(errors)]
    for kind in wanted:
        if kind.holds_residuals:
            raise RegbandError(
                f"The errors {quote(kind.name)} are a list of residuals, which a saved model does not hold."
            )
    if isinstance(regression, Saved):
        paths: Sequence[str] = ()
        wanted += map(regression.kind, regression.errors)
    else:
        paths = regression.with_rows("Saving").dependence.passes.source.paths
    target, covariance = output_path(path, paths), regression.covariance.without_rows()
    predictors = {kind.name: regression.predictor(kind) for kind in (*regression.usual_kinds, *wanted)}
    estimate, nameless = regression.estimate, _without_names(paths)
    spec = estimate.design.spec
    inner = covariance.inner if isinstance(covariance, Rebased) else covariance
    parts = inner.parts if isinstance(inner, TwoWay) else [inner]
    wide = [_WIDE] * any(isinstance(part, Adjusted) and isinstance(part.squares, Bound) for part in parts)
    checks = {name: verdicts(regression, name) for name in predictors}
    content = {
        "written by": f"regband {version('regband')}",
        "formula": to_json(spec.formula) | {"dot": spec.dot},
        "method": regression.method.name,
        "coefficients": dict(zip(estimate.design.names, estimate.reported)),
        "notes": [*dict.fromkeys(map(nameless, [*regression.notes, *wide]))],
        "checks": {
            name: found._replace(findings=tuple(each._replace(advice=nameless(each.advice)) for each in found.findings))
            for name, found in checks.items()
        },
        "aic": regression.aic,
        "pandas": regression.pandas,
        "file options": regression.file and {name: getattr(regression.file, name) for name in SHARED_OPTIONS},
        "readings": estimate.readings,
        "encoding": _encoding(estimate.design),
        "estimate": to_json(estimate, leave=("design", "readings")),
        "coefficient errors": regression.coefficients.sampling,
        "covariance": replace(covariance, notes=()),
        "extent": predictors[ADAPTIVE.name].extent,
        "errors": {name: predictor.errors for name, predictor in predictors.items()},
        "level errors": predictors[ADAPTIVE.name].level_errors,
        "series": regression.clock and (regression.timeline, regression.wander),
    }
    document.write(to_json(content), target)
    return target


def load(path: object) -> Saved:
    content = document.read(path)
    try:
        return _restored(content)
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise document.damaged(quote(path), f"its parts do not fit together ({type(error).__name__})") from error


def _restored(content: dict[str, Any]) -> Saved:
    design = _design(content["formula"], content["encoding"])
    readings = from_json(content["readings"], Mapping[Use, Reading])
    estimate = from_json(content["estimate"], Estimate, design=design, readings=readings)
    covariance = from_json(content["covariance"], Covariance)
    sampling = from_json(content["coefficient errors"], Student)
    if covariance.sampling(estimate.coefficient_directions[:, :1]).std_error.shape != sampling.std_error[:1].shape:
        raise ValueError
    options = content["file options"]
    return Saved(
        estimate,
        METHODS[content["method"]],
        options and File("", **options),
        bool(content["pandas"]),
        {(name, False): found for name, found in from_json(content["checks"], Mapping[str, Verdicts]).items()},
        from_json(content["notes"], tuple[str, ...]),
        Coefficients(sampling, covariance.description, ()),
        covariance,
        from_json(content["extent"], Extent),
        from_json(content["errors"], Mapping[str, NewErrors]),
        from_json(content["level errors"], LevelErrors | None),
        from_json(content["series"], tuple[Timeline, Wander] | None),
        from_json(content["aic"], float),
    )


def _without_names(paths: Sequence[str]) -> Callable[[str], str]:
    """Notes name the files that they are about. The model must not."""
    names = sorted({name for path in paths for name in (path, Path(path).name)}, key=len, reverse=True)
    pattern = re.compile("|".join(rf"(?<![\w'])\S*{re.escape(name)}(?![\w'])" for name in names) or "(?!)")
    return lambda text: re.sub("^the data", "The data", pattern.sub("the data", text))


def _encoding(design: Design) -> dict[str, Any]:
    """The labels of clusters are left out: they grow with the rows, and new rows are in new clusters."""
    levels, transforms = design.learnt.levels, design.learnt.transforms
    return {
        "levels": {use: levels[use] for use in (*design.spec.response.uses, *design.spec.predictors) if use in levels},
        "transforms": {node.text: transforms[node] for node in design.spec.nodes if node in transforms},
        "shift": design.shift,
        "combinations": design.learnt.combinations,
    }


def _design(formula: dict[str, Any], encoding: dict[str, Any]) -> Design:
    spec = specified(from_json(formula, Formula), from_json(formula["dot"], tuple[str, ...]))
    levels = from_json(encoding["levels"], Mapping[Use, tuple[str, ...]])
    transforms = from_json(encoding["transforms"], Mapping[str, Transform])
    learnt = Learnt(
        {use: Levels(labels) for use, labels in levels.items()},
        transforms={node: transforms[node.text] for node in spec.nodes if node.text in transforms},
        combinations=from_json(encoding["combinations"], Mapping[tuple[Use, ...], Array]),
    )
    design = encode(spec, learnt)
    return replace(design, shift=np.reshape(from_json(encoding["shift"], Array), design.shift.shape))
