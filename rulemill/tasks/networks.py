"""Train the networks for one hub, beside their baselines."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from rulemill.config.networks import Networks
from rulemill.tasks.step import DATASET, Step

if TYPE_CHECKING:
    from rulemill.tasks.job import Job


def run(job: Job, target: str | None, networks: Networks, seed: int, part: str | None) -> dict[str, Any]:
    from rulemill.analyses.networks.comparison import TABLES
    from rulemill.analyses.networks.model import HubNetworks

    if part is None:
        return {name: [] for name in TABLES}
    return HubNetworks.fit(job.dataset, part, target, networks, seed).tables()


STEP = Step(
    "networks",
    run,
    needs=(*DATASET, "hubs"),
    settings=lambda config: {"target": config.target_column, "networks": config.networks, "seed": config.seed},
    applies=lambda config: config.networks is not None,
    parts=("hubs", "target"),
)
