"""Telling a database's new rows from those that were read before, by a column that rises.

Rows are often entered late, so each read starts some way below the column's top value. A watermark is stored as JSON:

    since   where the next read starts, or null to read all
    top     the highest value so far, as text
    seen    the hashes of the rows from `since` on
    below   the hashes of the column's values in those of them that are below `top`
"""

import re
from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulemill.errors import ConfigError
from rulemill.monitoring.row_hashes import hash_rows, unseen

LOOKBACK_ROWS = 10_000  # the newest rows, which are read again in case one was entered late among them
FUTURE = timedelta(days=2)  # a date this far ahead is today's in no time zone


def advance(rows: pa.Table, column: str, watermark: dict | None) -> tuple[np.ndarray, dict | None]:
    """Which of the rows that were read from a watermark on are new, and the next watermark.

    Below the top, only a value that has gained rows can have new ones. So an edited row does not come again.
    """
    values = rows[column]
    _require_sortable(values, column, watermark)
    row_hashes = hash_rows(rows)
    value_hashes = hash_rows(rows.select([column]))

    previous = watermark or {"since": None, "seen": [], "below": []}
    gained_rows = value_hashes[unseen(value_hashes, previous["below"])]
    is_new = unseen(row_hashes, previous["seen"]) & np.isin(value_hashes, gained_rows)

    reached = _without_future_dates(values.drop_null())
    if not len(reached):
        return is_new, watermark | {"seen": row_hashes.tolist()} if watermark else None

    since = previous["since"]
    read_again = np.ones(len(rows), bool)
    if len(reached) > LOOKBACK_ROWS:
        start = pc.min(reached.take(pc.top_k_unstable(reached, LOOKBACK_ROWS))).as_py()
        stored = start if isinstance(start, int | float) else str(start)
        since = {"column": column, "value": stored, "kind": type(start).__name__}
        read_again = pc.greater_equal(values, start).fill_null(True).to_numpy()

    top = pc.max(reached).as_py()
    below_top = pc.less(values, top).fill_null(False).to_numpy()
    return is_new, {
        "since": since,
        "top": str(top),
        "seen": row_hashes[read_again].tolist(),
        "below": value_hashes[read_again & below_top].tolist(),
    }


def _require_sortable(values: pa.ChunkedArray, column: str, watermark: dict | None) -> None:
    values = values.drop_null()
    if not pa.types.is_string(values.type) or _are_dates(values):
        return
    lengths = set(pc.utf8_length(values).unique().to_pylist())
    if watermark:
        lengths.add(len(watermark["top"]))
    if len(lengths) > 1:
        raise ConfigError(
            f"is {column}, which the database holds as text of several lengths, so 10 sorts before 9. "
            "Cast it to a number in the query, or name another column.",
            ("monitoring", "watermark"),
        )


def _without_future_dates(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """A mistyped year must not carry the watermark past all the rows to come."""
    if not _are_dates(values):
        return values
    return values.filter(pc.less(values.cast(pa.string()), str(date.today() + FUTURE)))


def _are_dates(values: pa.ChunkedArray) -> bool:
    """Whether they are dates or timestamps, perhaps as ISO text. None of them is null."""
    if not len(values):
        return False
    first = values[:1].cast(pa.string())[0].as_py()
    return bool(re.match(r"\d{4}-\d\d-\d\d", first))
