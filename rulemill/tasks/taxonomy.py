"""Place the items in a taxonomy, and add an item for each of its groups."""

from typing import Any

from rulemill.config.maps import Taxonomy
from rulemill.sources import files
from rulemill.tasks.step import Step
lazy from rulemill.analyses.taxonomy.model import FuzzyTaxonomy
lazy from rulemill.tasks.job import Job


def run(job: Job, taxonomy: Taxonomy) -> dict[str, Any]:
    return FuzzyTaxonomy.fit(job.dataset, taxonomy).tables()


STEP = Step(
    "taxonomy",
    run,
    needs=("clean", "split", "discretize"),
    settings=lambda config: {"taxonomy": config.taxonomy},
    applies=lambda config: config.taxonomy is not None,
    files=lambda config: files.matching(config.taxonomy.file.path) if config.taxonomy and config.taxonomy.file else [],
)
