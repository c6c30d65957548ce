"""The Python that makes a report again. Files are named without their folder, which means nothing to the reader."""

from pathlib import Path
from typing import Any

from regband.data.options import File
from regband.inference.grouped import Grouped
from regband.inference.regression import Regression


def _data(data: Any, stand_in: str) -> str:
    if isinstance(data, dict) and len(repr(data)) < 400 and "(" not in repr(data):
        return repr(data)
    if not isinstance(data, str | Path | File):
        return stand_in
    file = data if isinstance(data, File) else File(data)
    options = [f"{name}={value!r}" for name, value in vars(file).items() if name != "path" and value not in (None, ())]
    name = repr(Path(file.path).name)
    return f"rb.File({', '.join([name, *options])})" if options else name


def code(regression: Regression, target: Path, new: Any, options: dict[str, Any], groups: Grouped | None = None) -> str:
    spec, method = regression.estimate.design.spec, regression.method.settings or regression.method.name
    given = {"weights": spec.weights and spec.weights.name, "time": spec.time and spec.time.name}
    clusters = [use.name for use in spec.clusters]
    named = {"family": spec.family and spec.family.name, "cluster": clusters[0] if len(clusters) == 1 else clusters}
    parts = [f"{name}={value!r}" for name, value in (named | given).items() if value]
    fit = [repr(spec.text), _data(groups.split.source.file if groups else regression.file, "data")]
    fit += [f"by={groups.keys.columns!r}", *parts] if groups else parts
    fit.append(f"method={'rb.' * (not isinstance(method, str))}{method!r}")
    report = [repr(target.name), *([] if new is None else [f"new={_data(new, 'new')}"])]
    report += [f"{name}={value!r}" for name, value in options.items() if value not in (None, [])]
    return (
        f"import regband as rb\n\nfit = rb.fit{'_by' * bool(groups)}({', '.join(fit)})\nfit.report({', '.join(report)})"
    )
