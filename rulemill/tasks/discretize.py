"""Learn the items on the training records."""

from typing import Any

from rulemill.tasks.step import Step
lazy from rulemill.data.items import Items, ItemSettings
lazy from rulemill.tasks.job import Job


def run(job: Job, **settings: Any) -> dict[str, Any]:
    return Items.fit(job.dataset, ItemSettings(**settings)).tables()


STEP = Step(
    "discretize",
    run,
    needs=("clean", "split"),
    settings=lambda config: {
        "default": config.discretize,
        "bins": {name: column.bins for name, column in config.columns.items() if column.bins},
        "fills": {name: column.fill for name, column in config.columns.items() if column.if_missing == "fill"},
    },
)
