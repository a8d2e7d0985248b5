import datetime
import gzip
import json

import duckdb
import openpyxl
import pandas as pd
import pytest

import rulemill

PLAIN = """lot,made,volt,line
L1,2024-01-15,1234.5,Köln
L2,2024-02-20,2.25,Süd
L3,2024-03-02,-3.5,Süd
L4,2024-03-28,17,Köln
"""
HEADER, *ROWS = PLAIN.splitlines(keepends=True)
BODY = "".join(ROWS)
SEMICOLONS = PLAIN.replace(",", ";").replace(".", ",")
EXPECTED = {
    "lot": ["L1", "L2", "L3", "L4"],
    "made": [datetime.datetime(2024, month, day) for month, day in ((1, 15), (2, 20), (3, 2), (3, 28))],
    "volt": [1234.5, 2.25, -3.5, 17],
    "line": ["Köln", "Süd", "Süd", "Köln"],
}
SAVED = {
    "windows": PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": PLAIN.replace("\n", "\r"),
    "utf-16": PLAIN.replace(",", "\t").encode("utf-16"),
    "gzip": gzip.compress(PLAIN.encode()),
    "no last line end": PLAIN.strip(),
    "semicolons": SEMICOLONS,
    "thousands points": SEMICOLONS.replace("1234,5", "1.234,5"),
    "thousands spaces": SEMICOLONS.replace("1234,5", "1\u00a0234,5"),
    "thousands commas": PLAIN.replace("1234.5", '"1,234.5"'),
    "pipes": PLAIN.replace(",", "|"),
    "aligned": PLAIN.replace(",", "   "),
    "spaces and quotes": PLAIN.replace(",", ", ").replace("Köln", '"Köln"'),
    "stated separator": "sep=;\n" + SEMICOLONS,
    "title": "Lots of plant 2, spring\n\n" + PLAIN,
    "details": "Exported by,QA,,\nDate:,2024-04-01,,\n,,,\n" + PLAIN,
    "comments": "# made by the logger\n# version 2\n" + PLAIN,
    "groups": "Lot,,Measured,\n" + PLAIN,
    "units": HEADER + ",,V,\n" + BODY,
    "dashes": HEADER + ",,-,\n" + BODY,
    "short footer": PLAIN + "4 rows exported\n",
    "totals": PLAIN + "Total,,1250.25,\n\nSource: the lab,,,\n",
    "empty rows and columns": "".join(f",{line[:-1]},,\n,,,,,,\n" for line in [HEADER, *ROWS]) + "\n  \n",
    "trailing separators": HEADER + BODY.replace("\n", ",\n"),
    "repeated header": HEADER + "".join(ROWS[:2]) + HEADER + "".join(ROWS[2:]),
    "spaces in the header": HEADER.replace(",", " ,\u3000") + BODY,
    "json lines": "".join(json.dumps(dict(zip(EXPECTED, row.strip().split(","), strict=True))) + "\n" for row in ROWS),
}


def values(cleaned):
    return cleaned.table.select(list(cleaned.columns)).to_pydict()


@pytest.mark.parametrize("name", SAVED)
def test_a_file_reads_the_same_however_it_was_saved(project, name):
    cleaned = project.clean(SAVED[name])
    assert values(cleaned) == EXPECTED
    assert not any(row["fault"] for row in cleaned.quarantine)


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("gbk", ["天气", "晴转多云", "雷阵雨", "北风三级"]),
        ("big5", ["天氣", "晴時多雲", "雷陣雨", "東北風"]),
        ("cp1252", ["Köln", "Süd", "Ausschuß", "Nord"]),
    ],
)
def test_code_pages_are_detected_and_a_sample_is_shown(project, encoding, words):
    text = "n,sky\n" + "".join(f"{n}.5,{word}\n" for n, word in enumerate(words * 10))
    result = project.run(text.encode(encoding), until="clean")
    assert set(result.table("clean")["sky"]) == set(words)
    assert words[0][1:] in result.query("FROM reading WHERE name = 'decoded text'")["value"][0]


def test_signs_and_late_accents_in_a_western_code_page(project):
    degrees = "lot,angle,result\n" + "".join(f"L{n},{60 + n}.5°,pass\n" for n in range(12))
    assert project.clean(degrees.encode("cp1252")).columns["angle"].unit == "°"
    late = "n,place\n" + "1.5,Paris\n" * 60_000 + "2.5,Épinal\n3.5,Étampes\n"
    assert values(project.clean(late.encode("cp1252")))["place"][-2:] == ["Épinal", "Étampes"]


def test_a_name_that_a_guessed_code_page_may_have_garbled_says_so(project):
    text = "lot,Prüfung\n" + "L1,gut\nL2,Ausschuß\n" * 20
    with pytest.raises(rulemill.RulemillError, match=r"was read as .*set source\.encoding"):
        project.clean(text.encode("cp1252"), target="判定")


@pytest.mark.parametrize("packed", [False, True])
def test_a_file_larger_than_memory_is_refused(project, monkeypatch, packed):
    monkeypatch.setattr("rulemill.memory.available", lambda: 6_000_000)
    content = (HEADER + BODY * 100_000).encode()
    with pytest.raises(rulemill.RulemillError, match=r"data\.csv holds over 2 MB"):
        project.clean(gzip.compress(content) if packed else content)


def test_encoding_overrides_and_a_wrong_one_names_the_line(project):
    assert values(project.clean("a,b\nx,é\nx,é\n".encode("cp850"), source={"encoding": "cp850"}))["b"] == ["é", "é"]
    with pytest.raises(rulemill.RulemillError, match=r"Line 2 is not utf-8 text\. Set source\.encoding"):
        project.clean(PLAIN.encode("cp1252"), source={"encoding": "utf-8"})


def test_binary_formats(project):
    frame = pd.DataFrame(EXPECTED)
    frame.to_parquet(project.folder / "a.parquet")
    project.write(gzip.compress((project.folder / "a.parquet").read_bytes()), "a.parquet.gz")
    frame.to_excel(project.folder / "a.xlsx", index=False, startrow=2, startcol=1)
    frame.to_json(project.folder / "a.json", orient="records", indent=1, date_format="iso")
    with duckdb.connect(project.folder / "a.duckdb") as connection:
        connection.register("frame", frame)
        connection.execute("CREATE TABLE lots AS FROM frame")
    for name in ("a.parquet", "a.parquet.gz", "a.xlsx", "a.json", "a.duckdb"):
        assert values(project.clean(source={"path": name})) == EXPECTED
    queried = project.clean(source={"path": "a.duckdb", "query": "SELECT lot FROM lots WHERE volt < 0"})
    assert values(queried) == {"lot": ["L3"]}


def test_workbooks_with_a_cover_merged_cells_and_twin_sheets(project):
    book = openpyxl.Workbook()
    book.active.append(["Quality report"])
    book.active.append(["Spring"])
    for name in ("March", "April"):
        sheet = book.create_sheet(name)
        for row in (["line", "volt", "note"], ["A", 1.234, "1,5"], [None, 2.345, "2,5"], ["B", 3.456, "3,5"]):
            sheet.append(row)
        sheet.merge_cells("A2:A3")
    book.save(project.folder / "a.xlsx")
    with pytest.raises(rulemill.RulemillError, match=r"March, April have much the same columns\. Set source\.sheet"):
        project.clean(source={"path": "a.xlsx"})
    both = project.clean(source={"path": "a.xlsx", "sheet": ["March", "April"]})
    assert values(both) == {"line": [*"AAB"] * 2, "volt": [1.234, 2.345, 3.456] * 2, "note": [1.5, 2.5, 3.5] * 2}


def test_two_header_rows_tell_repeated_names_apart(project):
    text = "lot,Voltage,,Loss,\n,min,max,min,max\nL1,1,2,3,4\nL2,5,6,7,8\nL3,1,2,3,4\n"
    assert list(values(project.clean(text))) == ["lot", "Voltage min", "Voltage max", "Loss min", "Loss max"]


def test_awkward_column_names(project):
    names = list(values(project.clean("a,A,,source_row\nx,y,z,w\nx,y,z,w\n")))
    assert names == ["a", "A_2", "column_3", "source_row_2"]


def test_nested_json_and_mixed_values(project):
    text = '{"a": {"b": 1.5}, "c": "007"}\n\nnot json\n{"a": {"b": "n/a"}, "c": 12}\n{"a": {"b": 2}, "c": 12}\n'
    cleaned = project.clean(text)
    assert values(cleaned) == {"a.b": [1.5, None, 2], "c": ["007", "12", "12"]}
    assert [row["source_row"] for row in cleaned.quarantine] == [3]


def test_a_glob_matches_columns_by_name(project):
    project.write("x,kind\n1.5,a\n", "lots-1.csv")
    project.write("KIND;x\nb;2,5\n", "lots-2.csv")
    table = project.clean(source={"path": "lots-*.csv"}).table
    assert table.to_pydict() == {
        "x": [1.5, 2.5],
        "kind": ["a", "b"],
        "source_row": [2, 2],
        "source_file": ["lots-1.csv", "lots-2.csv"],
    }
    project.write("x\n3.5\n", "lots-3.csv")
    with pytest.raises(rulemill.RulemillError, match=r"lots-3\.csv lacks the column kind"):
        project.clean(source={"path": "lots-*.csv"})
    assert values(project.clean(source={"path": "lots-*.csv", "pad": True}))["kind"] == ["a", "b", None]


def test_late_values_decide_the_type(project):
    cleaned = values(project.clean("x,code\n" + "3,7\n" * 50_000 + "2.7,007\n"))
    assert (cleaned["x"][-1], cleaned["code"][0], cleaned["code"][-1]) == (2.7, "7", "007")


@pytest.mark.parametrize("name", ["x[1].csv", "a=9/data.csv", "it's [new]/数据.CSV"])
def test_a_path_is_only_a_path(project, name):
    project.write("a,b\n5,x\n", "x1.csv")
    project.write("a,b\n1.5,x\n2.5,y\n", name)
    assert values(project.clean(source={"path": name}))["a"] == [1.5, 2.5]


@pytest.mark.parametrize("ragged", [1, 150])
def test_ragged_rows_are_set_aside_with_their_numbers(project, ragged):
    text = "a,b,c\n" + ('1.5,x,"two\nlines"\n\n' + "2.5,y,z\n" * 8 + "3.5,y\n") * ragged + "4.5,x,z,extra\n"
    cleaned = project.clean(text)
    assert cleaned.table["source_row"].to_pylist()[:3] == [2, 4, 5]
    assert len(cleaned.table) == 9 * ragged
    assert [row["source_row"] for row in cleaned.quarantine] == [*range(12, 2 + 11 * ragged, 11), 2 + 11 * ragged]
    assert json.loads(cleaned.quarantine[-1]["original"]) == ["4.5", "x", "z", "extra"]
    assert len(project.clean(text, source={"pad": True}).quarantine) == 1


@pytest.mark.parametrize("last", [",Average,", "L9,,", "L9,Average,3", ",Good,"])
def test_a_thin_last_record_is_no_footer(project, last):
    assert len(project.clean(f"lot,grade,x\nL1,Good,1\nL2,Average,2\nL3,Good,2\n{last}\n").table) == 4


def test_a_stray_word_in_the_first_record_is_no_header(project):
    cleaned = project.clean("lot,x\nL100,broken\nL101,1.5\nL102,2.5\nL103,3.5\n")
    assert cleaned.unreadable["x"].select(["source_row", "value"]).to_pylist() == [{"source_row": 2, "value": "broken"}]


def test_a_file_without_a_header_asks_for_the_key(project):
    with pytest.raises(rulemill.RulemillError, match=r"Set source\.header_row"):
        project.clean(BODY)
    assert values(project.clean(BODY, source={"header_row": 0}))["column_3"] == EXPECTED["volt"]


@pytest.mark.parametrize(
    "text",
    [
        "milk,eggs\n\nmilk, jam ,\n",
        "milk;eggs;\nmilk;jam;\n",
        "milk eggs \nmilk jam\n",
        '["milk","eggs"]\n["milk","jam"]',
    ],
)
def test_baskets_as_saved(project, text):
    project.write(text, name := "b.jsonl" if "[" in text else "b.txt")
    assert values(project.clean(source={"path": name, "layout": "baskets"})) == {
        "items": [["milk", "eggs"], ["milk", "jam"]]
    }


def test_baskets_from_a_parquet_list(project):
    pd.DataFrame({"n": [1, 2, 3], "codes": [[7, 8], None, [8]]}).to_parquet(project.folder / "b.parquet")
    assert values(project.clean(source={"path": "b.parquet", "layout": "baskets"})) == {
        "items": [["7", "8"], [], ["8"]]
    }


def test_the_query_sees_typed_columns_and_keeps_row_numbers(project):
    cleaned = project.clean(SEMICOLONS, source={"query": "SELECT *, month(made) AS month FROM source WHERE volt > 10"})
    assert cleaned.table.select(["month", "source_row"]).to_pydict() == {"month": [1, 3], "source_row": [2, 5]}
    assert len(project.clean(PLAIN + BODY, source={"query": "SELECT DISTINCT * FROM source"}).table) == 4


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("FROM source WHERE volt > 10", "broken in row 3 is not a number. Use TRY_CAST"),
        ("FROM read_csv('data.csv')", "source.query failed"),
        ("DROP VIEW source", "must be one SELECT"),
        ("FROM source WHERE false", "leaves none of the 4 rows"),
    ],
)
def test_a_bad_query_is_explained(project, query, cause):
    with pytest.raises(rulemill.RulemillError, match=cause):
        project.clean(PLAIN.replace("2.25", "broken"), source={"query": query})


BAD = {
    "is empty": b"",
    "header alone": HEADER,
    "binary file": bytes(range(256)) * 40,
    "cut off": gzip.compress((PLAIN * 200).encode())[:-20],
    "Parquet file is cut off": b"PAR1\x15\x04" + bytes(100),
    "no workbook": b"PK\x03\x04" + bytes(100),
    "web page": "<!DOCTYPE html><html>Sign in</html>",
    "opens on line 3 is not closed": PLAIN.replace("Süd", '"Süd', 1),
    "opens on line 402 is not closed": HEADER + BODY * 100 + PLAIN[len(HEADER) :].replace("Köln", '"Köln', 1),
    "columns, and the limit is 5,000": ("x," * 6000 + "x\n") * 3,
    "Line 6 has a cell over the limit": PLAIN + "L5,,1," + "x" * 200_000,
    "Row 402 has a cell over the limit": HEADER + BODY * 100 + "L5,,1," + "x" * 200_000,
    "Line 1 is over the limit": "x" * 5_000_000,
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_file_is_refused_with_its_cause(project, cause):
    with pytest.raises(rulemill.RulemillError, match=rf"data\.csv: .*{cause}"):
        project.clean(BAD[cause])


def test_too_many_distinct_items_are_refused(project):
    with pytest.raises(rulemill.RulemillError, match="the limit is 500,000"):
        project.clean("code\n" + "".join(f"c{n}\n" for n in range(500_001)), columns={"code": "category"})
