"""The operating window, and the wider ones that lead to it."""

from typing import Any

from rulemill.language import N_, _
from rulemill.report import charts
from rulemill.report.charts import GREEN, GREY, RED, Chart
from rulemill.report.section import Action, Section, excerpt
from rulemill.sql import Connection
from rulemill.text import percent


def values(connection: Connection, _tables: set[str]) -> dict[str, Any]:
    steps = excerpt(connection, "window_trade_off", order="step")
    if not steps.rows:
        return {"steps": steps, "charts": []}
    window = steps.rows[-1]
    figures = {name: percent(window[name]) for name in ("avoided", "left_out")}
    advice = _(
        "Try the operating window. It would have avoided %(avoided)s of the defects, and left out %(left_out)s of "
        "production.",
        **figures,
    )
    return {
        "steps": steps,
        "charts": [_comparison(window), _trade_off(steps.rows)],
        "actions": [Action(advice, "section-window")],
    }


def _comparison(window: dict) -> Chart:
    """The rate outside follows from the shares of the defects and of the records that lie there."""
    bars = {_("inside the window"): (window["rate"], GREEN), _("all records"): (window["base_rate"], GREY)}
    if window["left_out"]:
        bars[_("outside it")] = (window["base_rate"] * window["avoided"] / window["left_out"], RED)
    rates, colours = map(list, zip(*bars.values(), strict=True))
    hovers = [charts.hover(name, f"{rate:.1%}") for name, rate in zip(bars, rates, strict=True)]
    trace = charts.bars(range(len(bars)), rates, colours, hovers, **charts.written(map(percent, rates)))
    layout = {"xaxis": charts.category_axis(list(bars)), "yaxis": charts.share_axis(_("defect rate"))}
    return Chart("window", _("Inside and outside the window"), [trace], layout)


def _trade_off(steps: list[dict]) -> Chart:
    base_rate = steps[0]["base_rate"]
    everything = {"left_out": 0, "rate": base_rate, "lower": base_rate, "upper": base_rate, "avoided": 0}
    points = [everything | {"condition": _("no limits")}, *steps]
    intervals = {
        "array": [point["upper"] - point["rate"] for point in points],
        "arrayminus": [point["rate"] - point["lower"] for point in points],
        "thickness": 1,
        "width": 0,
    }
    left_out, rates = ([point[name] for point in points] for name in ("left_out", "rate"))
    trace = charts.line(left_out, rates, GREEN, map(_hover, points), mode="lines+markers", error_y=intervals)
    return Chart(
        name="window trade-off",
        title=_("The trade-off"),
        traces=[trace],
        layout={
            "xaxis": charts.share_axis(_("production left out"), rangemode="normal"),
            "yaxis": charts.share_axis(_("defect rate")),
        },
        note=_("Each point is a narrower window, with its 95%% interval. The last is the one that is advised."),
    )


def _hover(point: dict) -> str:
    figures = {name: percent(point[name]) for name in ("rate", "avoided", "left_out")}
    return charts.hover(
        point["condition"], _("Defect rate %(rate)s; avoids %(avoided)s, and leaves out %(left_out)s.", **figures)
    )


SECTIONS = [
    Section("window", N_("Operating window"), "operating_window", values, "analyses/window/section.html", leads=True)
]
