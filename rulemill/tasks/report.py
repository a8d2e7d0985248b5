"""Write the HTML report."""

from typing import Any

from rulemill.registry import STEP_NAMES
from rulemill.report.account import source_name
from rulemill.store.workspace import REPORT
from rulemill.tasks.step import Step
lazy from rulemill.analyses.gathered import report
lazy from rulemill.tasks.job import StoredJob


def run(job: StoredJob, name: str, source: str, monitored: bool) -> dict[str, Any]:
    page = report(name, job.connection, monitored=monitored, source=source)
    (job.folder / REPORT).write_text(page, encoding="utf-8")
    return {}


STEP = Step(
    "report",
    run,
    needs=STEP_NAMES[:-1],
    settings=lambda config: {
        "name": config.name,
        "source": source_name(config.source),
        "monitored": config.monitoring is not None,
    },
)
