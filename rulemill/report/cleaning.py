"""The account of reading and cleaning."""

from typing import Any

from rulemill.language import N_
from rulemill.report.section import Excerpt, Section, excerpt
from rulemill.sql import Connection, rows

EXAMPLES = 5  # of each reason
MOST_REASONS = 1_000
# By table, what to show of a row, and the state that it was kept as.
_FAULTS = {"quarantine": ('if("column" IS NULL, original, value)', "NULL"), "unreadable": ("value", "state")}


def values(connection: Connection, tables: set[str]) -> dict[str, Any]:
    left_out = {row["column"]: row["reason"] for row in rows(connection, "FROM left_out")} if "rules" in tables else {}
    faults = [_by_reason(connection, name) for name in _FAULTS if name in tables]
    excerpts = {name: excerpt(connection, name) for name in ("columns", "reading", "repairs", "fills")}
    return excerpts | {"left_out": left_out, "faults": faults}


def _by_reason(connection: Connection, table: str) -> Excerpt:
    """A row for each reason, so that a common one cannot crowd out a rare one."""
    text, state = _FAULTS[table]
    reasons = rows(
        connection,
        f"""SELECT "column", reason, {state} AS state, count(*) AS count,
            min_by({{'file': source_file, 'row': source_row, 'text': {text}}}, (source_file, source_row), {EXAMPLES})
                AS examples,
            sum(count(*)) OVER () AS all_rows, count(*) OVER () AS all_reasons
        FROM {table} GROUP BY 1, 2, 3 ORDER BY count DESC, 1, 2, 3 LIMIT {MOST_REASONS}""",
    )
    return Excerpt(table, reasons, reasons[0]["all_reasons"] if reasons else 0)


SECTION = Section("cleaning", N_("Reading and cleaning"), "columns", values, "cleaning.html")
