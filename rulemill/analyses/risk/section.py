"""The riskiest sites and records with their breakdowns, the weights with their sensitivity, and the judgements."""

from collections.abc import Iterator
from itertools import batched
from typing import Any

from rulemill.analyses.risk.wording import unseating
from rulemill.language import N_, _
from rulemill.report import charts
from rulemill.report.charts import GREY, PALETTE, Chart
from rulemill.report.section import Action, Section, Tile, excerpt
from rulemill.sql import Connection, rows

MOST_RECORDS, MOST_BARS = 30, 10


def values(connection: Connection, tables: set[str]) -> dict[str, Any]:
    nodes = _nodes(connection)
    scores = excerpt(connection, "risk_scores", "rank NULLS LAST, source_row", MOST_RECORDS)
    _add_breakdowns(connection, scores.rows, [node["variable"] for node in nodes if node["variable"]])
    sites = excerpt(connection, "risk_sites", "rank NULLS LAST, site", MOST_RECORDS) if "risk_sites" in tables else None
    grades = rows(connection, "FROM risk_grades")
    scored = [record for record in scores.rows if record["score"] is not None][:MOST_BARS]
    return {
        "nodes": nodes,
        "weights": {node["node"]: node["weight"] for node in nodes},
        "consistency": excerpt(connection, "risk_consistency"),
        "scores": scores,
        "sites": sites,
        "forces": rows(connection, "FROM risk_forces") if "risk_forces" in tables else [],
        "grades": grades,
        "tiles": list(_tiles(grades, scores.rows[0])),
        "actions": list(_actions(connection, scores.rows[0], sites.rows if sites else [])),
        "pictures": [_breakdown_chart(scored, nodes, grades)] if scored else [],
    }


def _nodes(connection: Connection) -> list[dict]:
    """Each with its moves, and its `lineage` from the top of the hierarchy down to itself."""
    nodes = rows(connection, "FROM risk_weights")
    moves = {row["node"]: row for row in rows(connection, "FROM risk_sensitivity")}
    lineages: dict[str, list[str]] = {}
    for node in nodes:  # a parent comes before its children
        name = node["node"]
        lineages[name] = [*lineages.get(node["parent"], []), name]
        node |= {"lineage": lineages[name], "moves": moves.get(name, {})}
    return nodes


def _add_breakdowns(connection: Connection, records: list[dict], indicators: list[str]) -> None:
    """Each record's `parts`, the largest first. Several files may share a row number, so they are matched in order."""
    chosen = f"WHERE source_row IN ({', '.join(str(record['source_row']) for record in records)})"
    contributions = batched(rows(connection, f"FROM risk_contributions {chosen}"), len(indicators), strict=True)
    scores = rows(connection, f"FROM risk_scores {chosen}")
    by_record = list(zip(scores, contributions, strict=True))
    for record in records:
        parts = by_record.pop([score for score, _parts in by_record].index(record))[1]
        amounts = {part["indicator"]: part["contribution"] for part in parts if part["contribution"]}
        record["parts"] = dict(sorted(amounts.items(), key=lambda part: -part[1]))


def _tiles(grades: list[dict], riskiest: dict) -> Iterator[Tile]:
    reached = [grade for grade in grades if grade["records"]]
    if not reached:
        return
    total = f"{sum(grade['records'] for grade in grades):,}"
    for grade in reached[:-3:-1]:
        yield Tile(f"{grade['records']:,}", _("of %(n)s records are graded %(grade)s", n=total, grade=grade["grade"]))
    if riskiest["score"] is not None:
        yield Tile(f"{riskiest['score']:.2f}", _("is the score of the riskiest, %(name)s", name=riskiest["record"]))


def _actions(connection: Connection, riskiest: dict, sites: list[dict]) -> Iterator[Action]:
    if sites and sites[0]["grade"]:
        facts = {"site": sites[0]["site"], "grade": sites[0]["grade"]}
        yield Action(_("Visit %(site)s first. It is the riskiest site, graded %(grade)s.", **facts), "risk_sites")
    if indicator := riskiest["forced_by"] or riskiest["driver"]:
        facts = {"record": riskiest["record"], "indicator": indicator, "grade": riskiest["grade"]}
        text = _("Look at %(record)s, which is graded %(grade)s, and start with %(indicator)s.", **facts)
        yield Action(text, "risk_scores")
        for sentence in unseating(connection):
            yield Action(_("Check that you agree with the weights. %(sentence)s", sentence=sentence), "risk_weights")


def _breakdown_chart(records: list[dict], nodes: list[dict], grades: list[dict]) -> Chart:
    """Stacked by the top level of the hierarchy. Where that has too many nodes, the lightest share a colour."""
    tops = sorted((node for node in nodes if len(node["lineage"]) == 1), key=lambda node: -node["weight"])
    colours = dict(zip((node["node"] for node in tops), PALETTE, strict=False))
    layers: dict[str | None, list[str]] = {top: [] for top in colours}
    for node in nodes:
        if node["variable"]:
            top = node["lineage"][0]
            layers.setdefault(top if top in colours else None, []).append(node["variable"])

    traces = []
    for top, indicators in layers.items():
        parts = [{name: part for name, part in record["parts"].items() if name in indicators} for record in records]
        name = top or _("the others")
        hovers = [charts.hover(name, *(f"{key}: {part:.3f}" for key, part in amounts.items())) for amounts in parts]
        totals = [sum(amounts.values()) for amounts in parts]
        traces.append(charts.bars(totals, range(len(records)), colours.get(top, GREY), hovers, name, orientation="h"))
    reach = min(1.15 * max(record["score"] for record in records), 1) or 1
    layout = charts.rows_layout([record["record"] for record in records], charts.axis(_("score"), range=[0, reach]))
    edges = [charts.upright(grade["lower"], grade["grade"]) for grade in grades[1:] if grade["lower"] < reach]
    legend = {"traceorder": "normal", "y": 0, "yanchor": "bottom"}
    return Chart(
        name="risk breakdown",
        title=_("What the riskiest records' scores are made of"),
        traces=traces,
        layout=layout | {"barmode": "stack", "shapes": edges, "legend": legend, "height": layout["height"] + 30},
        note=_("Each dashed line is where a grade starts."),
    )


SECTIONS = [Section("risk", N_("Risk"), "risk_scores", values, "analyses/risk/section.html", leads=True)]
