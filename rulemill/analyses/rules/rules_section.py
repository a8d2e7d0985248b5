"""The rules: a table to search, their spread, a graph of the leading ones, and their number against support."""

from typing import Any

from rulemill.report.charts import Series, chart
from rulemill.report.section import excerpt, grouped, spell_out
from rulemill.sql import Connection, rows
from rulemill.text import percent

MOST_RULES, OF_EACH_THEME, MOST_DOTS, MOST_IN_GRAPH = 5_000, 25, 1_500, 20
_STYLES = {"redundant": "pale", "unconfirmed": "faint", "confirmed": "main"}
_ROW = 28  # pixels


def values(connection: Connection, tables: set[str]) -> dict[str, Any]:
    total = rows(connection, "SELECT count(*) n FROM rules")[0]["n"]
    order = """rank NULLS LAST, verdict <> 'confirmed', verdict = 'redundant',
        holdout_lower * lift / confidence DESC NULLS LAST, lift DESC, rule_id"""
    clusters = "rule_clusters" if "rule_clusters" in tables else "(SELECT '' AS rule_id, 0 AS cluster)"
    joined = (
        f"rules LEFT JOIN (SELECT rule_id, rank FROM findings) USING (rule_id) LEFT JOIN {clusters} USING (rule_id)"
    )
    columns = """rule_id, antecedent, consequent, count, round(support, 5) AS support,
        round(confidence, 4) AS confidence, round(lift, 3) AS lift,
        round(holdout_confidence, 4) AS holdout, verdict, reason, cluster, rank"""
    shown = rows(connection, f"SELECT {columns} FROM {joined} ORDER BY {order} LIMIT {MOST_RULES}")
    leading = f"cluster NOT NULL QUALIFY row_number() OVER (PARTITION BY cluster ORDER BY {order}) <= {OF_EACH_THEME}"
    shown += rows(connection, f"SELECT {columns} FROM {joined} WHERE {leading} ORDER BY {order}")
    shown = [*{rule["rule_id"]: rule for rule in shown}.values()]
    spell_out(connection, shown)

    place = "row_number() OVER (PARTITION BY verdict ORDER BY rule_id)"
    dots = grouped(
        rows(connection, f"SELECT support, confidence, verdict FROM rules QUALIFY {place} <= {MOST_DOTS} ORDER BY ALL"),
        "verdict",
    )
    spread = [
        Series("dots", [row["support"] for row in own], [row["confidence"] for row in own], style, verdict)
        for verdict, style in _STYLES.items()
        if (own := dots.get(verdict))
    ]
    curve = rows(connection, "FROM support_curve")
    counts = [
        Series("line", [row["min_support"] for row in curve], [row[column] or None for row in curve], style, label)
        for column, style, label in (
            ("rules", "other", "all rules"),
            ("rules_with_lift", "main", "with the lift filter"),
        )
    ]
    return {
        "total": total,
        "shown": shown,
        "spread": chart(spread, "support", "confidence", "x", _share, _share),
        "sampled": MOST_DOTS * any(len(own) == MOST_DOTS for own in dots.values()),
        "curve": chart(counts, "least support", "rules", "xy", _share),
        "graph": _graph([rule for rule in shown if rule["rank"]][:MOST_IN_GRAPH]),
        "thresholds": excerpt(connection, "thresholds"),
    }


def _share(value: float) -> str:
    return f"{100 * value:.3g}%"


def _graph(rules: list[dict]) -> dict[str, Any]:
    """Conditions on the left, rules in the middle and conclusions on the right, each near what it is joined to."""
    rules = sorted(rules, key=lambda rule: (rule["consequent"], rule["antecedent"]))
    sides = {}
    for side in ("antecedent", "consequent"):
        links = grouped([{"item": item, "at": at} for at, rule in enumerate(rules) for item in rule[side]], "item")
        middles = {item: sum(link["at"] for link in own) / len(own) for item, own in links.items()}
        sides[side] = sorted(middles, key=middles.__getitem__)
    height = _ROW * max(len(rules), *map(len, sides.values()))
    places = {
        side: {item: (n + 0.5) * height / len(items) for n, item in enumerate(items)} for side, items in sides.items()
    }
    nodes = [
        rule
        | {
            "y": (n + 0.5) * height / len(rules),
            "words": f"confidence {percent(rule['confidence'])}, lift {rule['lift']:.2f}",
        }
        for n, rule in enumerate(rules)
    ]
    return {"height": height, "rules": nodes} | places
