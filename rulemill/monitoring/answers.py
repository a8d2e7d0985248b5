"""What a receiver's answer means: accepted, refused for good, or to be tried again."""

import re
import time
from collections.abc import Sequence
from email.utils import mktime_tz, parsedate_tz
from http import HTTPStatus
from typing import Any

PASSING_STATUSES = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_EARLY, HTTPStatus.TOO_MANY_REQUESTS)
LONGEST_WAIT = 86_400  # seconds, so that one absurd Retry-After cannot silence a channel for good

# The error codes that mean "not now", with the seconds until the service's limit lifts.
BUSY_CODES = frozendict(
    {
        "-1": 0,  # WeCom and DingTalk: the system is busy
        "45009": 60,  # WeCom: too many messages this minute
        "11232": 60,  # Feishu: likewise
        "130101": 600,  # DingTalk: likewise, and it bars the sender for ten minutes
        "410100": 600,
    }
)


class NotAccepted(Exception):
    """Its text is made of codes alone. A receiver's own words could repeat the address, which is often a secret."""


class Refused(NotAccepted):
    """Sending the same again would not help."""


class Postponed(NotAccepted):
    def __init__(self, cause: str, wait: float = 0) -> None:
        super().__init__(cause)
        self.wait = wait  # seconds that the receiver asks for


def check_http(response: Any, code_fields: Sequence[str] = ("errcode",)) -> None:
    """Raise unless a response of httpx or requests accepts. Chat services put their errors inside a 200."""
    status = response.status_code
    content = _json_object(response)
    code = next((str(content[field]) for field in code_fields if content.get(field)), "0")
    cause = f"HTTP {status}"
    if code != "0" and re.fullmatch(r"-?\d{1,9}", code):
        cause += f", error code {code}"
    successful = 200 <= status < 300
    if successful and code == "0" and content.get("ok") is not False:
        return
    rejected = successful or (400 <= status < 500 and status not in PASSING_STATUSES)
    if rejected and code not in BUSY_CODES:
        raise Refused(cause)
    asked = _retry_after(response.headers.get("Retry-After", ""))
    raise Postponed(cause, wait=min(asked or BUSY_CODES.get(code, 0), LONGEST_WAIT))


def check_chat(response: Any) -> None:
    """No chat service answers with a page, but a company's proxy does, and Apprise takes its 200 for success."""
    check_http(response, code_fields=("errcode", "code"))
    if response.text.lstrip().lower().startswith(("<!doctype html", "<html")):
        raise Postponed("a web page answered in place of the service")


def check_smtp(replies: Sequence[int]) -> None:
    """Of a session that failed. A 4xx reply asks for another try, and a 5xx is final (RFC 5321, section 4.2.1)."""
    if passing := [reply for reply in replies if 400 <= reply < 500]:
        raise Postponed(f"SMTP {passing[-1]}")
    if final := [reply for reply in replies if reply >= 500]:
        raise Refused(f"SMTP {final[-1]}")


def _json_object(response: Any) -> dict[str, Any]:
    try:
        content = response.json()
    except ValueError:
        return {}
    return content if isinstance(content, dict) else {}


def _retry_after(header: str) -> float:
    """In seconds. The header holds those, or a date."""
    if header.isdecimal():
        return float(header)
    date = parsedate_tz(header)
    return max(mktime_tz(date) - time.time(), 0) if date else 0
