"""Columns made from earlier records. Only a record with a strictly earlier time counts as earlier."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulemill import sql
from rulemill.cleaning.words import Parsed
from rulemill.config.columns import History
from rulemill.config.plan import Plan
from rulemill.errors import ConfigError, suggest
from rulemill.text import fold, quoted


def look_back(name: str, history: History, table: pa.Table, types: dict[str, str], plan: Plan) -> Parsed:
    """Without a time column, earlier means higher up in the file. With no earlier record, the value is missing."""
    key, values = ("history", name), table[history.of]
    if pa.types.is_list(values.type) and history.equals is None:
        raise ConfigError("looks at the items, of which a record has several. Add `equals`.", key)
    if history.equals is not None:
        values = _is_equal(values, history, key, plan)
    elif history.take != "previous" and history.take != "count" and not _numeric(values):
        raise ConfigError(f"takes the {history.take} of {history.of}, which is not numbers. Add `equals`.", key)
    elif plan.role(history.of) == "item" and history.take == "previous":
        raise ConfigError("looks at the items, of which a record has several. Add `equals`.", key)
    if history.within and not plan.time:
        raise ConfigError("needs a column declared with `type: time`.", (*key, "within"))

    by = history.by or ((plan.group,) if plan.group else ())
    positions = pa.array(np.arange(len(table)))
    inputs = {"position": positions, "value": values, "moment": table[plan.time] if plan.time else positions}
    series = {f"series{n}": table[column] for n, column in enumerate(by)}
    record = {f"record{n}": table[column] for n, column in enumerate(plan.record)} or {"record": positions}
    counting = history.take == "count" and history.equals is None
    with sql.connect() as connection:
        connection.register("rows", pa.table(inputs | series | record))
        query = _query(history, [*map(quoted, series)], [*map(quoted, record)], counting)
        found = connection.sql(query).to_arrow_table()[0]
    if history.take == "previous":
        return Parsed("category" if history.equals is not None else types[history.of], found)
    if history.take in ("min", "max") and history.equals is not None:
        return Parsed("category", found)
    return Parsed("number", found.cast(pa.int64() if history.take == "count" else pa.float64()))


def _query(history: History, series: list[str], record: list[str], counting: bool) -> str:
    partition = ", ".join(["true", *series])
    if history.within:
        reach = f"INTERVAL {round(history.within * 1000)} MILLISECONDS"
        frame = f"ORDER BY moment RANGE BETWEEN {reach} PRECEDING AND INTERVAL 1 MICROSECOND PRECEDING"
    else:
        reach = "1" if history.take == "previous" else str(history.last or "UNBOUNDED")
        frame = f"ORDER BY moment, first ROWS BETWEEN {reach} PRECEDING AND 1 PRECEDING"
    taken = {"previous": "arg_max_null(value, (moment, first))", "count": "sum(value)", "mean": "avg(value)"}
    known = " AND ".join(f"{column} IS NOT NULL" for column in ["moment", *series])
    return f"""
        WITH records AS (
            SELECT {", ".join([*record, *(f"min({column}) AS {column}" for column in series)])},
                min(moment) AS moment, min(position) AS first,
                {"count(value)" if counting else "max(value)"} AS value
            FROM rows GROUP BY {", ".join(record)}
        ), rolled AS (
            SELECT *, {taken.get(history.take, f"{history.take}(value)")}
                OVER (PARTITION BY {partition} {frame}) AS rolling
            FROM records WHERE {known}
        ), earlier AS (  -- records of one moment all get what the first of them saw
            SELECT *, first_value(rolling) OVER (PARTITION BY {partition}, moment ORDER BY first) AS seen,
                moment > min(moment) OVER (PARTITION BY {partition}) AS has_past
            FROM rolled
        )
        SELECT {"CASE WHEN has_past THEN coalesce(seen, 0) END" if history.take == "count" else "seen"}
        FROM rows LEFT JOIN earlier USING ({", ".join(record)}) ORDER BY position
    """


def _numeric(values: pa.ChunkedArray) -> bool:
    return pa.types.is_integer(values.type) or pa.types.is_floating(values.type)


def _is_equal(values: pa.ChunkedArray, history: History, key: tuple[str, str], plan: Plan) -> pa.ChunkedArray:
    if pa.types.is_list(values.type):
        holders = pc.list_parent_indices(values).to_numpy()
        hits = _is_equal(pc.list_flatten(values), history, key, plan).to_numpy()
        return pa.chunked_array([np.bincount(holders[hits > 0], minlength=len(values)).clip(0, 1)])
    text = values.cast(pa.string())
    seen = {fold(value): value for value in pc.unique(text).drop_null().to_pylist()}
    wanted = history.equals or ""
    if fold(wanted) not in seen and not plan.frozen:
        hint = suggest(wanted, seen.values())
        raise ConfigError(f"is {wanted}, which {history.of} never is. {hint}", (*key, "equals"))
    equal = pc.equal(text, seen.get(fold(wanted), wanted))
    return (pc.fill_null(equal, False) if plan.role(history.of) == "item" else equal).cast(pa.int64())
