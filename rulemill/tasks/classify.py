"""Fit the rule list and the profiles, and measure them beside their baselines."""

from typing import Any

from rulemill.tasks.step import DATASET, Step
lazy from rulemill.analyses.classification.model import Classifier, ClassifierSettings
lazy from rulemill.tasks.job import Job


def run(job: Job, **settings: Any) -> dict[str, Any]:
    return Classifier.fit(job.dataset, ClassifierSettings(**settings)).tables()


STEP = Step(
    "classify",
    run,
    needs=(*DATASET, "causes"),
    settings=lambda config: {
        "target": config.target_column,
        "side": config.mining.antecedent,
        "classify": config.classify,
        "alpha": config.validation.alpha,
        "seed": config.seed,
    },
    applies=lambda config: config.target is not None,
)
