"""Each finding with its evidence, and what could not be shown."""

from collections.abc import Iterator
from typing import Any

from rulemill.analyses.causes.evidence_charts import evidence_charts
from rulemill.analyses.rules import headlines
from rulemill.analyses.rules.wording import unconfirmed
from rulemill.errors import listing
from rulemill.language import _
from rulemill.report.charts import BLUE, RED
from rulemill.report.section import descriptions, grouped
from rulemill.sql import Connection, rows

_FINDINGS = """SELECT findings.*, antecedent, rules.consequent AS concluded
    FROM findings JOIN rules USING (rule_id) ORDER BY rank"""
_ITEMS = """SELECT item, "column", count,
    coalesce(list_contains((SELECT targets FROM split), "column"), false) AS is_class,
    item IN (SELECT unnest(antecedent || consequent) FROM rules WHERE verdict = 'confirmed') AS confirmed
    FROM items WHERE kind IN ('range', 'category', 'state') ORDER BY item"""


def values(connection: Connection, tables: set[str]) -> dict[str, Any]:
    outcomes = rows(connection, "FROM outcomes") if "outcomes" in tables else []
    findings = _with_evidence(connection, tables, outcomes)
    return headlines.of(connection, findings, outcomes) | {
        "findings": findings,
        "on_all_records": "conditions" in tables,
        "unshown": list(_unshown(connection, tables)),
    }


def _with_evidence(connection: Connection, tables: set[str], outcomes: list[dict]) -> list[dict[str, Any]]:
    """The results of 0.1.0 have no evidence, so their findings go by their rules' items."""

    def by_rank(table: str) -> dict[int, list[dict]]:
        return grouped(rows(connection, f"FROM {table}"), "rank") if table in tables else {}

    words, rates = by_rank("evidence"), by_rank("evidence_rates")
    stand_ins, samples = by_rank("evidence_stand_ins"), by_rank("evidence_records")
    defects = {outcome["consequent"] for outcome in outcomes if outcome["is_defect"]}
    meanings = descriptions(connection, tables)
    findings = rows(connection, _FINDINGS)
    for finding in findings:
        rank = finding["rank"]
        finding |= {"conditions": finding["antecedent"], "conclusion": finding["consequent"], "stands_within": []}
        finding |= words.get(rank, [{}])[0]
        finding["is_defect"] = finding["consequent"] in defects
        colour = RED if finding["is_defect"] else BLUE
        finding["charts"] = evidence_charts(rates.get(rank, []), finding["conclusion"], colour, f"finding {rank} ")
        finding["stand_ins"] = stand_ins.get(rank, [])
        finding["sample"] = samples.get(rank, [])
        items = finding["concluded"] + finding["antecedent"]
        finding["meanings"] = {item: meanings[item] for item in items if item in meanings}
    return findings


def _unshown(connection: Connection, tables: set[str]) -> Iterator[str]:
    items = rows(connection, _ITEMS)
    if "conditions" in tables:  # a column that a finding names is not among what could not be shown
        parts = rows(connection, "FROM conditions JOIN findings USING (rank)")
        named = {name for part in parts if part["side"] == "antecedent" for name in (part["column"], part["other"])}
        named |= {part["consequent"] for part in parts}
        items = [item for item in items if named.isdisjoint([item["column"], item["item"]])]
    if classes := [item for item in items if item["is_class"] and not item["confirmed"]]:
        sizes = (_("%(item)s (mined records: %(n)s)", item=item["item"], n=f"{item['count']:,}") for item in classes)
        yield _("Nothing was confirmed to go with %(classes)s.", classes=listing(sizes, 8))
    if reasons := unconfirmed(connection):
        counts = (_("%(count)s for “%(reason)s”", count=f"{n:,}", reason=reason) for reason, n in reasons.items())
        yield _("Rules that could not be confirmed: %(counts)s.", counts=listing(counts, 8))
    columns = grouped([item for item in items if not item["is_class"]], "column")
    if unused := [name for name, members in columns.items() if not any(item["confirmed"] for item in members)]:
        yield _("No confirmed rule involves %(columns)s.", columns=listing(unused, 12))
    if "grader_metrics" in tables:
        failed = rows(connection, "FROM grader_metrics WHERE model = 'rule_list' AND beats_guessing IS NOT true")
        yield from (row["sentence"] for row in failed)
