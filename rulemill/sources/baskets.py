"""The layout with a line per record. Whatever the format, the result is one column of lists."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulemill.config.layout import ITEMS
from rulemill.errors import ConfigError, suggest
from rulemill.sources.extract import Decision, Extract, data_columns, numbered
from rulemill.text import plural

_MARKS = "[,;|，；、]"  # between the items of a list in one cell
LISTS = pa.list_(pa.string())


def from_rows(rows: pa.Array, skip: int) -> Extract:
    """`rows` has a list of cells for each line. A blank line is no record; `events` can hold records without items."""
    rows = rows[(skip := max(skip, rows[:1].flatten()[:1].to_pylist() == ["sep="])) :]
    cells, holders = rows.flatten(), pc.list_parent_indices(rows).to_numpy()
    written = pc.not_equal(pc.utf8_trim_whitespace(cells), "").fill_null(False).to_numpy(zero_copy_only=False)
    lengths = np.bincount(holders[written], minlength=len(rows))
    filled = np.flatnonzero(lengths)
    items = pa.ListArray.from_arrays(np.append(0, np.cumsum(lengths[filled])), cells.filter(written), LISTS)
    blank = len(rows) - len(filled)
    decisions = [Decision("skipped", plural(blank, "empty row"))] if blank else []
    return Extract(numbered(pa.table({ITEMS: items}), filled + skip + 1), [], decisions)


def from_table(table: pa.Table, item: str | None) -> pa.Table:
    """The table's column of lists. Without one, each row's cells are its items."""
    names = data_columns(table)
    if item in names and pa.types.is_string(table[item].type):
        table = table.set_column(table.column_names.index(item), item, pc.split_pattern_regex(table[item], _MARKS))
    lists = [name for name in names if hasattr(table[name].type, "value_field")]
    if (item and item not in lists) or (not item and len(lists) > 1):
        hint = suggest(item or "", lists or names)
        raise ConfigError(f"must name the column that holds lists of items. {hint}", ("source", "item"))
    if lists:
        items = table[item or lists[0]].cast(LISTS)
    else:
        cells = zip(*(table[name].cast(pa.string()).to_pylist() for name in names), strict=True)
        items = pa.array([list(filter(None, row)) for row in cells], LISTS)
    return table.drop_columns(names).add_column(0, ITEMS, items)
