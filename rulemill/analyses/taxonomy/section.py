"""The taxonomy as a tree, in which a node with several parents stands under each."""

from itertools import count
from typing import Any

from rulemill.language import N_
from rulemill.report.section import Section, descriptions, grouped
from rulemill.sql import Connection, rows

MOST_LINES = 1_000
_EDGES = """FROM taxonomy_edges JOIN taxonomy_nodes ON child = node
    JOIN (SELECT node, max(count) AS count FROM items GROUP BY 1) USING (node)
    WHERE listed ORDER BY count DESC, node"""


def values(connection: Connection, tables: set[str]) -> dict[str, Any]:
    children = grouped(rows(connection, _EDGES), "parent")
    line_numbers = count(1)

    def below(node: str) -> list[dict]:
        shown = [child for child in children.get(node, ()) if next(line_numbers) <= MOST_LINES]
        return [child | {"children": below(child["node"])} for child in shown]

    [root] = rows(connection, "FROM taxonomy_nodes LIMIT 1")
    tree = below(root["node"])
    lines = next(line_numbers) - 1
    lacking = [row["node"] for row in rows(connection, "FROM taxonomy_nodes WHERE lacking")]
    meanings = descriptions(connection, tables)
    return {"root": root, "tree": tree, "cut": lines > MOST_LINES, "lacking": lacking, "meanings": meanings}


SECTIONS = [Section("taxonomy", N_("Taxonomy"), "taxonomy_nodes", values, "analyses/taxonomy/section.html")]
