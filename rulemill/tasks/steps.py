"""Each step, declared once. Tracked and untracked runs both execute these declarations."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from rulemill.config.layout import Layout
from rulemill.config.pipeline import Config, StepName
from rulemill.config.plan import Plan
from rulemill.errors import ConfigError, suggest
from rulemill.sources import files

_CLOCK = re.compile(r"\b(now|today|random|uuid|(get_)?current_\w+|localtime\w*|age|sample|tablesample)\b", re.I)


@dataclass(frozen=True)
class Step:
    """`settings` gives the keyword arguments of the module's `run`. The step sees no more of the config than
    those, and all of them go into its key, so it cannot depend on a setting that the cache overlooks."""

    name: StepName
    needs: tuple[str, ...]
    settings: Callable[[Config], dict[str, Any]]
    applies: Callable[[Config], bool] = lambda _: True
    files: Callable[[Config], list[Path]] = lambda _: []
    volatile: Callable[[Config], bool] = lambda _: False  # it always runs, and is keyed by what it read


def _target(config: Config) -> str | None:
    return config.target.column if config.target else None


def _source_is_volatile(config: Config) -> bool:
    return any(origin.url or _CLOCK.search(origin.query or "") for origin in files.origins(config.source))


STEPS = (
    Step(
        "read",
        (),
        lambda c: {"source": c.source, "plan": Plan.of(c) if c.source.query else None},
        files=lambda c: files.all_files(c.source),
        volatile=_source_is_volatile,
    ),
    Step("clean", ("read",), lambda c: {"plan": Plan.of(c)}),
    Step(
        "split",
        ("clean",),
        lambda c: {
            "layout": Layout.of(c.source),
            "target": _target(c),
            "holdout": c.validation.holdout,
            "by": c.validation.by,
            "time": c.time,
            "group": c.validation.group,
            "seed": c.seed,
        },
    ),
    Step(
        "discretize",
        ("clean", "split"),
        lambda c: {
            "layout": Layout.of(c.source),
            "target": _target(c),
            "default": c.discretize,
            "bins": {name: column.bins for name, column in c.columns.items() if column.bins},
            "fills": {name: column.fill for name, column in c.columns.items() if column.if_missing == "fill"},
        },
    ),
    Step(
        "mine",
        ("clean", "split", "discretize"),
        lambda c: {"layout": Layout.of(c.source), "target": _target(c), "mining": c.mining},
    ),
    Step(
        "validate",
        ("clean", "split", "discretize", "mine"),
        lambda c: {
            "layout": Layout.of(c.source),
            "target": c.target,
            "mining": c.mining,
            "alpha": c.validation.alpha,
            "min_effect": c.validation.min_effect,
            "findings": c.findings,
        },
    ),
    Step(
        "classify",
        ("clean", "split", "discretize"),
        lambda c: {
            "layout": Layout.of(c.source),
            "target": _target(c),
            "side": c.mining.antecedent,
            "classify": c.classify,
            "alpha": c.validation.alpha,
            "seed": c.seed,
        },
        applies=lambda c: c.target is not None,
    ),
    Step("report", get_args(StepName)[:-1], lambda c: {"name": c.name}),
)


def steps_until(last: str | None) -> tuple[Step, ...]:
    names: list[str] = [step.name for step in STEPS]
    if last and last not in names:
        raise ConfigError(f"There is no step {last}. {suggest(last, names)}")
    return STEPS[: names.index(last) + 1] if last else STEPS
