"""Each target's models: their figures, predicted against actual, the learning curve and the inputs."""

from typing import Any

from rulemill.language import N_, _
from rulemill.report import charts
from rulemill.report.charts import AMBER, BLUE, DASHED, GREY, Chart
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
        model["charts"] = [
            _fit_chart(target, predictions[target], lead["slope"], lead["offset"]),
            _learning_chart(target, curves[target], model["network"]),
            _importance_chart(target, inputs[target][:MOST_INPUTS]),
        ]
    return {"models": models[:MOST_TARGETS], "total": len(models)}


def _fit_chart(target: str, predictions: list[dict], slope: float | None, offset: float) -> Chart:
    actual = [row["actual"] for row in predictions]
    predicted = [row["predicted"] for row in predictions]
    ends = [min(actual), max(actual)]
    hover = _("actual %(actual)s, predicted %(predicted)s", actual="%{x:.4g}", predicted="%{y:.4g}")
    traces = [
        charts.dots(actual, predicted, BLUE, opacity=0.7, hovertemplate=hover),
        charts.line(ends, ends, GREY, name=_("perfect"), line=DASHED),
    ]
    if slope is not None:
        name = _("fitted: %(slope)s × actual %(offset)s", slope=f"{slope:.2f}", offset=f"{offset:+.3g}")
        traces.append(charts.line(ends, [offset + slope * end for end in ends], AMBER, name=name))
    layout = {"xaxis": charts.axis(_("actual")), "yaxis": charts.axis(_("predicted"))}
    return Chart(f"fit {target}", _("Predicted against actual"), traces, layout)


def _learning_chart(target: str, points: list[dict], network: str) -> Chart:
    """An RBF network that is solved directly has no curve, so the BP network's is shown."""
    by_network = grouped(points, "model")
    network = network if network in by_network else "bp"
    curve = by_network[network]
    steps = [row["step"] for row in curve]
    hover = _("RMSE %(error)s at step %(step)s", error="%{y:.3g}", step="%{x}")
    traces = []
    for part, colour in ((N_("training"), AMBER), (N_("validation"), BLUE)):
        errors = [row[f"{part}_rmse"] for row in curve]
        if errors[0] is not None:
            traces.append(charts.line(steps, errors, colour, name=_(part), hovertemplate=hover))
    xaxis = charts.axis(_("steps of the %(network)s network", network=network.upper()))
    layout = {"xaxis": xaxis, "yaxis": charts.axis(_("RMSE"), rangemode="tozero")}
    return Chart(f"learning {target}", _("The learning curve"), traces, layout)


def _importance_chart(target: str, inputs: list[dict]) -> Chart:
    hovers = [charts.hover(row["input"], f"{row['importance']:.3g}") for row in inputs]
    bars = charts.bars([row["importance"] for row in inputs], range(len(inputs)), BLUE, hovers, orientation="h")
    layout = charts.rows_layout([row["input"] for row in inputs], charts.axis(_("rise in RMSE when it is shuffled")))
    return Chart(f"importance {target}", _("The inputs that matter most"), [bars], layout)


SECTIONS = [Section("networks", N_("Networks"), "models", values, "analyses/networks/section.html")]
