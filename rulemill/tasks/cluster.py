"""Map the rules, and group them into themes."""

from typing import Any

from rulemill.config.maps import Clustering
from rulemill.tasks.step import DATASET, Step
lazy from rulemill.analyses.maps.model import RuleMap
lazy from rulemill.tasks.job import Job


def run(job: Job, clustering: Clustering, seed: int) -> dict[str, Any]:
    return RuleMap.fit(job.dataset, clustering, seed).tables()


STEP = Step(
    "cluster",
    run,
    needs=(*DATASET, "validate"),
    settings=lambda config: {"clustering": config.clustering, "seed": config.seed},
    applies=lambda config: config.clustering is not None,
)
