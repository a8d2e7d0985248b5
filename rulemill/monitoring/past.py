"""What the checks of one batch need to know of the batches before it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from rulemill.monitoring.episodes import Episode


@dataclass(frozen=True)
class Past:
    number: int = 1  # that the batch will get
    episodes: Sequence[Episode] = ()  # the open ones
    evidence: Mapping[str, str] = field(default_factory=dict)  # `Change.evidence`, by `Change.key`
    accepted_levels: Mapping[str, list[float]] = field(default_factory=dict)  # `Change.level`, likewise
    accepted_rules: Sequence[Sequence[Sequence[str]]] = ()  # an antecedent and a consequent each
    batches: Sequence[dict[str, Any]] = ()  # the rows of `batches` that were checked last, the newest first
