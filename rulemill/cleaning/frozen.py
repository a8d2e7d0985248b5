"""The cleaning of a finished run, made fit for new records: nothing is inferred afresh."""

import re
from dataclasses import replace

import pyarrow as pa

from rulemill.cleaning.categories import FLAGS
from rulemill.config.pipeline import Config
from rulemill.config.plan import Plan
from rulemill.config.source import Origin, Source
from rulemill.errors import DataError, listing
from rulemill.sources import workbook
from rulemill.store.database import Connection, rows
from rulemill.text import fold

_ORDERS = {"day first": "%d/%m/%Y", "month first": "%m/%d/%Y"}


def source(trained: Source, new: Origin) -> Source:
    """New records in the same layout. They are taken to be saved alike, but for a database's query.

    The sheet is the same too, if their workbook has one of that name.
    """
    sheet = trained.sheet if trained.sheet and new.path and workbook.holds(new.path, trained.sheet) else ()
    own_query = trained.url or (trained.path and trained.path.suffix in (".duckdb", ".db") and not trained.table)
    fresh = {"path": None, "url": None, "table": None, "sheet": sheet} | (
        {"query": None} if own_query or new.url else {}
    )
    given = {name: getattr(new, name) for name in Origin.model_fields if getattr(new, name)}
    return trained.model_copy(update=fresh | given)


def plan(config: Config, run: Connection) -> Plan:
    given, columns = Plan.of(config), {}
    stored, found = run.sql("FROM clean LIMIT 0").to_arrow_table().schema, rows(run, "FROM columns")
    spellings = dict(run.execute('SELECT "column", list(value) FROM items WHERE value NOT NULL GROUP BY 1').fetchall())
    for row in found:
        name, column = row["column"], given.column(row["column"])
        kind = stored.field(name).type
        numeric = pa.types.is_integer(kind) or pa.types.is_floating(kind)
        same = {} if numeric or column.exact else _spellings(spellings.get(name, []))
        same = {value: own for value, own in same.items() if fold(value) not in {*map(fold, column.map)}}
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


def _spellings(values: list[str]) -> dict[str, str]:
    """A column's values, also as other programs write them: 2.0 for 2, 1 or yes for True, and ✓ for a tick."""
    found = {f"{value}.0": value for value in values if value.isdecimal()}
    flags = [(value, words) for value in values for words in FLAGS if fold(value) in words]
    if len(values) == len({words for _, words in flags}) == 2:
        found |= {word: value for value, words in flags for word in words}
    if len(values) == 1 and fold(values[0]) in (ticks := ("x", *FLAGS[0])):
        found |= dict.fromkeys(ticks, values[0]) | dict.fromkeys(FLAGS[1], "")
    return found | {value: value for value in values}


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
    idle = [name for name in columns if name not in wanted and (name == plan.target or columns[name].type == "time")]
    unused = [name for name in present if name not in columns or name in idle]
    unused = [name for name in unused if name not in columns or not any(name in condition for condition in require)]
    columns |= {name: plan.column(name).model_copy(update={"type": "ignore"}) for name in unused}
    return replace(
        plan,
        columns=columns,
        history=history,
        cleaning=plan.cleaning.model_copy(update={"require": tuple(require)}),
        target=None,
        group=plan.group if plan.group in present else None,
        time=plan.time if plan.time in present and plan.time not in unused else None,
    )


def history_columns(config: Config) -> list[str]:
    """Those that new records' history columns look back on. Without a time, nothing tells what came earlier."""
    names: list[str | None] = [name for own in config.history.values() for name in (own.of, *own.by)]
    names += [config.time, config.validation.group, *config.source.record]
    return [*dict.fromkeys(filter(None, names))] if config.history and config.time else []
