"""The Python that makes a report again. Files are named without their folder, which means nothing to the reader."""

from pathlib import Path
from typing import Any

from regband.data.options import File
from regband.inference.grouped import Grouped
from regband.inference.regression import Regression
from regband.present.page import Section
from regband.reporting.request import Request


def _data(data: Any, stand_in: str) -> str:
    if isinstance(data, dict) and len(repr(data)) < 400 and "(" not in repr(data):
        return repr(data)
    if not isinstance(data, str | Path | File):
        return stand_in
    file = data if isinstance(data, File) else File(data)
    options = [f"{name}={value!r}" for name, value in vars(file).items() if name != "path" and value not in (None, ())]
    name = repr(Path(file.path).name)
    return f"rb.File({', '.join([name, *options])})" if options else name


def reproducing(
    regression: Regression, target: Path, asked: Request, command: str | None, groups: Grouped | None = None
) -> Section:
    """The command that asked for the report, or else the Python that would."""
    return Section("How to reproduce this", code=command or _code(regression, target, asked, groups))


def _code(regression: Regression, target: Path, asked: Request, groups: Grouped | None) -> str:
    spec, method = regression.estimate.design.spec, regression.method.settings or regression.method.name
    given = {"weights": spec.weights and spec.weights.name, "time": spec.time and spec.time.name}
    clusters = [use.name for use in spec.clusters]
    named = {"family": spec.family and spec.family.name, "cluster": clusters[0] if len(clusters) == 1 else clusters}
    parts = [f"{name}={value!r}" for name, value in (named | given).items() if value]
    fit = [repr(spec.text), _data(groups.split.source.file if groups else regression.file, "data")]
    fit += [f"by={groups.keys.columns!r}", *parts] if groups else parts
    fit.append(f"method={'rb.' * (not isinstance(method, str))}{method!r}")
    report = [repr(target.name), *([] if asked.new is None else [f"new={_data(asked.new, 'new')}"])]
    report += [
        f"{name}={value!r}" for name, value in asked._asdict().items() if name != "new" and value not in (None, [])
    ]
    return (
        f"import regband as rb\n\nfit = rb.fit{'_by' * bool(groups)}({', '.join(fit)})\nfit.report({', '.join(report)})"
    )
