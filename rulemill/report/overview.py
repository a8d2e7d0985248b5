"""A run in a few sentences, for the terminal and the top of the report."""

from dataclasses import dataclass, field
from typing import Any

from rulemill.errors import BLANK_CLASS, listing
from rulemill.report import sentences
from rulemill.store.database import Connection, rows
from rulemill.text import percent, plural

_HOLDOUT = {"random": "at random", "time": "the latest", "row": "the last rows", "group": "whole groups"}


@dataclass
class Overview:
    account: list[str] = field(default_factory=list)  # what happened to the rows, columns and rules
    findings: list[str] = field(default_factory=list)
    instead: str | None = None  # why there are no findings
    themes: list[str] = field(default_factory=list)  # a sentence on the map, then one for each cluster
    networks: list[str] = field(default_factory=list)
    risk: list[str] = field(default_factory=list)
    graders: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)


def overview(connection: Connection) -> Overview:
    """It tells as much as the tables allow, since a run may have stopped early."""
    tables, told = {row["name"] for row in rows(connection, "SHOW TABLES")}, Overview()
    if "reading" in tables:
        told.account += _reading(connection)
    if "clean" in tables:
        told.account.append(_cleaning(connection))
    if "unreadable" in tables:
        told.account += _states(connection)
    only_risk = "risk_scores" in tables and "rules" not in tables
    if "split" in tables and (not only_risk or "models" in tables):
        told.account.append(_split(rows(connection, "FROM split")[0], "Learned from" if only_risk else "Mined"))
    if "left_out" in tables and not only_risk:
        reasons = rows(
            connection, 'SELECT reason, list("column" ORDER BY "column") names FROM left_out GROUP BY 1 ORDER BY 1'
        )
        unmined = "; ".join(f"{listing(row['names'])} ({row['reason']})" for row in reasons)
        told.account += [f"Not mined: {unmined}."] if reasons else []
    if "taxonomy_nodes" in tables:
        lacking = [row["node"] for row in rows(connection, "FROM taxonomy_nodes WHERE lacking")]
        told.account += [f"Not in the taxonomy, and mined as they are: {listing(lacking, 8)}."] if lacking else []
    if "rules" in tables:
        told.account += _rules(connection)
    if "cautions" in tables:
        told.cautions = [row["message"] for row in rows(connection, "FROM cautions")]
    if "findings" in tables:
        told.findings = [row["sentence"] for row in rows(connection, "FROM findings ORDER BY rank")]
        told.instead = None if told.findings else _why_none(connection)
    for part, table in (("themes", "map"), ("networks", "models"), ("risk", "risk_scores")):
        if table in tables:
            setattr(told, part, getattr(sentences, part)(connection))
    if "grader_metrics" in tables:
        ours, *others = rows(connection, "FROM grader_metrics")
        names = {"profile": "matching profiles", "tree": "a decision tree", "commonest": "the commonest class"}
        beside = (
            f"{names[row['model']]} {percent(row['balanced_accuracy'])} and {percent(row['accuracy'])}"
            for row in others
        )
        told.graders = [ours["sentence"], f"The same two figures for {'; '.join(beside)}."]
    return told


def _reading(connection: Connection) -> list[str]:
    """Only the decisions that a plain CSV file would not have needed."""
    plain = {"encoding utf-8", "encoding utf-8-sig", "encoding ascii", "separator comma", "header_row 1"}
    found = dict.fromkeys(f"{row['name']} {row['value']}" for row in rows(connection, "FROM reading"))
    decisions = [decision for decision in found if decision not in plain]
    return [f"Read with: {listing(decisions, 8)}."] if decisions else []


def _cleaning(connection: Connection) -> str:
    def tally(what: str, count: str, table: str) -> tuple[int, str]:
        found = rows(connection, f"SELECT {what} AS what, {count} AS n FROM {table} GROUP BY 1 ORDER BY 2 DESC, 1")
        detail = listing((f"{row['n']:,}: {row['what']}" for row in found), 3)
        return sum(row["n"] for row in found), f" ({detail})" if found else ""

    kept = rows(connection, "SELECT count(*) AS n FROM clean")[0]["n"]
    aside, why = tally("""concat_ws(' ', "column", reason)""", "count(*)", "quarantine")
    repaired, how = tally("repair", "sum(count)", "repairs")
    made = f" Made {plural(repaired, 'repair')}{how}." if repaired else ""
    return f"Kept {plural(kept, 'row')} and set aside {aside:,}{why}.{made}"


def _states(connection: Connection) -> list[str]:
    query = 'SELECT "column", state, count(*) n FROM unreadable WHERE state NOT NULL GROUP BY ALL ORDER BY n DESC, 1, 2'
    states = [f"{row['column']} is {row['state']} in {plural(row['n'], 'row')}" for row in rows(connection, query)]
    return [f"Kept words among numbers as states: {listing(states)}."] if states else []


def _split(split: dict[str, Any], verb: str) -> str:
    which = _HOLDOUT[split["by"]] + ", since neighbouring rows are alike" * split["spells"]
    kept = f"kept back {split['holdout']:,} ({which})" if split["holdout"] else "kept none back"
    unlabelled = f" Left out {split['unlabelled']:,} whose {split['target']} is missing." if split["unlabelled"] else ""
    unlabelled += f" {BLANK_CLASS}" * (2 * split["unlabelled"] > split["mined"] + split["holdout"])
    return f"{verb} {plural(split['mined'], 'record')} and {kept}.{unlabelled}"


def _rules(connection: Connection) -> list[str]:
    counts = dict(connection.execute("SELECT verdict, count(*) FROM rules GROUP BY 1").fetchall())
    verdicts = [f"{counts[v]:,} {v}" for v in ("confirmed", "unconfirmed", "redundant") if v in counts]
    lines = [f"Found {plural(sum(counts.values()), 'rule')}{': ' if verdicts else ''}{', '.join(verdicts)}."]
    chosen = []
    for used in rows(connection, "FROM thresholds WHERE chosen"):
        subject = " ".join(filter(None, [used["group"], used["consequent"]]))
        confidence = "above the base rate" if used["min_confidence"] is None else f"{used['min_confidence']:.3g}"
        chosen.append(f"{subject} support {used['min_support']:.2g} and confidence {confidence}".strip())
    return lines + ([f"Chose thresholds: {listing(chosen, 3)}."] if chosen else [])


def unconfirmed(connection: Connection) -> dict[str, int]:
    """The number of rules for each reason, the commonest first."""
    why = "CASE WHEN reason LIKE 'no better than rule%' THEN 'no better than a simpler rule' ELSE reason END"
    query = f"SELECT {why}, count(*) FROM rules WHERE reason NOT NULL GROUP BY 1 ORDER BY 2 DESC, 1"
    return dict(connection.execute(query).fetchall())


def _why_none(connection: Connection) -> str:
    if rows(connection, "FROM rules WHERE verdict = 'confirmed' LIMIT 1"):
        return "Every confirmed rule is one that findings.known lists, or is not about the target."
    if reasons := unconfirmed(connection):
        counted = listing(f"{count:,}: {why}" for why, count in reasons.items())
        return f"No rule was confirmed, so on this evidence none is better than guessing ({counted})."
    if rows(connection, "FROM support_curve"):
        return "No rule reaches mining.min_lift. Lower it."
    limits = rows(
        connection,
        """SELECT (SELECT count(DISTINCT CASE kind WHEN 'event' THEN item ELSE "column" END) FROM items) sources,
        (SELECT max(count) FROM (FROM items ORDER BY count DESC OFFSET 1)) reachable,
        min(min_count) needed FROM thresholds""",
    )[0]
    if limits["sources"] < 2:
        return "There are no rules, because a rule needs two columns or items that can be mined."
    if limits["needed"] and limits["reachable"] < limits["needed"]:
        return "No two items reach the support, so there are no rules. Lower mining.min_support."
    return (
        "No rule meets the settings. Lower mining.min_support or mining.min_confidence, "
        "or loosen any limits on the antecedent and the consequent."
    )
