"""The map of the rules: the U-matrix as hexagons, with the borders of its clusters."""

import math
from typing import Any

from rulemill.report.section import Section, grouped, spell_out
from rulemill.sql import Connection, rows

_RADIUS = 1 / math.sqrt(3)
_CORNERS = [
    (_RADIUS * math.cos(angle), _RADIUS * math.sin(angle)) for angle in (math.pi / 3 * (n - 0.5) for n in range(7))
]


def values(connection: Connection, _tables: set[str]) -> dict[str, Any]:
    units, (summary,) = rows(connection, "FROM map_units"), rows(connection, "FROM map")
    if not units:
        return {"map": summary, "clusters": []}
    cluster_at = {(round(2 * unit["x"]), round(unit["y"], 2)): unit["cluster"] for unit in units}
    highest, fullest, borders = max(unit["height"] for unit in units) or 1, max(unit["rules"] for unit in units), ""
    for unit in units:
        corners = [f"{unit['x'] + dx:.2f} {unit['y'] + dy:.2f}" for dx, dy in _CORNERS]
        unit |= {"corners": " ".join(corners[:6]), "light": round(97 - 62 * unit["height"] / highest)}
        unit["radius"] = round(0.3 * math.sqrt(unit["rules"] / fullest), 2)
        for side in range(3):
            x, y = unit["x"] + math.cos(math.pi / 3 * side), unit["y"] + math.sin(math.pi / 3 * side)
            if cluster_at.get((round(2 * x), round(y, 2)), unit["cluster"]) != unit["cluster"]:
                borders += f"M{corners[side]}L{corners[side + 1]}"
    members = grouped(units, "cluster")
    clusters = rows(
        connection,
        "SELECT c.*, antecedent, consequent FROM clusters c JOIN rules ON rule_id = representative ORDER BY cluster",
    )
    spell_out(connection, clusters)
    for cluster in clusters:
        cluster |= {"units": members[cluster["cluster"]]} | _middle(members[cluster["cluster"]])
    box = f"-1.1 -0.7 {max(unit['x'] for unit in units) + 1.7:.2f} {max(unit['y'] for unit in units) + 1.4:.2f}"
    return {"map": summary, "clusters": clusters, "borders": borders, "box": box}


def _middle(units: list[dict]) -> dict[str, float]:
    """The place of the unit that is nearest to the others, which lies inside even a cluster in two parts."""
    places = [(unit["x"], unit["y"]) for unit in units]
    x, y = min(places, key=lambda place: sum(math.dist(place, other) for other in places[:: 1 + len(places) // 50]))
    return {"x": x, "y": y}


SECTIONS = [Section("themes", "Themes", "map", values, "analyses/maps/section.html")]
