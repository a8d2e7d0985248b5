"""The weights with their sensitivity, the consistency of the judgements, and the riskiest records."""

from typing import Any

from rulemill.report.section import Section, excerpt
from rulemill.sql import Connection, rows


def values(connection: Connection, _tables: set[str]) -> dict[str, Any]:
    nodes, depths = rows(connection, "FROM risk_weights"), dict[str, int]()
    moves = {row["node"]: row for row in rows(connection, "FROM risk_sensitivity")}
    for node in nodes:
        depths[node["node"]] = depths.get(node["parent"], -1) + 1
        node |= {"depth": depths[node["node"]], "moves": moves.get(node["node"], {})}
    scores = excerpt(connection, "risk_scores", "rank NULLS LAST, source_row", 30)
    return {
        "nodes": nodes,
        "consistency": excerpt(connection, "risk_consistency"),
        "scores": scores,
        "grades": rows(connection, "FROM risk_grades"),
    }


SECTIONS = [Section("risk", "Risk", "risk_scores", values, "analyses/risk/section.html")]
