"""The columns by how much they tell of the target."""

from typing import Any

from rulemill.report.section import Section, excerpt
from rulemill.sql import Connection

MOST_DRIVERS = 30


def values(connection: Connection, _tables: set[str]) -> dict[str, Any]:
    drivers = excerpt(connection, "drivers", "rank", MOST_DRIVERS)
    return {"drivers": drivers, "highest": max((row["score"] for row in drivers.rows), default=0)}


SECTIONS = [Section("drivers", "Drivers", "drivers", values, "analyses/drivers/section.html", leads=True)]
