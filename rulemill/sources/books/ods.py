"""OpenDocument spreadsheets. calamine would drop their percent signs and merged cells."""

import re
from datetime import datetime, timedelta
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from zipfile import ZipFile

from rulemill.sources.books.sheet import UNCALCULATED, Cell, Merge, Sheet, iso_date, percentage

_OFFICE, _STYLE, _TABLE, _TEXT = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}" for name in ("office", "style", "table", "text")
)
_CALC = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}"
_DURATION = re.compile(r"(-?)P(?:(\d+)D)?T?(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?")
_SPACES = {_TEXT + "s": " ", _TEXT + "tab": "\t", _TEXT + "line-break": "\n"}


class Ods:
    """All the sheets are in one XML file, so they are read together."""

    def __init__(self, archive: ZipFile) -> None:
        self._sheets: dict[str, Sheet] = {}
        self.visible: list[str] = []
        hidden_styles = set()
        table = _Table()
        with archive.open("content.xml") as file:
            for _, element in ElementTree.iterparse(file):
                if element.tag == _TABLE + "table-row":
                    table.add_row(element)
                    element.clear()
                elif element.tag == _TABLE + "table":
                    name = element.get(_TABLE + "name", "")
                    table.sheet.fill_merged(table.merges)
                    self._sheets.setdefault(name, table.sheet)
                    if element.get(_TABLE + "style-name") not in hidden_styles:
                        self.visible.append(name)
                    table = _Table()
                elif element.tag == _STYLE + "style" and element.find(f"*[@{_TABLE}display='false']") is not None:
                    hidden_styles.add(element.get(_STYLE + "name"))
        self.names = list(self._sheets)

    def sheet(self, name: str, max_rows: int | None = None) -> Sheet:
        return self._sheets[name]


class _Table:
    """A sheet that is being read. The file writes a run of equal rows or cells once, with a count."""

    def __init__(self) -> None:
        self.sheet = Sheet()
        self.merges: list[Merge] = []
        self._next_row = 1

    def add_row(self, element: Element) -> None:
        rows = range(self._next_row, self._next_row + _count(element, "rows-repeated"))
        next_column = 1
        for cell in element:
            columns = range(next_column, next_column + _count(cell, "columns-repeated"))
            value = _value(cell)
            if value != "":
                for column in columns:
                    self.sheet.columns[column].update(dict.fromkeys(rows, value))
                height = _count(cell, "rows-spanned")
                if height > 1 and _count(cell, "columns-spanned") == 1:
                    self.merges.append(Merge(columns.start, top=rows.start, bottom=rows.start + height - 1))
            next_column = columns.stop
        self._next_row = rows.stop


def _count(element: Element, what: str) -> int:
    return int(element.get(f"{_TABLE}number-{what}", 1))


def _value(cell: Element) -> Cell:
    kind = cell.get(_OFFICE + "value-type")
    paragraphs = cell.findall(_TEXT + "p")
    shown = "\n".join(map(_text, paragraphs))
    if cell.get(_CALC + "value-type") == "error":
        return shown if shown.startswith("#") else f"#{shown}!"  # such as Err:502
    if kind in ("float", "currency", "percentage") and (stored := cell.get(_OFFICE + "value")):
        number = float(stored)
        if kind == "percentage":
            return percentage(number)
        padded = re.fullmatch(r"0\d+", shown) and int(shown) == number
        return shown if padded else number
    if kind == "date" and (stored := cell.get(_OFFICE + "date-value")):
        return iso_date(stored)
    if kind == "time" and (duration := _DURATION.fullmatch(cell.get(_OFFICE + "time-value", ""))):
        return _time(duration)
    if kind == "boolean" and (stored := cell.get(_OFFICE + "boolean-value")):
        return stored.lower()
    if paragraphs:
        return shown
    return cell.get(_OFFICE + "string-value", UNCALCULATED if cell.get(_TABLE + "formula") else "")


def _time(duration: re.Match[str]) -> Cell:
    """A time of day, or a duration if it cannot be one."""
    days, hours, minutes, seconds = (float(part or 0) for part in duration.groups()[1:])
    length = timedelta(days=days, hours=hours, minutes=minutes, seconds=round(seconds, 3))
    if duration[1] == "-":
        return -length
    return length if length.days else (datetime.min + length).time()


def _text(element: Element) -> str:
    if element.tag in _SPACES:
        return _SPACES[element.tag] * int(element.get(_TEXT + "c", 1))
    return (element.text or "") + "".join(_text(child) + (child.tail or "") for child in element)
