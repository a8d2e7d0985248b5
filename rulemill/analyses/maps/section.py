"""The map of the rules: the U-matrix as hexagons, with the borders of its clusters."""

import math
from typing import Any

from rulemill.report.section import Section, grouped, spell_out
from rulemill.sql import Connection, rows

_SIXTH = math.pi / 3  # of a turn
_RADIUS = 1 / math.sqrt(3)  # of a hexagon whose neighbours' centres are 1 away
_CORNERS = [(_RADIUS * math.cos(_SIXTH * (n - 0.5)), _RADIUS * math.sin(_SIXTH * (n - 0.5))) for n in range(6)]
LIGHTEST, DARKEST = 97, 35  # percent lightness, of the lowest unit and the highest
LARGEST_DOT = 0.3  # the radius for the unit with most rules
LABEL_SAMPLE = 50  # units, by which a cluster's middle is judged
_CLUSTERS = "SELECT c.*, antecedent, consequent FROM clusters c JOIN rules ON rule_id = representative ORDER BY cluster"


def values(connection: Connection, _tables: set[str]) -> dict[str, Any]:
    [summary] = rows(connection, "FROM map")
    units = rows(connection, "FROM map_units")
    if not units:
        return {"map": summary, "clusters": []}
    members = grouped(_drawn(units), "cluster")
    clusters = rows(connection, _CLUSTERS)
    spell_out(connection, clusters)
    for cluster in clusters:
        cluster["units"] = members[cluster["cluster"]]
        cluster["x"], cluster["y"] = _middle(cluster["units"])
    right = max(unit["x"] for unit in units)
    bottom = max(unit["y"] for unit in units)
    box = f"-1.1 -0.7 {right + 1.7:.2f} {bottom + 1.4:.2f}"
    return {"map": summary, "clusters": clusters, "borders": _borders(units), "box": box}


def _drawn(units: list[dict]) -> list[dict]:
    """A unit is darker the farther it is from its neighbours, and its dot's area goes by its rules."""
    highest = max(unit["height"] for unit in units) or 1
    fullest = max(unit["rules"] for unit in units)
    return [
        {
            **unit,
            "corners": " ".join(_corners(unit)),
            "light": round(LIGHTEST - (LIGHTEST - DARKEST) * unit["height"] / highest),
            "radius": round(LARGEST_DOT * math.sqrt(unit["rules"] / fullest), 2),
        }
        for unit in units
    ]


def _corners(unit: dict) -> list[str]:
    return [f"{unit['x'] + dx:.2f} {unit['y'] + dy:.2f}" for dx, dy in _CORNERS]


def _borders(units: list[dict]) -> str:
    """An SVG path along the sides that part two clusters. Three sides of each unit meet every neighbour once."""

    def cell(x: float, y: float) -> tuple[int, float]:
        return round(2 * x), round(y, 2)

    cluster_at = {cell(unit["x"], unit["y"]): unit["cluster"] for unit in units}
    sides = []
    for unit in units:
        corners = _corners(unit)
        for side in range(3):
            neighbour = cell(unit["x"] + math.cos(_SIXTH * side), unit["y"] + math.sin(_SIXTH * side))
            if cluster_at.get(neighbour, unit["cluster"]) != unit["cluster"]:
                sides.append(f"M{corners[side]}L{corners[side + 1]}")
    return "".join(sides)


def _middle(units: list[dict]) -> tuple[float, float]:
    """The medoid, which lies inside even a cluster in two parts."""
    places = [(unit["x"], unit["y"]) for unit in units]
    sample = places[:: 1 + len(places) // LABEL_SAMPLE]
    return min(places, key=lambda place: sum(math.dist(place, other) for other in sample))


SECTIONS = [Section("themes", "Themes", "map", values, "analyses/maps/section.html")]
