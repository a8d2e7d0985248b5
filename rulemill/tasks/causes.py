"""Search for the causes of the target, and list them as the findings."""

from typing import Any

from rulemill.config.columns import Discretize
from rulemill.config.pipeline import Config
from rulemill.tasks.step import DATASET, Appended, Step
lazy from rulemill.analyses.causes import evidence_tables
lazy from rulemill.analyses.causes.model import Causes
lazy from rulemill.analyses.causes.study import CauseSettings, Study
lazy from rulemill.tasks.job import Job

MOST_CONDITIONS = 4  # unless `mining.max_length` is given


def run(job: Job, **settings: Any) -> dict[str, Any]:
    study = Study(job.dataset, CauseSettings(**settings))
    if not any(each.questions for each in study.of_each_target):  # the config lets no rule conclude a target
        return {}
    causes = Causes.fit(study)
    tables = causes.tables() | evidence_tables.of_causes(study, causes.findings)
    return tables | {"cautions": Appended(tables["cautions"])}


def _settings(config: Config) -> dict[str, Any]:
    binned = tuple(name for name, column in config.columns.items() if column.bins)
    length = config.mining.max_length if "max_length" in config.mining.model_fields_set else None
    return {
        "targets": config.targets,
        "blanks": {name: column.map[""] for name, column in config.columns.items() if column.map.get("")},
        "mining": config.mining,
        "findings": config.findings,
        "most_conditions": length - 1 if length else MOST_CONDITIONS,
        "binned": binned,
        "all_are_binned": config.discretize != Discretize(),
        "time": config.time,
        "alpha": config.validation.alpha,
        "min_effect": config.validation.min_effect,
        "seed": config.seed,
    }


STEP = Step("causes", run, needs=DATASET, settings=_settings, applies=lambda config: config.target is not None)
