"""A pandera schema for every table. A table is checked against it as it is written."""

from rulemill.schemas import findings, graders, maps, mining, monitoring, networks, records, risk
from rulemill.schemas.base import conform

TABLES = {
    schema.name: schema
    for module in (records, mining, findings, graders, maps, networks, risk, monitoring)
    for schema in module.TABLES
}

__all__ = ["TABLES", "conform"]
