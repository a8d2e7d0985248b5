"""The account of reading and cleaning."""

from typing import Any

from rulemill.report.section import Section, excerpt
from rulemill.sql import Connection, rows


def values(connection: Connection, tables: set[str]) -> dict[str, Any]:
    left_out = {row["column"]: row["reason"] for row in rows(connection, "FROM left_out")} if "rules" in tables else {}
    names = ("columns", "reading", "repairs", "fills", "quarantine")
    unreadable = excerpt(connection, "unreadable", "state NULLS FIRST, source_row") if "unreadable" in tables else None
    return {name: excerpt(connection, name) for name in names} | {"left_out": left_out, "unreadable": unreadable}


SECTION = Section("cleaning", "Reading and cleaning", "columns", values, "cleaning.html")
