"""Workbooks through calamine: .xls, .xlsb, and the plain sheets of .xlsx.

It is quick. But of number formats it knows only dates and durations, it takes a formula without a result for a
blank, and it allocates the whole rectangle out to a sheet's furthest cell.
"""

from itertools import islice
from typing import Any, BinaryIO

from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from rulemill.sources.books.sheet import Cell, Merge, Sheet


class Calamine:
    def __init__(self, file: BinaryIO) -> None:
        self._book = CalamineWorkbook.from_filelike(file)
        self.names: list[str] = self._book.sheet_names
        self.visible: list[str] = [
            sheet.name
            for sheet in self._book.sheets_metadata
            if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
        ]

    def sheet(self, name: str, max_rows: int | None = None) -> Sheet:
        stored = self._book.get_sheet_by_name(name, load_merged_cells=True)
        sheet = Sheet()
        if stored.start is None:
            return sheet
        rows = enumerate(stored.iter_rows(preserve_errors=True), 1)
        filled_rows = dict(islice(((row, cells) for row, cells in rows if cells.count("") < len(cells)), max_rows))
        first_column = stored.start[1] + 1  # calamine gives the empty rows above a table, but no columns to its left
        for column, values in enumerate(zip(*filled_rows.values(), strict=True), first_column):
            sheet.columns[column] = {
                row: value if type(value) in (str, float) else _cell(value)
                for row, value in zip(filled_rows, values, strict=True)
                if value != ""
            }
        ranges = stored.merged_cell_ranges
        sheet.fill_merged(
            [Merge(left + 1, top + 1, bottom + 1) for (top, left), (bottom, right) in ranges if left == right]
        )
        return sheet


def _cell(value: Any) -> Cell:
    if isinstance(value, CellError):
        return value.value
    if isinstance(value, bool):
        return str(value).lower()
    return float(value) if isinstance(value, int) else value
