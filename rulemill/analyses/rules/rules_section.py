"""The rules: a table to search, their spread, a graph of the leading ones, and their number against support."""

from typing import Any

from rulemill.report.charts import Series, chart
from rulemill.report.section import excerpt, grouped, spell_out
from rulemill.sql import Connection, rows
from rulemill.text import percent

MOST_RULES, OF_EACH_THEME, MOST_DOTS, MOST_IN_GRAPH = 5_000, 25, 1_500, 20
_STYLES = {"redundant": "pale", "unconfirmed": "faint", "confirmed": "main"}
_ROW = 28  # pixels
_BEST_FIRST = """rank NULLS LAST, verdict <> 'confirmed', verdict = 'redundant',
    holdout_lower * lift / confidence DESC NULLS LAST, lift DESC, rule_id"""
_COLUMNS = """rule_id, antecedent, consequent, count, round(support, 5) AS support, round(confidence, 4) AS confidence,
    round(lift, 3) AS lift, round(holdout_confidence, 4) AS holdout, verdict, reason, cluster, rank"""
_SAMPLE = f"""SELECT support, confidence, verdict FROM rules
    QUALIFY row_number() OVER (PARTITION BY verdict ORDER BY rule_id) <= {MOST_DOTS} ORDER BY ALL"""


def values(connection: Connection, tables: set[str]) -> dict[str, Any]:
    [total] = rows(connection, "SELECT count(*) AS n FROM rules")
    shown = _leading_rules(connection, tables)
    findings = [rule for rule in shown if rule["rank"]]
    by_verdict = grouped(rows(connection, _SAMPLE), "verdict")
    return {
        "total": total["n"],
        "shown": shown,
        "spread": _scatter(by_verdict),
        "sampled": MOST_DOTS if any(len(rules) == MOST_DOTS for rules in by_verdict.values()) else 0,
        "curve": _support_curve(rows(connection, "FROM support_curve")),
        "graph": _graph(findings[:MOST_IN_GRAPH]),
        "thresholds": excerpt(connection, "thresholds"),
    }


def _leading_rules(connection: Connection, tables: set[str]) -> list[dict]:
    """The best of all, then the best of each theme."""
    clusters = "rule_clusters" if "rule_clusters" in tables else "(SELECT '' AS rule_id, 0 AS cluster)"
    every = f"""SELECT {_COLUMNS} FROM rules LEFT JOIN (SELECT rule_id, rank FROM findings) USING (rule_id)
        LEFT JOIN {clusters} USING (rule_id)"""
    leads_theme = f"row_number() OVER (PARTITION BY cluster ORDER BY {_BEST_FIRST}) <= {OF_EACH_THEME}"
    found = rows(connection, f"{every} ORDER BY {_BEST_FIRST} LIMIT {MOST_RULES}")
    found += rows(connection, f"{every} WHERE cluster NOT NULL QUALIFY {leads_theme} ORDER BY {_BEST_FIRST}")
    distinct = list({rule["rule_id"]: rule for rule in found}.values())
    spell_out(connection, distinct)
    return distinct


def _scatter(by_verdict: dict[str, list[dict]]) -> dict[str, Any]:
    series = []
    for verdict, style in _STYLES.items():
        if rules := by_verdict.get(verdict):
            supports = [rule["support"] for rule in rules]
            confidences = [rule["confidence"] for rule in rules]
            series.append(Series("dots", supports, confidences, style, verdict))
    return chart(series, "support", "confidence", "x", _share, _share)


def _support_curve(points: list[dict]) -> dict[str, Any]:
    """A count of 0 has no place on a logarithmic axis, and breaks the line."""
    supports = [point["min_support"] for point in points]
    series = [
        Series("line", supports, [point["rules"] or None for point in points], "other", "all rules"),
        Series(
            "line", supports, [point["rules_with_lift"] or None for point in points], "main", "with the lift filter"
        ),
    ]
    return chart(series, "least support", "rules", "xy", _share)


def _share(value: float) -> str:
    return f"{100 * value:.3g}%"


def _graph(rules: list[dict]) -> dict[str, Any]:
    """Conditions on the left, rules in the middle and conclusions on the right, each spread evenly down the page."""
    rules = sorted(rules, key=lambda rule: (rule["consequent"], rule["antecedent"]))
    items = {side: _by_barycentre(rules, side) for side in ("antecedent", "consequent")}
    height = _ROW * max(len(rules), *map(len, items.values()))

    def heights(count: int) -> list[float]:
        return [(position + 0.5) * height / count for position in range(count)]

    nodes = [
        rule | {"y": y, "words": f"confidence {percent(rule['confidence'])}, lift {rule['lift']:.2f}"}
        for rule, y in zip(rules, heights(len(rules)), strict=True)
    ]
    places = {side: dict(zip(names, heights(len(names)), strict=True)) for side, names in items.items()}
    return {"height": height, "rules": nodes} | places


def _by_barycentre(rules: list[dict], side: str) -> list[str]:
    """The items of one side, by the mean position of their rules, so that few links cross."""
    positions: dict[str, list[int]] = {}
    for position, rule in enumerate(rules):
        for item in rule[side]:
            positions.setdefault(item, []).append(position)
    return sorted(positions, key=lambda item: sum(positions[item]) / len(positions[item]))
