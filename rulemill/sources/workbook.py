"""Excel and OpenDocument workbooks."""

from contextlib import suppress
from datetime import date, time, timedelta
from pathlib import Path
from typing import Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from rulemill.config.source import Origin
from rulemill.errors import ConfigError, DataError, listing, suggest
from rulemill.sources import files, grid
from rulemill.sources.delimited import cells_of
from rulemill.sources.extract import ROW, Decision, Extract, check_width
from rulemill.sources.header import HEAD, find_header

Cells = list[list[Any]]


def sheets(path: Path, origin: Origin) -> dict[str, Cells]:
    """The cells of the sheets to read: those named, or else the first visible one with a real table."""
    try:
        with files.open_bytes(path) as file:
            book = CalamineWorkbook.from_filelike(file)
        for name in origin.sheet:
            if name not in book.sheet_names:
                hint = suggest(name, book.sheet_names)
                raise ConfigError(f"is {name}, which {path.name} lacks. {hint}", ("source", "sheet"))
        return {name: _cells(book, name) for name in origin.sheet or [_choose(book)]}
    except CalamineError as error:
        raise DataError(
            f"This is no workbook that can be read ({error}). "
            "If it is a zip archive, unpack it; if it has a password, save it without."
        ) from None


def holds(path: Path, names: tuple[str, ...]) -> bool:
    """Whether a file is a workbook with these sheets. Reading it will say what else is wrong."""
    with suppress(CalamineError, OSError, EOFError), files.open_bytes(path) as file:
        return {*names} <= {*CalamineWorkbook.from_filelike(file).sheet_names}
    return False


def read(cells: Cells, sheet: str, origin: Origin) -> Extract:
    rows = as_text(cells)
    header = find_header(rows[: max([HEAD, *origin.header_row])], origin.header_row)
    extract = grid.records(header, cells_of(rows[header.end :], len(rows[0])), header.end + 1, {}, pad=True)
    extract.decisions.insert(0, Decision("sheet", sheet))
    table, body = extract.table, [cells[row - 1] for row in extract.table[ROW].to_pylist()]
    present = [c for c, name in enumerate(header.names) if name or any(row[c] != "" for row in body)]
    for position, column in enumerate(present):
        # As text, the number 1.234 could be taken for a thousand and more.
        values = [row[column] for row in body if row[column] != ""]
        if all(type(value) in (int, float) for value in values) and any(value % 1 for value in values):
            table = table.set_column(position, table.column_names[position], table[position].cast(pa.float64()))
    extract.table = table
    return extract


def as_text(cells: Cells) -> list[list[str]]:
    return [[cell if type(cell) is str else _text(cell) for cell in row] for row in cells]


def _text(cell: Any) -> str:
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() else f"{cell:.15g}"  # the digits that Excel shows
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(round(abs(cell).total_seconds(), 3), 60)
        return f"{'-' * (cell.days < 0)}{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}".removesuffix(".000")
    return cell.isoformat() if isinstance(cell, date | time) else str(cell).lower()


def _cells(book: CalamineWorkbook, name: str) -> Cells:
    sheet = book.get_sheet_by_name(name, load_merged_cells=True)
    check_width(sheet.end[1] + 1 if sheet.end else 0)
    cells = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        if left == right:  # a cell merged downwards holds for each of its rows
            for row in cells[top + 1 : bottom + 1]:
                row[left : left + 1] = cells[top][left : left + 1]
    return cells


def _choose(book: CalamineWorkbook) -> str:
    shown = (s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible)
    kinds = {sheet.name: sheet.typ for sheet in book.sheets_metadata}
    headers = {}
    for name in (name for name in shown if kinds[name] == SheetTypeEnum.WorkSheet):
        head = as_text(book.get_sheet_by_name(name, load_merged_cells=False).to_python(nrows=HEAD))
        if len(head) > 1:
            try:
                headers[name] = sorted(filter(None, find_header(head, ()).names))
            except DataError:
                headers[name] = [name] * len(head[0])
    if not headers:
        raise DataError("No sheet has both a header and records.")
    chosen = max(headers, key=lambda name: min(len(headers[name]), 3))  # a cover sheet is narrow
    columns = {*headers[chosen]}
    twins = [name for name, own in headers.items() if len(columns & {*own}) >= 0.7 * len(columns | {*own})]
    if len(twins) > 1:
        raise DataError(
            f"The sheets {listing(twins)} have much the same columns. Set source.sheet to one, or to a list of them. "
            "For new records, that is monitoring.source.sheet, or the option --sheet of `score`."
        )
    return chosen
