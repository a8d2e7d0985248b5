"""Everything that the report shows, as plain values."""

from typing import Any

from rulemill.report.overview import overview
from rulemill.report.sections import bins, cleaning, findings, grading, networks, risk, rules, taxonomy, themes
from rulemill.store.database import Connection, rows

_SECTIONS = {  # in the page's order, by the table that each needs
    "findings": findings,
    "columns": cleaning,
    "bins": bins,
    "rules": rules,
    "grader_metrics": grading,
    "taxonomy_nodes": taxonomy,
    "map": themes,
    "models": networks,
    "risk_scores": risk,
}


def summarise(connection: Connection) -> dict[str, Any]:
    """By section. One with nothing to show is left out, and so are bins that nothing was mined from."""
    tables = {row["name"] for row in rows(connection, "SHOW TABLES")}
    tables -= set() if "rules" in tables else {"bins"}
    found = {
        own.__name__.rpartition(".")[2]: own.summarise(connection, tables)
        for table, own in _SECTIONS.items()
        if table in tables
    }
    return {"overview": overview(connection), "sections": {name: shown for name, shown in found.items() if shown}}
