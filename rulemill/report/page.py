"""The HTML page. It has no script and loads nothing, so it works offline."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from rulemill.text import percent


def render(name: str, summary: dict[str, Any]) -> str:
    environment = Environment(
        loader=PackageLoader("rulemill.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        finalize=lambda value: "" if value is None else value,
    )
    environment.filters["percent"] = lambda share: "" if share is None else percent(share)
    environment.filters["figure"] = lambda value, spec=",": "" if value is None else format(value, spec)
    return environment.get_template("report.html").render(name=name, **summary)


def write_monitoring(name, baseline, scratch):
    (baseline.ledger.folder / "monitoring.html").write_text(name)
