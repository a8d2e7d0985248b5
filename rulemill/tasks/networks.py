"""Train the networks for one hub, beside their baselines."""

from typing import Any

from rulemill.config.networks import Networks
from rulemill.tasks.step import DATASET, Step
lazy from rulemill.analyses.networks.comparison import TABLES
lazy from rulemill.analyses.networks.model import HubNetworks
lazy from rulemill.tasks.job import Job


def run(job: Job, networks: Networks, seed: int, part: str | None) -> dict[str, Any]:
    if part is None:
        return {name: [] for name in TABLES}
    return HubNetworks.fit(job.dataset, part, networks, seed).tables()


STEP = Step(
    "networks",
    run,
    needs=(*DATASET, "hubs"),
    settings=lambda config: {"networks": config.networks, "seed": config.seed},
    applies=lambda config: config.networks is not None,
    parts=("hubs", "target"),
)
