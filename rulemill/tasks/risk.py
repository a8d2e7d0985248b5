"""Weigh the indicators by the experts' judgements, score each record, and rank the sites."""

from typing import Any

from rulemill.config.risk import Risk
from rulemill.sources import files
from rulemill.tasks.step import DATASET, Appended, Step
lazy from rulemill.analyses.risk.model import RiskAssessment
lazy from rulemill.tasks.job import Job


def run(job: Job, risk: Risk, time: str | None, seed: int) -> dict[str, Any]:
    assessment = RiskAssessment.fit(job.dataset, risk, time, seed)
    return assessment.tables() | {name: Appended(rows) for name, rows in assessment.network.items()}


STEP = Step(
    "risk",
    run,
    needs=(*DATASET, "networks"),
    settings=lambda config: {"risk": config.risk, "time": config.time, "seed": config.seed},
    applies=lambda config: config.risk is not None,
    files=lambda config: files.matching(config.risk.file.path) if config.risk and config.risk.file else [],
)
