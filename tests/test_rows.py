"""Rows that are no records, and columns that are not plainly separated."""

import pytest

import rulemill

HEADER = "part,line,bore,made,result\n"
RECORDS = [f"P{n},{'AB'[n % 2]},10.0{n % 7},2024-03-{13 + n},{'fail' if n % 3 else 'pass'}\n" for n in range(12)]
BODY, EARLY, LATE = "".join(RECORDS), "".join(RECORDS[:6]), "".join(RECORDS[6:])
PREAMBLE = "".join(f"# Option {n}: on, level {n}\n" for n in range(300))
AROUND_RECORDS = {
    "a logger's four header rows": "TOA5,Oven,CR300,7,Std.2,CPU:a.CR3,9,Table\n"
    + HEADER
    + "ID,,mm,TS,\n,,Avg,,Smp\n"
    + BODY,
    "units and descriptions": HEADER + "-,-,mm,date,-\nPart number,Line name,Bore size,Day made,Final result\n" + BODY,
    "limits and summaries": HEADER
    + "Nominal,,10,,\nUSL,,10.1,,\n"
    + BODY
    + "Mean,,10.03,,\nStd Dev,,0.02,,\nCpk,,1.1,,\n",
    "a summary for each batch": HEADER + EARLY + "Mean,,10.02,,\n" + LATE + "Mean,,10.03,,\n",
    "a total without a label": HEADER + BODY + ",,120.31,,\n",
    "notes below": HEADER + BODY + "Approved by,,,,\n,night crew,,,\n,,see page two,,QC\n",
    "a form's number below": HEADER + BODY + "Mean,,10.03,,\n\nQF12,,,,\n",
    "a sign-off": HEADER + BODY + "检验员：甲,,审核：乙,,\n",
    "a note inside": HEADER + EARLY + "Probe was replaced here,,,,\n" + LATE,
    "comments inside": HEADER + EARLY + "# paused, then resumed\n" + LATE,
    "a long preamble": PREAMBLE + HEADER + BODY,
    "a header that is a comment": PREAMBLE + "# " + HEADER + BODY,
    "joined files with units": (HEADER + ",,mm,,\n" + EARLY) + (HEADER + ",,mm,,\n" + LATE),
}


@pytest.mark.parametrize("name", AROUND_RECORDS)
def test_only_the_records_are_kept(project, name):
    plain = project.clean(HEADER + BODY)
    cleaned = project.clean(AROUND_RECORDS[name])
    assert cleaned.table.drop_columns("source_row") == plain.table.drop_columns("source_row")
    assert not any(row["fault"] for row in cleaned.quarantine)


@pytest.mark.parametrize(
    "row",
    [
        "P99,,,,",
        "P99,C,broken,,",
        "retest,A,10.01,2024-04-01,pass",
        ",,,,pass",
        "#12,A,10.01,2024-04-01,pass",
        "P99,A,n/a,n/a,",
    ],
)
def test_an_odd_record_at_either_end_is_a_record(project, row):
    assert len(project.clean(f"{HEADER}{row}\n{BODY}{row}\n").table) == 14


def test_a_thin_last_row_with_a_rare_word_is_a_record(project):
    assert len(project.clean(f"{HEADER}P98,A,10.01,2024-04-01,on hold\n{BODY},,,,on hold\n").table) == 14


@pytest.mark.parametrize(
    ("ending", "records"),
    [
        ("Mary Jo,absent,not tested\n", 7),
        ("Mary Jo,absent,not tested\nLi Na,excused,not seen\nChecked by Kim,,\n", 8),
        ("\nMade by,Checked by,Approved by\n", 6),
        ("By: Kim,Checked: Lee,Approved: Park\n", 6),
    ],
)
def test_a_full_row_right_below_the_records_is_one_though_no_cell_fits(project, ending, records):
    rows = "".join(f"{name},{70 + n},pass\n" for n, name in enumerate(["Ann", "Bob", "Cy", "Di", "Ed", "Flo"]))
    assert len(project.clean(f"name,score,result\n{rows}{ending}").table) == records


def test_a_number_or_two_do_not_make_a_word_in_their_column_a_label(project):
    assert len(project.clean("rework,size\nno,1.5\n1,2.5\n0,3.5\nyes,4.5\n").table) == 4
    with pytest.raises(rulemill.RulemillError, match=r"Row 2 may.*\[Soll\]"):
        project.clean("part,size\nSoll,1.5\nP1,2.5\nP2,3.5\n")


def test_a_grade_that_is_named_like_a_summary_is_a_record(project):
    assert len(project.clean("grade,x,y\n" + "Good,1.5,a\nAverage,2.5,b\n" * 6 + "Average,3.5,\n").table) == 13


@pytest.mark.parametrize("label", ["Total", "N", "Max"])
def test_the_last_value_of_a_sorted_column_is_no_summary(project, label):
    rows = [f"{'East' if n < 34 else label},{n % 7}.5,{'' if n == 38 else n % 5}\n" for n in range(40)]
    assert len(project.clean("kind,x,y\n" + "".join(rows)).table) == 40


def test_subtotals_must_add_up_their_groups(project):
    def table(total):
        groups = (f"{name},1\n{name},2\n{name},4\n{name} Total,{total}\n" for name in ("Iron", "Lead", "Zinc"))
        return "kind,x\n" + "".join(groups)

    assert project.clean(table(7)).table["x"].to_pylist() == [1, 2, 4] * 3
    assert len(project.clean(table(5)).table) == 12


def test_a_summary_with_a_digit_in_its_label_is_unclear(project):
    with pytest.raises(rulemill.RulemillError, match=r"Rows 14, 15 may.*\[Mean \(n=12\), 3 sigma\]"):
        project.clean(HEADER + BODY + "Mean (n=12),,10.03,,\n3 sigma,,0.06,,\n")


@pytest.mark.parametrize("details", ["Device,LC-2\nWavelength,254\n\n", "Device:,LC-2\nBy:,Kim\nWavelength:,254\n"])
def test_details_as_wide_as_the_table_are_not_taken_for_its_header(project, details):
    text = details + "site,area\n" + "East,10.5\nWest,11.5\n" * 6
    with pytest.raises(rulemill.RulemillError, match=r"Row 1 .* or row 4 \(site, area\).*source\.header_row"):
        project.clean(text)
    assert len(project.clean(text, source={"header_row": 4}).table) == 12


def test_baskets_read_as_a_table_point_to_the_layout(project):
    with pytest.raises(rulemill.RulemillError, match=r"source\.layout"):
        project.clean("pore,warp\n" + "rust,dent\npit,dent,rust\ndent,pit,burr,rust\n" * 9)


def test_unclear_rows_stop_the_run_and_a_key_settles_them(project):
    text = HEADER + "Soll,,10,,\nOTG,,10.1,,\n" + BODY + "Blindprobe,,9.5,,\n"
    with pytest.raises(
        rulemill.RulemillError, match=r"Rows 2, 3, 16 may.*source\.skip_rows.*\[Soll, OTG, Blindprobe\]"
    ):
        project.clean(text)
    cleaned = project.clean(text, source={"skip_rows": ["soll", "OTG"]})
    assert (len(cleaned.table), [row["source_row"] for row in cleaned.quarantine]) == (13, [2, 3])
    assert len(project.clean(text, source={"skip_rows": []}).table) == 15


@pytest.mark.parametrize(
    "around", ["Faults of line 2, March\nPrinted today\n\n{}", "Faults of line 2\n{}End of list\n"]
)
def test_a_title_is_no_basket(project, around):
    baskets = "rust\nrust,dent\npit,dent,rust\ndent,pit\n" * 5
    project.write(around.format(baskets))
    project.invoke("init", "data.csv", "-o", "plant.yaml")
    clean = rulemill.run(project.config, track=False, until="clean").table("clean")
    assert clean["items"].tolist() == [line.split(",") for line in baskets.split()]


def test_a_first_basket_of_rare_items_is_a_basket(project):
    text = "burn mark\n" + "rust\nrust,edge crack\nedge crack\n" * 9
    assert len(project.clean(text, source={"layout": "baskets"}).table) == 28


@pytest.mark.parametrize(
    "text",
    [
        "lot  heat  site\nL1   61.5  East Works\nL22  70.5  Yard\nL3   65.5  East Works\n",
        '"lot" "heat" "site"\n"1" "L1" 61.5 "East Works"\n"2" "L22" 70.5 "Yard"\n"3" "L3" 65.5 "East Works"\n',
        "lot\theat\tsite\n1\tL1\t61.5\tEast Works\n2\tL22\t70.5\tYard\n5\tL3\t65.5\tEast Works\n",
    ],
    ids=["aligned", "R with spaces", "R with tabs"],
)
def test_aligned_columns_and_row_names(project, text):
    assert project.clean(text).table.select(["lot", "heat", "site"]).to_pydict() == {
        "lot": ["L1", "L22", "L3"],
        "heat": [61.5, 70.5, 65.5],
        "site": ["East Works", "Yard", "East Works"],
    }


def test_columns_that_cannot_be_told_apart_get_a_message(project):
    with pytest.raises(rulemill.RulemillError, match="more cells than the header's 3"):
        project.clean("lot heat site\n" + "L1 61.5 East Works\nL2 70.5 Yard\n" * 12)
