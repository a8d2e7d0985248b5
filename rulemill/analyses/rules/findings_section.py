"""What was found, and what could not be shown."""

from collections.abc import Iterator
from typing import Any

from rulemill.analyses.rules.wording import unconfirmed
from rulemill.errors import listing
from rulemill.report.section import grouped
from rulemill.sql import Connection, rows
from rulemill.text import plural

_ITEMS = """SELECT item, "column", count,
    coalesce(list_contains((SELECT targets FROM split), "column"), false) AS is_class,
    item IN (SELECT unnest(antecedent || consequent) FROM rules WHERE verdict = 'confirmed') AS confirmed
    FROM items WHERE kind IN ('range', 'category', 'state') ORDER BY item"""


def values(connection: Connection, tables: set[str]) -> dict[str, Any]:
    return {"findings": rows(connection, "FROM findings ORDER BY rank"), "unshown": list(_unshown(connection, tables))}


def _unshown(connection: Connection, tables: set[str]) -> Iterator[str]:
    items = rows(connection, _ITEMS)
    if "conditions" in tables:  # a column that a finding names is not among what could not be shown
        parts = rows(connection, "FROM conditions JOIN findings USING (rank)")
        named = {name for part in parts if part["side"] == "antecedent" for name in (part["column"], part["other"])}
        named |= {part["consequent"] for part in parts}
        items = [item for item in items if named.isdisjoint([item["column"], item["item"]])]
    if classes := [item for item in items if item["is_class"] and not item["confirmed"]]:
        sizes = (f"{item['item']} ({plural(item['count'], 'mined record')})" for item in classes)
        yield f"Nothing was confirmed to go with {listing(sizes, 8)}."
    if reasons := unconfirmed(connection):
        counts = (f"{count:,} for “{reason}”" for reason, count in reasons.items())
        yield f"{plural(sum(reasons.values()), 'rule')} could not be confirmed: {listing(counts, 8)}."
    columns = grouped([item for item in items if not item["is_class"]], "column")
    if unused := [name for name, members in columns.items() if not any(item["confirmed"] for item in members)]:
        yield f"No confirmed rule involves {listing(unused, 12)}."
    if "grader_metrics" in tables:
        failed = rows(connection, "FROM grader_metrics WHERE model = 'rule_list' AND beats_guessing IS NOT true")
        yield from (row["sentence"] for row in failed)
