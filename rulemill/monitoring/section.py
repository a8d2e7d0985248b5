"""Control charts and the history of alerts. They cover the latest batches, so the page does not slow with age."""

import json
from typing import Any

from rulemill.report.charts import Series, chart
from rulemill.report.section import MOST_ROWS, Excerpt, Section, grouped
from rulemill.store.ledger import RECENT, Ledger

MOST_CHARTS = 18
LABEL_LENGTH = 10  # the end of a batch's name, which is enough for a date
_NAME = """("check" || ': ' || subject) AS name"""
# `kept IN (0, 1)` holds for every row, and makes SQLite use its index.
_POINTS = f"""SELECT {_NAME}, * FROM checks
    WHERE kept IN (0, 1) AND number > ? AND name IN (SELECT value FROM json_each(?)) ORDER BY number"""


def section(ledger: Ledger) -> Section:
    return Section("monitoring", "Monitoring", None, lambda *_: _values(ledger), "monitoring/section.html", leads=True)


def _values(ledger: Ledger) -> dict[str, Any]:
    batches = _latest(ledger, "batches")
    open_alerts = ledger.rows("SELECT * FROM open_alerts ORDER BY adverse DESC, number DESC")
    return {
        "open": open_alerts,
        "alerts": _latest(ledger, "alerts"),
        "batches": batches,
        "charts": _charts(ledger, open_alerts, after=batches.total - RECENT["checks"]),
        "baseline": ledger.get("baseline"),
    }


def _latest(ledger: Ledger, table: str) -> Excerpt:
    [total] = ledger.rows(f"SELECT coalesce(max(rowid), 0) AS n FROM {table}")
    return Excerpt(table, ledger.rows(f"SELECT * FROM {table} ORDER BY rowid DESC LIMIT {MOST_ROWS}"), total["n"])


def _charts(ledger: Ledger, open_alerts: list[dict], after: int) -> dict[str, Any]:
    """By name, those of the rates with an open alert, then those that are always kept. `after` is a batch's number."""
    always = ledger.rows(f"SELECT DISTINCT {_NAME} FROM checks WHERE kept = 1 AND NOT flagged AND number > ?", after)
    names = [f"{alert['check']}: {alert['subject']}" for alert in open_alerts] + [row["name"] for row in always]
    points = grouped(ledger.rows(_POINTS, after, json.dumps(names)), "name")
    charted = [name for name in dict.fromkeys(names) if name in points]
    return {name: _control_chart(points[name]) for name in charted[:MOST_CHARTS]}


def _control_chart(points: list[dict]) -> dict[str, Any]:
    def level(column: str, style: str, label: str = "") -> Series:
        """Flat across each batch's own width, so that it shows for a single one."""
        places = [place + side for place in range(len(points)) for side in (-0.5, 0.5)]
        return Series("line", places, [point[column] for point in points for _ in range(2)], style, label)

    def dots(flagged: bool, style: str, label: str = "") -> Series:
        chosen = {place: point for place, point in enumerate(points) if point["flagged"] == flagged}
        rates = [point["rate"] for point in chosen.values()]
        titles = [f"{point['batch']}: {point['rate']:.1%} of {point['records']:,}" for point in chosen.values()]
        return Series("dots", list(chosen), rates, style, label if chosen else "", titles)

    def batch(place: float) -> str:
        is_batch = place == int(place) and 0 <= place < len(points)
        return points[int(place)]["batch"][-LABEL_LENGTH:] if is_batch else ""

    series = [
        level("expected", "other", "usual"),
        level("lower", "edge", "limits"),
        level("upper", "edge"),
        Series("line", range(len(points)), [point["rate"] for point in points], "main", "rate"),
        dots(False, "main"),
        dots(True, "bad", "flagged"),
    ]
    return chart(series, "batch", "", x_words=batch, y_words=lambda share: f"{100 * share:.3g}%")
