"""Measure the distances between the taxonomy's nodes, and between rules."""

from typing import Any

from rulemill.config.maps import Clustering
from rulemill.tasks.step import DATASET, Step
lazy from rulemill.analyses.maps.pairs import distance_tables
lazy from rulemill.tasks.job import Job


def run(job: Job, clustering: Clustering | None) -> dict[str, Any]:
    return distance_tables(job.dataset, clustering)


STEP = Step(
    "distances",
    run,
    needs=(*DATASET, "validate"),
    settings=lambda config: {"clustering": config.clustering},
    applies=lambda config: bool(config.taxonomy or config.clustering),
)
