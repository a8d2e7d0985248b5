"""The HTML page. It loads nothing, so it works offline, and may run no script but plotly.js and its own."""

import base64
import hashlib
import re
from collections.abc import Sequence
from datetime import date
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape
from pydantic_core import to_json

from rulemill import language
from rulemill.errors import listing
from rulemill.language import N_
from rulemill.report import bins, charts, cleaning
from rulemill.report.overview import Overview
from rulemill.report.section import Section
from rulemill.sql import Connection, rows, table_names
from rulemill.text import percent, quoted

PACKAGE = Path(__file__).parent.parent
TEMPLATES = PACKAGE / "report/templates"
SCRIPTS = ("report/templates/charts.js", "analyses/rules/rules.js", "report/templates/report.js")
_PREPARATION = (cleaning.SECTION, bins.SECTION)
_SUMMARY = Section("summary", N_("Summary"), None, lambda *_: {}, "summary.html")

Shown = list[tuple[Section, dict[str, Any]]]


def gather(connection: Connection, sections: Sequence[Section]) -> Shown:
    """The analyses' sections and those on the data, in order, each with its values. An empty one is left out."""
    tables = table_names(connection)
    in_order = [*sorted(sections, key=lambda section: not section.leads), *_PREPARATION]
    gathered = [(each, each.values(connection, tables)) for each in in_order if each.table in (None, *tables)]
    return [(section, values) for section, values in gathered if values]


def render(
    name: str, source: str, connection: Connection, overview: Overview, sections: Sequence[Section], monitored: bool
) -> str:
    shown = gather(connection, sections)
    summary = {key: [*values.get(key, ()) for _, values in shown] for key in ("tiles", "actions", "pictures")}
    shown.insert(sum(section.table is None for section, _ in shown), (_SUMMARY, summary))
    tables = table_names(connection)
    template = _environment().get_template("report.html")
    return template.render(
        name=name,
        source=source,
        extent=_extent(connection, tables),
        today=date.today(),
        overview=overview,
        sections=shown,
        tables=tables,
        scripts=_scripts(),
        chart_style=charts.STYLE,
        monitored=monitored,
    )


def for_notebook(overview: Overview) -> str:
    return _environment().get_template("notebook.html").render(overview=overview)


def explanation_for_notebook(explanation: object) -> str:
    return _environment().get_template("explanation.html").render(explanation=explanation)


def _extent(connection: Connection, tables: set[str]) -> dict[str, Any]:
    """The number of records, and the dates of the first and the last by the first column of times."""
    [extent] = rows(connection, f"SELECT count(*) AS records FROM {'records' if 'records' in tables else 'clean'}")
    for row in rows(connection, "FROM columns WHERE type = 'time' LIMIT 1"):
        day = f"{quoted(row['column'])}::DATE"
        extent |= rows(connection, f"SELECT min({day})::TEXT AS first, max({day})::TEXT AS last FROM clean")[0]
    return extent


@cache
def _scripts() -> dict[str, Markup]:
    """plotly.js and the page's own script, each under the hash by which the page's security policy allows it."""
    library = files("plotly").joinpath("package_data/plotly.min.js").read_text("utf-8")
    own = "".join((PACKAGE / path).read_text("utf-8") for path in SCRIPTS)
    return {base64.b64encode(hashlib.sha256(code.encode()).digest()).decode(): Markup(code) for code in (library, own)}


@cache
def _environment() -> Environment:
    """A section's template is named by its path in the package."""
    environment: Any = Environment(
        loader=FileSystemLoader([TEMPLATES, PACKAGE]),
        extensions=["jinja2.ext.i18n"],
        autoescape=True,
        undefined=StrictUndefined,
        optimized=False,  # folding constants takes longer than the one rendering that it would speed up
        finalize=lambda value: "" if value is None else value,
    )
    environment.install_gettext_callables(language.gettext, language.ngettext, newstyle=True)
    environment.policies["ext.i18n.trimmed"] = True
    environment.filters |= {"percent": _percent, "figure": _figure, "listing": listing, "json": _json, "prose": _prose}
    return environment


def _json(value: Any) -> Markup:
    """For a script element, which a `<` could end."""
    return Markup(to_json(value, inf_nan_mode="null").decode().replace("<", "\\u003c"))


def _prose(sentence: str) -> Markup:
    """A sentence of the terminal's, in which backticks mark a key or a command."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(sentence))))


def _percent(share: float | None) -> str:
    return "" if share is None else percent(share)


def _figure(value: Any, spec: str = ",") -> str:
    return "" if value is None else format(value, spec)
