"""The map of the rules: the U-matrix as hexagons, with the borders of its clusters."""

import math
from collections.abc import Iterator
from typing import Any

from rulemill.language import N_, _
from rulemill.report import charts
from rulemill.report.charts import BLUE, GREY, RED, Chart, Trace
from rulemill.report.section import Section, descriptions, grouped
from rulemill.sql import Connection, rows
from rulemill.text import percent

_SIXTH = math.pi / 3  # of a turn
_RADIUS = 1 / math.sqrt(3)  # of a hexagon whose neighbours' centres are 1 away
_CORNERS = [(_RADIUS * math.cos(_SIXTH * (n - 0.5)), _RADIUS * math.sin(_SIXTH * (n - 0.5))) for n in range(6)]
SHADES = 8
DOTS_ACROSS = 220  # pixels that a row of the largest dots would take
LABEL_SAMPLE = 50  # units, by which a cluster's middle is judged
HEIGHT = 440
MOST_MEANINGS = 3  # of the codes that are commonest in a theme's rules, unless its label has codes
_COMMONEST_ITEMS = """SELECT cluster, item
    FROM (SELECT cluster, unnest(antecedent || consequent) AS item FROM rule_clusters JOIN rules USING (rule_id))
    GROUP BY ALL ORDER BY cluster, count(*) DESC, item"""

Point = tuple[float, float]


def values(connection: Connection, tables: set[str]) -> dict[str, Any]:
    [summary] = rows(connection, "FROM map")
    units = rows(connection, "FROM map_units")
    if not units:
        return {"map": summary, "clusters": []}
    clusters = rows(connection, "FROM clusters ORDER BY cluster")
    meanings = descriptions(connection, tables)
    items = grouped(rows(connection, _COMMONEST_ITEMS), "cluster") if meanings else {}
    for cluster in clusters:
        codes = [row["item"] for row in items.get(cluster["cluster"], ()) if row["item"] in meanings]
        labelled = [code for code in codes if f" {code} " in f" {cluster['label']} "]
        cluster["meanings"] = {code: meanings[code] for code in labelled or codes[:MOST_MEANINGS]}
    return {"map": summary, "clusters": clusters, "chart": _map(summary, units, clusters)}


def _map(summary: dict, units: list[dict], clusters: list[dict]) -> Chart:
    members = grouped(units, "cluster")
    across, down = zip(*(_middle(members[cluster["cluster"]]) for cluster in clusters), strict=True)
    numbers = [str(cluster["cluster"]) for cluster in clusters]
    labels = charts.dots(across, down, "white", size=22, mode="markers+text", text=numbers)
    errors = {"distance": f"{summary['quantisation_error']:.3g}", "share": percent(summary["topographic_error"])}
    return Chart(
        name="map",
        title=_("The map of the rules"),
        traces=[*_hexagons(units), _borders(units), _dots(units, clusters), labels],
        layout={
            "height": HEIGHT,
            "xaxis": {"visible": False},
            "yaxis": {"visible": False, "scaleanchor": "x", "autorange": "reversed"},
            "margin": {"l": 0, "r": 0, "t": 0, "b": 0},
        },
        note=_(
            "Like rules lie near each other, and heavy grey marks the ridges between unlike ones. A dot grows with "
            "its rules; click one to list its theme. Quantisation error %(distance)s, topographic error %(share)s.",
            **errors,
        ),
    )


def _hexagons(units: list[dict]) -> Iterator[Trace]:
    """A trace for each shade. A unit's is heavier the farther it is from its neighbours."""
    highest = max(unit["height"] for unit in units) or 1
    shaded = [unit | {"shade": round((SHADES - 1) * unit["height"] / highest)} for unit in units]
    for shade, members in grouped(shaded, "shade").items():
        fill = charts.faded(GREY, 0.1 + 0.85 * shade / (SHADES - 1))
        yield _paths([_corners(unit) for unit in members], fill="toself", fillcolor=fill, line={"width": 0})


def _dots(units: list[dict], clusters: list[dict]) -> Trace:
    """A dot's area goes by its rules. A unit without any has an unseen one, so that a click there works too."""
    largest = DOTS_ACROSS / (1 + max(max(unit["x"], unit["y"]) for unit in units))
    fullest = max(unit["rules"] for unit in units)
    names = {cluster["cluster"]: f"{cluster['cluster']}. {cluster['label']}" for cluster in clusters}
    return charts.dots(
        [unit["x"] for unit in units],
        [unit["y"] for unit in units],
        BLUE,
        [charts.hover(names[unit["cluster"]], _("Rules here: %(n)s", n=f"{unit['rules']:,}")) for unit in units],
        size=[round(largest * math.sqrt(unit["rules"] / fullest), 1) for unit in units],
        customdata=[f"#section-rules?theme={unit['cluster']}" for unit in units],
    )


def _corners(unit: dict) -> list[Point]:
    return [(round(unit["x"] + dx, 2), round(unit["y"] + dy, 2)) for dx, dy in _CORNERS]


def _paths(paths: list[list[Point]], **options: Any) -> Trace:
    points = [*(*path, (None, None)) for path in paths]
    return charts.line([x for x, _y in points], [y for _x, y in points], GREY, **options)


def _borders(units: list[dict]) -> Trace:
    """The sides that part two clusters. Three sides of each unit meet every neighbour once."""

    def cell(x: float, y: float) -> tuple[int, float]:
        return round(2 * x), round(y, 2)

    cluster_at = {cell(unit["x"], unit["y"]): unit["cluster"] for unit in units}
    sides = []
    for unit in units:
        corners = _corners(unit)
        for side in range(3):
            neighbour = cell(unit["x"] + math.cos(_SIXTH * side), unit["y"] + math.sin(_SIXTH * side))
            if cluster_at.get(neighbour, unit["cluster"]) != unit["cluster"]:
                sides.append(corners[side : side + 2])
    return _paths(sides, line={"color": RED, "width": 2.5})


def _middle(units: list[dict]) -> Point:
    """The medoid, which lies inside even a cluster in two parts."""
    places = [(unit["x"], unit["y"]) for unit in units]
    sample = places[:: 1 + len(places) // LABEL_SAMPLE]
    return min(places, key=lambda place: sum(math.dist(place, other) for other in sample))


SECTIONS = [Section("themes", N_("Themes"), "map", values, "analyses/maps/section.html")]
