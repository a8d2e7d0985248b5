"""Write the HTML report."""

from rulemill.report.page import render
from rulemill.report.summary import summarise
from rulemill.store.workspace import REPORT
from rulemill.tasks.job import Job


def run(job: Job, name: str, monitored: bool) -> None:
    (job.folder / REPORT).write_text(render(name, summarise(job.connection), monitored), encoding="utf-8")
