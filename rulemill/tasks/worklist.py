"""Make the worklist of a past day, and count what its top would have caught."""

from typing import Any

from rulemill.config.pipeline import Config
from rulemill.config.plan import Plan
from rulemill.tasks import causes
from rulemill.tasks.step import DATASET, Step
lazy from rulemill.analyses.causes.study import CauseSettings, Study
lazy from rulemill.analyses.worklist.backtest import backtest
lazy from rulemill.tasks.job import Job


def run(job: Job, plan: Plan, **settings: Any) -> dict[str, Any]:
    study = Study(job.dataset, CauseSettings(**settings))
    if not (study.adverse and job.dataset.tables.length("site_history")):  # which lots do not get
        return {}
    return {"worklist_backtest": backtest(study, plan)}


def _applies(config: Config) -> bool:
    names_a_class = any(target.adverse or target.best for target in config.targets)
    return bool(names_a_class and config.validation.group and config.time and config.site_history is not False)


STEP = Step(
    "worklist",
    run,
    needs=DATASET,
    settings=lambda config: causes.STEP.settings(config) | {"plan": Plan.of(config)},
    applies=_applies,
)
