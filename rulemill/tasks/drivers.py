"""Rank the columns by how much they tell of the target, and fit the probability of an adverse class."""

from typing import Any

from rulemill.tasks import causes
from rulemill.tasks.step import DATASET, Step
lazy from rulemill.analyses.causes.study import CauseSettings, Study
lazy from rulemill.analyses.drivers.model import Drivers
lazy from rulemill.tasks.job import Job


def run(job: Job, **settings: Any) -> dict[str, Any]:
    return Drivers.fit(Study(job.dataset, CauseSettings(**settings))).tables()


STEP = Step("drivers", run, needs=(*DATASET, "causes"), settings=causes.STEP.settings, applies=causes.STEP.applies)
