"""From the cells below a header to records: what is empty, ragged or no record is set aside."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulemill.errors import LimitError
from rulemill.sources import non_records
from rulemill.sources.extract import MAX_CELL, Decision, Extract, Rejected, numbered
from rulemill.sources.grid import Grid
from rulemill.sources.header import Header
from rulemill.text import plural


def below(header: Header, grid: Grid, skip: tuple[str, ...] | None, pad: bool) -> Extract:
    first_row = header.end + 1
    check_cells(grid.cells, first_row)
    kept = np.ones(len(grid.cells), bool)
    empty = grid.rows_like([])
    kept[empty] = False

    harmless = {row: "repeats the header" for cells in header.cells for row in grid.rows_like(cells).tolist()}
    kept[list(harmless)] = False
    harmless |= non_records.find(grid, np.flatnonzero(kept), skip, first_row)
    kept[list(harmless)] = False
    faults = _ragged_rows(grid, header, kept, pad)
    kept[list(faults)] = False

    table = grid.cells.select(range(len(header.names))).rename_columns(header.names)
    table = table if kept.all() else table.filter(kept)
    unused = {place for place, name in enumerate(header.names) if not name and table[place].null_count == len(table)}
    table = numbered(table, first_row + np.flatnonzero(kept))
    table = table.select([place for place in range(table.num_columns) if place not in unused])

    decisions = [Decision("header_row", ", ".join(map(str, header.rows)) or "0")]
    for count, noun in ((len(empty), "empty row"), (len(unused), "empty column")):
        if count:
            decisions.append(Decision("skipped", plural(count, noun)))
    rejected = [
        Rejected(first_row + row, reason, json.dumps(grid.written(row), ensure_ascii=False), fault=row in faults)
        for row, reason in sorted((harmless | faults).items())
    ]
    return Extract(table, rejected, decisions)


def check_cells(table: pa.Table, first_row: int = 1) -> None:
    for column in table.columns:
        if pa.types.is_string(column.type) and (pc.max(pc.binary_length(column)).as_py() or 0) > MAX_CELL:
            row = pc.index(pc.greater(pc.utf8_length(column), MAX_CELL), True).as_py()
            if row >= 0:
                raise LimitError(f"Row {first_row + row} has a cell over the limit of {MAX_CELL:,} characters.")


def _ragged_rows(grid: Grid, header: Header, kept: np.ndarray, pad: bool) -> dict[int, str]:
    width = len(header.names)
    named = max((place for place, name in enumerate(header.names, 1) if name), default=width)
    suspects = set(grid.ragged)
    for column in grid.cells.columns[width:]:
        suspects.update(np.flatnonzero(column.is_valid().to_numpy()).tolist())
    faults = {}
    for row in filter(kept.__getitem__, suspects):
        written = grid.written(row)
        if any(written[width:]):
            faults[row] = f"has more cells than the header's {width}"
        elif len(written) < named and not pad:
            faults[row] = f"has fewer cells than the header's {named} (source.pad accepts such rows)"
    return faults
