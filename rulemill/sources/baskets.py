"""The layout with a line per record, whose items are the cells of the line or a list in one of them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulemill.config.layout import ITEMS
from rulemill.errors import ConfigError, suggest
from rulemill.sources.extract import Decision, Extract, data_columns, numbered
from rulemill.text import plural

_MARKS = r"""["']?\s*[,;|，；、\n]\s*["']?"""  # between the items of a list in one cell
_BRACKETS = r"""^\[["'](.*)["']\]$|^\[\]$"""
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


def as_lists(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Lists as they are, and text such as `rust; scale` or `["rust", "scale"]` split."""
    if hasattr(cells.type, "value_field"):
        return cells.cast(LISTS)
    return pc.split_pattern_regex(pc.replace_substring_regex(cells.cast(pa.string()), _BRACKETS, r"\1"), _MARKS)


def from_table(table: pa.Table, item: str | None) -> pa.Table:
    """The table itself if `item` is one of its columns. Else only its column of lists, or each row's cells as one."""
    names = data_columns(table)
    if item in names:
        return table
    lists = [name for name in names if hasattr(table[name].type, "value_field")]
    if item or len(lists) > 1:
        hint = suggest(item or "", lists or names)
        raise ConfigError(f"must name the column that holds lists of items. {hint}", ("source", "item"))
    if lists:
        items = table[lists[0]].cast(LISTS)
    else:
        cells = zip(*(table[name].cast(pa.string()).to_pylist() for name in names), strict=True)
        items = pa.array([list(filter(None, row)) for row in cells], LISTS)
    return table.drop_columns(names).add_column(0, ITEMS, items)
