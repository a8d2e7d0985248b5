"""Each target's models: their figures, predicted against actual, the learning curve and the inputs."""

from typing import Any

from rulemill.report.charts import Series, chart
from rulemill.report.section import Section, grouped
from rulemill.sql import Connection, rows

MOST_TARGETS, MOST_DOTS, MOST_INPUTS = 12, 1_000, 12


def values(connection: Connection, _tables: set[str]) -> dict[str, Any]:
    place = "row_number() OVER (PARTITION BY target ORDER BY hash(source_row), actual, predicted)"
    sample = f"FROM predictions QUALIFY {place} <= {MOST_DOTS} ORDER BY ALL"
    queries = (
        "FROM network_metrics",
        sample,
        "FROM learning_curves",
        "FROM model_inputs ORDER BY importance DESC, input",
    )
    metrics, dots, curves, inputs = (grouped(rows(connection, query), "target") for query in queries)
    models = rows(connection, "FROM models WHERE applied NOT NULL")
    for model in models[:MOST_TARGETS]:
        target = model["target"]
        lead = next(row for row in metrics[target] if row["model"] == model["network"])
        actual, predicted = ([row[name] for row in dots[target]] for name in ("actual", "predicted"))
        ends = [min(actual), max(actual)]
        series = [Series("line", ends, ends, "edge", "perfect")]
        if lead["slope"] is not None:
            line = f"fitted: {lead['slope']:.2f} × actual {lead['offset']:+.3g}"
            series.append(Series("line", ends, [lead["offset"] + lead["slope"] * end for end in ends], "other", line))
        series.append(Series("dots", actual, predicted))
        by_model = grouped(curves[target], "model")
        curve = by_model.get(lead["model"]) or by_model["bp"]
        errors = [
            Series("line", [row["step"] for row in curve], [row[f"{part}_rmse"] for row in curve], style, part)
            for part, style in (("training", "other"), ("validation", "main"))
            if curve[0][f"{part}_rmse"] is not None
        ]
        model |= {
            "metrics": metrics[target],
            "fit": chart(series, "actual", "predicted"),
            "inputs": inputs[target][:MOST_INPUTS],
        }
        model["curve"] = chart(errors, f"steps of the {curve[0]['model'].upper()} network", "RMSE")
    return {"models": models[:MOST_TARGETS], "total": len(models)}


SECTIONS = [Section("networks", "Networks", "models", values, "analyses/networks/section.html")]
