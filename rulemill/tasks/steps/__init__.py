"""Each step, declared once. Tracked runs, untracked runs and Dask all execute these declarations."""

from typing import get_args

from rulemill.config.pipeline import StepName
from rulemill.errors import ConfigError, suggest
from rulemill.tasks.steps import models, records, rules
from rulemill.tasks.steps.step import Step

STEPS = (
    *records.STEPS,
    *rules.STEPS,
    *models.STEPS,
    Step("report", get_args(StepName)[:-1], lambda c: {"name": c.name, "monitored": c.monitoring is not None}),
)

__all__ = ["STEPS", "Step", "steps_until"]


def steps_until(last: str | None) -> tuple[Step, ...]:
    names: list[str] = [step.name for step in STEPS]
    if last and last not in names:
        raise ConfigError(f"There is no step {last}. {suggest(last, names)}")
    return STEPS[: names.index(last) + 1] if last else STEPS
