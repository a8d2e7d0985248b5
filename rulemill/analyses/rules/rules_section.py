"""The rules: a table to search, their spread, their number against support, and a graph of the findings."""

from statistics import fmean
from typing import Any

from rulemill.analyses.rules import rule_table
from rulemill.language import N_, _
from rulemill.report import charts
from rulemill.report.charts import AMBER, BLUE, GREY, Chart
from rulemill.report.section import excerpt, grouped
from rulemill.sql import Connection, rows
from rulemill.text import percent

MOST_DOTS, MOST_IN_GRAPH = 700, 20
ITEM_WIDTH = 40  # characters to a line of the graph's labels
_COLOURS = {N_("redundant"): AMBER, N_("unconfirmed"): GREY, N_("confirmed"): BLUE}
_SAMPLE = f"""SELECT verdict, min_by((support, confidence), rule_id, {MOST_DOTS}) AS points
    FROM rules GROUP BY verdict"""
_FINDINGS = f"""SELECT rank, antecedent, rules.consequent, rules.confidence, lift
    FROM findings JOIN rules USING (rule_id) ORDER BY rank LIMIT {MOST_IN_GRAPH}"""
_LOG_SHARES = {"type": "log", "tickformat": ".3~%", "dtick": "D2"}


def values(connection: Connection, tables: set[str]) -> dict[str, Any]:
    [total] = rows(connection, "SELECT count(*) AS n FROM rules")
    own = {"total": total["n"], "most": rule_table.MOST_RULES, "thresholds": excerpt(connection, "thresholds")}
    if not total["n"]:
        return own
    findings = rows(connection, _FINDINGS)
    return own | {
        "table": rule_table.packed(connection, tables),
        "themes": rows(connection, "FROM clusters") if "clusters" in tables else [],
        "spread": _scatter(dict(connection.execute(_SAMPLE).fetchall())),
        "curve": _support_curve(rows(connection, "FROM support_curve")),
        "graph": _graph(findings) if findings else None,
    }


def _scatter(by_verdict: dict[str, list[tuple[float, float]]]) -> Chart:
    hover = charts.hover(_("support %(share)s", share="%{x:.2%}"), _("confidence %(share)s", share="%{y:.1%}"))
    traces = []
    for verdict, colour in _COLOURS.items():
        if points := by_verdict.get(verdict):
            supports = [round(support, 7) for support, _confidence in points]
            confidences = [round(confidence, 4) for _support, confidence in points]
            dots = charts.dots(supports, confidences, colour, name=_(verdict), size=5, hovertemplate=hover)
            traces.append(dots | {"opacity": 0.75})
    is_sample = any(len(points) == MOST_DOTS for points in by_verdict.values())
    return Chart(
        name="support and confidence",
        title=_("Support and confidence"),
        traces=traces,
        layout={"xaxis": charts.axis(_("support"), **_LOG_SHARES), "yaxis": charts.share_axis(_("confidence"))},
        note=_("A sample of up to %(n)s rules of each verdict.", n=MOST_DOTS) if is_sample else "",
    )


def _support_curve(points: list[dict]) -> Chart:
    """A count of 0 has no place on a logarithmic axis, and breaks the line."""
    supports = [point["min_support"] for point in points]
    hover = charts.hover(_("%(rules)s rules reach a support of %(support)s", rules="%{y:,}", support="%{x:.2%}"))
    traces = [
        charts.line(supports, [point[column] or None for point in points], colour, name=name, hovertemplate=hover)
        for column, colour, name in [("rules", AMBER, _("all rules")), ("rules_with_lift", BLUE, _("with enough lift"))]
    ]
    traces[1]["line"]["dash"] = "dot"  # since it often lies on the other
    return Chart(
        name="support curve",
        title=_("Rules against the support threshold"),
        traces=traces,
        layout={
            "xaxis": charts.axis(_("least support"), **_LOG_SHARES),
            "yaxis": charts.axis(_("rules"), type="log", tickformat="~s", dtick=1),
        },
    )


def _graph(rules: list[dict]) -> Chart:
    """Conditions on the left, rules in the middle and conclusions on the right, each spread evenly down the plot."""
    rules = sorted(rules, key=lambda rule: (rule["consequent"], rule["antecedent"]))
    middles = _spread(len(rules))
    left, right = _places(rules, "antecedent"), _places(rules, "consequent")
    across: list[float | None] = []
    down: list[float | None] = []
    for rule, middle in zip(rules, middles, strict=True):
        ends = [*((0, left[item]) for item in rule["antecedent"]), *((1, right[item]) for item in rule["consequent"])]
        for x, y in ends:
            across += [x, 0.5, None]
            down += [y, middle, None]
    nodes = charts.dots(
        [0.5] * len(rules),
        middles,
        BLUE,
        map(_rule_hover, rules),
        size=[18 + 10 * rule["confidence"] for rule in rules],
        mode="markers+text",
        text=[str(rule["rank"]) for rule in rules],
        customdata=[f"#finding-{rule['rank']}" for rule in rules],
    )
    nodes["marker"] |= {"color": "#8fbde4", "opacity": 1}

    def side(places: dict[str, float], **options: Any) -> dict[str, Any]:
        return charts.category_axis(
            list(places), tickvals=list(places.values()), range=[1, 0], width=ITEM_WIDTH, **options
        )

    longer_side = max(left, right, key=len)
    layout = charts.rows_layout(list(longer_side), {"visible": False, "range": [-0.03, 1.03]}, width=ITEM_WIDTH)
    layout["height"] = max(layout["height"], charts.FRAME_HEIGHT + len(rules) * charts.BAR_HEIGHT)
    layout |= {"yaxis": side(left), "yaxis2": side(right, side="right", overlaying="y", automargin=True)}
    return Chart(
        name="graph",
        title=_("The findings as a graph"),
        traces=[charts.line(across, down, GREY, line={"color": GREY, "width": 1}), nodes | {"yaxis": "y2"}],
        layout=layout,
        note=_("Each dot is a finding. It joins its conditions, on the left, to its conclusion."),
    )


def _rule_hover(rule: dict) -> str:
    figures = {"confidence": percent(rule["confidence"]), "lift": f"{rule['lift']:.2f}"}
    conclusion = f"→ {', '.join(rule['consequent'])}"
    return charts.hover(*rule["antecedent"], conclusion, _("confidence %(confidence)s, lift %(lift)s", **figures))


def _spread(count: int) -> list[float]:
    return [(position + 0.5) / count for position in range(count)]


def _places(rules: list[dict], side: str) -> dict[str, float]:
    """The items of one side, by the mean position of their rules, so that few links cross."""
    links = [{"item": item, "position": position} for position, rule in enumerate(rules) for item in rule[side]]
    by_item = grouped(links, "item")
    in_order = sorted(by_item, key=lambda item: fmean(link["position"] for link in by_item[item]))
    return dict(zip(in_order, _spread(len(in_order)), strict=True))
