"""From an arrival to entries in the ledger: at once, or by way of complete periods."""

import time
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from rulemill import machine
from rulemill.cleaning import frozen
from rulemill.config.monitoring import Monitoring
from rulemill.errors import DataError, LimitError
from rulemill.monitoring import periods
from rulemill.monitoring.arrivals import Arrival
from rulemill.monitoring.baseline import Baseline
from rulemill.monitoring.change import Change
from rulemill.monitoring.checks import Checked, check_batch
from rulemill.monitoring.intake import Intake, take
from rulemill.monitoring.journal import Journal
from rulemill.sources.extract import joined
from rulemill.store.ledger import EARLIER, UNDATED, Entry
from rulemill.store.workspace import MOVE


@dataclass(frozen=True)
class Outcome:
    """What is to be committed for one arrival or period. Until it is, nothing has happened."""

    entry: Entry = field(default_factory=Entry)
    checked: Checked = field(default_factory=Checked)
    unfinished: bool = False  # the file is still being written
    unreachable: bool = False  # the source could not be read, through no fault of a file


@dataclass(frozen=True)
class Watch:
    baseline: Baseline
    settings: Monitoring
    journal: Journal

    def receive(self, arrival: Arrival) -> Outcome:
        """Read what is new in an arrival, and check it or hold it for its period."""
        try:
            with machine.faults(self.journal.ledger.folder, MOVE):  # or a reader might blame the file for one
                intake, entry = take(arrival, self.baseline, self.settings, self.journal.ledger)
        except (DataError, LimitError) as error:
            if arrival.origin.url:
                raise
            if arrival.recent or arrival.has_changed():
                return Outcome(unfinished=True)
            return self.refuse(arrival, error)
        if arrival.has_changed():
            return Outcome(unfinished=True)
        if not intake:
            return Outcome(entry)

        entry.state["last data"] = time.time()
        self._hold_for_history_columns(entry, intake.rows)
        if self.settings.period:
            self._hold_by_period(entry, intake.rows, self.settings.period)
            checked = self._check(intake=intake)
            checked.batch |= {"batch": intake.name, "status": "held"}
        else:
            checked = self._check(intake=intake, rows=intake.rows)
            checked.batch |= {"batch": intake.name, "status": "checked"}
        return Outcome(entry, checked)

    def refuse(self, arrival: Arrival, error: Exception) -> Outcome:
        """A file at fault is read again once it changes. After any other fault, it is tried again next time."""
        cause = str(error).removeprefix(f"{arrival.name}: ")
        if arrival.origin.url or not isinstance(error, DataError | LimitError):
            change = Change("source", arrival.name, f"Cannot read {arrival.name}. {cause}")
            return Outcome(checked=Checked([change]), unreachable=True)

        change = Change("unreadable", arrival.name, f"{arrival.name} was not checked. {cause}")
        entry = Entry()
        entry.set_checkpoint(arrival.key, arrival.checkpoint | arrival.stamp | {"unreadable": change.message})
        return Outcome(entry, Checked([change], batch={"batch": arrival.name, "status": "unreadable"}))

    def close(self, period: str) -> Outcome:
        """Check the records that were held for a period, and release them."""
        ledger = self.journal.ledger
        entry = Entry(release=period)
        if period == UNDATED:
            name = "undated"
        else:
            last_checked = ledger.get("last period", "")
            name = f"{period}, late" if period <= last_checked else period
            entry.state["last period"] = max(period, last_checked)
        checked = self._check(rows=_concatenated(ledger.held(period)))
        checked.batch |= {"batch": name, "status": "checked"}
        return Outcome(entry, checked)

    def commit(self, outcome: Outcome) -> None:
        checked = outcome.checked
        batch = checked.batch | {"baseline": self.baseline.id} if checked.batch else None
        self.journal.record(outcome.entry, checked.changes, checked.complete, batch, checked.outside)

    def _check(self, intake: Intake | None = None, rows: pa.Table | None = None) -> Checked:
        return check_batch(self.baseline, self.settings, intake, rows, self.journal.past())

    def _hold_for_history_columns(self, entry: Entry, rows: pa.Table) -> None:
        """The `history` columns of later batches look back at these rows."""
        columns = frozen.history_columns(self.baseline.config)
        if columns and set(columns) <= set(rows.column_names):
            entry.hold.append((EARLIER, rows.select(columns)))

    def _hold_by_period(self, entry: Entry, rows: pa.Table, unit: str) -> None:
        records = self.baseline.records(rows)
        row_times = self.baseline.times(records)[records.of_row]
        starts, period_of_row, sizes = np.unique(
            periods.starts(row_times, unit), return_inverse=True, return_counts=True
        )
        rows_by_period = np.split(np.argsort(period_of_row, kind="stable"), np.cumsum(sizes))
        for start, positions in zip(starts, rows_by_period, strict=False):
            entry.hold.append((str(start), rows.take(positions)))

        newest = self.journal.ledger.get("newest period", "")
        begun = starts[starts <= np.datetime64("today") + 1]  # a mistyped year must not end every period
        if len(begun):
            newest = max(newest, str(begun[-1]))
        entry.state["newest period"] = newest


def _concatenated(parts: list[pa.Table]) -> pa.Table:
    """With the columns of all the parts. Where a part lacks one, it has gaps."""
    names = dict.fromkeys(name for part in parts for name in part.column_names)
    columns = {}
    for name in names:
        columns[name] = joined([part[name] if name in part.column_names else pa.nulls(len(part)) for part in parts])
    return pa.table(columns)
