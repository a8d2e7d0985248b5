"""The queue of alerts to send. Each goes to each channel at least once, unless the receiver refuses it."""

import json
import time
from typing import Any

from rulemill.config.monitoring import Monitoring
from rulemill.config.variables import expand
from rulemill.errors import ConfigError, RulemillError, TransientError
from rulemill.monitoring.answers import Postponed, Refused
from rulemill.store.ledger import Entry, Ledger
from rulemill.text import duration
lazy from rulemill.monitoring.channels import to_block, to_event, to_webhook

PATIENCE = 30  # seconds that a check waits when a receiver asks it to; a longer wait is left to a later check


def channels(settings: Monitoring, tracked: bool) -> list[str]:
    in_use = {"event": tracked, "webhook": settings.webhook, "block": settings.block}
    return [channel for channel, used in in_use.items() if used]


def pending(ledger: Ledger) -> list[dict[str, Any]]:
    return ledger.rows("SELECT rowid, * FROM deliveries WHERE delivered_at IS NULL AND refused_at IS NULL ORDER BY 1")


def deliver(ledger: Ledger, channel: str, settings: Monitoring) -> None:
    """Send a channel's pending deliveries in order. One that may yet be accepted stays pending, with all after it."""
    _wait_as_asked(ledger, channel)
    for delivery in pending(ledger):
        if delivery["channel"] == channel:
            _attempt(ledger, delivery, settings)


def _wait_as_asked(ledger: Ledger, channel: str) -> None:
    wait = ledger.get(_resume_key(channel), 0) - time.time()
    if wait > PATIENCE:
        raise RulemillError(f"The {channel} has asked for no alerts for another {duration(wait)}.")
    time.sleep(max(wait, 0))


def _attempt(ledger: Ledger, delivery: dict[str, Any], settings: Monitoring) -> None:
    channel, row = delivery["channel"], delivery["rowid"]
    try:
        _send(json.loads(delivery["payload"]), channel, settings)
    except Refused as refusal:
        ledger.rows(
            "UPDATE deliveries SET attempts = attempts + 1, error = ?, refused_at = datetime('now') WHERE rowid = ?",
            str(refusal),
            row,
        )
    except ConfigError as error:
        ledger.attempted(row, error=f"monitoring.{channel} {error}")
        raise RulemillError(f"Alerts could not be sent: monitoring.{channel} {error}") from None
    except Exception as error:
        # A library's message could hold the address, which is often a secret.
        cause = str(error) if isinstance(error, Postponed) else type(error).__name__
        ledger.attempted(row, error=cause)
        if isinstance(error, Postponed) and error.wait:
            ledger.commit(Entry(state={_resume_key(channel): time.time() + error.wait}))
        raise TransientError(f"Alerts could not be sent to the {channel} ({cause}).") from None
    else:
        ledger.attempted(row, error=None)


def _send(payload: dict[str, Any], channel: str, settings: Monitoring) -> None:
    if channel == "webhook":
        to_webhook(payload, expand(settings.webhook or "", ("monitoring", "webhook")))
    elif channel == "block":
        to_block(payload, settings.block or "")
    else:
        to_event(payload)


def _resume_key(channel: str) -> str:
    return f"resume {channel}"
