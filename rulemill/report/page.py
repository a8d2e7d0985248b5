"""The HTML page. It loads nothing, so it works offline, and may run no script but its own."""

import base64
import hashlib
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from rulemill.errors import listing
from rulemill.monitoring import section as monitoring
from rulemill.report.summary import summarise
from rulemill.store.results import Result
from rulemill.store.workspace import MONITORING_REPORT
from rulemill.text import percent


def render(name: str, summary: dict[str, Any], monitored: bool = False) -> str:
    environment = Environment(
        loader=PackageLoader("rulemill.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        finalize=lambda value: "" if value is None else value,
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    environment.filters["percent"] = lambda share: "" if share is None else percent(share)
    environment.filters["figure"] = lambda value, spec=",": "" if value is None else format(value, spec)
    environment.filters["listing"] = listing
    script = (Path(__file__).parent / "templates/report.js").read_text("utf-8")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return environment.get_template("report.html").render(
        name=name, script=script, digest=digest, monitored=monitored, **summary
    )


def write_monitoring(name: str, baseline: Result, scratch: Path) -> None:
    """The baseline's report, led by what monitoring has seen."""
    with baseline.connect(history=()) as connection:
        summary = summarise(connection)
    summary["sections"] = {"monitoring": monitoring.summarise(baseline.ledger)} | summary["sections"]
    (scratch / MONITORING_REPORT).write_text(render(name, summary), "utf-8")
    (scratch / MONITORING_REPORT).replace(baseline.ledger.folder / MONITORING_REPORT)
