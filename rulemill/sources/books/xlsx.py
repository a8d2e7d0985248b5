"""Excel's .xlsx and .xlsm files (ECMA-376).

A plain sheet goes to calamine. One that calamine would misread, or lay out in too much memory, is parsed here.
"""

import io
import posixpath
import re
from collections.abc import Iterator
from datetime import datetime
from functools import cache, cached_property
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from zipfile import ZipFile

from rulemill.sources.books import number_formats
from rulemill.sources.books.calamine import Calamine
from rulemill.sources.books.number_formats import NumberFormat
from rulemill.sources.books.sheet import UNCALCULATED, Cell, Merge, Sheet, iso_date

BLOCK = 1 << 14  # bytes parsed at a time; few elements are then alive, which spares the garbage collector
MIN_BYTES_A_CELL = 4  # a filled cell takes about 30 bytes of XML, so a sheet with fewer than this is mostly empty
_DIMENSION = re.compile(rb'<dimension ref="\w+:([A-Z]+)(\d+)"')
_FORMULA = re.compile(rb"<f[ >/]")
_FORMULA_WITHOUT_RESULT = re.compile(rb"<f\b[^>]*(?:/>|>[^<]*</f>)(?!<v>[^<])")
_DIGITS = "0123456789"
_TRUE = ("1", "true")
_ESCAPE = re.compile("_x(00[0-9A-Fa-f]{2})_")  # such as _x000D_ for a carriage return


class _Part(NamedTuple):
    """A file in the archive."""

    kind: str
    path: str


class Xlsx:
    def __init__(self, content: bytes) -> None:
        self._content = content
        self._archive = ZipFile(io.BytesIO(content))
        self._paths = {path.replace("\\", "/").lower(): path for path in self._archive.namelist()}
        main = {part.kind: part.path for part in self._parts_of("").values()}["officeDocument"]
        workbook = self._parse(main)
        parts = self._parts_of(main)
        self._shared_parts = {part.kind: part.path for part in parts.values()}
        self._namespace = workbook.tag.removesuffix("workbook")
        self._value_tag = self._namespace + "v"

        self._sheet_paths: dict[str, str] = {}
        self.visible: list[str] = []
        for sheet in workbook.iterfind("{*}sheets/{*}sheet"):
            part_id = next((value for key, value in sheet.items() if key.endswith("}id")), "")
            if part := parts.get(part_id):
                self._sheet_paths[sheet.attrib["name"]] = part.path
                if part.kind == "worksheet" and sheet.get("state", "visible") == "visible":
                    self.visible.append(sheet.attrib["name"])
        self.names = list(self._sheet_paths)

        from_1904 = _flag(workbook, "workbookPr", "date1904")
        epoch = number_formats.EPOCH_1904 if from_1904 else number_formats.EPOCH_1900
        self._formats = self._read_formats(epoch)
        self._awaits_calculation = _flag(workbook, "calcPr", "fullCalcOnLoad")

    def sheet(self, name: str, max_rows: int | None = None) -> Sheet:
        if max_rows is None and self._is_plain(name):
            return Calamine(io.BytesIO(self._content)).sheet(name)
        return self.parse_sheet(name, max_rows)

    def _is_plain(self, name: str) -> bool:
        """Whether a sheet is compact, has its formulas' results, and can hold no percentage or padded code."""
        if any(isinstance(show(1.0), str) for show in self._formats.values()):
            return False
        xml = self._archive.read(self._paths[self._sheet_paths[name].lower()])
        dimension = _DIMENSION.search(xml)
        if not dimension:
            return False
        area = _column_number(dimension[1].decode()) * int(dimension[2])
        doubtful_formula = _FORMULA if self._awaits_calculation else _FORMULA_WITHOUT_RESULT
        return area * MIN_BYTES_A_CELL <= len(xml) and not doubtful_formula.search(xml)

    def parse_sheet(self, name: str, max_rows: int | None = None) -> Sheet:
        sheet = Sheet()
        merges: list[Merge] = []
        formulas: list[tuple[int, int]] = []
        formula_tag = self._namespace + "f"
        row = 0
        filled_rows = 0
        for element in self._rows(self._sheet_paths[name], merges):
            row = int(element.get("r", row + 1))
            column = 0
            filled = False
            for cell in element:
                address = cell.get("r")
                column = _column_number(address.rstrip(_DIGITS)) if address else column + 1
                value = self._value(cell)
                if value != "":
                    sheet.columns[column][row] = value
                    filled = True
                    if cell[0].tag == formula_tag:
                        formulas.append((column, row))
            filled_rows += filled
            if filled_rows == max_rows:
                break

        # XlsxWriter and its like store 0 for every formula, and ask the spreadsheet to calculate on opening.
        if self._awaits_calculation and all(self._is_zero(sheet.columns[c][r]) for c, r in formulas):
            for column, row in formulas:
                sheet.columns[column][row] = UNCALCULATED
        sheet.fill_merged(merges)
        return sheet

    def _is_zero(self, cell: Cell) -> bool:
        return cell == 0 or any(cell == show(0.0) for show in self._formats.values())

    def _value(self, cell: Element) -> Cell:
        kind = cell.get("t", "n")
        stored = cell.findtext(self._value_tag)
        if not stored:
            if kind == "inlineStr":
                return "".join(map(self._string, cell.findall(self._namespace + "is")))
            empty_result = kind == "str" and stored is not None
            return "" if empty_result or cell.find(self._namespace + "f") is None else UNCALCULATED
        if kind == "n":
            try:
                number = float(stored)
            except ValueError:  # some programs leave the type off their text
                return stored
            show = self._formats.get(cell.get("s", "0"))
            return show(number) if show else number
        if kind == "s":
            return self._strings[int(stored)]
        if kind == "b":
            return "true" if stored in _TRUE else "false"
        if kind == "d":
            return iso_date(stored)
        return _unescape(stored)  # an error, or the text that a formula gave

    def _rows(self, path: str, merges: list[Merge]) -> Iterator[Element]:
        """A sheet's rows, each dropped after use. Its merged cells, which follow them, are added to `merges`.

        The growing tree is watched, since `iterparse` takes half as long again to report every element.
        """
        builder = ElementTree.TreeBuilder()
        document = builder.start("document", {})
        parser = ElementTree.XMLParser(target=builder)
        with self._archive.open(self._paths[path.lower()]) as file:
            while block := file.read(BLOCK):
                parser.feed(block)
                for rows in document.iterfind("*/{*}sheetData"):
                    yield from rows[:-1]  # the last may be unfinished
                    del rows[:-1]
        parser.close()
        yield from document.iterfind("*/{*}sheetData/{*}row")
        for merged in document.iterfind("*/{*}mergeCells/{*}mergeCell"):
            if downwards := re.fullmatch(r"([A-Z]+)(\d+):\1(\d+)", merged.get("ref", "")):
                merges.append(Merge(_column_number(downwards[1]), top=int(downwards[2]), bottom=int(downwards[3])))

    @cached_property
    def _strings(self) -> list[str]:
        strings = []
        with self._archive.open(self._paths[self._shared_parts["sharedStrings"].lower()]) as file:
            for _, element in ElementTree.iterparse(file):
                if element.tag == self._namespace + "si":
                    strings.append(self._string(element))
                    element.clear()
        return strings

    def _string(self, element: Element) -> str:
        """Plain or styled text, without its phonetic guides."""
        runs = [element, *element.findall(self._namespace + "r")]
        return _unescape("".join(run.findtext(self._namespace + "t", "") for run in runs))

    def _read_formats(self, epoch: datetime) -> dict[str, NumberFormat]:
        """By the number of a cell's style, the formats that show more than a plain number."""
        if self._shared_parts.get("styles", "").lower() not in self._paths:
            return {}
        styles = self._parse(self._shared_parts["styles"])
        codes = dict(number_formats.BUILT_IN)
        for custom in styles.iterfind("{*}numFmts/{*}numFmt"):
            codes[int(custom.attrib["numFmtId"])] = custom.get("formatCode", "")
        formats = {}
        for position, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf")):
            code = codes.get(int(style.get("numFmtId", 0)), "")
            if show := number_formats.number_format(code, epoch):
                formats[str(position)] = show
        return formats

    def _parts_of(self, path: str) -> dict[str, _Part]:
        """The parts that one part refers to, by their ids."""
        folder, name = posixpath.split(path)
        parts = {}
        for link in self._parse(posixpath.join(folder, "_rels", f"{name}.rels")):
            target = posixpath.normpath(posixpath.join(folder, link.attrib["Target"])).lstrip("/")
            parts[link.attrib["Id"]] = _Part(kind=posixpath.basename(link.attrib["Type"]), path=target)
        return parts

    def _parse(self, path: str) -> Element:
        return ElementTree.fromstring(self._archive.read(self._paths[path.lower()]))


def _flag(workbook: Element, tag: str, attribute: str) -> bool:
    return any(element.get(attribute) in _TRUE for element in workbook.iterfind("{*}" + tag))


@cache
def _column_number(letters: str) -> int:
    """A is 1, and AA is 27."""
    number = 0
    for letter in letters.upper():
        number = 26 * number + ord(letter) - ord("A") + 1
    return number


def _unescape(text: str) -> str:
    return _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), text)
