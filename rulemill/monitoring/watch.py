"""From an arrival to entries in the ledger: at once, or by way of complete periods."""

import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pyarrow as pa

from rulemill import machine
from rulemill.cleaning import frozen
from rulemill.config.monitoring import Monitoring
from rulemill.errors import DataError, LimitError, TransientError
from rulemill.monitoring import periods, unchecked
from rulemill.monitoring.arrivals import Arrival
from rulemill.monitoring.baseline import Baseline
from rulemill.monitoring.by_key import Revision
from rulemill.monitoring.change import Change, Location
from rulemill.monitoring.checks import Checked, check_batch, check_revised, check_values
from rulemill.monitoring.intake import Intake, remember_baseline, take
from rulemill.monitoring.journal import Journal
from rulemill.sources.extract import stacked
from rulemill.store.ledger import EARLIER, UNDATED, Entry
from rulemill.store.workspace import MOVE
lazy from rulemill.monitoring.locating import Batch, Locator

_QUEUED = "#"  # in place of a period, with a number and its name, for a batch that waits for late rows or its turn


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

    def remember(self, taken_by_release: Iterable[Arrival]) -> None:
        """Note the records that must not count again: the baseline's, and those of the files that 0.1.0 took."""
        ledger = self.journal.ledger
        ledger.commit(remember_baseline(self.baseline, self.settings, ledger))
        for arrival in taken_by_release:
            with suppress(DataError, LimitError, TransientError):
                _, entry = take(arrival, self.baseline, self.settings, ledger)
                if not arrival.has_changed():
                    ledger.commit(entry)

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
        remarks = [*unchecked.of_revised(self._revise(entry, intake.revision))]
        if not intake.rows_read:
            entry.state["waiting"] = None
            checked = Checked(batch={"status": "checked"})
        elif self.settings.period:
            self._hold_by_period(entry, intake.rows, self.settings.period)
            checked = self._check_making(intake)
        elif (late := self._yet_to_come(intake.rows)) or self.journal.ledger.held_periods():
            self._queue(entry, intake, waits=bool(late))
            checked = self._check_making(intake)
            remarks += unchecked.of_waiting(late)
        else:
            checked = self._check_making(intake, intake.rows)
            entry.records = intake.rows
            remarks += unchecked.of_rows(self.baseline, intake.rows) if len(intake.rows) else ()
        checked.batch["batch"] = intake.name
        check_values(checked, self.baseline, self.settings, intake)
        if len(intake.revision.rows):
            check_revised(checked, self.baseline, self.settings, intake.revision.rows, self.journal.past())
        return Outcome(entry, _with_remarks(checked, remarks))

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
        rows = stacked(ledger.held(period))
        entry = Entry(release=[period], records=rows)
        if period == UNDATED:
            name = "undated"
        elif period.startswith(_QUEUED):
            name = period.partition(" ")[2]
        else:
            last_checked = ledger.get("last period", "")
            name = f"{period}, late" if period <= last_checked else period
            entry.state["last period"] = max(period, last_checked)
        checked = self._check(rows=rows)
        checked.batch |= {"batch": name, "status": "checked"}
        remarks = [*unchecked.of_rows(self.baseline, rows)]
        if period.startswith(_QUEUED) and (late := unchecked.yet_to_come(self.baseline, rows, last_batch=None)):
            checked.changes = [change for change in checked.changes if change.topics.isdisjoint(late)]
            remarks += unchecked.of_still_missing(late)
        return Outcome(entry, _with_remarks(checked, remarks))

    def commit(self, outcome: Outcome) -> None:
        checked = outcome.checked
        batch = checked.batch | {"baseline": self.baseline.id} if checked.batch else None
        locate = partial(self._locate, outcome)
        self.journal.record(outcome.entry, checked.changes, checked.complete, batch, checked.outside, locate)

    def _locate(self, outcome: Outcome, change: Change) -> Location:
        """Among the batches that the ledger has kept, and the one that is being committed."""
        if not change.rate or outcome.entry.records is None:
            return Location()
        ledger = self.journal.ledger
        kept = ledger.records() | outcome.entry.revised
        named = ledger.rows("SELECT number, batch FROM batches JOIN records USING (number) ORDER BY number")
        batches = [Batch(row["number"], row["batch"], kept[row["number"]]) for row in named]
        batches.append(Batch(self.journal.past().number, outcome.checked.batch["batch"], outcome.entry.records))
        return Locator(self.baseline, batches).locate(change)

    def _check(self, intake: Intake | None = None, rows: pa.Table | None = None) -> Checked:
        return check_batch(self.baseline, self.settings, intake, rows, self.journal.past())

    def _check_making(self, intake: Intake, rows: pa.Table | None = None) -> Checked:
        """How an arrival was made, and its `rows` unless they are held."""
        checked = self._check(intake=intake, rows=rows)
        checked.batch["status"] = "held" if rows is None else "checked"
        accepted = self.journal.ledger.get("accepted", {}).get("levels", {})
        vanished = unchecked.vanished_targets(self.baseline, intake)
        checked.changes += [change for change in vanished if change.key not in accepted]
        return checked

    def _revise(self, entry: Entry, revision: Revision) -> int:
        """Correct and complete the records that are held or kept. Returns for how many it comes after their check."""
        if not revision:
            return 0
        ledger = self.journal.ledger
        is_late = np.ones(len(revision.rows), bool)
        for period in ledger.held_periods():
            held = stacked(ledger.held(period))
            revised, belongs = revision.applied_to(held)
            if revised is not held:
                is_late &= ~belongs
                entry.release.append(period)
                if self.settings.period:  # a corrected time may be in another period
                    self._hold_by_period(entry, revised, self.settings.period)
                elif len(revised):
                    entry.hold.append((period, revised))
        for number, kept in ledger.records().items():
            revised, _ = revision.applied_to(kept)
            if revised is not kept:
                entry.revised[number] = revised
        if revision.identity.item:
            self._hold_for_history_columns(entry, revision.rows)
        return len(self.baseline.records(revision.rows.filter(is_late))) if is_late.any() else 0

    def _yet_to_come(self, rows: pa.Table) -> list[str]:
        if self.baseline.layout.kind != "events":
            return []
        last_batch = next(iter(self.journal.ledger.records(1).values()), None)
        return unchecked.yet_to_come(self.baseline, rows, last_batch)

    def _queue(self, entry: Entry, intake: Intake, waits: bool) -> None:
        """Hold a batch behind those before it. It is checked with them, unless it `waits` for the next arrival."""
        number = self.journal.ledger.get("queued", 0) + 1
        label = f"{_QUEUED}{number:09} {intake.name}"
        entry.state |= {"queued": number, "waiting": label if waits else None}
        if len(intake.rows):
            entry.hold.append((label, intake.rows))

    def _hold_for_history_columns(self, entry: Entry, rows: pa.Table) -> None:
        """The `history` columns of later batches look back at these rows."""
        columns = frozen.history_columns(self.baseline.config)
        if columns and len(rows) and set(columns) <= set(rows.column_names):
            entry.hold.append((EARLIER, rows.select(columns)))

    def _hold_by_period(self, entry: Entry, rows: pa.Table, unit: str) -> None:
        if not len(rows):
            return
        records = self.baseline.records(rows)
        row_times = self.baseline.times(records)[records.of_row]
        starts, period_of_row, sizes = np.unique(
            periods.starts(row_times, unit), return_inverse=True, return_counts=True
        )
        rows_by_period = np.split(np.argsort(period_of_row, kind="stable"), np.cumsum(sizes))
        for start, positions in zip(starts, rows_by_period, strict=False):
            entry.hold.append((str(start), rows.take(positions)))

        newest = entry.state.get("newest period") or self.journal.ledger.get("newest period", "")
        tomorrow = np.datetime64("today") + np.timedelta64(1, "D")
        begun = starts[starts <= tomorrow]  # a mistyped year must not end every period
        if len(begun):
            newest = max(newest, str(begun[-1]))
        entry.state["newest period"] = newest


def _with_remarks(checked: Checked, remarks: Iterable[str]) -> Checked:
    """Say in its row of `batches` what was not checked."""
    if said := "; ".join(remarks):
        checked.batch["unchecked"] = f"{said}."
    return checked
