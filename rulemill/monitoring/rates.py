"""A rate that is watched, and the indicators that count it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from rulemill.algorithms.mining.incidence import Sets
from rulemill.monitoring.change import key_of
from rulemill.monitoring.control_limits import RISE
from rulemill.monitoring.indicators import EVERY_RECORD, Flag, Indicator

RULE_LIST = "rule list"  # the subject of its rate of errors
TARGET, FINDINGS = "target", "findings"  # the families of rates that come first
UNKNOWN = 0  # the sign of a rate that may move for better or for worse


@dataclass(frozen=True)
class Rate:
    """The share of the records with the indicators `among` that also have those of `hit`."""

    check: str
    subject: str
    description: str  # as the subject of a sentence
    hit: Sequence[Indicator]
    among: Sequence[Indicator]
    sign: int  # 1 if a rise is for the worse, -1 if a fall is, or UNKNOWN
    topics: frozenset[str] = frozenset()  # the columns or items that it is about
    conditions: frozenset[str] = frozenset()  # for a rule, the topics of its antecedent
    rule_id: str | None = None
    headline: bool = False  # it has a control chart
    of_target: bool = False  # it is a target's class, centre or spread
    mirrored: bool = False  # it is one of just two classes

    @property
    def key(self) -> str:
        return key_of(self.check, self.subject)

    @property
    def family(self) -> str:
        """The rates of a family share one part of alpha."""
        if self.of_target:
            return TARGET
        return FINDINGS if self.check == "confidence" and self.headline else self.check

    @property
    def is_spread(self) -> bool:
        return self.check == "level" and self.hit[0] == Flag("unusual", *self.topics)

    @property
    def antecedent(self) -> list[str]:
        return [indicator for indicator in self.among if isinstance(indicator, str)]

    @property
    def consequent(self) -> list[str]:
        return [indicator for indicator in self.hit if isinstance(indicator, str)]

    def in_more_records(self) -> Self | None:
        """A rule without its antecedent, or a model's errors in its training records too. None for any other rate."""
        if self.check == "model error":
            return replace(self, among=[EVERY_RECORD])
        if self.check not in ("confidence", "new rule"):
            return None
        flags = [indicator for indicator in self.among if isinstance(indicator, Flag)]
        return replace(self, among=[flag for flag in flags if flag.kind != "site"])

    def direction(self, side: int) -> str:
        if self.is_spread:  # it also grows when the centre moves, for better or for worse
            return "changed" if side == RISE else "noted"
        if self.sign == UNKNOWN:
            return "changed"
        if self.subject == RULE_LIST and side == RISE:  # it also errs more when there are fewer defects than it expects
            return "changed"
        return "worse" if side == self.sign else "better"


class RateSets(NamedTuple):
    """For each of some rates, the numbers of the indicators that make a record count for it."""

    hits: Sets
    totals: Sets

    @classmethod
    def of(cls, rates: Sequence[Rate], numbers: Mapping[Indicator, int]) -> RateSets:
        def numbered(sets: list[Sequence[Indicator]]) -> Sets:
            lengths = [len(members) for members in sets]
            flat = [numbers[indicator] for members in sets for indicator in members]
            return Sets.of(np.array(lengths, int), np.array(flat, int))

        return cls(
            hits=numbered([[*rate.hit, *rate.among] for rate in rates]),
            totals=numbered([rate.among for rate in rates]),
        )
