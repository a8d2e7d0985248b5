"""The layout with a line per record, whose items are the cells of the line or a list in one of them."""

import json
from itertools import takewhile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulemill.config.layout import ITEMS
from rulemill.errors import ConfigError, suggest
from rulemill.sources.extract import Decision, Extract, Rejected, data_columns, numbered
from rulemill.sources.row_fit import Verdict
from rulemill.text import plural

LISTS = pa.list_(pa.string())
MOST_NOTES = 10  # lines at either end
FEWEST_BASKETS = 5  # to tell them from


def from_rows(rows: pa.Array, skip: int) -> Extract:
    """`rows` has a list of cells for each line. A blank line is no record; `events` can hold records without items."""
    if rows[:1].flatten()[:1].to_pylist() == ["sep="]:
        skip = max(skip, 1)
    rows = rows[skip:]
    cells, lines = rows.flatten(), pc.list_parent_indices(rows).to_numpy()
    written = pc.not_equal(pc.utf8_trim_whitespace(cells), "").fill_null(False).to_numpy(zero_copy_only=False)
    lengths = np.bincount(lines[written], minlength=len(rows))
    filled = np.flatnonzero(lengths)
    baskets = pa.ListArray.from_arrays(np.append(0, np.cumsum(lengths[filled])), cells.filter(written), LISTS)
    numbers = filled + skip + 1

    positions = np.arange(len(baskets))
    notes = sorted({*_notes(baskets, numbers, positions), *_notes(baskets, numbers, positions[::-1])})
    rejected = [
        Rejected(int(numbers[note]), Verdict.NOTE.value, json.dumps(baskets[note].as_py(), ensure_ascii=False), False)
        for note in notes
    ]
    table = numbered(pa.table({ITEMS: baskets}), numbers)
    if notes:
        table = table.take(np.delete(positions, notes))
    blank = len(rows) - len(filled)
    return Extract(table, rejected, [Decision("skipped", plural(blank, "empty row"))] if blank else [])


def _notes(baskets: pa.ListArray, numbers: np.ndarray, positions: np.ndarray) -> list[int]:
    """A title or footer: lines at one end whose words no basket has, and that are set off or are the only prose."""
    items = baskets.flatten()

    def is_unique(position: int) -> bool:
        line = baskets[position].values
        return pc.sum(pc.is_in(items, line)).as_py() == len(line)

    notes = list(takewhile(is_unique, positions[:MOST_NOTES].tolist()))
    if not notes or len(baskets) < len(notes) + FEWEST_BASKETS:
        return []
    gaps = np.abs(np.diff(numbers[positions[: len(notes) + FEWEST_BASKETS]])) > 1
    if gaps[: len(notes)].any() and not gaps[len(notes) :].any():
        return notes[: np.flatnonzero(gaps)[-1] + 1]
    others = baskets.take(positions[len(notes) :][:-MOST_NOTES]).flatten()
    if not len(others) or pc.any(pc.match_substring(others, " ")).as_py():
        return []
    return list(takewhile(lambda note: " " in baskets[note].values[0].as_py().strip(), notes))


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
