"""Sending alerts, each at least once."""

import html
import json
from typing import Any
from uuid import NAMESPACE_URL, uuid5

from rulemill.config.document import expand
from rulemill.config.monitoring import Monitoring
from rulemill.errors import TransientError
from rulemill.store.ledger import Ledger

EVENT = "rulemill.alert"


def channels(wanted: Monitoring, tracked: bool) -> list[str]:
    return [name for name, used in {"event": tracked, "webhook": wanted.webhook, "block": wanted.block}.items() if used]


def pending(ledger: Ledger) -> list[dict[str, Any]]:
    return ledger.rows("SELECT rowid, * FROM deliveries WHERE delivered_at IS NULL ORDER BY rowid")


def deliver(ledger: Ledger, channel: str, wanted: Monitoring) -> None:
    """In order. What fails stays pending, with all after it."""
    for row in pending(ledger):
        if row["channel"] == channel:
            try:
                {"event": _event, "webhook": _webhook, "block": _block}[channel](json.loads(row["payload"]), wanted)
            except Exception as error:  # its message could hold the address, which is often a secret
                status = getattr(getattr(error, "response", None), "status_code", None)
                ledger.attempted(row["rowid"], cause := f"HTTP {status}" if status else type(error).__name__)
                raise TransientError(f"Alerts could not be sent to the {channel} ({cause}).") from None
            ledger.attempted(row["rowid"], None)


def _subject(payload: dict) -> str:
    return f"rulemill: {', '.join(filter(None, [payload['dataset'], payload['batch']]))}"


def _text(payload: dict) -> str:
    """Chat services read <...> as a command or a link."""
    return html.escape(
        "\n".join([_subject(payload), *(f"[{a['alert_id']}] {a['message']}" for a in payload["alerts"])]), False
    )


def _webhook(payload: dict, wanted: Monitoring) -> None:
    import httpx

    body, headers = payload | {"text": _text(payload)}, {"Idempotency-Key": payload["id"]}
    httpx.post(expand(wanted.webhook or ""), json=body, headers=headers, timeout=15).raise_for_status()


def _block(payload: dict, wanted: Monitoring) -> None:
    from prefect.blocks.core import Block

    block: Any = Block.load(wanted.block or "")
    with block.raise_on_failure():
        block.notify(_text(payload), " ".join(_subject(payload).split()))


def _event(payload: dict, _wanted: Monitoring) -> None:
    from prefect.events import emit_event
    from prefect.events.worker import EventsWorker

    resource = {
        "prefect.resource.id": f"rulemill.dataset.{payload['dataset']}",
        "prefect.resource.name": payload["dataset"],
    }
    emit_event(EVENT, resource, payload=payload, id=uuid5(NAMESPACE_URL, payload["id"]))
    EventsWorker.instance().wait_until_empty()
