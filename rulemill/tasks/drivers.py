"""Rank the columns by how much they tell of the target, and fit the probability of an adverse class."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from rulemill.tasks import causes
from rulemill.tasks.step import DATASET, Step

if TYPE_CHECKING:
    from rulemill.tasks.job import Job


def run(job: Job, **settings: Any) -> dict[str, Any]:
    from rulemill.analyses.causes.study import CauseSettings, Study
    from rulemill.analyses.drivers.model import Drivers

    return Drivers.fit(Study(job.dataset, CauseSettings(**settings))).tables()


STEP = Step("drivers", run, needs=(*DATASET, "causes"), settings=causes.STEP.settings, applies=causes.STEP.applies)
