"""From an arrival to entries in the ledger: at once, or by way of complete periods."""

import time
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from rulemill import machine
from rulemill.cleaning import frozen
from rulemill.config.monitoring import Monitoring
from rulemill.errors import DataError, LimitError
from rulemill.monitoring import periods
from rulemill.monitoring.arrivals import Arrival, unchanged
from rulemill.monitoring.baseline import Baseline
from rulemill.monitoring.change import Change
from rulemill.monitoring.checks import Checked, check
from rulemill.monitoring.intake import Intake, take
from rulemill.monitoring.journal import Journal
from rulemill.sources.extract import joined
from rulemill.store.ledger import EARLIER, UNDATED, Entry
from rulemill.store.workspace import MOVE


@dataclass(frozen=True)
class Outcome:
    """What is to be committed for one arrival or period. Until it is, nothing has happened."""

    entry: Entry
    checked: Checked | None = None
    unfinished: bool = False


@dataclass(frozen=True)
class Watch:
    baseline: Baseline
    wanted: Monitoring
    journal: Journal

    def receive(self, arrival: Arrival) -> Outcome:
        try:
            with machine.faults(self.journal.ledger.folder, MOVE):  # or a reader might blame the file for one
                intake, entry = take(arrival, self.baseline, self.wanted, self.journal.ledger)
        except (DataError, LimitError) as error:
            if arrival.origin.url:
                raise
            return (
                Outcome(Entry(), unfinished=True)
                if arrival.young or not unchanged(arrival)
                else self.refuse(arrival, error)
            )
        if not unchanged(arrival):
            return Outcome(Entry(), unfinished=True)
        if not intake:
            return Outcome(entry)
        entry.state["last data"], history = time.time(), frozen.history_columns(self.baseline.config)
        if history and {*history} <= {*intake.rows.column_names}:
            entry.hold.append((EARLIER, intake.rows.select(history)))
        if period := self.wanted.period:
            self._hold(entry, intake.rows, period)
        checked = self._check(intake, None if period else intake.rows)
        checked.batch |= {"batch": intake.name, "status": "held" if period else "checked"}
        return Outcome(entry, checked)

    def refuse(self, arrival: Arrival, error: Exception) -> Outcome:
        """A file at fault is read again once it changes. After any other fault, it is tried again next time."""
        cause = str(error).removeprefix(f"{arrival.name}: ")
        if arrival.origin.url or not isinstance(error, DataError | LimitError):
            return Outcome(Entry(), Checked([Change("source", arrival.name, f"Cannot read {arrival.name}. {cause}")]))
        change = Change("unreadable", arrival.name, f"{arrival.name} was not checked. {cause}")
        mark = arrival.before | arrival.stamp | {"unreadable": change.message}
        return Outcome(
            Entry({f"mark {arrival.key}": mark}),
            Checked([change], batch={"batch": arrival.name, "status": "unreadable"}),
        )

    def close(self, period: str) -> Outcome:
        ledger = self.journal.ledger
        parts, last = ledger.held(period), ledger.get("last period", "")
        names = dict.fromkeys(name for part in parts for name in part.column_names)
        rows = pa.table({n: joined([p[n] if n in p.column_names else pa.nulls(len(p)) for p in parts]) for n in names})
        checked = self._check(None, rows)
        name = "undated" if period == UNDATED else f"{period}, late" if period <= last else period
        checked.batch |= {"batch": name, "status": "checked"}
        return Outcome(Entry({} if period == UNDATED else {"last period": max(period, last)}, release=period), checked)

    def commit(self, outcome: Outcome) -> None:
        checked = outcome.checked or Checked()
        batch = checked.batch and checked.batch | {"baseline": self.baseline.id}
        self.journal.record(outcome.entry, checked.changes, checked.complete, batch or None, checked.outside)

    def _check(self, intake: Intake | None, rows: pa.Table | None) -> Checked:
        return check(
            self.baseline, self.wanted, intake, rows, self.journal.episodes(), self.journal.ledger.get("accepted", {})
        )

    def _hold(self, entry: Entry, rows: pa.Table, period: str) -> None:
        records = self.baseline.records(rows)
        starts = periods.starts(self.baseline.times(records)[records.of_row], period)
        distinct, numbers, counts = np.unique(starts, return_inverse=True, return_counts=True)
        for start, own in zip(distinct, np.split(np.argsort(numbers, kind="stable"), np.cumsum(counts)), strict=False):
            entry.hold.append((str(start), rows.take(own)))
        begun = distinct[distinct <= np.datetime64("today") + 1]  # a mistyped year must not end every period
        entry.state["newest period"] = max([self.journal.ledger.get("newest period", ""), *map(str, begun[-1:])])
