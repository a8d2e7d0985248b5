"""One quantity never gets two scales: in a run, in `score` or in `monitor`."""

import numpy as np
import openpyxl
import pandas as pd
import pytest

import rulemill


@pytest.mark.parametrize(
    ("written", "settings", "expected"),
    [
        (["813 g", "1.27 kg", "758 g", "900"], {}, [813, 1270, 758, 900]),
        (["5 mg/L", "6 mg/l", "<500 µg/L", "7 mg/L"], {"type": "number"}, [5, 6, 0.25, 7]),
        (["813 g", "1.27 kg"], {"unit": "kg"}, [0.813, 1.27]),
        (["5 mW", "2 MW", "7 mW"], {}, [5, 2e9, 7]),
        (["30 min", "2 h", "45 min"], {}, [30, 120, 45]),
        (["$679", "$1.2k", "$818 USD"], {}, [679, 1200, 818]),
        (["120 mm²", "1.1 cm²", "130 mm2"], {}, [120, 110, 130]),
        (["874 µS/cm", "1.2 mS/cm", "930 µS/cm"], {}, [874, 1200, 930]),
        (["900 CFU/g", "2.5 x 10^3 CFU/g", "40 CFU/g"], {}, [900, 2500, 40]),
        (["679", "1.2k", "818"], {}, [679, 1200, 818]),
        (["93.0%", "0.945", "97.5%", "0"], {}, [93, 94.5, 97.5, 0]),
        (["93.0%", "0.945", "0.95", "0.91"], {"unit": "%"}, [93, 94.5, 95, 91]),
        (["0.12", "0.3", "15%", "0.2"], {}, [0.12, 0.3, 0.15, 0.2]),
        (["0.4%", "0.5", "0.8%", "1.2%"], {}, [0.4, 0.5, 0.8, 1.2]),
    ],
)
def test_what_can_be_converted_is(column, written, settings, expected):
    assert column(written, **settings) == ("number", expected, [])


@pytest.mark.parametrize(
    ("written", "refused"),
    [
        (["636", "1.14 kg", "831", "909"], "1.14 kg"),
        (["1.15 kg", "831", "1.14 kg", "0.85 kg"], "831"),
        (["5 kg", "6 kg", "11 lb", "7 kg"], "11 lb"),
        (["20", "21", "22", "23°C", "24°C", "75°F"], "75°F"),
        (["0.1%", "0.5", "30%", "60%"], "0.5"),
        (["$679", "$1.2M", "$818"], "$1.2M"),
        (["5 ms", "6 ms", "7 mS"], "7 mS"),
        (["90%", "97%"] * 4 + ["0.91", "0.92", "0.93", "0.95", "94"], "94"),
        (["90%", "97%"] * 4 + ["91", "92", "93", "95", "0.94"], "0.94"),
        (["0.8 kg", "1.2 kg"] * 4 + ["0.9", "1.0", "1.1", "1.3", "940"], "940"),
    ],
)
def test_what_cannot_is_listed(column, written, refused):
    _, values, listed = column(written, type="number")
    assert listed == [refused] and values[written.index(refused)] is None


def test_a_recurring_figure_in_another_unit_gets_a_caution(project):
    cleaned = project.clean("line,heat\n" + "".join(f"A,{n} °C\n" for n in range(15, 30)) + "B,70 °F\n" * 2)
    [caution] = cleaned.cautions
    assert "2 unreadable cells, such as '70 °F'" in caution.message


def test_counts_with_a_power_of_ten_get_a_caution(project):
    cleaned = project.clean("line,count\n" + "".join(f"A,{n}\n" for n in range(100, 900, 50)) + "B,1E5\n")
    [caution] = cleaned.cautions
    assert caution.kind == "type" and "1E5" in caution.message


def test_chinese_halves_of_the_day(column):
    _, values, _ = column(["2024/1/13 下午 3:05:00", "2024/1/14 上午 12:05:00", "2024/1/15 上午 9:30"])
    assert [f"{value:%d %H:%M}" for value in values] == ["13 15:05", "14 00:05", "15 09:30"]


def humid(spelling, rows=600, seed=0):
    """Simulated lots that fail above 70% humidity."""
    humidity = np.random.default_rng(seed).integers(30, 91, rows)
    return pd.DataFrame({"humidity": map(spelling, humidity), "result": np.where(humidity > 70, "NG", "OK")})


def graded(project, cells):
    new = project.write("\n".join(["humidity", *cells]), "new.csv")
    scored = rulemill.score(project.config, new, track=False)
    return scored["prediction"].fillna("").tolist(), scored["note"].fillna("").tolist()


PERCENT, FRACTION = "{}%".format, lambda value: value / 100


@pytest.mark.parametrize("spelling", [PERCENT, FRACTION], ids=["percent", "fraction"])
def test_new_percentages_are_put_on_the_runs_scale(project, spelling):
    project.run(humid(spelling), target="result")
    for cells in (["85%", "50%"], ["0.85", "0.5"], ["85%", "0.5"]):
        assert graded(project, cells) == (["NG", "OK"], ["", ""])
    book = openpyxl.Workbook()
    for value in ("humidity", 0.85, 0.5):
        book.active.append([value])
        book.active.cell(book.active.max_row, 1).number_format = "0%"
    book.save(project.folder / "new.xlsx")
    assert rulemill.score(project.config, project.folder / "new.xlsx", track=False)["prediction"].tolist() == [
        "NG",
        "OK",
    ]


def test_new_values_far_outside_all_that_was_learned_are_noted(project):
    project.run(humid(int), target="result")
    far = "humidity is far outside the run's 30 to 90"
    assert graded(project, ["0.85", "85", "92", "850"]) == (["OK", "NG", "NG", "NG"], [far, "", "", far])


@pytest.mark.parametrize("query", [None, "SELECT * FROM source WHERE humidity > 0"])
def test_new_records_in_another_unit_are_converted(project, query):
    project.run(humid("{} g".format), target="result", source={"query": query})
    assert graded(project, ["0.085 kg", "0.05 kg"])[0] == ["NG", "OK"]


def test_new_bare_numbers_of_another_size_are_not_graded(project):
    project.run(humid("{} g".format), target="result")
    assert graded(project, ["85", "50"])[0] == ["NG", "OK"]
    predictions, notes = graded(project, ["0.085", "0.05"])
    assert predictions == ["", ""] and "has no unit, and may not be in g" in notes[0]


def test_a_batch_of_fractions_is_no_change_from_percentages(project):
    project.run(humid(PERCENT, 3000), target="result", monitoring={})
    checked = rulemill.monitor(project.config, project.write(humid(FRACTION, seed=1), "batch.csv"), track=False)
    assert checked.table("batches")["records"][0] == 600 and checked.table("alerts").empty


def test_new_times_are_put_on_the_runs_clock(project):
    table = humid(int).assign(made=pd.date_range("2024-01-01", periods=600, freq="h").strftime("%Y-%m-%dT%H:%M+08:00"))
    project.run(table, target="result", columns={"made": "time"}, monitoring={})
    batch = project.write(humid(int, 50).assign(made="2024-03-01T16:00Z"), "batch.csv")
    assert rulemill.monitor(project.config, batch, track=False).table("batches")["first_time"][0] == pd.Timestamp(
        "2024-03-02"
    )
