"""The cleaning of a finished run, made fit for new records: nothing is inferred afresh."""

import re
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from rulemill.config.pipeline import Config
from rulemill.config.plan import Plan
from rulemill.config.source import Source
from rulemill.errors import DataError, listing
from rulemill.store.database import Connection, rows
from rulemill.text import fold, quoted

_ORDERS = {"day first": "%d/%m/%Y", "month first": "%m/%d/%Y"}


def source(trained: Source, file: Path) -> Source:
    """The new file, in the same layout. How it was saved is worked out anew, and a database's query is dropped."""
    own_query = trained.url or (trained.path and trained.path.suffix in (".duckdb", ".db") and not trained.table)
    fresh = {"path": file.absolute(), "url": None, "table": None, "sheet": ()}
    return trained.model_copy(update=fresh | ({"query": None} if own_query else {}))


def plan(config: Config, run: Connection) -> Plan:
    given, columns = Plan.of(config), {}
    stored, found = run.sql("FROM clean LIMIT 0").to_arrow_table().schema, rows(run, "FROM columns")
    spellings = dict(run.execute('SELECT "column", list(value) FROM items WHERE value NOT NULL GROUP BY 1').fetchall())
    for row in found:
        name, column = row["column"], given.column(row["column"])
        kind = stored.field(name).type
        numeric = pa.types.is_integer(kind) or pa.types.is_floating(kind)
        same = {} if numeric or column.exact else {value: value for value in spellings.get(name, ())}
        same = {value: value for value in same if fold(value) not in {*map(fold, column.map)}}
        pinned = {
            "type": "number" if numeric and row["type"] == "category" else row["type"],
            "map": column.map | same,
            "unit": column.unit or row["unit"],
            "format": column.format or _ORDERS.get(row["date_order"]),
        }
        if name == given.target:
            pinned |= {"allowed": (), "if_missing": "keep"}
        columns[name] = column.model_copy(update=pinned)
    marks = {row["decimal"] for row in found} - {None}
    return replace(given, columns=columns, frozen=True, usual_decimal=marks.pop() if len(marks) == 1 else None)


def for_columns(plan: Plan, present: list[str], needed: list[str], file: str) -> Plan:
    """The plan for a file that has only some of the columns. It must have those that the model needs."""
    history = {name: own for name, own in plan.history.items() if name in needed}
    inputs = [name for own in history.values() for name in (own.of, plan.time, *(own.by or [plan.group]))]
    wanted = dict.fromkeys([*needed, *plan.record, plan.count, *inputs])
    if lacking := [name for name in wanted if name and name not in present and name not in history]:
        raise DataError(f"{file} lacks the column {listing(lacking)}, which the model needs.")
    absent = [name for name in plan.columns if name not in present]
    require = [c for c in plan.cleaning.require if not any(re.search(rf"\b{re.escape(n)}\b", c, re.I) for n in absent)]
    columns = {name: column for name, column in plan.columns.items() if name in present or name in history}
    unused = [name for name in present if name not in columns or (name == plan.target and name not in wanted)]
    unused = [name for name in unused if name not in columns or not any(name in condition for condition in require)]
    columns |= {name: plan.column(name).model_copy(update={"type": "ignore"}) for name in unused}
    return replace(
        plan,
        columns=columns,
        history=history,
        cleaning=plan.cleaning.model_copy(update={"require": tuple(require)}),
        target=None,
        group=plan.group if plan.group in present else None,
        time=plan.time if plan.time in present else None,
    )


def past(plan: Plan, run: Connection) -> pa.Table | None:
    """The run's own rows, as far as the new records' history may draw on them."""
    if not (plan.history and plan.time):
        return None
    names = {name for own in plan.history.values() for name in (own.of, *own.by)} | {
        plan.time,
        plan.group,
        *plan.record,
    }
    return run.sql(f"SELECT {', '.join(quoted(name) for name in names if name)} FROM clean").to_arrow_table()
