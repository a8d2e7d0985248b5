"""Type, repair and check the rows. Each ends up in `clean` or in `quarantine`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from rulemill.config.plan import Plan
from rulemill.tasks.step import Step

if TYPE_CHECKING:
    from rulemill.tasks.job import Job


def run(job: Job, plan: Plan) -> dict[str, Any]:
    from rulemill.cleaning.passes import clean
    from rulemill.cleaning.tables import tables_of

    return tables_of(clean(job.extract(), plan), plan)


STEP = Step(
    "clean",
    run,
    needs=("read",),
    settings=lambda config: {"plan": Plan.of(config)},
)
