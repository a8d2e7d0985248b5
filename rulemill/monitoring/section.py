"""Control charts and the history of alerts. They cover the latest batches, so the page does not slow with age."""

import json
import math
from datetime import UTC, datetime
from typing import Any

from rulemill.language import N_, _
from rulemill.report import charts
from rulemill.report.charts import AMBER, BLUE, DASHED, GREY, RED, Chart, Trace
from rulemill.report.section import MOST_ROWS, Excerpt, Section, grouped
from rulemill.store.ledger import RECENT, Ledger

MOST_CHARTS = 18
MOST_TICKS = 4  # batches that are named on an axis
_NAME = """("check" || ': ' || subject) AS name"""
# `kept IN (0, 1)` holds for every row, and makes SQLite use its index.
_POINTS = f"""SELECT {_NAME}, * FROM checks
    WHERE kept IN (0, 1) AND number > ? AND name IN (SELECT value FROM json_each(?)) ORDER BY number"""


def section(ledger: Ledger) -> Section:
    template = "monitoring/section.html"
    return Section("monitoring", N_("Monitoring"), None, lambda *_run: _values(ledger), template, leads=True)


def _values(ledger: Ledger) -> dict[str, Any]:
    batches = _latest(ledger, "batches")
    open_alerts = ledger.rows("SELECT * FROM open_alerts ORDER BY adverse DESC, number DESC")
    return {
        "open": open_alerts,
        "alerts": _latest(ledger, "alerts"),
        "batches": batches,
        "charts": _charts(ledger, open_alerts, after=batches.total - RECENT["checks"]),
        "baseline": ledger.get("baseline"),
        "written": f"{datetime.now(UTC):%Y-%m-%d %H:%M}",
    }


def _latest(ledger: Ledger, table: str) -> Excerpt:
    [total] = ledger.rows(f"SELECT coalesce(max(rowid), 0) AS n FROM {table}")
    return Excerpt(table, ledger.rows(f"SELECT * FROM {table} ORDER BY rowid DESC LIMIT {MOST_ROWS}"), total["n"])


def _charts(ledger: Ledger, open_alerts: list[dict], after: int) -> list[Chart]:
    """Those of the rates with an open alert, then those that are always kept. `after` is a batch's number."""
    always = ledger.rows(f"SELECT DISTINCT {_NAME} FROM checks WHERE kept = 1 AND NOT flagged AND number > ?", after)
    alerted = [f"{alert['check']}: {alert['subject']}" for alert in open_alerts]
    names = alerted + [row["name"] for row in always]
    points = grouped(ledger.rows(_POINTS, after, json.dumps(names)), "name")
    charted = [name for name in dict.fromkeys(names) if name in points]
    drawn = []
    for name in charted[:MOST_CHARTS]:
        drawn.append(_control_chart(name, points[name]))
        if name in alerted:
            drawn.append(_evidence_chart(name, points[name]))
    return drawn


def _control_chart(name: str, points: list[dict]) -> Chart:
    def level(column: str, colour: str, label: str = "", **options: Any) -> Trace:
        """Flat across each batch's own width, so that it shows for a single one."""
        places = [place + side for place in range(len(points)) for side in (-0.5, 0.5)]
        heights = [*[point[column]] * 2 for point in points]
        return charts.line(places, heights, colour, name=label, **options)

    rates = [point["rate"] for point in points]
    flagged = [place for place, point in enumerate(points) if point["flagged"]]
    traces = [
        level("expected", AMBER, _("usual")),
        level("lower", GREY, _("limits"), line=DASHED),
        level("upper", GREY, line=DASHED),
        charts.line(range(len(points)), rates, BLUE, map(_hover, points), _("rate"), mode="lines+markers"),
        charts.dots(flagged, [rates[place] for place in flagged], RED, name=_("flagged"), size=10),
    ]
    return Chart(name, name, traces, {"xaxis": _batch_axis(points), "yaxis": charts.share_axis()})


def _evidence_chart(name: str, points: list[dict]) -> Chart:
    """Batches that 0.1.0 checked have no evidence, and leave a gap."""

    def trace(column: str, colour: str, label: str) -> Trace:
        heights = [point[column] for point in points]
        hovers = [charts.hover(point["batch"], f"{label}: {point[column] or 0:.1f}") for point in points]
        return charts.line(range(len(points)), heights, colour, hovers, label, mode="lines+markers")

    title = _("Accumulated evidence for %(name)s", name=name)
    traces = [trace("threshold", GREY, _("threshold")), trace("evidence", RED, _("evidence"))]
    return Chart(title, title, traces, {"xaxis": _batch_axis(points), "yaxis": charts.axis(rangemode="tozero")})


def _batch_axis(points: list[dict]) -> dict[str, Any]:
    axis = charts.category_axis([point["batch"] for point in points], _("batch"), width=16)
    every = math.ceil(len(points) / MOST_TICKS)
    return axis | {key: axis[key][::-every] for key in ("tickvals", "ticktext")}  # the latest always has its name


def _hover(point: dict) -> str:
    figures = {"rate": f"{point['rate']:.1%}", "records": f"{point['records']:,}", "usual": f"{point['expected']:.1%}"}
    return charts.hover(point["batch"], _("%(rate)s of %(records)s records, against a usual %(usual)s", **figures))
