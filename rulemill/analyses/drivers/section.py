"""The columns by how much they tell of each target."""

from typing import Any

from rulemill.errors import listing
from rulemill.language import N_, _
from rulemill.report import charts
from rulemill.report.charts import AMBER, BLUE, GREY, Chart
from rulemill.report.section import Section, grouped
from rulemill.sql import Connection, rows

MOST_DRIVERS = 30  # of each target


def values(connection: Connection, _tables: set[str]) -> dict[str, Any]:
    by_target = grouped(rows(connection, "FROM drivers"), "target")
    return {"charts": [_chart(target, drivers) for target, drivers in by_target.items()]}


def _chart(target: str, drivers: list[dict]) -> Chart:
    shown = drivers[:MOST_DRIVERS]
    places = range(len(shown))
    colours = [BLUE if driver["score"] > driver["noise"] else GREY for driver in shown]
    hovers = list(map(_hover, shown))
    scores = charts.bars([driver["score"] for driver in shown], places, colours, hovers, orientation="h")
    noise = charts.dots([driver["noise"] for driver in shown], places, AMBER, hovers, _("what noise may reach"))
    noise["marker"] = {"symbol": "line-ns", "size": 14, "line": {"color": AMBER, "width": 2.5}}
    xaxis = charts.share_axis(_("share of the uncertainty that it removes"))
    cut = _("These are the first %(shown)s of %(total)s columns.", shown=len(shown), total=f"{len(drivers):,}")
    return Chart(
        name=f"drivers {target}",
        title=_("What each column tells of %(target)s", target=target),
        traces=[scores, noise],
        layout=charts.rows_layout([driver["column"] for driver in shown], xaxis) | {"showlegend": True},
        note=cut if len(shown) < len(drivers) else "",
    )


def _hover(driver: dict) -> str:
    figures = {name: f"{driver[name]:.1%}" for name in ("score", "noise")}
    partners = driver["together_with"]
    return charts.hover(
        driver["column"],
        _("%(score)s, where noise may reach %(noise)s", **figures),
        _("together with %(columns)s", columns=listing(partners)) if partners else "",
    )


SECTIONS = [Section("drivers", N_("Drivers"), "drivers", values, "analyses/drivers/section.html", leads=True)]
