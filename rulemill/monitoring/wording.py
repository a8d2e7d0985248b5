"""One call of `monitor` in words."""

from collections.abc import Iterator, Sequence

from rulemill.errors import listing
from rulemill.store.ledger import Ledger
from rulemill.text import plural

COMMAND = "    "  # the indent of a line that must not be wrapped
# Whether an alert was open after the batch with the given number. A row without a number, such as an acceptance,
# counts as earlier.
_WAS_OPEN = """SELECT 1 FROM alerts opened WHERE status = 'new'
    AND coalesce(number, 0) <= ?1 AND NOT EXISTS (SELECT 1 FROM alerts WHERE alert_id = opened.alert_id
        AND status IN ('ended', 'accepted') AND coalesce(number, 0) <= ?1) LIMIT 1"""
_UNDELIVERED = """SELECT channel, refused_at NOT NULL AS refused, count(*) AS messages, error, max(rowid)
    FROM deliveries WHERE delivered_at IS NULL
        AND (refused_at IS NULL OR rowid > (SELECT coalesce(max(rowid), 0) FROM deliveries later
            WHERE later.channel = deliveries.channel AND delivered_at NOT NULL) OR run = ?)
    GROUP BY channel, refused"""


def check_lines(ledger: Ledger, run: str, unfinished: Sequence[str]) -> list[str]:
    """Each batch with its alerts, then what is still open or undelivered. What is about one batch is indented."""
    alerts = ledger.rows("SELECT * FROM alerts WHERE run = ?", run)
    batches = ledger.rows("SELECT * FROM batches WHERE run = ?", run)
    lines = []
    for batch in batches:
        details = list(_alerts(alerts, batch["number"]))
        if batch["unchecked"]:
            details.append(f"  Not checked: {batch['unchecked']}")
        quiet = not details and not ledger.rows(_WAS_OPEN, batch["number"])
        lines += [f"{batch['batch']}: {_outcome(batch, quiet)}", *details]
    if not lines:
        lines.append("No new batch.")
    lines += _alerts(alerts, None)
    if unfinished:
        lines.append(f"Still being written: {listing(unfinished)}.")
    lines += _still_open(ledger, run, last_batch=batches[-1]["number"] if batches else None)
    lines += _undelivered(ledger, run)
    return lines


def _alerts(alerts: list[dict], batch: int | None) -> Iterator[str]:
    for alert in alerts:
        if alert["number"] == batch:
            yield f"  {'ALERT' if alert['adverse'] else 'noted'} {alert['alert_id']}: {alert['message']}"
            yield from (f"{COMMAND}{step}" for step in (alert["next_step"] or "").splitlines())


def _still_open(ledger: Ledger, run: str, last_batch: int | None) -> Iterator[str]:
    """Each with its current figure, unless that has just been given."""
    for alert in ledger.rows("SELECT * FROM open_alerts WHERE adverse"):
        if alert["run"] == run and alert["number"] in (last_batch, None):
            continue
        since = alert["since"] or alert["batch"] or alert["raised_at"]
        latest = f" At the last check: {alert['latest']}" if alert["latest"] else ""
        yield f"Still open since {since}: {alert['alert_id']}, {alert['subject']}.{latest}"


def _undelivered(ledger: Ledger, run: str) -> Iterator[str]:
    """A refusal is shown until its channel has accepted a later message."""
    for row in ledger.rows(_UNDELIVERED, run):
        messages = plural(row["messages"], "message")
        cause = f" ({row['error']})" if row["error"] else ""
        if row["refused"]:
            yield f"Refused by the {row['channel']}, and not sent again: {messages}{cause}."
        else:
            yield f"Not yet delivered to the {row['channel']}: {messages}{cause}."


def _outcome(batch: dict, quiet: bool) -> str:
    if batch["status"] == "unreadable":
        return "unreadable."
    parts = [plural(batch["records"], "record")]
    if batch["set_aside"]:
        parts.append(f"{batch['set_aside']:,} set aside")
    if batch["status"] == "held":
        parts.append("to be checked later")
    else:
        parts.append(plural(batch["checks"], "check"))
        if quiet:
            parts.append("nothing new")
    return f"{', '.join(parts)}."
