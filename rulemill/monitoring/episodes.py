"""From changes to alerts. Related changes make one episode, which is announced once and followed until it ends."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Self

from rulemill.config.monitoring import CHECKS
from rulemill.monitoring.change import Change, key_of
from rulemill.store.keys import digest

SOURCE_CHECKS = ("freshness", "source", "unreadable")  # they have no level, and end with the first good check
NORMAL_BATCHES_TO_END = 2  # in a row, for the other checks
DIRECTIONS = ("worse", "better", "changed", "noted")  # in the order in which they lead an episode
ADVERSE = ("worse", "changed")  # the directions that wake someone
CLEAR_MARGIN = 2  # a shift is clearly above or below what a batch can detect if it differs by this factor
MOST_QUOTED, MOST_LISTED = 2, 5  # related changes that a message gives in full, and by their subjects
_VERDICTS = {"worse": "That is for the worse.", "better": "That is an improvement."}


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
        )

    @property
    def key(self) -> str:
        return key_of(self.check, self.subject)

    @property
    def adverse(self) -> bool:
        return self.direction in ADVERSE

    @property
    def is_over(self) -> bool:
        return self.calm >= (1 if self.check in SOURCE_CHECKS else NORMAL_BATCHES_TO_END)

    def is_related(self, change: Change) -> bool:
        return change.key == self.key or not change.topics.isdisjoint(self.topics)

    def explains(self, change: Change) -> bool:
        """Whether a flagged change is part of this episode, and so needs no alert of its own."""
        if change.direction == "worse" and not self.adverse:
            return False
        if change.key in self.members:
            return self.members[change.key] == change.rose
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
        """The shift has doubled since it was announced, and has grown by as much as the batch can detect."""
        announced = abs(self.shift)
        threshold = announced + max(announced, leader.detectable(self.shift))
        return self.adverse and leader.flagged and self._same_way(leader) and abs(leader.shift) >= threshold

    def goes_on(self, leader: Change | None, explained: Sequence[Change]) -> bool:
        """Its leader is still away from the usual level, or one of its members is flagged again."""
        if leader and leader.unusual and self._same_way(leader):
            return True
        return any(change.key in self.members for change in explained)

    def would_show(self, leader: Change | None, complete: Collection[str]) -> bool:
        """Whether a batch could have shown it. One that lacks its column, or is far too small, says nothing."""
        if not leader and self.check not in complete:
            return False
        detectable = leader.detectable(self.shift) if leader else 0
        return detectable < CLEAR_MARGIN * abs(self.shift)

    def extend(self, explained: Sequence[Change], changes: Sequence[Change]) -> None:
        """Take in a batch in which it goes on: the flagged changes that it explains, and the levels of them all."""
        self.calm = 0
        for change in explained:
            self.members[change.key] = change.rose
            change.figures["alert_id"] = self.id
        for change in changes:
            if change.is_rate and self.is_related(change):
                so_far = self.levels.get(change.key, [0, 0, 0])
                self.levels[change.key] = [total + more for total, more in zip(so_far, change.level, strict=True)]
            elif change.key in self.members:
                self.levels[change.key] = change.level

    def alert(self, status: str, message: str, related: int = 0) -> dict:
        """A row of `alerts`."""
        return {
            "alert_id": self.id,
            "check": self.check,
            "subject": self.subject,
            "direction": self.direction,
            "status": status,
            "adverse": self.adverse and status in ("new", "worsened"),
            "message": message,
            "related": related,
        }

    def _same_way(self, leader: Change) -> bool:
        return leader.shift * self.shift > 0


def advance(
    episodes: Sequence[Episode], changes: Sequence[Change], complete: Collection[str], salt: str
) -> tuple[list[Episode], list[dict]]:
    """The episodes that are open after a batch, and its rows of `alerts`.

    For the checks in `complete`, a subject that is not among the changes is back to normal. `salt` makes the ids of
    new episodes unique.
    """
    triage = _Triage(changes, complete)
    for episode in episodes:
        triage.follow(episode)
    while triage.unexplained:
        triage.open_episode(salt)
    return triage.open_episodes, triage.alerts


class _Triage:
    """Hands each flagged change of one batch to an episode, old or new."""

    def __init__(self, changes: Sequence[Change], complete: Collection[str]) -> None:
        self._changes = changes
        self._complete = complete
        self._by_key = {change.key: change for change in changes}
        self.unexplained = sorted((change for change in changes if change.flagged), key=_precedence)
        self.open_episodes: list[Episode] = []
        self.alerts: list[dict] = []

    def follow(self, episode: Episode) -> None:
        leader = self._by_key.get(episode.key)
        if leader and episode.has_reversed(leader):
            self.alerts.append(episode.alert("ended", f"This has ended, and turned the other way: {episode.message}"))
            return

        explained = self._claim(episode.explains)
        if leader and episode.has_worsened(leader):  # as when it opened, it moves other rates on its topics
            explained += self._claim(lambda change: episode.is_related(change) and change.direction != "worse")
        if episode.goes_on(leader, explained):
            episode.extend(explained, self._changes)
        elif episode.would_show(leader, self._complete):
            episode.calm += 1

        if leader and episode.has_worsened(leader):
            episode.shift = leader.shift
            self.alerts.append(episode.alert("worsened", f"It has gone further. {leader.message}"))

        if episode.is_over:
            self.alerts.append(episode.alert("ended", f"This has ended: {episode.message}"))
        else:
            self.open_episodes.append(episode)

    def open_episode(self, salt: str) -> None:
        """For the first unexplained change, and all that share a topic with it. One for the worse leads them."""
        first = self.unexplained[0]
        members = self._claim(lambda change: change is first or not change.topics.isdisjoint(first.topics))
        leader = next((change for change in members if change.direction == "worse"), first)
        episode = Episode.led_by(leader, salt)
        episode.extend(members, self._changes)
        self.open_episodes.append(episode)
        self.alerts.append(episode.alert("new", _announcement(leader, members), related=len(members) - 1))

    def _claim(self, belongs: Callable[[Change], bool]) -> list[Change]:
        """Take some changes out of the unexplained ones."""
        claimed = [change for change in self.unexplained if belongs(change)]
        self.unexplained = [change for change in self.unexplained if not belongs(change)]
        return claimed


def _precedence(change: Change) -> tuple:
    """The simplest check first, and then the strongest evidence. A class that grew comes before one that shrank."""
    return (
        CHECKS.index(change.check),
        DIRECTIONS.index(change.direction),
        change.check == "grade" and change.shift < 0,
        change.figures.get("p_value", 0),
        -abs(change.shift),
    )


def _announcement(leader: Change, members: list[Change]) -> str:
    sentences = [leader.message]
    if leader.is_rate and leader.direction in _VERDICTS:
        sentences.append(_VERDICTS[leader.direction])

    quoted = _strongest_of_other_checks(leader, members)[:MOST_QUOTED]
    sentences += [f"Related: {change.message}" for change in quoted]

    others = [change.subject for change in members if change is not leader and change not in quoted]
    if others:
        listed = others[:MOST_LISTED]
        if len(others) > MOST_LISTED:
            listed.append(f"and {len(others) - MOST_LISTED:,} more")
        sentences.append(f"Also: {'; '.join(listed)}.")
    return " ".join(sentences)


def _strongest_of_other_checks(leader: Change, members: list[Change]) -> list[Change]:
    """Of members in order of precedence. A rule says where to look, so those come first."""
    strongest: dict[str, Change] = {}
    for change in members:
        if change.check != leader.check:
            strongest.setdefault(change.check, change)
    order = ["confidence", "new rule", *CHECKS]
    return sorted(strongest.values(), key=lambda change: order.index(change.check))
