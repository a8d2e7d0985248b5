"""What a step declares about itself."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from rulemill.config.pipeline import Config

DATASET = ("clean", "split", "discretize", "taxonomy")  # the steps that give a Dataset its records, split and items


@dataclass(frozen=True)
class Step:
    """`run` takes a Job and the keyword arguments that `settings` gives, and returns its tables by name.

    It sees no more of the config than those settings, and all of them go into its key, so it cannot depend on one
    that the cache overlooks. A table replaces an earlier step's of the same name, unless it is `Appended`.

    With `parts`, it runs in parallel once for each of their values, which `run` gets as `part`, and the parts' tables
    are stacked. Where there are no values it runs once, with None.
    """

    name: str
    run: Callable[..., dict[str, Any]]
    needs: tuple[str, ...]
    settings: Callable[[Config], dict[str, Any]]
    applies: Callable[[Config], bool] = lambda _: True
    files: Callable[[Config], list[Path]] = lambda _: []  # whose content goes into its key
    volatile: Callable[[Config], bool] = lambda _: False  # it always runs, and is keyed by what it read
    distributes: bool = False  # whether it shares its own work out on a Dask cluster
    parts: tuple[str, str] | None = None  # a table and its column
    part: str | None = None

    @property
    def label(self) -> str:
        return self.name if self.part is None else f"{self.name} {self.part}"

    def arguments(self, config: Config) -> dict[str, Any]:
        return self.settings(config) | ({"part": self.part} if self.parts else {})

    def in_parts(self, values: Iterable[str]) -> list[Self]:
        return [replace(self, part=value) for value in sorted(set(values))] or [self]


@dataclass(frozen=True)
class Appended:
    """Rows that follow those of an earlier step's table."""

    rows: Any
