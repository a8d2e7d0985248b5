"""Everything that the report shows, as plain values."""

from typing import Any

from rulemill.analyses.classification import section as grading
from rulemill.analyses.maps import section as themes
from rulemill.analyses.networks import section as networks
from rulemill.analyses.risk import section as risk
from rulemill.analyses.rules import findings_section as findings
from rulemill.analyses.rules import rules_section as rules
from rulemill.analyses.taxonomy import section as taxonomy
from rulemill.report import bins, cleaning
from rulemill.report.overview import overview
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
_NAMES = dict(
    zip(
        _SECTIONS,
        ["findings", "cleaning", "bins", "rules", "grading", "taxonomy", "themes", "networks", "risk"],
        strict=True,
    )
)


def summarise(connection: Connection) -> dict[str, Any]:
    """By section. One with nothing to show is left out, and so are bins that nothing was mined from."""
    tables = {row["name"] for row in rows(connection, "SHOW TABLES")}
    tables -= set() if "rules" in tables else {"bins"}
    found = {_NAMES[table]: own.summarise(connection, tables) for table, own in _SECTIONS.items() if table in tables}
    return {"overview": overview(connection), "sections": {name: shown for name, shown in found.items() if shown}}
