"""The weights with their sensitivity, the consistency of the judgements, and the riskiest sites and records."""

from typing import Any

from rulemill.report.section import Section, excerpt
from rulemill.sql import Connection, rows

MOST_RECORDS = 30


def values(connection: Connection, tables: set[str]) -> dict[str, Any]:
    nodes = rows(connection, "FROM risk_weights")
    moves = {row["node"]: row for row in rows(connection, "FROM risk_sensitivity")}
    depths: dict[str, int] = {}
    for node in nodes:  # a parent comes before its children
        name = node["node"]
        depths[name] = depths.get(node["parent"], -1) + 1
        node |= {"depth": depths[name], "moves": moves.get(name, {})}
    has_sites = "risk_sites" in tables
    return {
        "nodes": nodes,
        "consistency": excerpt(connection, "risk_consistency"),
        "scores": excerpt(connection, "risk_scores", "rank NULLS LAST, source_row", MOST_RECORDS),
        "sites": excerpt(connection, "risk_sites", "rank NULLS LAST, site", MOST_RECORDS) if has_sites else None,
        "forces": rows(connection, "FROM risk_forces") if "risk_forces" in tables else [],
        "grades": rows(connection, "FROM risk_grades"),
    }


SECTIONS = [Section("risk", "Risk", "risk_scores", values, "analyses/risk/section.html")]
