"""From changes to alerts. Related changes make one episode, which is announced once and followed until it ends."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from rulemill.config.monitoring import CHECKS
from rulemill.monitoring.change import Change
from rulemill.store.keys import digest

CALM = 2  # batches in a row that end an episode
PASSING = ("freshness", "source", "unreadable")  # these end with the first good check
WAKING = ("worse", "changed")
_VERDICTS = {"worse": "That is for the worse.", "better": "That is an improvement."}


@dataclass
class Episode:
    """Its leader is the simplest and strongest of its changes. It is stored as JSON."""

    id: str
    check: str
    subject: str
    message: str  # the leader's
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
        quiet = self.direction not in WAKING
        if quiet and change.direction == "worse":
            return False
        if change.key in self.members:
            return self.members[change.key] == (change.shift > 0)
        leads = self.direction == "better" and CHECKS.index(self.check) <= CHECKS.index(change.check)
        if quiet and change.direction == "changed" and not leads:
            return False
        follows = change.topics >= {*self.topics} or not change.conditions.isdisjoint(self.conditions)
        return self.related(change) and (follows or abs(change.shift) < 2 * change.reach(change.shift))

    def follow(self, own: Sequence[Change], changes: Sequence[Change]) -> None:
        """Take in a batch in which it goes on. `own` are the flagged changes that it explains."""
        self.calm = 0
        for change in own:
            self.members[change.key], change.figures["alert_id"] = change.shift > 0, self.id
        for change in changes:
            if change.is_rate and self.related(change):
                earlier = self.levels.get(change.key, [0, 0, 0])
                self.levels[change.key] = [sum(pair) for pair in zip(earlier, change.level, strict=True)]
            elif change.key in self.members:
                self.levels[change.key] = change.level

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
        gone = abs(leader.shift) if leader and leader.shift * episode.shift > 0 else 0  # in the episode's direction
        if leader and leader.flagged and not gone:
            rows.append(episode.row("ended", f"This has ended, and turned the other way: {episode.message}"))
            continue
        own = [change for change in waiting if episode.explains(change)]
        waiting = [change for change in waiting if not episode.explains(change)]
        size, reach = abs(episode.shift), leader.reach(episode.shift) if leader else 0
        if leader and leader.flagged and gone >= size + max(size, reach) and episode.direction in WAKING:
            episode.shift = leader.shift
            rows.append(episode.row("worsened", f"It has gone further. {leader.message}"))
        if (leader and gone and leader.away) or any(change.key in episode.members for change in own):
            episode.follow(own, changes)
        elif (leader or episode.check in complete) and reach < 2 * size:  # a batch too small to show it says nothing
            episode.calm += 1
        if episode.calm < (1 if episode.check in PASSING else CALM):
            still.append(episode)
        else:
            rows.append(episode.row("ended", f"This has ended: {episode.message}"))

    while waiting:
        first = waiting[0]
        own = [change for change in waiting if change is first or change.topics & first.topics]
        waiting = [change for change in waiting if change is not first and not change.topics & first.topics]
        leader = next((change for change in own if change.direction == "worse"), first)
        about = leader.direction, leader.shift, sorted(leader.topics), sorted(leader.conditions), leader.items
        episode = Episode(digest(salt, leader.key)[:8], leader.check, leader.subject, leader.message, *about)
        episode.follow(own, changes)
        rows.append(episode.row("new", _message(leader, own), len(own) - 1))
        still.append(episode)
    return still, rows


def _precedence(change: Change) -> tuple:
    direction = ("worse", "better", "changed", "noted").index(change.direction)
    return (
        CHECKS.index(change.check),
        direction,
        change.check == "grade" and change.shift < 0,
        change.figures.get("p_value", 0),
        -abs(change.shift),
    )


def _message(leader: Change, own: list[Change]) -> str:
    """The leader, and the strongest change of two other kinds. A rule says where to look, so it comes first."""
    strongest = {change.check: change for change in reversed(own) if change.check != leader.check}
    kinds = [kind for kind in dict.fromkeys(["confidence", "new rule", *CHECKS]) if kind in strongest][:2]
    sentences = [leader.message, _VERDICTS.get(leader.direction) if leader.is_rate else None]
    sentences += [f"Related: {strongest[kind].message}" for kind in kinds]
    if rest := [change.subject for change in own if change is not leader and change not in map(strongest.get, kinds)]:
        sentences.append(f"Also: {'; '.join(rest[:5])}{f'; and {len(rest) - 5:,} more' if len(rest) > 5 else ''}.")
    return " ".join(filter(None, sentences))
