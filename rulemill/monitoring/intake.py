"""Reading an arrival, and keeping only the records that have not been taken before."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import datetime, time, timedelta
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulemill.cleaning import frozen
from rulemill.cleaning.logic import CONTRADICTS
from rulemill.cleaning.passes import Cleaned
from rulemill.config.monitoring import Monitoring
from rulemill.errors import ConfigError, DataError, NoRecordsError, listing
from rulemill.monitoring import by_key, hashing, row_hashes, watermarks
from rulemill.monitoring.arrivals import Arrival, Checkpoint
from rulemill.monitoring.baseline import Baseline
from rulemill.monitoring.by_content import Likeness, Previous, Unkeyed
from rulemill.monitoring.by_key import Revision
from rulemill.monitoring.identity import Identity, Seen
from rulemill.scoring.batch import ScoringBatch
from rulemill.sources.extract import FILE, ROW, Extract
from rulemill.store.keys import digest
from rulemill.store.ledger import EARLIER, Entry, Ledger
from rulemill.text import fold

_BASELINE = "(baseline)"  # in place of a file's key


@dataclass(frozen=True)
class Intake:
    name: str  # of the batch
    rows: pa.Table  # cleaned, of the new records
    columns: list[str]  # that it came with
    set_aside: int
    unreadable: int  # rows with a cell that is neither of its column's type nor one of its states
    rows_read: int  # with those that were set aside
    revision: Revision
    blank_targets: list[str]  # those that it has no value of, also among the records that came before


def remember_baseline(baseline: Baseline, settings: Monitoring, ledger: Ledger) -> Entry:
    """Note the baseline's records as seen, unless that has been done. Those after its last day are yet to come."""
    identity = Identity.of(baseline, settings.watermark)
    version = digest(baseline.id, baseline.dates, identity)
    if ledger.get("remembered") == version:
        return Entry()

    rows = _baseline_rows(baseline, identity)
    likeness = Likeness.of(rows, identity)
    seen = Seen(ledger)
    has_key = identity.has_key(rows)
    _sort_keyed(rows.filter(has_key), identity, seen, targets=())
    unkeyed = Unkeyed(rows.filter(~has_key), identity, seen, likeness, is_database=False)
    unkeyed.remember(~unkeyed.is_matched, files=hashing.of_rows(rows, [FILE])[~has_key])

    quarantine = baseline.tables.rows("quarantine")
    _new_faults([row for row in quarantine if row["fault"]], seen, overlaps=True)
    _remember_contradictions([row for row in quarantine if row["reason"] == CONTRADICTS], identity, seen)
    state = {"remembered": version, "likeness": asdict(likeness), "last read": _BASELINE}
    return Entry(state, seen=seen.changes, versions={_BASELINE: unkeyed.places.tobytes()})


def take(arrival: Arrival, baseline: Baseline, settings: Monitoring, ledger: Ledger) -> tuple[Intake | None, Entry]:
    """What is new, if anything, and an entry for what has now been seen. The baseline must have been remembered."""
    reading = _Reading(arrival, baseline, settings, ledger)
    try:
        batch = ScoringBatch.read(
            baseline.run,
            baseline.dataset,
            source=frozen.source(baseline.config.source, arrival.origin),
            label=arrival.name,
            needed=partial(_columns_to_clean, arrival.name, baseline, settings),
            unread=reading.note,
            earlier=ledger.held(EARLIER) if baseline.config.history else [],
            since=reading.since,
        )
    except NoRecordsError:
        return None, reading.entry()
    return reading.sort(batch), reading.entry()


class _Reading:
    """Sorts one arrival's rows into new and known ones, and moves its checkpoint on."""

    def __init__(self, arrival: Arrival, baseline: Baseline, settings: Monitoring, ledger: Ledger) -> None:
        self._arrival = arrival
        self._config = baseline.config
        self._ledger = ledger
        self._identity = Identity.of(baseline, settings.watermark)
        self._order_column = settings.watermark or baseline.config.time or ""
        if arrival.origin.url and not self._order_column:
            raise ConfigError("needs a `watermark` or a column of `type: time`, to tell what is new.", ("monitoring",))

        self._seen = Seen(ledger)
        self._entry = Entry(seen=self._seen.changes)
        self._checkpoint: Checkpoint = arrival.checkpoint | arrival.stamp | {"unreadable": None}
        self._taken_by_release = pa.table({ROW: pa.array([], pa.int64())})

    @property
    def since(self) -> dict | None:
        """Where the read of a database starts."""
        watermark = self._checkpoint.get("watermark")
        return watermark["since"] if watermark else None

    def note(self, extract: Extract) -> Extract:
        """Take from the rows, before they are cleaned, what depends on how the source has them."""
        arrival, rows = self._arrival, extract.table
        if arrival.origin.url:
            self._order_column = watermarks.column_of(rows, self._order_column)
            self._checkpoint["watermark"] = watermarks.advance(
                rows, self._order_column, self._checkpoint.get("watermark")
            )
        taken = row_hashes.taken_by_release(arrival, rows, self._order_column, self._ledger)
        self._taken_by_release = rows.select(extract.traces).filter(taken)
        self._checkpoint.pop("rows", None)
        return extract

    def sort(self, batch: ScoringBatch) -> Intake | None:
        rows, identity, targets = batch.cleaned.table, self._identity, self._config.target_columns
        has_key = identity.has_key(rows) & (not by_key.are_renumbered(rows, identity, self._seen))
        is_new = np.zeros(len(rows), bool)
        is_new[has_key], revision = _sort_keyed(rows.filter(has_key), identity, self._seen, targets)
        is_new[~has_key] = self._new_without_key(rows.filter(~has_key))
        is_new &= ~np.isin(hashing.of_rows(rows, [ROW, FILE]), hashing.of_rows(self._taken_by_release, [ROW, FILE]))

        faults = [row for row in batch.cleaned.quarantine if row["fault"]]
        is_new_fault = _new_faults(faults, self._seen, overlaps=not is_new.all() or not len(rows))
        last_taken = pc.max(self._taken_by_release[ROW]).as_py() or 0
        set_aside = int((is_new_fault & (np.array([row[ROW] for row in faults]) > last_taken)).sum())
        if not (is_new.any() or set_aside or revision):
            return None
        return Intake(
            name=self._name_next_batch(),
            rows=rows.filter(is_new),
            columns=batch.names,
            set_aside=set_aside,
            unreadable=int(is_new[_unreadable_rows(batch.cleaned)].sum()),
            rows_read=int(is_new.sum()) + set_aside,
            revision=revision,
            blank_targets=[name for name in targets if not by_key.has_outcome(rows, [name]).any()],
        )

    def entry(self) -> Entry:
        self._entry.set_checkpoint(self._arrival.key, self._checkpoint)
        return self._entry

    def _new_without_key(self, rows: pa.Table) -> np.ndarray:
        arrival, ledger = self._arrival, self._ledger
        columns = digest(sorted(set(self._identity.content).intersection(rows.column_names)), ledger.get("remembered"))
        same_source = "columns" in arrival.checkpoint
        previous = Previous(
            places=np.frombuffer(ledger.version(arrival.key if same_source else ledger.get("last read")), np.int64),
            same_source=same_source,
            same_columns=arrival.checkpoint.get("columns") == columns,
        )
        likeness = Likeness(**ledger.get("likeness"))
        unkeyed = Unkeyed(rows, self._identity, self._seen, likeness, is_database=bool(arrival.origin.url))
        is_new = unkeyed.new(previous)
        if self._config.cleaning.duplicates == "set_aside":
            is_new &= ~unkeyed.is_matched & ~unkeyed.is_copy
        unkeyed.remember(is_new)

        self._checkpoint["columns"] = columns
        self._entry.versions[arrival.key] = unkeyed.places.tobytes()
        self._entry.state["last read"] = arrival.key
        return is_new

    def _name_next_batch(self) -> str:
        version = self._checkpoint.get("version", 0) + 1
        self._checkpoint["version"] = version
        if watermark := self._checkpoint.get("watermark"):
            return f"{self._order_column} to {watermark['top']}"
        return self._arrival.name if version == 1 else f"{self._arrival.name} ({version})"


def _sort_keyed(rows: pa.Table, identity: Identity, seen: Seen, targets: Sequence[str]) -> tuple[np.ndarray, Revision]:
    if identity.item:
        return by_key.sort_events(rows, identity, seen)
    return by_key.sort_records(rows, identity, seen, targets)


def _baseline_rows(baseline: Baseline, identity: Identity) -> pa.Table:
    wanted = {*identity.key, *identity.content, FILE}
    rows = baseline.tables.table("clean", [name for name in baseline.schema.names if name in wanted])
    if not (baseline.dates.end and identity.time):
        return rows
    records = baseline.records(rows)
    day_after = np.datetime64(datetime.combine(baseline.dates.end + timedelta(days=1), time()))
    return rows.filter(~(baseline.times(records) >= day_after)[records.of_row])


def _remember_contradictions(quarantined: list[dict], identity: Identity, seen: Seen) -> None:
    """A run sets aside all rows that give one id different values. They are no new records when they come again."""
    originals = [{fold(name): value for name, value in json.loads(row["original"]).items()} for row in quarantined]
    ids = {name: pa.array([str(row.get(fold(name))) for row in originals], pa.string()) for name in identity.key}
    seen.put("key", identity.keys(pa.table(ids)), by_key.COUNTED)


def _new_faults(faults: list[dict], seen: Seen, overlaps: bool) -> np.ndarray:
    """Which rows that were set aside are new. In an arrival that repeats no record, all are."""
    hashes = np.array([hashing.of_text(_whatever_its_types(row["original"])) for row in faults], np.int64)
    copies = seen.get("fault", hashes)
    seen.put("fault", hashes, np.maximum(copies, hashing.equal_among(hashes, hashes)))
    return (hashing.equal_before(hashes) >= copies) | (not overlaps)


def _whatever_its_types(row: str) -> str:
    """A row's text or JSON, in which 2, 2.50 and "2.5" are written in one way each."""
    return re.sub(r"\d+(\.\d+)?", lambda number: repr(float(number[0])), row.replace('"', ""))


def _columns_to_clean(label: str, baseline: Baseline, settings: Monitoring, supplied: list[str]) -> list[str]:
    """All of the baseline's columns that are supplied, or can be made from those."""
    config = baseline.config
    columns = [name for name in baseline.schema.names if name in supplied]
    if settings.period and config.time not in supplied:
        raise DataError(f"{label} lacks the column {config.time}, which monitoring.period needs.")
    if set(columns).isdisjoint(baseline.watchlist.columns) and baseline.layout.kind != "events":
        raise DataError(f"{label} has none of the baseline's columns. It has {listing(supplied, 8)}.")
    for name, history in config.history.items():
        inputs = [history.of, config.time, *(history.by or [config.validation.group])]
        if all(column is None or column in supplied for column in inputs):
            columns.append(name)
    if baseline.layout.item:
        columns.append(baseline.layout.item)
    return columns


def _unreadable_rows(cleaned: Cleaned) -> list[int]:
    positions: set[int] = set()
    for cells in cleaned.unreadable.values():
        positions.update(cells["position"].filter(cells["state"].is_null()).to_pylist())
    return list(positions)
