"""The steps of the registry, in the order in which they run."""

from importlib import import_module

from rulemill.errors import ConfigError, suggest
from rulemill.registry import STEP_NAMES
from rulemill.tasks.step import Step


def _ordered() -> tuple[Step, ...]:
    """Each after those that it needs."""
    steps: dict[str, Step] = {}

    def add(name: str) -> None:
        step = import_module(f"{__package__}.{name}").STEP
        for needed in step.needs:
            if needed not in steps:
                add(needed)
        steps[name] = step

    for name in STEP_NAMES:
        add(name)
    return tuple(steps.values())


STEPS = _ordered()


def steps_until(last: str | None) -> tuple[Step, ...]:
    names = [step.name for step in STEPS]
    if last and last not in names:
        raise ConfigError(f"There is no step {last}. {suggest(last, names)}")
    return STEPS[: names.index(last) + 1] if last else STEPS
