import datetime
import json

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rulemill
from rulemill.api.checking import check, init
from rulemill.config.loader import load


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (["5℃", "-3.5 ℃", "7"], [5, -3.5, 7]),
        (["12 %", "3.5%", "40"], [12, 3.5, 40]),
        (["$1,200.50", "($3.25)", "-$4"], [1200.5, -3.25, -4]),
        (["２５.５", "−3", "4-", " 7 "], [25.5, -3, -4, 7]),
        (["1e-9", "2.5E+3", "+.5"], [1e-9, 2500, 0.5]),
        (["1,234", "2.5"], [1234, 2.5]),
        (["1,234", "2,5"], [1.234, 2.5]),
        (["1.234", "2,5"], [1234, 2.5]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["1,234,567", "12,345", "1'000"], [1234567, 12345, 1000]),
        (["1.5", "NA", "n/a", "-", "", "NaN", "#N/A", "2"], [1.5, *[None] * 6, 2]),
    ],
)
def test_numbers_as_written(column, written, expected):
    assert column(written) == ("number", expected, [])


@pytest.mark.parametrize(
    "written",
    [
        ["007", "7", "12", "7"],
        ["15E2", "101", "101"],
        ["04L", "10F", "10F"],
        ["2A", "3F", "4L", "2A"],
        ["1", "a", "a", "1"],
        ["NA", "EU", "NA", "None"],
        ["+", "-", "-"],
        ["1", "2", "3", "4+"] * 10,
        ["12345678901234567", "12345678901234568", "12345678901234568"],
        ["1.2.10", "1.3.1", "1.3.1"],
    ],
)
def test_codes_stay_as_written(column, written):
    assert column(written) == ("category", written, [])


def test_results_beyond_a_limit_stay_on_its_far_side(column):
    measured = [f"{n},5 mg" for n in range(1, 13)]
    beyond = {"<0,5 mg": 0.25, "＞ 20": 21, ">12,5": 12.6, "≥30": 30, "<=1": 1, "<-2": -3, "未检出": 0, "<LOD": 0}
    kind, values, aside = column([*beyond] * 9 + measured)
    assert (kind, values[:8], aside) == ("number", [*beyond.values()], [])
    assert column(["1.5", "2.5", "<0.5", "4"])[1] == [1.5, 2.5, 0.25, 4]
    assert column([">1e3", ">1.0E+05", ">2.5e-1"], type="number")[1] == [1001, 100_001, 0.26]
    for levels in (["1", "2", "3", ">3"], ["<18", "18-65", ">65"], ["<5", ">5"]):
        assert column(levels * 5)[0] == "category"


def test_clock_times_are_numbers_unless_they_are_few(column):
    times = [f"{hour}:{minute}" for hour in range(24) for minute in (15, 30)]
    assert column(times) == ("number", [hour + part for hour in range(24) for part in (0.25, 0.5)], [])
    assert column(["12:30:36 AM", "1:30:00 pm", "soon"], type="number")[1:] == ([0.51, 13.5, None], ["soon"])
    assert column(["06:00", "14:00", "22:00"] * 20)[0] == "category"


def test_a_stopwatch_drops_its_hours_and_a_clock_its_seconds(column):
    assert column(["59:30", "1:02:15", "5:00"], type="number")[1] == [59.5, 62.25, 5]
    assert column(["13:30", "2:00:36", "9:00"], type="number")[1] == [13.5, 2.01, 9]
    assert column(["59:30", "1:30:00", "1 days 02:00:00"], unit="h")[1] == [59.5, 1.5, 26]
    assert column(["1:30:00", "2:30"], unit="min")[1] == [90, 2.5]


def test_durations_in_words(column):
    assert column(["2h 30m", "45 min", "0", "1 day, 2 hours", "90s"]) == ("number", [2.5, 0.75, 0, 26, 0.025], [])
    assert column(["2m 30s", "45s"])[1] == [2.5, 0.75]
    assert column(["30 min", "2 h"], unit="min")[1] == [30, 120]
    assert column(["5 m", "7 m", "120 m"])[1] == [5, 7, 120]


def test_durations_of_typed_files(project):
    with duckdb.connect(project.folder / "log.duckdb") as connection:
        connection.execute("CREATE TABLE log AS FROM (VALUES (INTERVAL '1 day 90 minutes'), (NULL)) t(outage)")
    pd.DataFrame({"outage": pd.to_timedelta(["25.5h", None])}).to_parquet(project.folder / "log.parquet")
    for name in ("log.duckdb", "log.parquet"):
        assert project.clean(source={"path": name}).table["outage"].to_pylist() == [25.5, None]
        assert "25.5 h" in init(project.folder / name, None, project.folder / f"{name}.yaml", ()).read_text()


@pytest.mark.parametrize(
    ("spelling", "expected"), [("{}h {}m", ["long", "short", "long", "long"]), ("{}:{}", ["", "", "long", ""])]
)
def test_new_durations_are_converted_unless_the_unit_is_open(project, spelling, expected):
    minutes = [(hours, rest) for hours in range(6) for rest in range(10, 60)]
    table = pd.DataFrame(
        [(spelling.format(*pair), "long" if pair[0] >= 3 else "short") for pair in minutes], columns=["outage", "kind"]
    )
    project.run(table.sample(frac=1, random_state=0), target="kind")
    found = []
    for values in ("3h 30m\n45 min", "3:30\n4:00:00"):
        scored = rulemill.score(project.config, project.write(f"outage\n{values}\n", "new.csv"), track=False)
        found += scored["prediction"].fillna("").tolist()
    assert found == expected


def test_a_spreadsheets_durations_run_past_a_day(project):
    book = openpyxl.Workbook()
    for row in [["outage", "kind"], *([datetime.timedelta(hours=n, minutes=30), "a"] for n in range(60))]:
        book.active.append(row)
    book.save(project.folder / "log.xlsx")
    assert project.clean(source={"path": "log.xlsx"}).table["outage"].to_pylist() == [n + 0.5 for n in range(60)]


def test_a_margin_is_left_off(column):
    assert column(["12.2±0.3", "11.8 ± 0.25", "13 +/- 1", "9.5"]) == ("number", [12.2, 11.8, 13, 9.5], [])


def test_yes_and_no_take_one_spelling_each_where_they_are_answers(column):
    assert column(["Yes", "Yes", "y", "N", "N", "no", "unsure"])[1] == ["Yes"] * 3 + ["N"] * 3 + ["unsure"]
    assert column(["N", "N", "No", "S", "E"])[1] == ["N", "N", "No", "S", "E"]


def test_fill_down_stops_at_a_new_site_a_bad_row_and_a_new_file(project):
    project.write("site,crew,n\nS1,A,1\n,,2\n〃,B,3\nS2,,4\n,,5\nS3,C,6\nS4,D,7,extra\n,,8\nS5,E,9\n", "a.csv")
    project.write("site,crew,n\n,,10\nS6,F,11\n", "b.csv")
    table = project.clean(source={"path": "*.csv", "fill_down": ["site", "crew"]}).table
    assert table["site"].to_pylist() == ["S1", "S1", "S1", "S2", "S2", "S3", None, "S5", None, "S6"]
    assert table["crew"].to_pylist() == ["A", "A", "B", None, None, "C", None, "E", None, "F"]


def test_history_looks_into_lists(project):
    text = 'line,defects\nA,"[""rust"", ""dent""]"\nA,[]\nA,"dent\nrust"\nA,dent\n'
    history = {"rusty": {"of": "defects", "equals": "rust", "take": "count"}}
    table = project.clean(text, source={"layout": "baskets", "item": "defects"}, history=history).table
    assert table["defects"].to_pylist() == [["rust", "dent"], [], ["dent", "rust"], ["dent"]]
    assert table["rusty"].to_pylist() == [None, 1, 1, 2]


def test_a_map_can_give_blanks_a_value(column):
    assert column(["dent", None, " ", "dent"], map={"": "none"})[1] == ["dent", "none", "none", "dent"]


def test_an_ambiguous_comma_names_the_key_that_settles_it(project, column):
    with pytest.raises(
        rulemill.RulemillError, match=r"source\.decimal is needed: 1,234 in column x could be 1\.234 or 1234"
    ):
        column(["1,234", "850"])
    assert column(["1,234", "850"], {"decimal": "."})[1] == [1234, 850]
    assert column(["1,234", "850"], {"decimal": ","})[1] == [1.234, 850]
    assert project.clean("x;y\n1.234;2,5\n850;3\n").table["x"].to_pylist() == [1234, 850]
    with pytest.raises(rulemill.RulemillError, match=r"source\.decimal"):
        project.clean("x;y\n1.234;2\n850;3\n")


@pytest.mark.parametrize(
    "written",
    [
        "2024/1/31",
        "2024年1月31日",
        "２０２４-01-31",
        "31/01/2024",
        "1/31/24",
        "31.01.2024",
        "31 Jan 2024",
        "January 31, 2024",
    ],
)
def test_dates_as_written(column, written):
    assert column([written, "2024-02-01"]) == (
        "time",
        [datetime.datetime(2024, 1, 31), datetime.datetime(2024, 2, 1)],
        [],
    )


@pytest.mark.parametrize(
    "written",
    [
        "2024-01-31T13:30:00+02:00",
        "2024-01-31 13:30Z",
        "1/31/2024 1:30 PM",
        "31.01.2024 13:30",
        "45322.5625",
        "1706707800",
    ],
)
def test_times_of_day_and_offsets(column, written):
    assert column([written], type="time")[1] == [datetime.datetime(2024, 1, 31, 13, 30)]


def test_times_keep_their_plants_clock(project, column):
    night = ["2024-03-13T00:00:00+08:00", "2024-03-13T02:00:00+08:00", "2024-03-12T20:00:00Z"]
    assert [time.hour for time in column(night)[1]] == [0, 2, 4]
    assert [time.hour for time in column(["2024-03-30 06:00+01:00", "2024-04-01 06:00+02:00"])[1]] == [6, 6]
    query = {"query": "SELECT *, hour(made_at) AS hour FROM source"}
    cleaned = project.clean(pd.DataFrame({"made_at": night, "x": 1.5}), source=query)
    assert cleaned.table["hour"].to_pylist() == [0, 2, 4]
    pd.DataFrame({"made_at": pd.to_datetime(night[:2]), "x": 1.5}).to_parquet(project.folder / "log.parquet")
    assert project.clean(source=query | {"path": "log.parquet"}).table["hour"].to_pylist() == [0, 2]


@pytest.mark.parametrize("written", ["2024-12-31 24:00", "31/12/2024 24:00:00", "2024-12-31T24:00:00+08:00"])
def test_hour_24_is_the_next_midnight(column, written):
    assert column([written, "2024-12-31 23:00"])[1][0] == datetime.datetime(2025, 1, 1)


@pytest.mark.parametrize(
    "written",
    [
        ["2009年1月", "2009年10月"],
        ["2009Q1", "Q4 2009"],
        ["2009年第1季度", "2009年四季度"],
        ["2009-01", "10/2009"],
        ["Jan 2009", "October 2009"],
    ],
)
def test_a_period_is_its_first_day(column, written):
    assert column(written) == ("time", [datetime.datetime(2009, 1, 1), datetime.datetime(2009, 10, 1)], [])


def test_weeks_are_periods_and_seasons_are_not(column):
    assert column(["2024-W02", "2024W03"])[1] == [datetime.datetime(2024, 1, 8), datetime.datetime(2024, 1, 15)]
    assert column(["2010-11", "2011-12", "2012-13"] * 2)[0] == "category"


def test_compact_dates_are_known_by_their_values(column):
    assert column([20240131, 20240229, 20240301])[:2] == (
        "time",
        [*pd.to_datetime(["2024-01-31", "2024-02-29", "2024-03-01"])],
    )
    assert column([20240131, 20240230, 20240301])[0] == "number"


@pytest.mark.parametrize(
    "written", [["01/02/2024", "03/04/2024"], ["13/01/2024", "01/14/2024"], ["24/01/15", "24/01/16"]]
)
def test_ambiguous_dates_name_the_key_that_settles_them(column, written):
    with pytest.raises(rulemill.RulemillError, match=r"columns\.x\.format is needed"):
        column(written)


def test_a_format_settles_dates(column):
    times = column(["01/02/2024", "01/03/2024 10:00", "30/02/2024"], format="%d/%m/%Y")
    assert times[1:] == ([datetime.datetime(2024, 2, 1), datetime.datetime(2024, 3, 1, 10), None], ["30/02/2024"])


def test_spellings_merge_into_the_commonest_and_are_counted(project, column):
    written = ["Line A", "Line A", " line  a", "ＬＩＮＥ Ａ", "Line A.", "北 京", "北京"]
    assert column(written)[1] == ["Line A"] * 5 + ["北京"] * 2
    assert column(written, exact=True)[1] == written
    repairs = project.clean(pd.DataFrame({"kind": "a", "x": written})).columns["x"].repairs
    assert repairs == {"spaces or full-width characters": 2, "other spelling": 4}


def test_case_that_carries_meaning_is_kept(column):
    symbols = ["Co", "CO", "mW", "MW", "5 mPa", "5 MPa", "Mg", "mg", "Ni2+", "NI2+"]
    assert column(symbols * 2)[1] == symbols * 2
    assert column(["Co", "CO", "Co"], map={"Co": "cobalt"})[1] == ["cobalt", "CO", "cobalt"]
    for spellings in (["OK", "OK", "Ok", "ok"], ["No defect", "No defect", "NO DEFECT"], ["kW", "kW", "KW"]):
        assert set(column(spellings)[1]) == {spellings[0]}


def test_symbols_stay_apart_in_new_records(project):
    table = pd.DataFrame({"analyte": ["Co", "CO", "Ni"] * 60, "result": ["fail", "pass", "pass"] * 60})
    project.run(table.sample(frac=1, random_state=0), target="result", mining={"antecedent": {"bar": ["analyte=Ni"]}})
    scored = rulemill.score(project.config, project.write("analyte\nCo\nCO\nco\n", "new.csv"), track=False)
    assert scored["prediction"].tolist() == ["fail", "pass", "pass"]


@pytest.mark.parametrize(
    ("written", "why"),
    [
        (["1.1", "1.10", "1.2", "2.1"] * 2, "has both 1.1 and 1.10"),
        ([f"{part}.{clause}" for part in (1, 2, 3) for clause in range(1, 13)] * 2, "has both 1.1 and 1.10"),
        (["1A", "2A", "3A"] * 2, "has labels such as 1A"),
        (["201,203", "202", "203"] * 2, "has lists such as 201,203"),
        (["1,3", "2", "1,2,4"] * 2, "has lists such as 1,3"),
        ([f"1:{n}" for n in range(10, 50)] * 2, "has ratios such as 1:10"),
    ],
)
def test_codes_that_could_be_numbers_stay_as_written_with_a_caution(project, written, why):
    cleaned = project.clean(pd.DataFrame({"heat": 1.5, "x": written}))
    assert (cleaned.columns["x"].type, cleaned.table["x"].to_pylist()) == ("category", written)
    assert [caution.kind for caution in cleaned.cautions if f"x {why}" in caution.message] == ["type"]


@pytest.mark.parametrize(
    "written",
    [
        ["2.5", "2.50", "2.05", "3"],
        [*(f"2.{n}" for n in range(41, 60)), "2.5"],
        ["05", "5.5", "7.25"],
        [f"{volts}V" for volts in range(215, 235)],
        ["101,103", "999", "1,204", "2.5"],
    ],
)
def test_measurements_that_resemble_codes_stay_numbers(column, written):
    assert column(written)[0] == "number"


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["crack, long; dent", "crack, long", "dent"], [["crack, long", "dent"], ["crack, long"], ["dent"]]),
        (["rust; dent", "rust, dent"], [["rust", "dent"], ["rust", "dent"]]),
        (["rust, dent", "pit"], [["rust", "dent"], ["pit"]]),
        (['["crack, long", "dent"]', '["dent"]'], [["crack, long", "dent"], ["dent"]]),
    ],
)
def test_a_comma_may_be_part_of_an_item(project, cells, expected):
    table = pd.DataFrame({"heat": 1.5, "defects": cells})
    assert (
        project.clean(table, source={"layout": "baskets", "item": "defects"}).table["defects"].to_pylist() == expected
    )


def test_new_lists_keep_the_runs_items_whole(project):
    table = pd.DataFrame(
        {"defects": ["crack, long; dent", "dent", "rust"] * 60, "result": ["fail", "pass", "pass"] * 60}
    )
    project.run(table.sample(frac=1, random_state=0), source={"layout": "baskets", "item": "defects"}, target="result")
    scored = rulemill.score(
        project.config, project.write('defects\n"crack, long"\n"dent, rust"\n', "new.csv"), track=False
    )
    assert (scored["prediction"].tolist(), scored["note"].count()) == (["fail", "pass"], 0)


@pytest.mark.parametrize("markers", [["-999"], ["-9999", "-8888"] * 3, ["-9900"] * 9, ["9999"] * 2])
def test_likely_markers_are_proposed_by_init_and_named_by_a_run(project, markers):
    table = pd.DataFrame({"kind": "a", "heat": [*markers, *(f"{40 + n / 2}" for n in range(30))]})
    [caution] = project.clean(table).cautions
    assert caution.kind == "markers" and all(f"{marker} in" in caution.message for marker in markers)
    drafted = init(project.folder / "data.csv", None, project.folder / "drafted.yaml", ())
    assert set(load(drafted).config.columns["heat"].missing) == set(markers)
    assert not check(load(drafted))[1].cautions


def test_a_measurement_that_happens_to_be_999_is_no_marker(project):
    assert not project.clean(pd.DataFrame({"kind": "a", "heat": [*range(10, 990, 20), 999, 999]})).cautions


def test_maps_markers_and_limits(column):
    assert column(["Y", "yes", "n", "no", "tbd"], map={"y": "yes", "N": "no"}, missing=["TBD"])[1] == [
        "yes",
        "yes",
        "no",
        "no",
        None,
    ]
    assert column(["1", "<0.5", "-200.0", "-1", "9", "2"], map={"<0.5": 0.25}, missing=-200, min=0, max=5)[1:] == (
        [1, 0.25, None, 2],
        ["-1", "9"],
    )
    assert column(["OK", "OK", "bad", "fine"], allowed=["ok", "bad"])[1:] == (["ok", "ok", "bad"], ["fine"])
    assert column(["1.5", "", "2"], if_missing="set_aside")[1:] == ([1.5, 2], [None])


def test_a_numeric_target_of_few_values_is_a_category(project):
    table = pd.DataFrame({"kind": "a", "few": np.arange(44) % 10, "many": np.arange(44) % 11})
    assert project.clean(table, target="few").columns["few"].type == "category"
    assert project.clean(table, target="MANY").columns["MANY"].type == "number"


def test_conditions_and_ids(project):
    text = "lot,low,high\nA,1,2\nB,3,2\nA,1,2\nC,1,5\nC,1,6\nD,,2\n,1,2\n,1,2\n"
    cleaned = project.clean(text, columns={"lot": "id"}, cleaning={"require": "low <= high"})
    assert cleaned.table["source_row"].to_pylist() == [2, 7, 8, 9]
    assert [(row["source_row"], row["reason"]) for row in cleaned.quarantine] == [
        (3, "breaks the condition low <= high"),
        (4, "repeats an earlier row"),
        (5, "is shared by rows that contradict each other"),
        (6, "is shared by rows that contradict each other"),
    ]
    assert json.loads(cleaned.quarantine[0]["original"]) == {"lot": "B", "low": "3", "high": "2"}


def test_equal_rows_are_separate_observations_unless_told(project):
    text = "x,y\n" + "1.5,a\n" * 4 + "2.5,a\n"
    assert len(project.clean(text).table) == 5
    assert len(project.clean(text, cleaning={"duplicates": "set_aside"}).table) == 2


def test_detail_rows_need_one_master_row(project):
    project.write("LOT;maker\nA;Ann\nB;Bo\nB;Bo\nC;Cy\nC;Di\n", "lots.csv")
    master = {"master": {"path": "lots.csv", "key": "lot"}}
    cleaned = project.clean("lot,x\nB,1.5\nZ,2\n A,3\nC,4\nA,5\n", source=master)
    assert cleaned.table.select(["maker", "x"]).to_pydict() == {"maker": ["Bo", "Ann", "Ann"], "x": [1.5, 3, 5]}
    assert [row["reason"] for row in cleaned.quarantine] == [
        "has no master row",
        "has master rows that contradict each other",
    ]


def test_too_many_faults_stop_the_run(project):
    table, columns = (pd.DataFrame({"kind": "a", "voltage": [900.5] * 25 + [1.5] * 75}), {"voltage": {"max": 500}})
    with pytest.raises(rulemill.RulemillError, match=r"voltage is above 500 in 25 of 100 rows \(first at rows 2, 3, 4"):
        project.clean(table, columns=columns)
    assert len(project.clean(table, columns=columns, cleaning={"max_set_aside": 0.25}).table) == 75


CELLS = st.sampled_from(["1", "2.5", "", "x", " y", "-", "9999", "a,b", 'q"', "2024-01-01", "５"])


@given(rows=st.lists(st.lists(CELLS, min_size=1, max_size=4), max_size=12))
def test_every_row_is_kept_or_set_aside(project, rows):
    rows = [["1", "2.5", "z"]] * 30 + rows
    text = "a,b,c\n" + "".join(",".join('"' + cell.replace('"', '""') + '"' for cell in row) + "\n" for row in rows)
    cleaned = project.clean(text, source={"skip_rows": []}, columns={"a": {"max": 100}}, cleaning={"max_set_aside": 1})
    accounted = cleaned.table["source_row"].to_pylist() + [row["source_row"] for row in cleaned.quarantine]
    assert sorted(accounted) == [number for number, row in enumerate(rows, 2) if any(row)]


HISTORY = {
    "before": {"of": "x"},
    "mean2": {"of": "x", "take": "mean", "last": 2},
    "faults": {"of": "grade", "equals": "bad", "take": "count", "within": "3d"},
}


@given(
    rows=st.lists(st.tuples(st.sampled_from("AB"), st.integers(1, 9), st.integers(0, 9), st.booleans()), max_size=14)
)
def test_history_sees_only_earlier_records_of_the_same_site(project, rows):
    rows = [("A", 5, 1, True), *rows]
    table = pd.DataFrame(
        [(s, f"2024-01-0{d}", x + 0.5, "bad" if bad else "ok") for s, d, x, bad in rows],
        columns=["site", "day", "x", "grade"],
    )
    found = project.clean(
        table, columns={"day": "time"}, validation={"group": "site"}, history=HISTORY
    ).table.to_pylist()
    for (site, day, _, _), row in zip(rows, found, strict=True):
        earlier = sorted((r for r in rows if r[0] == site and r[1] < day), key=lambda r: r[1])
        assert row["before"] == (earlier[-1][2] + 0.5 if earlier else None)
        assert row["mean2"] == (np.mean([r[2] + 0.5 for r in earlier[-2:]]) if earlier else None)
        assert row["faults"] == (sum(r[3] for r in earlier if r[1] >= day - 3) if earlier else None)


def test_history_of_events_looks_at_whole_visits(project):
    text = "site,day,code\nA,2024-01-01,mice\nA,2024-01-01,flies\nA,2024-02-01,mice\n"
    text += "A,2024-02-01,heat\nA,2024-03-01,\nA,2024-04-01,heat\n"
    source = {"layout": "events", "record": ["site", "day"], "item": "code"}
    cleaned = project.clean(
        text, source=source, columns={"day": "time"}, history={"had": {"of": "code", "equals": "mice", "by": "site"}}
    )
    assert cleaned.table["had"].to_pylist() == [None, None, 1, 1, 1, 0]


def test_powers_of_ten_are_not_more_digits(project):
    cleaned = project.clean("cfu\n10²\n2.5×10⁶\n10⁻³\n500\n7\n8\n3²\n", columns={"cfu": "number"})
    assert cleaned.table["cfu"].to_pylist() == [100, 2.5e6, 0.001, 500, 7, 8, None]
    assert cleaned.unreadable["cfu"]["value"].to_pylist() == ["3²"]


@pytest.mark.parametrize(
    ("text", "item"), [("unit,defects\nU1,锈蚀; 点蚀\nU2,点蚀;N/A\n", "defects"), ("锈蚀，点蚀\n点蚀、-\n", None)]
)
def test_lists_in_one_cell_and_chinese_commas(project, text, item):
    baskets = project.clean(text, source={"layout": "baskets", "item": item}).table[item or "items"]
    assert baskets.to_pylist() == [["锈蚀", "点蚀"], ["点蚀"]]
