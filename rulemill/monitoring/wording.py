"""One call of `monitor` in words."""

from collections.abc import Iterator, Sequence

from rulemill.errors import listing
from rulemill.store.ledger import Ledger
from rulemill.text import plural


def check_lines(ledger: Ledger, run: str, unfinished: Sequence[str]) -> list[str]:
    """Each batch with its alerts, then what is still open. An alert's line is indented."""
    alerts = ledger.rows("SELECT * FROM alerts WHERE run = ?", run)
    lines = []
    for batch in ledger.rows("SELECT * FROM batches WHERE run = ?", run):
        raised = list(_alerts(alerts, batch["number"]))
        lines += [f"{batch['batch']}: {_outcome(batch, quiet=not raised)}", *raised]
    if not lines:
        lines.append("No new batch.")
    lines += _alerts(alerts, None)
    if unfinished:
        lines.append(f"Still being written: {listing(unfinished)}.")
    for alert in ledger.rows("SELECT * FROM open_alerts WHERE adverse AND run <> ?", run):
        lines.append(
            f"Still open since {alert['batch'] or alert['raised_at']}: {alert['alert_id']}, {alert['subject']}."
        )
    return lines


def _alerts(alerts: list[dict], batch: int | None) -> Iterator[str]:
    for alert in alerts:
        if alert["number"] == batch:
            yield f"  {'ALERT' if alert['adverse'] else 'noted'} {alert['alert_id']}: {alert['message']}"


def _outcome(batch: dict, quiet: bool) -> str:
    if batch["status"] == "unreadable":
        return "unreadable."
    parts = [plural(batch["records"], "record")]
    if batch["set_aside"]:
        parts.append(f"{batch['set_aside']:,} set aside")
    if batch["status"] == "held":
        parts.append("to be checked by period")
    else:
        parts.append(plural(batch["checks"], "check"))
        if quiet:
            parts.append("nothing new")
    return f"{', '.join(parts)}."
