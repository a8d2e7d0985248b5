"""Choose the networks' targets and inputs by one-to-one rules."""

from typing import Any

from rulemill.config.networks import Networks
from rulemill.tasks.step import DATASET, Step
lazy from rulemill.analyses.networks import hubs
lazy from rulemill.tasks.job import Job


def run(job: Job, target: str | None, networks: Networks) -> dict[str, Any]:
    return {"hubs": hubs.select(job.dataset, target, networks)}


STEP = Step(
    "hubs",
    run,
    needs=DATASET,
    settings=lambda config: {"target": config.target_column, "networks": config.networks},
    applies=lambda config: config.networks is not None,
)
