"""The HTML page. It loads nothing, so it works offline, and may run no script but its own."""

import base64
import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from rulemill.errors import listing
from rulemill.report import bins, cleaning
from rulemill.report.overview import Overview
from rulemill.report.section import Section
from rulemill.sql import Connection, table_names
from rulemill.text import percent

PACKAGE = Path(__file__).parent.parent
TEMPLATES = PACKAGE / "report/templates"
_PREPARATION = (cleaning.SECTION, bins.SECTION)


def render(
    name: str, connection: Connection, overview: Overview, sections: Sequence[Section], monitored: bool = False
) -> str:
    """`sections` are the analyses'. One whose table is absent, or that has nothing to show, is left out."""
    tables = table_names(connection)
    shown = []
    for section in _in_order([*sections, *_PREPARATION], tables):
        if values := section.values(connection, tables):
            shown.append((section, values))
    script = (TEMPLATES / "report.js").read_text("utf-8")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    template = _environment().get_template("report.html")
    return template.render(
        name=name, overview=overview, sections=shown, tables=tables, script=script, digest=digest, monitored=monitored
    )


def for_notebook(overview: Overview) -> str:
    return _environment().get_template("notebook.html").render(overview=overview)


def explanation_for_notebook(explanation: object) -> str:
    return _environment().get_template("explanation.html").render(explanation=explanation)


def _in_order(sections: list[Section], tables: set[str]) -> list[Section]:
    """How the data was prepared comes after the findings; or where there are none, last."""
    present = [section for section in sections if section.table in (None, *tables)]
    leading = [section for section in present if section.leads]
    preparation = [section for section in present if section in _PREPARATION]
    others = [section for section in present if section not in (*leading, *preparation)]
    if "findings" in tables:
        return [*leading, *preparation, *others]
    return [*leading, *reversed(others), *preparation]


def _environment() -> Environment:
    """A section's template is named by its path in the package."""
    environment = Environment(
        loader=FileSystemLoader([TEMPLATES, PACKAGE]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        finalize=lambda value: "" if value is None else value,
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    environment.filters |= {"percent": _percent, "figure": _figure, "listing": listing}
    return environment


def _percent(share: float | None) -> str:
    return "" if share is None else percent(share)


def _figure(value: Any, spec: str = ",") -> str:
    return "" if value is None else format(value, spec)
