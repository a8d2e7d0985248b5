"""Find association rules in the training records."""

from typing import Any

from rulemill.config.analysis import Mining
from rulemill.tasks.step import DATASET, Step
lazy from rulemill.analyses.rules.model import AssociationRules
lazy from rulemill.tasks.job import Job


def run(job: Job, mining: Mining) -> dict[str, Any]:
    return AssociationRules.fit(job.dataset, mining, job.on_cluster).tables()


STEP = Step(
    "mine",
    run,
    needs=DATASET,
    settings=lambda config: {"mining": config.mining},
    applies=lambda config: config.mines,
    distributes=True,
)
