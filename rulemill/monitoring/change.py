"""What one check finds in one batch."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class Change:
    """The defaults are those of a plain fact, such as a missing column. A rate has one whether it moved or not."""

    check: str
    subject: str
    message: str
    direction: str = "worse"
    topics: frozenset[str] = frozenset()
    conditions: frozenset[str] = frozenset()
    flagged: bool = True
    away: bool = True  # from its usual level, if not enough to be flagged
    shift: float = 1  # in log odds, or in grades
    reaches: tuple[float, float] = (0, 0)  # the least fall and rise that would have been flagged
    level: list[float] = field(default_factory=list)  # hits, records and expected hits
    figures: dict[str, Any] = field(default_factory=dict)  # its row of `checks`
    items: list[list[str]] = field(default_factory=list)  # a new rule's two sides

    @property
    def key(self) -> str:
        return f"{self.check} {self.subject}"

    @property
    def is_rate(self) -> bool:
        return "records" in self.figures

    def reach(self, way: float) -> float:
        return self.reaches[way > 0]
