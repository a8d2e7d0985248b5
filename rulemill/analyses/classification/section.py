"""The classifiers, their confusion matrices, and the classes' profiles."""

from typing import Any

from rulemill.language import N_, _
from rulemill.report import charts
from rulemill.report.charts import BLUE, Chart
from rulemill.report.section import Section, excerpt, grouped
from rulemill.sql import Connection, rows
from rulemill.text import percent

MOST_CLASSES, MOST_COLUMNS = 25, 10
MOST_WRITTEN = 12  # classes whose cells have room for their counts
_TITLES = {
    "rule_list": N_("The rule list's answers"),
    "profile": N_("The answers from matching profiles"),
    "tree": N_("A decision tree's answers"),
    "commonest": N_("Always answering with the commonest class"),
}


def values(connection: Connection, _tables: set[str]) -> dict[str, Any]:
    recall = grouped(rows(connection, "FROM grader_recall"), "model")
    by_size = sorted(recall["rule_list"], key=lambda row: -row["records"])
    largest = {row["actual"] for row in by_size[:MOST_CLASSES]}

    confusion = grouped(rows(connection, "FROM confusion"), "model")
    matrices = {
        model: _confusion_matrix(model, [row for row in classes if row["actual"] in largest], confusion.get(model, []))
        for model, classes in recall.items()
    }
    most_telling_first = 'FROM profiles ORDER BY consequent, confidence - base_rate DESC, "column"'
    profiles = grouped(rows(connection, most_telling_first), "consequent")
    return {
        "graders": rows(connection, "FROM grader_metrics"),
        "matrices": matrices,
        "cut": len(by_size) > MOST_CLASSES or any(len(profile) > MOST_COLUMNS for profile in profiles.values()),
        "rule_list": excerpt(connection, "rule_list"),
        "profiles": {name: profile[:MOST_COLUMNS] for name, profile in profiles.items() if name in largest},
    }


def _confusion_matrix(model: str, classes: list[dict], cells: list[dict]) -> Chart:
    """A row for each true class, with the count of each answer."""
    by_pair = {(cell["actual"], cell["predicted"]): cell["count"] for cell in cells}
    names = [row["actual"] for row in classes]
    counts, shares, hovers = [], [], []
    for row in classes:
        answers = {answer: by_pair.get((row["actual"], answer), 0) for answer in names}
        counts.append([f"{count:,}" for count in answers.values()])
        shares.append([count / (row["records"] or 1) for count in answers.values()])
        hovers.append([_hover(row, answer, count) for answer, count in answers.items()])
    heatmap = charts.heatmap(shares, BLUE, hovers, counts if len(names) <= MOST_WRITTEN else None, zmin=0, zmax=1)
    layout = charts.rows_layout(names, charts.category_axis(names, _("answer")))
    layout["yaxis"] |= charts.axis(_("true class"))
    layout["height"] += charts.FRAME_HEIGHT
    return Chart(
        name=f"confusion {model}",
        title=_(_TITLES[model]),
        traces=[heatmap],
        layout=layout,
        note=_("Right answers lie on the diagonal. The shade is a cell's share of its row."),
    )


def _hover(true_class: dict, answer: str, count: int) -> str:
    records = true_class["records"]
    figures = {"count": f"{count:,}", "records": f"{records:,}", "share": percent(count / (records or 1))}
    return charts.hover(
        _("%(actual)s, answered as %(answer)s", actual=true_class["actual"], answer=answer),
        _("%(count)s of %(records)s (%(share)s)", **figures),
    )


SECTIONS = [Section("grading", N_("Grading"), "grader_metrics", values, "analyses/classification/section.html")]
