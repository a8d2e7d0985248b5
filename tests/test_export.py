"""Workbooks and CSV files, read back by other libraries."""

import csv

import openpyxl
import pandas as pd
import pytest

import rulemill
from rulemill.api import exporting

HOSTILE = ["=1+1", "+A1", "-A1", "@SUM(A1)", "{=1+1}", "<r><t>x</t></r>", "http://example.com", "007", "晴"]


@pytest.fixture
def hostile(project):
    table = pd.DataFrame({"=1+1": HOSTILE, "x": [-1.5, *range(8)], "serial": 2**52 + pd.Series(range(9))})
    project.run(
        table.assign(day="1899-05-01"), columns={"=1+1": {"type": "category", "exact": True}, "serial": "number"}
    )
    return project


def test_a_workbook_has_every_table_and_no_formula(hostile):
    hostile.invoke("export", "plant.yaml", "out/plant.xlsx")
    book = openpyxl.load_workbook(hostile.folder / "out/plant.xlsx")
    assert {*book.sheetnames} == {"summary", *rulemill.results(hostile.config).tables()} - {"format"}
    assert not [cell for sheet in book for row in sheet for cell in row if cell.data_type == "f" or cell.hyperlink]
    names, *rows = book["clean"].values
    assert [names[0], *(row[0] for row in rows)] == ["=1+1", *HOSTILE]
    assert rows[0][1:4] == (-1.5, str(2**52), "1899-05-01 00:00:00")
    assert book["clean"].freeze_panes == "A2"


def test_csv_files_open_as_text_in_a_spreadsheet(hostile):
    rulemill.export(hostile.config, hostile.folder / "out", tables=["clean"])
    (path,) = (hostile.folder / "out").iterdir()
    assert path.read_bytes().startswith(b"\xef\xbb\xbf'=1+1,x")
    rows = [*csv.reader(path.read_text("utf-8-sig").splitlines())][1:]
    assert [row[0] for row in rows] == [f"'{text}" for text in HOSTILE[:4]] + HOSTILE[4:]
    assert rows[0][1] == "-1.5"


def test_long_tables_go_on_in_further_sheets(example, tmp_path, monkeypatch):
    monkeypatch.setattr(exporting, "SHEET_ROWS", 1000)
    assert rulemill.export(example.config, tmp_path / "a.xlsx", tables=["rules"]) == ["rules", "rules-2", "rules-3"]
    sheets = pd.read_excel(
        tmp_path / "a.xlsx", ["rules", "rules-2", "rules-3"], dtype={"rule_id": str}, engine="calamine"
    )
    stored = example.result.table("rules")
    assert pd.concat(sheets)["rule_id"].tolist() == stored["rule_id"].tolist()
    assert pd.concat(sheets)["lift"].tolist() == pytest.approx(stored["lift"].tolist())


def test_what_cannot_be_written_whole_is_refused(project):
    project.write(f"a,b\n{'x' * 40_000},1\ny,2\n", "clean.csv")
    project.run(source={"path": "clean.csv"})
    older = project.write("older", "out.xlsx")
    for out, message in ((older, "32,767"), (project.folder, "is the source"), ("out.csv", "must end in .xlsx")):
        with pytest.raises(rulemill.RulemillError, match=message):
            rulemill.export(project.config, out)
    assert older.read_text() == "older"
