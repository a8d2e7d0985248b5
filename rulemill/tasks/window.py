"""Choose an operating window on the controllable columns, and measure it on the holdout."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from rulemill.tasks import causes
from rulemill.tasks.step import DATASET, Step

if TYPE_CHECKING:
    from rulemill.tasks.job import Job


def run(job: Job, controllable: list[str], **settings: Any) -> dict[str, Any]:
    from rulemill.analyses.causes.study import CauseSettings, Study
    from rulemill.analyses.window.model import Window

    return Window.fit(Study(job.dataset, CauseSettings(**settings)), controllable).tables()


STEP = Step(
    "window",
    run,
    needs=DATASET,
    settings=lambda config: causes.STEP.settings(config) | {"controllable": config.controllable},
    applies=lambda config: bool(config.controllable),
)
