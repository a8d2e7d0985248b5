"""The layout with a line per record. Whatever the format, the result is one column of lists."""

from collections.abc import Iterable
from itertools import islice

import numpy as np
import pyarrow as pa

from rulemill.config.layout import ITEMS
from rulemill.errors import ConfigError, suggest
from rulemill.sources.extract import Decision, Extract, data_columns, numbered
from rulemill.text import plural

LISTS = pa.list_(pa.string())


def from_rows(rows: Iterable[list[str]], skip: int) -> Extract:
    """A blank line is no record. The layout `events` can hold records without items."""
    numbers: list[int] = []
    chunks, blank = [], 0
    remaining = islice(enumerate(rows, 1), skip, None)
    while batch := list(islice(remaining, 50_000)):
        filled = {n: row for n, row in batch if any(map(str.strip, row)) and (n > 1 or row[0] != "sep=")}
        chunks.append(pa.array([list(filter(None, row)) for row in filled.values()], LISTS))
        numbers += filled
        blank += len(batch) - len(filled)
    table = numbered(pa.table({ITEMS: pa.chunked_array(chunks, LISTS)}), np.array(numbers, int))
    return Extract(table, [], [Decision("skipped", plural(blank, "empty row"))] if blank else [])


def from_table(table: pa.Table, item: str | None) -> pa.Table:
    """The table's column of lists. Without one, each row's cells are its items."""
    names = data_columns(table)
    lists = [name for name in names if hasattr(table[name].type, "value_field")]
    if (item and item not in lists) or (not item and len(lists) > 1):
        hint = suggest(item or "", lists) if lists else "There is none."
        raise ConfigError(f"must name the column that holds lists of items. {hint}", ("source", "item"))
    if lists:
        items = table[item or lists[0]].cast(LISTS)
    else:
        cells = zip(*(table[name].cast(pa.string()).to_pylist() for name in names), strict=True)
        items = pa.array([list(filter(None, row)) for row in cells], LISTS)
    return table.drop_columns(names).add_column(0, ITEMS, items)
