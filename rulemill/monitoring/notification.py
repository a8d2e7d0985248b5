"""A batch's alerts as a message for people."""

import re
from typing import Any

BREAK = "\N{ZERO WIDTH SPACE}"  # stops markup from being recognised, and shows as nothing

# The places to break. WeCom and Feishu act on <@name>, <at> and <a> even in plain text.
_TAG = r"(?<=<)(?=[A-Za-z@!#/])"
_MENTION = r"(?<=@)(?<![A-Za-z0-9]@)(?=\w)"  # not in a mail address
_LINK = r"(?<=\])(?=[(\[:])|(?<=:)(?=//)"


def subject(payload: dict[str, Any]) -> str:
    """On one line, as a mail header must be."""
    batch = f", {payload['batch']}" if payload["batch"] else ""
    return " ".join(f"rulemill: {payload['dataset']}{batch}".split())


def body(payload: dict[str, Any]) -> str:
    lines = []
    for alert in payload["alerts"]:
        lines.append(f"[{alert['alert_id']}] {alert['message']}")
        if alert.get("since") and str(alert["since"]) not in alert["message"]:
            lines.append(f"Since: {alert['since']}")
        if alert.get("next_step"):
            lines += [f"Next: {step}" for step in alert["next_step"].splitlines()]
    return "\n".join(lines)


def without_tags(text: str) -> str:
    """For a service that is told that this is plain text."""
    return re.sub(_TAG, BREAK, text)


def without_markup(text: str) -> str:
    """For a receiver that may read it as Markdown or HTML. Escapes would show in one that does not."""
    return re.sub(f"{_TAG}|{_MENTION}|{_LINK}", BREAK, text)
