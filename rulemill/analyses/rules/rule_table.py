"""All the rules, packed for the page's script, so that its filters give true counts. A rule takes about 10 bytes."""

import base64
import zlib
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulemill.analyses.rules.wording import REASONS
from rulemill.report.section import descriptions
from rulemill.sql import Connection, rows

MOST_RULES = 300_000
MOST_NAMED = 10_000  # the best rules have their ids too, which would double the size of the rest
ID_LENGTH = 16
VERDICTS = ("confirmed", "unconfirmed", "redundant")  # the best first
# Whole numbers, with 0 for null where there is one. What has a threshold is rounded down, so that it stays exact.
_NUMBERS = {
    "count": "count",
    "support": "round(support * 1e6)",
    "confidence": "floor(confidence * 1e4 + 1e-6)",
    "lift": "least(floor(lift * 1e3 + 1e-6), 4e9)",
    "holdout": "coalesce(1 + round(holdout_confidence * 1e3), 0)",
    "verdict": f"list_position({list(VERDICTS)}, verdict) - 1",
    "reason": f"coalesce(list_position({list(REASONS)}, reason_code), 0)",
}
_PROMISE = "coalesce(holdout_lower * lift / confidence, -1)"  # the lower bound of the lift on the holdout
# An event or a group is filtered by itself, since they all share a column.
_ITEMS = """SELECT item, name, [if(kind IN ('event', 'group'), item, "column")] AS columns FROM items"""
_SEARCHED = """SELECT item, NULL AS name, list_filter(
    if(kind = 'present', "values", ["column", other]), lambda name: name NOT NULL) AS columns FROM conditions"""


def packed(connection: Connection, tables: set[str]) -> dict[str, Any]:
    """The best first, which puts the findings at their ranks."""
    numbers = ", ".join(f"({expression})::UINTEGER AS {name}" for name, expression in _NUMBERS.items())
    query = (
        f"SELECT rule_id, antecedent, consequent, rules.reason AS words, {_PROMISE} AS promise, {numbers} FROM rules"
    )
    rules = connection.sql(query).to_arrow_table()
    rules = rules.append_column("theme", [_looked_up(connection, tables, "rule_clusters", "cluster", rules)])
    order = _best_first(rules, ranks=_looked_up(connection, tables, "findings", "rank", rules))[:MOST_RULES]

    sides = pa.chunked_array([*rules["antecedent"].chunks, *rules["consequent"].chunks])
    items = pc.list_flatten(sides).dictionary_encode().combine_chunks()
    ends = np.cumsum(np.append(0, pc.list_value_length(sides)), dtype=np.int32)
    in_order = pa.ListArray.from_arrays(ends, items.indices).take(np.append(order, order + len(rules)))

    ids = rules["rule_id"].take(order[:MOST_NAMED]).combine_chunks()
    parents = pc.index_in(pc.utf8_slice_codeunits(rules["words"].take(order[:MOST_NAMED]), -ID_LENGTH), ids)
    columns = {name: rules[name].to_numpy()[order] for name in (*_NUMBERS, "theme")} | {
        "lengths": in_order.value_lengths().to_numpy(),  # of every antecedent, and then of every consequent
        "items": in_order.values.to_numpy(),
        "parents": parents.fill_null(-1).to_numpy() + 1,
    }
    return {
        "columns": {name: _compressed(column) for name, column in columns.items()},
        "ids": "".join(ids.to_pylist()),
        "verdicts": VERDICTS,
        "reasons": [None, *REASONS],
        "items": _described(connection, tables, items.dictionary.to_pylist()),
    }


def _looked_up(connection: Connection, tables: set[str], table: str, column: str, rules: pa.Table) -> np.ndarray:
    """For each rule, its number in another table, or 0."""
    if table not in tables:
        return np.zeros(len(rules), int)
    ids, numbers = connection.sql(f"SELECT rule_id, {column} FROM {table}").to_arrow_table().columns
    return numbers.take(pc.index_in(rules["rule_id"], ids.combine_chunks())).fill_null(0).to_numpy()


def _best_first(rules: pa.Table, ranks: np.ndarray) -> np.ndarray:
    """DuckDB takes several times as long, since it would move the lists. Ties keep the table's falling lift."""
    findings_first = np.where(ranks > 0, ranks, len(rules) + 1)
    return np.lexsort([-rules["promise"].to_numpy(), rules["verdict"].to_numpy(), findings_first])


def _described(connection: Connection, tables: set[str], items: list[str]) -> list[dict[str, Any]]:
    searched = rows(connection, _SEARCHED) if "conditions" in tables else []
    known = {row["item"]: row for row in searched + rows(connection, _ITEMS)}
    meanings = descriptions(connection, tables)
    return [known[item] | {"description": meanings.get(item)} for item in items]


def _compressed(numbers: np.ndarray) -> str:
    """All the lowest bytes first, then all the next, since like bytes compress best together."""
    planes = numbers.astype("<u4").view(np.uint8).reshape(-1, 4).T
    compressor = zlib.compressobj(level=1, strategy=zlib.Z_RLE)
    return base64.b64encode(compressor.compress(planes.tobytes()) + compressor.flush()).decode()
