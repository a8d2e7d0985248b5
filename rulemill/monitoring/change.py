"""What one check finds in one batch."""

from dataclasses import dataclass, field
from typing import Any


def key_of(check: str, subject: str) -> str:
    """What a change is known by from batch to batch, and in the ledger."""
    return f"{check} {subject}"


@dataclass
class Change:
    """A rate has one in every batch, whether it moved or not. The defaults are those of a deterministic check."""

    check: str
    subject: str
    message: str
    direction: str = "worse"
    topics: frozenset[str] = frozenset()  # the columns or items that it is about
    conditions: frozenset[str] = frozenset()  # for a rule, the topics of its antecedent
    flagged: bool = True
    unusual: bool = True  # away from its usual level, though perhaps not enough to be flagged
    shift: float = 1  # in log odds, or in risk grades
    detectable_fall: float = 0  # the least that this batch would have flagged, in log odds
    detectable_rise: float = 0
    level: list[float] = field(default_factory=list)  # hits, records and the baseline's expected hits; or a risk grade
    figures: dict[str, Any] = field(default_factory=dict)  # its row of `checks`
    items: list[list[str]] = field(default_factory=list)  # a new rule's antecedent and consequent

    @property
    def key(self) -> str:
        return key_of(self.check, self.subject)

    @property
    def is_rate(self) -> bool:
        return "records" in self.figures

    @property
    def rose(self) -> bool:
        return self.shift > 0

    def detectable(self, shift: float) -> float:
        """The least change in the direction of `shift` that this batch would have flagged."""
        return self.detectable_rise if shift > 0 else self.detectable_fall
