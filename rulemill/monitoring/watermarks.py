"""Where the next read of a database starts, by a column that rises.

Rows are often entered late, so each read starts some way below the column's top value. A watermark is stored as JSON:

    since   where the next read starts, or null to read all
    top     the highest value so far, as text
"""

import re
from datetime import date, timedelta

import pyarrow as pa
import pyarrow.compute as pc

from rulemill.errors import ConfigError, suggest
from rulemill.sources.extract import data_columns
from rulemill.text import fold

LOOKBACK_ROWS = 10_000  # the newest rows, which are read again in case one was entered late among them
FUTURE = timedelta(days=2)  # a date this far ahead is today's in no time zone


def column_of(rows: pa.Table, name: str) -> str:
    """As the database spells it."""
    for column in rows.column_names:
        if fold(column) == fold(name):
            return column
    hint = suggest(name, data_columns(rows))
    raise ConfigError(f"is {name}, which the database lacks. {hint}", ("monitoring", "watermark"))


def advance(rows: pa.Table, column: str, watermark: dict | None) -> dict | None:
    """The next watermark, given the rows that were read from the last one on."""
    _require_sortable(rows[column], column, watermark)
    reached = _without_future_dates(rows[column].drop_null())
    since = watermark["since"] if watermark else None
    if not len(reached):
        return {"since": since, "top": watermark["top"]} if watermark else None

    if len(reached) > LOOKBACK_ROWS:
        start = pc.min(reached.take(pc.top_k_unstable(reached, LOOKBACK_ROWS))).as_py()
        stored = start if isinstance(start, int | float) else str(start)
        since = {"column": column, "value": stored, "kind": type(start).__name__, "names": data_columns(rows)}
    return {"since": since, "top": str(pc.max(reached).as_py())}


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
