"""The operating window in words."""

from collections.abc import Iterable
from typing import Any

from rulemill.report.overview import Summary
from rulemill.sql import Connection, rows
from rulemill.text import percent
lazy from rulemill.data.split import Split

TRIAL = "This is what was observed. Confirm it by a trial."
_NONE = "No range of the controllable settings has clearly fewer defects than the rest."


def window(settings: Iterable[str], defects: Iterable[str], figures: dict[str, Any], split: Split) -> str:
    tested = "later" if split.is_in_time else "held-out"
    records = f"{tested} records" if split.has_holdout else "the records that chose it, which flatter it"
    return (
        f"Run where {' and '.join(settings)}. There, {percent(figures['rate'])} of {records} had a defect "
        f"({figures['cases']:,} of {figures['records']:,}; 95% interval {percent(figures['lower'])} to "
        f"{percent(figures['upper'])}), against {percent(figures['base_rate'])} overall. That avoids "
        f"{percent(figures['avoided'])} of the defects, and leaves out {percent(figures['left_out'])} of production. "
        f"A defect is a record where {' or '.join(defects)}."
    )


def summarise(connection: Connection, tables: set[str]) -> Summary | None:
    if "operating_window" not in tables:
        return None
    lines = [f"{row['sentence']} {TRIAL}" for row in rows(connection, "FROM operating_window")]
    return Summary("Operating window", lines or [_NONE], artifact="findings")
