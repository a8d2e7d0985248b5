"""What a step declares about itself."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rulemill.config.pipeline import Config, StepName


@dataclass(frozen=True)
class Step:
    """`settings` gives the keyword arguments of the module's `run`. The step sees no more of the config than
    those, and all of them go into its key, so it cannot depend on a setting that the cache overlooks.

    With `parts`, SQL over its inputs, it runs in parallel once per value, which `run` gets as `part`; the parts'
    tables are then stacked. Where there are no values it runs once, with None.
    """

    name: StepName
    needs: tuple[str, ...]
    settings: Callable[[Config], dict[str, Any]]
    applies: Callable[[Config], bool] = lambda _: True
    files: Callable[[Config], list[Path]] = lambda _: []
    volatile: Callable[[Config], bool] = lambda _: False  # it always runs, and is keyed by what it read
    parts: str | None = None
    part: str | None = None

    @property
    def label(self) -> str:
        return self.name if self.part is None else f"{self.name} {self.part}"
