"""Reading an arrival, and keeping only the rows that have not been taken before."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from rulemill.cleaning import frozen
from rulemill.config.monitoring import Monitoring
from rulemill.errors import ConfigError, DataError, NoRecordsError, listing, suggest
from rulemill.monitoring import marks
from rulemill.monitoring.arrivals import Arrival
from rulemill.monitoring.baseline import Baseline
from rulemill.sources import files
from rulemill.sources.extract import ROW, Extract
from rulemill.tasks.fresh import Fresh
from rulemill.text import fold


@dataclass(frozen=True)
class Intake:
    name: str
    rows: pa.Table  # cleaned
    names: list[str]  # the columns that it came with
    set_aside: int
    read: int  # rows, with those set aside


def take(
    arrival: Arrival, baseline: Baseline, wanted: Monitoring, earlier: list[pa.Table]
) -> tuple[Intake | None, dict[str, Any]]:
    """What is new, if anything, and how far the source has now been read. History columns look back on `earlier`."""
    origin, order = arrival.origin, _order(arrival, baseline, wanted)
    mark: dict[str, Any] = arrival.before | arrival.stamp | {"unreadable": False}
    watermark = mark.get("watermark")

    def unread(extract: Extract) -> Extract:
        if origin.url:
            column = next((name for name in extract.names if fold(name) == fold(order)), None)
            if column is None:
                raise DataError(f"The database has no column {order}, which is the watermark.")
            new, mark["watermark"] = marks.past(extract.table, column, watermark)
        else:
            new, mark["rows"] = marks.appended(extract.table, mark.get("rows"))
        if not new.any():
            raise NoRecordsError
        last = 0 if new[0] or origin.url else extract.table[ROW][int(new.argmax()) - 1].as_py()
        rejected = [row for row in extract.rejected if row.source_row > last]
        return replace(extract, table=extract.table.filter(new), rejected=rejected)

    source, needed = frozen.source(baseline.config.source, origin), partial(_needed, arrival.name, baseline, wanted)
    try:
        fresh = Fresh.read(baseline.run, baseline.tables, source, arrival.name, needed, unread, earlier, watermark)
    except NoRecordsError:
        return None, mark
    rows, aside = fresh.cleaned.table, sum(bool(row["fault"]) for row in fresh.cleaned.quarantine)
    if order in rows.column_names:
        if own := _is_own(arrival, baseline):
            rows = rows.filter(pc.greater(rows[order], baseline.last(order)))
        if origin.path and (own or wanted.period or wanted.watermark):  # a file written anew may repeat old rows
            grew = len(fresh.extract.table) < mark["rows"]["count"]
            new, mark["watermark"] = marks.past(rows, order, watermark, grew)
            rows = rows.filter(new)
    if len(fresh.cleaned.table) and not len(rows):
        return None, mark
    mark["version"] = version = mark.get("version", 0) + 1
    name = arrival.name if version == 1 else f"{arrival.name} ({version})"
    name = f"{order} to {mark['watermark']['value']}" if origin.url and mark["watermark"] else name
    return Intake(name, rows, fresh.names, aside, len(fresh.cleaned.table) + aside), mark


def _order(arrival: Arrival, baseline: Baseline, wanted: Monitoring) -> str:
    """The column that rises with each new row, if there is one."""
    order, known = wanted.watermark or baseline.config.time or "", baseline.schema.names
    if order and order not in known:
        raise ConfigError(f"is {order}, which the baseline lacks. {suggest(order, known)}", ("monitoring", "watermark"))
    if arrival.origin.url and not order:
        raise ConfigError("needs a `watermark` or a column of `type: time`, to tell what is new.", ("monitoring",))
    return order


def _needed(label: str, baseline: Baseline, wanted: Monitoring, names: list[str]) -> list[str]:
    """All of the baseline's columns that are there, or can be made from those."""
    config, columns = baseline.config, [name for name in baseline.schema.names if name in names]
    if wanted.period and config.time not in names:
        raise DataError(f"{label} lacks the column {config.time}, which monitoring.period needs.")
    if {*columns}.isdisjoint(baseline.traits.columns):
        raise DataError(f"{label} has none of the baseline's columns. It has {listing(names, 8)}.")
    for name, own in config.history.items():
        if {own.of, config.time, *(own.by or [config.validation.group])} <= {*names, None}:
            columns.append(name)
    return [*columns, *filter(None, [baseline.layout.item])]


def _is_own(arrival: Arrival, baseline: Baseline) -> bool:
    """Whether the baseline was made from it, so that its earlier rows are no news."""
    ours, theirs = arrival.origin, baseline.config.source
    if not (ours.path and theirs.path):
        return (ours.url, ours.table, ours.query) == (theirs.url, theirs.table, theirs.query)
    read = [row["source_file"] for row in baseline.tables.rows("reading") if row["source_file"]]
    return (not read or any(ours.path.name in name for name in read)) and files.among(ours.path, theirs.path)
