"""Choose the networks' targets and inputs by one-to-one rules."""

from typing import Any

from rulemill.config.networks import Networks
from rulemill.tasks.step import DATASET, Step
lazy from rulemill.analyses.networks import hubs
lazy from rulemill.tasks.job import Job


def run(job: Job, networks: Networks) -> dict[str, Any]:
    return {"hubs": hubs.select(job.dataset, networks)}


STEP = Step(
    "hubs",
    run,
    needs=DATASET,
    settings=lambda config: {"networks": config.networks},
    applies=lambda config: config.networks is not None,
)
