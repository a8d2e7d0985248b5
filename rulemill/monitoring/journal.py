"""Writing down what monitoring found. A batch, its alerts and their pending deliveries are one transaction."""

import json
from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Any

lazy import pyarrow as pa

from rulemill.errors import ConfigError, suggest
from rulemill.monitoring import next_steps
from rulemill.monitoring.change import Change, Location
from rulemill.monitoring.episodes import SOURCE_CHECKS, Alert, Episode, advance
from rulemill.monitoring.messages import compose
from rulemill.monitoring.past import Past
from rulemill.store.keys import digest
from rulemill.store.ledger import EARLIER, UNDATED, Entry, Ledger
lazy from rulemill import schemas

RECENT_BATCHES = 30  # whose sizes a batch is compared with


@dataclass(frozen=True)
class Journal:
    """The ledger, as one call of `monitor`, `accept` or `baseline` writes to it."""

    ledger: Ledger
    dataset: str
    run: str  # the id of that call
    channels: Sequence[str] = ()  # that its alerts go to
    config: str | None = None  # its path, for the commands of next steps

    def episodes(self) -> list[Episode]:
        return [Episode(**episode) for episode in self.ledger.get("episodes", [])]

    def past(self) -> Past:
        accepted = self.ledger.get("accepted", {})
        recent = "SELECT * FROM batches WHERE status = 'checked' ORDER BY number DESC LIMIT ?"
        return Past(
            number=self._next_batch_number(),
            episodes=self.episodes(),
            evidence=self.ledger.get("evidence", {}),
            accepted_levels=accepted.get("levels", {}),
            accepted_rules=accepted.get("rules", []),
            batches=self.ledger.rows(recent, RECENT_BATCHES),
        )

    def complete_periods(self, unit: str | None) -> list[str]:
        """Of those whose records are held. A period is complete once a record of a later one has come."""
        rows = self.ledger.rows("SELECT DISTINCT period FROM held WHERE period <> ? ORDER BY 1", EARLIER)
        held = [row["period"] for row in rows]
        if not unit:  # the config no longer goes by periods
            return held
        newest = self.ledger.get("newest period", "")
        return [period for period in held if period < newest or period == UNDATED]

    def record(
        self,
        entry: Entry,
        changes: Sequence[Change],
        complete: Collection[str],
        batch: dict | None = None,
        outside: Sequence[dict] = (),
        locate: Callable[[Change], Location] = lambda _: Location(),
    ) -> None:
        """Commit an entry together with all that follows from the changes.

        `complete` names the checks that would have reported any subject at fault. `batch` is a row of `batches`,
        unless the changes are about the source as a whole, and `outside` has rows of that table.
        """
        number = self._next_batch_number() if batch else None
        name = batch["batch"] if batch else ""
        labels = {"number": number, "batch": name, "run": self.run}

        alerts = self._advance_episodes(entry, changes, complete, number)
        self._remember_evidence(entry, changes, alerts)
        alert_rows, alert_records = [], []
        for alert in alerts:
            location = locate(alert.leader) if alert.adverse and alert.leader else Location()
            alert_rows.append(self._row_of_alerts(alert, number, name, location))
            alert_records += [{"alert_id": alert.episode.id} | record for record in location.records]
        checks = [_row_of_checks(change) for change in changes if change.rate]
        if batch:
            defaults = {"records": 0, "set_aside": 0, "checks": len(checks), "checked_at": _now()}
            _add_rows(entry, "batches", [defaults | batch], labels)
        _add_rows(entry, "checks", checks, labels)
        _add_rows(entry, "outside", outside, labels)
        _add_rows(entry, "alert_records", alert_records, {"number": number, "run": self.run})
        _add_rows(entry, "alerts", alert_rows, labels | {"raised_at": _now()})
        self._queue_deliveries(entry, alert_rows, number, name)

        if entry != Entry():
            self.ledger.commit(entry)

    def accept(self, alert: str) -> Episode:
        """End an episode, and take the levels of its batches for the usual ones."""
        episodes = {episode.id: episode for episode in self.episodes()}
        if alert not in episodes:
            hint = suggest(alert, episodes) if episodes else ""
            raise ConfigError(f"{self.dataset} has no open alert {alert}. {hint}".strip())
        episode = episodes.pop(alert)
        if episode.check in SOURCE_CHECKS:
            raise ConfigError(f"Alert {alert} has no level to accept. It ends once its cause is put right.")

        accepted = {"levels": {}, "rules": []} | self.ledger.get("accepted", {})
        accepted["levels"] |= episode.levels
        if episode.items:
            accepted["rules"].append(episode.items)
        evidence = {key: state for key, state in self.ledger.get("evidence", {}).items() if key not in episode.levels}
        state = {"episodes": [asdict(other) for other in episodes.values()], "accepted": accepted, "evidence": evidence}
        self._end_episodes(state, [Alert(episode, "accepted")])
        return episode

    def pin(self, baseline: dict[str, Any]) -> None:
        """Alerts, evidence and accepted levels are relative to a baseline, so they end with it."""
        alerts = [Alert(episode, "replaced") for episode in self.episodes()]
        self._end_episodes({"baseline": baseline, "episodes": [], "accepted": {}, "evidence": {}}, alerts)

    def _next_batch_number(self) -> int:
        return self.ledger.rows("SELECT coalesce(max(number), 0) + 1 AS next FROM batches")[0]["next"]

    def _advance_episodes(
        self, entry: Entry, changes: Sequence[Change], complete: Collection[str], number: int | None
    ) -> list[Alert]:
        """Put the open episodes in the entry if they have changed."""
        episodes, alerts = advance(self.episodes(), changes, complete, salt=f"{self.dataset} {self.run} {number}")
        stored = [asdict(episode) for episode in episodes]
        if stored != self.ledger.get("episodes", []):
            entry.state["episodes"] = stored
        return alerts

    def _remember_evidence(self, entry: Entry, changes: Sequence[Change], alerts: Sequence[Alert]) -> None:
        """The rates of an episode that has ended start afresh, so that any that are still changed get a new alert."""
        fresh = {change.key: change.evidence for change in changes if change.evidence}
        ended = {key for alert in alerts if alert.status == "ended" for key in alert.episode.members}
        ended.difference_update(key for episode in entry.state.get("episodes", []) for key in episode["members"])
        if fresh or ended:
            evidence = self.ledger.get("evidence", {}) | fresh
            entry.state["evidence"] = {key: state for key, state in evidence.items() if key not in ended}

    def _row_of_alerts(self, alert: Alert, number: int | None, batch: str, location: Location) -> dict:
        """`number` and `batch` are those of the batch that is being recorded, if any."""
        episode = alert.episode
        if alert.event != "new":
            [first] = self.ledger.rows("SELECT * FROM alerts WHERE alert_id = ? AND status = 'new'", episode.id)
            since, since_number = first["since"], first["since_number"]
        elif alert.leader and alert.leader.since and alert.leader.since != number:
            [first] = self.ledger.rows("SELECT * FROM batches WHERE number = ?", alert.leader.since)
            since, since_number = first["batch"], first["number"]
        else:
            since, since_number = batch or None, number
        next_step = None
        if alert.adverse and self.config:
            next_step = next_steps.of(alert, self.config, number, has_records=bool(location.records))
        return {
            "alert_id": episode.id,
            "check": episode.check,
            "subject": episode.subject,
            "direction": episode.direction,
            "status": alert.status,
            "adverse": alert.adverse,
            "message": compose(alert, since if since_number != number else None, location.sentences),
            "related": len(alert.related),
            "since": since,
            "since_number": since_number,
            "next_step": next_step,
        }

    def _queue_deliveries(self, entry: Entry, alerts: list[dict], number: int | None, batch: str) -> None:
        """One for each channel, with all of a batch's adverse alerts."""
        adverse = [alert.copy() for alert in alerts if alert["adverse"]]
        if not adverse:
            return
        for alert in adverse:
            del alert["adverse"], alert["since_number"]
        delivery_id = digest(self.run, number, adverse)
        payload = {"id": delivery_id, "dataset": self.dataset, "batch": batch, "alerts": adverse}
        delivery = {
            "delivery_id": delivery_id,
            "payload": json.dumps(payload, ensure_ascii=False),
            "attempts": 0,
            "run": self.run,
        }
        _add_rows(entry, "deliveries", [{"channel": channel} for channel in self.channels], delivery)

    def _end_episodes(self, state: dict[str, Any], alerts: list[Alert]) -> None:
        entry = Entry(state)
        rows = [self._row_of_alerts(alert, None, "", Location()) for alert in alerts]
        _add_rows(entry, "alerts", rows, {"batch": "", "run": self.run, "raised_at": _now()})
        self.ledger.commit(entry)


def _row_of_checks(change: Change) -> dict:
    return {"check": change.check, "subject": change.subject, "flagged": change.flagged} | change.figures


def _add_rows(entry: Entry, table: str, rows: Sequence[dict], constants: dict) -> None:
    if rows:
        entry.rows[table] = _validated(table, [row | constants for row in rows])


def _validated(table: str, data: Any) -> dict[str, list]:
    """Columns that have passed the table's schema, with timestamps as text for SQLite."""
    conformed = schemas.conform(data, schemas.TABLES[table])
    columns = {}
    for name, values in zip(conformed.column_names, conformed.columns, strict=True):
        if pa.types.is_timestamp(values.type):
            values = values.cast(pa.string())
        columns[name] = values.to_pylist()
    return columns


def _now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0, tzinfo=None)
