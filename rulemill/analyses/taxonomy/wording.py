"""The taxonomy in words."""

from rulemill.errors import listing
from rulemill.report.overview import Summary
from rulemill.sql import Connection, rows


def summarise(connection: Connection, tables: set[str]) -> Summary | None:
    if "taxonomy_nodes" not in tables:
        return None
    lacking = [row["node"] for row in rows(connection, "FROM taxonomy_nodes WHERE lacking")]
    if not lacking:
        return None
    return Summary("Taxonomy", account=[f"Not in the taxonomy, and mined as they are: {listing(lacking, 8)}."])
