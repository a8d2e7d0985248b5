"""Reading an arrival, and keeping only the rows that have not been taken before."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from rulemill.cleaning import frozen
from rulemill.cleaning.passes import Cleaned
from rulemill.config.monitoring import Monitoring
from rulemill.config.variables import expand
from rulemill.errors import ConfigError, DataError, NoRecordsError, listing, suggest
from rulemill.monitoring import marks
from rulemill.monitoring.arrivals import Arrival
from rulemill.monitoring.baseline import Baseline
from rulemill.sources import files
from rulemill.sources.extract import ROW, Extract, data_columns
from rulemill.store.ledger import EARLIER, Entry, Ledger
from rulemill.tasks.fresh import Fresh
from rulemill.text import fold


@dataclass(frozen=True)
class Intake:
    name: str
    rows: pa.Table  # cleaned
    names: list[str]  # the columns that it came with
    set_aside: int
    unreadable: int  # rows with a cell that is neither of its column's type nor one of its states
    read: int  # rows, with those set aside


def take(arrival: Arrival, baseline: Baseline, wanted: Monitoring, ledger: Ledger) -> tuple[Intake | None, Entry]:
    """What is new, if anything, and an entry for how far the source has now been read."""
    config, origin, own = baseline.config, arrival.origin, _is_own(arrival, baseline)
    mark: dict[str, Any] = arrival.before | arrival.stamp | {"unreadable": None}
    entry, order = Entry({f"mark {arrival.key}": mark}), wanted.watermark or config.time or ""
    if origin.url and not order:
        raise ConfigError("needs a `watermark` or a column of `type: time`, to tell what is new.", ("monitoring",))

    def of_database(rows: pa.Table) -> np.ndarray:
        if not (column := next((name for name in rows.column_names if fold(name) == fold(order)), None)):
            hint = suggest(order, data_columns(rows))
            raise ConfigError(f"is {order}, which the database lacks. {hint}", ("monitoring", "watermark"))
        new, mark["watermark"] = marks.past(rows, column, mark.get("watermark"))
        return new

    def of_file(rows: pa.Table) -> np.ndarray:
        """Only a time or a serial number tells a row that is written again from a new one that is like it."""
        is_workbook = origin.path and files.kind_of(origin.path) == "workbook"
        hashes = marks.hashes(marks.as_stored(rows) if is_workbook else rows)
        start = marks.known_start(hashes, [mark["rows"]] if "rows" in mark else arrival.renamed)
        mark["rows"] = marks.summary(hashes)
        if order:
            entry.versions[arrival.key] = hashes.tobytes()
        if start or not order:
            return np.arange(len(rows)) >= start
        return marks.unseen(hashes, np.frombuffer(ledger.version(arrival.key), np.int64))

    def unread(extract: Extract) -> Extract:
        if not (new := (of_database if origin.url else of_file)(extract.table)).any():
            raise NoRecordsError
        last = 0 if new[0] or origin.url else extract.table[ROW][int(new.argmax()) - 1].as_py()
        rejected = [row for row in extract.rejected if row.source_row > last]
        return replace(extract, table=extract.table.filter(new), rejected=rejected)

    source, needed = frozen.source(config.source, origin), partial(_needed, arrival.name, baseline, wanted)
    earlier, since = ledger.held(EARLIER) if config.history else [], (mark.get("watermark") or {}).get("since")
    try:
        fresh = Fresh.read(baseline.run, baseline.tables, source, arrival.name, needed, unread, earlier, since)
    except NoRecordsError:
        return None, entry
    rows, aside = fresh.cleaned.table, sum(bool(row["fault"]) for row in fresh.cleaned.quarantine)
    read = len(rows) + aside
    if own and not arrival.before.keys() & {"rows", "watermark"}:
        rows = rows.filter(~baseline.holds(rows, anywhere=bool(order or baseline.tables.id_column)))
        if not len(rows):
            return None, entry
    mark["version"] = version = mark.get("version", 0) + 1
    name = arrival.name if version == 1 else f"{arrival.name} ({version})"
    name = f"{order} to {mark['watermark']['top']}" if origin.url and mark["watermark"] else name
    return Intake(name, rows, fresh.names, aside, _unreadable_rows(fresh.cleaned), read), entry


def _unreadable_rows(cleaned: Cleaned) -> int:
    positions = (cells["position"].filter(cells["state"].is_null()) for cells in cleaned.unreadable.values())
    return len(set().union(*(column.to_pylist() for column in positions)))


def _needed(label: str, baseline: Baseline, wanted: Monitoring, names: list[str]) -> list[str]:
    """All of the baseline's columns that are there, or can be made from those."""
    config, columns = baseline.config, [name for name in baseline.schema.names if name in names]
    if wanted.period and config.time not in names:
        raise DataError(f"{label} lacks the column {config.time}, which monitoring.period needs.")
    if {*columns}.isdisjoint(baseline.traits.columns) and baseline.layout.kind != "events":
        raise DataError(f"{label} has none of the baseline's columns. It has {listing(names, 8)}.")
    for name, own in config.history.items():
        if {own.of, config.time, *(own.by or [config.validation.group])} <= {*names, None}:
            columns.append(name)
    return [*columns, *filter(None, [baseline.layout.item])]


def _is_own(arrival: Arrival, baseline: Baseline) -> bool:
    """Whether the baseline was made from it, so that the rows that it had then are no news."""
    ours, theirs = arrival.origin, baseline.config.source
    if not (ours.path and theirs.path):
        expanded = ours.query and expand(ours.query, ("source", "query"))  # as a run of 0.1.0 stored it
        return (ours.url, ours.table) == (theirs.url, theirs.table) and theirs.query in (ours.query, expanded)
    read = [row["source_file"] for row in baseline.tables.rows("reading") if row["source_file"]]
    return (not read or any(ours.path.name in name for name in read)) and files.among(ours.path, theirs.path)
