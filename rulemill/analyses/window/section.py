"""The operating window, and the wider ones that lead to it."""

from typing import Any

from rulemill.report.section import Section, excerpt
from rulemill.sql import Connection


def values(connection: Connection, _tables: set[str]) -> dict[str, Any]:
    return {"steps": excerpt(connection, "window_trade_off", order="step")}


SECTIONS = [
    Section("window", "Operating window", "operating_window", values, "analyses/window/section.html", leads=True)
]
