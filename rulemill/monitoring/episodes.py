"""From changes to alerts. Related changes make one episode, which is announced once and followed until it ends."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from rulemill.monitoring.change import Change
from rulemill.schemas.monitoring import CHECKS
from rulemill.store.keys import digest

CALM = 2  # batches in a row that end an episode
WAKING = ("worse", "changed")
_VERDICTS = {"worse": " That is for the worse.", "better": " That is an improvement."}


@dataclass
class Episode:
    """Its leader is the simplest and strongest of its changes. It is stored as JSON."""

    id: str
    check: str
    subject: str
    direction: str
    shift: float  # the leader's, when it was last announced
    topics: list[str]
    conditions: list[str]
    items: list[list[str]]
    members: dict[str, bool] = field(default_factory=dict)  # by key, whether it rose
    levels: dict[str, list[float]] = field(default_factory=dict)  # of all related rates since it began, for `accept`
    calm: int = 0

    @property
    def key(self) -> str:
        return f"{self.check} {self.subject}"

    def related(self, change: Change) -> bool:
        return change.key == self.key or not change.topics.isdisjoint(self.topics)

    def explains(self, change: Change) -> bool:
        """Bad news never hides in a quiet episode, nor a large new change in one that only touches it."""
        if change.key in self.members:
            return self.members[change.key] == (change.shift > 0) and (
                self.direction in WAKING or change.direction != "worse"
            )
        if self.direction not in WAKING and change.direction in ("worse", "changed")[: 1 + (self.direction == "noted")]:
            return False
        follows = change.topics >= {*self.topics} or not change.conditions.isdisjoint(self.conditions)
        return self.related(change) and (follows or abs(change.shift) < 2 * change.reach)

    def row(self, status: str, message: str, related: int = 0) -> dict:
        adverse = status in ("new", "worsened") and self.direction in WAKING
        names = {"alert_id": self.id, "check": self.check, "subject": self.subject, "direction": self.direction}
        return names | {"status": status, "adverse": adverse, "message": message, "related": related}


def advance(
    episodes: Sequence[Episode], changes: Sequence[Change], complete: Collection[str], salt: str
) -> tuple[list[Episode], list[dict]]:
    """The episodes that are open after a batch, and its rows of `alerts`.

    For the checks in `complete`, a subject that is not among the changes is back to normal.
    """
    by_key, still, rows = {change.key: change for change in changes}, [], []
    waiting = sorted((change for change in changes if change.flagged), key=_precedence)
    for episode in episodes:
        leader = by_key.get(episode.key)
        same_way = leader is not None and leader.shift * episode.shift > 0
        if leader and leader.flagged and not same_way:
            rows.append(episode.row("ended", f"This has ended, and turned the other way: {episode.subject}."))
            continue
        own = [change for change in waiting if episode.explains(change)]
        waiting = [change for change in waiting if not episode.explains(change)]
        if (
            leader
            and same_way
            and leader.flagged
            and abs(leader.shift) >= abs(episode.shift) + max(abs(episode.shift), leader.reach)
        ):
            episode.shift = leader.shift
            rows += [episode.row("worsened", f"It has gone further. {leader.message}")] * (episode.direction in WAKING)
        if (leader and same_way and leader.away) or any(change.key in episode.members for change in own):
            episode.calm = 0
            _follow(episode, own, changes)
        elif (leader.reach < 2 * abs(episode.shift) or not same_way) if leader else episode.check in complete:
            episode.calm += 1  # a batch too small to show the change says nothing
        if episode.calm < (1 if episode.check in ("freshness", "source") else CALM):
            still.append(episode)
        else:
            rows.append(episode.row("ended", f"Back to normal: {episode.subject}."))

    while waiting:
        leader = waiting[0]
        own = [change for change in waiting if change is leader or change.topics & leader.topics]
        waiting = [change for change in waiting if change is not leader and not change.topics & leader.topics]
        directions = {change.direction for change in own}
        direction = next(way for way in ("worse", "better", "changed", "noted") if way in directions)
        leader = (
            next(change for change in own if change.direction == direction) if leader.direction != "changed" else leader
        )
        about = sorted(leader.topics), sorted(leader.conditions), leader.items
        episode = Episode(digest(salt, leader.key)[:8], leader.check, leader.subject, direction, leader.shift, *about)
        _follow(episode, own, changes)
        still += [episode] * (leader.check != "unreadable")
        rows.append(episode.row("new", _message(leader, own, direction), len(own) - 1))
    return still, rows


def _precedence(change: Change) -> tuple:
    return CHECKS.index(change.check), change.direction != "worse", change.figures.get("p_value", 0), -abs(change.shift)


def _follow(episode: Episode, own: list[Change], changes: Sequence[Change]) -> None:
    for change in own:
        episode.members[change.key], change.figures["alert_id"] = change.shift > 0, episode.id
    for change in changes:
        if change.key in episode.members or (change.figures and episode.related(change)):
            earlier = (
                episode.levels.get(change.key, [0, 0, 0]) if "records" in change.figures else [0] * len(change.level)
            )
            episode.levels[change.key] = [sum(pair) for pair in zip(earlier, change.level, strict=True)]


def _message(leader: Change, own: list[Change], direction: str) -> str:
    """The leader, and the strongest change of two other kinds."""
    kinds = {change.check: change for change in reversed(own) if change.check != leader.check}
    shown = sorted(
        kinds.values(), key=lambda change: (change.check not in ("confidence", "new rule"), _precedence(change))
    )[:2]
    verdict = _VERDICTS.get(direction, "") if "records" in leader.figures else ""
    others = "".join(f" Related: {change.message}" for change in shown)
    return (
        leader.message
        + verdict
        + others
        + (f" Other related changes: {rest:,}." if (rest := len(own) - 1 - len(shown)) else "")
    )
