"""HTML from templates in which every value is escaped."""

from functools import cache
from typing import Any


@cache
def _environment() -> Any:
    import jinja2

    loader = jinja2.PackageLoader("regband.present", "html")
    return jinja2.Environment(
        loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )


def render(name: str, **values: Any) -> str:
    return str(_environment().get_template(name).render(**values))
