"""The cells of a text file or sheet."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulemill.text import trim

_BLANKS = " \t\xa0\u3000\ufeff\x1a"


@dataclass(frozen=True)
class Grid:
    """`cells` is text, with null for a blank. `ragged` has the rows of another length as written, by position."""

    cells: pa.Table
    ragged: dict[int, list[str]]

    @property
    def width(self) -> int:
        return self.cells.num_columns

    def written(self, position: int) -> list[str]:
        cells = self.ragged.get(position) or [column[position].as_py() for column in self.cells.columns]
        return [trim(cell or "") for cell in cells]

    def row(self, position: int) -> list[str]:
        """As written, but no shorter than the table."""
        cells = self.written(position)
        return cells + [""] * (self.width - len(cells))

    def rows(self, positions: np.ndarray) -> list[list[str]]:
        """Each as long as the table."""
        columns = ([trim(column[position].as_py() or "") for position in positions] for column in self.cells.columns)
        return [list(row) for row in zip(*columns, strict=True)]

    def rows_like(self, wanted: list[str]) -> np.ndarray:
        """The positions of the rows that hold just these cells. Each column narrows the search."""
        rows = np.arange(len(self.cells))
        for position, column in enumerate(self.cells.columns):
            cell = wanted[position] if position < len(wanted) else ""
            values = pc.utf8_trim(column.take(rows) if position else column, _BLANKS)
            rows = rows[pc.fill_null(pc.equal(values, cell), not cell).to_numpy()]
            if not len(rows):
                break
        longer = [row for row, cells in self.ragged.items() if any(map(trim, cells[max(self.width, len(wanted)) :]))]
        return np.setdiff1d(rows, longer, assume_unique=True)


def cells_of(rows: Iterable[list[str]], width: int) -> pa.Table:
    """Rows as a table of text, each cut or padded to the width."""
    rows = list(rows)
    columns = {}
    for position in range(width):
        cells = [row[position] or None if position < len(row) else None for row in rows]
        columns[str(position)] = pa.array(cells, pa.string())
    return pa.table(columns)
