"""Test the rules on the holdout, and choose the findings among them unless the step causes has."""

from typing import Any

from rulemill.tasks.step import DATASET, Appended, Step
lazy from rulemill.analyses.causes import evidence_tables
lazy from rulemill.analyses.rules.validation import TestedRules, ValidationSettings
lazy from rulemill.tasks.job import Job


def run(job: Job, **settings: Any) -> dict[str, Any]:
    tables = TestedRules.fit(job.dataset, ValidationSettings(**settings)).tables()
    tables |= evidence_tables.of_rules(job.dataset, tables.get("findings", []))
    return tables | {"cautions": Appended(tables["cautions"])}


STEP = Step(
    "validate",
    run,
    needs=(*DATASET, "mine", "causes"),
    settings=lambda config: {
        "mining": config.mining,
        "alpha": config.validation.alpha,
        "min_effect": config.validation.min_effect,
        "findings": config.findings,
    },
    applies=lambda config: config.mines,
)
