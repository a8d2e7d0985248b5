"""The map and its themes in words."""

from rulemill.report.overview import Summary
from rulemill.sql import Connection, rows
from rulemill.text import percent, plural
lazy from rulemill.analyses.maps.model import RuleMap

WELL_APART, LOOSELY_APART = 0.5, 0.25  # silhouettes, as Kaufman and Rousseeuw read them


def rule_map(fitted: RuleMap) -> str:
    all_confirmed = fitted.confirmed == len(fitted.rules)
    subject = plural(len(fitted.rules), "confirmed rule" if all_confirmed else "rule")
    if not fitted.themes:
        return f"With {subject}, there is too little to cluster."
    if not all_confirmed:
        subject += f", of which {fitted.confirmed:,} confirmed,"
    sentence = f"{subject} form {plural(len(fitted.clusters), 'theme')} by the {fitted.distance} distance"
    if (silhouette := fitted.themes.silhouette) is not None:
        apart = "well" if silhouette > WELL_APART else "loosely" if silhouette > LOOSELY_APART else "hardly"
        sentence += f", {apart} apart (silhouette {silhouette:.2f})"
    if fitted.wanted_count and len(fitted.clusters) < fitted.wanted_count:
        sentence += f". The map tells no more apart, though clustering.count is {fitted.wanted_count}"
    return f"{sentence}."


def summarise(connection: Connection, tables: set[str]) -> Summary | None:
    if "map" not in tables:
        return None
    lines = [row["sentence"] for row in rows(connection, "FROM map")]
    themes = [
        f"{row['label']} ({plural(row['rules'], 'rule')}, covering {percent(row['coverage'])} of the records)"
        for row in rows(connection, "FROM clusters")
    ]
    return Summary("Themes", lines, numbered=themes, highlights=lines, artifact="clusters")
