"""The message of each row of `alerts`."""

from collections.abc import Sequence

from rulemill.config.monitoring import CHECKS
from rulemill.monitoring.change import Change
from rulemill.monitoring.episodes import REPEATING_CHECKS, Alert

MOST_QUOTED, MOST_LISTED = 2, 5  # related changes that a message gives in full, and by their subjects
_VERDICTS = {"worse": "That is for the worse.", "better": "That is an improvement."}
_ENDINGS = {
    "ended": "This has ended",
    "reversed": "This has ended, and turned the other way",
    "replaced": "This ends with the old baseline",
    "accepted": "This is accepted as the new level",
}


def compose(alert: Alert, since: str | None = None, where: str = "") -> str:
    """`since` names the batch that the change began in, if that is an earlier one."""
    leader = alert.leader
    if not leader:
        return f"{_ENDINGS[alert.event]}: {alert.episode.message}"

    if alert.event == "worsened":
        opening = "It has happened again." if leader.check in REPEATING_CHECKS else "It has gone further."
        sentences = [opening, leader.latest or leader.message, leader.detail, where]
    else:
        sentences = [leader.message, leader.detail]
        if since:
            sentences.insert(1, f"It began with {since}.")
        if leader.rate:
            sentences.append(_VERDICTS.get(leader.direction, ""))
        sentences.append(where)
        sentences += _related(leader, alert.related)
    return " ".join(filter(None, sentences))


def _related(leader: Change, related: Sequence[Change]) -> list[str]:
    quoted = _strongest_of_other_checks(leader, related)[:MOST_QUOTED]
    sentences = [f"Related: {change.message}" for change in quoted]

    others = [change.subject for change in related if change not in quoted and not _mirrors(change, leader)]
    if others:
        listed = others[:MOST_LISTED]
        if len(others) > MOST_LISTED:
            listed.append(f"and {len(others) - MOST_LISTED:,} more")
        sentences.append(f"Also: {'; '.join(listed)}.")
    return sentences


def _mirrors(change: Change, leader: Change) -> bool:
    """The other of a target's two classes says nothing more."""
    return (
        bool(change.rate and change.rate.mirrored) and change.check == leader.check and change.topics == leader.topics
    )


def _strongest_of_other_checks(leader: Change, related: Sequence[Change]) -> list[Change]:
    """Of changes in order of precedence. A rule says where to look, so those come first."""
    strongest: dict[str, Change] = {}
    for change in related:
        if change.check != leader.check:
            strongest.setdefault(change.check, change)
    order = ["confidence", "new rule", *CHECKS]
    return sorted(strongest.values(), key=lambda change: order.index(change.check))
