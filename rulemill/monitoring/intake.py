"""Reading an arrival, and keeping only the rows that have not been taken before."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from rulemill.cleaning import frozen
from rulemill.cleaning.passes import Cleaned
from rulemill.config.monitoring import Monitoring
from rulemill.config.variables import expand
from rulemill.errors import ConfigError, DataError, NoRecordsError, listing, suggest
from rulemill.monitoring import row_hashes, watermarks
from rulemill.monitoring.arrivals import Arrival, Checkpoint
from rulemill.monitoring.baseline import Baseline
from rulemill.scoring.batch import ScoringBatch
from rulemill.sources import files
from rulemill.sources.extract import ROW, Extract, data_columns
from rulemill.store.ledger import EARLIER, Entry, Ledger
from rulemill.text import fold


@dataclass(frozen=True)
class Intake:
    name: str  # of the batch
    rows: pa.Table  # cleaned
    columns: list[str]  # that it came with
    set_aside: int
    unreadable: int  # rows with a cell that is neither of its column's type nor one of its states
    rows_read: int  # with those that were set aside


def take(arrival: Arrival, baseline: Baseline, settings: Monitoring, ledger: Ledger) -> tuple[Intake | None, Entry]:
    """What is new, if anything, and an entry for how far the source has now been read."""
    order_column = settings.watermark or baseline.config.time or ""
    if arrival.origin.url and not order_column:
        raise ConfigError("needs a `watermark` or a column of `type: time`, to tell what is new.", ("monitoring",))
    progress = _Progress(arrival, order_column, ledger)
    try:
        batch = ScoringBatch.read(
            baseline.run,
            baseline.dataset,
            source=frozen.source(baseline.config.source, arrival.origin),
            label=arrival.name,
            needed=partial(_columns_to_clean, arrival.name, baseline, settings),
            unread=progress.keep_unread,
            earlier=ledger.held(EARLIER) if baseline.config.history else [],
            since=progress.since,
        )
    except NoRecordsError:
        return None, progress.entry()

    rows = batch.cleaned.table
    first_read = "rows" not in arrival.checkpoint and "watermark" not in arrival.checkpoint
    if first_read and _is_baseline_source(arrival, baseline):
        rows = _without_baseline_rows(rows, baseline, identifiable=bool(order_column or baseline.dataset.id_column))
        if not len(rows):
            return None, progress.entry()

    set_aside = sum(bool(row["fault"]) for row in batch.cleaned.quarantine)
    intake = Intake(
        name=progress.name_next_batch(),
        rows=rows,
        columns=batch.names,
        set_aside=set_aside,
        unreadable=_count_unreadable_rows(batch.cleaned),
        rows_read=len(batch.cleaned.table) + set_aside,
    )
    return intake, progress.entry()


class _Progress:
    """Moves an arrival's checkpoint on as its rows are read. `order_column` is a time or a serial number, if any."""

    def __init__(self, arrival: Arrival, order_column: str, ledger: Ledger) -> None:
        self._arrival = arrival
        self._order_column = order_column
        self._ledger = ledger
        self._checkpoint: Checkpoint = arrival.checkpoint | arrival.stamp | {"unreadable": None}
        self._versions: dict[str, bytes | None] = {}

    @property
    def since(self) -> dict | None:
        """Where the read of a database starts."""
        watermark = self._checkpoint.get("watermark")
        return watermark["since"] if watermark else None

    def keep_unread(self, extract: Extract) -> Extract:
        is_database = bool(self._arrival.origin.url)
        is_new = self._new_in_database(extract.table) if is_database else self._new_in_file(extract.table)
        if not is_new.any():
            raise NoRecordsError
        # A file's lines that were rejected before its first new row have been counted already.
        first_new = int(is_new.argmax())
        last_old_row = 0 if is_database or first_new == 0 else extract.table[ROW][first_new - 1].as_py()
        rejected = [row for row in extract.rejected if row.source_row > last_old_row]
        return replace(extract, table=extract.table.filter(is_new), rejected=rejected)

    def name_next_batch(self) -> str:
        version = self._checkpoint.get("version", 0) + 1
        self._checkpoint["version"] = version
        if watermark := self._checkpoint.get("watermark"):
            return f"{self._order_column} to {watermark['top']}"
        return self._arrival.name if version == 1 else f"{self._arrival.name} ({version})"

    def entry(self) -> Entry:
        entry = Entry(versions=self._versions)
        entry.set_checkpoint(self._arrival.key, self._checkpoint)
        return entry

    def _new_in_database(self, rows: pa.Table) -> np.ndarray:
        column = next((name for name in rows.column_names if fold(name) == fold(self._order_column)), None)
        if not column:
            hint = suggest(self._order_column, data_columns(rows))
            raise ConfigError(f"is {self._order_column}, which the database lacks. {hint}", ("monitoring", "watermark"))
        is_new, watermark = watermarks.advance(rows, column, self._checkpoint.get("watermark"))
        self._checkpoint["watermark"] = watermark
        return is_new

    def _new_in_file(self, rows: pa.Table) -> np.ndarray:
        """Of a file that grew, the added rows. Of one that was written anew, those that it did not have.

        Only a time or a serial number tells a row that is written again from a new one that is like it.
        """
        arrival = self._arrival
        if arrival.origin.path and files.kind_of(arrival.origin.path) == "workbook":
            rows = row_hashes.without_cell_formats(rows)
        hashes = row_hashes.hash_rows(rows)
        earlier_files = [self._checkpoint["rows"]] if "rows" in self._checkpoint else arrival.predecessors
        old_rows = row_hashes.known_prefix(hashes, earlier_files)

        self._checkpoint["rows"] = row_hashes.fingerprint(hashes)
        if self._order_column:
            self._versions[arrival.key] = hashes.tobytes()

        if old_rows or not self._order_column:
            return np.arange(len(rows)) >= old_rows
        return row_hashes.unseen(hashes, np.frombuffer(self._ledger.version(arrival.key), np.int64))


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


def _is_baseline_source(arrival: Arrival, baseline: Baseline) -> bool:
    origin, source = arrival.origin, baseline.config.source
    if origin.path and source.path:
        read = [row["source_file"] for row in baseline.tables.rows("reading") if row["source_file"]]
        was_read = not read or any(origin.path.name in name for name in read)
        return was_read and files.among(origin.path, source.path)
    expanded = origin.query and expand(origin.query, ("source", "query"))  # as a run of 0.1.0 stored it
    return origin.url == source.url and origin.table == source.table and source.query in (origin.query, expanded)


def _without_baseline_rows(rows: pa.Table, baseline: Baseline, identifiable: bool) -> pa.Table:
    """Without a time or an id, a new row may equal an old one, so only those at the start count as old."""
    is_old = baseline.holds(rows)
    if not identifiable:
        is_old = np.logical_and.accumulate(is_old)
    return rows.filter(~is_old)


def _count_unreadable_rows(cleaned: Cleaned) -> int:
    positions: set[int] = set()
    for cells in cleaned.unreadable.values():
        positions.update(cells["position"].filter(cells["state"].is_null()).to_pylist())
    return len(positions)
