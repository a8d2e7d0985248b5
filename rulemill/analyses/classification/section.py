"""The graders, their confusion matrices, and the classes' profiles."""

from typing import Any

from rulemill.report.section import Section, excerpt, grouped
from rulemill.sql import Connection, rows

MOST_CLASSES, MOST_COLUMNS = 25, 30


def values(connection: Connection, _tables: set[str]) -> dict[str, Any]:
    cells = {
        (row["model"], row["actual"], row["predicted"]): row["count"] for row in rows(connection, "FROM confusion")
    }
    recall, graders = grouped(rows(connection, "FROM grader_recall"), "model"), rows(connection, "FROM grader_metrics")
    largest = {row["actual"] for row in sorted(recall["rule_list"], key=lambda row: -row["records"])[:MOST_CLASSES]}
    for grader in graders:
        classes = [row for row in recall[grader["model"]] if row["actual"] in largest]
        grader["matrix"] = [
            row | {"cells": [cells.get((grader["model"], row["actual"], to["actual"]), 0) for to in classes]}
            for row in classes
        ]
    profiles = grouped(
        rows(connection, 'FROM profiles ORDER BY consequent, confidence - base_rate DESC, "column"'), "consequent"
    )
    return {
        "graders": graders,
        "cut": len(recall["rule_list"]) > MOST_CLASSES or any(len(own) > MOST_COLUMNS for own in profiles.values()),
        "rule_list": excerpt(connection, "rule_list"),
        "profiles": {name: own[:MOST_COLUMNS] for name, own in profiles.items() if name in largest},
    }


SECTIONS = [Section("grading", "Grading", "grader_metrics", values, "analyses/classification/section.html")]
