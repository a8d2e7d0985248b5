"""The graders, their confusion matrices, and the classes' profiles."""

from typing import Any

from rulemill.report.section import Section, excerpt, grouped
from rulemill.sql import Connection, rows

MOST_CLASSES, MOST_COLUMNS = 25, 30


def values(connection: Connection, _tables: set[str]) -> dict[str, Any]:
    recall = grouped(rows(connection, "FROM grader_recall"), "model")
    by_size = sorted(recall["rule_list"], key=lambda row: -row["records"])
    largest = {row["actual"] for row in by_size[:MOST_CLASSES]}

    confusion = grouped(rows(connection, "FROM confusion"), "model")
    graders = rows(connection, "FROM grader_metrics")
    for grader in graders:
        classes = [row for row in recall[grader["model"]] if row["actual"] in largest]
        grader["matrix"] = _confusion_matrix(classes, confusion.get(grader["model"], []))

    most_telling_first = 'FROM profiles ORDER BY consequent, confidence - base_rate DESC, "column"'
    profiles = grouped(rows(connection, most_telling_first), "consequent")
    return {
        "graders": graders,
        "cut": len(by_size) > MOST_CLASSES or any(len(profile) > MOST_COLUMNS for profile in profiles.values()),
        "rule_list": excerpt(connection, "rule_list"),
        "profiles": {name: profile[:MOST_COLUMNS] for name, profile in profiles.items() if name in largest},
    }


def _confusion_matrix(classes: list[dict], cells: list[dict]) -> list[dict]:
    """A row for each actual class, with the count of each answer."""
    counts = {(cell["actual"], cell["predicted"]): cell["count"] for cell in cells}
    names = [row["actual"] for row in classes]
    return [row | {"cells": [counts.get((row["actual"], answer), 0) for answer in names]} for row in classes]


SECTIONS = [Section("grading", "Grading", "grader_metrics", values, "analyses/classification/section.html")]
