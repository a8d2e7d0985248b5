"""A formatted Excel workbook."""

import math
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any
from unicodedata import east_asian_width

import pyarrow as pa
import pyarrow.compute as pc
from xlsxwriter import Workbook

from rulemill.errors import LimitError
from rulemill.schemas import TABLES
from rulemill.spreadsheets.delimited import replacing
from rulemill.text import plural

MAX_CELL = 32_767  # characters; Excel's limit
WIDEST = 70


def save_workbook(sheets: Iterable[tuple[str, str, pa.Table]], summary: Sequence[str], path: Path) -> None:
    """A first sheet with the summary and the contents, then each (sheet's name, table's name, rows)."""
    options = {"constant_memory": True, "use_zip64": True}
    with replacing(path) as draft, Workbook(draft, options | {"tmpdir": draft.parent}) as book:
        styles = {
            "heading": {"bold": True, "font_color": "white", "bg_color": "#1D2630"},
            "prose": {"text_wrap": True, "valign": "top"},
            "share": {"num_format": "0.0#%"},
            "number": {"num_format": "0.00#"},
            "count": {"num_format": "#,##0"},
            "time": {"num_format": "yyyy-mm-dd hh:mm:ss"},
            "day": {"num_format": "yyyy-mm-dd"},
        }
        formats = {name: book.add_format(style) for name, style in styles.items()}
        first = book.add_worksheet("summary")
        first.set_column(0, 0, 140, formats["prose"])
        contents = []
        for sheet, name, rows in sheets:
            _fill(book.add_worksheet(sheet), name, rows, formats)
            contents.append(
                f"{sheet}: {plural(len(rows), 'row')}. {TABLES[name].description if name in TABLES else ''}"
            )
        for row, line in enumerate([*summary, "", "Sheets", *contents]):
            first.write_string(row, 0, line[:MAX_CELL], formats["heading" if row == 0 or line == "Sheets" else "prose"])


def _fill(sheet: Any, name: str, rows: pa.Table, formats: dict[str, Any]) -> None:
    columns, writers = [], []
    for position, (title, column) in enumerate(zip(rows.column_names, rows.columns, strict=True)):
        if pa.types.is_nested(column.type):
            column = pc.binary_join(column.cast(pa.list_(pa.string())), "; ")
        if pa.types.is_string(column.type) and (pc.max(pc.utf8_length(column)).as_py() or 0) > MAX_CELL:
            raise LimitError(
                f"{name}.{title} has text past Excel's limit of {MAX_CELL:,} characters. Export to a folder instead."
            )
        shown = (str(value)[: 10 if isinstance(value, float) else WIDEST] for value in column[:200].to_pylist())
        width = max(sum(1 + (east_asian_width(sign) in "WF") for sign in text) for text in [f"{title}  ", *shown])
        style = "prose" if width >= WIDEST else _style(name, title, column)
        sheet.set_column(position, position, min(width, WIDEST) + 2, formats.get(style))
        columns.append(column)
        writers.append(_writer(sheet, column.type, formats.get(style)))
        _writer(sheet, pa.string(), formats["heading"])(0, position, title)
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, len(rows), rows.num_columns - 1)
    for start in range(0, len(rows), 10_000):
        for row, values in enumerate(
            zip(*(column[start : start + 10_000].to_pylist() for column in columns), strict=True), start + 1
        ):
            for position, value in enumerate(values):
                if value is not None:
                    writers[position](row, position, value)


def _style(table: str, title: str, column: pa.ChunkedArray) -> str:
    """The user's own numbers keep Excel's general format."""
    if pa.types.is_timestamp(column.type):
        return "day" if pc.all(pc.equal(column, pc.floor_temporal(column, unit="day"))).as_py() else "time"
    if table not in TABLES or title.startswith("p_"):
        return ""
    if any(check.name == "in_range" for check in TABLES[table].columns[title].checks) and title != "score":
        return "share"
    return "number" if "lift" in title or title == "conviction" else "count" if pa.types.is_integer(column.type) else ""


def _writer(sheet: Any, kind: pa.DataType, style: Any) -> Callable[[int, int, Any], object]:
    """What Excel has no value for is written as text: infinity, over 15 digits, and dates before 1900."""

    def text(row: int, column: int, value: Any) -> None:
        value = str(value)
        if value.startswith("<r>") and value.endswith("</r>"):  # XlsxWriter would pass this on as XML
            sheet.write_rich_string(row, column, value[:1], value[1:2], value[2:])
        else:
            sheet.write_string(row, column, value, style)

    def number(row: int, column: int, value: Any) -> None:
        fits = math.isfinite(value) if isinstance(value, float) else abs(value) < 10**15
        sheet.write_number(row, column, value, style) if fits else text(row, column, value)

    def time(row: int, column: int, value: datetime) -> None:
        sheet.write_datetime(row, column, value, style) if value >= datetime(1900, 3, 1) else text(row, column, value)

    if pa.types.is_boolean(kind):
        return sheet.write_boolean
    if pa.types.is_timestamp(kind) and not kind.tz:
        return time
    return number if pa.types.is_integer(kind) or pa.types.is_floating(kind) else text
