"""Sending alerts, each at least once."""

import html
import json
from typing import Any
from uuid import NAMESPACE_URL, uuid5

lazy import httpx
lazy from prefect.blocks.core import Block
lazy from prefect.events import emit_event
lazy from prefect.events.worker import EventsWorker

from rulemill.config.document import expand
from rulemill.config.monitoring import Monitoring
from rulemill.errors import TransientError
from rulemill.store.ledger import Ledger

EVENT = "rulemill.alert"
WEBHOOK_TIMEOUT = 15  # seconds


def channels(settings: Monitoring, tracked: bool) -> list[str]:
    in_use = {"event": tracked, "webhook": settings.webhook, "block": settings.block}
    return [channel for channel, used in in_use.items() if used]


def pending(ledger: Ledger) -> list[dict[str, Any]]:
    return ledger.rows("SELECT rowid, * FROM deliveries WHERE delivered_at IS NULL ORDER BY rowid")


def deliver(ledger: Ledger, channel: str, settings: Monitoring) -> None:
    """Send a channel's pending deliveries in order. One that fails stays pending, with all after it."""
    for delivery in pending(ledger):
        if delivery["channel"] != channel:
            continue
        try:
            _send(json.loads(delivery["payload"]), channel, settings)
        except Exception as error:
            cause = _cause(error)
            ledger.attempted(delivery["rowid"], error=cause)
            raise TransientError(f"Alerts could not be sent to the {channel} ({cause}).") from None
        ledger.attempted(delivery["rowid"], error=None)


def _cause(error: Exception) -> str:
    """Never the error's message. That could hold the address, which is often a secret."""
    response = getattr(error, "response", None)
    status = getattr(response, "status_code", None)
    return f"HTTP {status}" if status else type(error).__name__


def _send(payload: dict, channel: str, settings: Monitoring) -> None:
    if channel == "webhook":
        _post(payload, url=expand(settings.webhook or ""))
    elif channel == "block":
        _notify(payload, block_name=settings.block or "")
    else:
        _emit(payload)


def _post(payload: dict, url: str) -> None:
    body = payload | {"text": _text(payload)}
    response = httpx.post(url, json=body, headers={"Idempotency-Key": payload["id"]}, timeout=WEBHOOK_TIMEOUT)
    response.raise_for_status()


def _notify(payload: dict, block_name: str) -> None:
    block: Any = Block.load(block_name)
    one_line_subject = " ".join(_subject(payload).split())
    with block.raise_on_failure():
        block.notify(_text(payload), one_line_subject)


def _emit(payload: dict) -> None:
    resource = {
        "prefect.resource.id": f"rulemill.dataset.{payload['dataset']}",
        "prefect.resource.name": payload["dataset"],
    }
    emit_event(EVENT, resource, payload=payload, id=uuid5(NAMESPACE_URL, payload["id"]))
    EventsWorker.instance().wait_until_empty()


def _subject(payload: dict) -> str:
    subject = f"rulemill: {payload['dataset']}"
    return f"{subject}, {payload['batch']}" if payload["batch"] else subject


def _text(payload: dict) -> str:
    """Escaped, since chat services read <...> as a command or a link."""
    lines = [_subject(payload)]
    lines += [f"[{alert['alert_id']}] {alert['message']}" for alert in payload["alerts"]]
    return html.escape("\n".join(lines), quote=False)
