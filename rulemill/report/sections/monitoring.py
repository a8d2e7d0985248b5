"""Control charts and the history of alerts. They cover the latest batches, so the page does not slow with age."""

from typing import Any

from rulemill.report.charts import Series, chart
from rulemill.report.sections import MOST_ROWS, Excerpt, grouped
from rulemill.store.ledger import Ledger

MOST_BATCHES, MOST_CHARTS = 120, 18


def summarise(ledger: Ledger) -> dict[str, Any]:
    def latest(table: str) -> Excerpt:
        total = ledger.rows(f"SELECT coalesce(max(rowid), 0) n FROM {table}")[0]["n"]
        return Excerpt(table, ledger.rows(f"SELECT * FROM {table} ORDER BY rowid DESC LIMIT {MOST_ROWS}"), total)

    batches, open_alerts = (
        latest("batches"),
        ledger.rows("SELECT * FROM open_alerts ORDER BY adverse DESC, number DESC"),
    )
    query = """SELECT "check" || ': ' || subject AS name, * FROM checks WHERE kept = 1 AND number > ? ORDER BY number"""
    rates = grouped(ledger.rows(query, batches.total - MOST_BATCHES), "name")
    alerted = {f"{alert['check']}: {alert['subject']}": alert["adverse"] for alert in open_alerts}
    names = sorted(
        (name for name in rates if name in alerted or len(rates[name]) > 1 or batches.total == 1),
        key=lambda name: (-alerted.get(name, -1), -len(rates[name])),
    )
    charts = {name: _control_chart(rates[name]) for name in names[:MOST_CHARTS]}
    return {
        "open": open_alerts,
        "alerts": latest("alerts"),
        "batches": batches,
        "charts": charts,
        "baseline": ledger.get("baseline"),
    }


def _control_chart(points: list[dict]) -> dict[str, Any]:
    def line(column: str, style: str, label: str = "") -> Series:
        return Series("line", [*range(len(points))], [point[column] for point in points], style, label)

    def batch(place: float) -> str:
        return points[int(place)]["batch"][-10:] if place == int(place) and 0 <= place < len(points) else ""

    series = [
        line("expected", "other", "usual"),
        line("lower", "edge", "limits"),
        line("upper", "edge"),
        line("rate", "main"),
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
