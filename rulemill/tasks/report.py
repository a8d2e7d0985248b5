"""Write the HTML report."""

from rulemill.report.page import render
from rulemill.report.summary import summarise
from rulemill.store.workspace import REPORT
from rulemill.tasks.job import Job


def run(job: Job, name: str) -> None:
    (job.folder / REPORT).write_text(render(name, summarise(job.connection)), encoding="utf-8")
