"""The taxonomy as a tree, in which a node with several parents stands under each."""

from itertools import count
from typing import Any

from rulemill.report.section import Section, grouped
from rulemill.sql import Connection, rows

MOST_LINES = 1_000


def values(connection: Connection, _tables: set[str]) -> dict[str, Any]:
    held = "SELECT node, max(count) AS count FROM items GROUP BY 1"
    nodes = f"taxonomy_edges JOIN taxonomy_nodes ON child = node JOIN ({held}) USING (node)"
    query = f"FROM {nodes} WHERE listed ORDER BY count DESC, node"
    children, lines = grouped(rows(connection, query), "parent"), count(1)

    def below(node: str) -> list[dict]:
        kept = [row for row in children.get(node, ()) if next(lines) <= MOST_LINES]
        return [row | {"children": below(row["node"])} for row in kept]

    root = rows(connection, "FROM taxonomy_nodes LIMIT 1")[0]
    lacking = [row["node"] for row in rows(connection, "FROM taxonomy_nodes WHERE lacking")]
    return {"root": root, "tree": below(root["node"]), "cut": next(lines) > MOST_LINES + 1, "lacking": lacking}


SECTIONS = [Section("taxonomy", "Taxonomy", "taxonomy_nodes", values, "analyses/taxonomy/section.html")]
