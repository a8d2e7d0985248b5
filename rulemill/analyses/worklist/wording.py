"""The backtest of the worklist in words."""

from rulemill.report.overview import Summary
from rulemill.sql import Connection, rows

QUOTED_SHARE = 0.1  # of the sites
_NONE = "Too few sites have several records for a backtest of `worklist`."


def summarise(connection: Connection, tables: set[str]) -> Summary | None:
    if "worklist_backtest" not in tables:
        return None
    quoted = rows(connection, f"FROM worklist_backtest WHERE top >= {QUOTED_SHARE} * sites ORDER BY top LIMIT 1")
    sentences = [
        f"As of {row['as_of']}, `worklist` would have put {row['top']:,} of the {row['sites']:,} sites that were seen "
        f"again at its top, and the next record of {row['caught']:,.0f} of those was adverse. Going by the last "
        f"outcome would have caught {row['by_last_outcome']:,.0f}, and chance {row['by_chance']:,.0f}."
        for row in quoted
    ]
    return Summary("Worklist", sentences or [_NONE], artifact="findings")
