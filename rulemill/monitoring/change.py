"""What one check finds in one batch."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

lazy from rulemill.monitoring.rates import Rate

type RateIfAny = Rate | None  # a dataclass would resolve the name at once, and so import NumPy


def key_of(check: str, subject: str) -> str:
    """What a change is known by from batch to batch, and in the ledger."""
    return f"{check} {subject}"


@dataclass(eq=False)
class Change:
    """A rate has one in every batch, whether it moved or not. The defaults are those of a deterministic check."""

    check: str
    subject: str
    message: str
    direction: str = "worse"
    topics: frozenset[str] = frozenset()  # the columns or items that it is about
    conditions: frozenset[str] = frozenset()  # for a rule, the topics of its antecedent
    flagged: bool = True
    since: int | None = None  # the number of the batch that it began in; 0 if that is not known
    latest: str = ""  # a rate's figure in this batch alone, since `message` may be about several
    detail: str = ""  # a further sentence
    shift: float = 1  # in log odds, or in risk grades
    batch_shift: float | None = None  # of a rate, in this batch alone
    detectable_fall: float = 0  # the least that this batch alone would have flagged, in log odds
    detectable_rise: float = 0
    level: list[float] = field(default_factory=list)  # hits, records and the baseline's hits since then; or a grade
    figures: dict[str, Any] = field(default_factory=dict)  # its row of `checks`
    items: list[list[str]] = field(default_factory=list)  # a new rule's antecedent and consequent
    rate: RateIfAny = None  # that it is about
    evidence: str | None = None  # what is to be remembered of that rate

    @property
    def key(self) -> str:
        return key_of(self.check, self.subject)

    @property
    def rose(self) -> bool:
        return self.shift > 0

    def detectable(self, shift: float) -> float:
        """The least change in the direction of `shift` that this batch would have flagged."""
        return self.detectable_rise if shift > 0 else self.detectable_fall


@dataclass(frozen=True)
class Location:
    """Where a change in a rate is."""

    sentences: str = ""
    records: Sequence[dict[str, Any]] = ()  # rows of `alert_records`
