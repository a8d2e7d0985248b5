"""Keep some records back, so that rules can be tested on records that played no part in finding them."""

from typing import Any

from rulemill.tasks.step import Step
lazy from rulemill.data.splitting import SplitSettings, split
lazy from rulemill.tasks.job import Job


def run(job: Job, **settings: Any) -> dict[str, Any]:
    return split(job.dataset, SplitSettings(**settings)).tables()


STEP = Step(
    "split",
    run,
    needs=("clean",),
    settings=lambda config: {
        "targets": config.target_columns,
        "holdout": config.validation.holdout,
        "by": config.validation.by,
        "time": config.time,
        "group": config.validation.group,
        "seed": config.seed,
        "not_groups": config.findings.include,
    },
)
