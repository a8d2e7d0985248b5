"""Each target's models: their figures, predicted against actual, the learning curve and the inputs."""

from typing import Any

from rulemill.report.charts import Series, chart
from rulemill.report.section import Section, grouped
from rulemill.sql import Connection, rows

MOST_TARGETS, MOST_DOTS, MOST_INPUTS = 12, 1_000, 12
_SAMPLE = f"""FROM predictions
    QUALIFY row_number() OVER (PARTITION BY target ORDER BY hash(source_row), actual, predicted) <= {MOST_DOTS}
    ORDER BY ALL"""
_IMPORTANCE = "SELECT DISTINCT target, input, importance FROM model_inputs ORDER BY importance DESC, input"


def values(connection: Connection, _tables: set[str]) -> dict[str, Any]:
    metrics = grouped(rows(connection, "FROM network_metrics"), "target")
    predictions = grouped(rows(connection, _SAMPLE), "target")
    curves = grouped(rows(connection, "FROM learning_curves"), "target")
    inputs = grouped(rows(connection, _IMPORTANCE), "target")
    models = rows(connection, "FROM models WHERE applied NOT NULL")
    for model in models[:MOST_TARGETS]:
        target = model["target"]
        lead = next(row for row in metrics[target] if row["model"] == model["network"])
        model["metrics"] = metrics[target]
        model["inputs"] = inputs[target][:MOST_INPUTS]
        model["fit"] = _fit_chart(predictions[target], lead["slope"], lead["offset"])
        model["curve"] = _learning_chart(curves[target], model["network"])
    return {"models": models[:MOST_TARGETS], "total": len(models)}


def _fit_chart(predictions: list[dict], slope: float | None, offset: float) -> dict[str, Any]:
    actual = [row["actual"] for row in predictions]
    predicted = [row["predicted"] for row in predictions]
    ends = [min(actual), max(actual)]
    series = [Series("line", ends, ends, "edge", "perfect")]
    if slope is not None:
        label = f"fitted: {slope:.2f} × actual {offset:+.3g}"
        series.append(Series("line", ends, [offset + slope * end for end in ends], "other", label))
    series.append(Series("dots", actual, predicted))
    return chart(series, "actual", "predicted")


def _learning_chart(points: list[dict], network: str) -> dict[str, Any]:
    """An RBF network that is solved directly has no curve, so the BP network's is shown."""
    by_network = grouped(points, "model")
    network = network if network in by_network else "bp"
    curve = by_network[network]
    steps = [row["step"] for row in curve]
    series = []
    for part, style in (("training", "other"), ("validation", "main")):
        errors = [row[f"{part}_rmse"] for row in curve]
        if errors[0] is not None:
            series.append(Series("line", steps, errors, style, part))
    return chart(series, f"steps of the {network.upper()} network", "RMSE")


SECTIONS = [Section("networks", "Networks", "models", values, "analyses/networks/section.html")]
