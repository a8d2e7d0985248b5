"""What was found, and what could not be shown."""

from typing import Any

from rulemill.errors import listing
from rulemill.report.overview import unconfirmed
from rulemill.report.section import grouped
from rulemill.store.database import Connection, rows
from rulemill.text import plural

_ITEMS = """SELECT item, "column", count, "column" IS NOT DISTINCT FROM (SELECT target FROM split) AS is_class,
    item IN (SELECT unnest(antecedent || consequent) FROM rules WHERE verdict = 'confirmed') AS confirmed
    FROM items WHERE kind IN ('range', 'category', 'state') ORDER BY item"""


def summarise(connection: Connection, tables: set[str]) -> dict[str, Any]:
    unshown, items = [], rows(connection, _ITEMS)
    if bare := [item for item in items if item["is_class"] and not item["confirmed"]]:
        classes = listing((f"{row['item']} ({plural(row['count'], 'mined record')})" for row in bare), 8)
        unshown.append(f"Nothing was confirmed to go with {classes}.")
    if reasons := unconfirmed(connection):
        counted = listing((f"{count:,} for “{why}”" for why, count in reasons.items()), 8)
        unshown.append(f"{plural(sum(reasons.values()), 'rule')} could not be confirmed: {counted}.")
    columns = grouped([item for item in items if not item["is_class"]], "column")
    if unused := [name for name, own in columns.items() if not any(item["confirmed"] for item in own)]:
        unshown.append(f"No confirmed rule involves {listing(unused, 12)}.")
    if "grader_metrics" in tables:
        unshown += [
            row["sentence"]
            for row in rows(connection, "FROM grader_metrics WHERE model = 'rule_list' AND beats_guessing IS NOT true")
        ]
    return {"findings": rows(connection, "FROM findings ORDER BY rank"), "unshown": unshown}
