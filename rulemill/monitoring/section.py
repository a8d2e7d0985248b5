"""Control charts and the history of alerts. They cover the latest batches, so the page does not slow with age."""

import json
from typing import Any

from rulemill.report.charts import Series, chart
from rulemill.report.section import MOST_ROWS, Excerpt, Section, grouped
from rulemill.store.ledger import RECENT, Ledger

MOST_CHARTS = 18


def section(ledger: Ledger) -> Section:
    return Section("monitoring", "Monitoring", None, lambda *_: _values(ledger), "monitoring/section.html", leads=True)


def _values(ledger: Ledger) -> dict[str, Any]:
    def latest(table: str) -> Excerpt:
        total = ledger.rows(f"SELECT coalesce(max(rowid), 0) n FROM {table}")[0]["n"]
        return Excerpt(table, ledger.rows(f"SELECT * FROM {table} ORDER BY rowid DESC LIMIT {MOST_ROWS}"), total)

    batches = latest("batches")
    open_alerts = ledger.rows("SELECT * FROM open_alerts ORDER BY adverse DESC, number DESC")
    recent, name = f"number > {batches.total - RECENT['checks']}", """("check" || ': ' || subject)"""
    headlines = ledger.rows(f"SELECT DISTINCT {name} AS name FROM checks WHERE kept = 1 AND NOT flagged AND {recent}")
    names = [f"{alert['check']}: {alert['subject']}" for alert in open_alerts] + [row["name"] for row in headlines]
    wanted = f"kept IN (0, 1) AND {recent} AND name IN (SELECT value FROM json_each(?))"  # so that the index is used
    query = f"SELECT {name} AS name, * FROM checks WHERE {wanted}"
    rates = grouped(ledger.rows(f"{query} ORDER BY number", json.dumps(names)), "name")
    charts = {own: _control_chart(rates[own]) for own in [*dict.fromkeys(filter(rates.get, names))][:MOST_CHARTS]}
    return {
        "open": open_alerts,
        "alerts": latest("alerts"),
        "batches": batches,
        "charts": charts,
        "baseline": ledger.get("baseline"),
    }


def _control_chart(points: list[dict]) -> dict[str, Any]:
    def level(column: str, style: str, label: str = "") -> Series:
        """Flat across each batch's own width, so that it shows for a single one."""
        places = [place + side for place in range(len(points)) for side in (-0.5, 0.5)]
        return Series("line", places, [point[column] for point in points for _ in range(2)], style, label)

    def batch(place: float) -> str:
        return points[int(place)]["batch"][-10:] if place == int(place) and 0 <= place < len(points) else ""

    series = [
        level("expected", "other", "usual"),
        level("lower", "edge", "limits"),
        level("upper", "edge"),
        Series("line", [*range(len(points))], [point["rate"] for point in points], "main", "rate"),
    ]
    for flagged, style in ((0, "main"), (1, "bad")):
        places = [place for place, point in enumerate(points) if point["flagged"] == flagged]
        titles = [f"{points[n]['batch']}: {points[n]['rate']:.1%} of {points[n]['records']:,}" for n in places]
        series.append(
            Series(
                "dots", places, [points[n]["rate"] for n in places], style, "flagged" * flagged * bool(places), titles
            )
        )
    return chart(series, "batch", "", x_words=batch, y_words=lambda share: f"{100 * share:.3g}%")
