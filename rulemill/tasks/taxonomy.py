"""Place the items in a taxonomy, add an item for each of its groups, and look up what their codes mean."""

from pathlib import Path
from typing import Any

from rulemill.config.maps import Taxonomy
from rulemill.config.pipeline import Config
from rulemill.sources import files
from rulemill.tasks.step import Step
lazy from rulemill.analyses.taxonomy.descriptions import describe
lazy from rulemill.analyses.taxonomy.model import FuzzyTaxonomy
lazy from rulemill.tasks.job import Job


def run(job: Job, taxonomy: Taxonomy) -> dict[str, Any]:
    tables = FuzzyTaxonomy.fit(job.dataset, taxonomy).tables() if taxonomy.has_edges else {}
    if taxonomy.descriptions:
        items = tables.get("items") or job.dataset.tables.rows("items")
        tables["descriptions"] = describe(items, taxonomy.descriptions)
    return tables


def _files(config: Config) -> list[Path]:
    named = (config.taxonomy.file, config.taxonomy.descriptions) if config.taxonomy else ()
    return [*files.matching(file.path) for file in named if file]


STEP = Step(
    "taxonomy",
    run,
    needs=("clean", "split", "discretize"),
    settings=lambda config: {"taxonomy": config.taxonomy},
    applies=lambda config: config.taxonomy is not None,
    files=_files,
)
