"""Everything that the report shows, as plain values."""

from typing import Any

from rulemill.report.overview import overview
from rulemill.store.database import Connection, rows

MOST_ROWS = 200  # in any table of the page; the database has the rest

_SECTIONS = {
    "findings": "FROM findings ORDER BY rank",
    "rules": """FROM rules ORDER BY verdict <> 'confirmed', verdict = 'redundant',
        holdout_lower * holdout_lift / nullif(holdout_confidence, 0) DESC NULLS LAST, lift DESC, rule_id""",
    "thresholds": "FROM thresholds",
    "reading": "FROM reading",
    "repairs": "FROM repairs",
    "quarantine": "FROM quarantine",
    "fills": "FROM fills",
    "columns": "FROM columns",
}


def summarise(connection: Connection) -> dict[str, Any]:
    summary: dict[str, Any] = {"overview": overview(connection), "totals": {}}
    tables = {row["name"] for row in rows(connection, "SHOW TABLES")}
    for name, query in _SECTIONS.items():
        if name not in tables:
            summary[name], summary["totals"][name] = [], 0
            continue
        summary[name] = rows(connection, f"{query} LIMIT {MOST_ROWS}")
        summary["totals"][name] = rows(connection, f"SELECT count(*) n FROM {name}")[0]["n"]
    summary["left_out"] = {row["column"]: row["reason"] for row in rows(connection, "FROM left_out")}
    summary["bins"] = {}
    for row in rows(connection, "FROM bins"):
        summary["bins"].setdefault(row["column"], []).append(row | {"label": row["item"][len(row["column"]) + 1 :]})
    summary["curve"] = rows(connection, "FROM support_curve") if "rules" in tables else []
    graded = summary["overview"].graders
    summary["graders"] = [_grader(connection, row) for row in rows(connection, "FROM grader_metrics")] if graded else []
    summary["rule_list"] = rows(connection, "FROM rule_list") if graded else []
    summary["totals"]["rule_list"] = len(summary["rule_list"])
    summary["profiles"] = {}
    for row in rows(connection, "FROM profiles") if graded else []:
        summary["profiles"].setdefault(row["consequent"], []).append(row)
    return summary


def _grader(connection: Connection, metrics: dict[str, Any]) -> dict[str, Any]:
    """A grader's figures, with its confusion matrix as a row per true class."""
    own = f"WHERE model = '{metrics['model']}'"
    cells = {(row["actual"], row["predicted"]): row["count"] for row in rows(connection, f"FROM confusion {own}")}
    classes = rows(connection, f"FROM grader_recall {own}")
    matrix = [row | {"cells": [cells.get((row["actual"], to["actual"]), 0) for to in classes]} for row in classes]
    return metrics | {"matrix": matrix}
