"""All the rules, packed for the page's script, so that its filters give true counts. A rule takes about 15 bytes."""

import base64
import zlib
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulemill.report.section import descriptions
from rulemill.sql import Connection, rows

MOST_RULES = 300_000
MOST_NAMED = 10_000  # the best rules have their ids too, which would double the size of the rest
ID_LENGTH = 16
_BEST_FIRST = """rank NULLS LAST, verdict <> 'confirmed', verdict = 'redundant',
    holdout_lower * lift / confidence DESC NULLS LAST, lift DESC, rule_id"""
# Whole numbers, with 0 for null where there is one. What has a threshold is rounded down, so that it stays exact.
_NUMBERS = {
    "count": "count",
    "support": "round(support * 1e6)",
    "confidence": "floor(confidence * 1e4 + 1e-6)",
    "lift": "least(floor(lift * 1e3 + 1e-6), 4e9)",
    "holdout": "coalesce(1 + round(holdout_confidence * 1e3), 0)",
    "theme": "coalesce(cluster, 0)",
}
# An event or a group is filtered by itself, since they all share a column.
_ITEMS = """SELECT item, name, [if(kind IN ('event', 'group'), item, "column")] AS columns FROM items"""
_SEARCHED = """SELECT item, NULL AS name, list_filter(
    if(kind = 'present', "values", ["column", other]), lambda name: name NOT NULL) AS columns FROM conditions"""


def packed(connection: Connection, tables: set[str]) -> dict[str, Any]:
    """The best first, which puts the findings at their ranks."""
    rules = _best(connection, tables)
    sides = pa.chunked_array([*rules["antecedent"].chunks, *rules["consequent"].chunks], pa.list_(pa.string()))
    items = pc.list_flatten(sides).combine_chunks().dictionary_encode()
    statuses = rules["status"].combine_chunks().dictionary_encode()
    named = rules.slice(0, MOST_NAMED)
    parents = pc.index_in(pc.utf8_slice_codeunits(named["reason"], -ID_LENGTH), rules["rule_id"].combine_chunks())
    columns = {name: rules[name] for name in _NUMBERS} | {
        "status": statuses.indices,
        "lengths": pc.list_value_length(sides),  # of every antecedent, and then of every consequent
        "items": items.indices,
        "parents": pc.add(parents, 1).fill_null(0),
    }
    return {
        "columns": {name: _compressed(column.to_numpy()) for name, column in columns.items()},
        "ids": "".join(named["rule_id"].to_pylist()),
        "statuses": [status.split() for status in statuses.dictionary.to_pylist()],
        "items": _described(connection, tables, items.dictionary.to_pylist()),
    }


def _best(connection: Connection, tables: set[str]) -> pa.Table:
    clusters = "rule_clusters" if "rule_clusters" in tables else "(SELECT '' AS rule_id, 0 AS cluster)"
    numbers = ", ".join(f"({expression})::UINTEGER AS {name}" for name, expression in _NUMBERS.items())
    return connection.sql(f"""
        SELECT rule_id, antecedent, consequent, reason, concat_ws(' ', verdict, reason_code) AS status, {numbers}
        FROM (SELECT * FROM rules
            LEFT JOIN (SELECT rule_id, rank FROM findings) USING (rule_id) LEFT JOIN {clusters} USING (rule_id)
            ORDER BY {_BEST_FIRST} LIMIT {MOST_RULES})""").to_arrow_table()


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
