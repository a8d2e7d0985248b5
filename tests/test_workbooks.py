"""Workbooks give each cell as it is shown. openpyxl, XlsxWriter and odfpy write them; calamine is a second reader."""

import re
import struct
import tracemalloc
import zipfile
from datetime import date, datetime, time, timedelta

import openpyxl
import pytest
import xlsxwriter
from odf import opendocument, style, table, text
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.utils.datetime import CALENDAR_MAC_1904, CALENDAR_WINDOWS_1900

from rulemill.config.source import Source
from rulemill.errors import DataError
from rulemill.sources import reader
from rulemill.sources.books.calamine import Calamine
from rulemill.sources.books.xlsx import Xlsx


def read(path, **settings):
    return reader.read(Source(path=path, **settings), path.parent)


def book_of(values, number_format=None):
    """A sheet with the columns lot and x."""
    book = openpyxl.Workbook()
    book.active.append(["lot", "x"])
    for number, value in enumerate(values):
        book.active.append([f"L{number}", value])
        if number_format:
            book.active.cell(number + 2, 2).number_format = number_format
    return book


def saved(book, folder):
    book.save(folder / "a.xlsx")
    return folder / "a.xlsx"


def column_x(path):
    return read(path, header_row=1).table["x"].to_pylist()


def rewrite(path, change):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, change(content) if "worksheets/" in name else content)


@pytest.mark.parametrize(
    ("number_format", "values", "shown"),
    [
        ("0%", [0.85, 0.57, 1, 0, -0.07, 0.12345, 1e-7], ["85%", "57%", "100%", "0%", "-7%", "12.345%", "0.00001%"]),
        ("[Red]0.0%;-0.0%", [0.939, "94.6%"], ["93.9%", "94.6%"]),
        ('0"%"', [85, 7], ["85%", "7%"]),
        ("000", [7, 42, 1234], ["007", "042", "1234"]),
        ('0.0 "days"', [1.25, 0.1 + 0.2], [1.25, 0.3]),
        ("[h]:mm", [1.5, 0.25], ["36:00:00", "6:00:00"]),
        ("d-mmm-yy", [45000, 45000.75, 1e12], ["2023-03-15", "2023-03-15T18:00:00", "1000000000000"]),
    ],
)
def test_numbers_come_as_shown_at_full_precision(tmp_path, number_format, values, shown):
    assert column_x(saved(book_of(values, number_format), tmp_path)) == shown


def test_every_percentage_is_exact(tmp_path):
    path = saved(book_of([tenths / 1000 for tenths in range(1001)], "0.0%"), tmp_path)
    assert column_x(path) == [f"{tenths // 10}.{tenths % 10}".removesuffix(".0") + "%" for tenths in range(1001)]


@pytest.mark.parametrize("epoch", [CALENDAR_WINDOWS_1900, CALENDAR_MAC_1904])
@pytest.mark.parametrize("addresses", [True, False])
def test_plain_cells_agree_with_calamine(tmp_path, epoch, addresses):
    styled = CellRichText("a ", TextBlock(InlineFont(b=True), "bold"), " word")
    values = [1.5, -3, True, " <é&中> ", styled, "a_x000D_b", None, date(2024, 2, 29), datetime(2024, 1, 2, 3, 4, 5)]
    book = book_of([*values, time(8, 30), timedelta(hours=50), "#N/A"] * 100)
    book.epoch = epoch
    book.active.merge_cells("B7:B8")
    path = saved(book, tmp_path)
    if not addresses:
        rewrite(path, lambda xml: re.sub(rb' r="\w+"', b"", xml))
    sheet = Xlsx(path.read_bytes()).parse_sheet("Sheet")
    with path.open("rb") as file:
        assert sheet == Calamine(file).sheet("Sheet")
    assert len(sheet.columns[2]) == 1102


def test_errors_and_uncalculated_formulas_are_not_blanks(tmp_path):
    path = saved(book_of([1, "#REF!", "#DIV/0!", "#N/A", "=B2*2", None, 2]), tmp_path)
    assert column_x(path) == ["1", "#REF!", "#DIV/0!", "#N/A", "#UNCALCULATED!", None, "2"]


@pytest.mark.parametrize("formula", [b"<f>1+1</f>", b"<f>1+1</f><v/>", b'<f t="shared" si="0"/><v></v>'])
def test_every_spelling_of_a_formula_without_a_result(tmp_path, formula):
    book = book_of([1, 777, 2])
    book.calculation.fullCalcOnLoad = False
    path = saved(book, tmp_path)
    rewrite(path, lambda xml: xml.replace(b"<v>777</v>", formula))
    assert column_x(path) == ["1", "#UNCALCULATED!", "2"]


def test_a_formula_that_gave_empty_text_is_a_blank(tmp_path):
    path = saved(book_of([1, '=""', 2]), tmp_path)
    rewrite(path, lambda xml: xml.replace(b'<c r="B3"', b'<c r="B3" t="str"'))
    assert column_x(path) == ["1", None, "2"]


def test_a_column_of_uncalculated_formulas_is_refused(tmp_path):
    with pytest.raises(DataError, match=r"column x holds formulas that were never calculated.*save it"):
        read(saved(book_of(["=1+1", "=2+2", "=3+3"]), tmp_path))


def test_the_zeros_that_xlsxwriter_stores_for_formulas_are_no_results(tmp_path):
    def write(results):
        with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
            sheet = book.add_worksheet()
            sheet.write_column(0, 0, ["lot", "L0", "L1"])
            sheet.write(0, 1, "x")
            for row, result in enumerate(results, 1):
                sheet.write_formula(row, 1, f"={row}-1", book.add_format({"num_format": "0%"}), result)
        return tmp_path / "a.xlsx"

    assert column_x(write([0, 1])) == ["0%", "100%"]
    with pytest.raises(DataError, match="never calculated"):
        column_x(write([0, 0]))


@pytest.mark.parametrize("address", ["BZ1048576", "XFD1048576", "A5000"])
def test_a_stray_cell_costs_nothing_and_is_listed(tmp_path, address):
    book = book_of(range(200))
    book.active[address] = "oops"
    cover = book.create_sheet("Cover", 0)
    cover["A1"] = "Report"
    cover[address] = "oops"
    path = saved(book, tmp_path)
    tracemalloc.start()
    extract = read(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6
    assert extract.names == ["lot", "x"]
    assert extract.table["source_row"].to_pylist() == list(range(2, 202))
    [stray] = extract.rejected
    assert (stray.source_row, stray.original) == (book["Sheet"][address].row, '["oops"]')
    assert address in stray.reason


def test_records_beyond_long_gaps_keep_their_row_numbers(tmp_path):
    book = book_of(range(5))
    for row, cells in {900_000: ["L5", 5], 900_001: ["lot", "x"], 900_002: ["L6", 6]}.items():
        for column, value in enumerate(cells, 1):
            book.active.cell(row, column, value)
    book.active["XFD3"] = "far"
    extract = read(saved(book, tmp_path))
    assert extract.table["source_row"].to_pylist() == [2, 3, 4, 5, 6, 900_000, 900_002]
    assert [row.source_row for row in extract.rejected] == [900_001]
    assert extract.table[2].drop_null().to_pylist() == ["far"]


@pytest.mark.parametrize("late", ["13/03/2024", "3/13/24 08:00"])
def test_swapped_days_and_months_are_refused(tmp_path, late):
    book = book_of([date(2024, 11, 3), date(2024, 12, 3), late])
    with pytest.raises(DataError, match=r"column x seems to have day and month swapped in rows 2, 3,.* rows 4 "):
        read(saved(book, tmp_path))


@pytest.mark.parametrize(
    "values",
    [
        [date(2024, 3, 11), date(2024, 3, 14), "15/03/2024"],
        [date(2024, 1, 3), date(2024, 2, 3), "03/03/2024"],
        [date(2024, 1, 3), date(2024, 2, 3), "unknown"],
    ],
)
def test_dates_beside_text_are_read_without_that_evidence(tmp_path, values):
    assert column_x(saved(book_of(values), tmp_path)) == [str(value) for value in values]


def test_opendocument(tmp_path):
    def cell(shown=None, **attributes):
        element = table.TableCell(**attributes)
        if shown is not None:
            element.addElement(text.P(text=shown))
        return element

    def add_row(sheet, *cells, repeats=1):
        sheet.addElement(row := table.TableRow(numberrowsrepeated=repeats))
        for element in cells:
            row.addElement(element)

    shown = {
        "57%": cell("57%", valuetype="percentage", value=0.57),
        "1.2345": cell("1,23", valuetype="float", value=1.2345),
        "007": cell("007", valuetype="float", value=7),
        "2024-03-13": cell("13.03.24", valuetype="date", datevalue="2024-03-13"),
        "08:30:00": cell("8:30", valuetype="time", timevalue="PT08H30M00S"),
        "50:00:00": cell("50:00", valuetype="time", timevalue="PT50H00M00S"),
        "true": cell("WAHR", valuetype="boolean", booleanvalue="true"),
        "#DIV/0!": cell("#DIV/0!", valuetype="string", stringvalue="", formula="of:=1/0"),
        "#UNCALCULATED!": cell(formula="of:=1+1"),
    }
    book = opendocument.OpenDocumentSpreadsheet()
    book.automaticstyles.addElement(hidden := style.Style(name="hidden", family="table"))
    hidden.addElement(style.TableProperties(display="false"))
    book.spreadsheet.addElement(old := table.Table(name="Old", stylename=hidden))
    book.spreadsheet.addElement(lots := table.Table(name="Lots"))
    add_row(old, cell("line"), cell("x"), repeats=3)
    add_row(lots, cell("line"), cell("x"))
    for position, element in enumerate(shown.values()):
        add_row(lots, table.CoveredTableCell() if position else cell("A", numberrowsspanned=9), element)
    add_row(lots, cell("B", numbercolumnsrepeated=2), repeats=2)
    add_row(lots, cell(numbercolumnsrepeated=1024), repeats=1_048_563)
    add_row(lots, cell(numbercolumnsrepeated=77), cell("oops"))
    book.save(tmp_path / "a.ods")

    extract = read(tmp_path / "a.ods", header_row=1)
    assert extract.table["x"].to_pylist() == [*shown, "B", "B"]
    assert extract.table["line"].to_pylist() == list("AAAAAAAAABB")
    assert ["BZ1048576" in row.reason for row in extract.rejected] == [True]


def test_a_binary_workbook(tmp_path):
    """The few records of [MS-XLSB] that a table needs, starting at B3."""

    def record(kind, body=b""):
        code = bytes([kind]) if kind < 128 else bytes([kind & 127 | 128, kind >> 7])
        return code + bytes([len(body)]) + body

    def string(value):
        return struct.pack("<I", len(value)) + value.encode("utf-16-le")

    def cell(column, value):
        place = struct.pack("<II", column, 0)
        if value == "#REF!":
            return record(3, place + b"\x17")
        return (
            record(6, place + string(value)) if isinstance(value, str) else record(5, place + struct.pack("<d", value))
        )

    sheet = record(129) + record(148, struct.pack("<4I", 2, 5, 1, 2)) + record(145)
    for row, (lot, x) in enumerate([("lot", "x"), ("L0", 1.5), ("L1", "#REF!"), ("L2", 2)], 2):
        sheet += record(0, struct.pack("<I", row) + bytes(21)) + cell(1, lot) + cell(2, x)
    entry = record(156, struct.pack("<II", 0, 1) + string("rId1") + string("Lots"))
    office = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    link = '<Relationships><Relationship Id="rId1" Type="{}" Target="{}"/></Relationships>'
    with zipfile.ZipFile(tmp_path / "a.xlsb", "w") as archive:
        archive.writestr("_rels/.rels", link.format(f"{office}/officeDocument", "xl/workbook.bin"))
        archive.writestr("xl/workbook.bin", record(131) + record(143) + entry + record(144) + record(157) + record(132))
        archive.writestr("xl/_rels/workbook.bin.rels", link.format(f"{office}/worksheet", "worksheets/sheet1.bin"))
        archive.writestr("xl/worksheets/sheet1.bin", sheet + record(146) + record(130))
    assert read(tmp_path / "a.xlsb").table.to_pydict() == {
        "lot": ["L0", "L1", "L2"],
        "x": ["1.5", "#REF!", "2"],
        "source_row": [4, 5, 6],
    }


def test_a_sheet_that_is_cut_off_is_refused(tmp_path):
    path = saved(book_of(range(500)), tmp_path)
    rewrite(path, lambda xml: xml[: xml.index(b'<row r="400"')])
    with pytest.raises(DataError, match="no workbook that can be read"):
        read(path)
