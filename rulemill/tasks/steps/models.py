"""The steps that fit networks and score risk."""

from rulemill.tasks.steps.step import Step

STEPS: tuple[Step, ...] = ()
