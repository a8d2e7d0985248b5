"""What a reader should know before acting on the findings."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Caution:
    kind: str  # as in the table `cautions`
    code: str  # of its sentence, which its analysis has
    facts: dict[str, Any] = field(default_factory=dict)
