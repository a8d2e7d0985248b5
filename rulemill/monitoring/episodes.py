"""From changes to alerts. Related changes make one episode, which is announced once and followed until it ends."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Literal, Self

from rulemill.config.monitoring import CHECKS
from rulemill.monitoring.change import Change, key_of
from rulemill.store.keys import digest

SOURCE_CHECKS = ("freshness", "source", "unreadable")  # they have no level, and end with the first good check
REPEATING_CHECKS = ("limit",)  # each batch that fails one is announced
NORMAL_BATCHES_TO_END = 2  # in a row, for the other checks that are not of rates
DIRECTIONS = ("worse", "better", "changed", "noted")  # in the order in which they lead an episode
ADVERSE = ("worse", "changed")  # the directions that wake someone
CLEAR_MARGIN = 2  # a shift is clearly above what a batch can detect if it is this many times as large


@dataclass
class Episode:
    """Its leader is the simplest and strongest of its changes. The ledger stores it as JSON, by these names."""

    id: str
    check: str  # from here to `items`, the leader's
    subject: str
    message: str
    direction: str
    shift: float  # when it was last announced
    topics: list[str]
    conditions: list[str]
    items: list[list[str]]
    members: dict[str, bool] = field(default_factory=dict)  # by the key of each change, whether it rose
    levels: dict[str, list[float]] = field(default_factory=dict)  # of all related rates since it began, for `accept`
    calm: int = 0  # batches in a row that were back to normal
    latest: str | None = None  # its leader in the last batch that had it, in words

    @classmethod
    def led_by(cls, leader: Change, salt: str) -> Self:
        return cls(
            id=digest(salt, leader.key)[:8],
            check=leader.check,
            subject=leader.subject,
            message=leader.message,
            direction=leader.direction,
            shift=leader.shift,
            topics=sorted(leader.topics),
            conditions=sorted(leader.conditions),
            items=leader.items,
            latest=leader.latest or leader.message,
        )

    @property
    def key(self) -> str:
        return key_of(self.check, self.subject)

    @property
    def adverse(self) -> bool:
        return self.direction in ADVERSE

    def is_related(self, change: Change) -> bool:
        return change.key == self.key or not change.topics.isdisjoint(self.topics)

    def explains(self, change: Change) -> bool:
        """Whether a flagged change is part of this episode, and so needs no alert of its own."""
        if change.direction == "worse" and not self.adverse:
            return False
        if change.key in self.members:
            return self.members[change.key] == change.rose
        if change.check in REPEATING_CHECKS or self._is_outranked_by(change):
            return False
        if change.direction == "changed" and not self.adverse:
            follows_improvement = self.direction == "better" and CHECKS.index(self.check) <= CHECKS.index(change.check)
            if not follows_improvement:
                return False
        if not self.is_related(change):
            return False
        if change.topics.issuperset(self.topics) or not change.conditions.isdisjoint(self.conditions):
            return True
        # It only shares a topic, which does not account for a large change.
        return abs(change.shift) < CLEAR_MARGIN * change.detectable(change.shift)

    def has_reversed(self, leader: Change) -> bool:
        return leader.flagged and not self._same_way(leader)

    def has_worsened(self, leader: Change) -> bool:
        """In this batch the shift is twice what was announced, and has grown by as much as the batch can detect."""
        if not (self.adverse and leader.flagged and self._same_way(leader)):
            return False
        announced = abs(self.shift)
        threshold = announced + max(announced, leader.detectable(self.shift))
        return self.check in REPEATING_CHECKS or _in_batch(leader) * self.shift / announced >= threshold

    def is_over(self, leader: Change | None, member_flagged: bool, complete: Collection[str]) -> bool:
        """Take in one more batch. One that lacks the leader's column says nothing."""
        if leader and leader.rate:
            return not leader.flagged  # it stays flagged until the evidence shows a return
        if member_flagged:
            self.calm = 0
        elif leader or self.check in complete:
            self.calm += 1
        return self.calm >= (1 if self.check in SOURCE_CHECKS else NORMAL_BATCHES_TO_END)

    def extend(self, explained: Sequence[Change], changes: Sequence[Change]) -> None:
        """Take in the flagged changes that it explains, and the levels of all the related ones."""
        for change in explained:
            self.members[change.key] = change.rose
            self.levels[change.key] = change.level  # a flagged rate's is that of all the batches since it changed
            change.figures["alert_id"] = self.id
        for change in changes:
            if change.rate and not change.flagged and self.is_related(change):
                so_far = self.levels.get(change.key, [0, 0, 0])
                self.levels[change.key] = [total + more for total, more in zip(so_far, change.level, strict=True)]

    def _same_way(self, leader: Change) -> bool:
        return leader.shift * self.shift > 0

    def _is_outranked_by(self, change: Change) -> bool:
        """An alert about a rule or a model may stay open for long, and must not hide that the outcome itself moved."""
        if not change.rate or change.direction not in ADVERSE:
            return False
        is_outcome = change.rate.of_target or (change.check == "item" and change.direction == "worse")
        return is_outcome and CHECKS.index(self.check) > CHECKS.index("item")


@dataclass(frozen=True)
class Alert:
    """Something that has happened to an episode."""

    episode: Episode
    event: Literal["new", "worsened", "ended", "reversed", "replaced", "accepted"]
    leader: Change | None = None  # of one that is new or worsened
    related: Sequence[Change] = ()  # of a new one, in order of precedence

    @property
    def status(self) -> str:
        return "ended" if self.event in ("reversed", "replaced") else self.event

    @property
    def adverse(self) -> bool:
        return self.episode.adverse and self.event in ("new", "worsened")


def advance(
    episodes: Sequence[Episode], changes: Sequence[Change], complete: Collection[str], salt: str
) -> tuple[list[Episode], list[Alert]]:
    """The episodes that are open after a batch, and its alerts.

    For the checks in `complete`, a subject that is not among the changes is back to normal. `salt` makes the ids of
    new episodes unique.
    """
    triage = _Triage(changes, complete, leaders={episode.key for episode in episodes})
    for episode in sorted(episodes, key=lambda episode: CHECKS.index(episode.check)):
        triage.follow(episode)
    while triage.unexplained:
        triage.open_episode(salt)
    return triage.open_episodes, triage.alerts


class _Triage:
    """Hands each flagged change of one batch to an episode, old or new."""

    def __init__(self, changes: Sequence[Change], complete: Collection[str], leaders: set[str]) -> None:
        self._changes = changes
        self._leaders = leaders
        self._complete = complete
        self._by_key = {change.key: change for change in changes}
        self.unexplained = sorted((change for change in changes if change.flagged), key=_precedence)
        self.open_episodes: list[Episode] = []
        self.alerts: list[Alert] = []

    def follow(self, episode: Episode) -> None:
        leader = self._by_key.get(episode.key)
        if leader and episode.has_reversed(leader):
            self.alerts.append(Alert(episode, "reversed"))
            self._claim(lambda change: episode.members.get(change.key) == change.rose)
            return

        explained = self._claim(lambda change: change.key in episode.members and self._belongs(change, episode))
        if episode.is_over(leader, bool(explained), self._complete):
            self.alerts.append(Alert(episode, "ended"))
            return

        explained += self._claim(lambda change: self._belongs(change, episode))
        if leader and episode.has_worsened(leader):  # as when it opened, it moves other rates on its topics
            explained += self._claim(lambda change: episode.is_related(change) and change.direction != "worse")
            episode.shift = _in_batch(leader)
            self.alerts.append(Alert(episode, "worsened", leader))
        if leader:
            episode.latest = leader.latest or leader.message
        elif episode.calm:
            episode.latest = "It was not seen again."
        episode.extend(explained, self._changes)
        self.open_episodes.append(episode)

    def _belongs(self, change: Change, episode: Episode) -> bool:
        """The leader of an open episode belongs to no other."""
        return (change.key == episode.key or change.key not in self._leaders) and episode.explains(change)

    def open_episode(self, salt: str) -> None:
        """For the first unexplained change, and all that share a topic with it. One for the worse leads them."""
        first = self.unexplained[0]
        members = self._claim(lambda change: change is first or not change.topics.isdisjoint(first.topics))
        leader = next((change for change in members if change.direction == "worse"), first)
        episode = Episode.led_by(leader, salt)
        episode.extend(members, self._changes)
        self.open_episodes.append(episode)
        self.alerts.append(Alert(episode, "new", leader, [change for change in members if change is not leader]))

    def _claim(self, belongs: Callable[[Change], bool]) -> list[Change]:
        """Take some changes out of the unexplained ones."""
        claimed = [change for change in self.unexplained if belongs(change)]
        self.unexplained = [change for change in self.unexplained if not belongs(change)]
        return claimed


def _in_batch(change: Change) -> float:
    return change.shift if change.batch_shift is None else change.batch_shift


def _precedence(change: Change) -> tuple:
    """The simplest check first, and then the strongest evidence.

    A class that grew comes before one that shrank, and a measurement's centre before its spread.
    """
    is_targets_level = change.check == "level" and change.rate is not None and change.rate.of_target
    return (
        CHECKS.index("grade") - 0.5 if is_targets_level else CHECKS.index(change.check),
        DIRECTIONS.index(change.direction),
        change.check == "grade" and change.shift < 0,
        change.rate is not None and change.rate.is_spread,
        -change.figures.get("evidence", 0),
        -abs(change.shift),
    )
