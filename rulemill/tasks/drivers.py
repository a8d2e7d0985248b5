"""Rank the columns by how much they tell of the target, and fit the probability of an adverse class."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from rulemill.config.columns import Discretize
from rulemill.config.pipeline import Config
from rulemill.tasks.step import DATASET, Step

if TYPE_CHECKING:
    from rulemill.tasks.job import Job


def run(job: Job, **settings: Any) -> dict[str, Any]:
    from rulemill.analyses.drivers.model import Drivers, DriverSettings

    return Drivers.fit(job.dataset, DriverSettings(**settings)).tables()


def _settings(config: Config) -> dict[str, Any]:
    return {
        "target": config.target,
        "antecedent": config.mining.antecedent,
        "include": config.findings.include,
        "binned": tuple(name for name, column in config.columns.items() if column.bins),
        "all_are_binned": config.discretize != Discretize(),
        "time": config.time,
        "alpha": config.validation.alpha,
        "seed": config.seed,
    }


STEP = Step(
    "drivers", run, needs=(*DATASET, "causes"), settings=_settings, applies=lambda config: config.target is not None
)
