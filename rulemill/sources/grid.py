"""From the cells below a header to records: what is empty, a repeated header, a footer or ragged goes."""

import json
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulemill.errors import LimitError
from rulemill.sources.extract import MAX_CELL, Decision, Extract, Rejected, numbered
from rulemill.sources.header import Header
from rulemill.text import fold, plural, trim

TAIL = 50  # the rows that are searched for a footer
_TOTAL = re.compile(r"(grand |sub-?)?totals?|summe?|gesamt|合计|总计|合計|總計")
_SUMMARY = re.compile(r"average|avg|mean|median|count|min|max|平均值?")  # these can also be grades
_SUBTOTALS = pa.array(["Subtotal", "subtotal", "SUBTOTAL", "Sub-total", "小计", "小計"])
_SIGNED = re.compile(r"[^\d:：]+[:：]")  # such as `Checked by: Li`
_NOTE = re.compile(r"^[#*`(\x1a]|[\s:：]")


def records(header: Header, cells: pa.Table, first_row: int, odd: dict[int, list[str]], pad: bool) -> Extract:
    """`cells` is text, with null for a blank. `odd` has the rows, by position, of another length than it."""
    check_cells(cells, first_row)
    grid = _Grid(cells, odd)
    empty = grid.rows_like([])
    reasons = {row: "repeats the header" for names in header.cells for row in grid.rows_like(names).tolist()}
    subtotals = np.flatnonzero(pc.is_in(cells[0], _SUBTOTALS).to_numpy())
    reasons |= dict.fromkeys(subtotals.tolist(), "is a subtotal")
    reasons |= dict.fromkeys(grid.footer(set(empty[-100 * TAIL :].tolist())), "is a footer")
    harmless = set(reasons)

    width = len(header.names)
    needed = max((column for column, name in enumerate(header.names, 1) if name), default=width)
    beyond = [np.flatnonzero(column.is_valid().to_numpy()) for column in cells.columns[width:]]
    for row in sorted({*odd, *np.concatenate([empty[:0], *beyond]).tolist()} - harmless):
        written = grid.row(row)
        if any(written[width:]):
            reasons[row] = f"has more cells than the header's {width}"
        elif len(written) < needed and any(written) and not pad:
            reasons[row] = f"has fewer cells than the header's {needed} (source.pad accepts such rows)"

    kept = np.ones(len(cells), bool)
    kept[empty] = kept[list(reasons)] = False
    table = cells.select(range(width)).rename_columns(header.names)
    table = table if kept.all() else table.filter(kept)
    blank = {c for c in range(width) if not header.names[c] and table[c].null_count == len(table)}
    table = numbered(table, first_row + np.flatnonzero(kept))
    table = table.select([column for column in range(width + 1) if column not in blank])

    decisions = [Decision("header_row", ", ".join(map(str, header.rows)) or "0")]
    for count, noun in ((len(empty), "empty row"), (len(blank), "empty column")):
        decisions += [Decision("skipped", plural(count, noun))] if count else []
    rejected = [
        Rejected(first_row + row, why, json.dumps(grid.row(row), ensure_ascii=False), row not in harmless)
        for row, why in sorted(reasons.items())
    ]
    return Extract(table, rejected, decisions)


def check_cells(table: pa.Table, first_row: int = 1) -> None:
    for column in table.columns:
        if pa.types.is_string(column.type) and (pc.max(pc.binary_length(column)).as_py() or 0) > MAX_CELL:
            row = pc.index(pc.greater(pc.utf8_length(column), MAX_CELL), True).as_py()
            if row >= 0:
                raise LimitError(f"Row {first_row + row} has a cell over the limit of {MAX_CELL:,} characters.")


class _Grid:
    def __init__(self, cells: pa.Table, odd: dict[int, list[str]]) -> None:
        self.cells, self.odd = cells, odd

    def row(self, position: int) -> list[str]:
        written = self.odd.get(position) or [column[position].as_py() for column in self.cells.columns]
        return [trim(cell or "") for cell in written]

    def rows_like(self, wanted: list[str]) -> np.ndarray:
        """The positions of the rows that hold just these cells. Each column narrows the search."""
        rows = None
        for position, column in enumerate(self.cells.columns):
            values = pc.utf8_trim(column if rows is None else column.take(rows), " \t\xa0\u3000\ufeff\x1a")
            cell = wanted[position] if position < len(wanted) else ""
            equal = np.flatnonzero(pc.fill_null(pc.equal(values, cell), not cell).to_numpy())
            rows = equal if rows is None else rows[equal]
            if not len(rows):
                break
        assert rows is not None
        return np.array([row for row in rows.tolist() if wanted or not any(map(trim, self.odd.get(row, ())))], int)

    def footer(self, empty: set[int]) -> list[int]:
        """The totals and notes that end the table."""
        footer: list[int] = []
        unsure: list[int] = []  # thin rows, which are notes only if a gap or a total lies above them
        for position in range(len(self.cells) - 1, 0, -1):
            filled = {} if position in empty else {c: cell for c, cell in enumerate(self.row(position)) if cell}
            short = len(self.odd.get(position, ())) in (1, 2)
            signed = 0 < len(filled) < self.cells.num_columns and all(map(_SIGNED.match, filled.values()))
            thin = (short or signed or len(filled) == 1 < self.cells.num_columns) and self._is_new(position, filled)
            if not filled or self._is_total(position, filled) or (thin and self._is_note(filled)):
                footer, unsure = [*footer, *unsure, *[position] * bool(filled)], []
            elif thin and len(footer) + len(unsure) < TAIL:
                unsure.append(position)
            else:
                break
        return footer

    def _is_total(self, position: int, filled: dict[int, str]) -> bool:
        label = fold(next(iter(filled.values())))
        word = label.rstrip(":")
        sparse = len(filled) < self.cells.num_columns or word != label
        named = _TOTAL.fullmatch(word) or (sparse and _SUMMARY.fullmatch(word))
        return bool(named) and self._is_new(position, filled)

    def _is_new(self, position: int, filled: dict[int, str]) -> bool:
        """Whether the row's first value is one that its column has not had before."""
        column, value = next(iter(filled.items()), (0, ""))
        return column >= self.cells.num_columns or pc.index(self.cells[column], value).as_py() in (position, -1)

    def _is_note(self, filled: dict[int, str]) -> bool:
        """Prose in a column whose values are not prose."""
        column, text = next(iter(filled.items()))
        above = self.cells[min(column, self.cells.num_columns - 1)][:TAIL].drop_null().to_pylist()
        return bool(_NOTE.search(text)) and 2 * sum(bool(_NOTE.search(trim(cell))) for cell in above) < len(above)
