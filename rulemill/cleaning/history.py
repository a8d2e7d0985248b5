"""Columns made from earlier records. Only a record with a strictly earlier time counts as earlier."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulemill import sql
from rulemill.cleaning.parsed import Parsed
from rulemill.config.columns import History
from rulemill.config.plan import Plan
from rulemill.errors import ConfigError, suggest
from rulemill.text import fold_value, quoted

_AGGREGATES = {"previous": "arg_max_null(value, (timestamp, first_row))", "count": "sum(value)", "mean": "avg(value)"}


def columns(table: pa.Table, parsed: dict[str, Parsed], plan: Plan, past: pa.Table | None) -> dict[str, Parsed]:
    """The config's history columns for a table. `past` has rows from before it."""
    rows = len(table)
    if past is not None and plan.time:
        past = past.filter(pc.less(past[plan.time], pc.min(table[plan.time])))
        table = pa.concat_tables([past, table], promote_options="permissive")
    made = {}
    for name, history in plan.history.items():
        _check(name, history, parsed[history.of], plan)
        values = _look_back(name, history, table, plan)[len(table) - rows :]
        if history.take == "previous" or (history.take in ("min", "max") and history.equals is not None):
            made[name] = Parsed("category" if history.equals is not None else parsed[history.of].type, values)
        else:
            made[name] = Parsed("number", values.cast(pa.int64() if history.take == "count" else pa.float64()))
        made[name].type = plan.column(name).type or made[name].type
    return made


def _check(name: str, history: History, column: Parsed, plan: Plan) -> None:
    key = ("history", name)
    if history.within and not plan.time:
        raise ConfigError("needs a column declared with `type: time`.", (*key, "within"))
    if history.equals is not None:
        return
    if pa.types.is_list(column.values.type) or (plan.role(history.of) == "item" and history.take == "previous"):
        raise ConfigError("looks at the items, of which a record has several. Add `equals`.", key)
    if history.take not in ("previous", "count") and not column.is_numeric:
        raise ConfigError(f"takes the {history.take} of {history.of}, which is not numbers. Add `equals`.", key)


def _look_back(name: str, history: History, table: pa.Table, plan: Plan) -> pa.ChunkedArray:
    """Without a time column, earlier means higher up in the file. With no earlier record, the value is missing."""
    values = table[history.of]
    if history.equals is not None:
        values = _is_equal(values, name, history, plan)
    by = history.by or ((plan.group,) if plan.group else ())
    positions = pa.array(np.arange(len(table)))
    inputs = {"position": positions, "value": values, "timestamp": table[plan.time] if plan.time else positions}
    series = {f"series{number}": table[column] for number, column in enumerate(by)}
    record = {f"record{number}": table[column] for number, column in enumerate(plan.record)} or {"record": positions}
    with sql.connect() as connection:
        connection.register("rows", pa.table(inputs | series | record))
        return connection.sql(_query(history, [*map(quoted, series)], [*map(quoted, record)])).to_arrow_table()[0]


def _query(history: History, series: list[str], record: list[str]) -> str:
    partition = ", ".join(["true", *series])
    if history.within:
        reach = f"INTERVAL {round(history.within * 1000)} MILLISECONDS"
        frame = f"ORDER BY timestamp RANGE BETWEEN {reach} PRECEDING AND INTERVAL 1 MICROSECOND PRECEDING"
    else:
        reach = "1" if history.take == "previous" else str(history.last or "UNBOUNDED")
        frame = f"ORDER BY timestamp, first_row ROWS BETWEEN {reach} PRECEDING AND 1 PRECEDING"
    keys = ", ".join([*record, *(f"min({column}) AS {column}" for column in series)])
    value = "count(value)" if history.take == "count" and history.equals is None else "max(value)"
    aggregate = _AGGREGATES.get(history.take, f"{history.take}(value)")
    known = " AND ".join(f"{column} IS NOT NULL" for column in ["timestamp", *series])
    result = "CASE WHEN has_past THEN coalesce(seen, 0) END" if history.take == "count" else "seen"
    return f"""
        WITH records AS (
            SELECT {keys}, min(timestamp) AS timestamp, min(position) AS first_row, {value} AS value
            FROM rows GROUP BY {", ".join(record)}
        ), rolled AS (
            SELECT *, {aggregate} OVER (PARTITION BY {partition} {frame}) AS rolling
            FROM records WHERE {known}
        ), earlier AS (  -- records of one timestamp all get what the first of them saw
            SELECT *, first_value(rolling) OVER (PARTITION BY {partition}, timestamp ORDER BY first_row) AS seen,
                timestamp > min(timestamp) OVER (PARTITION BY {partition}) AS has_past
            FROM rolled
        )
        SELECT {result} FROM rows LEFT JOIN earlier USING ({", ".join(record)}) ORDER BY position
    """


def _is_equal(values: pa.ChunkedArray, name: str, history: History, plan: Plan) -> pa.ChunkedArray:
    """1 or 0 for each row; for a list, whether any of its items is equal."""
    if pa.types.is_list(values.type):
        rows = pc.list_parent_indices(values).to_numpy()
        equal = _is_equal(pc.list_flatten(values), name, history, plan).to_numpy()
        return pa.chunked_array([np.bincount(rows[equal > 0], minlength=len(values)).clip(0, 1)])
    text, wanted = values.cast(pa.string()), history.equals or ""
    seen = {fold_value(value): value for value in pc.unique(text).drop_null().to_pylist()}
    if fold_value(wanted) not in seen and not plan.frozen:
        hint = suggest(wanted, seen.values())
        raise ConfigError(f"is {wanted}, which {history.of} never is. {hint}", ("history", name, "equals"))
    equal = pc.equal(text, seen.get(fold_value(wanted), wanted))
    if plan.role(history.of) == "item":  # a row without an item is a record that lacks this one
        equal = pc.fill_null(equal, False)
    return equal.cast(pa.int64())
