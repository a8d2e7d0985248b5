"""Writing down what monitoring found. A batch, its alerts and their pending deliveries are one transaction."""

import json
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Any

lazy import pyarrow as pa

from rulemill.errors import ConfigError, suggest
from rulemill.monitoring.change import Change
from rulemill.monitoring.episodes import SOURCE_CHECKS, Episode, advance
from rulemill.store.keys import digest
from rulemill.store.ledger import EARLIER, UNDATED, Entry, Ledger
lazy from rulemill import schemas


@dataclass(frozen=True)
class Journal:
    """The ledger, as one call of `monitor`, `accept` or `baseline` writes to it."""

    ledger: Ledger
    dataset: str
    run: str  # the id of that call
    channels: Sequence[str] = ()  # that its alerts go to

    def episodes(self) -> list[Episode]:
        return [Episode(**episode) for episode in self.ledger.get("episodes", [])]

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
        outside: dict | None = None,
    ) -> None:
        """Commit an entry together with all that follows from the changes.

        `complete` names the checks that would have reported any subject at fault. `batch` is a row of `batches`,
        unless the changes are about the source as a whole, and `outside` has the columns of that table.
        """
        number = self._next_batch_number() if batch else None
        name = batch["batch"] if batch else ""
        labels = {"number": number, "batch": name, "run": self.run}

        alerts = self._advance_episodes(entry, changes, complete, number)
        checks = [_row_of_checks(change) for change in changes if change.is_rate]
        if batch:
            defaults = {"records": 0, "set_aside": 0, "checks": len(checks), "checked_at": _now()}
            _add_rows(entry, "batches", [defaults | batch], labels)
        _add_rows(entry, "checks", checks, labels)
        if outside:
            flagged = any(change.flagged for change in changes if change.check == "outside")
            _add_columns(entry, "outside", outside, labels | {"kept": flagged})
        _add_rows(entry, "alerts", alerts, labels | {"raised_at": _now()})
        self._queue_deliveries(entry, alerts, number, name)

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
        state = {"episodes": [asdict(other) for other in episodes.values()], "accepted": accepted}
        self._end_episodes(state, [episode.alert("accepted", f"This is accepted as the new level: {episode.message}")])
        return episode

    def pin(self, baseline: dict[str, Any]) -> None:
        """Alerts and accepted levels are relative to a baseline, so they end with it."""
        alerts = [
            episode.alert("ended", f"This ends with the old baseline: {episode.message}") for episode in self.episodes()
        ]
        self._end_episodes({"baseline": baseline, "episodes": [], "accepted": {}}, alerts)

    def _next_batch_number(self) -> int:
        return self.ledger.rows("SELECT coalesce(max(number), 0) + 1 AS next FROM batches")[0]["next"]

    def _advance_episodes(
        self, entry: Entry, changes: Sequence[Change], complete: Collection[str], number: int | None
    ) -> list[dict]:
        """Put the open episodes in the entry if they have changed, and return the rows of `alerts`."""
        episodes, alerts = advance(self.episodes(), changes, complete, salt=f"{self.dataset} {self.run} {number}")
        stored = [asdict(episode) for episode in episodes]
        if stored != self.ledger.get("episodes", []):
            entry.state["episodes"] = stored
        return alerts

    def _queue_deliveries(self, entry: Entry, alerts: list[dict], number: int | None, batch: str) -> None:
        """One for each channel, with all of a batch's adverse alerts."""
        adverse = [alert.copy() for alert in alerts if alert["adverse"]]
        if not adverse:
            return
        for alert in adverse:
            del alert["adverse"]
        delivery_id = digest(self.run, number, adverse)
        payload = {"id": delivery_id, "dataset": self.dataset, "batch": batch, "alerts": adverse}
        delivery = {
            "delivery_id": delivery_id,
            "payload": json.dumps(payload, ensure_ascii=False),
            "attempts": 0,
            "run": self.run,
        }
        _add_rows(entry, "deliveries", [{"channel": channel} for channel in self.channels], delivery)

    def _end_episodes(self, state: dict[str, Any], alerts: list[dict]) -> None:
        entry = Entry(state)
        _add_rows(entry, "alerts", alerts, {"batch": "", "run": self.run, "raised_at": _now()})
        self.ledger.commit(entry)


def _row_of_checks(change: Change) -> dict:
    return {"check": change.check, "subject": change.subject, "flagged": change.flagged} | change.figures


def _add_rows(entry: Entry, table: str, rows: list[dict], constants: dict) -> None:
    if rows:
        entry.rows[table] = _validated(table, [row | constants for row in rows])


def _add_columns(entry: Entry, table: str, columns: dict, constants: dict) -> None:
    length = len(next(iter(columns.values())))
    repeated = {name: pa.repeat(value, length) for name, value in constants.items()}
    entry.rows[table] = _validated(table, columns | repeated)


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
