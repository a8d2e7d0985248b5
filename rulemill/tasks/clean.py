"""Type, repair and check the rows. Each ends up in `clean` or in `quarantine`."""

from typing import Any

from rulemill.config.plan import Plan
from rulemill.tasks.step import Step
lazy from rulemill.cleaning.passes import clean
lazy from rulemill.cleaning.tables import tables_of
lazy from rulemill.tasks.job import Job


def run(job: Job, plan: Plan) -> dict[str, Any]:
    return tables_of(clean(job.extract(), plan), plan)


STEP = Step(
    "clean",
    run,
    needs=("read",),
    settings=lambda config: {"plan": Plan.of(config)},
)
