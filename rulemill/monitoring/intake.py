"""Reading an arrival, and keeping only the rows that have not been taken before."""

import hashlib
import re
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulemill import sql
from rulemill.cleaning import frozen
from rulemill.config.monitoring import Monitoring
from rulemill.errors import ConfigError, DataError, NoRecordsError, suggest
from rulemill.monitoring.arrivals import Arrival
from rulemill.monitoring.baseline import Baseline
from rulemill.sources import files
from rulemill.sources.extract import ROW, Extract, data_columns
from rulemill.tasks.fresh import Fresh
from rulemill.text import fold


@dataclass(frozen=True)
class Intake:
    name: str
    rows: pa.Table  # cleaned
    names: list[str]  # the columns that it came with
    set_aside: int
    read: int  # rows, with those set aside
    mark: dict[str, Any]  # how far its file or database has now been read


def take(arrival: Arrival, baseline: Baseline, wanted: Monitoring, earlier: list[pa.Table]) -> Intake | dict:
    """Where nothing is new, only the mark. `earlier` has the rows that history columns may look back on."""
    config, origin, mark = baseline.config, arrival.origin, dict(arrival.stamp)
    order = wanted.watermark or config.time
    if order and order not in baseline.schema.names:
        raise ConfigError(
            f"is {order}, which the baseline lacks. {suggest(order, baseline.schema.names)}",
            ("monitoring", "watermark"),
        )
    if origin.url and not order:
        raise ConfigError(
            "needs a `watermark`, or a column of `type: time`, to tell which rows are new.", ("monitoring",)
        )
    source = frozen.source(config.source, origin)

    def unread(extract: Extract) -> Extract:
        """A database's rows past the watermark; of a file that only grew, the added rows."""
        if origin.url:
            column = next((name for name in extract.names if fold(name) == fold(str(order))), None)
            if column is None:
                raise DataError(f"The database has no column {order}, which is the watermark.")
            new, mark["watermark"] = _past(extract.table, column, arrival.before.get("watermark"))
        else:
            hashes, before = _hashes(extract.table), arrival.before.get("rows", [0, ""])
            mark["rows"] = [len(hashes), hashlib.sha256(hashes).hexdigest()]
            new = np.arange(len(hashes)) >= before[0] * (hashlib.sha256(hashes[: before[0]]).hexdigest() == before[1])
        if not new.any():
            raise NoRecordsError
        last = 0 if new.all() or origin.url else extract.table[ROW][int(new.argmax()) - 1].as_py()
        return replace(
            extract, table=extract.table.filter(new), rejected=[r for r in extract.rejected if r.source_row > last]
        )

    def needed(names: list[str]) -> list[str]:
        if wanted.period and config.time not in names:
            raise DataError(f"{arrival.name} lacks the column {config.time}, which monitoring.period needs.")
        inputs = {
            name: [own.of, config.time, *(own.by or [config.validation.group])] for name, own in config.history.items()
        }
        made = [name for name in inputs if all(column in names for column in inputs[name] if column)]
        present = [name for name in baseline.schema.names if name in names]
        if not {*present} & {*baseline.traits.columns}:
            raise DataError(f"{arrival.name} has none of the baseline's columns. It has {', '.join(names[:8])}.")
        return [*present, *made, *filter(None, [baseline.layout.item])]

    try:
        since = arrival.before.get("watermark") if origin.url else None
        fresh = Fresh.read(baseline.run, baseline.tables, source, arrival.name, needed, unread, earlier, since)
    except NoRecordsError:
        if origin.url or "rows" in mark:
            return arrival.before | mark
        raise
    rows, aside = fresh.cleaned.table, sum(bool(row["fault"]) for row in fresh.cleaned.quarantine)
    read, own = len(rows) + aside, _is_own(arrival, baseline)
    if order in rows.column_names and own:
        rows = rows.filter(pc.greater(rows[order], baseline.last(order)))
    if order in rows.column_names and not origin.url and (own or wanted.period or wanted.watermark):
        new, mark["watermark"] = _past(
            rows, order, arrival.before.get("watermark"), len(fresh.extract.table) < mark["rows"][0]
        )
        rows = rows.filter(new)
    if not len(rows) and read > aside:
        return arrival.before | mark
    mark["version"] = arrival.before.get("version", 0) + 1
    name = (
        f"{order} to {mark['watermark']['value']}"
        if origin.url
        else arrival.name + f" ({mark['version']})" * (mark["version"] > 1)
    )
    return Intake(name, rows, fresh.names, aside, read, mark)


def _is_own(arrival: Arrival, baseline: Baseline) -> bool:
    """Whether it is the baseline's own source, whose earlier rows are no news."""
    ours, theirs = arrival.origin, baseline.config.source
    if ours.path and theirs.path:
        return ours.path.name in {row["source_file"] for row in baseline.tables.rows("reading")} and files.among(
            ours.path, theirs.path
        )
    return (ours.url, ours.table, ours.query) == (theirs.url, theirs.table, theirs.query)


def _hashes(rows: pa.Table) -> np.ndarray:
    with sql.connect() as connection:
        connection.register("rows", rows.select(data_columns(rows)))
        query = "SELECT (md5_number(row(*COLUMNS(*))::VARCHAR) >> 65)::BIGINT FROM rows"
        return connection.sql(query).to_arrow_table()[0].to_numpy()


def _past(rows: pa.Table, column: str, mark: dict | None, all_new: bool = False) -> tuple[np.ndarray, dict | None]:
    """Which rows lie past a watermark, and the next one. More rows may yet come with its very value, so it also
    notes which of those it has seen."""
    values = rows[column]
    if (top := pc.max(values).as_py()) is None:
        return np.full(len(rows), mark is None or all_new), mark
    if isinstance(top, str) and not re.match(r"\d{4}-\d\d|\D", top):
        raise ConfigError(
            f"is {column}, whose text, such as {top}, does not sort in order. Name a number or a time.",
            ("monitoring", "watermark"),
        )
    new, seen = np.ones(len(rows), bool), Counter((mark or {}).get("seen", ()))
    if mark:
        level = pa.scalar(mark["value"]).cast(values.type, safe=False)
        ties = np.flatnonzero(pc.equal(values, level).fill_null(False).to_numpy())
        if not all_new:
            new = pc.greater(values, level).fill_null(False).to_numpy().copy()
            for row, own in zip(ties, _hashes(rows.take(ties)).tolist(), strict=True):
                new[row], seen[own] = seen[own] < 1, seen[own] - 1
        if top < level.as_py():
            return new, mark
    last = new & pc.equal(values, top).fill_null(False).to_numpy()
    kept = mark["seen"] if mark and top == level.as_py() else []
    value = top if isinstance(top, int | float) else str(top)
    return new, {
        "column": column,
        "value": value,
        "kind": type(top).__name__,
        "seen": kept + _hashes(rows.filter(last)).tolist(),
    }
