"""Writing down what monitoring found. A batch, its alerts and their pending deliveries are one transaction."""

import json
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Any

from rulemill.errors import ConfigError, suggest
from rulemill.monitoring.change import Change
from rulemill.monitoring.episodes import PASSING, Episode, advance
from rulemill.store.keys import digest
from rulemill.store.ledger import EARLIER, UNDATED, Entry, Ledger


@dataclass(frozen=True)
class Journal:
    ledger: Ledger
    dataset: str
    run: str
    channels: Sequence[str] = ()

    def episodes(self) -> list[Episode]:
        return [Episode(**episode) for episode in self.ledger.get("episodes", [])]

    def complete_periods(self, unit: str | None) -> list[str]:
        """Of those whose records are held. A period is complete once a record of a later one has come."""
        held = self.ledger.rows("SELECT DISTINCT period FROM held WHERE period <> ? ORDER BY 1", EARLIER)
        newest = self.ledger.get("newest period", "")
        return [row["period"] for row in held if not unit or row["period"] < newest or row["period"] == UNDATED]

    def record(
        self,
        entry: Entry,
        changes: Sequence[Change],
        complete: Collection[str],
        batch: dict | None = None,
        outside: dict | None = None,
    ) -> None:
        """Commit an entry together with all that follows from the changes. Some are about no `batch`."""
        number = batch and self.ledger.rows("SELECT coalesce(max(number), 0) + 1 AS next FROM batches")[0]["next"]
        shared = {"number": number, "batch": batch["batch"] if batch else "", "run": self.run}
        before = self.ledger.get("episodes", [])
        episodes, alerts = advance(self.episodes(), changes, complete, f"{self.dataset} {self.run} {number}")
        if (after := [*map(asdict, episodes)]) != before:
            entry.state["episodes"] = after
        checks = [
            {"check": change.check, "subject": change.subject, "flagged": change.flagged} | change.figures
            for change in changes
            if change.is_rate
        ]
        if batch:
            self._add(
                entry,
                "batches",
                [{"records": 0, "set_aside": 0, "checks": len(checks), "checked_at": _now()} | batch],
                shared,
            )
        if checks:
            self._add(entry, "checks", checks, shared)
        if outside:
            flagged = any(change.flagged for change in changes if change.check == "outside")
            self._add(entry, "outside", outside, shared | {"kept": flagged})
        self._add(entry, "alerts", alerts, shared | {"raised_at": _now()})
        if adverse := [alert for alert in alerts if alert["adverse"]]:
            shown = [{name: value for name, value in alert.items() if name != "adverse"} for alert in adverse]
            delivery = digest(self.run, number, shown)
            payload = json.dumps(
                {"id": delivery, "dataset": self.dataset, "batch": shared["batch"], "alerts": shown}, ensure_ascii=False
            )
            pending = {"delivery_id": delivery, "payload": payload, "attempts": 0, "run": self.run}
            self._add(entry, "deliveries", [{"channel": channel} for channel in self.channels], pending)
        if entry != Entry():
            self.ledger.commit(entry)

    def accept(self, alert: str) -> Episode:
        """End an episode, and take the levels of its batches for the usual ones."""
        episodes, accepted = {episode.id: episode for episode in self.episodes()}, self.ledger.get("accepted", {})
        if alert not in episodes:
            raise ConfigError(
                f"{self.dataset} has no open alert {alert}. {suggest(alert, episodes) if episodes else ''}".strip()
            )
        if (episode := episodes.pop(alert)).check in PASSING:
            raise ConfigError(f"Alert {alert} has no level to accept. It ends once its cause is put right.")
        accepted["levels"] = accepted.get("levels", {}) | episode.levels
        accepted["rules"] = accepted.get("rules", []) + [episode.items] * bool(episode.items)
        entry = Entry({"episodes": [*map(asdict, episodes.values())], "accepted": accepted})
        self._close(entry, [episode.row("accepted", f"This is accepted as the new level: {episode.message}")])
        return episode

    def pin(self, baseline: dict[str, Any]) -> None:
        """Alerts and accepted levels are relative to a baseline, so they end with it."""
        ended = [
            episode.row("ended", f"This ends with the old baseline: {episode.message}") for episode in self.episodes()
        ]
        self._close(Entry({"baseline": baseline, "episodes": [], "accepted": {}}), ended)

    def _close(self, entry: Entry, alerts: list[dict]) -> None:
        self._add(entry, "alerts", alerts, {"batch": "", "run": self.run, "raised_at": _now()})
        self.ledger.commit(entry)

    @staticmethod
    def _add(entry: Entry, name: str, rows: list[dict] | dict, shared: dict) -> None:
        """Rows, or columns, that have passed their schema."""
        if not rows:
            return
        import pyarrow as pa  # a check that finds nothing new needs neither

        from rulemill import schemas

        if isinstance(rows, dict):
            data: Any = rows | {
                column: pa.repeat(value, len(next(iter(rows.values())))) for column, value in shared.items()
            }
        else:
            data = [row | shared for row in rows]
        table = schemas.conform(data, schemas.TABLES[name])
        entry.rows[name] = {
            column: (values.cast(pa.string()) if pa.types.is_timestamp(values.type) else values).to_pylist()
            for column, values in zip(table.column_names, table.columns, strict=True)
        }


def _now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0, tzinfo=None)
