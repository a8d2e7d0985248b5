"""Excel and OpenDocument workbooks: choosing the sheets, and giving each cell as the text that it shows."""

import io
import json
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import date
from pathlib import Path
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError

from rulemill.config.source import Origin
from rulemill.errors import ConfigError, DataError, listing, suggest
from rulemill.sources import files, records
from rulemill.sources.books.calamine import Calamine
from rulemill.sources.books.ods import Ods
from rulemill.sources.books.sheet import UNCALCULATED, Book, Cell, Sheet, column_letters, text_of
from rulemill.sources.books.xlsx import Xlsx
from rulemill.sources.extract import ROW, Decision, Extract, Rejected, check_width
from rulemill.sources.grid import Grid, cells_of
from rulemill.sources.header import HEAD, find_header
from rulemill.text import plural

MAX_GAP = 200  # empty rows or columns in a run; a longer run is not laid out in memory
COVER_WIDTH = 2  # a sheet with no more columns than this may be only a cover
SAME_COLUMNS = 0.7  # the share of their columns that two sheets of one table have in common
_TEXT_DATE = re.compile(r"\s*(\d\d?)[/.-](\d\d?)[/.-](\d{4}|\d\d)\b")
# What a damaged file raises. zipfile's error for a password is a RuntimeError, and a missing part is a LookupError.
_DAMAGE = (CalamineError, BadZipFile, zlib.error, ParseError, RuntimeError, LookupError, ValueError)


def sheets(path: Path, origin: Origin) -> dict[str, Sheet]:
    """The sheets to read: those named, or else the first visible one with a real table."""
    book = _open(path)
    for name in origin.sheet:
        if name not in book.names:
            raise ConfigError(f"is {name}, which {path.name} lacks. {suggest(name, book.names)}", ("source", "sheet"))
    names = origin.sheet or [_choose(book)]
    with _refusing_damage():
        return {name: book.sheet(name) for name in names}


def holds(path: Path, names: tuple[str, ...]) -> bool:
    """Whether a file is a workbook with these sheets. Reading it will say what else is wrong."""
    with suppress(DataError, OSError, EOFError, zlib.error):
        return files.kind_of(path) == "workbook" and set(names) <= set(_open(path).names)
    return False


def read(sheet: Sheet, name: str, origin: Origin) -> Extract:
    strays = _take_strays(sheet)
    columns = _without_long_gaps(sheet.filled_columns())
    check_width(len(columns))
    head_length = max([HEAD, *origin.header_row])
    rows = _without_long_gaps(sheet.filled_rows(), keep=head_length)
    texts = _texts(sheet, rows, columns)

    header = find_header(texts[:head_length], origin.header_row)
    grid = Grid(cells_of(texts[header.end :], len(columns)), ragged={})
    extract = records.below(header, grid, origin.skip_rows, pad=True)
    _restore_row_numbers(extract, rows)
    extract.rejected += strays
    extract.decisions.insert(0, Decision("sheet", name))

    other_rows = set(rows).difference(extract.table[ROW].to_pylist())
    position = 0
    for column, heading in zip(columns, header.names, strict=False):
        cells = sheet.columns[column].copy()
        for row in other_rows:
            cells.pop(row, None)
        if heading or cells:  # or else the table has no such column
            extract.table = _check_column(extract.table, position, cells)
            position += 1
    return extract


def as_text(sheet: Sheet) -> list[list[str]]:
    """For every row from the first, the text of its filled cells."""
    filled: dict[int, list[str]] = {row: [] for row in sheet.filled_rows()}
    for column in sheet.filled_columns():
        for row, cell in sheet.columns[column].items():
            filled[row].append(text_of(cell))
    empty: list[str] = []
    return [filled.get(row, empty) for row in range(1, max(filled, default=0) + 1)]


def _open(path: Path) -> Book:
    content = files.content(path)
    with _refusing_damage():
        if content.startswith(b"PK"):
            archive = ZipFile(io.BytesIO(content))
            if "content.xml" in archive.namelist():
                return Ods(archive)
            if "xl/workbook.bin" not in archive.namelist():
                return Xlsx(content)
        return Calamine(io.BytesIO(content))


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise DataError(
            f"This is no workbook that can be read ({cause}). "
            "If it is a zip archive, unpack it; if it has a password, save it without."
        ) from None


def _choose(book: Book) -> str:
    headers = {}
    for name in book.visible:
        with _refusing_damage():
            sheet = book.sheet(name, max_rows=HEAD)
        if headings := _headings(sheet, name):
            headers[name] = headings
    if not headers:
        raise DataError("No sheet has both a header and records.")
    chosen = max(headers, key=lambda name: min(len(headers[name]), COVER_WIDTH + 1))
    columns = set(headers[chosen])
    alike = [
        name
        for name, headings in headers.items()
        if len(columns.intersection(headings)) >= SAME_COLUMNS * len(columns.union(headings))
    ]
    if len(alike) > 1:
        raise DataError(
            f"The sheets {listing(alike)} have much the same columns. Set source.sheet to one, or to a list of them. "
            "For new records, that is monitoring.source.sheet, or the option --sheet of `score`."
        )
    return chosen


def _headings(sheet: Sheet, name: str) -> list[str]:
    """The names of a sheet's columns, or none if it has no table. The sheet's name stands in for unclear ones."""
    filled_rows = sheet.filled_rows()
    if not filled_rows:
        return []
    rows = range(filled_rows[0], filled_rows[0] + HEAD)
    columns = [column for column in sheet.filled_columns() if not sheet.columns[column].keys().isdisjoint(rows)]
    last_row = max(row for row in filled_rows[:HEAD] if row in rows)
    head = _texts(sheet, list(range(rows.start, last_row + 1)), columns)
    if len(head) < 2:
        return []
    try:
        return [heading for heading in find_header(head, ()).names if heading]
    except DataError:
        return [name for _ in columns]


def _take_strays(sheet: Sheet) -> list[Rejected]:
    """Remove each cell that is alone in its row, far below the table and far from any other row."""
    rows = np.array(sheet.filled_rows())
    far_from_next = np.diff(rows, append=np.inf) > MAX_GAP
    strays = []
    for row in rows[1:][far_from_next[:-1] & far_from_next[1:]].tolist():
        columns = [column for column, cells in sheet.columns.items() if row in cells]
        if len(columns) == 1:
            text = text_of(sheet.columns[columns[0]].pop(row))
            reason = f"has only a stray cell, {column_letters(columns[0])}{row}, far below the table"
            strays.append(Rejected(row, reason, json.dumps([text], ensure_ascii=False), fault=False))
    return strays


def _without_long_gaps(filled: list[int], keep: int = MAX_GAP) -> list[int]:
    """The numbers from 1 to the last of `filled`. Past the first `keep`, a long gap shrinks to one number."""
    numbers: list[int] = []
    previous = 0
    for number in filled:
        if number - previous > MAX_GAP and number > keep + 1:
            numbers += range(previous + 1, max(previous + 1, keep) + 1)
            numbers.append(number)
        else:
            numbers += range(previous + 1, number + 1)
        previous = number
    return numbers


def _texts(sheet: Sheet, rows: list[int], columns: list[int]) -> list[list[str]]:
    by_column = []
    for column in columns:
        values = list(map(sheet.columns[column].get, rows))
        texts = {value: "" if value is None else text_of(value) for value in set(values)}
        by_column.append(map(texts.__getitem__, values))
    return list(map(list, zip(*by_column, strict=True)))


def _restore_row_numbers(extract: Extract, rows: list[int]) -> None:
    """Number the rows as the sheet does, where long gaps were left out of `rows`."""
    left_out = rows[-1] - len(rows)
    if not left_out:
        return
    table = extract.table
    numbers = np.array(rows)[table[ROW].to_numpy() - 1]
    extract.table = table.set_column(table.column_names.index(ROW), ROW, pa.array(numbers, pa.int64()))
    extract.rejected = [row._replace(source_row=rows[row.source_row - 1]) for row in extract.rejected]
    extract.decisions.append(Decision("skipped", f"{plural(left_out, 'empty row')} in long gaps"))


def _check_column(table: pa.Table, position: int, cells: dict[int, Cell]) -> pa.Table:
    """Refuse a column that the spreadsheet has spoilt, and keep one of decimals as numbers."""
    name = table.column_names[position]
    kinds = set(map(type, cells.values()))
    if kinds == {str} and all(cell == UNCALCULATED for cell in cells.values()):
        raise DataError(
            f"The column {name} holds formulas that were never calculated, so the file has no values for it. "
            "Open the file in a spreadsheet, let it recalculate, and save it."
        )
    if str in kinds and any(issubclass(kind, date) for kind in kinds):
        _refuse_swapped_dates(name, cells)
    # As text, the number 1.234 could be taken for a thousand and more.
    if kinds == {float} and any(isinstance(cell, float) and cell % 1 for cell in cells.values()):
        return table.set_column(position, name, table[position].cast(pa.float64()))
    return table


def _refuse_swapped_dates(name: str, cells: dict[int, Cell]) -> None:
    """A spreadsheet that expects the month first turns 03/04/2024 into 4 March, and leaves 13/04/2024 as text."""
    dates = {row: cell for row, cell in cells.items() if isinstance(cell, date)}
    swapped = [row for row, cell in dates.items() if cell.day != cell.month]
    texts = {row: cell for row, cell in cells.items() if isinstance(cell, str) and _has_day_above_12(cell)}
    if swapped and texts and all(cell.day <= 12 for cell in dates.values()):
        raise DataError(
            f"The column {name} seems to have day and month swapped in rows {listing(swapped)}, such as "
            f"{text_of(dates[swapped[0]])}. No date there has a day above 12, while rows {listing(texts)} have one "
            f"and are text, such as {next(iter(texts.values()))}. A spreadsheet does this when it reads dates in the "
            "wrong order. Use the file that they came from, or import it again with the right order of day and month. "
            "If the dates are right, enter the text ones again as dates."
        )


def _has_day_above_12(text: str) -> bool:
    if not (match := _TEXT_DATE.match(text)):
        return False
    month, day = sorted([int(match[1]), int(match[2])])
    return 1 <= month <= 12 < day <= 31
