"""Choose an operating window on the controllable columns, and measure it on the holdout."""

from typing import Any

from rulemill.tasks import causes
from rulemill.tasks.step import DATASET, Step
lazy from rulemill.analyses.causes.study import CauseSettings, Study
lazy from rulemill.analyses.window.model import Window
lazy from rulemill.tasks.job import Job


def run(job: Job, controllable: list[str], **settings: Any) -> dict[str, Any]:
    return Window.fit(Study(job.dataset, CauseSettings(**settings)), controllable).tables()


STEP = Step(
    "window",
    run,
    needs=DATASET,
    settings=lambda config: causes.STEP.settings(config) | {"controllable": config.controllable},
    applies=lambda config: bool(config.controllable),
)
